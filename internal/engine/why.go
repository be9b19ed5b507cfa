package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/gridjob/gridjob/internal/engine/placement"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// Explanation says why a run stands where it does.
type Explanation struct {
	State  run.State
	Reason string
	// Details is the evidence, and Fixes the commands that would move the run.
	Details, Fixes []string
}

// Explain says why an unfinished run stands where it does, or returns nil.
func (e *Engine) Explain(namespace string, id run.ID) *Explanation {
	r := e.find(namespace, id)
	if r == nil {
		return nil
	}
	return e.explain(r)
}

// command returns a gridjob command for the run's namespace.
func (r *entry) command(words ...string) string {
	if r.Job.Namespace != job.DefaultNamespace {
		words = append(words, "-n", r.Job.Namespace)
	}
	return "gridjob " + shellescape.QuoteCommand(words)
}

func (e *Engine) explain(r *entry) *Explanation {
	x := &Explanation{State: r.State, Reason: e.reason(r), Details: DescribeAttempts(r.Run)}
	switch j, w := r.job, r.Flowing().Wait; {
	case r.parked.In(&e.paused):
		for r.Reason == pausedWithParent {
			r = r.parent
		}
		x.Fixes = []string{r.command("resume", "run", r.Address())}
	case r.family != nil:
		e.explainParent(x, r)
	case r.OnWorker():
		x.Reason = cmp.Or(x.Reason, "running on worker "+r.Latest().Worker)
	case r.parked.In(&j.held):
		x.Fixes = []string{r.command("resume", "job", j.Key.Name)}
	case r.parked.In(&j.nextInLine):
		if holder := e.runs[j.lastGoing]; holder != nil {
			x.Details = append(x.Details, strings.TrimSuffix(fmt.Sprintf("run %s is %s: %s", holder.ID, holder.State, e.reason(holder)), ": "))
			x.Fixes = []string{r.command("cancel", holder.ID.String())}
		}
	case r.parked.In(&e.unheard):
		e.explainUnmet(x, r.audienceNeed(), true)
	case w != nil && w.Signal != "":
		x.Fixes = []string{r.command("signal", r.top().ID.String(), w.Signal)}
	case w != nil && w.Approval != "":
		x.Fixes = []string{r.command("approve", r.Address()), r.command("reject", r.Address())}
	case w != nil && w.Job != "":
		x.Fixes = []string{r.command("run", w.Job)}
	case !r.inLine(e):
	case e.halt != "":
		x.Fixes = []string{"gridjob resume dispatch"}
	default:
		e.explainPlacement(x, r, e.classOf(r))
	}
	return x
}

// inLine reports whether a run lacks only a slot.
func (r *entry) inLine(e *Engine) bool {
	wantsSlot := r.kind() == run.Task || r.kind() == run.Callback
	if r.State == run.Deferred {
		wantsSlot = r.Flow.Wait != nil && r.Flow.Wait.Needs() != ""
	}
	return wantsSlot && r.node != nil && r.parked.In(&e.classOf(r).ready)
}

// explainParent lists a parent's unfinished children. If none of those is
// moving, the first one's reason and fixes are the parent's too.
func (e *Engine) explainParent(x *Explanation, p *entry) {
	const mostLooked, mostListed = 1000, 10
	var children []*entry
	for id := range p.family.live.Below(0) {
		if children = append(children, e.runs[id]); len(children) == mostLooked {
			break
		}
	}
	slices.Reverse(children)
	var stuck *Explanation
	moving := false
	for _, r := range children[:min(len(children), mostListed)] {
		below := e.explain(r)
		x.Details = append(x.Details, fmt.Sprintf("%s is %s: %s", r.Flow.Path, r.State, below.Reason))
		if moving = moving || r.State.Assigned() && len(below.Fixes) == 0; stuck == nil && !moving {
			stuck = below
			stuck.Reason = r.Flow.Name + ": " + stuck.Reason
		}
		for _, fix := range below.Fixes {
			if !slices.Contains(x.Fixes, fix) {
				x.Fixes = append(x.Fixes, fix)
			}
		}
	}
	if more := p.family.live.Len() - mostListed; more > 0 {
		x.Details = append(x.Details, fmt.Sprintf("and %d more", more))
	}
	if done := p.family.progress; moving || stuck == nil {
		x.Reason = cmp.Or(x.Reason, fmt.Sprintf("%d of its %d children have ended", done.Succeeded+done.Failed+done.Skipped, done.Total))
	} else {
		x.Reason = cmp.Or(x.Reason, stuck.Reason)
	}
}

// DescribeAttempts gives a line for each of a run's attempts that has ended.
func DescribeAttempts(r *run.Run) []string {
	var lines []string
	for _, a := range r.Attempts {
		if a.Outcome != 0 {
			line := fmt.Sprintf("attempt %d on worker %s: %s: %s", a.Number, a.Worker, a.Outcome, a.Error)
			lines = append(lines, strings.TrimSuffix(line, ": "))
		}
	}
	return lines
}

func (e *Engine) explainPlacement(x *Explanation, r *entry, c *class) {
	if len(c.workers) > 0 {
		ahead := 0
		for other := range c.ready.All() {
			if other.ID < r.ID {
				ahead++
			}
		}
		x.Details = append(x.Details, fmt.Sprintf("matching slots, all in use: %d; runs with the same needs ahead of it: %d", c.slots, ahead))
	}
	e.explainUnmet(x, c.need, len(c.workers) == 0)
}

func (e *Engine) explainUnmet(x *Explanation, need placement.Need, noneFits bool) {
	const mostLines = 10
	rejections := e.rejections(need)
	for _, rejected := range rejections[:min(len(rejections), mostLines)] {
		x.Details = append(x.Details, need.Taker()+" "+rejected.String())
	}
	if noneFits && len(rejections) > 0 {
		x.Fixes = append(x.Fixes, mend(need, rejections[0])...)
	}
	if need.Registered() == "" && need.Worker == "" {
		x.Fixes = append(x.Fixes, newWorkerCommand(need))
	}
}

// mend returns the command that would make the nearest miss fit, if there is one.
func mend(need placement.Need, nearest rejection) []string {
	i := slices.IndexFunc(nearest.workers, func(w *worker) bool { return w.Online && !w.leaving })
	if i < 0 {
		return nil
	}
	switch w := nearest.workers[i]; nearest.verdict {
	case placement.LacksTags:
		tags := job.Tags{}
		maps.Copy(tags, w.Tags)
		maps.Copy(tags, need.Filter)
		return []string{shellescape.QuoteCommand(append([]string{"gridjob", "tag", w.Spec.Name}, tags.Pairs()...))}
	case placement.Disabled, placement.Draining:
		return []string{"gridjob enable " + w.Spec.Name}
	default:
		return nil
	}
}

func newWorkerCommand(need placement.Need) string {
	words := []string{"gridjob", need.Taker()}
	for _, pair := range need.Filter.Pairs() {
		words = append(words, "--tag", pair)
	}
	if need.Queue != job.DefaultQueue {
		words = append(words, "--queues", need.Queue)
	}
	if need.Namespace != job.DefaultNamespace {
		words = append(words, "--namespaces", need.Namespace)
	}
	return shellescape.QuoteCommand(words)
}
