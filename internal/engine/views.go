package engine

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// snapshot copies a run, with the reason that it has right now.
func (e *Engine) snapshot(r *entry) run.Run {
	copied := *r.Run
	if !r.State.Final() {
		copied.Reason = e.reason(r)
	}
	return copied
}

// Run returns a snapshot of an unfinished run, or nil.
func (e *Engine) Run(namespace string, id run.ID) *run.Run {
	r := e.find(namespace, id)
	if r == nil {
		return nil
	}
	return new(e.snapshot(r))
}

// Runs returns a page of unfinished runs.
func (e *Engine) Runs(f run.Filter) []*run.Run {
	var page []*run.Run
	for r := range e.candidates(f) {
		if len(page) == f.Limit {
			break
		}
		if len(f.States) == 0 || slices.Contains(f.States, r.State) {
			page = append(page, new(e.snapshot(r)))
		}
	}
	return page
}

// candidates yields, newest first, the runs that pass the filter but for their
// state. It walks the backlog only if pending runs are wanted.
func (e *Engine) candidates(f run.Filter) iter.Seq[*entry] {
	if len(f.States) > 0 && !slices.Contains(f.States, run.Pending) {
		return slices.Values(e.notPending(f))
	}
	return func(yield func(*entry) bool) {
		sp := e.spaces[f.Namespace]
		if sp == nil || f.Job != "" && sp.jobs[f.Job] == nil {
			return
		}
		roster := &sp.live
		if f.Job != "" {
			roster = &sp.jobs[f.Job].live
		}
		for id := range roster.Below(f.Before) {
			if !yield(e.runs[id]) {
				return
			}
		}
	}
}

func (e *Engine) notPending(f run.Filter) []*entry {
	var found []*entry
	if slices.Contains(f.States, run.Paused) {
		found = slices.Collect(e.paused.All())
	}
	if slices.ContainsFunc(f.States, run.State.Assigned) {
		for s := range maps.Values(e.sessions) {
			found = slices.AppendSeq(found, maps.Values(s.attempts))
		}
	}
	found = slices.DeleteFunc(found, func(r *entry) bool {
		return r.Job.Namespace != f.Namespace || f.Job != "" && r.Job.Name != f.Job || f.Before != 0 && r.ID >= f.Before
	})
	slices.SortFunc(found, func(a, b *entry) int { return byID(b, a) })
	return found
}

// JobView is a job as users see it.
type JobView struct {
	run.Job
	// Plan is nil if there is a Problem with the definition.
	Plan    *expr.Plan
	Problem string
	// NextFire is zero when none is set.
	NextFire         time.Time
	Waiting, Running int
}

func (j *jobState) view() JobView {
	v := JobView{Job: j.Job, Plan: j.plan, Problem: j.problem, Waiting: j.live.Len() - j.assigned, Running: j.assigned}
	if j.fire.Queued() {
		v.NextFire = j.due
	}
	return v
}

// Job returns one job, or a refusal.
func (e *Engine) Job(key job.Key) (JobView, error) {
	j, err := e.existingJob(key)
	if err != nil {
		return JobView{}, err
	}
	return j.view(), nil
}

// Jobs returns up to most of a namespace's jobs whose names sort after the given one.
func (e *Engine) Jobs(namespace, after string, most int) []JobView {
	names := e.jobNames(namespace)
	first, found := slices.BinarySearch(names, after)
	if found {
		first++
	}
	var page []JobView
	for _, name := range names[first:min(first+most, len(names))] {
		page = append(page, e.spaces[namespace].jobs[name].view())
	}
	return page
}

func (e *Engine) jobNames(namespace string) []string {
	sp := e.spaces[namespace]
	if sp == nil {
		return nil
	}
	if sp.names == nil {
		sp.names = slices.DeleteFunc(slices.Sorted(maps.Keys(sp.jobs)), func(name string) bool { return !sp.jobs[name].Exists() })
	}
	return sp.names
}

// WorkerView is a worker as users see it.
type WorkerView struct {
	run.Worker
	State run.WorkerState
	// Running counts the attempts that its latest session holds.
	Running int
}

func (e *Engine) viewWorker(w *worker) WorkerView {
	v := WorkerView{Worker: w.Worker, State: run.WorkerIdle}
	if s := e.sessions[w.Session]; s != nil {
		v.Running = len(s.attempts)
	}
	switch {
	case !w.Online:
		v.State = run.WorkerOffline
	case w.Disabled:
		v.State = run.WorkerDisabled
	case w.Drained:
		v.State = run.WorkerDraining
	case v.Running > 0:
		v.State = run.WorkerBusy
	}
	return v
}

// Worker returns one worker, or a refusal.
func (e *Engine) Worker(name string) (WorkerView, error) {
	w, err := e.namedWorker(name)
	if err != nil {
		return WorkerView{}, err
	}
	return e.viewWorker(w), nil
}

// Workers returns every worker, by name.
func (e *Engine) Workers() []WorkerView {
	views := make([]WorkerView, 0, len(e.workers))
	for _, w := range e.sortedWorkers() {
		views = append(views, e.viewWorker(w))
	}
	return views
}

func (e *Engine) sortedWorkers() []*worker {
	workers := make([]*worker, 0, len(e.workers))
	for _, name := range slices.Sorted(maps.Keys(e.workers)) {
		workers = append(workers, e.workers[name])
	}
	return workers
}
