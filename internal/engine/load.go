package engine

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// Load returns an engine that carries on from a snapshot, which it keeps. Its
// first turn publishes every job.
//
// No worker is connected yet. Each lease is counted afresh from now, since an
// earlier leader may have renewed it a moment ago.
func Load(now Now, from *run.Snapshot, options Options) *Engine {
	now.Wall = stamp(now.Wall)
	e := &Engine{
		options:  options,
		random:   rand.New(rand.NewPCG(options.Seed, 0)), //nolint:gosec // jitter, which must repeat from a seed
		now:      now,
		lastID:   from.LastID,
		halt:     from.Halt,
		runs:     make(map[run.ID]*entry, len(from.Runs)),
		spaces:   map[string]*space{},
		jobs:     make(map[job.Key]*jobState, len(from.Jobs)),
		workers:  map[string]*worker{},
		sessions: map[run.Session]*session{},
		classes:  classes{byKey: map[classKey]*class{}},
	}
	plans := compileVersions(from.Versions)
	for _, record := range from.Workers {
		e.loadWorker(record)
	}
	for _, record := range from.Jobs {
		j := e.job(record.Key)
		j.Job = *record
		if record.Exists() {
			current := plans.of(record.Key, record.Version)
			e.publish(j, current.plan, current.err)
		}
	}
	e.loadRuns(from.Runs, plans)
	for _, record := range from.Jobs {
		e.arm(e.jobs[record.Key])
	}
	e.followClockBack()
	return e
}

func (e *Engine) loadRuns(runs []*run.Run, plans versions) {
	entries := make([]*entry, len(runs))
	for i, r := range runs {
		var its compiled
		if r.Version == 0 {
			its.plan, its.err = expr.Load(r.Definition, 0)
		} else {
			its = plans.of(r.Job, r.Version)
		}
		entries[i] = e.admit(r, its.plan)
	}
	// Runs that have begun take their job's turn before those that have not.
	for _, r := range entries {
		if r.State.Assigned() {
			e.loadAttempt(r)
		}
	}
	for _, begun := range []bool{true, false} {
		for _, r := range entries {
			if !r.State.Assigned() && r.Attempt > 0 == begun {
				e.place(r)
			}
		}
	}
	for _, r := range entries {
		if r.going {
			r.job.busySince = earliest(r.job.busySince, r.CreatedAt)
		}
	}
}

func (e *Engine) loadAttempt(r *entry) {
	latest := r.Latest()
	s := e.session(latest.Session, latest.Worker)
	r.inherited = true
	e.takeTurn(r)
	e.hold(s, r)
	e.armOverdue(r)
	e.armLease(s, r)
}

type versionKey struct {
	job    job.Key
	number int32
}

type compiled struct {
	plan *expr.Plan
	err  error
}

type versions map[versionKey]compiled

// compileVersions keeps each error beside its version, so that one bad row stops nothing else.
func compileVersions(stored []run.Version) versions {
	plans := make(versions, len(stored))
	for _, v := range stored {
		plan, err := expr.Load(v.Definition, v.Number)
		plans[versionKey{v.Job, v.Number}] = compiled{plan, err}
	}
	return plans
}

func (v versions) of(key job.Key, number int32) compiled {
	if c, ok := v[versionKey{key, number}]; ok {
		return c
	}
	return compiled{err: errors.New("its definition is missing from the database")}
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
