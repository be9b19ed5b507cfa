package machine

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// hostMemory returns bytes, or zeros if it cannot tell.
func hostMemory() (total, used int64) {
	text, _ := os.ReadFile("/proc/meminfo")
	bytes := func(key string) int64 {
		var kibibytes int64
		_, rest, _ := strings.Cut(string(text), key)
		_, _ = fmt.Sscan(rest, &kibibytes)
		return kibibytes << 10
	}
	total = bytes("MemTotal:")
	return total, total - bytes("MemAvailable:")
}

// hostCPULoad measures the processors that the process's affinity allows.
func hostCPULoad() func() float64 {
	var allowed unix.CPUSet
	known := unix.SchedGetaffinity(0, &allowed) == nil
	return rate(func() (busy, all float64) {
		text, _ := os.ReadFile("/proc/stat")
		return cpuTicks(string(text), func(cpu int) bool { return !known || allowed.IsSet(cpu) })
	})
}

// cpuTicks sums the lines of /proc/stat for the processors that count.
func cpuTicks(stat string, counts func(cpu int) bool) (busy, all float64) {
	for line := range strings.Lines(stat) {
		var cpu int
		var user, nice, system, idle, iowait, irq, softirq, steal float64
		_, err := fmt.Sscanf(line, "cpu%d %f %f %f %f %f %f %f %f", &cpu, &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
		if err == nil && !strings.HasPrefix(line, "cpu ") && counts(cpu) {
			working := user + nice + system + irq + softirq + steal
			busy, all = busy+working, all+working+idle+iowait
		}
	}
	return busy, all
}
