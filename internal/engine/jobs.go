package engine

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/engine/queue"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// jobState is a job's record and its unfinished runs. A name that only one-offs
// have used has one too, at version 0, while any of them is unfinished.
type jobState struct {
	run.Job
	space *space
	// plan is nil unless the job exists and can be read; problem then says why not.
	plan    *expr.Plan
	problem string
	dirty   bool

	live     queue.Roster
	assigned int

	// going counts the runs that have the job's turn, and lastGoing is the latest to take it.
	going     int
	lastGoing run.ID
	// busySince is since when some run has had the turn, without a break.
	busySince   time.Time
	handingOver bool
	// nextInLine waits for the turn, and held for the job to be resumed.
	nextInLine, held queue.Heap[*entry]

	fire queue.Ticket[*jobState]
	due  time.Time
	tie  int64

	// class is that of the last plan to be queued, which saves working it out.
	class     *class
	classPlan *expr.Plan
}

func (e *Engine) job(key job.Key) *jobState {
	j := e.jobs[key]
	if j == nil {
		sp := e.spaces[key.Namespace]
		if sp == nil {
			sp = &space{jobs: map[string]*jobState{}}
			e.spaces[key.Namespace] = sp
		}
		j = &jobState{Job: run.Job{Key: key}, space: sp, tie: e.nextTie()}
		j.fire.Holder = j
		e.jobs[key], sp.jobs[key.Name] = j, j
	}
	return j
}

func (e *Engine) touchJob(j *jobState) {
	if !j.dirty {
		j.dirty, e.touched.jobs = true, append(e.touched.jobs, j)
	}
}

func (j *jobState) schedule() *job.Schedule {
	if j.plan == nil {
		return nil
	}
	return j.plan.Schedule
}

func (j *jobState) isRetired(r *entry) bool { return r.Version != 0 && r.Version <= j.Retired }

// holds reports whether a pause keeps r from starting. A pause shuts off a job's
// source of work: its schedule if it has one, and otherwise what is submitted.
func (j *jobState) holds(r *entry) bool { return j.Paused && j.schedule() == nil && r.Version != 0 }

func (e *Engine) publish(j *jobState, plan *expr.Plan, problem error) {
	j.plan, j.problem, j.space.names = plan, "", nil
	if problem != nil {
		j.problem = run.Reason(problem.Error())
	}
	e.turn.Published = append(e.turn.Published, Published{j.Key, plan, j.problem})
}

// replaceWaiting places again each run of a job that is not on a worker.
func (e *Engine) replaceWaiting(j *jobState) {
	for _, r := range e.liveRuns(j) {
		if !r.State.Assigned() {
			e.place(r)
		}
	}
}

// liveRuns returns a job's unfinished runs, oldest first.
func (e *Engine) liveRuns(j *jobState) []*entry {
	runs := make([]*entry, 0, j.live.Len())
	for id := range j.live.Below(0) {
		runs = append(runs, e.runs[id])
	}
	slices.Reverse(runs)
	return runs
}

// Apply stores jobs. It cannot be refused, so it is all or none.
type Apply struct {
	Plans []*expr.Plan
	// Owner, when set, becomes the owner of each job.
	Owner string
	By    string
	// Prune deletes the owner's jobs that Plans lacks.
	Prune  bool
	DryRun bool

	Changes []JobChange
}

// ChangeKind is what an Apply does to a job.
type ChangeKind string

// The kinds of change.
const (
	Created   ChangeKind = "create"
	Updated   ChangeKind = "update"
	Unchanged ChangeKind = "unchanged"
	Deleted   ChangeKind = "delete"
)

// JobChange is one line of an Apply's reply.
type JobChange struct {
	Key  job.Key
	Kind ChangeKind
	// Old and New are nil where there is no job.
	Old, New      *expr.Plan
	Version       int32
	Paused        bool
	PreviousOwner string
}

func (c *Apply) apply(e *Engine) {
	listed := make(map[job.Key]bool, len(c.Plans))
	for _, plan := range c.Plans {
		listed[plan.Key()] = true
		change := c.compare(e.jobs[plan.Key()], plan)
		if c.Changes = append(c.Changes, change); !c.DryRun && change.Kind != Unchanged {
			c.store(e, change)
		}
	}
	if !c.Prune {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(e.jobs), job.Key.Compare) {
		if j := e.jobs[key]; j.Exists() && j.Owner == c.Owner && !listed[key] {
			c.Changes = append(c.Changes, JobChange{Key: key, Kind: Deleted, Old: j.plan, Version: j.Version})
			if !c.DryRun {
				e.deleteJob(j)
			}
		}
	}
}

func (c *Apply) compare(j *jobState, plan *expr.Plan) JobChange {
	change := JobChange{Key: plan.Key(), Kind: Created, Version: 1}
	if j != nil {
		change.Version = j.Version + 1
	}
	if j != nil && j.Exists() {
		change.Kind, change.Old, change.Paused = Updated, j.plan, j.Paused
		newOwner := c.Owner != "" && c.Owner != j.Owner
		if newOwner {
			change.PreviousOwner = j.Owner
		}
		if j.plan != nil && bytes.Equal(j.plan.Definition, plan.Definition) {
			if change.Version = j.Version; !newOwner {
				change.Kind = Unchanged
			}
		}
	}
	change.New = plan.WithVersion(change.Version)
	return change
}

func (c *Apply) store(e *Engine, change JobChange) {
	j, plan := e.job(change.Key), change.New
	e.touchJob(j)
	if c.Owner != "" {
		j.Owner = c.Owner
	}
	if plan.Version == j.Version {
		return
	}
	e.turn.Changes.Versions = append(e.turn.Changes.Versions, run.Version{
		Job: j.Key, Number: plan.Version, Definition: plan.Definition, AppliedAt: e.now.Wall, AppliedBy: c.By,
	})
	edited := !reflect.DeepEqual(j.schedule(), plan.Schedule)
	if edited {
		e.fireOnTime(j)
	}
	j.Version = plan.Version
	e.publish(j, plan, nil)
	if edited {
		e.restartSchedule(j)
		if j.Paused {
			e.replaceWaiting(j)
		}
	}
}

func (e *Engine) deleteJob(j *jobState) {
	j.Retired, j.Owner, j.Paused = j.Version, "", false
	e.touchJob(j)
	e.publish(j, nil, nil)
	e.arm(j)
	e.replaceWaiting(j)
}

// SteerJob pauses, resumes or deletes a job.
type SteerJob struct {
	Reply
	Key  job.Key
	Verb Verb
}

func (c *SteerJob) apply(e *Engine) {
	j, err := e.existingJob(c.Key)
	switch {
	case err != nil:
		c.Err = err
	case c.Verb == Delete:
		e.deleteJob(j)
	case c.Verb == Pause && !j.Paused:
		e.fireOnTime(j)
		j.Paused = true
		e.touchJob(j)
		e.arm(j)
		e.replaceWaiting(j)
	case c.Verb == Resume && j.Paused:
		j.Paused = false
		e.restartSchedule(j)
		e.replaceWaiting(j)
	}
}

func (e *Engine) existingJob(key job.Key) (*jobState, error) {
	if j := e.jobs[key]; j != nil && j.Exists() {
		return j, nil
	}
	return nil, NoSuchJob(key, e.jobNames(key.Namespace))
}
