package testbed

import "fmt"

// PID names any process of this machine, such as one that a job started.
type PID int

// status is what the system says of a process that has not ended.
type status struct {
	pid, parent PID
	// resident is in bytes.
	resident int64
}

// Alive reports whether the process has not ended. A zombie has.
func (p PID) Alive() bool {
	_, alive := p.status()
	return alive
}

// Memory returns the process's resident size, in bytes.
func (p PID) Memory() (int64, error) {
	s, alive := p.status()
	if !alive {
		return 0, fmt.Errorf("process %d has ended", p)
	}
	return s.resident, nil
}

// Descendants returns the living processes below this one, parents first.
func (p PID) Descendants() ([]PID, error) {
	all, err := processTable()
	children := map[PID][]PID{}
	for _, s := range all {
		children[s.parent] = append(children[s.parent], s.pid)
	}
	found := children[p]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found, err
}
