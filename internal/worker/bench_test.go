package worker_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testhub"
)

const (
	heldWaits  = 100_000
	mostMemory = 300e6
	// holdFor is long enough for the heap to reach its steady size.
	holdFor = 15 * time.Second
)

// BenchmarkHeldWaits gives a real `gridjob triggerer` 100,000 waits, and reports
// its peak resident memory up to and including handing them back.
func BenchmarkHeldWaits(b *testing.B) {
	b.Run("file", func(b *testing.B) {
		dir := b.TempDir()
		holdWaits(b, func(i int) *job.Wait {
			return &job.Wait{File: filepath.Join(dir, fmt.Sprintf("export-%d.csv", i))}
		}, 0)
	})
	b.Run("http", func(b *testing.B) {
		web := httptest.NewServer(http.NotFoundHandler())
		defer web.Close()
		holdWaits(b, func(i int) *job.Wait {
			return &job.Wait{HTTP: &job.HTTP{URL: fmt.Sprintf("%s/exports/%d", web.URL, i)}, Every: job.Duration(time.Minute)}
		}, heldWaits)
	})
}

// holdWaits begins to hold once that many of the waits have logged their first try.
func holdWaits(b *testing.B, wait func(i int) *job.Wait, logs int) {
	var peak int64
	var delay time.Duration
	for b.Loop() {
		hub := testhub.New(b)
		triggerer, err := testbed.For(b).Start(testbed.Options{URL: hub.URL, Args: []string{"triggerer", "--capacity", fmt.Sprint(heldWaits + 1)}})
		if err != nil {
			b.Fatal(err)
		}
		highest := watchMemory(triggerer.PID())
		assignItems(hub, wait)
		for done := 0; done < logs; done += logs / 10 {
			hub.Await("first tries", func(h *testhub.Heard) bool { return len(h.Logs) >= done+logs/10 })
		}
		time.Sleep(holdFor)

		began := time.Now()
		if r := hub.Result(hub.Assign(waitFor(&job.Wait{File: os.TempDir()}))); r.Outcome != run.OutcomeSucceeded {
			b.Fatalf("a wait for what is there: %+v", r)
		}
		delay = max(delay, time.Since(began))
		hub.Read(func(h *testhub.Heard) {
			if len(h.Results) != 1 {
				b.Errorf("%d of the waits have ended", len(h.Results)-1)
			}
		})
		if err := triggerer.Stop(b.Context()); err != nil {
			b.Fatal(err)
		}
		peak = max(peak, <-highest)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	b.ReportMetric(delay.Seconds()*1000, "ms/new-wait")
	if peak > mostMemory {
		b.Errorf("the peak of %d bytes is over %.0f", peak, mostMemory)
	}
}

// assignItems sends the waits as the items of one fan-out.
func assignItems(hub *testhub.Hub, wait func(i int) *job.Wait) {
	const perMessage = 5_000
	for from := 0; from < heldWaits; from += perMessage {
		batch := make([]*pb.Assignment, perMessage)
		for i := range batch {
			n := from + i
			batch[i] = waitFor(wait(n))
			batch[i].ScheduledDate = "2027-03-01"
			batch[i].Place = &pb.Place{Root: 1, Path: fmt.Sprintf("landed[%d]", n), Item: fmt.Append(nil, n), Index: int32(n), Count: heldWaits}
		}
		hub.Assign(batch...)
	}
}

// watchMemory gives the highest resident size of a process once it has ended.
func watchMemory(pid testbed.PID) <-chan int64 {
	highest := make(chan int64, 1)
	go func() {
		var peak int64
		for size, err := pid.Memory(); err == nil; size, err = pid.Memory() {
			peak = max(peak, size)
			time.Sleep(10 * time.Millisecond)
		}
		highest <- peak
	}()
	return highest
}
