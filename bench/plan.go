package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gridjob/gridjob/bench/report"
	"github.com/gridjob/gridjob/bench/system"
	"github.com/gridjob/gridjob/bench/workload"
	"github.com/gridjob/gridjob/internal/suggest"
	"github.com/gridjob/gridjob/internal/wire"
)

// trial is a workload on a system.
type trial struct {
	workload *workload.Workload
	system   *system.System
}

func (t trial) pair() report.Pair {
	return report.Pair{Workload: t.workload.Name, System: t.system.Name}
}

// plan is what one round measures.
type plan struct {
	// groups holds the trials of each workload.
	groups  [][]trial
	targets []report.Target
	skipped []string
}

// newPlan takes the chosen workloads on the chosen systems, and whatever else
// of those systems the workloads' targets are ratios to. With no systems chosen
// it takes just what the targets name.
func newPlan(workloadList, systemList string, missing func(*system.System) error) (*plan, error) {
	workloads, workloadErr := choose("workload", workloadList, workload.All, workloadName)
	systems, systemErr := choose("system", systemList, system.All, systemName)
	if err := errors.Join(workloadErr, systemErr); err != nil {
		return nil, err
	}
	if workloadList == "" {
		workloads = slices.DeleteFunc(workloads, func(w *workload.Workload) bool { return w.Long })
	}
	p := new(plan)
	named := map[report.Pair]bool{}
	for _, w := range workloads {
		for _, t := range w.ReportTargets() {
			if slices.Contains(wire.Map(systems, systemName), t.Of.System) {
				p.targets = append(p.targets, t)
				for _, pair := range t.Pairs() {
					named[pair] = true
				}
			}
		}
	}
	for _, w := range workload.All {
		var group []trial
		for _, s := range systems {
			t := trial{w, s}
			if wanted := named[t.pair()] || systemList != "" && slices.Contains(workloads, w); !wanted || !w.Applies(s) {
				continue
			}
			if err := missing(s); err == nil {
				group = append(group, t)
			} else if why := fmt.Sprintf("%s: %v", s.Name, err); !slices.Contains(p.skipped, why) {
				p.skipped = append(p.skipped, why)
			}
		}
		if group != nil {
			p.groups = append(p.groups, group)
		}
	}
	if p.groups == nil {
		return nil, errors.New(strings.Join(append([]string{"none of those systems can run those workloads"}, p.skipped...), "\n"))
	}
	return p, nil
}

// round returns the trials of a round, counted from 1. A workload's systems run
// side by side, and each round begins with another of them.
func (p *plan) round(n int) (trials []trial) {
	for _, group := range p.groups {
		first := (n - 1) % len(group)
		trials = slices.Concat(trials, group[first:], group[:first])
	}
	return trials
}

func workloadName(w *workload.Workload) string { return w.Name }
func systemName(s *system.System) string       { return s.Name }

func choices[T any](all []T, name func(T) string) string {
	return strings.Join(wire.Map(all, name), ", ") + "; or all"
}

// choose returns the items that a comma-separated list names, or all of them.
func choose[T any](kind, list string, all []T, name func(T) string) ([]T, error) {
	if list == "" || list == "all" {
		return slices.Clone(all), nil
	}
	known, given := wire.Map(all, name), strings.Split(list, ",")
	for _, item := range given {
		if !slices.Contains(known, item) {
			return nil, fmt.Errorf("unknown %s %q%s: choose from %s", kind, item, suggest.Hint(item, known), choices(all, name))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(given, name(item)) }), nil
}
