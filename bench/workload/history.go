package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// history reads and then runs bulk on a database that already holds 10,000,000 finished runs.
var history = &Workload{
	Name: "history", Long: true, Only: everyGridJob,
	Setup: system.Setup{Mode: system.Bulk, Jobs: 10_000_000, Slots: bulkSlots, History: true},
	Targets: []Target{
		{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 0.8, In: bulk},
		{On: mainGridJobs, Metric: slowestList, Bound: report.Under, Limit: 50},
		{On: mainGridJobs, Metric: slowestFilter, Bound: report.Under, Limit: 50},
		{On: mainGridJobs, Metric: slowestShow, Bound: report.Under, Limit: 50},
	},
	Measure: measureHistory,
}

const (
	slowestList   report.Metric = "slowest list, ms"
	slowestFilter report.Metric = "slowest filter, ms"
	slowestShow   report.Metric = "slowest show, ms"
)

func measureHistory(ctx context.Context, s Subject) ([]report.Figure, error) {
	runs := s.gridJob().API.Runs
	slowest := map[report.Metric]time.Duration{}
	timed := func(metric report.Metric, read func() error) error {
		began := time.Now()
		err := read()
		slowest[metric] = max(slowest[metric], time.Since(began))
		return err
	}
	// Each read is made once, at ten depths from the newest run to the oldest.
	const depths = 10
	for depth := range depths {
		id := run.ID(s.Jobs - depth*(s.Jobs-1)/(depths-1))
		for _, f := range historyFilters {
			metric := slowestFilter
			if f.job == "" && f.states == nil {
				metric = slowestList
			}
			request := &pb.ListRunsRequest{Namespace: job.DefaultNamespace, Job: f.job, State: f.states, PageToken: (id + 1).String()}
			if err := timed(metric, func() error { _, err := runs.ListRuns(ctx, request); return err }); err != nil {
				return nil, fmt.Errorf("listing %v: %w", request, err)
			}
		}
		request := &pb.RunRequest{Namespace: job.DefaultNamespace, Id: id.String()}
		if err := timed(slowestShow, func() error { _, err := runs.GetRun(ctx, request); return err }); err != nil {
			return nil, err
		}
	}
	figures, err := throughput(ctx, s, bulkLoad(scaled(bulkJobs, s.Scale)))
	for _, metric := range []report.Metric{slowestList, slowestFilter, slowestShow} {
		figures = append(figures, report.Figure{Metric: metric, Value: milliseconds(slowest[metric])})
	}
	return figures, err
}

// historyFilters match many runs, few, only the oldest, or none.
var historyFilters = []struct {
	job    string
	states []string
}{
	{},
	{job: system.CommonJob},
	{job: system.RareJob},
	{states: []string{"succeeded"}},
	{states: []string{"failed", "timed_out"}},
	{states: []string{"cancelled"}},
	{states: []string{"running"}},
	{job: system.CommonJob, states: []string{"failed"}},
	{job: system.CommonJob, states: []string{"cancelled"}},
}
