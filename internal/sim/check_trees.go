package sim

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// anyID is above every run's id.
const anyID run.ID = math.MaxInt64

// child returns the last child to take a place under a parent before the given run was made, or nil.
func (l *ledger) child(parent run.ID, index int, before run.ID) *run.Run {
	for _, id := range slices.Backward(l.children[parent]) {
		if r := l.runs[id]; id < before && int(r.Flow.Index) == index {
			return r
		}
	}
	return nil
}

// width returns how many places a parent that has begun has for children.
func (l *ledger) width(p *run.Run) int {
	switch node := l.node(p); {
	case node.Kind == run.Steps:
		return len(node.Steps)
	case node.Kind == run.Shards:
		return node.Shards
	case node.Kind == run.Call:
		return 1
	case node.Kind == run.Broadcast && p.State.Final():
		return int(p.Flow.Progress.Total)
	default:
		var items []json.RawMessage
		_ = json.Unmarshal(node.ForEach, &items) // only a for_each has these,
		_ = json.Unmarshal(p.Flow.Items, &items) // and a finished one no longer has these
		return len(items)
	}
}

// checkTrees restates the rules of graphs and fan-outs, and holds each child and each parent's end to them.
func checkTrees(w *world) {
	l := w.ledger
	markTakeover := map[bool]func(bool){
		false: w.mark("a leader takes over in the middle of a graph"), true: w.mark("a leader takes over in the middle of a fan-out"),
	}
	markKept, markRejudged := w.mark("a retry keeps a result"), w.mark("a skipped step is judged again after a mark")
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, c := range t.runs {
			if p := l.parent(c.is); p != nil && c.isNew() && (!c.is.Flow.Marked || isKept(c.is)) {
				if fault := unwanted(l, t, p, c.is); fault != "" {
					w.fail(Trees, "run %s is made as %s of run %s and is %s (%s), though %s", c.is.ID, c.is.Flow.Name, p.ID, c.is.State, c.is.Reason, fault)
				}
				markKept(isKept(c.is))
				markRejudged(l.child(p.ID, int(c.is.Flow.Index), c.is.ID) != nil)
			}
			if flow := c.is.Flowing(); c.finished() && flow.Marked && flow.StopAs != 0 && c.is.State != flow.StopAs {
				w.fail(Trees, "run %s was marked %s, and is %s", c.is.ID, flow.StopAs, c.is.State)
			}
			if c.finished() && begun(c.is) {
				checkConclusion(w, c)
			}
		}
		if t.term.turns == 1 {
			for _, r := range l.live {
				markTakeover[kindOf(r).Fans()](len(l.children[r.ID]) > 1)
			}
		}
	})
}

func isKept(r *run.Run) bool { return strings.HasPrefix(r.Reason, "kept from run ") }

// unwanted returns why a child should not have been made as it was, or "".
func unwanted(l *ledger, t *turn, p, r *run.Run) string {
	was := p
	if i := slices.IndexFunc(t.runs, func(c change) bool { return c.is == p }); i >= 0 {
		was = t.runs[i].was
	}
	steered := slices.ContainsFunc(t.commands, func(c engine.Command) bool { _, ok := c.(*engine.SteerRun); return ok })
	most := cmp.Or(int(p.Flow.MaxParallel), l.node(p).MaxParallel)
	twin := l.child(p.ID, int(r.Flow.Index), r.ID)

	switch {
	case was.State.Final() || was.Stopping:
		return "its parent was stopped"
	case was.State == run.Paused && p.State == run.Paused && !steered:
		return "its parent is paused"
	case twin != nil && (twin.State != run.Skipped || twin.Flow.Marked || !l.rejudged(p, twin)):
		return "run " + twin.ID.String() + " has that place"
	case most > 0 && l.count(func(o *run.Run) bool { return l.parent(o) == p }) > most:
		return "max_parallel are unfinished"
	case isKept(r) && r.State != run.Succeeded && !r.Flow.Marked:
		return "it had not succeeded"
	case kindOf(p) == run.Steps:
		return misjudged(l, p, r)
	}
	return ""
}

// rejudged reports whether something that a step needs has been replaced since the step was made.
func (l *ledger) rejudged(p, step *run.Run) bool {
	return slices.ContainsFunc(l.node(step).Needs, func(need int) bool { return l.child(p.ID, need, anyID).ID > step.ID })
}

func misjudged(l *ledger, p, r *run.Run) string {
	step := l.node(r)
	var needs []*run.Run
	untouched := true
	for _, index := range step.Needs {
		need := l.child(p.ID, index, r.ID)
		if need == nil || !need.State.Final() {
			return "one of its needs has not ended"
		}
		needs, untouched = append(needs, need), untouched && (need.Flow.Kept != 0 || need.Flow.Marked)
	}
	old := l.child(p.Flow.Redoes, int(r.Flow.Index), r.ID)
	switch {
	case isKept(r) && (p.Flow.From == step.Name || !untouched && !r.Flow.Marked):
		return "it should be redone"
	case isKept(r):
		return ""
	case untouched && p.Flow.From == "" && old != nil && old.State == run.Succeeded && !old.Flow.Marked:
		return "its earlier result should be kept"
	}
	if runs, blamed := verdict(l, step, needs); runs == (r.State == run.Skipped) || blamed != r.Flow.Blamed {
		return "its when and its if say otherwise"
	}
	return ""
}

func failure(r *run.Run) bool {
	return r.State == run.Failed || r.State == run.TimedOut || r.State == run.Cancelled || r.State == run.Skipped && r.Flow.Blamed
}

// verdict says whether a step runs, and if not whether a failure is to blame.
func verdict(l *ledger, step *expr.Node, needs []*run.Run) (runs, blamed bool) {
	some := func(test func(*run.Run) bool) bool { return slices.ContainsFunc(needs, test) }
	fatal := some(func(r *run.Run) bool { return failure(r) && !l.node(r).AllowFailure })
	runs = len(needs) == 0 || map[job.When]bool{
		job.Always:       true,
		job.AnyFailed:    some(failure),
		job.AnySucceeded: some(func(r *run.Run) bool { return r.State == run.Succeeded }),
		job.NoneFailed:   !fatal,
		job.AllSucceeded: !fatal && !some(func(r *run.Run) bool { return r.State == run.Skipped && !failure(r) }),
	}[cmp.Or(step.When, job.AllSucceeded)]
	if !runs {
		return false, fatal
	}
	return step.If == "" || some(func(r *run.Run) bool { return step.If == succeededIf(r.Flow.Name) && r.State == run.Succeeded }), false
}

func checkConclusion(w *world, c change) {
	l, p := w.ledger, c.is
	if l.count(func(r *run.Run) bool { return l.parent(r) == p }) > 0 {
		w.fail(Trees, "run %s ends before its children", p.ID)
	}
	want := run.Succeeded
	if c.was.Stopping || p.State == run.Cancelled || p.Flow.StopAs != 0 {
		want = cmp.Or(p.Flow.StopAs, run.Cancelled)
	} else {
		for index := range l.width(p) {
			r := l.child(p.ID, index, anyID)
			if r == nil || kindOf(p) == run.Steps && r.State == run.Skipped && !r.Flow.Marked && l.rejudged(p, r) {
				w.fail(Trees, "run %s ends without judging its child %d", p.ID, index)
			} else if failure(r) && (kindOf(p) != run.Steps || !l.node(r).AllowFailure) {
				want = run.Failed
			}
		}
	}
	if p.State != want {
		w.fail(Trees, "run %s is %s (%s), and should be %s", p.ID, p.State, p.Reason, want)
	}
}
