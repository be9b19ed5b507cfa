package leader

import (
	"slices"
	"sync"

	"github.com/gridjob/gridjob/internal/run"
)

type watchers struct {
	mu    sync.Mutex
	byRun map[run.ID][]chan struct{}
}

// Watch returns a channel that is signalled after each commit that changes a
// run. Call it before reading the run, so that no change falls in between.
func (t *Term) Watch(id run.ID) (changed <-chan struct{}, stop func()) {
	w := &t.watchers
	signal := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byRun == nil {
		w.byRun = map[run.ID][]chan struct{}{}
	}
	w.byRun[id] = append(w.byRun[id], signal)
	return signal, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byRun[id] = slices.DeleteFunc(w.byRun[id], func(other chan struct{}) bool { return other == signal })
		if len(w.byRun[id]) == 0 {
			delete(w.byRun, id)
		}
	}
}

func (w *watchers) notify(runs []*run.Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.byRun) == 0 {
		return
	}
	for _, r := range runs {
		for _, signal := range w.byRun[r.ID] {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
	}
}
