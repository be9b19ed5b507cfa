package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

func (l *ledger) cpu(r *run.Run) int64 { return l.node(r).Resources[job.CPU] }

func (l *ledger) priority(r *run.Run) int {
	if given := r.Claims.GivenPriority(); given != nil {
		return int(*given)
	}
	return l.node(r).Rank()
}

func (l *ledger) keys(r *run.Run) run.Keys {
	if r.Claims != nil && r.Claims.Keyed {
		return r.Claims.Keys
	}
	return l.node(r).FixedKeys
}

// load adds up the live attempts that pass a test.
func (l *ledger) load(test func(*run.Run) bool) (attempts int, cpu int64) {
	for _, r := range l.live {
		if r.OnWorker() && test(r) {
			attempts, cpu = attempts+1, cpu+l.cpu(r)
		}
	}
	return attempts, cpu
}

func (l *ledger) usage(namespace string) (running int, cpu int64) {
	return l.load(func(r *run.Run) bool { return r.Job.Namespace == namespace && !forTriggerer(r) })
}

func (l *ledger) cpuInUse(s run.Session) int64 {
	_, cpu := l.load(func(r *run.Run) bool { return r.Latest().Session == s })
	return cpu
}

// hasRoom reports whether a worker can hold r beside all else that it has.
func (l *ledger) hasRoom(worker *run.Worker, r *run.Run) bool {
	spec := worker.Spec
	beside := func(o *run.Run) bool { return o != r && o.Latest().Session == worker.Session }
	slots, cpu := l.load(beside)
	low, _ := l.load(func(o *run.Run) bool { return beside(o) && l.priority(o) < spec.ReservedPriority })
	return slots < spec.Slots && cpu+l.cpu(r) <= spec.Resources[job.CPU] &&
		(l.priority(r) >= spec.ReservedPriority || low < spec.Slots-spec.ReservedSlots)
}

// holders counts the runs that hold r's concurrency key, and returns the least limit of theirs and its own.
func (l *ledger) holders(r *run.Run) (n, tightest int) {
	tightest = l.node(r).Concurrency.Limit
	for _, o := range l.live {
		if c := l.node(o).Concurrency; c != nil && (o.OnWorker() || begun(o)) && o.Job.Namespace == r.Job.Namespace && l.keys(o).Concurrency == l.keys(r).Concurrency {
			n, tightest = n+1, min(tightest, c.Limit)
		}
	}
	return n, tightest
}

// checkSharing holds each start to every capacity, quota and limit, whichever leader made the earlier ones.
func checkSharing(w *world) {
	if w.theme != sharing {
		return
	}
	l := w.ledger
	markWords(w, attemptError, "preempted by")
	markWords(w, finalReason, "(start_within)")
	markKey, markRate := w.mark("a start fills a concurrency key"), w.mark("a start fills a rate")
	starts := map[run.LimitKey][]time.Time{}
	w.onTurn = append(w.onTurn, func(t *turn) {
		for key, times := range starts {
			for i := range times {
				times[i] = earlier(times[i], t.wall())
			}
			starts[key] = slices.DeleteFunc(times, func(at time.Time) bool { return t.wall().Sub(at) >= key.Per })
		}
		// The order of a turn's starts is not stored, so each is held to the loosest limit among them.
		loosest := map[run.LimitKey]int{}
		for _, c := range t.runs {
			if !c.dispatched() && !c.began() {
				continue
			}
			r, node := c.is, l.node(c.is)
			if r.OnWorker() {
				checkCapacity(w, r)
			}
			if node.Concurrency != nil && !c.finished() {
				n, tightest := l.holders(r)
				if markKey(n == tightest); n > tightest {
					w.fail(WithinLimits, "run %s makes %d holders of the key %q, whose limit is %d", r.ID, n, l.keys(r).Concurrency, tightest)
				}
			}
			if rate := node.Rate; rate != nil {
				key := run.LimitKey{Namespace: r.Job.Namespace, Key: l.keys(r).Rate, Per: time.Duration(rate.Per)}
				starts[key], loosest[key] = append(starts[key], t.wall()), max(loosest[key], rate.Limit)
			}
		}
		for key, most := range loosest {
			if markRate(len(starts[key]) == most); len(starts[key]) > most {
				w.fail(WithinLimits, "%v has had %d starts, with a limit of %d", key, len(starts[key]), most)
			}
		}
	})
}

func checkCapacity(w *world, r *run.Run) {
	l := w.ledger
	settings := l.namespaces[r.Job.Namespace]
	running, cpu := l.usage(r.Job.Namespace)
	switch quota := settings.Quota[job.CPU]; {
	case !l.hasRoom(l.workers[r.Latest().Worker], r):
		w.fail(WithinLimits, "%s is sent to %s, which has no room for it", r.Ref(), r.Latest().Session)
	case settings.MaxRunning > 0 && running > settings.MaxRunning, l.cpu(r) > 0 && quota > 0 && cpu > quota:
		w.fail(WithinLimits, "%s takes its namespace to %d runs and %d of cpu, with the settings %+v", r.Ref(), running, cpu, settings)
	}
}

// checkStarvation fails if a run takes cpu that one before it in the queue is
// waiting for. It judges only where the order is plain: on the one worker that
// the earlier run fits, which reserves no slots and has preempted nothing.
func checkStarvation(w *world) {
	if w.theme != sharing {
		return
	}
	l := w.ledger
	preempting := map[run.Session]bool{}
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, mail := range t.Mail {
			for _, ref := range mail.Stops {
				if r := l.runs[ref.Run]; l.node(r).MayPreempt() {
					preempting[mail.To.(*connection).session()] = true
				}
			}
		}
		for _, c := range t.runs {
			small := c.is
			if !c.dispatched() || l.cpu(small) == 0 || preempting[small.Latest().Session] {
				continue
			}
			spec, ordering := l.workers[small.Latest().Worker].Spec, l.namespaces[small.Job.Namespace].Ordering
			if spec.ReservedSlots > 0 || ordering == run.Fair || ordering == run.Adaptive {
				continue
			}
			for _, big := range l.live {
				if node := l.node(big); big.ID > small.ID || big.State != run.Pending || big.Job.Namespace != small.Job.Namespace || l.priority(big) < l.priority(small) ||
					l.cpu(big) == 0 || !atTop(big) || l.goesAlone(big) || node.Concurrency != nil || node.Rate != nil {
					continue
				}
				if reason := t.term.engine.Run(big.Job.Namespace, big.ID).Reason; strings.HasPrefix(reason, "waiting for a free slot") && strings.HasSuffix(reason, " on worker "+spec.Name) {
					w.fail(NoStarving, "run %s overtakes run %s, which is %s", small.ID, big.ID, reason)
				}
			}
		}
	})
}
