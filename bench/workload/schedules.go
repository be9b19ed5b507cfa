package workload

import (
	"context"
	"slices"

	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// burst has 100,000 schedules fall due at one instant.
var burst = &Workload{
	Name: "burst", Long: true, Only: everyGridJob,
	Setup:   system.Setup{Mode: system.Bulk, Jobs: 100_000, Slots: bulkSlots},
	Targets: []Target{{On: mainGridJobs, Metric: lastStart, Bound: report.AtMost, Limit: 5000}},
	Measure: measureSchedules,
}

// lateness has 1,000 fall due at one instant.
var lateness = &Workload{
	Name: "lateness", Long: true, Only: everyGridJob,
	Setup:   system.Setup{Mode: system.Bulk, Jobs: 1000, Slots: bulkSlots},
	Targets: []Target{{On: mainGridJobs, Metric: p99, Bound: report.Under, Limit: 50}},
	Measure: measureSchedules,
}

const lastStart report.Metric = "ms to the last start"

func measureSchedules(ctx context.Context, s Subject) ([]report.Figure, error) {
	trace, err := s.gridJob().Fire(ctx, s.Jobs)
	if err != nil {
		return nil, err
	}
	return append(percentiles(trace), report.Figure{Metric: lastStart, Value: milliseconds(slices.Max(trace.Waits()))}), nil
}
