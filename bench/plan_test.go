package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/bench/system"
)

func withoutTemporal(s *system.System) error {
	if s == system.Temporal {
		return errors.New("install it")
	}
	return nil
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		workloads, systems string
		round              int
		want               string
	}{
		{"process", "", 1, "process/gridjob-sqlite process/gridjob-postgres process/exec"},
		{"process", "", 2, "process/gridjob-postgres process/exec process/gridjob-sqlite"},
		{"slow-commit", "", 1, "bulk/gridjob-postgres slow-commit/gridjob-postgres"},
		{"rest", "river-postgres,gridjob-sqlite", 1, "single/river-postgres rest/gridjob-sqlite"},
		{"", "exec", 1, "process/exec"},
		{"start,soak", "temporal,airflow", 1, "start/airflow temporal: install it"},
		{"start", "temporal", 1, "none of those systems can run those workloads\ntemporal: install it"},
		{"blk", "", 1, `unknown workload "blk"`},
	} {
		var got []string
		p, err := newPlan(c.workloads, c.systems, withoutTemporal)
		if err != nil {
			if !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("%+v: %v", c, err)
			}
			continue
		}
		for _, trial := range p.round(c.round) {
			got = append(got, trial.workload.Name+"/"+trial.system.Name)
		}
		if got := strings.Join(append(got, p.skipped...), " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
