package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// process runs a program for each job, 8 at a time. Only GridJob and Airflow capture its logs.
var process = &Workload{
	Name:    "process",
	Setup:   system.Setup{Mode: system.Process, Jobs: 2000, Slots: 8},
	Targets: []Target{{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 0.75, Times: systems{system.Exec}}},
	Measure: func(ctx context.Context, s Subject) ([]report.Figure, error) {
		l := bulkLoad(s.Jobs)
		l.Work = load.Process
		return throughput(ctx, s, l)
	},
}
