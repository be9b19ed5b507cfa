package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/dial"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testhub"
)

// stubbed is an agent on a stub server.
type stubbed struct {
	*testhub.Hub
	t *testing.T
	// drain ends the agent's context.
	drain context.CancelFunc
}

// onStub runs an agent with the Actions, the Pollers and the Spec of cfg until the test ends.
func onStub(t *testing.T, cfg agent.Config) stubbed {
	hub := testhub.New(t)
	conn, err := dial.New(dial.Config{URL: hub.URL, Token: "unchecked"})
	if err != nil {
		t.Fatal(err)
	}
	cfg.Client, cfg.Session, cfg.Connected, cfg.Log = conn.Agent, agent.NewSession(), func() {}, slog.New(slog.DiscardHandler)
	cfg.Spec.Name, cfg.Spec.Slots = "stubbed", 100_000
	ctx, drain := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- agent.Run(ctx, t.Context(), cfg) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		conn.Close()
	})
	return stubbed{hub, t, drain}
}

const canPoll job.Capability = "poll"

// polls runs a triggerer whose waits name their target, which is four tries wide.
func polls(t *testing.T, every time.Duration, try func(ctx context.Context, target string) error) stubbed {
	return onStub(t, agent.Config{Spec: run.WorkerSpec{Triggerer: true}, Pollers: pollers(every, try)})
}

func pollers(every time.Duration, try func(ctx context.Context, target string) error) map[job.Capability]agent.Poller {
	return map[job.Capability]agent.Poller{canPoll: func(a *agent.Attempt) agent.Poll {
		target := a.Action.Wait.Trigger
		return agent.Poll{
			Try:   func(ctx context.Context) (agent.Result, error) { return agent.Result{}, try(ctx, target) },
			Every: every, Target: agent.Target{Name: target, Width: 4},
		}
	}}
}

// wait assigns n waits of a job for a target, and returns the id of the last.
func (s stubbed) wait(n int, jobName, target string) run.ID {
	all := make([]*pb.Assignment, n)
	for i := range all {
		all[i] = testhub.Assignment(canPoll, job.Action{Wait: &job.Wait{Trigger: target}})
		all[i].Job = jobName
	}
	return s.Assign(all...)
}

func (s stubbed) ends(id run.ID, want run.Outcome, words string) run.Result {
	s.t.Helper()
	r := s.Result(id)
	if r.Outcome != want || !strings.Contains(r.Error, words) {
		s.t.Errorf("run %d is %s with %q, want %s with %q", id, r.Outcome, r.Error, want, words)
	}
	return r
}

func (s stubbed) counts(n *atomic.Int32, want int32) {
	s.t.Helper()
	s.Await(fmt.Sprint("a count of ", want), func(*testhub.Heard) bool { return n.Load() >= want })
	if got := n.Load(); got != want {
		s.t.Errorf("got a count of %d, want %d", got, want)
	}
}

func TestPollIsRepeatedNoSoonerThanItsInterval(t *testing.T) {
	t.Parallel()
	const every = 10 * time.Millisecond
	var tries []time.Time
	s := polls(t, every, func(context.Context, string) error {
		if tries = append(tries, time.Now()); len(tries) < 5 {
			return agent.ErrNotYet
		}
		return nil
	})
	s.ends(s.wait(1, "job", "target"), run.OutcomeSucceeded, "")
	for i := 1; i < 5; i++ {
		if pause := tries[i].Sub(tries[i-1]); pause < every {
			t.Errorf("try %d came after %s", i, pause)
		}
	}
	s.Read(func(h *testhub.Heard) {
		if len(h.Starts) > 0 {
			t.Error("the start of a wait was reported")
		}
	})
}

func TestSleepingPollsHoldNoGoroutine(t *testing.T) {
	const waits = 5_000
	var tries atomic.Int32
	s := polls(t, time.Hour, func(context.Context, string) error {
		tries.Add(1)
		return agent.ErrNotYet
	})
	last := s.wait(waits, "job", "target")
	s.counts(&tries, waits)
	if n := runtime.NumGoroutine(); n > waits/10 {
		t.Errorf("there are %d goroutines", n)
	}
	s.Stop(last)
	s.ends(last, run.OutcomeStopped, "")
}

// hang is a try that lasts until it is stopped, if its target's name starts with "slow".
func hang(hung *atomic.Int32) func(context.Context, string) error {
	return func(ctx context.Context, target string) error {
		if strings.HasPrefix(target, "slow") {
			hung.Add(1)
			<-ctx.Done()
		}
		return ctx.Err()
	}
}

