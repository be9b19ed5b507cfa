package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/gridjob/gridjob/internal/engine/queue"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sim/memstore"
)

// storm is how long work and faults go on for.
const storm = 3 * time.Minute

// dawn is the true time at which every simulation starts.
var dawn = time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)

// theme is what a seed's jobs are like.
type theme uint64

const (
	plain theme = iota
	workflows
	sharing
	themes
)

// world is one simulation. Nothing in it may act in the order of a map.
type world struct {
	theme  theme
	random *rand.Rand
	trace  io.Writer
	report Report

	now      time.Duration
	events   queue.Heap[func()]
	nextTie  int64
	finished bool
	// skew is how far the servers' wall clock is from the truth.
	skew time.Duration

	store     *memstore.Store
	ledger    *ledger
	liveLimit int
	cluster   *cluster
	fleet     *fleet
	// calls counts the requests that their senders are still retrying.
	calls int
	// lossy is the chance that a request or its answer is lost, late or repeated.
	lossy float64

	// onTurn sees each turn as it is stored, when the ledger and the turn's engine both hold its outcome.
	onTurn []func(*turn)
	// onProcess sees each process just before it starts.
	onProcess []func(*process)
	// onCalm runs again and again once the storm is over, to undo what holds work up on purpose.
	onCalm []func()
}

func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{theme: theme(seed) % themes, random: rand.New(rand.NewPCG(seed, 0)), trace: trace, store: memstore.New(), ledger: newLedger()}
	w.report.Marks = map[string]int{}
	w.liveLimit = pick(w, 10, 40, 80)
	return w
}

func (w *world) calm() bool { return w.now >= storm }

func (w *world) trueTime() time.Time { return dawn.Add(w.now) }

// after does something later. Events at the same time keep the order that they were set in.
func (w *world) after(d time.Duration, do func()) {
	w.nextTie++
	w.events.Push(&queue.Ticket[func()]{Holder: do}, int64(w.now+max(d, 0)), w.nextTie)
}

func (w *world) step() {
	_, at := w.events.First()
	w.now = time.Duration(at)
	w.events.Pop()()
}

// often does something at random times, on average one mean apart, until the storm ends.
func (w *world) often(mean time.Duration, do func()) {
	w.after(w.upTo(2*mean), func() {
		if !w.calm() {
			do()
			w.often(mean, do)
		}
	})
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// upTo returns a duration from zero to most.
func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most) + 1))
}

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

// someRun returns an unfinished run, or nil.
func (w *world) someRun() *run.Run {
	if len(w.ledger.live) == 0 {
		return nil
	}
	return pick(w, w.ledger.live...)
}

// mark declares a rare case, and returns what to call with whether it has come up.
func (w *world) mark(name string) func(reached bool) {
	w.report.Marks[name] = 0
	return func(reached bool) {
		if reached {
			w.report.Marks[name]++
		}
	}
}

// fail ends the simulation.
func (w *world) fail(check Check, format string, args ...any) {
	panic(&Failure{check, w.now, fmt.Sprintf(format, args...)})
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%11.6f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
