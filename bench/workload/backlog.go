package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// backlog weighs the server before and after it takes 1,000,000 runs that no worker may start.
var backlog = &Workload{
	Name: "backlog", Long: true, Only: everyGridJob,
	Setup:   system.Setup{Mode: system.Bulk, Jobs: 1_000_000, Slots: bulkSlots},
	Targets: []Target{{On: mainGridJobs, Metric: bytesPerRun, Bound: report.Under, Limit: 500}},
	Measure: measureBacklog,
}

const bytesPerRun report.Metric = "bytes a pending run"

func measureBacklog(ctx context.Context, s Subject) ([]report.Figure, error) {
	before, err := s.serverMemory()
	if err != nil {
		return nil, err
	}
	var after float64
	err = s.gridJob().Hold(ctx, bulkLoad(s.Jobs), func() (err error) {
		after, err = s.serverMemory()
		return err
	})
	return []report.Figure{{Metric: bytesPerRun, Value: (after - before) / float64(s.Jobs)}}, err
}
