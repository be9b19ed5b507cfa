package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// stall is how long a load may go without a start before it is given up.
const stall = time.Minute

// ledger records the starts of one load, whose jobs are numbered from first.
type ledger struct {
	load  Load
	first int
	began time.Time
	trace Trace

	seen    []atomic.Bool
	waiting atomic.Int64
	// complete is closed once every job has started.
	complete chan struct{}
}

func newLedger(l Load, first int) *ledger {
	book := &ledger{
		load: l, first: first, seen: make([]atomic.Bool, l.Jobs), complete: make(chan struct{}),
		trace: Trace{Submitted: make([]time.Duration, l.Jobs), Started: make([]time.Duration, l.Jobs)},
	}
	book.waiting.Store(int64(l.Jobs))
	book.began = time.Now()
	return book
}

func (l *ledger) has(n int) bool { return n >= l.first && n < l.first+l.load.Jobs }

func (l *ledger) start(n int, at time.Time) error {
	if !l.has(n) || l.seen[n-l.first].Swap(true) {
		return fmt.Errorf("job %d started twice, or was never submitted", n)
	}
	if l.trace.Started[n-l.first] = at.Sub(l.began); l.waiting.Add(-1) == 0 {
		close(l.complete)
	}
	return nil
}

func (l *ledger) await(ctx context.Context) error {
	for {
		waiting := l.waiting.Load()
		select {
		case <-l.complete:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stall):
			if l.waiting.Load() == waiting {
				return fmt.Errorf("%d of %d jobs never started", waiting, l.load.Jobs)
			}
		}
	}
}
