// Package jobs is what users do with job definitions.
package jobs

import (
	"context"
	"math"

	"github.com/gridjob/gridjob/internal/auth"
	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/jobfile"
	"github.com/gridjob/gridjob/internal/leader"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/store"
)

// Service reads current jobs from the leader, and their past from the store.
type Service struct {
	Leader   *leader.Leader
	Store    *store.Store
	Webhooks *auth.Webhooks
}

// Get returns one job.
func (s *Service) Get(ctx context.Context, key job.Key) (engine.JobView, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) (engine.JobView, error) { return e.Job(key) })
}

// List returns up to most of a namespace's jobs whose names sort after the given one.
func (s *Service) List(ctx context.Context, namespace, after string, most int) ([]engine.JobView, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) ([]engine.JobView, error) {
		return e.Jobs(namespace, after, most), nil
	})
}

// Steer pauses, resumes or deletes a job.
func (s *Service) Steer(ctx context.Context, key job.Key, verb engine.Verb) error {
	return s.Leader.Term().Do(ctx, &engine.SteerJob{Key: key, Verb: verb})
}

// Versions returns up to most of a job's versions below the given one, or from
// the newest if that is 0. They outlast the job's deletion.
func (s *Service) Versions(ctx context.Context, key job.Key, below int32, most int) ([]run.Version, error) {
	if below != 0 {
		return s.Store.Versions(ctx, key, below, most)
	}
	versions, err := s.Store.Versions(ctx, key, math.MaxInt32, most)
	if err == nil && len(versions) == 0 {
		_, err = s.Get(ctx, key)
	}
	return versions, err
}

// Readable returns a stored definition as YAML. One that this release cannot
// read comes back as it is stored, since JSON is YAML too.
func Readable(definition []byte) string {
	if j, err := job.Decode(definition); err == nil {
		if text, err := jobfile.Format(j); err == nil {
			return string(text)
		}
	}
	return string(definition)
}
