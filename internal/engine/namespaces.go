package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gridjob/gridjob/internal/engine/queue"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// space is a namespace's settings, its unfinished runs and its jobs.
type space struct {
	run.Namespace
	// stored is set once it has settings of its own. ordering is the one in force.
	stored   bool
	ordering run.Ordering

	// live holds the listed runs, and count counts their parts too.
	live  queue.Roster
	count int
	jobs  map[string]*jobState
	// names caches the names of the jobs that exist, sorted; nil when stale.
	names []string

	// running and used add up its attempts on workers.
	running   int
	used      job.Resources
	overQuota queue.Heap[*class]
	// turn is the latest that has been served.
	turn int64
}

func (e *Engine) space(name string) *space {
	sp := e.spaces[name]
	if sp == nil {
		sp = &space{Namespace: run.Namespace{Name: name}, ordering: e.options.Ordering, jobs: map[string]*jobState{}, used: job.Resources{}}
		e.spaces[name] = sp
	}
	return sp
}

func (sp *space) weight() float64 { return float64(max(sp.Weight, 1)) }

func (e *Engine) configure(settings run.Namespace) *space {
	sp := e.space(settings.Name)
	sp.Namespace, sp.stored, sp.ordering = settings, true, cmp.Or(settings.Ordering, e.options.Ordering)
	return sp
}

// exceeded returns the quota that one more run of the class would break: a
// resource, or "" for the number of running attempts.
func (c *class) exceeded() (job.Resource, bool) {
	sp := c.space
	if c.need.Triggerer || sp.MaxRunning == 0 && len(sp.Quota) == 0 {
		return "", false
	}
	if sp.MaxRunning > 0 && sp.running >= sp.MaxRunning {
		return "", true
	}
	for _, name := range c.need.Resources.Names() {
		if quota, ok := sp.Quota[name]; ok && sp.used[name]+c.need.Resources[name] > quota {
			return name, true
		}
	}
	return "", false
}

func (c *class) overQuota() bool {
	_, over := c.exceeded()
	return over
}

func (e *Engine) relieve(sp *space) {
	for sp.overQuota.Len() > 0 {
		e.classes.stir(sp.overQuota.Pop())
	}
}

// liveLimit returns how many unfinished runs a namespace may have.
func (e *Engine) liveLimit(sp *space) int { return cmp.Or(sp.MaxLive, e.options.LiveLimit) }

// SetNamespace changes a namespace's settings.
type SetNamespace struct {
	Name string
	// Edit is given the settings as they are. It must do nothing but change them.
	Edit func(*run.Namespace)
}

func (c *SetNamespace) apply(e *Engine) {
	settings, before := e.space(c.Name).Namespace, e.space(c.Name).ordering
	c.Edit(&settings)
	sp := e.configure(settings)
	stored := &e.turn.Changes.Namespaces
	*stored = append(slices.DeleteFunc(*stored, func(earlier run.Namespace) bool { return earlier.Name == c.Name }), settings)
	e.relieve(sp)
	if sp.ordering == before {
		return
	}
	for _, class := range e.classes.byKey {
		if class.space == sp {
			class.turns = turns{}
			for _, r := range slices.Collect(class.ready.All()) {
				e.leaveClass(r.wake())
				r.parkDue(&e.released)
			}
		}
	}
}

// NamespaceView is a namespace as users see it, with the defaults filled in.
type NamespaceView struct {
	run.Namespace
	Jobs, Live, Running int
	Used                job.Resources
}

// Namespace returns one namespace, which need not be in use.
func (e *Engine) Namespace(name string) NamespaceView {
	sp := cmp.Or(e.spaces[name], &space{Namespace: run.Namespace{Name: name}, ordering: e.options.Ordering})
	v := NamespaceView{Namespace: sp.Namespace, Jobs: len(e.jobNames(name)), Live: sp.count, Running: sp.running, Used: maps.Clone(sp.used)}
	v.Weight, v.Ordering, v.MaxLive = int(sp.weight()), sp.ordering, e.liveLimit(sp)
	return v
}

// Namespaces returns, by name, those that have settings, jobs or unfinished runs.
func (e *Engine) Namespaces() (views []NamespaceView) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(e.spaces)), job.DefaultNamespace)))) {
		if v := e.Namespace(name); name == job.DefaultNamespace || e.spaces[name].stored || v.Jobs+v.Live > 0 {
			views = append(views, v)
		}
	}
	return views
}
