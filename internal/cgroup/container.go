package cgroup

import (
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/job"
)

// Container is the tightest limits on a process, and the groups that set them.
type Container struct {
	// CPU is in thousandths of a processor and Memory in bytes. Zero is no limit.
	CPU, Memory int64

	clock, memory node
}

// Enclosing returns the limits on this process.
func Enclosing() Container { return own().container() }

func (ns nodes) container() (c Container) {
	var quota node
	c.CPU, quota = ns[cpu].tightest(node.cpuLimit)
	c.Memory, c.memory = ns[memory].tightest(node.memoryLimit)
	// In v1, time may be counted in another hierarchy, which usually has the same shape.
	c.clock = ns[cpuacct]
	for _, n := range c.clock.lineage() {
		if strings.TrimPrefix(n.dir, n.mount) == strings.TrimPrefix(quota.dir, quota.mount) {
			c.clock = n
		}
	}
	return c
}

// tightest returns the least limit on n or above it. Of equals it takes the
// highest group, which counts the use of all that share the limit.
func (n node) tightest(limitOf func(node) int64) (least int64, at node) {
	for _, n := range n.lineage() {
		if limit := limitOf(n); limit > 0 && (least == 0 || limit <= least) {
			least, at = limit, n
		}
	}
	return least, at
}

func (n node) cpuLimit() int64 {
	words := n.words(n.either("cpu.cfs_quota_us", "cpu.max"))
	if !n.v2 {
		words = append(words, n.words("cpu.cfs_period_us")...)
	}
	if len(words) != 2 || parse(words[0]) <= 0 || parse(words[1]) <= 0 {
		return 0
	}
	return parse(words[0]) * job.Whole / parse(words[1])
}

func (n node) memoryLimit() int64 {
	const unlimited = 1 << 62 // v1 says so with a number near the largest
	if limit := n.number(n.either("memory.limit_in_bytes", "memory.max")); limit < unlimited {
		return limit
	}
	return 0
}

// CPUTime returns all that has been used under the CPU limit.
func (c Container) CPUTime() time.Duration { return c.clock.cpuTime() }

// MemoryInUse returns the bytes in use under the memory limit, less the file cache that is idle.
func (c Container) MemoryInUse() int64 {
	n := c.memory
	used := n.number(n.either("memory.usage_in_bytes", "memory.current"))
	return max(0, used-n.field("memory.stat", n.either("total_inactive_file", "inactive_file")))
}
