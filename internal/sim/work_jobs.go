package sim

import (
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
)

// jobKeys are the names that jobs are applied under.
var jobKeys = []job.Key{
	{Namespace: namespaces[0], Name: "a"}, {Namespace: namespaces[0], Name: "b"}, {Namespace: namespaces[0], Name: "c"},
	{Namespace: namespaces[1], Name: "a"},
}

// workJobs applies, edits, pauses, prunes and deletes jobs.
func workJobs(w *world) {
	schedules := map[job.Key]*job.Schedule{}
	apply := func(share float64, prune bool) {
		c := engine.Apply{Owner: "git", By: "ann", Prune: prune, DryRun: w.now > 0 && w.chance(0.1)}
		for _, key := range jobKeys {
			if !w.chance(share) {
				continue
			}
			if w.now == 0 || w.chance(0.4) {
				schedules[key] = w.someSchedule()
			}
			c.Plans = append(c.Plans, w.somePlan(key, schedules[key]))
		}
		send(w, forever, c)
	}
	apply(1, false)
	pace := pick(w, 10*time.Second, time.Minute, 10*time.Minute)
	w.often(pace, func() { apply(0.3, false) })
	w.often(8*pace, func() { apply(0.8, true) })
	w.often(pace, func() {
		verb := pick(w, engine.Pause, engine.Pause, engine.Resume, engine.Resume, engine.Resume, engine.Resume, engine.Delete)
		send(w, forever, engine.SteerJob{Key: pick(w, jobKeys...), Verb: verb})
	})
	w.onCalm = append(w.onCalm, func() {
		for _, key := range jobKeys {
			if j := w.ledger.jobs[key]; j != nil && j.Paused {
				send(w, 0, engine.SteerJob{Key: key, Verb: engine.Resume})
			}
		}
	})
}

func seconds(n int) job.Duration { return job.Duration(time.Duration(n) * time.Second) }

func (w *world) someSchedule() *job.Schedule {
	missed := pick(w, job.MissedLatest, job.MissedAll, job.MissedSkip)
	return pick(w, nil, nil, nil,
		&job.Schedule{Every: pick(w, seconds(5)/2, seconds(7), seconds(20)), Missed: missed},
		&job.Schedule{Every: seconds(90), Missed: missed},
		&job.Schedule{Cron: pick(w, "*/10 * * * * *", "* * * * *"), Missed: missed},
		&job.Schedule{At: new(w.trueTime().Add(w.upTo(time.Minute)).Truncate(time.Millisecond)), Missed: missed},
		&job.Schedule{AfterFinish: seconds(pick(w, 1, 15))},
	)
}

func (w *world) somePlan(key job.Key, schedule *job.Schedule) *expr.Plan {
	j := &job.Job{
		Name: key.Name, Namespace: key.Namespace, Schedule: schedule, Task: w.someTask(),
		Overlap: pick(w, "", "", job.OverlapSkip, job.OverlapQueue, job.OverlapReplace, job.OverlapAllow),
	}
	switch w.theme {
	case workflows:
		w.makeFlow(j)
	case sharing:
		w.makeShared(j)
	default:
	}
	return must(expr.Compile(j, 0))
}

func (w *world) someTask() job.Task {
	t := job.Task{
		Action:    pick(w, job.Action{Run: "work"}, job.Action{Run: "work"}, job.Action{Handler: "h"}),
		Queue:     pick(w, "", "", "", queues[1]),
		NoWorker:  pick(w, "", "", "", job.NoWorkerFail),
		LostAfter: seconds(pick(w, 2, 6, 6, 12, 12, 30, 30, 0)),
		KillGrace: new(seconds(pick(w, 0, 1, 10))),
	}
	if w.chance(0.3) {
		t.TagFilter = pick(w, tagSets...)
	}
	policies := []job.TimeoutPolicy{job.TimeoutKill, job.TimeoutAlert}
	if w.chance(0.6) {
		t.Retry = &job.Retry{Max: pick(w, 1, 3), Delay: new(seconds(pick(w, 0, 1, 5)))}
		policies = append(policies, job.TimeoutRetry)
	}
	if w.chance(0.3) {
		t.Timeout = &job.Timeout{After: seconds(pick(w, 2, 10)), Then: pick(w, policies...)}
	}
	return t
}
