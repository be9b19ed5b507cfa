package agent

import (
	"container/list"

	"github.com/gridjob/gridjob/internal/job"
)

// Target is what a Poll asks, such as one host or one database.
type Target struct {
	Name string
	// Width is how many tries it is given at once. One job gets half of them.
	Width int
}

// How many tries run at once: of one job, and in all.
const (
	jobWidth   = 128
	totalWidth = 1024
)

// lanes bounds the tries that run at once. A try needs a place in each of four
// lanes, taken in this order: its job's share of its target, its job, its
// target, and the total. So the tries of a slow target wait in that target's
// own line, and hold few of the places that others need.
type lanes struct {
	// inUse has only the lanes with a try in them.
	inUse map[laneKey]*lane
	// admit is given each try that has all its places.
	admit func(*polling)
}

const laneLevels = 4

// laneKey leaves empty what its lane does not tell apart.
type laneKey struct {
	job    job.Key
	target string
	level  uint8
}

type lane struct {
	taken int
	line  list.List
}

func (p *polling) lane(level uint8) (key laneKey, width int) {
	switch level {
	case 0:
		return laneKey{p.attempt.job, p.Target.Name, level}, max(p.Target.Width/2, 1)
	case 1:
		return laneKey{job: p.attempt.job, level: level}, jobWidth
	case 2:
		return laneKey{target: p.Target.Name, level: level}, max(p.Target.Width, 1)
	default:
		return laneKey{level: level}, totalWidth
	}
}

// enter takes the places that p still needs, and queues it at the first lane that is full.
func (ls *lanes) enter(p *polling) {
	for ; p.entered < laneLevels; p.entered++ {
		key, width := p.lane(p.entered)
		l := ls.inUse[key]
		if l == nil {
			l = new(lane)
			ls.inUse[key] = l
		}
		switch {
		case l.taken < width:
			l.taken++
			continue
		case p.due == 0: // a first try goes ahead of repeats
			p.queued = l.line.PushFront(p)
		default:
			p.queued = l.line.PushBack(p)
		}
		return
	}
	ls.admit(p)
}

// leave takes p out of line, and hands each of its places to the next who waits for it.
func (ls *lanes) leave(p *polling) {
	if p.queued != nil {
		key, _ := p.lane(p.entered)
		ls.inUse[key].line.Remove(p.queued)
		p.queued = nil
	}
	for p.entered > 0 {
		p.entered--
		key, _ := p.lane(p.entered)
		l := ls.inUse[key]
		if front := l.line.Front(); front != nil {
			next := l.line.Remove(front).(*polling)
			next.queued = nil
			next.entered++
			ls.enter(next)
		} else if l.taken--; l.taken == 0 {
			delete(ls.inUse, key)
		}
	}
}