func TestSlowTargetsStarveNoOther(t *testing.T) {
	t.Parallel()
	var hung atomic.Int32
	s := polls(t, time.Hour, hang(&hung))
	// One job gets half of a target, and all jobs the whole.
	for i, want := range []int32{2, 4, 4} {
		s.wait(1000, fmt.Sprint("job", i), "slow")
		s.ends(s.wait(1, fmt.Sprint("job", i), "fast"), run.OutcomeSucceeded, "")
		s.counts(&hung, want)
	}
	// One job gets 128 tries, however many targets it has.
	for i := range 600 {
		s.wait(2, "wide", fmt.Sprint("slow", i))
	}
	s.ends(s.wait(1, "other", "fast"), run.OutcomeSucceeded, "")
	s.counts(&hung, 4+128)
}

func TestStoppedPollsFreeTheirPlaces(t *testing.T) {
	t.Parallel()
	var hung atomic.Int32
	s := polls(t, time.Hour, hang(&hung))
	s.wait(4, "job", "slow")
	s.counts(&hung, 2)
	s.Stop(4) // it is in line
	s.ends(4, run.OutcomeStopped, "")
	s.Stop(1)
	s.ends(1, run.OutcomeStopped, "")
	s.counts(&hung, 3)
	s.Stop(2)
	s.Stop(3)
	s.wait(3, "job", "slow")
	s.counts(&hung, 5)
}

func TestDrainGivesWaitsBackAndFinishesCallbacks(t *testing.T) {
	t.Parallel()
	began, finish := make(chan struct{}), make(chan struct{})
	s := onStub(t, agent.Config{
		Spec:    run.WorkerSpec{Triggerer: true},
		Pollers: pollers(time.Hour, func(context.Context, string) error { return agent.ErrNotYet }),
		Actions: map[job.Capability]agent.Action{
			"block": func(ctx context.Context, _ *agent.Attempt) (agent.Result, error) {
				<-ctx.Done()
				return agent.Result{}, ctx.Err()
			},
			"callback": func(ctx context.Context, _ *agent.Attempt) (agent.Result, error) {
				close(began)
				<-finish
				return agent.Result{}, ctx.Err()
			},
		},
	})
	polled := s.wait(1, "job", "target")
	blocked := s.Assign(testhub.Assignment("block", job.Action{Wait: &job.Wait{Trigger: "block"}}))
	callback := s.Assign(testhub.Assignment("callback", job.Action{Handler: "callback"}))
	<-began
	s.drain()
	s.ends(polled, run.OutcomeLost, "shut down")
	s.ends(blocked, run.OutcomeLost, "shut down")
	close(finish)
	s.ends(callback, run.OutcomeSucceeded, "")
	s.Await("an orderly end", func(h *testhub.Heard) bool { return h.End.GetOrderly() })
}

func TestDeferralsAreVetted(t *testing.T) {
	t.Parallel()
	signal := &job.Wait{Signal: "go"}
	for name, c := range map[string]struct {
		deferral  run.Deferral
		triggerer bool
		fault     string
	}{
		"valid":            {deferral: run.Deferral{Wait: signal, Timeout: time.Hour}},
		"no wait":          {fault: "is missing"},
		"two kinds":        {deferral: run.Deferral{Wait: &job.Wait{Signal: "go", File: "/a"}}, fault: "of one kind"},
		"negative timeout": {deferral: run.Deferral{Wait: signal, Timeout: -1}, fault: "the timeout"},
		"on a triggerer":   {deferral: run.Deferral{Wait: signal}, triggerer: true, fault: "only a worker's handler"},
	} {
		t.Run(name, func(t *testing.T) {
			s := onStub(t, agent.Config{Spec: run.WorkerSpec{Triggerer: c.triggerer}, Actions: map[job.Capability]agent.Action{
				"defer": func(context.Context, *agent.Attempt) (agent.Result, error) {
					return agent.Result{}, fmt.Errorf("wrapped: %w", &agent.DeferError{Deferral: c.deferral})
				},
			}})
			id := s.Assign(testhub.Assignment("defer", job.Action{Handler: "defer"}))
			if c.fault != "" {
				if r := s.ends(id, run.OutcomeFailed, c.fault); !r.Permanent || r.Deferral != nil {
					t.Errorf("got %+v", r)
				}
			} else if d := s.ends(id, run.OutcomeDeferred, "").Deferral; d.Wait.Signal != "go" || d.Timeout != time.Hour {
				t.Errorf("got the deferral %+v", d)
			}
		})
	}
}
