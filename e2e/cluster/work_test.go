package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
)

// longTask is a process that runs until it is told to finish.
type longTask struct {
	s        *site
	name, id string
}

// beginLongTask returns once the task is running. It has retries, so that a wrong second start would show.
func (s *site) beginLongTask(name string, fields ...string) longTask {
	s.t.Helper()
	s.define(name, fmt.Sprintf("echo start | tee -a %[1]s.marks\nuntil [ -e %[1]s.go ]; do sleep 0.2; done\necho finish | tee -a %[1]s.marks", name),
		append(fields, "retry: 3")...)
	task := longTask{s, name, s.submit(name)}
	s.await(name+" to start", func() bool { return s.log(task.id) != "" && s.run(task.id).State == gridjob.Running })
	return task
}

func (l longTask) release() { l.s.write(l.name+".go", "") }

// finish ends the task, and checks that it started once and finished once.
func (l longTask) finish() {
	s := l.s
	s.t.Helper()
	l.release()
	equal(s.t, "the attempts of "+l.name, s.succeeds(l.id).Attempt, 1)
	equal(s.t, "what "+l.name+" recorded", s.read(l.name+".marks"), "start\nfinish\n")
	equal(s.t, "the log of "+l.name, s.log(l.id), "start\nfinish\n")
}

const everySecond = "schedule: {cron: '* * * * * *', missed: all}\noverlap: allow"

// startTicking applies a job that fires every second, and notes each instant that it runs for.
func (s *site) startTicking() {
	s.t.Helper()
	s.define("tick", `echo "$GRIDJOB_SCHEDULED_AT" >> ticks`, everySecond)
	s.awaitTick()
}

// awaitTick waits for the job named tick to fire for an instant that has yet to come.
func (s *site) awaitTick() {
	s.t.Helper()
	now := time.Now()
	s.await("a fire", func() bool {
		for r, err := range s.sdk.Runs(s.t.Context(), gridjob.Filter{Job: "tick"}) {
			s.check(err)
			return r.ScheduledAt.After(now)
		}
		return false
	})
}

// stopTicking pauses the job named tick, and checks that each second had one run, which succeeded.
func (s *site) stopTicking() (instants []string) {
	s.t.Helper()
	s.awaitTick()
	s.do("pause", "job", "tick")
	runs := s.runs("tick")
	slices.SortFunc(runs, func(a, b *pb.Run) int { return a.GetScheduledAt().AsTime().Compare(b.GetScheduledAt().AsTime()) })
	for i, r := range runs {
		s.succeeds(idOf(r))
		got, want := r.GetScheduledAt().AsTime(), runs[0].GetScheduledAt().AsTime().Add(time.Duration(i)*time.Second)
		if !got.Equal(want) {
			s.t.Fatalf("an instant is doubled or missing: run %s is for %s, and the next due was %s", idOf(r), got, want)
		}
		instants = append(instants, got.Format(time.RFC3339))
	}
	return instants
}

// checkTicks ends startTicking, and checks that each second also had one process.
func (s *site) checkTicks() {
	s.t.Helper()
	instants := s.stopTicking()
	equal(s.t, "the instants with a process", fmt.Sprint(slices.Sorted(strings.FieldsSeq(s.read("ticks")))), fmt.Sprint(instants))
}

// background runs work until the returned function is called or the test ends, and waits for it then.
func (s *site) background(copies int, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	for range copies {
		running.Go(func() { work(ctx) })
	}
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// handle applies a job, and runs a worker for it in this process.
func (s *site) handle(job string, handler func(*gridjob.Attempt)) (stop func()) {
	s.t.Helper()
	s.apply("name: "+job, "handler: "+job)
	worker := gridjob.NewWorker(s.client(urls(s.servers...)), gridjob.WorkerConfig{Logger: slog.New(slog.DiscardHandler), DrainTimeout: time.Second})
	gridjob.Handle(worker, job, func(_ context.Context, a *gridjob.Attempt, _ struct{}) error { handler(a); return nil })
	return s.background(1, func(ctx context.Context) {
		if err := worker.Run(ctx); err != nil {
			s.t.Error(err)
		}
	})
}

// load is a steady flow of runs of the job named load, each of which logs its own id.
type load struct {
	stop func()

	mu  sync.Mutex
	ids []string
}

func (s *site) startLoad() *load {
	s.t.Helper()
	const submitters, mostEach = 4, 10_000
	l := new(load)
	stopWorker := s.handle("load", func(a *gridjob.Attempt) { fmt.Fprint(a.Log, a.RunID) })
	pace := time.Tick(5 * time.Millisecond)
	stopSubmitters := s.background(submitters, func(ctx context.Context) {
		for range mostEach {
			<-pace
			r, err := s.sdk.Submit(ctx, gridjob.Request{Job: "load"})
			if ctx.Err() != nil {
				return
			} else if err != nil {
				s.t.Error(err)
				return
			}
			l.mu.Lock()
			l.ids = append(l.ids, r.ID)
			l.mu.Unlock()
		}
	})
	l.stop = func() { stopSubmitters(); stopWorker() }
	s.await("some load", func() bool { return len(l.acknowledged()) >= 100 })
	return l
}

func (l *load) acknowledged() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.ids)
}
