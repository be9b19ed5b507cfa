package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// chain runs dependent no-op steps. It ends at the start of the last, so that a
// system which stores its results in batches is not charged for the last batch.
var chain = &Workload{
	Name:  "chain",
	Setup: system.Setup{Mode: system.Chain, Jobs: 100, Slots: 100},
	Targets: []Target{
		{On: mainGridJobs, Metric: perStep, Bound: report.AtMost, Limit: 1.2},
		{
			On: mainGridJobs, Metric: perStep, Bound: report.AtMost, Limit: 0.5,
			Times: systems{system.RiverPostgres, system.RiverSQLite, system.Asynq, system.Graphile},
		},
	},
	Measure: measureChain,
}

// longChain shows that a step costs no more in a workflow of 10,000.
var longChain = &Workload{
	Name: "long-chain", Long: true, Only: everyGridJob,
	Setup:   system.Setup{Mode: system.Chain, Jobs: 10_000, Slots: 100},
	Targets: []Target{{On: mainGridJobs, Metric: perStep, Bound: report.AtMost, Limit: 1.1, In: chain}},
	Measure: measureChain,
}

const perStep report.Metric = "ms a step"

func measureChain(ctx context.Context, s Subject) ([]report.Figure, error) {
	trace, err := s.Run(ctx, load.Load{Work: load.Chain, Jobs: s.Jobs})
	if err != nil {
		return nil, err
	}
	return []report.Figure{{Metric: perStep, Value: milliseconds(trace.Started[s.Jobs-1]) / float64(s.Jobs)}}, nil
}
