package cluster

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testdb"
)

// measuredCluster has default settings, but for the choice of database and election.
func measuredCluster(b *testing.B) *site {
	s := newSite(b)
	var flags []string
	if *useEtcd {
		_, url := s.startEtcd()
		flags = []string{"--etcd", url}
	}
	return s.startThree(emptyDatabase(b, testdb.Kind(*database)), flags...)
}

// pulse submits one run after another, and notes when each starts on its worker.
type pulse struct {
	mu     sync.Mutex
	starts []time.Time
}

func (s *site) startPulse() *pulse {
	const most = 100_000
	p := new(pulse)
	s.handle("pulse", func(*gridjob.Attempt) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.starts = append(p.starts, time.Now())
	})
	s.background(1, func(ctx context.Context) {
		for n := 0; n < most && ctx.Err() == nil; n++ {
			if _, err := s.sdk.Submit(ctx, gridjob.Request{Job: "pulse"}); err != nil && ctx.Err() == nil {
				s.t.Error(err)
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	return p
}

func (p *pulse) since(t time.Time) []time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, _ := slices.BinarySearchFunc(p.starts, t, time.Time.Compare)
	return slices.Clone(p.starts[i:])
}

// resumed returns how long after t the longest silence ended. The old leader may still start a run or two.
func (p *pulse) resumed(t time.Time) (after time.Duration) {
	last, longest := t, time.Duration(0)
	for _, start := range p.since(t) {
		if gap := start.Sub(last); gap > longest {
			longest, after = gap, start.Sub(t)
		}
		last = start
	}
	return after
}

// BenchmarkFailover reports the time from a signal to the leader until a run starts on a worker again.
func BenchmarkFailover(b *testing.B) {
	for _, pending := range []int{0, 1_000_000} {
		for _, c := range []struct {
			name   string
			signal syscall.Signal
		}{{"SIGKILL", syscall.SIGKILL}, {"SIGTERM", syscall.SIGTERM}} {
			b.Run(fmt.Sprintf("pending=%d/%s", pending, c.name), func(b *testing.B) { measureFailover(b, pending, c.signal) })
		}
	}
}

func measureFailover(b *testing.B, pending int, signal syscall.Signal) {
	s := measuredCluster(b)
	s.apply("name: backlog", "handler: unserved")
	for range pending / limit.Batch {
		_, err := s.sdk.SubmitBatch(b.Context(), slices.Repeat([]gridjob.Request{{Job: "backlog"}}, limit.Batch))
		s.check(err)
	}
	p := s.startPulse()
	awaitPulses := func(n int) {
		now := time.Now()
		s.await("runs to start", func() bool { return len(p.since(now)) >= n })
	}
	var times []time.Duration
	for b.Loop() {
		awaitPulses(50)
		old, sent := s.leader(), time.Now()
		// Process.Kill would first spend time on listing descendants.
		s.check(syscall.Kill(int(old.PID()), signal))
		_, err := old.Wait(b.Context())
		s.check(err)
		awaitPulses(10)
		times = append(times, p.resumed(sent))
		s.check(old.Start(b.Context()))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[len(times)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(times[len(times)-1].Milliseconds()), "worst-ms")
}

// BenchmarkBusyMachine counts changes of leader under load, while four processes spin for each processor.
// Each iteration is ten seconds.
func BenchmarkBusyMachine(b *testing.B) {
	s := measuredCluster(b)
	l, before := s.startLoad(), s.elections()
	for range 4 * runtime.NumCPU() {
		_, err := s.bed.Start(testbed.Options{Program: "sh", Args: []string{"-c", "while :; do :; done"}})
		s.check(err)
	}
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds(), "seconds")
	b.ReportMetric(float64(len(l.acknowledged())), "runs")
	b.ReportMetric(float64(s.elections()-before), "leader-changes")
}
