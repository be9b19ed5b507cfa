package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// single submits one job a call, from 64 submitters, through each system's client library.
var single = &Workload{
	Name:    "single",
	Setup:   system.Setup{Mode: system.Single, Jobs: 30_000, Slots: bulkSlots},
	Targets: []Target{{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 2, Times: systems{system.Asynq}}},
	Measure: measureSingle,
}

func measureSingle(ctx context.Context, s Subject) ([]report.Figure, error) {
	return throughput(ctx, s, load.Load{Work: load.Noop, Jobs: s.Jobs, Batch: 1, Submitters: 64})
}
