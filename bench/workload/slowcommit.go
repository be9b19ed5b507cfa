package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// slowCommit is bulk with 5 ms added to every commit, and more slots to cover the wait.
var slowCommit = &Workload{
	Name: "slow-commit", Long: true, Only: systems{system.GridJobPostgres},
	Setup:   system.Setup{Mode: system.Bulk, Jobs: bulkJobs, Slots: 10 * bulkSlots, CommitDelay: 5 * time.Millisecond},
	Targets: []Target{{On: systems{system.GridJobPostgres}, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 0.7, In: bulk}},
	Measure: measureSlowCommit,
}

func measureSlowCommit(ctx context.Context, s Subject) ([]report.Figure, error) {
	// A job starts only after a commit, so one that starts sooner shows that the proxy misses them.
	trace, err := s.Run(ctx, load.Load{Work: load.Noop, Jobs: 10, Batch: 1, Submitters: 1})
	if err != nil {
		return nil, err
	}
	if soonest := slices.Min(trace.Waits()); soonest < s.CommitDelay {
		return nil, fmt.Errorf("a job started in %s, so commits are not being delayed by %s", soonest, s.CommitDelay)
	}
	return measureBulk(ctx, s)
}
