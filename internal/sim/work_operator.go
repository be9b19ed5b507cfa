package sim

import (
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/run"
)

// workOperator steers runs and workers, and halts dispatch.
func workOperator(w *world) {
	steer := func(r *run.Run, verb engine.Verb, patience time.Duration) {
		send(w, patience, engine.SteerRun{Namespace: r.Job.Namespace, ID: r.ID, Verb: verb, By: "ann"})
	}
	w.often(pick(w, 2*time.Second, 10*time.Second, time.Minute), func() {
		r := w.someRun()
		if r == nil {
			return
		}
		verb := pick(w, engine.Cancel, engine.Pause)
		if steer(r, verb, forever); verb == engine.Pause {
			w.after(w.spell(), func() { steer(r, engine.Resume, forever) })
		}
	})
	w.often(pick(w, 10*time.Second, time.Minute, 10*time.Minute), func() {
		verb := pick(w, engine.Tag, engine.Tag, engine.Drain, engine.Disable, engine.Enable, engine.Enable, engine.Enable)
		send(w, forever, engine.SteerWorker{Name: pick(w, w.fleet.machines...).spec.Name, Verb: verb, Tags: pick(w, tagSets...)})
	})
	w.often(pick(w, time.Minute, 10*time.Minute), func() {
		send(w, forever, engine.Halt{Reason: "ann said so"})
		w.after(w.spell(), func() { send(w, forever, engine.Halt{}) })
	})
	w.onCalm = append(w.onCalm, func() {
		if w.ledger.halt != "" {
			send(w, 0, engine.Halt{})
		}
		for _, r := range w.ledger.live {
			if r.State == run.Paused {
				steer(r, engine.Resume, 0)
			}
		}
	})
}
