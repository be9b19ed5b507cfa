package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/report"
)

// crowd is bulk over 5,000 workers in 100 tag groups, each with a stream of its own.
var crowd = &Workload{
	Name: "crowd", Long: true, Only: everyGridJob,
	Setup:   bulk.Setup,
	Targets: []Target{{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 0.5, In: bulk}},
	Measure: measureCrowd,
}

func measureCrowd(ctx context.Context, s Subject) ([]report.Figure, error) {
	if err := s.gridJob().Crowd(ctx, scaled(5000, s.Scale), scaled(100, s.Scale)); err != nil {
		return nil, err
	}
	return measureBulk(ctx, s)
}
