package testdb

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// CPU returns the processor time used so far by this process and, on Linux, by
// the shared server of a kind.
func CPU(t testing.TB, kind Kind) time.Duration {
	var own syscall.Rusage
	require(t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	used := time.Duration(own.Utime.Nano() + own.Stime.Nano())
	if kind != SQLite {
		used += Shared(t, kind).CPU()
	}
	return used
}

// CPU returns the processor time of the server and its children since it last
// started. It is 0 where there is no /proc.
func (s *Server) CPU() (used time.Duration) {
	// The places of fields after the name in /proc/PID/stat, and the unit of its times.
	const parent, firstTime, times, tick = 1, 11, 4, 10 * time.Millisecond
	pid := strconv.Itoa(s.PID())
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is well formed
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // empty for a process that has just ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if s.process == nil || len(fields) < firstTime+times || fields[parent] != pid && path != fmt.Sprintf("/proc/%s/stat", pid) {
			continue
		}
		for _, field := range fields[firstTime : firstTime+times] {
			ticks, _ := strconv.Atoi(field) // the kernel wrote it
			used += time.Duration(ticks) * tick
		}
	}
	return used
}
