package cgroup

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type files map[string]string

func (f files) writeTo(t *testing.T, dir string) string {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func (f files) check(t *testing.T, dir string) {
	t.Helper()
	for name, want := range f {
		if got := readText(filepath.Join(dir, name)); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func everywhere(n node) nodes { return nodes{cpu: n, memory: n, pids: n, cpuacct: n} }

func TestLocate(t *testing.T) {
	const v2 = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		membership, mountinfo string
		want                  nodes
	}{
		"v2":                    {"0::/a/b.service\n", v2, everywhere(node{"/sys/fs/cgroup/a/b.service", "/sys/fs/cgroup", true})},
		"v2 in a namespace":     {"0::/\n", v2, everywhere(node{"/sys/fs/cgroup", "/sys/fs/cgroup", true})},
		"outside the namespace": {"0::/../a\n", v2, nodes{}},
		"none":                  {"", "", nodes{}},
		"v1 in a container, beside v2": {
			"3:cpu,cpuacct:/docker/1\n2:memory:/elsewhere\n0::/x\n",
			`1 0 0:1 /docker/1 /c\040g rw - cgroup cgroup rw,cpu,cpuacct` + "\n2 0 0:2 /docker/1 /m rw - cgroup cgroup rw,memory\n" + v2,
			nodes{cpu: {"/c g", "/c g", false}, cpuacct: {"/c g", "/c g", false}, pids: {"/sys/fs/cgroup/x", "/sys/fs/cgroup", true}},
		},
	} {
		if got := locate(c.membership, c.mountinfo); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestContainer(t *testing.T) {
	for v2, tree := range map[bool]files{
		true: {
			"a/cpu.max": "150000 100000\n", "a/b/cpu.max": "max 100000\n", "a/cpu.stat": "usage_usec 2000000\n",
			"a/memory.max": "1000\n", "a/b/memory.max": "2000\n", "a/memory.current": "700\n", "a/memory.stat": "anon 1\ninactive_file 200\n",
		},
		false: {
			"a/cpu.cfs_quota_us": "75000\n", "a/cpu.cfs_period_us": "50000\n", "a/cpuacct.usage": "2000000000\n",
			"a/b/cpu.cfs_quota_us": "-1\n", "a/b/cpu.cfs_period_us": "100000\n", "a/b/memory.limit_in_bytes": "9223372036854771712\n",
			"a/memory.limit_in_bytes": "1000\n", "a/memory.usage_in_bytes": "700\n", "a/memory.stat": "inactive_file 1\ntotal_inactive_file 200\n",
		},
	} {
		mount := tree.writeTo(t, t.TempDir())
		c := everywhere(node{mount + "/a/b", mount, v2}).container()
		if c.CPU != 1500 || c.Memory != 1000 || c.CPUTime() != 2*time.Second || c.MemoryInUse() != 500 {
			t.Errorf("v2 %v: got %+v, with %s and %d bytes used", v2, c, c.CPUTime(), c.MemoryInUse())
		}
		if c := everywhere(node{mount + "/a/b", mount + "/a/b", v2}).container(); c.CPU != 0 {
			t.Errorf("v2 %v: a group with no quota has the limit %d", v2, c.CPU)
		}
	}
}

func TestOfferOnV2(t *testing.T) {
	self := strconv.Itoa(os.Getpid())
	for name, c := range map[string]struct {
		changes, want files
		refusal       string
	}{
		"alone":         {want: files{leaf + "/cgroup.procs": self, "cgroup.subtree_control": "+memory"}},
		"already on":    {changes: files{"cgroup.subtree_control": "cpu memory\n"}, want: files{leaf + "/cgroup.procs": ""}},
		"shared":        {changes: files{"cgroup.procs": self + "\n1\n"}, refusal: "other processes share"},
		"not delegated": {changes: files{"cgroup.controllers": "pids\n"}, refusal: "the memory controller is not delegated"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := files{"cgroup.type": "domain\n", "cgroup.controllers": "cpu memory\n", "cgroup.procs": self + "\n"}.writeTo(t, t.TempDir())
			err := node{c.changes.writeTo(t, dir), dir, true}.offer(memory)
			if c.refusal == "" {
				must(t, err)
			} else if c.want = (files{leaf + "/cgroup.procs": "", "cgroup.subtree_control": ""}); err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
			c.want.check(t, dir)
		})
	}
}

func TestGroupFilesOnV2(t *testing.T) {
	dir := files{"cgroup.subtree_control": "cpu memory pids\n", "cpu.max": "200000 100000\n"}.writeTo(t, t.TempDir())
	p := everywhere(node{dir, dir, true}).claim()
	for thousandths, want := range map[int64]string{500: "50000 100000", 1: "1000 1000000", 8000: "200000 100000"} {
		g, err := p.New(job.Resources{job.CPU: thousandths})
		must(t, err)
		files{"cpu.max": want}.check(t, g.nodes[cpu].dir)
	}

	g, err := p.New(job.Resources{job.Processes: 5 * job.Whole, "gpu": 1})
	must(t, err)
	n := g.nodes[memory]
	if e := g.Entry; len(e.Members) != 1 || e.Members[0] != n.path("cgroup.procs") || e.PidsFile != n.path("pids.max") || e.Pids != 5 {
		t.Errorf("the entry is %+v", e)
	}
	if n.limitMemory(64, true) == nil {
		t.Error("memory was limited, though swap cannot be")
	}
	files{
		"memory.swap.max": "max", "memory.events": "oom 2\noom_kill 1\n", "pids.events": "max 0\n",
		"memory.peak": "60\n", "cpu.stat": "usage_usec 7\n",
	}.writeTo(t, n.dir)
	must(t, n.limitMemory(64, true))
	files{"memory.max": "64", "memory.swap.max": "0"}.check(t, n.dir)
	if want := (run.Usage{PeakMemory: 60, CPUTime: 7 * time.Microsecond}); !g.OutOfMemory() || g.OutOfProcesses() || g.Usage() != want {
		t.Errorf("out of memory %v, out of processes %v, usage %+v", g.OutOfMemory(), g.OutOfProcesses(), g.Usage())
	}
}

// A v2 hierarchy takes members and counts their time even where v1 has all the controllers.
func TestRealV2Group(t *testing.T) {
	_, path, _ := strings.Cut(readText("/proc/self/cgroup"), "0::")
	p := nodes{cpuacct: locate("0::"+path, readText("/proc/self/mountinfo"))[cpuacct]}.claim()
	if why := p.refused[cpuacct]; why != nil {
		t.Skipf("no v2 group can be made here: %v", why)
	}
	g, err := p.New(nil)
	must(t, err)
	t.Cleanup(func() { must(t, g.Remove()) })
	n := g.nodes[cpuacct]
	must(t, os.Mkdir(n.path("nested"), 0o755))

	member := exec.CommandContext(t.Context(), "sh", "-c", `echo 0 > "$0" && /bin/echo && exec sleep 60`, g.Entry.Members[0])
	joined, err := member.StdoutPipe()
	must(t, err)
	must(t, member.Start())
	_, err = joined.Read(make([]byte, 1))
	must(t, err)
	if g.Usage().CPUTime <= 0 {
		t.Error("no CPU time was counted")
	}
	must(t, p.Patterns()[0].RemoveAll())
	if err := member.Wait(); err == nil || !strings.Contains(err.Error(), "killed") || n.has("") {
		t.Errorf("the member ended with %v, and the group's existence is %v", err, n.has(""))
	}
}
