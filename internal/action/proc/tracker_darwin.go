package proc

import (
	"syscall"
	"time"
)

const (
	openFilesDir = "/dev/fd"
	// maxrssUnit is the bytes in one of rusage's units of memory.
	maxrssUnit = 1
	// marksProcesses is false because a tree is known only by its process group.
	marksProcesses = false
	// pollInterval is short, since nothing signals the end of an orphan.
	pollInterval = 50 * time.Millisecond
)

// tracker takes a tree to be its process group. macOS has no subreapers, so a
// process that leaves the group is lost.
type tracker struct{}

// process stands for all the members of a group.
type process struct{ group int }

func newTracker() (*tracker, error) { return &tracker{}, nil }

func (*tracker) spawn(_ mark, path string, args []string, attr *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(path, args, attr)
}

func (*tracker) mayHaveLeftovers(t *tree) bool { return syscall.Kill(-t.pid, 0) == nil }

func (k *tracker) survey(trees map[mark]*tree) (members map[*tree][]process, complete bool) {
	members = map[*tree][]process{}
	for _, t := range trees {
		if k.mayHaveLeftovers(t) {
			members[t] = []process{{group: t.pid}}
		}
	}
	return members, true
}

func (p process) signal(sig syscall.Signal) { _ = syscall.Kill(-p.group, sig) }

// readsPipe cannot be known, so every leftover gets the time that a filter does.
func (process) readsPipe() bool { return true }

// killAbandoned kills the process groups that a dead supervisor had reported.
func killAbandoned(trees map[mark]int) {
	for _, group := range trees {
		if group > 1 {
			process{group}.signal(syscall.SIGKILL)
		}
	}
}

// pinBinary reports that macOS has no lasting path to a running binary.
func pinBinary(name string) (path string, pinned bool) { return name, false }

func pipeCloseOnExec(fds []int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(fds); err != nil {
		return err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return nil
}
