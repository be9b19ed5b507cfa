package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// bulk submits no-op jobs 1,000 at a time, while they are being worked.
var bulk = &Workload{
	Name:  "bulk",
	Setup: system.Setup{Mode: system.Bulk, Jobs: bulkJobs, Slots: bulkSlots},
	Targets: []Target{
		{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 3, Times: systems{system.RiverPostgres}},
		{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 2, Times: systems{system.Graphile}},
		{On: systems{system.GridJobSQLite}, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 10, Times: systems{system.RiverSQLite}},
		{On: systems{system.GridJobMariaDB}, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 0.5, Times: systems{system.GridJobPostgres}},
	},
	Measure: measureBulk,
}

const (
	bulkJobs  = 200_000
	bulkSlots = 2000
)

func bulkLoad(jobs int) load.Load {
	return load.Load{Work: load.Noop, Jobs: jobs, Batch: 1000, Submitters: 1}
}

func measureBulk(ctx context.Context, s Subject) ([]report.Figure, error) {
	return throughput(ctx, s, bulkLoad(s.Jobs))
}
