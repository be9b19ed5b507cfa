package sim_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/sim"
)

const quickSeeds = 200

var (
	first = flag.Uint64("seed", 1, "the first seed to simulate")
	seeds = flag.Uint64("seeds", quickSeeds, "how many seeds to simulate")
	trace = flag.Bool("trace", false, "print everything that happens")
)

// TestSeeds stops at the first seed that fails. For a long run, with the totals and marks:
//
//	go test ./internal/sim -run TestSeeds -v -timeout 0 -seed 1000 -seeds 50000
func TestSeeds(t *testing.T) {
	var total sim.Report
	marks := map[string]int{}
	for seed := *first; seed < *first+*seeds; seed++ {
		report := simulate(t, seed)
		total.Simulated += report.Simulated
		total.Turns, total.Runs, total.Faults = total.Turns+report.Turns, total.Runs+report.Runs, total.Faults+report.Faults
		for name, n := range report.Marks {
			marks[name] += n
		}
	}
	t.Logf("%d seeds: %s simulated, %d turns, %d runs, %d faults", *seeds, total.Simulated.Round(time.Minute), total.Turns, total.Runs, total.Faults)
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		if t.Logf("%9d  %s", marks[name], name); marks[name] == 0 && *seeds >= quickSeeds {
			t.Errorf("no seed reached %q", name)
		}
	}
}

func simulate(t *testing.T, seed uint64) (report sim.Report) {
	t.Helper()
	if *trace {
		report = sim.Run(seed, os.Stdout)
	} else {
		report = sim.Run(seed, nil)
	}
	if report.Failure != nil {
		t.Fatalf("seed %d %v\nreplay it with: go test ./internal/sim -run TestSeeds -seed %d -seeds 1 -trace", seed, report.Failure, seed)
	}
	return report
}

// Go orders each map afresh, so this also shows that the engine depends on no map's order.
func TestASeedRepeatsItsHistory(t *testing.T) {
	histories := map[uint64]bool{}
	for seed := *first; seed <= *first+*seeds/10; seed++ {
		once, again := simulate(t, seed), simulate(t, seed)
		if once.History != again.History || once.Turns != again.Turns {
			t.Fatalf("seed %d gave two histories; compare two runs of: go test ./internal/sim -v -run TestSeeds -seed %d -seeds 1 -trace", seed, seed)
		}
		if histories[once.History] {
			t.Fatalf("seed %d has the history of an earlier one", seed)
		}
		histories[once.History] = true
	}
}
