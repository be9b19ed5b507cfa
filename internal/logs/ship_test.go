package logs_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/run"
)

// flaky loses calls and answers, and delivers old calls again.
func flaky(r *rand.Rand) fault {
	var past [][]logs.Chunk
	return func(chunks []logs.Chunk, store func([]logs.Chunk) error) error {
		// The connection retries the first of these, and the shipper the second.
		failure := connect.NewError([]connect.Code{connect.CodeUnavailable, connect.CodeInternal}[r.IntN(2)], "injected")
		luck := r.IntN(10)
		if luck == 0 {
			return failure
		}
		if err := store(chunks); err != nil {
			return err
		}
		past = append(past, chunks)
		switch luck {
		case 1:
			return failure
		case 2:
			return store(past[r.IntN(len(past))])
		}
		return nil
	}
}

// Whatever the limit, the sizes of the writes and the faults on the way, a
// closed log reads as its head, one marker and its tail.
func TestShippedLogsReadBackExactly(t *testing.T) {
	limits := []int{1, 101, 64 * kib, 512 * kib, mib + 1, 3 * mib}
	for seed := range 2 * len(limits) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			limit := limits[seed%len(limits)]
			c := start(t, open(t, openDB(t), limit), flaky(rand.New(rand.NewPCG(uint64(seed), 1))))
			sizes := []int{0, r.IntN(limit), limit, limit + 1, limit + r.IntN(2*mib)}

			// An outage lasts until some of the attempts have written everything.
			var written, closed sync.WaitGroup
			c.outage.Lock()
			ref := func(i int) run.Ref { return run.Ref{Run: run.ID(1 + i/2), Attempt: int32(1 + i%2)} }
			for i, size := range sizes {
				inOutage, writeSize := r.IntN(3) < seed%4, 1+r.IntN(1<<(6+r.IntN(15)))
				if inOutage {
					written.Add(1)
				}
				closed.Go(func() {
					w := c.writer(ref(i))
					for part := range slices.Chunk(noise(seed*10+i, size), writeSize) {
						_, _ = w.Write(part)
					}
					if inOutage {
						written.Done()
					}
					w.Close(t.Context())
				})
			}
			written.Wait()
			c.outage.Unlock()
			closed.Wait()

			for i, size := range sizes {
				log := noise(seed*10+i, size)
				for _, offset := range []int{0, r.IntN(size + 1)} {
					expect(t, c.store, ref(i), offset, kept(log, limit, offset))
				}
			}
		})
	}
}

func TestLiveFollowerSeesEveryByte(t *testing.T) {
	const limit = 100
	c, log := start(t, open(t, openDB(t), limit), nil), noise(1, 10*limit)
	changed, stop := c.store.Watch(first.Run)
	defer stop()
	w := c.writer(first)
	var seen []byte
	var next, written int64
	for part := range slices.Chunk(log, limit/2) {
		_, _ = w.Write(part)
		for written += int64(len(part)); next < written; {
			<-changed
			next = eachPage(t, c.store, first, next, func(data []byte) { seen = append(seen, data...) })
		}
	}
	w.Close(t.Context())
	same(t, "followed", seen, log)
}

func TestFullDiskShedsLogsAndMarksTheLoss(t *testing.T) {
	db := openDB(t)
	c := start(t, open(t, db, 0), nil)
	setDiskSize(t, db, 20)
	w := c.writer(first)
	_, _ = w.Write(noise(1, mib))
	w.Close(t.Context())
	expect(t, c.store, first, 0, marker(mib))
}

// liveHeap returns the bytes that are reachable. It takes two collections to empty a sync.Pool.
func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// shipThroughOutage writes a log while the server is stalled, lets it arrive
// and reads it back. It returns the most that the heap grew on the way.
func shipThroughOutage(t testing.TB, size, limit int) (growth int) {
	t.Helper()
	block, samples := noise(1, mib), 0
	var mu sync.Mutex
	base := liveHeap()
	sample := func() {
		mu.Lock()
		defer mu.Unlock()
		if samples++; samples%8 == 0 {
			growth = max(growth, liveHeap()-base)
		}
	}
	c := start(t, open(t, openDB(t), limit), func(chunks []logs.Chunk, store func([]logs.Chunk) error) error {
		sample()
		return store(chunks)
	})
	w := c.writer(first)
	c.outage.Lock()
	for range size / mib {
		_, _ = w.Write(block)
		sample()
	}
	c.outage.Unlock()
	w.Close(t.Context())

	got, want := crc32.NewIEEE(), crc32.NewIEEE()
	eachPage(t, c.store, first, 0, func(data []byte) {
		sample()
		got.Write(data)
	})
	half := bytes.Repeat(block, limit/2/mib)
	for _, part := range [][]byte{half, []byte(marker(size - limit)), half} {
		want.Write(part)
	}
	if got.Sum32() != want.Sum32() {
		t.Error("the log does not read as its head, a marker and its tail")
	}
	return growth
}

func TestMemoryIsFlatForAHugeLog(t *testing.T) {
	if growth := shipThroughOutage(t, 300*mib, 32*mib); growth > 16*mib {
		t.Errorf("the heap of the worker, the server and the reader grew by %d MiB", growth/mib)
	}
}
