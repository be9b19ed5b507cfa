package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/run"
)

// checkOutages asks for the cause of each lost attempt. That must be a fault of
// its own worker, or an outage of the servers about as long as its lost_after.
func checkOutages(w *world) {
	// reconnecting is the part of lost_after that finding a server again may use up.
	const reconnecting = time.Second
	dispatched := map[run.Ref]time.Duration{}
	markSurvived := w.mark("a process outlives its leader, and its result counts")
	markLost := w.mark("a long outage costs a healthy worker its attempt")

	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, c := range t.runs {
			if c.dispatched() {
				dispatched[c.is.Ref()] = w.now
			}
			checkPatience(w, t, c.is)
			a, ok := c.ended()
			if !ok || c.was.State == run.Deferred {
				continue
			}
			since := dispatched[c.was.Ref()]
			markSurvived(a.Outcome == run.OutcomeSucceeded && since < t.term.began)
			stopped := c.is.State == run.Cancelled || c.is.Flowing().Marked || w.ledger.node(c.is).MayPreempt()
			neverBegan := stopped && w.fleet.processOf(c.was.Ref()) == nil
			if a.Outcome != run.OutcomeLost || neverBegan || w.fleet.sessions[a.Session].troubledSince(since) {
				continue
			}
			patience := w.ledger.node(c.is).Patience()
			if !slices.ContainsFunc(w.cluster.outages, func(o span) bool { return o.to+silenceLimit >= since && o.to-o.from >= patience-reconnecting }) {
				w.fail(Undisturbed, "%s is lost (%s) with lost_after %s; the outages were %v", c.was.Ref(), a.Error, patience, w.cluster.outages)
			}
			markLost(true)
		}
	})
}

// troubledSince reports whether a fault of the worker's own may have been felt since then.
func (g *worker) troubledSince(then time.Duration) bool {
	return g.troubledUntil > 0 && g.troubledUntil+silenceLimit >= then
}

// checkPatience fails if a new leader gives up on a run before a healthy worker has had time to find it.
func checkPatience(w *world, t *turn, r *run.Run) {
	if !strings.HasSuffix(r.Reason, "(no_worker: fail)") || !strings.HasPrefix(r.Reason, "no worker") || kindOf(r) != run.Task || w.now-t.term.began > run.Heartbeat {
		return
	}
	for _, g := range w.fleet.machines {
		record := w.ledger.workers[g.spec.Name]
		if record != nil && record.Session == g.session && !g.troubledSince(t.term.began) && w.ledger.fits(r, record) {
			w.fail(Undisturbed, "run %s fails for want of a worker, while %s is on its way to the new leader", r.ID, g.session)
		}
	}
}
