package sim

import (
	"slices"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/run"
)

// fits restates the rules of placement, for a worker that is connected.
func fits(plan *expr.Plan, worker *run.Worker) bool {
	spec := worker.Spec
	for key, value := range plan.TagFilter {
		if worker.Tags[key] != value {
			return false
		}
	}
	return (slices.Contains(spec.Namespaces, plan.Namespace) || slices.Contains(spec.Namespaces, run.AllNamespaces)) &&
		slices.Contains(spec.Queues, plan.QueueName()) && slices.Contains(spec.Capabilities, plan.Needs()) &&
		(!spec.Exclusive || len(plan.TagFilter) > 0) && !worker.Drained && !worker.Disabled
}

// checkLimits judges each new run and each dispatch. Dispatch ends a turn, so it saw what is now stored.
func checkLimits(w *world) {
	l := w.ledger
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, c := range t.runs {
			namespace := c.is.Job.Namespace
			if c.isNew() && l.count(func(r *run.Run) bool { return r.Job.Namespace == namespace }) > w.liveLimit {
				w.fail(WithinLimits, "namespace %s has over %d unfinished runs", namespace, w.liveLimit)
			}
			if !c.dispatched() {
				continue
			}
			if fault := misplaced(l, t, c); fault != "" {
				w.fail(WithinLimits, "%s is sent to %s, though %s", c.is.Ref(), c.is.Latest().Session, fault)
			}
		}
	})
	w.onProcess = append(w.onProcess, func(p *process) {
		alive := 0
		for _, a := range p.worker.held {
			if a.process != nil && a.process.alive() {
				alive++
			}
		}
		if alive >= p.worker.spec.Slots {
			w.fail(WithinLimits, "%s starts a process with all its slots in use", p.worker.session)
		}
	})
}

// misplaced returns why a run should not have been dispatched, or "".
func misplaced(l *ledger, t *turn, c change) string {
	r, session := c.is, c.is.Latest().Session
	worker := l.workers[r.Latest().Worker]
	alone := func(o *run.Run) bool { return o.Job == r.Job && o.State.Assigned() && l.goesAlone(o) }
	switch {
	case !worker.Online || worker.Session != session:
		return "that session is not connected"
	case !fits(l.plan(r), worker):
		return "the worker does not match"
	case l.slotsInUse(session) > worker.Spec.Slots:
		return "its slots are all in use"
	case l.count(alone) > 1:
		return "another run of its job is going"
	case l.halt != "":
		return "dispatch is paused"
	case l.heldByPause(r):
		return "its job is paused"
	case r.Version != 0 && r.Version <= l.jobs[r.Job].Retired:
		return "its job is deleted"
	case c.was.Stopping:
		return "it is cancelled"
	case r.ScheduledAt.After(t.wall()) && r.ScheduledAt.After(l.latest):
		return "its time has not come"
	}
	return ""
}
