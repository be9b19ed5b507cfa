package sim

import (
	"slices"
	"strings"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/run"
)

// markTurns marks the engine's rare branches by their effects, so that it needs no hooks.
func markTurns(w *world) {
	markWords(w, finalReason, "(overlap: skip)", "(overlap: replace)", "(no_worker: fail)", "its job was deleted", "is at its limit", "(permanent")
	markWords(w, attemptError, "was out of contact", "does not have the attempt", "shut down", "died")
	markWords(w, refusal, "is already connected", "has ended", "has connected again", "is at its limit", "with other params", "was not saved")

	var (
		resent     = w.mark("an assignment is sent again")
		stale      = w.mark("a worker comes back with an attempt that was given up on")
		lateResult = w.mark("a result arrives while a later attempt is live")
		freeRetry  = w.mark("a run without retries is placed again, never having begun")
		checkpoint = w.mark("an attempt is given a checkpoint")
		overdue    = w.mark("a run is flagged as overdue")
		retryBack  = w.mark("a retry follows the clock back")
	)
	w.onTurn = append(w.onTurn, func(t *turn) {
		overdue(len(t.Overdue) > 0)
		for _, c := range t.runs {
			freeRetry(c.dispatched() && c.is.Attempt > 1 && w.ledger.node(c.is).Retries() == 0)
			retryBack(!c.is.NotBefore.IsZero() && c.is.NotBefore.Before(c.was.NotBefore))
		}
		for _, mail := range t.Mail {
			for _, a := range mail.Assignments {
				resent(!slices.ContainsFunc(t.runs, func(c change) bool { return c.is.ID == a.Run.ID }))
				checkpoint(len(a.Run.Checkpoint) > 0)
			}
			for _, ref := range mail.Stops {
				p := w.fleet.processOf(ref)
				stale(attemptOf(w.ledger.runs[ref.Run], ref.Attempt).Outcome == run.OutcomeLost && p == nil)
			}
			for _, ref := range mail.Acks {
				r := w.ledger.runs[ref.Run]
				lateResult(r.State == run.Running && r.Attempt > ref.Attempt)
			}
		}
	})
}

// texts is one kind of text that a turn produces.
type texts struct {
	name string
	of   func(*turn) []string
}

var (
	finalReason = texts{"a run ends", func(t *turn) (found []string) {
		for _, c := range t.runs {
			if c.is.State.Final() {
				found = append(found, c.is.Reason)
			}
		}
		return found
	}}
	attemptError = texts{"an attempt ends", func(t *turn) (found []string) {
		for _, c := range t.runs {
			if a, ok := c.ended(); ok {
				found = append(found, a.Error)
			}
		}
		return found
	}}
	refusal = texts{"a command is refused", func(t *turn) (found []string) {
		for _, c := range t.commands {
			if err := refused(c); err != nil {
				found = append(found, err.Error())
			}
		}
		return found
	}}
)

func refused(c engine.Command) error {
	if reply, ok := c.(interface{ Refused() error }); ok {
		return reply.Refused()
	}
	return nil
}

// markWords declares a mark for each phrase, which comes up when a text holds it.
func markWords(w *world, in texts, phrases ...string) {
	marks := make([]func(bool), len(phrases))
	for i, phrase := range phrases {
		marks[i] = w.mark(in.name + ": " + phrase)
	}
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, text := range in.of(t) {
			for i, phrase := range phrases {
				marks[i](strings.Contains(text, phrase))
			}
		}
	})
}
