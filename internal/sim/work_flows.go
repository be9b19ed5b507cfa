package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

const signalName = "go"

// workFlows adds triggerers, and users who answer waits and who mark, retry and backfill.
func workFlows(w *world) {
	if w.theme != workflows {
		return
	}
	for i := range w.random.IntN(3) {
		w.fleet.machines = append(w.fleet.machines, w.startTriggerer(fmt.Sprint("t", i+1), pick(w, 1, 3, 20), pick(w, tagSets...)))
	}
	w.after(storm, func() { w.startTriggerer("spare-triggerer", 20, tagSets[len(tagSets)-1]) })

	answer := func(patience time.Duration, share float64) {
		for _, r := range w.ledger.live {
			switch wait := r.Flowing().Wait; {
			case wait == nil || !w.chance(share):
			case wait.Signal != "":
				send(w, patience, engine.Signal{Namespace: r.Job.Namespace, ID: r.ID, Name: wait.Signal, Payload: []byte("{}"), By: "ann"})
			case wait.Approval != "":
				send(w, patience, engine.Decide{Namespace: r.Job.Namespace, ID: r.ID, Approve: w.chance(0.7), By: "ann"})
			}
		}
	}
	w.often(2*time.Second, func() { answer(forever, 0.3) })
	w.onCalm = append(w.onCalm, func() { answer(0, 1) })

	var trees []run.ID
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, c := range t.runs {
			if c.began() {
				trees = append(trees, c.is.ID)
			}
		}
	})
	withRecentTree := func(do func(*run.Run)) func() {
		return func() {
			if len(trees) > 0 {
				do(w.ledger.runs[pick(w, trees[max(0, len(trees)-8):]...)])
			}
		}
	}
	w.often(pick(w, 2*time.Second, 20*time.Second), withRecentTree(w.markChild))
	w.often(pick(w, 3*time.Second, 20*time.Second), withRecentTree(w.retryTree))
	w.often(time.Minute, w.backfill)
}

func (w *world) startTriggerer(name string, capacity int, tags job.Tags) *worker {
	return w.startWorker(run.WorkerSpec{
		Name: name, Slots: capacity, Tags: tags, Triggerer: true, Namespaces: namespaces,
		Capabilities: []job.Capability{job.CanWaitFile, job.CanWatchFile, job.CanCallBack("done")},
	}.WithDefaults())
}

// markChild marks a step, which need not have begun, or an item that has.
func (w *world) markChild(p *run.Run) {
	l := w.ledger
	if kind := kindOf(p); kind == run.Call || kind == run.Backfill || l.width(p) == 0 {
		return
	}
	c := engine.Mark{Parent: p, Index: w.random.IntN(l.width(p)), State: pick(w, run.Succeeded, run.Succeeded, run.Skipped), By: "ann"}
	switch child := l.child(p.ID, c.Index, anyID); {
	case child != nil:
		if c.Name = child.Flow.Name; child.State.Final() {
			c.Old = child
		}
	case kindOf(p) == run.Steps:
		c.Name = l.node(p).Steps[c.Index].Name
	default:
		return
	}
	send(w, 3*time.Second, c)
}

func (w *world) retryTree(old *run.Run) {
	if !old.State.Final() || !old.Listed() || kindOf(old) == run.Backfill {
		return
	}
	flow := run.Flow{Redoes: old.ID}
	if steps := w.ledger.node(old).Steps; len(steps) > 0 && w.chance(0.3) {
		flow.From = pick(w, steps...).Name
	}
	w.submitFlow(old.Job, engine.Item{Plan: w.ledger.plan(old), Params: old.Params, ScheduledAt: old.ScheduledAt}, flow)
}

func (w *world) backfill() {
	key := pick(w, jobKeys...)
	if plan := w.ledger.current(key); plan != nil && plan.Backfill != nil {
		instants := []time.Time{dawn.Add(-3 * time.Hour), dawn.Add(-2 * time.Hour), dawn.Add(-time.Hour)}
		w.submitFlow(key, engine.Item{Plan: plan}, run.Flow{Kind: run.Backfill, Items: must(json.Marshal(instants)), MaxParallel: pick[int32](w, 1, 2)})
	}
}

