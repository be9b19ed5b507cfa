// Package leader is the one loop: inbox, engine.Step, store.Commit, and only
// then the replies and the mail.
package leader

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/store"
)

// Config is what a Leader works with.
type Config struct {
	Store *store.Store
	// LiveLimit bounds the unfinished runs of each namespace.
	LiveLimit int
	Log       *slog.Logger
}

// Leader runs one term after another. A term ends at the first failed commit,
// and the next loads the store afresh.
type Leader struct {
	cfg Config
	// born is the zero of the monotonic clock.
	born    time.Time
	current atomic.Pointer[Term]
}

// Start loads the store, and commits a first turn that begins with the given
// commands, so that they take effect before any schedule catches up.
func Start(ctx context.Context, cfg Config, first ...engine.Command) (*Leader, error) {
	l := &Leader{cfg: cfg, born: time.Now()}
	return l, l.begin(ctx, first)
}

func (l *Leader) now() engine.Now {
	now := time.Now()
	return engine.Now{Wall: now, Mono: now.Sub(l.born)}
}

func (l *Leader) begin(ctx context.Context, first []engine.Command) error {
	fence, snapshot, err := l.cfg.Store.Load(ctx)
	if err != nil {
		return err
	}
	t := newTerm(l, fence, engine.Load(l.now(), snapshot, engine.Options{LiveLimit: l.cfg.LiveLimit, Seed: rand.Uint64()}))
	if err := t.commit(ctx, first, false); err != nil {
		return err
	}
	l.current.Store(t)
	return nil
}

// Run serves until ctx ends.
func (l *Leader) Run(ctx context.Context) {
	go l.expireKeys(ctx)
	for {
		t := l.current.Load()
		err := t.serve(ctx)
		t.end(err)
		for pause := 10 * time.Millisecond; err != nil; pause = min(2*pause, time.Second) {
			if ctx.Err() != nil {
				return
			}
			l.cfg.Log.Error("scheduling is stopped until the database can be loaded again", "error", err)
			select {
			case <-time.After(pause):
				err = l.begin(ctx, nil)
			case <-ctx.Done():
			}
		}
		l.cfg.Log.Info("scheduling has resumed")
	}
}

func (l *Leader) expireKeys(ctx context.Context) {
	for tick := time.Tick(time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			if err := l.cfg.Store.ExpireKeys(ctx, now); err != nil && ctx.Err() == nil {
				l.cfg.Log.Warn("could not remove expired idempotency keys", "error", err)
			}
		}
	}
}

// Term returns the current term. If that has ended, its methods say why.
func (l *Leader) Term() *Term { return l.current.Load() }

func unavailable(cause error) error {
	return refusal.Unavailable.Errorf("the server is not scheduling at the moment: %v", cause)
}
