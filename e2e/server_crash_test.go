package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
)

// startTicking applies a job that fires every second and notes each instant that it runs for.
func (s *site) startTicking() {
	s.t.Helper()
	s.define("tick", `echo "$GRIDJOB_SCHEDULED_AT" >> ticks`, `schedule: "* * * * * *"`, "overlap: allow")
}

func (s *site) awaitTickAfter(instant time.Time) {
	s.t.Helper()
	s.await("a fire", func() bool {
		runs := s.runs("tick")
		return len(runs) > 0 && runs[0].GetScheduledAt().AsTime().After(instant)
	})
}

// checkTicks stops that job, and checks that each second had one run and one process.
func (s *site) checkTicks() {
	s.t.Helper()
	s.awaitTickAfter(time.Now())
	s.do("pause", "job", "tick")
	runs := s.runs("tick")
	slices.Reverse(runs)
	var want, recorded []string
	for i, r := range runs {
		s.reaches(idOf(r), gridjob.Succeeded)
		want = append(want, runs[0].GetScheduledAt().AsTime().Add(time.Duration(i)*time.Second).Format(time.RFC3339))
		recorded = append(recorded, r.GetScheduledAt().AsTime().Format(time.RFC3339))
	}
	equal(s.t, "the instants with a run", fmt.Sprint(recorded), fmt.Sprint(want))
	equal(s.t, "the instants with a process", fmt.Sprint(slices.Sorted(strings.FieldsSeq(s.read("ticks")))), fmt.Sprint(want))
}

// load submits runs from several goroutines, and handles them.
type load struct {
	stop func()

	mu sync.Mutex
	// acknowledged and handled count by run id.
	acknowledged, handled map[string]int
}

func (s *site) startLoad() *load {
	s.apply("name: load", "handler: load")
	l := &load{acknowledged: map[string]int{}, handled: map[string]int{}}
	note := func(counts map[string]int, id string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		counts[id]++
	}
	worker := gridjob.NewWorker(s.sdk, gridjob.WorkerConfig{Logger: slog.New(slog.DiscardHandler), DrainTimeout: time.Second})
	gridjob.Handle(worker, "load", func(_ context.Context, a *gridjob.Attempt, _ struct{}) error {
		note(l.handled, a.RunID)
		return nil
	})
	var working, submitting sync.WaitGroup
	working.Go(func() {
		if err := worker.Run(s.t.Context()); err != nil {
			s.t.Error(err)
		}
	})
	going, stop := context.WithCancel(s.t.Context())
	pace := time.Tick(time.Millisecond)
	for range 8 {
		submitting.Go(func() {
			for ; going.Err() == nil; <-pace {
				if r, err := s.sdk.Submit(s.t.Context(), gridjob.Request{Job: "load"}); err == nil {
					note(l.acknowledged, r.ID)
				} else if s.t.Context().Err() == nil {
					s.t.Error(err)
				}
			}
		})
	}
	l.stop = func() { stop(); submitting.Wait() }
	s.t.Cleanup(func() { l.stop(); working.Wait() })
	return l
}

func (l *load) submitted() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged)
}

func TestKillingTheServerUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	s.define("task", gated)
	task := s.begin("task")
	s.startTicking()
	l := s.startLoad()
	for range 3 {
		s.awaitTickAfter(time.Now())
		enough := l.submitted() + 100
		s.await("more submits", func() bool { return l.submitted() > enough })
		s.restart()
	}
	s.checkTicks()
	l.stop()

	var runs []*pb.Run
	s.await("the load to be worked off", func() bool {
		runs = s.runs("load")
		return !slices.ContainsFunc(runs, func(r *pb.Run) bool { return !gridjob.State(r.GetState()).Final() })
	})
	// The SDK repeats a submit that a crash cut short, so there is no run beyond those acknowledged.
	equal(t, "runs", len(runs), l.submitted())
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range runs {
		if id := string(idOf(r)); r.GetState() != "succeeded" || l.acknowledged[id] != 1 || l.handled[id] != 1 {
			t.Fatalf("this run was acknowledged %d times and handled %d times: %v", l.acknowledged[id], l.handled[id], r)
		}
	}

	s.openGate(task, 1)
	s.history(s.reaches(task, gridjob.Succeeded), "box succeeded")
	equal(t, "starts of the task", len(s.starts(task)), 1)
}

func TestKillingTheServerAroundAFire(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	s.startTicking()
	s.awaitTickAfter(time.Now())
	for _, millisecondsBefore := range []int{200, 40, 15, 5, 0} {
		fire := time.Now().Add(300 * time.Millisecond).Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(fire) - time.Duration(millisecondsBefore)*time.Millisecond)
		s.restart()
	}
	s.checkTicks()
}

