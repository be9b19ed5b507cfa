package workload

import (
	"context"
	"time"

	"github.com/gridjob/gridjob/bench/machine"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// start reports how soon a new server was ready, and its memory once it has run a job and is idle.
var start = &Workload{
	Name:  "start",
	Setup: system.Setup{Mode: system.Start, Jobs: 1, Slots: 1},
	Targets: []Target{
		{On: systems{system.GridJobSQLite}, Metric: readyIn, Bound: report.Under, Limit: 300},
		{On: systems{system.GridJobSQLite}, Metric: idleMemory, Bound: report.Under, Limit: 60},
	},
	Measure: func(_ context.Context, s Subject) ([]report.Figure, error) {
		time.Sleep(time.Second)
		memory, err := s.serverMemory()
		return []report.Figure{{Metric: readyIn, Value: milliseconds(s.ReadyIn)}, {Metric: idleMemory, Value: memory / megabyte}}, err
	},
}

const (
	readyIn    report.Metric = "ms to ready"
	idleMemory report.Metric = "idle MB"
)

const megabyte = 1e6

// serverMemory returns the bytes that the system's own processes hold.
func (s Subject) serverMemory() (float64, error) {
	pids, err := machine.Family(s.Servers...)
	if err != nil {
		return 0, err
	}
	size, err := machine.Memory(pids)
	return float64(size), err
}
