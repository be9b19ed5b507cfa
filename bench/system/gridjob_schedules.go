package system

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gridjob/gridjob/bench/load"
)

// Fire applies n jobs whose schedules all fall due at one instant, which the
// Trace has as the time of their submit.
func (g *GridJob) Fire(ctx context.Context, n int) (*load.Trace, error) {
	return g.Track(ctx, load.Load{Work: load.Noop, Jobs: n}, func(first int) error {
		// A rehearsal shows how far ahead the instant must be.
		began := time.Now()
		if err := g.schedule(ctx, first, n, began.AddDate(1, 0, 0)); err != nil {
			return err
		}
		const rest = time.Second
		due := time.Now().Add(2*time.Since(began) + 3*rest).Truncate(time.Second)
		if err := g.schedule(ctx, first, n, due); err != nil {
			return err
		}
		if time.Until(due) < rest {
			return fmt.Errorf("applying %d schedules took until they were due", n)
		}
		g.Due(due)
		time.Sleep(time.Until(due))
		return nil
	})
}

func (g *GridJob) schedule(ctx context.Context, first, n int, at time.Time) error {
	const perFile = 5000
	for from := first; from < first+n; from += perFile {
		var jobs []string
		for i := from; i < min(from+perFile, first+n); i++ {
			jobs = append(jobs, fmt.Sprintf("{name: due-%d, handler: noop, params: {n: {default: %[1]d}}, schedule: {at: %q}}\n", i, at.UTC().Format(time.RFC3339)))
		}
		if err := g.sdk.Apply(ctx, strings.Join(jobs, "---\n")); err != nil {
			return err
		}
	}
	return nil
}