func TestOutageLongerThanTheHeartbeatTimeoutDisturbsNoTask(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	s.define("task", gated+"\necho done", "retry: 3")
	endsDuring, endsAfter := s.begin("task"), s.begin("task")
	s.startWorker("spare")

	s.check(s.server.Kill())
	s.openGate(endsDuring, 1)
	s.awaitGone(s.starts(endsDuring)...)
	time.Sleep(3*run.Heartbeat + time.Second)
	s.check(s.server.Start(t.Context()))

	s.awaitWorker("spare", "idle")
	s.reaches(endsDuring, gridjob.Succeeded)
	s.reaches(endsAfter, gridjob.Running)
	s.openGate(endsAfter, 1)
	for _, id := range []runID{endsDuring, endsAfter} {
		s.history(s.reaches(id, gridjob.Succeeded), "box succeeded")
		equal(t, "starts", len(s.starts(id)), 1)
		equal(t, "the log", s.log(id, 0), "done\n")
	}
}

func TestAdoptedTasksKeepExactlyTheirSlots(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box", "--slots", "3")
	s.define("task", gated)
	adopted := []runID{s.begin("task"), s.begin("task"), s.begin("task")}
	next, last := s.submit("task"), s.submit("task")

	s.restart()
	s.awaitWorker("box", "busy")
	s.is(next, gridjob.Pending, "free slot")
	s.do("cancel", string(adopted[0]))
	s.reaches(adopted[0], gridjob.Cancelled)
	s.areGone(s.starts(adopted[0])...)
	s.awaitStart(next, 1)
	s.is(last, gridjob.Pending, "free slot")
	equal(t, "slots in use", s.worker("box").GetRunning(), 3)

	for _, id := range append(adopted[1:], next, last) {
		s.openGate(id, 1)
		s.history(s.reaches(id, gridjob.Succeeded), "box succeeded")
		equal(t, "starts", len(s.starts(id)), 1)
	}
	equal(t, "slots in use", s.worker("box").GetRunning(), 0)
}

func TestKillingTheServerEndsTheBuiltInWorkersTasks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("once", stubborn)
	s.define("again", gated, "retry: {max: 1, delay: 0s}")
	once, again := s.submit("once"), s.begin("again")
	tree := s.awaitTree(once)

	// The new server starts while the old one's processes may still be dying.
	s.restart()
	s.areGone(tree...)
	s.history(s.is(once, gridjob.Failed, "builtin died"), "builtin lost")
	s.openGate(again, 2)
	s.history(s.reaches(again, gridjob.Succeeded), "builtin lost", "builtin succeeded")
	equal(t, "starts without retries", len(s.starts(once)), 1)

	// They also end when no server follows.
	tree = s.awaitTree(s.submit("once"))
	s.check(s.server.Kill())
	s.awaitGone(tree...)
}

func TestWaitingWorkOutlastsACrash(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	s.define("plain", "true")
	s.define("held", "true")
	s.define("failing", "exit 1", "retry: {max: 1, delay: 1h}")
	s.do("pause", "job", "held")
	held, retrying := s.submit("held"), s.submit("failing")
	detach := func(flags ...string) runID {
		return runID(strings.TrimSpace(s.do(append([]string{"run", "plain", "--detach"}, flags...)...)))
	}
	keyed, paused := detach("--idempotency-key", "k"), detach("--start-at", "2999-01-01T00:00:00Z")
	s.do("pause", "run", string(paused))
	s.await("the first failure", func() bool { return strings.Contains(s.run(retrying).GetReason(), "retry 1 of 1") })
	startAt := time.Now().Add(2 * time.Second).Truncate(time.Second)
	delayed := detach("--start-at", startAt.Format(time.RFC3339))

	s.restart()
	s.is(held, gridjob.Pending, "job held is paused")
	s.history(s.is(retrying, gridjob.Pending, "retry 1 of 1"), "box failed")
	s.is(paused, gridjob.Paused)
	equal(t, "the run of a repeated key", detach("--idempotency-key", "k"), keyed)
	if started := s.reaches(delayed, gridjob.Succeeded).GetStartedAt().AsTime(); started.Before(startAt) {
		t.Errorf("a run delayed until %s started at %s", startAt, started)
	}
}

func TestSecondServerOnTheSameDataIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("task", gated)
	id := s.begin("task")
	s.refused(s.cli("server", "--listen", "127.0.0.1:0", "--data", s.server.Data), 1, "another server is using")
	s.openGate(id, 1)
	s.history(s.reaches(id, gridjob.Succeeded), "builtin succeeded")
}
