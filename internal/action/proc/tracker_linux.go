package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	openFilesDir = "/proc/self/fd"
	// maxrssUnit is the bytes in one of rusage's units of memory.
	maxrssUnit = 1 << 10
	// marksProcesses says that a tree can be found from its mark alone.
	marksProcesses = true
	// pollInterval can be long, since the last process of a tree is always the
	// supervisor's own child, and so its end is signalled.
	pollInterval = 500 * time.Millisecond
	// abandonedWait bounds the worker's efforts to end a dead supervisor's trees.
	abandonedWait = 10 * time.Second
)

// Only init can keep the main goroutine on the main thread, which
// mayHaveLeftovers and the launcher need.
func init() {
	if os.Getenv(supervisorVar) != "" {
		runtime.LockOSThread()
	}
}

// tracker tells which processes belong to which tree.
//
// The supervisor is a subreaper: an orphan becomes its child, so nothing that a
// job starts can stop being its descendant. But an orphan does not say where it
// came from, and may have changed its session and environment. So each tree
// carries its mark as its soft RLIMIT_LOCKS, which is inherited through all of
// that, can be read in /proc, and has had no effect since Linux 2.4.
type tracker struct {
	self  int
	locks unix.Rlimit
	// known holds the members that the last survey found.
	known map[identity]*tree
}

func newTracker() (*tracker, error) {
	k := &tracker{self: os.Getpid()}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(k.self) {
		return nil, errors.New("running processes needs /proc, mounted for the worker's own PID namespace")
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &k.locks); err != nil {
		return nil, fmt.Errorf("reading RLIMIT_LOCKS: %w", err)
	}
	// It would otherwise be listed as "exe". This name also lets it clean up
	// after every process named gridjob is killed.
	_ = os.WriteFile("/proc/self/comm", []byte("gj-supervisor"), 0)
	return k, nil
}

// spawn starts a marked process. The limit is the whole supervisor's while it
// does, so calls must not overlap. Under a finite hard limit the mark cannot be
// set, and owner falls back on its other rules.
func (k *tracker) spawn(m mark, path string, args []string, attr *syscall.ProcAttr) (int, error) {
	attr.Sys.Pdeathsig = syscall.SIGKILL
	if unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: k.locks.Max}) == nil {
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &k.locks) }()
	}
	return syscall.ForkExec(path, args, attr)
}

// mayHaveLeftovers is a cheap test for a tree whose main process was reaped.
// The kernel gives orphans to the main thread, and main processes are started
// by another; so if the main thread has no children, no tree has leftovers.
func (k *tracker) mayHaveLeftovers(*tree) bool {
	if unix.Gettid() != k.self {
		return true
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WNOTHREAD|unix.WALL, nil)
	return !errors.Is(err, unix.ECHILD)
}

// survey sorts the supervisor's descendants into trees. A process can fork and
// exit while it looks, but the topmost one of a tree cannot vanish until the
// supervisor reaps it; so after a complete survey a tree with no members is gone.
func (k *tracker) survey(trees map[mark]*tree) (members map[*tree][]process, complete bool) {
	table, complete := readProcesses()
	members = map[*tree][]process{}
	known := map[identity]*tree{}
	for _, top := range table[k.self] {
		t, ok := k.owner(top, trees)
		complete = complete && ok
		if t == nil {
			continue
		}
		for _, p := range table.family(top) {
			members[t] = append(members[t], p)
			known[p.identity] = t
		}
	}
	k.known = known
	return members, complete
}

// owner returns the tree of one of the supervisor's children, or nil if that is
// still in doubt. It returns false if the child could not be examined.
func (k *tracker) owner(p process, trees map[mark]*tree) (*tree, bool) {
	if t := k.known[p.identity]; t != nil && trees[t.report.Tree] == t {
		return t, true
	}
	m, err := readMark(p.pid)
	if t := trees[m]; t != nil {
		return t, true
	}
	// It has reset its limits, as sudo and su do.
	var last *tree
	inDoubt := false
	for _, t := range trees {
		if t.pid == p.group || t.pid == p.pid && !t.report.Exited {
			return t, true
		}
		if p.startedBefore(t.began) {
			continue
		}
		inDoubt = inDoubt || t.phase == running
		if last == nil || t.began > last.began {
			last = t
		}
	}
	// It has left its group too. It is spared while any attempt that could have
	// started it is running, and then goes with the latest of them.
	if err != nil || inDoubt {
		return nil, err == nil
	}
	return last, true
}

// killAbandoned kills what a dead supervisor left: each process that carries
// one of the marks, and its descendants.
func killAbandoned(trees map[mark]int) {
	if len(trees) == 0 {
		return
	}
	deadline := time.Now().Add(abandonedWait)
	// One empty pass could have missed a process that forked and exited.
	for empty := 0; empty < 2 && time.Now().Before(deadline); {
		empty++
		table, _ := readProcesses()
		for _, siblings := range table {
			for _, top := range siblings {
				m, _ := readMark(top.pid)
				if _, ours := trees[m]; !ours || !top.exists() {
					continue
				}
				for _, p := range table.family(top) {
					p.signal(syscall.SIGKILL)
					if !p.zombie {
						empty = 0
					}
				}
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// pinBinary returns a path that will always run the current binary, if name is that binary.
func pinBinary(name string) (path string, pinned bool) {
	const self = "/proc/self/exe"
	running, err := os.Stat(self)
	if err != nil {
		return name, false
	}
	if path, err := exec.LookPath(name); err == nil {
		if named, err := os.Stat(path); err == nil && os.SameFile(running, named) {
			return self, true
		}
	}
	return name, false
}

func pipeCloseOnExec(fds []int) error { return unix.Pipe2(fds, unix.O_CLOEXEC) }
