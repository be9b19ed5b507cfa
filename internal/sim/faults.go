package sim

import "time"

// fault switches a kind of fault on for half of all seeds, at a rate of its own.
// So some seeds dwell on a few kinds, and others mix them all.
//
// Half of the faults lie in wait for the next assignment, and strike its worker
// as it leaves, since chance alone would seldom hit that moment.
func (w *world) fault(name string, inject func(near *worker)) {
	if !w.chance(0.5) {
		return
	}
	strike := func(near *worker) {
		if !w.calm() {
			w.logf("fault near %s: %s", near.session, name)
			w.report.Faults++
			inject(near)
		}
	}
	waiting := false
	w.often(pick(w, 15*time.Second, 40*time.Second, 90*time.Second), func() {
		if waiting = w.chance(0.5); !waiting {
			strike(pick(w, w.fleet.machines...))
		}
	})
	w.onTurn = append(w.onTurn, func(t *turn) {
		for _, mail := range t.Mail {
			if waiting && len(mail.Assignments) > 0 {
				waiting = false
				w.after(w.upTo(pick(w, 0, 3*time.Millisecond)), func() { strike(mail.To.(*connection).stream.worker) })
			}
		}
	})
}

// spell returns how long a fault lasts: mostly a moment, and at times past any lease.
func (w *world) spell() time.Duration {
	const s = time.Second
	return w.upTo(pick(w, s/10, s/10, s, s, 3*s, 3*s, 10*s, 10*s, 30*s, 100*s))
}

func injectServerFaults(w *world) {
	c := w.cluster
	w.lossy = pick(w, 0, 0.02, 0.2)
	w.after(storm, func() { w.lossy = 0 })

	w.fault("the leader crashes", func(*worker) { c.newest.end(w.spell(), w.chance(0.7)) })
	w.fault("the leader reloads", func(*worker) { c.newest.end(0, true) })
	w.fault("a commit goes wrong", func(*worker) { c.nextCommit = pick(w, commitFails, commitUnheard, commitStraggles) })
	w.fault("the database is away", func(*worker) {
		d := w.spell()
		c.closedUntil = max(c.closedUntil, w.now+d)
		w.noteOutage(d)
	})
	stall := func(*worker) {
		d := w.spell()
		c.newest.stalledUntil = max(c.newest.stalledUntil, w.now+d)
		w.noteOutage(d)
	}
	w.fault("the leader stalls", stall)
	w.fault("the leader is deposed", func(*worker) {
		if !c.newest.over && w.now >= c.closedUntil {
			stall(nil)
			w.elect()
		}
	})
}

func injectWorkerFaults(w *world) {
	fault := func(name string, inject func(*worker)) {
		w.fault(name, func(g *worker) {
			if !g.gone {
				inject(g)
			}
		})
	}
	fault("a stream breaks", func(g *worker) {
		s := g.stream
		if s == nil {
			return
		}
		s.broken = true
		g.trouble(0)
		if w.chance(0.7) {
			s.tellWorker()
		}
		if w.chance(0.7) {
			s.server.close(false)
		}
	})
	fault("a worker is cut off", func(g *worker) {
		d := w.spell()
		g.cutUntil = max(g.cutUntil, w.now+d)
		g.trouble(d + retransmit)
	})
	fault("a worker freezes", func(g *worker) {
		if !g.frozen {
			g.freeze(w.spell())
		}
	})
	fault("a worker is killed", func(g *worker) { g.die(true) })
	fault("a machine is lost", func(g *worker) { g.die(false) })
	fault("a worker shuts down", func(g *worker) {
		g.do(func() {
			if !g.leaving {
				g.shutDown(w.spell())
			}
		})
	})
}

func (g *worker) freeze(d time.Duration) {
	g.frozen = true
	g.trouble(d)
	g.w.after(d, func() {
		backlog := g.backlog
		g.frozen, g.backlog = false, nil
		for _, act := range backlog {
			g.do(act)
		}
	})
}

func injectClockFaults(w *world) {
	step := func() time.Duration {
		size := w.upTo(pick(w, 2*time.Second, time.Minute, 3*time.Minute, 40*time.Minute))
		return pick(w, size, -size)
	}
	w.fault("the clock steps", func(*worker) {
		if w.skew != 0 && w.chance(0.5) {
			w.skew = 0
		} else {
			w.skew += step()
		}
		w.logf("       to %s from the truth", w.skew)
	})
	w.after(storm, func() { w.skew = 0 })
}
