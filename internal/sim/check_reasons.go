package sim

import (
	"slices"
	"strings"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/run"
)

// checkReasons asks now and then why each run waits, and checks the answer
// against the store. So a slot or a job's turn that has leaked shows as a lie.
func checkReasons(w *world) {
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, c := range t.runs {
			if r := c.is; r.State.Final() && r.State != run.Succeeded && r.Reason == "" {
				w.fail(SaysWhy, "run %s is %s for no reason", r.ID, r.State)
			}
		}
		if t.Wake == 0 || !w.chance(0.05) {
			return
		}
		q := inquiry{ledger: w.ledger, turn: t, fleet: t.term.engine.Workers(), reasons: map[run.ID]string{}}
		for _, r := range w.ledger.live {
			x := t.term.engine.Explain(r.Job.Namespace, r.ID)
			if x == nil || x.State != r.State || x.Reason == "" {
				w.fail(SaysWhy, "run %s is %s, and is explained as %+v", r.ID, r.State, x)
			}
			q.reasons[r.ID] = x.Reason
		}
		for _, r := range w.ledger.live {
			if r.State == run.Pending && !q.truthful(r) {
				w.fail(SaysWhy, "run %s of %s says %q, which is not so", r.ID, r.Job, q.reasons[r.ID])
			}
		}
	})
}

type inquiry struct {
	*ledger
	turn    *turn
	fleet   []engine.WorkerView
	reasons map[run.ID]string
}

func (q *inquiry) says(r *run.Run, starts ...string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(q.reasons[r.ID], start) })
}

func (q *inquiry) inLine(r *run.Run) bool {
	return q.says(r, "waiting for run ", "waiting for an earlier run ")
}

// truthful has a case for every reason that a pending run may give.
func (q *inquiry) truthful(r *run.Run) bool {
	matching, free := 0, 0
	for _, worker := range q.fleet {
		if worker.Online && fits(q.plan(r), &worker.Worker) {
			matching, free = matching+1, free+worker.Spec.Slots-q.slotsInUse(worker.Session)
		}
	}
	switch {
	case q.says(r, "starts at ", "retry "):
		return r.NotBefore.After(q.turn.wall())
	case q.inLine(r):
		return q.goesAlone(r) && q.count(func(o *run.Run) bool {
			return o.Job == r.Job && o.State != run.Paused && !q.inLine(o) && !q.says(o, "starts at ")
		}) > 0
	case q.says(r, "job "+r.Job.Name+" is paused"):
		return q.heldByPause(r)
	case q.says(r, "dispatch is paused"):
		return q.halt != ""
	case q.says(r, "waiting for a free slot"):
		return matching > 0 && free == 0
	case q.says(r, "no worker "):
		return matching == 0
	}
	return false
}
