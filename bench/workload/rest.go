package workload

import (
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
)

// rest is single over plain HTTP/1.1 with JSON, where no client merges the calls.
var rest = &Workload{
	Name:    "rest",
	Setup:   system.Setup{Mode: system.REST, Jobs: 10_000, Slots: bulkSlots},
	Targets: []Target{{On: mainGridJobs, Metric: jobsPerSecond, Bound: report.AtLeast, Limit: 2, Times: systems{system.RiverPostgres}, In: single}},
	Measure: measureSingle,
}
