package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/gridjob/gridjob/bench/machine"
	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
	"github.com/gridjob/gridjob/bench/workload"
	"github.com/gridjob/gridjob/internal/testbed"
)

// orderVariable makes this program a load process. It holds an order as JSON.
const orderVariable = "BENCH_ORDER"

// order is the one measurement that a load process takes.
type order struct {
	report.Pair
	Round    int
	Scale    float64
	Site     *system.Site
	Profiler profiler
}

// findings is what a load process prints.
type findings struct {
	Figures []report.Figure
	Steal   float64
}

// obey is the life of a load process.
func obey(text string) error {
	var o order
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	workloads, workloadErr := choose("workload", o.Workload, workload.All, workloadName)
	systems, systemErr := choose("system", o.System, system.All, systemName)
	if err := errors.Join(workloadErr, systemErr); err != nil {
		return err
	}
	ctx, t := context.Background(), trial{workloads[0], systems[0]}
	client, err := t.system.Connect(ctx, o.Site)
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	if _, err := client.Run(ctx, t.workload.WarmUp()); err != nil {
		return fmt.Errorf("running a first job: %w", err)
	}
	var f findings
	measure := func() error {
		before, beforeErr := machine.ReadTicks()
		figures, err := t.workload.Measure(ctx, workload.Subject{Client: client, Site: o.Site, Scale: o.Scale})
		after, afterErr := machine.ReadTicks()
		f = findings{Figures: figures, Steal: after.StealSince(before)}
		return errors.Join(err, beforeErr, afterErr)
	}
	var hooked []testbed.PID
	if !t.system.Peer {
		hooked = o.Site.Servers
	}
	if err := o.Profiler.record(ctx, fmt.Sprintf("%s.%s.%d", o.Workload, o.System, o.Round), hooked, measure); err != nil {
		return err
	}
	if err := client.Verify(ctx); err != nil {
		return fmt.Errorf("verifying: %w", err)
	}
	return json.NewEncoder(os.Stdout).Encode(f)
}
