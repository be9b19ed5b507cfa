package workload

import (
	"context"
	"os"
	"time"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/bench/machine"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
	"github.com/gridjob/gridjob/internal/testbed"
)

// latency times lone jobs on an idle system, and then what that readiness costs with no jobs at all.
var latency = &Workload{
	Name:  "latency",
	Setup: system.Setup{Mode: system.Latency, Jobs: 300, Slots: 100},
	Targets: []Target{
		{On: mainGridJobs, Metric: p50, Bound: report.AtMost, Limit: 0.5, Times: systems{system.RiverPostgres}},
		{On: mainGridJobs, Metric: p50, Bound: report.Under, Limit: 1, Times: systems{system.Asynq}},
		{On: mainGridJobs, Metric: idleCPU, Bound: report.Under, Limit: 1},
	},
	Measure: measureLatency,
}

const idleCPU report.Metric = "idle CPU, % of a core"

func measureLatency(ctx context.Context, s Subject) ([]report.Figure, error) {
	// 300 jobs are 20 ms apart. A slow system has fewer in the same time, so that it too is idle in between.
	const span = 6 * time.Second
	gap := time.Duration(float64(span) * s.Scale / float64(s.Jobs))
	trace, err := s.Run(ctx, load.Load{Work: load.Noop, Jobs: s.Jobs, Batch: 1, Submitters: 1, Gap: gap})
	if err != nil {
		return nil, err
	}
	// The parent has started the database, the servers and this process, and nothing else that works.
	everything, err := testbed.PID(os.Getppid()).Descendants()
	if err != nil {
		return nil, err
	}
	return append(percentiles(trace), report.Figure{Metric: idleCPU, Value: machine.Busy(everything, 2*time.Second)}), nil
}
