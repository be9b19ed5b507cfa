package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/run"
)

// checkWaits asks for the cause of each wait that succeeds.
func checkWaits(w *world) {
	l := w.ledger
	signalled, approved, succeeded := map[run.ID]bool{}, map[run.ID]bool{}, map[string]bool{}
	root := func(r *run.Run) run.ID { return cmp.Or(r.Flowing().Root, r.ID) }
	markMoved, markResumed := w.mark("a wait moves to another triggerer"), w.mark("a handler is resumed with its event")
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, command := range t.commands {
			switch c := command.(type) {
			case *engine.Signal:
				signalled[root(l.runs[c.ID])] = signalled[root(l.runs[c.ID])] || c.Err == nil
			case *engine.Decide:
				approved[c.ID] = approved[c.ID] || c.Err == nil && c.Approve
			}
		}
		for _, c := range t.runs {
			if r := c.is; r.State == run.Succeeded && r.Listed() {
				succeeded[r.ID.String()] = true
			}
		}
		for _, c := range t.runs {
			r := c.is
			markMoved(c.dispatched() && c.was.OnWorker() && r.State == run.Deferred && c.was.State == run.Deferred)
			markResumed(c.dispatched() && r.Flowing().Resumed)
			if kindOf(r) != run.Wait || r.State != run.Succeeded || r.Flow.Marked || isKept(r) {
				continue
			}
			var caused bool
			switch wait := l.node(r).Wait; {
			case wait.Signal != "":
				caused = signalled[root(r)]
			case wait.Approval != "":
				caused = approved[r.ID]
			case wait.Job != "":
				var event struct {
					RunID string `json:"run_id"`
				}
				caused = json.Unmarshal(r.Outputs, &event) == nil && succeeded[event.RunID]
			case wait.File != "":
				p := w.fleet.processOf(r.Ref())
				caused = p != nil && p.outcome == run.OutcomeSucceeded && bytes.Equal(r.Outputs, p.outputs())
			default:
				until, _ := wait.Time(r.Flow.BeganAt, nil)
				caused = !until.After(t.wall())
			}
			if !caused {
				w.fail(Follows, "the wait %s ends before %s", r.ID, l.node(r).Wait.Describe())
			}
		}
	})
}

// checkEnds counts the callbacks and the triggered runs that share a commit with a run's end.
func checkEnds(w *world) {
	l := w.ledger
	markCallback, markTriggered := w.mark("a run's end makes a callback"), w.mark("a run's end triggers a job")
	w.onTurn = append(w.onTurn, func(t *turn) {
		edited := len(t.Published) > 0
		for _, c := range t.runs {
			r := c.is
			if w.theme != workflows || !c.finished() || !r.Listed() {
				continue
			}
			var got, want []string
			for _, made := range t.runs {
				if made.isNew() && kindOf(made.is) == run.Callback && made.is.Flow.Parent == r.ID {
					got = append(got, run.CallbackName)
					markCallback(true)
				} else if !edited && made.isNew() && made.is.CreatedBy == run.ByTrigger+"job" && atTop(made.is) && bytes.Contains(made.is.Flow.Event, fmt.Appendf(nil, `"id":"%s"`, r.ID)) {
					got = append(got, made.is.Job.Name)
					markTriggered(true)
				}
			}
			if kindOf(r) != run.Backfill && r.Flowing().Kept == 0 {
				if l.plan(r).OnFinish != nil && r.State != run.Skipped {
					want = append(want, run.CallbackName)
				}
				if !edited {
					want = append(want, l.followers(r)...)
				}
			}
			if !slices.Equal(got, want) {
				w.fail(Follows, "the end of run %s starts %v, and should start %v", r.ID, got, want)
			}
		}
	})
}

// followers names the jobs that a run's end triggers.
func (l *ledger) followers(r *run.Run) (names []string) {
	for _, key := range jobKeys {
		if plan := l.current(key); plan != nil && key.Namespace == r.Job.Namespace && r.Version != 0 {
			for _, t := range plan.Triggers {
				if t.Job == r.Job.Name && slices.Contains(t.States, r.State) {
					names = append(names, key.Name)
				}
			}
		}
	}
	return names
}
