package machine

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/cgroup"
	"github.com/gridjob/gridjob/internal/job"
)

// TestMain lets the test binary say what it detects: the capacity, and whether any memory is in use.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "detect" {
		fmt.Print(Capacity(nil, ""), " ", Meter()().Memory > 0)
		return
	}
	m.Run()
}

func TestCapacity(t *testing.T) {
	got := Capacity(job.Resources{job.CPU: 64_000, "gpu": 2000}, t.TempDir())
	if len(got) != 4 || got[job.CPU] != 64_000 || got["gpu"] != 2000 || got[job.Memory] <= 0 || got[job.Disk] <= 0 {
		t.Errorf("got %v, want the given cpu and gpu, and some memory and disk", got)
	}
}

func TestCapacityInACgroup(t *testing.T) {
	g, err := cgroup.Claim().New(job.Resources{job.CPU: 750, job.Memory: 256 << 20})
	if err != nil {
		t.Skipf("no cgroup can be made here: %v", err)
	}
	const join = `for members; do echo 0 > "$members"; done; exec "$0" detect`
	said, err := exec.CommandContext(t.Context(), "sh", append([]string{"-c", join, os.Args[0]}, g.Entry.Members...)...).Output()
	if want := "cpu=0.75, memory=256Mi true"; string(said) != want {
		t.Errorf("got %q (%v), want %q", said, err, want)
	}
	if err := g.Remove(); err != nil {
		t.Error(err)
	}
}

func TestCapacityUnderAffinity(t *testing.T) {
	said, err := exec.CommandContext(t.Context(), "taskset", "-c", "0", os.Args[0], "detect").Output()
	if err != nil || enclosing().CPU > 0 {
		t.Skipf("this needs taskset, processor 0 and no CPU quota: %v", err)
	}
	if !strings.HasPrefix(string(said), "cpu=1,") {
		t.Errorf("got %q, want one processor", said)
	}
}

func TestCPULoad(t *testing.T) {
	samples := []string{
		"cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 10 0 10 80 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0 0 0\nintr 1\n",
		"cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 30 0 15 150 5 0 0 0 0 0\ncpu1 99 0 0 0 0 0 0 0 0 0\nintr 1\n",
	}
	load := rate(func() (busy, all float64) {
		stat := samples[0]
		samples = samples[1:]
		return cpuTicks(stat, func(cpu int) bool { return cpu == 0 })
	})
	if got := load(); got != 0.25 {
		t.Errorf("the load is %v, want 0.25", got)
	}
}
