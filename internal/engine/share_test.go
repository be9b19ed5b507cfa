package engine_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// checkShares fails unless each name's part of got is within 5% of its part of the weights.
func checkShares(t *testing.T, got map[string]float64, weights map[string]int) {
	t.Helper()
	var total, weighed float64
	for name, weight := range weights {
		total, weighed = total+got[name], weighed+float64(weight)
	}
	for name, weight := range weights {
		if share, want := got[name]/total, float64(weight)/weighed; !(math.Abs(share/want-1) <= 0.05) {
			t.Errorf("%s got %.3f, want %.3f", name, share, want)
		}
	}
}

func TestSaturatedNamespacesGetTheirWeights(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	names := []string{"a", "b", "c"}
	for seed, c := range []struct {
		workers, slots int
		lengths        [3]time.Duration
		// ownSlots are on a worker that only namespace a has.
		ownSlots int
	}{
		{1, 1, [3]time.Duration{10 * ms, 10 * ms, 10 * ms}, 0},
		{1, 1, [3]time.Duration{s, 10 * s, time.Minute}, 0},
		{1, 16, [3]time.Duration{10 * ms, 10 * ms, 10 * ms}, 0},
		{1, 16, [3]time.Duration{100 * ms, s, 10 * ms}, 0},
		{1, 16, [3]time.Duration{time.Hour, time.Minute, 10 * time.Minute}, 0},
		{8, 1, [3]time.Duration{s, 5 * s, s}, 0},
		{4, 4, [3]time.Duration{s, s, 5 * s}, 0},
		{1, 4, [3]time.Duration{s, s, s}, 8},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			g := newRig(t, uint64(seed))
			weights, lengths, used := map[string]int{}, map[string]time.Duration{}, map[string]float64{}
			for i, name := range names {
				weights[name], lengths[name] = 1+g.random.IntN(5), c.lengths[i]
				g.step(&engine.SetNamespace{Name: name, Edit: func(n *run.Namespace) { n.Weight = weights[name] }})
				g.step(submission(g.apply(name, "work", job.Task{}), 64))
			}
			g.onStart = func(r *run.Run) time.Duration {
				length := g.around(lengths[r.Job.Namespace])
				if r.Latest().Worker != "own" {
					used[r.Job.Namespace] += length.Seconds()
				}
				return length
			}
			for i := range c.workers {
				g.connect(run.WorkerSpec{Name: fmt.Sprint("w", i), Slots: c.slots, Namespaces: names})
			}
			if c.ownSlots > 0 {
				g.connect(run.WorkerSpec{Name: "own", Slots: c.ownSlots, Namespaces: names[:1]})
			}
			for g.now.Mono < 60*max(c.lengths[0], c.lengths[1], c.lengths[2])*time.Duration(1+8/c.slots) {
				g.finishNext(true)
			}
			checkShares(t, used, weights)
		})
	}
}

func cpu(n int64) job.Resources { return job.Resources{job.CPU: n * job.Whole} }

func TestABigRunIsNotStarved(t *testing.T) {
	for name, c := range map[string]struct {
		capacity, quota job.Resources
		namespace       string
	}{
		"on a worker":              {cpu(4), nil, "small"},
		"by another namespace":     {cpu(4), nil, "big"},
		"in its namespace's quota": {cpu(16), cpu(4), "small"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, 1)
			started := false
			g.onStart = func(r *run.Run) time.Duration {
				started = started || r.Job.Name == "big"
				return g.around(time.Second)
			}
			g.step(&engine.SetNamespace{Name: "small", Edit: func(n *run.Namespace) { n.Quota = c.quota }})
			g.connect(run.WorkerSpec{Name: "w", Slots: 16, Resources: c.capacity, Namespaces: []string{"small", "big"}})
			g.step(submission(g.apply("small", "small", job.Task{Sharing: job.Sharing{Resources: cpu(1)}}), 8))
			g.step(submission(g.apply(c.namespace, "big", job.Task{Sharing: job.Sharing{Resources: cpu(4)}}), 1))
			for ended := 0; !started; ended++ {
				if g.finishNext(true); ended > 16 {
					t.Fatalf("the big run still waits after %d small ones have ended", ended)
				}
			}
		})
	}
}
