package workload

import (
	"cmp"

	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

type systems = []*system.System

var (
	everyGridJob = systems{system.GridJobSQLite, system.GridJobPostgres, system.GridJobMariaDB}
	// mainGridJobs are those that most targets are set for.
	mainGridJobs = systems{system.GridJobSQLite, system.GridJobPostgres}
)

// Target is what one of a workload's figures should come to, on each of some systems.
type Target struct {
	On     systems
	Metric report.Metric
	Bound  report.Bound
	Limit  float64
	// Times, when set, makes Limit a ratio to the best of these systems.
	Times systems
	// In, when set, makes Limit a ratio to a figure of that workload: of Times, or else of the same system.
	In *Workload
}

// ReportTargets returns the workload's targets, one for each system.
func (w *Workload) ReportTargets() (all []report.Target) {
	for _, t := range w.Targets {
		for _, on := range t.On {
			target := report.Target{Of: report.Pair{Workload: w.Name, System: on.Name}, Metric: t.Metric, Bound: t.Bound, Limit: t.Limit}
			rivals := t.Times
			if rivals == nil && t.In != nil {
				rivals = systems{on}
			}
			for _, rival := range rivals {
				target.Against = append(target.Against, report.Pair{Workload: cmp.Or(t.In, w).Name, System: rival.Name})
			}
			all = append(all, target)
		}
	}
	return all
}
