package testbed

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Positions in /proc/PID/stat, counted from the field after the name.
const (
	stateField    = 0
	parentField   = 1
	residentField = 21
)

func (p PID) status() (s status, alive bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p)) // empty once the process has gone
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= residentField || fields[stateField] == "Z" || fields[stateField] == "X" {
		return status{}, false
	}
	parent, _ := strconv.Atoi(fields[parentField])
	pages, _ := strconv.ParseInt(fields[residentField], 10, 64)
	return status{pid: p, parent: PID(parent), resident: pages * int64(os.Getpagesize())}, true
}

func processTable() ([]status, error) {
	entries, err := os.ReadDir("/proc")
	var all []status
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, alive := PID(pid).status(); alive {
				all = append(all, s)
			}
		}
	}
	return all, err
}
