// Package machine reads what Linux says of the hardware and of processes.
package machine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Describe names the processor, memory and kernel, and times fsync where the databases are put.
func Describe() (string, error) {
	memory, memoryErr := kilobytes("/proc/meminfo", "MemTotal")
	kernel, kernelErr := os.ReadFile("/proc/sys/kernel/osrelease")
	fsync, err := timeFsync()
	model, _ := field("/proc/cpuinfo", "model name") // Arm has none
	return fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s, fsync in %d µs", runtime.NumCPU(), cmp.Or(model, runtime.GOARCH),
		float64(memory)/(1<<30), strings.TrimSpace(string(kernel)), fsync.Microseconds()), errors.Join(memoryErr, kernelErr, err)
}

// timeFsync returns the median time to overwrite one block durably.
func timeFsync() (time.Duration, error) {
	file, err := os.CreateTemp("", "fsync-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	block, times := make([]byte, 4096), make([]time.Duration, 51)
	for i := range times {
		began := time.Now()
		_, err := file.WriteAt(block, 0)
		if err := errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// field returns the value of a file's first `name: value` line.
func field(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("%s has no %s", path, name))
}

// kilobytes returns, in bytes, a field that is written in kB.
func kilobytes(path, name string) (int64, error) {
	value, err := field(path, name)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	return n << 10, err
}

// Ticks is the time that all processors have spent since boot.
type Ticks struct{ all, stolen int64 }

// ReadTicks returns the Ticks so far.
func ReadTicks() (Ticks, error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return Ticks{}, err
	}
	var user, nice, system, idle, iowait, irq, softirq, stolen int64
	_, err = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &stolen)
	return Ticks{all: user + nice + system + idle + iowait + irq + softirq + stolen, stolen: stolen}, err
}

// StealSince returns the percentage of the time that the hypervisor gave to others.
func (t Ticks) StealSince(before Ticks) float64 {
	return 100 * float64(t.stolen-before.stolen) / float64(max(1, t.all-before.all))
}
