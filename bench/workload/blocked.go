package workload

import (
	"context"
	"errors"

	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// blocked is latency behind 1,000,000 runs that no worker fits, and 100,000 rate keys that each hold a run back.
var blocked = &Workload{
	Name: "blocked", Long: true, Only: everyGridJob,
	Setup:   latency.Setup,
	Targets: []Target{{On: mainGridJobs, Metric: p50, Bound: report.AtMost, Limit: 2, In: latency}},
	Measure: measureBlocked,
}

func measureBlocked(ctx context.Context, s Subject) ([]report.Figure, error) {
	err := errors.Join(
		s.gridJob().Pile(ctx, "unfit", system.NoWorker, scaled(1_000_000, s.Scale)),
		s.gridJob().Pile(ctx, "limited", system.OverLimit, 2*scaled(100_000, s.Scale)),
	)
	if err != nil {
		return nil, err
	}
	return measureLatency(ctx, s)
}
