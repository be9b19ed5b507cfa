package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// maxPids is the most that the kernel takes as a limit, and more than can exist.
const maxPids = 1 << 22

// Group holds one process tree to its limits.
type Group struct {
	// Entry is for the process that starts the tree.
	Entry Entry
	nodes nodes
}

// New makes an empty group that limits whichever of cpu, memory and processes are in limits.
func (p *Parent) New(limits job.Resources) (*Group, error) {
	g, name := &Group{nodes: nodes{}}, p.prefix+itoa(p.count.Add(1))
	for c, n := range p.usable {
		g.nodes[c] = n.child(name)
	}
	for _, n := range g.nodes.distinct() {
		if err := os.Mkdir(n.dir, 0o755); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot make a cgroup: %w", err), g.Remove())
		}
		// Moving one thread spares v1 a wait for the whole machine, and exec ends the others.
		g.Entry.Members = append(g.Entry.Members, n.path(n.either("tasks", "cgroup.procs")))
	}
	for _, r := range limits.Names() {
		err := p.Check(r)
		if err == nil {
			err = g.limit(r, limits[r])
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot limit %s: %w", r, err), g.Remove())
		}
	}
	return g, nil
}

func (g *Group) limit(r job.Resource, amount int64) error {
	switch n := g.nodes[controllerOf[r]]; r {
	case job.CPU:
		return n.limitCPU(amount)
	case job.Memory:
		return n.limitMemory(amount, hasSwap())
	case job.Processes:
		g.Entry.PidsFile, g.Entry.Pids = n.path("pids.max"), min(max(1, amount/job.Whole), maxPids)
	default:
	}
	return nil
}

func (n node) limitCPU(thousandths int64) error {
	// v1 refuses a quota above its parent's, which binds in any case.
	if above, _ := n.tightest(node.cpuLimit); above > 0 {
		thousandths = min(thousandths, above)
	}
	const leastQuota = 1000
	period := int64(100_000) // microseconds
	if thousandths*(period/job.Whole) < leastQuota {
		period *= 10
	}
	quota := itoa(thousandths * (period / job.Whole))
	if n.v2 {
		return n.write("cpu.max", quota+" "+itoa(period))
	}
	return cmp.Or(n.write("cpu.cfs_period_us", itoa(period)), n.write("cpu.cfs_quota_us", quota))
}

// limitMemory bounds memory and swap together.
func (n node) limitMemory(bytes int64, machineSwaps bool) error {
	if err := n.write(n.either("memory.limit_in_bytes", "memory.max"), itoa(bytes)); err != nil {
		return err
	}
	switch swap := n.either("memory.memsw.limit_in_bytes", "memory.swap.max"); {
	case n.has(swap):
		return n.write(swap, n.either(itoa(bytes), "0"))
	case !n.v2:
		return n.write("memory.swappiness", "0")
	case machineSwaps:
		return errors.New("the machine has swap, and the kernel does not account for it")
	}
	return nil
}

func hasSwap() bool { return strings.Count(readText("/proc/swaps"), "\n") > 1 }

// OutOfMemory reports whether the kernel has killed a member for want of memory.
func (g *Group) OutOfMemory() bool {
	n := g.nodes[memory]
	return n.field(n.either("memory.oom_control", "memory.events"), "oom_kill") > 0
}

// OutOfProcesses reports whether a member has been refused a process or a thread.
func (g *Group) OutOfProcesses() bool { return g.nodes[pids].field("pids.events", "max") > 0 }

// Usage returns what the members have used; zero for what the kernel does not count.
func (g *Group) Usage() run.Usage {
	n := g.nodes[memory]
	return run.Usage{PeakMemory: n.number(n.either("memory.max_usage_in_bytes", "memory.peak")), CPUTime: g.nodes[cpuacct].cpuTime()}
}

// Remove kills any members that are left, and deletes the group.
func (g *Group) Remove() (err error) {
	for _, n := range g.nodes.distinct() {
		err = errors.Join(err, remove(n.dir))
	}
	return err
}
