package engine

import (
	"time"

	"github.com/gridjob/gridjob/internal/run"
)

// dormant stands in for the record of a plain run in a backlog, at a fifth of
// its size. Such a run is reached only through Engine.run and class.first,
// which make the record again.
type dormant struct {
	id        run.ID
	createdAt int64
	createdBy string
	params    []byte
}

// doze drops the record of a run that waits behind others, if dormant can say all that is in it.
func (r *entry) doze() {
	if r.class == nil || r.class.ready.Len() == 1 || r.extra != nil || r.Flow != nil || r.Claims != nil ||
		r.Attempt > 0 || r.Version == 0 || r.Reason != "" || !r.NotBefore.IsZero() || !r.ScheduledAt.Equal(r.CreatedAt) {
		return
	}
	if r.job.lastSubmitter != r.CreatedBy {
		r.job.lastSubmitter = r.CreatedBy
	}
	r.dormant, r.Run = &dormant{r.ID, r.CreatedAt.UnixMicro(), r.job.lastSubmitter, r.Params}, nil
}

func (r *entry) wake() *entry {
	if r != nil && r.dormant != nil {
		d, at := r.dormant, time.UnixMicro(r.dormant.createdAt).UTC()
		r.dormant, r.Run = nil, &run.Run{
			ID: d.id, Job: r.job.Key, Version: r.plan.Version, State: run.Pending, CreatedBy: d.createdBy, CreatedAt: at, ScheduledAt: at, Params: d.params,
		}
	}
	return r
}

// run returns an unfinished run, or nil.
func (e *Engine) run(id run.ID) *entry { return e.runs[id].wake() }

// first returns the class's first ready run. There must be one.
func (c *class) first() *entry {
	r, _ := c.ready.First()
	return r.wake()
}
