package store

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "the seed of the model test")
	modelTurns = flag.Int("model.turns", 900, "how many commits the model test makes")
)

// Names that a collation would confuse.
var (
	namespaces = []string{"a", "A"}
	names      = []string{"job", "Job", "job ", "jöb"}
)

// model makes random changes, and keeps what the store should then hold.
type model struct {
	*rand.Rand
	last           run.ID
	live, finished map[run.ID]*run.Run
	jobs           map[job.Key]*run.Job
	versions       map[job.Key][]run.Version
	workers        map[string]*run.Worker
}

func pick[T any](m *model, from []T) T { return from[m.IntN(len(from))] }

func (m *model) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m *model) key() job.Key { return job.Key{Namespace: pick(m, namespaces), Name: pick(m, names)} }

func (m *model) payload() []byte {
	if m.oneIn(1500) {
		return noise(m.Int(), limit.Params)
	}
	return noise(m.Int(), m.IntN(40))
}

func (m *model) turn() (c run.Changes) {
	if m.oneIn(20) {
		m.apply(&c)
	}
	if m.oneIn(10) {
		m.changeWorker(&c)
	}
	// Most turns touch a few runs; some sweep through nearly all, and leave stragglers.
	ids, sweep := slices.Sorted(maps.Keys(m.live)), m.oneIn(100)
	for _, id := range ids {
		if r := *m.live[id]; sweep && !m.oneIn(30) {
			c.Runs = append(c.Runs, m.become(&r, pick(m, run.FinalStates)))
		} else if m.IntN(len(ids)) < 3 && id%5 != 0 {
			r.Checkpoint = m.payload()
			c.Runs = append(c.Runs, m.become(&r, run.State(1+m.IntN(int(run.Succeeded)))))
		}
	}
	fresh := m.IntN(2)
	if m.oneIn(120) {
		fresh = m.IntN(700)
	}
	for range fresh {
		m.last++
		r := &run.Run{ID: m.last, Job: m.key(), Params: m.payload(), Reason: "\x00é😀", CreatedAt: time.UnixMicro(m.Int64N(1<<50) + 1)}
		r.Version = int32(len(m.versions[r.Job]))
		c.Runs = append(c.Runs, m.become(r, pick(m, []run.State{run.Pending, run.Pending, run.Dispatched, run.Skipped})))
	}
	m.Shuffle(len(c.Runs), func(i, j int) { c.Runs[i], c.Runs[j] = c.Runs[j], c.Runs[i] })
	return c
}

func (m *model) become(r *run.Run, state run.State) *run.Run {
	if r.State, m.live[r.ID] = state, r; state.Final() {
		m.finished[r.ID] = r
		delete(m.live, r.ID)
	}
	return r
}

// apply deletes a job, or gives it a new version.
func (m *model) apply(c *run.Changes) {
	j := &run.Job{Key: m.key(), Owner: "Zoë", Paused: m.oneIn(2)}
	if j.Version = int32(len(m.versions[j.Key])); m.oneIn(4) {
		j.Retired = j.Version
	} else {
		j.Version++
		c.Versions = []run.Version{{Job: j.Key, Number: j.Version, Definition: append(m.payload(), 0), AppliedAt: time.UnixMicro(5), AppliedBy: "Zoë"}}
		m.versions[j.Key] = append(m.versions[j.Key], c.Versions...)
	}
	c.Jobs, m.jobs[j.Key] = []*run.Job{j}, j
}

func (m *model) changeWorker(c *run.Changes) {
	name := pick(m, names)
	if m.oneIn(3) {
		c.Forgotten = []string{name}
		delete(m.workers, name)
		return
	}
	m.workers[name] = &run.Worker{Spec: run.WorkerSpec{Name: name, Slots: m.IntN(100)}, Online: m.oneIn(2)}
	c.Workers = []*run.Worker{m.workers[name]}
}

func compareKeys(a, b job.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func sortVersions(versions []run.Version) {
	slices.SortFunc(versions, func(a, b run.Version) int { return cmp.Or(compareKeys(a.Job, b.Job), cmp.Compare(a.Number, b.Number)) })
}

func (m *model) snapshot() *run.Snapshot {
	s := &run.Snapshot{
		LastID:  m.last,
		Runs:    slices.SortedFunc(maps.Values(m.live), func(a, b *run.Run) int { return cmp.Compare(a.ID, b.ID) }),
		Jobs:    slices.SortedFunc(maps.Values(m.jobs), func(a, b *run.Job) int { return compareKeys(a.Key, b.Key) }),
		Workers: slices.SortedFunc(maps.Values(m.workers), func(a, b *run.Worker) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) }),
	}
	for key, versions := range m.versions {
		for _, v := range versions {
			if j := m.jobs[key]; j.Exists() && j.Version == v.Number {
				s.Versions = append(s.Versions, run.Version{Job: key, Number: v.Number, Definition: v.Definition})
			} else if slices.ContainsFunc(s.Runs, func(r *run.Run) bool { return r.Job == key && r.Version == v.Number }) {
				s.Versions = append(s.Versions, v)
			}
		}
	}
	sortVersions(s.Versions)
	return s
}

func (m *model) checkLoad(l *leader, when string) {
	kept := l.at.live
	got := l.reload()
	sortVersions(got.Versions)
	expectEqual(l.t, when, got, m.snapshot())
	expectEqual(l.t, when+": groups", len(l.at.live.groups), len(kept.groups))
	for id, g := range kept.groups {
		if read := l.at.live.groups[id]; read.live != g.live || read.rows != g.rows || read.entries != g.entries || read.bytes != g.bytes {
			l.t.Fatalf("%s: group %d was kept as %+v, and read as %+v", when, id, g, read)
		}
	}
	// A new leader counts towards tidying afresh, so half of them carry on as the old one would.
	if m.oneIn(2) {
		l.at.live = kept
	}
}

func (m *model) checkHistory(l *leader) {
	f := run.Filter{Namespace: pick(m, namespaces), Job: pick(m, append([]string{"", ""}, names...)), Limit: 20 + m.IntN(300)}
	for range m.IntN(3) {
		f.States = append(f.States, run.State(1+m.IntN(int(run.Skipped))))
	}
	var got, want []*run.Run
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(m.finished))) {
		if r := m.finished[id]; r.Job.Namespace == f.Namespace && cmp.Or(f.Job, r.Job.Name) == r.Job.Name && (f.States == nil || slices.Contains(f.States, r.State)) {
			want = append(want, r)
		}
	}
	for {
		page, more, err := l.History(l.t.Context(), f)
		must(l.t, err)
		if got = append(got, page...); !more {
			break
		}
		f.Before = page[len(page)-1].ID
	}
	expectEqual(l.t, fmt.Sprintf("history for %+v", f), got, want)
}

func TestStoreMatchesAModel(t *testing.T) {
	eachStore(t, func(_ *testing.T, l *leader) {
		m := &model{
			Rand: rand.New(rand.NewPCG(*modelSeed, 0)), live: map[run.ID]*run.Run{}, finished: map[run.ID]*run.Run{},
			jobs: map[job.Key]*run.Job{}, versions: map[job.Key][]run.Version{}, workers: map[string]*run.Worker{},
		}
		for turn := range *modelTurns {
			if l.commit(m.turn()); m.oneIn(80) {
				m.checkLoad(l, fmt.Sprintf("seed %d, turn %d", *modelSeed, turn))
			}
		}
		m.checkLoad(l, fmt.Sprintf("seed %d, at the end", *modelSeed))
		for range 12 {
			m.checkHistory(l)
		}
	})
}
