package workload

import (
	"context"

	"github.com/gridjob/gridjob/bench/machine"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// waits weighs a triggerer that holds 100,000 waits for files, and then a server that holds 1,000,000 timed ones too.
var waits = &Workload{
	Name: "waits", Long: true, Only: everyGridJob,
	Setup:   system.Setup{Mode: system.Bulk, Jobs: 100_000, Slots: bulkSlots, Triggerer: true},
	Targets: []Target{{On: mainGridJobs, Metric: triggererMB, Bound: report.Under, Limit: 300}},
	Measure: measureWaits,
}

const (
	triggererMB report.Metric = "triggerer MB"
	serverMB    report.Metric = "server MB"
)

func measureWaits(ctx context.Context, s Subject) ([]report.Figure, error) {
	g := s.gridJob()
	if err := g.Pile(ctx, "landing", system.OnFile(s.Dir), s.Jobs); err != nil {
		return nil, err
	}
	if err := g.AwaitWaits(ctx, s.Jobs); err != nil {
		return nil, err
	}
	if err := g.Pile(ctx, "timed", system.Timed, 10*s.Jobs); err != nil {
		return nil, err
	}
	triggerer, err := machine.Memory(s.Triggerers)
	if err != nil {
		return nil, err
	}
	server, err := s.serverMemory()
	return []report.Figure{{Metric: triggererMB, Value: float64(triggerer) / 1e6}, {Metric: serverMB, Value: server / 1e6}}, err
}
