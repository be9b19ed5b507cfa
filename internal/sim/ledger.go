package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sim/memstore"
)

// turn is one Step, with its inputs.
type turn struct {
	engine.Turn
	term     *term
	now      engine.Now
	commands []engine.Command
	// runs is filled in as the turn is stored.
	runs []change
}

// wall returns the turn's time as the engine reads it.
func (t *turn) wall() time.Time { return t.now.Wall.Truncate(engine.Precision) }

// change is a run as it was stored before a turn, and after. A new run was the zero Run.
type change struct{ was, is *run.Run }

func (c change) isNew() bool { return c.was.ID == 0 }

// dispatched reports whether the turn began an attempt.
func (c change) dispatched() bool { return c.is.Attempt > c.was.Attempt }

// ended returns the attempt that the turn ended, if there is one.
func (c change) ended() (run.Attempt, bool) {
	a := attemptOf(c.is, c.was.Attempt)
	return a, c.was.State.Assigned() && a.Outcome != 0
}

func attemptOf(r *run.Run, number int32) run.Attempt {
	for _, a := range r.Attempts {
		if a.Number == number {
			return a
		}
	}
	return run.Attempt{}
}

// ledger is the store, decoded. It is what checkers believe, and owes nothing to any engine's memory.
type ledger struct {
	runs map[run.ID]*run.Run
	// live holds the unfinished runs, oldest first.
	live    []*run.Run
	jobs    map[job.Key]*run.Job
	plans   map[version]*expr.Plan
	oneOffs map[run.ID]*expr.Plan
	workers map[string]*run.Worker
	halt    string
	// latest is the furthest that the wall clock had got before the current turn.
	latest time.Time
}

type version struct {
	job    job.Key
	number int32
}

func newLedger() *ledger {
	return &ledger{
		runs: map[run.ID]*run.Run{}, jobs: map[job.Key]*run.Job{}, plans: map[version]*expr.Plan{},
		oneOffs: map[run.ID]*expr.Plan{}, workers: map[string]*run.Worker{},
	}
}

// record shows a stored turn to the checkers.
func (w *world) record(t *turn) {
	w.report.Turns++
	w.ledger.read(w.store, t)
	for _, see := range w.onTurn {
		see(t)
	}
	if t.wall().After(w.ledger.latest) {
		w.ledger.latest = t.wall()
	}
}

func (l *ledger) read(store *memstore.Store, t *turn) {
	c := &t.Changes
	if c.Halt != nil {
		l.halt = *c.Halt
	}
	for _, v := range c.Versions {
		l.plans[version{v.Job, v.Number}] = must(expr.Load(v.Definition, v.Number))
	}
	for _, j := range c.Jobs {
		l.jobs[j.Key] = store.Job(j.Key)
	}
	for _, worker := range c.Workers {
		l.workers[worker.Spec.Name] = store.Worker(worker.Spec.Name)
	}
	for _, changed := range c.Runs {
		r := store.Run(changed.ID)
		t.runs = append(t.runs, change{was: cmp.Or(l.runs[r.ID], new(run.Run)), is: r})
		l.put(r)
	}
}

func (l *ledger) put(r *run.Run) {
	if l.runs[r.ID] == nil && r.Version == 0 {
		l.oneOffs[r.ID] = must(expr.Load(r.Definition, 0))
	}
	l.runs[r.ID] = r
	i, found := slices.BinarySearchFunc(l.live, r.ID, func(r *run.Run, id run.ID) int { return cmp.Compare(r.ID, id) })
	if found {
		l.live = slices.Delete(l.live, i, i+1)
	}
	if !r.State.Final() {
		l.live = slices.Insert(l.live, i, r)
	}
}

func (l *ledger) plan(r *run.Run) *expr.Plan {
	if r.Version == 0 {
		return l.oneOffs[r.ID]
	}
	return l.plans[version{r.Job, r.Version}]
}

// holds reports whether ref is a run's live attempt.
func (l *ledger) holds(ref run.Ref) bool {
	r := l.runs[ref.Run]
	return r != nil && r.State.Assigned() && r.Attempt == ref.Attempt
}

// count returns how many unfinished runs pass a test.
func (l *ledger) count(test func(*run.Run) bool) (n int) {
	for _, r := range l.live {
		if test(r) {
			n++
		}
	}
	return n
}

// slotsInUse counts the live attempts of a session.
func (l *ledger) slotsInUse(s run.Session) int {
	return l.count(func(r *run.Run) bool { return r.State.Assigned() && r.Latest().Session == s })
}

// goesAlone reports whether a run waits for its job's turn.
func (l *ledger) goesAlone(r *run.Run) bool { return l.plan(r).OverlapPolicy() != job.OverlapAllow }

// heldByPause reports whether a pause of its job keeps a run from starting.
func (l *ledger) heldByPause(r *run.Run) bool {
	j := l.jobs[r.Job]
	return r.Version != 0 && j.Paused && l.plans[version{j.Key, j.Version}].Schedule == nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
