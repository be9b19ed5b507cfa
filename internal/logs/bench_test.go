package logs_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/run"
)

// BenchmarkShipBulk times one attempt's output from Write to disk.
func BenchmarkShipBulk(b *testing.B) {
	const size = 64 * mib
	c, block, ref := start(b, open(b, openDB(b), 0), nil), noise(1, 32*kib), first
	b.SetBytes(size)
	for b.Loop() {
		ref.Run++
		w := c.writer(ref)
		for range size / len(block) {
			_, _ = w.Write(block)
		}
		w.Close(b.Context())
	}
}

// BenchmarkShipLines times attempts that each write one line and wait for it to be stored.
func BenchmarkShipLines(b *testing.B) {
	for _, slots := range []int{1, 1000} {
		b.Run(fmt.Sprint("slots=", slots), func(b *testing.B) {
			c, line := start(b, open(b, openDB(b), 0), nil), noise(1, 80)
			var last atomic.Int64
			var wg sync.WaitGroup
			b.ResetTimer()
			for range slots {
				wg.Go(func() {
					for id := last.Add(1); id <= int64(b.N); id = last.Add(1) {
						w := c.writer(run.Ref{Run: run.ID(id), Attempt: 1})
						_, _ = w.Write(line)
						w.Close(b.Context())
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "attempts/s")
		})
	}
}

// BenchmarkHugeLog reports the memory that a 300 MiB log needs under the default limit.
func BenchmarkHugeLog(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(shipThroughOutage(b, 300*mib, limit.DefaultLog))/mib, "heap-MiB")
	}
}

func BenchmarkReadPage(b *testing.B) {
	s := open(b, openDB(b), 0)
	must(b, s.Append(b.Context(), []logs.Chunk{{Ref: first, Data: noise(1, 32*mib)}}))
	b.SetBytes(mib)
	for i := int64(0); b.Loop(); i++ {
		_, err := s.Read(b.Context(), first, i%32*mib)
		must(b, err)
	}
}

// BenchmarkFollow times a follower's read and an append, which should not depend on the log's length.
func BenchmarkFollow(b *testing.B) {
	for _, rows := range []int{100, 200_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			const line = 80
			s, end := open(b, openDB(b), 0), rows*line
			must(b, s.Append(b.Context(), split(first, noise(1, end), line)))
			for data := string(noise(1, line)); b.Loop(); end += line {
				put(b, s, first, end, data)
				expect(b, s, first, end, data)
			}
		})
	}
}
