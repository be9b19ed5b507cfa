package system

import (
	"context"

	"github.com/gridjob/gridjob/bench/load"
)

// Exec is bare os/exec, which stores nothing and captures no output.
var Exec = &System{
	Name: "exec", Peer: true, Modes: []Mode{Process},
	Serve: func(context.Context, *Stage) error { return nil },
	Connect: func(_ context.Context, site *Site) (Client, error) {
		q := &execQueue{slots: site.Slots}
		q.Queue = q
		return &q.Driver, nil
	},
}

type execQueue struct {
	load.Driver
	slots int
}

func (q *execQueue) Store(ctx context.Context, _ load.Load, jobs []load.Job) error {
	return load.Spread(ctx, len(jobs), q.slots, func(i int) error { return q.Do(jobs[i]) })
}

// Settle and Audit have nothing to do, since Store returns every job's result.
func (*execQueue) Settle(context.Context, int) error { return nil }
func (*execQueue) Audit(context.Context, int) error  { return nil }
