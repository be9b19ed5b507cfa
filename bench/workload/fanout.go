package workload

import (
	"context"
	"time"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// fanOut runs one job over 100,000 items, and times the starts of lone jobs meanwhile.
var fanOut = &Workload{
	Name: "fan-out", Long: true, Only: everyGridJob,
	Setup: system.Setup{Mode: system.Bulk, Jobs: 100_000, Slots: bulkSlots},
	Targets: []Target{
		{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 0.5, In: bulk},
		{On: mainGridJobs, Metric: p99, Bound: report.Under, Limit: 100},
	},
	Measure: measureFanOut,
}

func measureFanOut(ctx context.Context, s Subject) ([]report.Figure, error) {
	var others *load.Trace
	took, err := s.gridJob().FanOut(ctx, s.Jobs, func() (err error) {
		// They span the fan-out's first two seconds.
		others, err = s.Run(ctx, load.Load{Work: load.Noop, Jobs: 200, Batch: 1, Submitters: 32, Gap: 10 * time.Millisecond})
		return err
	})
	if err != nil {
		return nil, err
	}
	return append(percentiles(others), report.Figure{Metric: jobsPerSecond, Value: float64(s.Jobs) / took.Seconds()}), nil
}
