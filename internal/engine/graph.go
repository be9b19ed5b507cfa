package engine

import (
	"fmt"
	"slices"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// recount works out which steps are ready. A step that was skipped before one
// of its needs was marked is judged again.
func (r *entry) recount() {
	f := r.family
	f.ready = nil
	for _, i := range r.node.Order {
		step := &f.results[i]
		outdated := false
		f.unmet[i] = 0
		for _, need := range r.node.Steps[i].Needs {
			if !f.results[need].state.Final() {
				f.unmet[i]++
			}
			outdated = outdated || f.results[need].id > step.id
		}
		if step.state == run.Skipped && !step.marked && (outdated || f.unmet[i] > 0) {
			f.put(i, result{})
		}
		if step.state == 0 && f.unmet[i] == 0 {
			f.ready = append(f.ready, i)
		}
	}
	slices.Sort(f.ready)
}

func (r *entry) releaseDependents(index int) {
	f := r.family
	for _, i := range r.node.Steps[index].Dependents {
		if f.unmet[i]--; f.unmet[i] == 0 && f.results[i].state == 0 {
			f.ready = append(f.ready, i)
		}
	}
}

func (e *Engine) spawnStep(p *entry) bool {
	f := p.family
	if len(f.ready) == 0 {
		return false
	}
	index := f.ready[0]
	f.ready = f.ready[1:]
	node := p.node.Steps[index]
	r := e.create(childOf(p.Run, node.Name, index), p.plan, node, p)
	asBefore := !slices.ContainsFunc(node.Needs, func(need int) bool { return !f.results[need].kept })
	if e.redoChild(r, asBefore) {
		return true
	}
	reason, blamed := p.unmetRule(node)
	if reason == "" && node.If != "" {
		wanted, err := node.Condition(r.scope())
		if err != nil {
			e.finish(r, run.Failed, err.Error())
			return true
		} else if !wanted {
			reason = "its condition is false (if: " + node.If + ")"
		}
	}
	if reason == "" {
		e.place(r)
		return true
	}
	flow := r.EditFlow()
	flow.Blamed = blamed
	// To skip again is not to redo, so what lies below may still be kept.
	if old := f.earlier[node.Name]; asBefore && !blamed && old != nil && old.State == run.Skipped && !old.Failing() {
		flow.Kept = old.ID
	}
	e.finish(r, run.Skipped, reason)
	return true
}

// unmetRule says why a step's `when` does not hold, and whether a failure is to
// blame. A failure that is allowed holds nothing back, but is still a failure
// to any_failed and no success to any_succeeded.
func (r *entry) unmetRule(node *expr.Node) (reason string, blamed bool) {
	var fatal, skipped string
	var succeeded, failed bool
	for _, need := range slices.Backward(node.Needs) {
		res, step := r.family.results[need], r.node.Steps[need]
		succeeded, failed = succeeded || res.state == run.Succeeded, failed || res.failing
		switch {
		case res.failing && !step.AllowFailure:
			fatal = fmt.Sprintf("step %s %s", step.Name, failedAs(res.state))
		case res.state == run.Skipped && !res.failing:
			skipped = fmt.Sprintf("step %s was skipped", step.Name)
		}
	}
	switch rule := node.When; {
	case rule == job.Always, len(node.Needs) == 0:
	case rule == job.AnyFailed:
		if !failed {
			return "none of its needs failed (when: any_failed)", false
		}
	case rule == job.AnySucceeded:
		if !succeeded && fatal != "" {
			return fatal + ", and none of its needs succeeded (when: any_succeeded)", true
		} else if !succeeded {
			return "none of its needs succeeded (when: any_succeeded)", false
		}
	case fatal != "":
		return fatal, true
	case rule != job.NoneFailed:
		return skipped, false
	}
	return "", false
}

func failedAs(state run.State) string {
	switch state {
	case run.Skipped:
		return "was skipped after a failure"
	case run.Cancelled:
		return "was cancelled"
	case run.TimedOut:
		return "timed out"
	default:
		return "failed"
	}
}
