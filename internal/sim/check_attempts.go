package sim

import (
	"bytes"

	"github.com/gridjob/gridjob/internal/run"
)

// checkAttempts compares what is stored about attempts with what their processes did.
func checkAttempts(w *world) {
	w.onProcess = append(w.onProcess, func(p *process) {
		ref := p.attempt.ref
		for _, earlier := range w.fleet.processes[ref.Run] {
			switch {
			case earlier.attempt.repeatable || p.attempt.repeatable:
			case earlier.alive():
				w.fail(OneAttempt, "%s starts while the process of %s is alive", ref, earlier.attempt.ref)
			case earlier.attempt.ref == ref:
				w.fail(OneAttempt, "%s starts twice", ref)
			case earlier.outcome == run.OutcomeDeferred, earlier.outcome == run.OutcomeStopped && p.attempt.task.MayPreempt():
			case p.attempt.task.Retries() == 0:
				w.fail(OneAttempt, "run %s has no retries, and starts twice", ref.Run)
			}
		}
		if !w.ledger.holds(ref) && !p.attempt.repeatable {
			w.fail(OneAttempt, "%s starts, and is not its run's live attempt", ref)
		}
	})
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, c := range t.runs {
			if a, ok := c.ended(); ok && c.was.State != run.Deferred {
				checkEnd(w, c.is, a)
			} else if !ok && c.was.OnWorker() && (c.dispatched() || c.is.State != c.was.State && c.is.State != run.Running) {
				w.fail(OneAttempt, "run %s has moved on, and %s has not ended", c.is.ID, c.was.Ref())
			}
		}
	})
}

func checkEnd(w *world, r *run.Run, a run.Attempt) {
	ref := run.Ref{Run: r.ID, Attempt: a.Number}
	p := w.fleet.processOf(ref)
	failures := 0
	for _, each := range r.Attempts {
		if each.Outcome == run.OutcomeFailed || each.Outcome == run.OutcomeTimedOut {
			failures++
		}
	}
	switch {
	case p != nil && p.alive():
		w.fail(OneAttempt, "%s is stored as %s while its process is alive", ref, a.Outcome)
	case a.Outcome == run.OutcomeLost, a.Outcome == run.OutcomeStopped && p == nil:
	case p == nil || p.outcome != a.Outcome:
		w.fail(OneAttempt, "%s is stored as %s, which its process did not report", ref, a.Outcome)
	case a.Outcome == run.OutcomeSucceeded && !bytes.Equal(r.Outputs, p.outputs()):
		w.fail(OneAttempt, "%s has the outputs %s", ref, r.Outputs)
	}
	if (r.State == run.Succeeded) != (a.Outcome == run.OutcomeSucceeded) && !r.Flowing().Marked {
		w.fail(OneAttempt, "%s %s, and its run is %s", ref, a.Outcome, r.State)
	}
	if retries := w.ledger.node(r).Retries(); failures > retries && !r.State.Final() {
		w.fail(WithinLimits, "run %s is tried again after %d failures, with %d retries", r.ID, failures, retries)
	}
}
