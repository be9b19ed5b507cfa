package sim

import (
	"fmt"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// process is what an attempt really did, whatever any server believes.
type process struct {
	worker    *worker
	attempt   *attempt
	startedAt time.Time
	// outcome is zero while it is alive.
	outcome run.Outcome
	// stopping is the outcome that it was told to end with, if it was.
	stopping run.Outcome
}

func (p *process) alive() bool { return p.outcome == 0 }

// outputs are what the process reports if it succeeds.
func (p *process) outputs() []byte { return fmt.Appendf(nil, `{"by":"%s"}`, p.attempt.ref) }

// processOf returns an attempt's process, or nil if it never started.
func (f *fleet) processOf(ref run.Ref) *process {
	for _, p := range f.processes[ref.Run] {
		if p.attempt.ref == ref {
			return p
		}
	}
	return nil
}

func (g *worker) spawn(a *attempt) *process {
	w := g.w
	p := &process{worker: g, attempt: a, startedAt: g.wall()}
	w.logf("%s starts a process for %s", g.session, a.ref)
	for _, see := range w.onProcess {
		see(p)
	}
	w.fleet.processes[a.ref.Run] = append(w.fleet.processes[a.ref.Run], p)

	life, outcome := w.upTo(10*time.Millisecond), run.OutcomeSucceeded
	if !w.calm() {
		life = w.upTo(pick(w, life, time.Second, time.Second, 5*time.Second, time.Minute))
		outcome = pick(w, outcome, outcome, run.OutcomeFailed)
	}
	handler := a.task.Kind == run.Task && a.task.Handler != "" && !a.repeatable
	if handler && w.theme == workflows && !w.calm() && w.chance(0.3) {
		outcome = run.OutcomeDeferred
	}
	if a.task.Kind != run.Watcher || !w.calm() {
		w.after(life, func() { p.exit(outcome) })
	}
	p.watchLease()
	if handler {
		p.saveCheckpoints(1)
	}
	return p
}

// watchLease is the supervisor, which acts even while its worker is frozen.
func (p *process) watchLease() {
	g, task := p.worker, p.attempt.task
	if left := g.renewed + run.Lease(task.Patience()) - g.w.now; p.alive() && left > 0 {
		g.w.after(left, p.watchLease)
	} else if p.alive() {
		g.w.fleet.markExpired(true)
		p.stop(run.OutcomeLost, task.Grace())
	}
}

func (p *process) saveCheckpoints(sequence int64) {
	g := p.worker
	g.later(g.w.upTo(8*time.Second), func() {
		if ref := p.attempt.ref; p.alive() {
			send(g.w, 3*time.Second, engine.SaveCheckpoint{
				Session: g.session, Ref: ref, Sequence: sequence, Checkpoint: fmt.Appendf(nil, "%s/%d", ref, sequence),
			})
			p.saveCheckpoints(sequence + 1)
		}
	})
}

// stop signals the process, which may hold on for the whole of its grace.
func (p *process) stop(outcome run.Outcome, grace time.Duration) {
	if p.stopping == 0 {
		p.stopping = outcome
	}
	w := p.worker.w
	w.after(pick(w, 0, grace), func() { p.exit(p.stopping) })
}

func (p *process) exit(outcome run.Outcome) {
	if !p.alive() {
		return
	}
	g, w := p.worker, p.worker.w
	w.logf("the process of %s ends: %s", p.attempt.ref, outcome)
	p.outcome = outcome
	result := run.Result{Outcome: outcome, StartedAt: p.startedAt}
	switch luck := w.random.Float64(); {
	case outcome == run.OutcomeSucceeded:
		result.Outputs, result.ExitCode, result.Metrics = p.outputs(), new(int32), run.Metrics{"rows": 1}
	case outcome == run.OutcomeDeferred:
		result.Deferral = &run.Deferral{Wait: pick(w, &job.Wait{Signal: signalName}, &job.Wait{File: "/f"}), Timeout: pick(w, 0, 5*time.Second)}
	case outcome == run.OutcomeFailed && luck < 0.1:
		result.Permanent = true
	case outcome == run.OutcomeFailed && luck < 0.2:
		result.RetryAfter = new(w.upTo(20 * time.Second))
	}
	g.do(func() { g.report(p.attempt, result) })
}
