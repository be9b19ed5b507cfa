package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gridjob/gridjob/internal/agent/logship"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/wire"
)

var (
	errStopped  = errors.New("the run was cancelled")
	errNoReturn = errors.New("the handler's goroutine exited without returning")
)

type timeoutError time.Duration

func (t timeoutError) Error() string { return "timed out after " + job.Duration(t).String() }

// attempt is the agent's side of an Attempt. The agent's lock guards the fields that change.
type attempt struct {
	Attempt
	agent              *agent
	timeout, lostAfter time.Duration
	log                logship.Writer
	saves              atomic.Int64

	// cancel is nil until the attempt starts.
	cancel      context.CancelCauseFunc
	startedAt   time.Time
	interrupted bool
	ended       bool
	// result is set once the attempt has ended and its log is stored.
	result *pb.Result
}

// accept takes an assignment, unless it is a repeat. The lock is held.
func (g *agent) accept(m *pb.Assignment, now Uptime) {
	ref := wire.FromRef(m)
	if g.held[ref] != nil {
		return
	}
	a := &attempt{agent: g, timeout: time.Duration(m.GetTimeout()), lostAfter: time.Duration(m.GetLostAfter())}
	a.Attempt = Attempt{
		Ref: ref, Job: job.Key{Namespace: m.GetNamespace(), Name: m.GetJob()}, Worker: g.Spec.Name,
		Action: wire.ActionOf(m), Params: m.GetParams(), Checkpoint: m.GetCheckpoint(),
		ScheduledAt: wire.FromMicros(m.GetScheduledAt()), ScheduledDate: m.GetScheduledDate(),
		KillGrace: time.Duration(m.GetKillGrace()), Lease: run.Lease(a.lostAfter), Log: &a.log, held: a,
	}
	g.logs.Init(&a.log, ref)
	g.held[ref] = a
	g.working[a.lostAfter]++
	if g.leaving {
		g.interrupt(a, errShutDown)
	} else {
		g.startIfLeased(a, now)
	}
}

// startIfLeased starts an attempt unless much of its lease is already gone, as
// it is for a worker that was frozen with the assignment in its socket. That
// attempt waits for a fresh renewal, or to be told to stop.
func (g *agent) startIfLeased(a *attempt, now Uptime) {
	if time.Duration(now-g.renewed) > a.lostAfter/2 {
		g.unleased, g.out.heartbeat = append(g.unleased, a), true
		g.sendable.raise()
		return
	}
	var ctx context.Context
	ctx, a.cancel = context.WithCancelCause(g.life)
	a.startedAt = time.Now()
	g.out.starts = append(g.out.starts, a)
	go g.work(ctx, a)
}

func (g *agent) work(ctx context.Context, a *attempt) {
	defer a.cancel(nil)
	if a.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.timeout, timeoutError(a.timeout))
		defer cancel()
		defer context.AfterFunc(ctx, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.interrupt(a, context.Cause(ctx))
		})()
	}
	// The report is deferred, so that it is made even after runtime.Goexit.
	result, err := Result{}, errNoReturn
	defer func() { g.end(a, result, err) }()
	if do := g.Actions[a.Action.Needs()]; do == nil {
		err = fmt.Errorf("worker %s cannot do %s", g.Spec.Name, a.Action.Needs())
	} else if result, err = do(ctx, &a.Attempt); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
}

// interrupt ends an attempt early. The lock is held.
func (g *agent) interrupt(a *attempt, cause error) {
	if a.ended || a.interrupted {
		return
	}
	a.interrupted = true
	if a.cancel == nil {
		go g.end(a, Result{}, cause)
		return
	}
	a.cancel(cause)
	// A process is dead before it is reported. A goroutine cannot be killed, so
	// one that outstays its grace is left behind.
	if !a.Action.IsProcess() {
		time.AfterFunc(a.KillGrace, func() { g.end(a, Result{}, cause) })
	}
}

// end reports an attempt, once. The report follows the log, so that a finished
// run's log is whole.
func (g *agent) end(a *attempt, result Result, err error) {
	g.mu.Lock()
	first, startedAt := !a.ended, a.startedAt
	if a.ended = true; first {
		if g.working[a.lostAfter]--; g.working[a.lostAfter] == 0 {
			delete(g.working, a.lostAfter)
			g.settled.raise()
		}
	}
	g.mu.Unlock()
	if !first {
		return
	}
	report := run.Result{
		Ref: a.Ref, StartedAt: startedAt, FinishedAt: time.Now(),
		Outputs: result.Outputs, Metrics: result.Metrics, ExitCode: result.ExitCode,
	}
	classify(&report, err)
	report.Sanitize()
	m := wire.Result(&report)
	a.log.Close(g.life)

	g.mu.Lock()
	a.result, g.out.results = m, append(g.out.results, m)
	g.mu.Unlock()
	g.sendable.raise()
}

func classify(r *run.Result, err error) {
	if err == nil {
		r.Outcome = run.OutcomeSucceeded
		return
	}
	r.Outcome, r.Error = run.OutcomeFailed, err.Error()
	if _, ok := errors.AsType[timeoutError](err); ok {
		r.Outcome = run.OutcomeTimedOut
	} else if errors.Is(err, errStopped) {
		r.Outcome = run.OutcomeStopped
	} else if errors.Is(err, ErrLeaseExpired) || errors.Is(err, errShutDown) {
		r.Outcome = run.OutcomeLost
	}
	_, r.Permanent = errors.AsType[*PermanentError](err)
	if later, ok := errors.AsType[*RetryAfterError](err); ok {
		r.RetryAfter = &later.Delay
	}
}

// SaveCheckpoint returns once data is stored for the run's next attempt.
func (a *Attempt) SaveCheckpoint(ctx context.Context, data []byte) error {
	if err := limit.Bytes("a checkpoint", len(data), limit.Checkpoint); err != nil {
		return err
	}
	g := a.held.agent
	_, err := g.Client.SaveCheckpoint(ctx, &pb.SaveCheckpointRequest{
		Session: string(g.Session), Attempt: wire.Ref(a.Ref), Checkpoint: data, Sequence: a.held.saves.Add(1),
	})
	return err
}
