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
	// workers pass every filter, and have slots between them.
	workers []*worker
	slots   int
	stirred queue.Ticket[*class]
	// reason caches why its runs wait.
	reason  string
	dropped bool
}

type classKey struct {
	need string
	// impatient runs fail when no worker matches.
	impatient bool
	// tier puts a triggerer's callbacks before its waits, and those before its watchers.
	tier int64
}

type classes struct {
	byKey map[classKey]*class
	// stirred holds the classes where a run may now be placed, by their oldest run.
	stirred queue.Heap[*class]
	// sweepAt is the number of classes at which the empty ones are dropped.
	sweepAt int
}

// enqueue puts a run in line for a slot.
func (e *Engine) enqueue(r *entry) {
	c := e.classOf(r)
	r.park(&c.ready)
	r.countInWindow(c)
	if first, _ := c.ready.First(); first == r || !c.stirred.Queued() {
		e.classes.stir(c)
	}
}

func (cs *classes) stir(c *class) {
	if c.ready.Len() > 0 {
		_, oldest := c.ready.First()
		cs.stirred.Push(&c.stirred, c.key.tier, oldest)
	}
}

// capability returns what the run's next attempt, or its current one, asks a worker to do.
func (r *entry) capability() job.Capability {
	if r.State == run.Deferred && r.kind() != run.Watcher {
		return r.Flow.Wait.Needs()
	}
	return r.node.Capability()
}

func (e *Engine) needOf(r *entry) (placement.Need, classKey) {
	need := placement.NeedOf(r.Job.Namespace, &r.node.Task)
	need.Capability, need.Worker = r.capability(), r.pinnedWorker()
	// A broadcast does not wait for a worker that has gone, unless it is told to.
	key := classKey{impatient: r.node.NoWorker == job.NoWorkerFail || need.Worker != "" && r.node.NoWorker == ""}
	switch {
	case r.kind() == run.Callback:
		key.tier = 1
	case r.kind() == run.Watcher:
		key.tier = 3
	case r.State == run.Deferred:
		key.tier = 2
	}
	if need.Triggerer = key.tier > 0; need.Triggerer && !e.options.TriggerQueues {
		need.Queue = job.DefaultQueue
	}
	key.need = need.Key()
	return need, key
}

func (e *Engine) classOf(r *entry) *class {
	j := r.job
	usual := r.State != run.Deferred && (r.parent == nil || r.parent.kind() != run.Broadcast)
	if usual && j.classNode == r.node && !j.class.dropped {
		return j.class
	}
	need, key := e.needOf(r)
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
	if usual {
		j.classNode, j.class = r.node, c
	}
	return c
}

func (c *class) consider(w *worker) {
	if placement.Judge(c.need, &w.Worker) == placement.Fits {
		c.workers, w.classes = append(c.workers, w), append(w.classes, c)
		c.slots += w.Spec.Slots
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
		c.slots = 0
		for _, other := range c.workers {
			c.slots += other.Spec.Slots
		}
	}
	w.classes = nil
	for c := range maps.Values(e.classes.byKey) {
		c.reason = ""
		c.consider(w)
		e.classes.stir(c)
	}
	for e.unheard.Len() > 0 {
		e.unheard.Pop().parkDue(&e.starting)
	}
}

// offer stirs the classes of a worker that was full until an attempt just ended.
func (e *Engine) offer(s *session) {
	if w := e.workerOf(s); w != nil && w.free() == 1 {
		for _, c := range w.classes {
			e.classes.stir(c)
		}
	}
}

// dispatch places ready runs, oldest first, while a worker that fits has a free
// slot. It returns how many it placed or failed.
func (e *Engine) dispatch() (n int) {
	for n < budget && e.classes.stirred.Len() > 0 {
		c := e.classes.stirred.Pop()
		if c.ready.Len() == 0 {
			continue
		}
		if w := c.pick(); w != nil {
			e.assign(c.ready.Pop(), w)
		} else if c.key.impatient && len(c.workers) == 0 && !e.expects(c.need) {
			e.finish(c.ready.Pop(), run.Failed, e.classReason(c)+" (no_worker: fail)")
		} else {
			continue
		}
		n++
		e.classes.stir(c)
	}
	return n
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
func (e *Engine) expects(need placement.Need) bool {
	for w := range maps.Values(e.workers) {
		if w.expected && placement.Judge(need, &w.Worker) == placement.Offline {
			return true
		}
	}
	return false
}
