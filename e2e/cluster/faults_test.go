package cluster

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testdb"
)

// fault does some harm, and returns once it has undone it.
type fault struct {
	name   string
	inject func(*rand.Rand)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func briefly(random *rand.Rand) {
	time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
}

// partition breaks some paths for a while, in one of the ways that a network does.
func partition(random *rand.Rand, paths []*testbed.Proxy, meanwhile func()) {
	each := func(do func(*testbed.Proxy)) {
		for _, p := range paths {
			do(p)
		}
	}
	each(pick(random, []func(*testbed.Proxy){(*testbed.Proxy).Cut, (*testbed.Proxy).BlackHole, (*testbed.Proxy).HoldAnswers}))
	meanwhile()
	// What was held up is either lost or arrives late.
	if random.IntN(2) == 0 {
		each((*testbed.Proxy).Cut)
	}
	each((*testbed.Proxy).Restore)
}

func (r *rig) freeze(p *testbed.Process, meanwhile func()) {
	r.check(p.Signal(syscall.SIGSTOP))
	meanwhile()
	r.check(p.Signal(syscall.SIGCONT))
}

func (r *rig) serverFaults() []fault {
	harms := []struct {
		name string
		do   func(random *rand.Rand, m *server, meanwhile func())
	}{
		{"kill -9", func(_ *rand.Rand, m *server, meanwhile func()) {
			r.check(m.Kill())
			meanwhile()
			r.check(m.Start(r.t.Context()))
		}},
		{"SIGSTOP", func(_ *rand.Rand, m *server, meanwhile func()) { r.freeze(m.Process, meanwhile) }},
		{"partition from the database", func(random *rand.Rand, m *server, meanwhile func()) { partition(random, r.toDatabase[m], meanwhile) }},
	}
	faults := []fault{
		{"servers: partition from each other", func(random *rand.Rand) {
			partition(random, []*testbed.Proxy{r.fromPeers[r.servers[1]], r.fromPeers[r.servers[2]]}, func() { briefly(random) })
		}},
		{"servers: rolling restart", func(random *rand.Rand) {
			for _, i := range random.Perm(len(r.servers)) {
				r.check(r.servers[i].Stop(r.t.Context()))
				r.check(r.servers[i].Start(r.t.Context()))
			}
		}},
	}
	for _, harm := range harms {
		faults = append(faults, fault{"leader: " + harm.name, func(random *rand.Rand) {
			old := r.leader()
			harm.do(random, old, func() {
				if random.IntN(3) == 0 {
					briefly(random)
				} else {
					r.leader(old)
				}
			})
		}}, fault{"follower: " + harm.name, func(random *rand.Rand) {
			harm.do(random, pick(random, r.others(r.leader())), func() { briefly(random) })
		}})
	}
	return append(faults, r.databaseFaults()...)
}

func (r *rig) databaseFaults() []fault {
	restart := func(*rand.Rand) { r.check(r.primary.Restart(r.t.Context())) }
	faults := []fault{
		{"database: restart", restart},
		{"database: crash", func(random *rand.Rand) {
			r.primary.Kill()
			briefly(random)
			restart(random)
		}},
	}
	if r.replica == nil {
		return faults
	}
	return append(faults, fault{"database: promotion of the replica", func(*rand.Rand) {
		r.check(r.primary.Close())
		r.check(r.replica.Promote(r.t.Context()))
		r.primary, r.replica = r.replica, testdb.Own(r.t, r.replica.Replica)
		for _, proxies := range r.toDatabase {
			proxies[0].Redirect(r.replica.Addr())
			slices.Reverse(proxies)
		}
	}})
}

func (r *rig) workerFaults() []fault {
	linger := func(random *rand.Rand) {
		if random.IntN(3) == 0 {
			briefly(random)
		} else {
			time.Sleep(pastLease)
		}
	}
	against := func(kind string, victims []*victim) []fault {
		return []fault{
			{kind + ": kill -9", func(random *rand.Rand) {
				v := pick(random, victims)
				r.check(v.Kill())
				briefly(random)
				v.start()
			}},
			{kind + ": SIGSTOP", func(random *rand.Rand) {
				v := pick(random, victims)
				note := func(what event) { r.check(entry{event: what, run: "0", worker: v.name}.record(r.path(journalFile))) }
				r.freeze(v.Process, func() {
					// A supervisor goes on, so a frozen worker is no excuse for its processes.
					if slices.Contains(r.handlerWorkers, v) {
						note(frozen)
					}
					linger(random)
				})
				// Its handlers need a moment to see that their leases are over.
				time.Sleep(time.Second)
				note(thawed)
			}},
			{kind + ": partition from the servers", func(random *rand.Rand) {
				partition(random, pick(random, victims).toServers, func() { linger(random) })
			}},
		}
	}
	return append(against("process worker", r.processWorkers), against("handler worker", r.handlerWorkers)...)
}
