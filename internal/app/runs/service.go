// Package runs is what users do with runs: submit, read, follow and steer them.
package runs

import (
	"context"
	"errors"

	"github.com/gridjob/gridjob/internal/auth"
	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/leader"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/store"
)

// Service reads unfinished runs from the leader, and finished ones from the store.
type Service struct {
	Leader *leader.Leader
	Store  *store.Store
	Logs   *logs.Store
}

// Name is how a user names a run.
type Name struct {
	Namespace string
	ID        run.ID
}

// Steer cancels, pauses or resumes a run, and returns it as it then stands.
func (s *Service) Steer(ctx context.Context, who auth.Identity, name Name, verb engine.Verb) (*run.Run, error) {
	err := s.Leader.Term().Do(ctx, &engine.SteerRun{Namespace: name.Namespace, ID: name.ID, Verb: verb, By: who.Name})
	ended := errors.Is(err, engine.ErrNotLive)
	if err != nil && !ended {
		return nil, err
	}
	r, err := s.Get(ctx, name)
	if err == nil && ended && (verb != engine.Cancel || r.State != run.Cancelled) {
		return nil, refusal.WrongState.Errorf("run %s has already ended: it is %s", r.ID, r.State)
	}
	return r, err
}

// Delete removes a finished run and its logs.
func (s *Service) Delete(ctx context.Context, name Name) error {
	r, err := s.Get(ctx, name)
	if err != nil {
		return err
	}
	if !r.State.Final() {
		return refusal.WrongState.Errorf("run %s is %s, and only a finished run can be deleted; cancel it first", r.ID, r.State)
	}
	// Logs go first, so that a failure in between leaves a run to delete again.
	if err := s.Logs.Delete(ctx, r.ID); err != nil {
		return err
	}
	return s.Store.Forget(ctx, r.ID)
}
