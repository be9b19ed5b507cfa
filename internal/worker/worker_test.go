package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"

	"github.com/gridjob/gridjob/internal/dial"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testhub"
	"github.com/gridjob/gridjob/internal/wire"
	"github.com/gridjob/gridjob/internal/worker"
)

// TestMain lets the test binary stand in for a supervisor.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], []string{"supervise"}) {
		m.Run()
	} else if err := worker.Supervise(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestWorkerResources(t *testing.T) {
	t.Parallel()
	r, stopped := rig{testhub.New(t), t}, make(chan error)
	go func() {
		stopped <- worker.Run(t.Context(), context.Background(), worker.Config{
			Dial: dial.Config{URL: r.URL, Token: "unchecked"}, Supervisor: []string{os.Args[0], "supervise"}, Log: slog.New(slog.DiscardHandler),
			Spec: run.WorkerSpec{Name: "w", Slots: 4, Resources: job.Resources{"gpu": 2000}, Weight: 3, ReservedSlots: 2, ReservedPriority: 5},
		})
	}()
	t.Cleanup(func() { r.check(<-stopped) })

	var spec run.WorkerSpec
	r.Await("a sample of the load", func(h *testhub.Heard) bool {
		spec = h.Spec
		return len(h.Loads) > 0 && h.Loads[0].Memory > 0
	})
	if !slices.Equal(spec.Resources.Names(), []job.Resource{job.CPU, job.Disk, "gpu", job.Memory}) ||
		spec.Weight != 3 || spec.ReservedSlots != 2 || spec.ReservedPriority != 5 {
		t.Errorf("the spec is %+v", spec)
	}

	action, want := job.Action{Run: `test -d "$GRIDJOB_SCRATCH"`}, ""
	if slices.Contains(spec.Enforces, job.EnforcesUser) && slices.Contains(spec.Enforces, job.EnforcesNetwork) {
		action.User, action.Network, want = "nobody", job.NoNetwork, "nobody\nno routes\n"
		action.Run += "; id -un; grep -qv ^Iface /proc/net/route || echo no routes"
	}
	m := testhub.Assignment(job.CanProcess, action)
	m.Resources = wire.Amounts(job.Resources{job.Disk: 1 << 20, "gpu": 1000})
	id := r.Assign(m)
	if result := r.Result(id); result.Outcome != run.OutcomeSucceeded || result.Usage.PeakMemory <= 0 || result.Usage.CPUTime <= 0 || r.Log(id) != want {
		t.Errorf("got %+v and the log %q, want success with its usage, and %q", result, r.Log(id), want)
	}
}
