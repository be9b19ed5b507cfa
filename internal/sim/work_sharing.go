package sim

import (
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

func cpus(n int64) job.Resources {
	if n == 0 {
		return nil
	}
	return job.Resources{job.CPU: n * job.Whole}
}

// workSharing changes the weights, orderings and quotas of namespaces.
func workSharing(w *world) {
	if w.theme != sharing {
		return
	}
	set := func(patience time.Duration, settings run.Namespace) {
		send(w, patience, engine.SetNamespace{Name: settings.Name, Edit: func(n *run.Namespace) { *n = settings }})
	}
	change := func() {
		set(forever, run.Namespace{
			Name: pick(w, namespaces...), Weight: pick(w, 1, 3), Ordering: pick(w, run.Orderings...),
			MaxRunning: pick(w, 0, 0, 1, 3), Quota: cpus(pick[int64](w, 0, 0, 2, 4)),
		})
	}
	change()
	w.often(pick(w, 10*time.Second, 2*time.Minute), change)
	w.onCalm = append(w.onCalm, func() {
		for _, name := range namespaces {
			// A run that needs more than the whole quota waits until that is raised.
			if settings := w.ledger.namespaces[name]; len(settings.Quota) > 0 && settings.Quota[job.CPU] < 4*job.Whole {
				settings.Quota = cpus(4)
				set(0, settings)
			}
		}
	})
}

func (w *world) equip(spec *run.WorkerSpec) {
	spec.Slots += pick(w, 0, 2)
	spec.Resources, spec.Weight = cpus(pick[int64](w, 2, 4, 4)), pick(w, 1, 3)
	if spec.Slots > 1 && w.chance(0.3) {
		spec.ReservedSlots, spec.ReservedPriority = 1, 1
	}
}

// makeShared has a plain job compete. A few become parents, which hold a key without a slot.
func (w *world) makeShared(j *job.Job) {
	t := &j.Task
	if j.Schedule == nil && w.chance(0.7) {
		j.Overlap, t.TagFilter, t.Queue = job.OverlapAllow, nil, ""
	}
	t.Resources, t.Priority, t.Preemptible = cpus(pick[int64](w, 0, 0, 1, 1, 2, 4)), pick(w, nil, nil, nil, new(-1), new(1)), new(w.chance(0.3))
	if w.chance(0.15) {
		t.RoutingKey = pick(w, "x", "y")
	} else {
		t.Strategy, t.Prefer = pick(w, job.Strategies...), pick(w, nil, nil, tagSets[1])
	}
	if w.chance(0.35) {
		t.Concurrency = &job.Concurrency{Key: pick(w, "", "db", "db", "${{ string(size(run.job) % 2) }}"), Limit: pick(w, 1, 2, 3)}
	}
	if w.chance(0.25) {
		t.Rate = &job.Rate{Key: pick(w, "", "api"), Limit: pick(w, 3, 5), Per: seconds(2)}
		// A schedule that outpaced its rate would hold other runs up for good.
		if j.Schedule == nil {
			t.Rate.Per = seconds(pick(w, 2, 15))
		}
	}
	if w.chance(0.1) {
		t.StartWithin = seconds(10)
	}
	switch {
	case w.chance(0.15):
		limits := t.Limits
		t.Limits = job.Limits{}
		j.Task = job.Task{Action: job.Action{Steps: job.Steps{{Name: "only", Task: *t}}}, Limits: limits}
	case t.RoutingKey == "" && t.Rate == nil && w.chance(0.15):
		t.Strategy, t.Prefer = "", nil
		w.fanOut(t)
	}
}
