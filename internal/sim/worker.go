package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/wire"
)

// tick is how often a worker looks at its heartbeats.
const tick = 200 * time.Millisecond

// worker models package agent: one session, from its start until it is gone.
type worker struct {
	w       *world
	spec    run.WorkerSpec
	session run.Session
	// sharesClock says that its wall clock is the servers', and not the true one.
	sharesClock bool

	// stream is nil between connections.
	stream *stream
	out    workerMessage
	// beat is when the latest heartbeat was sent, asked when the oldest that may be
	// unanswered was, and renewed when the latest answered one was.
	beat, asked, renewed time.Duration

	// held has each attempt from its assignment until its result is acknowledged.
	held          []*attempt
	leaving, gone bool

	frozen bool
	// backlog is what happened to it while it was frozen.
	backlog  []func()
	cutUntil time.Duration
	// troubledUntil is when the last fault of its own ends; 0 if it has had none.
	troubledUntil time.Duration
}

type attempt struct {
	ref  run.Ref
	task *expr.Node
	// repeatable is set for a wait or a watcher, which may be held twice.
	repeatable bool
	// process is nil until the attempt starts, and result until it ends.
	process *process
	result  *run.Result
}

func (w *world) startWorker(spec run.WorkerSpec) *worker {
	session := run.Session(fmt.Sprintf("%s.%d", spec.Name, len(w.fleet.sessions)+1))
	g := &worker{w: w, spec: spec, session: session, sharesClock: w.chance(0.3)}
	w.fleet.sessions[session] = g
	g.later(1+w.upTo(tick), g.connect)
	g.later(w.upTo(tick), g.pace)
	return g
}

// do acts as the worker's process, which does nothing while it is frozen.
func (g *worker) do(act func()) {
	if g.frozen {
		g.backlog = append(g.backlog, act)
	} else if !g.gone {
		act()
	}
}

func (g *worker) later(d time.Duration, act func()) { g.w.after(d, func() { g.do(act) }) }

func (g *worker) trouble(d time.Duration) { g.troubledUntil = max(g.troubledUntil, g.w.now+d) }

func (g *worker) wall() time.Time {
	if g.sharesClock {
		return g.w.trueTime().Add(g.w.skew)
	}
	return g.w.trueTime()
}

// connect says hello on a new stream, and queues every report again.
func (g *worker) connect() {
	if g.stream = g.w.dial(g); g.stream == nil {
		g.later(tick, g.connect)
		return
	}
	g.out, g.beat, g.asked = workerMessage{}, g.w.now, g.w.now
	hello := workerMessage{heartbeat: g.w.now, leaving: g.leaving}
	for _, a := range g.held {
		if hello.held = append(hello.held, a.ref); a.result != nil {
			g.out.results = append(g.out.results, *a.result)
		} else if a.process != nil {
			g.out.starts = append(g.out.starts, engine.Start{Ref: a.ref, At: a.process.startedAt})
		}
	}
	g.stream.toServer(hello)
	g.flush()
}

func (g *worker) hangUp(s *stream) {
	if g.stream == s {
		g.stream = nil
		s.closeFromWorker()
		g.later(1+g.w.upTo(tick), g.connect)
	}
}

func (g *worker) flush() {
	m := g.out
	if g.out = (workerMessage{}); g.stream != nil && (m.heartbeat != 0 || m.leaving || len(m.starts)+len(m.results) > 0) {
		g.stream.toServer(m)
	}
}

func (g *worker) heartbeat() {
	g.beat, g.out.heartbeat = g.w.now, g.w.now
	g.flush()
}

// pace keeps the heartbeats coming, and gives up on a stream that does not answer them.
func (g *worker) pace() {
	g.later(tick, g.pace)
	now, patience := g.w.now, time.Hour
	for _, a := range g.held {
		if a.result == nil {
			patience = min(patience, a.task.Patience())
		}
	}
	if g.asked <= g.renewed {
		g.asked = g.beat
	}
	if g.stream != nil && g.asked > g.renewed && now-g.asked > min(run.Heartbeat, patience/2) {
		g.hangUp(g.stream)
	} else if now-g.beat >= run.HeartbeatFor(patience)-tick {
		g.heartbeat()
	}
}

func (g *worker) find(ref run.Ref) *attempt {
	if i := slices.IndexFunc(g.held, func(a *attempt) bool { return a.ref == ref }); i >= 0 {
		return g.held[i]
	}
	return nil
}

func (g *worker) obey(from *stream, m serverMessage) {
	if from != g.stream {
		return
	}
	for _, ref := range m.stops {
		if a := g.find(ref); a != nil {
			g.interrupt(a, run.OutcomeStopped)
		}
	}
	g.held = slices.DeleteFunc(g.held, func(a *attempt) bool { return a.result != nil && slices.Contains(m.acks, a.ref) })
	if m.renewed != 0 {
		g.renewed = max(g.renewed, m.renewed)
		for _, a := range g.held {
			if a.process == nil && a.result == nil {
				g.startIfLeased(a)
			}
		}
	}
	for _, assigned := range m.assignments {
		if ref := assigned.Run.Ref(); g.find(ref) == nil {
			a := &attempt{ref: ref, task: assigned.Node, repeatable: assigned.Run.State == run.Deferred}
			g.held = append(g.held, a)
			g.startIfLeased(a)
		}
	}
}

func (g *worker) startIfLeased(a *attempt) {
	const startDelay = 20 * time.Millisecond
	switch {
	case g.leaving:
		g.interrupt(a, run.OutcomeLost)
	case g.renewed == 0 || g.w.now-g.renewed > a.task.Patience()/2:
		g.w.fleet.markUnleased(true)
		g.heartbeat()
	default:
		a.process = g.spawn(a)
		g.out.starts = append(g.out.starts, engine.Start{Ref: a.ref, At: a.process.startedAt})
		g.later(startDelay, g.flush)
		if timeout := a.task.Timeout.StopAfter(); timeout > 0 && !a.repeatable {
			g.later(timeout, func() { g.interrupt(a, run.OutcomeTimedOut) })
		}
	}
}

func (g *worker) interrupt(a *attempt, outcome run.Outcome) {
	if a.process != nil {
		a.process.stop(outcome, a.task.Grace())
	} else if a.result == nil {
		g.report(a, run.Result{Outcome: outcome})
	}
}

// report sends a result through the real encoding, which works out whether it is Unstarted.
func (g *worker) report(a *attempt, result run.Result) {
	if result.Ref, result.FinishedAt = a.ref, g.wall(); result.Outcome != run.OutcomeSucceeded {
		result.Error = "it " + result.Outcome.String()
	}
	a.result = new(wire.FromResult(wire.Result(&result)))
	g.out.results = append(g.out.results, *a.result)
	g.flush()
}
