package logs

import (
	"sync"

	"github.com/gridjob/gridjob/internal/run"
)

// Watch returns a channel that receives after each Append for a run through this
// Store; several may be reported as one. Watch first and read second, and
// nothing is missed. Appends on other servers are not seen, so a follower also
// reads again from time to time. The caller must call stop.
func (s *Store) Watch(id run.ID) (changed <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	s.watchers.add(id, c)
	return c, func() { s.watchers.remove(id, c) }
}

// watchers holds the channels of those who follow each run.
type watchers struct {
	mu    sync.Mutex
	byRun map[run.ID]map[chan struct{}]struct{}
}

func (w *watchers) add(id run.ID, c chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byRun == nil {
		w.byRun = map[run.ID]map[chan struct{}]struct{}{}
	}
	if w.byRun[id] == nil {
		w.byRun[id] = map[chan struct{}]struct{}{}
	}
	w.byRun[id][c] = struct{}{}
}

func (w *watchers) remove(id run.ID, c chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byRun[id], c)
	if len(w.byRun[id]) == 0 {
		delete(w.byRun, id)
	}
}

func (w *watchers) notify(chunks []Chunk) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, chunk := range chunks {
		for c := range w.byRun[chunk.Run] {
			select {
			case c <- struct{}{}:
			default:
			}
		}
	}
}
