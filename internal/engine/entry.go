package engine

import (
	"time"

	"github.com/gridjob/gridjob/internal/engine/queue"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// entry is an unfinished run. One that is not on a worker is parked in the heap
// of its one blocker, and is not looked at again until that clears.
type entry struct {
	*run.Run
	// plan is nil if this release cannot read the run's definition.
	plan   *expr.Plan
	job    *jobState
	parked queue.Ticket[*entry]

	dirty bool
	// going is set while the run counts against its job's overlap policy.
	going bool
	// inherited is set if the current attempt began under an earlier leader.
	inherited bool
}

// space is a namespace's unfinished runs and its jobs.
type space struct {
	live queue.Roster
	jobs map[string]*jobState
	// names caches the names of the jobs that exist, sorted; nil when stale.
	names []string
}

// task returns the run's settings, or the defaults if they cannot be read.
func (r *entry) task() *job.Task {
	if r.plan == nil {
		return new(job.Task)
	}
	return &r.plan.Task
}

// idEpoch is when run ids begin. They count microseconds, so that they say
// roughly when a run was made, and do not repeat even if the database goes back.
var idEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// create makes a pending run, which the caller places or finishes.
func (e *Engine) create(plan *expr.Plan, by string, params []byte, scheduledAt time.Time) *entry {
	e.lastID = max(e.lastID+1, run.ID(e.now.Wall.UnixMicro()-idEpoch))
	made := &run.Run{
		ID: e.lastID, Job: plan.Key(), Version: plan.Version, Params: params,
		CreatedBy: by, CreatedAt: e.now.Wall, ScheduledAt: stamp(scheduledAt),
	}
	if plan.Version == 0 {
		made.Definition = plan.Definition
	}
	r := e.admit(made, plan)
	e.setState(r, run.Pending, "")
	return r
}

func (e *Engine) admit(record *run.Run, plan *expr.Plan) *entry {
	r := &entry{Run: record, plan: plan, job: e.job(record.Job)}
	r.parked.Holder = r
	r.Job = r.job.Key // share the strings
	e.runs[r.ID] = r
	r.job.live.Add(r.ID)
	r.job.space.live.Add(r.ID)
	return r
}

// setState is the only way that a run's state changes.
func (e *Engine) setState(r *entry, state run.State, reason string) {
	r.State, r.Reason = state, run.Reason(reason)
	e.touch(r)
}

func (e *Engine) touch(r *entry) {
	if !r.dirty {
		r.dirty, e.touched.runs = true, append(e.touched.runs, r)
	}
}

func (r *entry) park(in *queue.Heap[*entry]) { in.Push(&r.parked, int64(r.ID), 0) }

func (r *entry) parkUntil(in *queue.Heap[*entry], t time.Time) {
	in.Push(&r.parked, t.UnixMicro(), int64(r.ID))
}

// place parks a run that is not on a worker behind the first thing that blocks
// it. The last of those is a free slot.
func (e *Engine) place(r *entry) {
	if e.retrySetAhead(r) {
		e.bringRetryBack(r)
	}
	j := r.job
	early := r.NotBefore.After(e.now.Wall)
	switch {
	case j.isRetired(r):
		e.retired.Push(&r.parked, 0, int64(r.ID))
	case r.State == run.Paused:
		r.park(&e.paused)
		e.yieldTurn(r)
	case r.plan == nil:
		r.park(&e.unreadable)
		e.yieldTurn(r)
	case early && r.Attempt == 0:
		r.parkUntil(&e.delayed, r.NotBefore)
		e.yieldTurn(r)
	case !r.going && j.going > 0 && r.plan.OverlapPolicy() != job.OverlapAllow:
		r.park(&j.nextInLine)
	default:
		// A run keeps its job's turn while it waits to retry.
		e.takeTurn(r)
		switch {
		case early:
			r.parkUntil(&e.delayed, r.NotBefore)
		case j.holds(r):
			r.park(&j.held)
		default:
			e.classes.enqueue(e.classOf(r), r)
		}
	}
}

func (e *Engine) takeTurn(r *entry) {
	if r.going {
		return
	}
	j := r.job
	if j.going == 0 && j.nextInLine.Len() == 0 && !j.handingOver {
		j.busySince = e.now.Wall
	}
	r.going, j.going, j.lastGoing = true, j.going+1, r.ID
	if j.afterFinish() > 0 {
		j.fire.Leave()
	}
}

// yieldTurn lets the next run of the job go, if r was the last one going.
func (e *Engine) yieldTurn(r *entry) {
	if !r.going {
		return
	}
	j := r.job
	r.going, j.going = false, j.going-1
	j.handingOver = true
	for j.going == 0 && j.nextInLine.Len() > 0 {
		e.place(j.nextInLine.Pop())
	}
	j.handingOver = false
	if delay := j.afterFinish(); delay > 0 && j.going == 0 {
		j.Cursor.At = e.now.Wall.Add(delay)
		e.touchJob(j)
		e.arm(j)
	}
}

// finish ends a run that is not on a worker.
func (e *Engine) finish(r *entry, state run.State, reason string) {
	r.parked.Leave()
	r.FinishedAt, r.NotBefore, r.Checkpoint, r.Stopping = e.now.Wall, time.Time{}, nil, false
	e.setState(r, state, reason)
	j := r.job
	delete(e.runs, r.ID)
	j.live.Remove(r.ID)
	j.space.live.Remove(r.ID)
	e.yieldTurn(r)
	if j.Version == 0 && j.live.Len() == 0 {
		delete(e.jobs, j.Key)
		delete(j.space.jobs, j.Key.Name)
	}
}
