// Package fleet is what operators do with workers, and what workers ask for
// outside their streams.
package fleet

import (
	"context"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/leader"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/store"
)

// Service works through the leader; only logs bypass it.
type Service struct {
	Leader *leader.Leader
	Store  *store.Store
	Logs   *logs.Store
}

// List returns every worker, by name.
func (s *Service) List(ctx context.Context) ([]engine.WorkerView, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) ([]engine.WorkerView, error) { return e.Workers(), nil })
}

// Get returns one worker.
func (s *Service) Get(ctx context.Context, name string) (engine.WorkerView, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) (engine.WorkerView, error) { return e.Worker(name) })
}

// Steer tags, drains, disables or enables a worker, and returns it as it then stands.
func (s *Service) Steer(ctx context.Context, c *engine.SteerWorker) (engine.WorkerView, error) {
	if err := c.Tags.Check(); err != nil {
		return engine.WorkerView{}, refusal.Invalid.Wrap(err)
	}
	if err := s.Leader.Term().Do(ctx, c); err != nil {
		return engine.WorkerView{}, err
	}
	return s.Get(ctx, c.Name)
}

// AppendLogs stores attempts' output.
func (s *Service) AppendLogs(ctx context.Context, chunks []logs.Chunk) error {
	if err := s.Store.RoomForLogs(); err != nil {
		return err
	}
	return s.Logs.Append(ctx, chunks)
}

// SaveCheckpoint stores what a run's next attempt will be given.
func (s *Service) SaveCheckpoint(ctx context.Context, c *engine.SaveCheckpoint) error {
	if err := limit.Bytes("a checkpoint", len(c.Checkpoint), limit.Checkpoint); err != nil {
		return refusal.Invalid.Wrap(err)
	}
	return s.Leader.Term().Do(ctx, c)
}

// EndSession settles the attempts of a worker that has gone.
func (s *Service) EndSession(ctx context.Context, c *engine.EndSession) error {
	return s.Leader.Term().Do(ctx, c)
}
