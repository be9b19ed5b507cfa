package engine_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/engine/placement"
	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

func TestRoundRobinFollowsWeights(t *testing.T) {
	for seed := range uint64(10) {
		g := newRig(t, seed)
		weights, picks := map[string]int{}, map[string]float64{}
		g.onStart = func(r *run.Run) time.Duration {
			picks[r.Latest().Worker]++
			return g.around(time.Second)
		}
		plan := g.apply(job.DefaultNamespace, "work", job.Task{Sharing: job.Sharing{Strategy: job.RoundRobin}})
		for i := range 2 + g.random.IntN(4) {
			name := fmt.Sprint("w", i)
			weights[name] = 1 + g.random.IntN(9)
			g.connect(run.WorkerSpec{Name: name, Slots: 8, Weight: weights[name]})
		}
		g.step(submission(plan, 4))
		for range 1500 {
			g.finishNext(true)
		}
		checkShares(t, picks, weights)
	}
}

func TestARoutingKeyMovesOnlyWithItsWorker(t *testing.T) {
	g := newRig(t, 1)
	var plans []*expr.Plan
	for i := range 60 {
		name := fmt.Sprint("key", i)
		plans = append(plans, g.apply(job.DefaultNamespace, name, job.Task{Sharing: job.Sharing{RoutingKey: name}}))
	}
	homes := func() map[string]string {
		found := map[string]string{}
		g.onStart = func(r *run.Run) time.Duration {
			found[r.Job.Name] = r.Latest().Worker
			return time.Second
		}
		for _, plan := range plans {
			g.step(submission(plan, 1))
		}
		for g.running.Len() > 0 {
			g.finishNext(false)
		}
		if len(found) != len(plans) {
			t.Fatalf("%d of %d keys ran", len(found), len(plans))
		}
		return found
	}
	for i := range 6 {
		g.connect(run.WorkerSpec{Name: fmt.Sprint("w", i), Slots: 2})
	}
	away, before := map[string]bool{}, homes()
	for range 30 {
		name, verb := fmt.Sprint("w", 1+g.random.IntN(5)), engine.Enable
		if away[name] = !away[name]; away[name] {
			verb = engine.Disable
		}
		g.step(&engine.SteerWorker{Name: name, Verb: verb})
		after, moved := homes(), 0
		for key, home := range after {
			if home == before[key] {
				continue
			}
			if moved++; home != name && before[key] != name {
				t.Fatalf("%s %s moves %s from %s to %s", verb, name, key, before[key], home)
			}
		}
		if before = after; moved == 0 {
			t.Fatalf("%s %s moves no key", verb, name)
		}
	}
}

// The reference is 0.7×(A−n×c) + 0.3×(1−(u+n)/total), for u slots used before the latest sample and n picks since.
func TestSystemLoadMatchesItsFormula(t *testing.T) {
	random := newRig(t, 1).random
	for range 1000 {
		var load placement.Load
		var idle []float64
		for range random.IntN(8) {
			sample := run.Load{CPU: random.Float64(), Memory: random.Float64()}
			load.Add(sample)
			idle = slices.Insert(idle, 0, 0.5*(1-sample.CPU)+0.5*(1-sample.Memory))
		}
		u, n := random.IntN(8), random.IntN(4)
		total := u + n + 1 + random.IntN(8)
		load.Picks = n

		var want, sum, weighed float64
		for i, weight := range []float64{4, 2, 2, 1, 1}[:min(len(idle), 5)] {
			sum, weighed = sum+weight*idle[i], weighed+weight
		}
		if weighed > 0 {
			a, c := sum/weighed, 0.1
			if u > 0 {
				c = math.Round(100*(1-a)/float64(u)) / 100
			}
			want = 0.7*(a-float64(n)*c) + 0.3*(1-float64(u+n)/float64(total))
		}
		candidate := placement.Candidate{Spec: &run.WorkerSpec{Slots: total}, InUse: u + n, Load: &load}
		if got := placement.Score(job.SystemLoad, placement.Need{}, candidate, random); math.Abs(got-want) > 1e-9 {
			t.Fatalf("with u=%d, n=%d, total=%d and idleness %v the score is %v, want %v", u, n, total, idle, got, want)
		}
	}
}
