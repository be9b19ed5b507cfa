package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gridjob/gridjob/internal/agent"
)

// clockTick is the unit of times in /proc.
const clockTick = agent.Uptime(10 * time.Millisecond)

// identity names a process for good, which a pid does not.
type identity struct {
	pid     int
	started agent.Uptime
}

// process is what /proc said about a process.
type process struct {
	identity
	parent, group int
	zombie        bool
}

// processTable lists processes by their parent's pid.
type processTable map[int][]process

// readProcesses lists every visible process, and says whether it managed to.
func readProcesses() (table processTable, complete bool) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, false
	}
	names, err := dir.Readdirnames(-1)
	dir.Close()
	table, complete = processTable{}, err == nil
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if p, err := readProcess(pid); err == nil {
			table[p.parent] = append(table[p.parent], p)
		} else if !isGoneOrHidden(err) {
			complete = false
		}
	}
	return table, complete
}

func isGoneOrHidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrPermission)
}

// family returns top and its descendants, parents first.
func (t processTable) family(top process) []process {
	family := []process{top}
	for i := 0; i < len(family); i++ {
		parent := family[i]
		for _, child := range t[parent.pid] {
			// One older than its parent is the child of an earlier holder of that pid.
			if child.started >= parent.started && child.pid != top.pid {
				family = append(family, child)
			}
		}
	}
	return family
}

func readProcess(pid int) (process, error) {
	var buf [1024]byte
	stat, err := readProcFile(pid, "stat", buf[:])
	if err != nil {
		return process{}, err
	}
	// The fields follow the command's name, which may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return process{}, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	parent, parentErr := strconv.Atoi(fields[1])
	group, groupErr := strconv.Atoi(fields[2])
	ticks, ticksErr := strconv.ParseInt(fields[19], 10, 64)
	return process{
		identity: identity{pid: pid, started: agent.Uptime(ticks) * clockTick},
		parent:   parent,
		group:    group,
		zombie:   fields[0] == "Z",
	}, errors.Join(parentErr, groupErr, ticksErr)
}

// readMark returns a process's soft RLIMIT_LOCKS, or 0 if it has none.
func readMark(pid int) (mark, error) {
	var buf [2048]byte
	limits, err := readProcFile(pid, "limits", buf[:])
	if err != nil && !isGoneOrHidden(err) {
		return 0, err
	}
	_, rest, _ := bytes.Cut(limits, []byte("Max file locks"))
	soft, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
	m, _ := strconv.ParseUint(string(soft), 10, 64)
	return mark(m), nil
}

// readProcFile takes three system calls, where os.ReadFile takes about ten.
func readProcFile(pid int, name string, buf []byte) ([]byte, error) {
	fd, err := unix.Open(procPath(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buf)
	return buf[:max(n, 0)], err
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// startedBefore reports whether the process surely started before a time.
func (id identity) startedBefore(t agent.Uptime) bool { return id.started+clockTick <= t }

// exists reports whether the pid still names this process.
func (id identity) exists() bool {
	now, err := readProcess(id.pid)
	return err == nil && now.identity == id
}

// signal signals this process and never a later holder of its pid: a pidfd is
// bound to one process, which is checked after it is opened. Without pidfds
// (before Linux 5.3) only the check is left.
func (id identity) signal(sig syscall.Signal) {
	fd, err := unix.PidfdOpen(id.pid, 0)
	if err == nil {
		defer unix.Close(fd)
	}
	if !id.exists() {
		return
	}
	if err == nil {
		_ = unix.PidfdSendSignal(fd, sig, nil, 0)
	} else {
		_ = unix.Kill(id.pid, sig)
	}
}

// readsPipe reports whether the process's standard input is a pipe.
func (p process) readsPipe() bool {
	target, _ := os.Readlink(procPath(p.pid, "fd/0"))
	return strings.HasPrefix(target, "pipe:")
}
