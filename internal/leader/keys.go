package leader

import (
	"context"
	"slices"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/run"
)

// lookUpKeys reads the idempotency keys of a whole turn at once.
func (t *Term) lookUpKeys(ctx context.Context, commands []engine.Command) error {
	var keyed []engine.Keyed
	var names []run.KeyName
	for _, c := range commands {
		if k, ok := c.(engine.Keyed); ok {
			t.recent.doubt(k.Repeatable())
			keyed, names = append(keyed, k), slices.AppendSeq(names, k.KeyNames())
		}
	}
	if len(names) == 0 {
		return nil
	}
	known, err := t.leader.cfg.Store.Keys(ctx, names)
	for _, k := range keyed {
		k.Know(known)
	}
	return err
}

// recentRequests is the ids of the latest requests. It catches the first try
// that arrives after its repeat, or twice, which would otherwise fail a commit.
type recentRequests struct{ newer, older map[run.KeyName]bool }

func (r *recentRequests) doubt(o *engine.Once) {
	const generation = 10_000
	if o.Request == "" {
		return
	}
	if r.newer[o.Request] || r.older[o.Request] {
		o.FirstTry = false
	}
	if r.newer == nil || len(r.newer) == generation {
		r.newer, r.older = map[run.KeyName]bool{}, r.newer
	}
	r.newer[o.Request] = true
}
