package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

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

// reason names the one thing that holds an unfinished run up. For a waiting run
// that is the heap that it is parked in, so it cannot be out of date.
func (e *Engine) reason(r *entry) string {
	switch j := r.job; {
	case r.State.Assigned():
		return e.attemptReason(r)
	case r.parked.In(&e.paused):
		return r.Reason
	case r.parked.In(&e.retired):
		return "its job was deleted, so it is about to be cancelled"
	case r.parked.In(&e.unreadable):
		return fmt.Sprintf("this server cannot read version %d of job %s; a newer gridjob may", r.Version, j.Key.Name)
	case r.parked.In(&e.delayed) && r.Attempt == 0:
		return "starts at " + r.NotBefore.Format(time.RFC3339)
	case r.parked.In(&e.delayed):
		return fmt.Sprintf("retry %d of %d starts in %s, after: %s", r.Retried, r.plan.Retries(), roughly(r.NotBefore.Sub(e.now.Wall)), r.Latest().Error)
	case r.parked.In(&j.nextInLine):
		return fmt.Sprintf("waiting for %s to end (overlap: %s)", j.turnHolder(e), r.plan.OverlapPolicy())
	case r.parked.In(&j.held):
		return fmt.Sprintf("job %s is paused", j.Key.Name)
	case e.halt != "":
		return "dispatch is paused: " + e.halt
	default:
		return e.classReason(e.classOf(r))
	}
}

func (e *Engine) attemptReason(r *entry) string {
	s := e.sessions[r.Latest().Session]
	var reason string
	switch {
	case s.link == nil:
		reason = fmt.Sprintf("worker %s is out of contact; unless it is back within %s, the attempt is lost", s.name, roughly(s.deadline(r)-e.now.Mono))
	case r.Stopping:
		reason = "waiting for worker " + s.name + " to stop it"
	case r.State == run.Dispatched:
		reason = "sent to worker " + s.name
	case r.Overdue && r.plan != nil:
		reason = fmt.Sprintf("overdue: still running after its timeout of %s (then: alert)", r.plan.Timeout.After)
	}
	if r.Stopping {
		return r.Reason + "; " + reason
	}
	return reason
}

// roughly rounds a time that is left up to whole seconds.
func roughly(left time.Duration) job.Duration {
	return job.Duration(max(left+time.Second-1, 0).Truncate(time.Second))
}

func (j *jobState) turnHolder(e *Engine) string {
	if r := e.runs[j.lastGoing]; r != nil && r.going {
		return "run " + r.ID.String()
	}
	return "an earlier run"
}

func (e *Engine) classReason(c *class) string {
	if c.reason == "" {
		c.reason = run.Reason(e.describeClass(c))
	}
	return c.reason
}

func (e *Engine) describeClass(c *class) string {
	switch len(c.workers) {
	case 0:
	case 1:
		return fmt.Sprintf("waiting for a free slot on worker %s", c.workers[0].Spec.Name)
	default:
		return fmt.Sprintf("waiting for a free slot on any of %d matching workers", len(c.workers))
	}
	reason := "no worker can take it"
	if need := c.need.String(); need != "" {
		reason = "no worker matches " + need
	}
	rejections := e.rejections(c.need)
	if len(rejections) == 0 {
		return reason + ": none has connected"
	}
	return reason + ": " + rejections[0].String()
}

// rejection is the workers that fail one filter in the same way.
type rejection struct {
	verdict placement.Verdict
	words   string
	workers []*worker
}

func (r rejection) String() string {
	who := r.workers[0].Spec.Name
	if others := len(r.workers) - 1; others > 0 {
		return fmt.Sprintf("%s %s (as for %d more)", who, r.words, others)
	}
	return who + " " + r.words
}

// rejections groups the workers that do not fit, nearest miss first.
func (e *Engine) rejections(need placement.Need) []rejection {
	byWords := map[string]rejection{}
	for _, w := range e.sortedWorkers() {
		if verdict := placement.Judge(need, &w.Worker); verdict != placement.Fits {
			words := verdict.Say(need, &w.Worker)
			byWords[words] = rejection{verdict, words, append(byWords[words].workers, w)}
		}
	}
	return slices.SortedFunc(maps.Values(byWords), func(a, b rejection) int {
		return cmp.Or(cmp.Compare(b.verdict, a.verdict), cmp.Compare(len(a.words), len(b.words)), cmp.Compare(a.words, b.words))
	})
}

// Explain says why an unfinished run stands where it does, or returns nil.
func (e *Engine) Explain(namespace string, id run.ID) *Explanation {
	r := e.find(namespace, id)
	if r == nil {
		return nil
	}
	x := Explanation{State: r.State, Reason: e.reason(r), Details: DescribeAttempts(r.Run)}
	scope := ""
	if namespace != job.DefaultNamespace {
		scope = " -n " + namespace
	}
	switch j := r.job; {
	case r.State.Assigned():
		x.Reason = cmp.Or(x.Reason, "running on worker "+r.Latest().Worker)
	case r.parked.In(&e.paused):
		x.Fixes = []string{fmt.Sprintf("gridjob resume run %s%s", r.ID, scope)}
	case r.parked.In(&j.held):
		x.Fixes = []string{fmt.Sprintf("gridjob resume job %s%s", j.Key.Name, scope)}
	case r.parked.In(&j.nextInLine):
		if holder := e.runs[j.lastGoing]; holder != nil {
			x.Details = append(x.Details, strings.TrimSuffix(fmt.Sprintf("run %s is %s: %s", holder.ID, holder.State, e.reason(holder)), ": "))
			x.Fixes = []string{fmt.Sprintf("gridjob cancel %s%s", holder.ID, scope)}
		}
	case e.halt != "":
		x.Fixes = []string{"gridjob resume dispatch"}
	case r.plan != nil && r.parked.In(&e.classOf(r).ready):
		e.explainPlacement(&x, r, e.classOf(r))
	}
	return &x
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
		slots, ahead := 0, 0
		for _, w := range c.workers {
			slots += w.Spec.Slots
		}
		for other := range c.ready.All() {
			if other.ID < r.ID {
				ahead++
			}
		}
		x.Details = append(x.Details, fmt.Sprintf("matching slots, all in use: %d; runs with the same needs ahead of it: %d", slots, ahead))
	}
	const mostLines = 10
	rejections := e.rejections(c.need)
	for _, rejected := range rejections[:min(len(rejections), mostLines)] {
		x.Details = append(x.Details, "worker "+rejected.String())
	}
	if len(c.workers) == 0 && len(rejections) > 0 {
		x.Fixes = append(x.Fixes, mend(c.need, rejections[0])...)
	}
	if _, handler := c.need.Capability.Handler(); !handler {
		x.Fixes = append(x.Fixes, newWorkerCommand(c.need))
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
	words := []string{"gridjob", "worker"}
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
