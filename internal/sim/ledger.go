package sim

import (
	"cmp"
	"slices"
	"strings"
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

// finished reports whether the turn ended the run.
func (c change) finished() bool { return c.is.State.Final() }

// began reports whether the turn began a parent.
func (c change) began() bool { return begun(c.is) && !begun(c.was) }

func begun(r *run.Run) bool { return kindOf(r).IsParent() && !r.Flow.BeganAt.IsZero() }

func kindOf(r *run.Run) run.Kind { return r.Flowing().Kind }

// atTop reports whether a run was started by a user, a schedule or a trigger.
func atTop(r *run.Run) bool { return r.Listed() && r.Flowing().Parent == 0 }

func forTriggerer(r *run.Run) bool { return r.State == run.Deferred || kindOf(r) == run.Callback }

// ended returns the attempt that the turn ended, if there is one.
func (c change) ended() (run.Attempt, bool) {
	a := attemptOf(c.is, c.was.Attempt)
	return a, c.was.OnWorker() && a.Outcome != 0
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
	// children holds each parent's, oldest first.
	children   map[run.ID][]run.ID
	namespaces map[string]run.Namespace
	halt       string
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
		children: map[run.ID][]run.ID{}, namespaces: map[string]run.Namespace{},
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
	for _, n := range c.Namespaces {
		l.namespaces[n.Name] = store.Namespace(n.Name)
	}
	for _, changed := range c.Runs {
		r := store.Run(changed.ID)
		t.runs = append(t.runs, change{was: cmp.Or(l.runs[r.ID], new(run.Run)), is: r})
		l.put(r)
	}
}

func (l *ledger) put(r *run.Run) {
	if l.runs[r.ID] == nil && len(r.Definition) > 0 {
		l.oneOffs[r.ID] = must(expr.Load(r.Definition, 0))
	}
	if parent := l.parent(r); l.runs[r.ID] == nil && parent != nil {
		l.children[parent.ID] = append(l.children[parent.ID], r.ID)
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
		return cmp.Or(l.oneOffs[r.ID], l.oneOffs[r.Flowing().Root])
	}
	return l.plans[version{r.Job, r.Version}]
}

// current returns a job's plan as it is now, or nil.
func (l *ledger) current(key job.Key) *expr.Plan {
	if j := l.jobs[key]; j != nil && j.Exists() {
		return l.plans[version{key, j.Version}]
	}
	return nil
}

// parent returns nil at the top of a tree, and for a callback.
func (l *ledger) parent(r *run.Run) *run.Run {
	if kindOf(r) == run.Callback {
		return nil
	}
	return l.runs[r.Flowing().Parent]
}

// node returns the part of its plan that a run carries out.
func (l *ledger) node(r *run.Run) *expr.Node {
	if parent := l.parent(r); parent != nil && !r.Flow.OfJob {
		return l.node(parent).Child(int(r.Flow.Index))
	}
	return l.plan(r).Top(r.Flowing())
}

// holds reports whether ref is a run's live attempt.
func (l *ledger) holds(ref run.Ref) bool {
	r := l.runs[ref.Run]
	return r != nil && r.OnWorker() && r.Attempt == ref.Attempt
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
	return l.count(func(r *run.Run) bool { return r.OnWorker() && r.Latest().Session == s })
}

// goesAlone reports whether a run waits for its job's turn.
func (l *ledger) goesAlone(r *run.Run) bool {
	return r.Listed() && kindOf(r) != run.Backfill && l.plan(r).OverlapPolicy() != job.OverlapAllow
}

// heldByPause reports whether a pause of its job keeps a run from starting.
func (l *ledger) heldByPause(r *run.Run) bool {
	return r.Version != 0 && r.Listed() && r.State != run.Deferred && l.jobs[r.Job].Paused &&
		(l.current(r.Job).Schedule == nil || strings.HasPrefix(r.CreatedBy, run.ByTrigger))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
