package logship

import (
	"log/slog"
	"sync"
	"time"
)

// warning logs a fault at most once a minute, since it may recur at every write.
type warning struct {
	log     *slog.Logger
	message string

	mu   sync.Mutex
	last time.Time
}

func (w *warning) report(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.last) >= time.Minute {
		w.last = time.Now()
		w.log.Warn(w.message, "error", err)
	}
}
