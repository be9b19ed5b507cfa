package engine

import (
	"maps"
	"slices"

	"github.com/gridjob/gridjob/internal/engine/placement"
	"github.com/gridjob/gridjob/internal/engine/queue"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// class is the ready runs that need the same of a worker. The filters run once
// for a class and a worker, not once for each run.
type class struct {
	key   classKey
	need  placement.Need
	ready queue.Heap[*entry]
	// workers pass every filter.
	workers []*worker
	stirred queue.Ticket[*class]
	// reason caches why its runs wait.
	reason  string
	dropped bool
}

type classKey struct {
	need string
	// impatient runs fail when no worker matches.
	impatient bool
}

type classes struct {
	byKey map[classKey]*class
	// stirred holds the classes where a run may now be placed, by their oldest run.
	stirred queue.Heap[*class]
	// sweepAt is the number of classes at which the empty ones are dropped.
	sweepAt int
}

func (cs *classes) enqueue(c *class, r *entry) {
	r.park(&c.ready)
	if first, _ := c.ready.First(); first == r || !c.stirred.Queued() {
		cs.stir(c)
	}
}

func (cs *classes) stir(c *class) {
	if c.ready.Len() > 0 {
		_, oldest := c.ready.First()
		cs.stirred.Push(&c.stirred, oldest, 0)
	}
}

func (e *Engine) classOf(r *entry) *class {
	j := r.job
	if j.classPlan == r.plan && !j.class.dropped {
		return j.class
	}
	need := placement.NeedOf(j.Key.Namespace, &r.plan.Task)
	key := classKey{need.Key(), r.plan.NoWorker == job.NoWorkerFail}
	c := e.classes.byKey[key]
	if c == nil {
		e.sweepClasses()
		c = &class{key: key, need: need}
		c.stirred.Holder = c
		e.classes.byKey[key] = c
		for w := range maps.Values(e.workers) {
			c.consider(w)
		}
	}
	j.classPlan, j.class = r.plan, c
	return c
}

func (c *class) consider(w *worker) {
	if placement.Judge(c.need, &w.Worker) == placement.Fits {
		c.workers, w.classes = append(c.workers, w), append(w.classes, c)
	}
}

// sweepClasses drops the empty classes each time that their number has doubled.
func (e *Engine) sweepClasses() {
	if len(e.classes.byKey) < e.classes.sweepAt {
		return
	}
	maps.DeleteFunc(e.classes.byKey, func(_ classKey, c *class) bool {
		c.dropped = c.ready.Len() == 0
		return c.dropped
	})
	for w := range maps.Values(e.workers) {
		w.classes = slices.DeleteFunc(w.classes, func(c *class) bool { return c.dropped })
	}
	e.classes.sweepAt = max(1024, 2*len(e.classes.byKey))
}

// reconsider runs the filters again after a worker has changed.
func (e *Engine) reconsider(w *worker) {
	for _, c := range w.classes {
		c.workers = slices.DeleteFunc(c.workers, func(other *worker) bool { return other == w })
	}
	w.classes = nil
	for c := range maps.Values(e.classes.byKey) {
		c.reason = ""
		c.consider(w)
		e.classes.stir(c)
	}
}

// dispatch places ready runs, oldest first, while a worker that fits has a free slot.
func (e *Engine) dispatch() {
	for _, s := range e.touched.sessions {
		if w := e.workerOf(s); w != nil && w.free() > 0 {
			for _, c := range w.classes {
				e.classes.stir(c)
			}
		}
	}
	for n := 0; n < budget && e.classes.stirred.Len() > 0; {
		c := e.classes.stirred.Pop()
		if c.ready.Len() == 0 {
			continue
		}
		if w := c.pick(); w != nil {
			e.assign(c.ready.Pop(), w)
		} else if c.key.impatient && len(c.workers) == 0 && !e.expects(c) {
			e.finish(c.ready.Pop(), run.Failed, e.classReason(c)+" (no_worker: fail)")
		} else {
			continue
		}
		n++
		e.classes.stir(c)
	}
}

// pick returns the least loaded worker with a free slot, or nil.
func (c *class) pick() *worker {
	var best *worker
	for _, w := range c.workers {
		if w.free() > 0 && (best == nil || w.lighter(best)) {
			best = w
		}
	}
	return best
}

// lighter orders workers by the share of their slots in use. Among equals the
// one that has waited longest goes first, so that light work is spread too.
func (w *worker) lighter(o *worker) bool {
	mine, theirs := w.free()*o.Spec.Slots, o.free()*w.Spec.Slots
	if mine != theirs {
		return mine > theirs
	}
	return w.lastUsed < o.lastUsed
}

// expects reports whether a worker that would fit has only just lost its connection.
func (e *Engine) expects(c *class) bool {
	for w := range maps.Values(e.workers) {
		if w.expected && placement.Judge(c.need, &w.Worker) == placement.Offline {
			return true
		}
	}
	return false
}