func (w *world) submitFlow(of job.Key, item engine.Item, flow run.Flow) {
	once := engine.Once{Request: run.RequestKey(of.Namespace, fmt.Sprint("flow ", w.random.Uint64()))}
	w.call(forever, func(*term) engine.Command {
		item.Flow = new(flow)
		return &engine.Submit{Once: once, Namespace: of.Namespace, By: "ann", Items: []engine.Item{item}}
	})
}

// makeFlow turns a plain job into a workflow. A job calls and waits for only
// those after it, and follows only those before it, so there is no cycle.
func (w *world) makeFlow(j *job.Job) {
	var before, after []string
	for _, key := range jobKeys {
		if key.Namespace == j.Namespace && key.Name < j.Name {
			before = append(before, key.Name)
		} else if key.Namespace == j.Namespace && key.Name > j.Name {
			after = append(after, key.Name)
		}
	}
	if j.Task = w.someFlow(0, after); len(before) > 0 && w.chance(0.3) {
		j.Triggers = append(j.Triggers, job.Trigger{Job: pick(w, before...), States: pick(w, nil, []string{"failed", "cancelled"})})
	}
	if w.chance(0.2) {
		j.Triggers = append(j.Triggers, job.Trigger{File: pick(w, "/a", "/b")})
	}
	if w.chance(0.3) {
		j.OnFinish = &job.Callback{Handler: "done"}
	}
}

func (w *world) someFlow(depth int, others []string) (t job.Task) {
	switch luck := w.random.Float64(); {
	case depth == 0 && luck < 0.6, depth == 1 && luck < 0.1:
		t.Steps = w.someSteps(depth, others)
	case w.chance(0.25):
		t.Wait = pick(w, &job.Wait{Duration: "2s"}, &job.Wait{Signal: signalName}, &job.Wait{Approval: "Well?"}, &job.Wait{File: "/f"})
		if t.Wait.File != "" && w.chance(0.5) {
			t.Retry = &job.Retry{Max: 1}
		}
	case len(others) > 0 && w.chance(0.1):
		return job.Task{Action: job.Action{Wait: &job.Wait{Job: pick(w, others...)}}, Timeout: &job.Timeout{After: seconds(20)}}
	case len(others) > 0 && w.chance(0.15):
		t.Call = pick(w, others...)
	default:
		t = w.someTask()
		if w.chance(0.3) {
			w.fanOut(&t)
		}
		return t
	}
	if w.chance(0.2) {
		t.Timeout = &job.Timeout{After: seconds(pick(w, 1, 10)), Then: pick(w, job.TimeoutKill, job.TimeoutKill, job.TimeoutAlert)}
	}
	if depth == 0 && w.chance(0.15) {
		t.Shards = 2
	}
	return t
}

func (w *world) fanOut(t *job.Task) {
	t.Timeout = nil
	t.FanOut = pick(w, job.FanOut{ForEach: []byte("[]")}, job.FanOut{ForEach: []byte("[1,2,3]")}, job.FanOut{Shards: 2}, job.FanOut{Shards: 10}, job.FanOut{Broadcast: true})
	t.MaxParallel = pick(w, 0, 1, 2)
}

func (w *world) someSteps(depth int, others []string) (steps job.Steps) {
	for i := range 2 + w.random.IntN(4) {
		step := job.Step{Name: fmt.Sprintf("s%d%d", depth, i), AllowFailure: w.chance(0.2), Task: w.someFlow(depth+1, others)}
		for _, earlier := range steps {
			if w.chance(0.5) {
				step.Needs = append(step.Needs, earlier.Name)
			}
		}
		if len(step.Needs) > 0 {
			step.When = pick(w, "", "", job.AnySucceeded, job.AnyFailed, job.NoneFailed, job.Always)
			step.If = pick(w, "", "", "", succeededIf(step.Needs[0]))
		}
		step.If = cmp.Or(step.If, pick(w, "", "", "", "", "", "", "false"))
		steps = append(steps, step)
	}
	// The order of the file must not matter.
	if w.chance(0.5) {
		slices.Reverse(steps)
	}
	return steps
}

func succeededIf(step string) string { return "steps." + step + `.state == "succeeded"` }
