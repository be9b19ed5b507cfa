package jobs

import (
	"context"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/leader"
)

// Explain says what a job is doing, or what keeps it from doing anything.
func (s *Service) Explain(ctx context.Context, key job.Key) (*engine.Explanation, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) (*engine.Explanation, error) { return e.ExplainJob(key) })
}
