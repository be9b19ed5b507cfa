package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/cgroup"
	"github.com/gridjob/gridjob/internal/run"
)

// The worker and its supervisor are the same build, and exchange gob values
// over a socket pair: a hello and then requests one way, reports the other.
const (
	socketFD = 3
	holdFD   = 4
	// supervisorVar is set in the supervisor's environment, to launcherRole in a
	// launcher's, and in no other.
	supervisorVar = "GRIDJOB_IS_SUPERVISOR"
	launcherRole  = "launcher"
)

// mark identifies one process tree on the machine.
type mark uint64

type hello struct {
	Will []byte
	// Network holds the variables that executing the will may need. A proxy's
	// can hold a password, so they are kept out of the visible environment.
	Network []string
	// Scratch and Cgroups are what to remove if the worker dies.
	Scratch string
	Cgroups []cgroup.Pattern
	HasHold bool
}

// request always renews the leases, and may ask for one thing more.
type request struct {
	Renewed agent.Uptime
	Tree    mark
	// Start comes with both ends of the tree's output pipe.
	Start *command
	// Stop allows the tree its grace, unless Kill is set too.
	Stop, Kill bool
	Close      bool
}

// command is a process to start, and the terms on which it may live.
type command struct {
	// Path is found on SearchPath by locate.
	Path, SearchPath string
	// Args is empty for a rehearsal of the Launch.
	Args  []string
	Env   []string
	Dir   string
	Stdin string // a path, or empty for /dev/null

	KillGrace time.Duration
	Lease     time.Duration
	// Launch is nil for a process that is not confined.
	Launch *launch
}

// launch is what the launcher does before it execs a command.
type launch struct {
	Cgroup  cgroup.Entry
	Offline bool
	// Device, if set, is to be mounted on Folder.
	Device, Folder string
	// Account, if set, has to be able to reach OwnFile.
	Account *account
	OwnFile string
}

// launchFailure is why a process could not be started: the error of exec itself,
// or in words, that of a step before it.
type launchFailure struct {
	Errno   syscall.Errno
	Message string
}

// report says that a tree is gone, unless Group is set.
type report struct {
	Tree mark
	// Group is the process group of a tree that has just started. It is sent
	// only where the worker could not otherwise find the tree.
	Group int

	Failure launchFailure
	Exited  bool
	Status  syscall.WaitStatus
	Cause   cause
	// Usage is that of the main process and the descendants that were waited for.
	Usage run.Usage
}

// cause is why the supervisor ended a tree whose main process was running.
type cause uint8

const (
	causeNone cause = iota
	causeStop
	causeLease
	causeShutdown
)

// outcome words the report of a tree's end as an Action's return values.
func (r *report) outcome(ctx context.Context, cmd *command) (agent.Result, error) {
	switch f := r.Failure; {
	case f.Message != "":
		return agent.Result{}, errors.New(f.Message)
	case f.Errno != 0:
		return agent.Result{}, startError(cmd.Args[0], f.Errno)
	}
	result := agent.Result{Usage: r.Usage}
	var err error
	if r.Exited {
		code := int32(r.Status.ExitStatus())
		if r.Status.Signaled() {
			code = 128 + int32(r.Status.Signal())
			err = fmt.Errorf("killed by %s", signalName(r.Status.Signal()))
		} else if code != 0 {
			err = fmt.Errorf("exit status %d", code)
		}
		result.ExitCode = &code
	}
	switch r.Cause {
	case causeNone:
	case causeStop:
		err = context.Cause(ctx)
	case causeLease:
		err = agent.ErrLeaseExpired
	case causeShutdown:
		err = errClosed
	}
	return result, err
}

func signalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", sig)
}

func startError(name string, errno syscall.Errno) error {
	err := fmt.Errorf("cannot start %s: %w", name, errno)
	switch errno {
	case syscall.E2BIG:
		return permanent("%w (the arguments and environment together are over the system's limit)", err)
	case syscall.ENOENT:
		return fmt.Errorf("%w (the interpreter or loader that it names is missing)", err)
	case syscall.ENOEXEC:
		return fmt.Errorf("%w (a script needs a #! line)", err)
	}
	return err
}

// pipeEnds are the descriptors of a pipe; one that was lost in transit is -1.
type pipeEnds struct{ read, write int }

// requestStream is the supervisor's end of the socket. It sets aside the pipes
// that arrive with the bytes, in order.
type requestStream struct {
	pipes   []pipeEnds
	control [64]byte
}

func (s *requestStream) Read(p []byte) (int, error) {
	for {
		n, controlLen, flags, _, err := unix.Recvmsg(socketFD, p, s.control[:], 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return 0, err
		}
		if controlLen > 0 || flags&unix.MSG_CTRUNC != 0 {
			s.pipes = append(s.pipes, parsePipe(s.control[:controlLen]))
		}
		if n == 0 {
			return 0, io.EOF
		}
		return n, nil
	}
}

// takePipe returns the pipe of the Start that was just read.
func (s *requestStream) takePipe() pipeEnds {
	if len(s.pipes) == 0 {
		return pipeEnds{-1, -1}
	}
	pipe := s.pipes[0]
	s.pipes = s.pipes[1:]
	return pipe
}

// parsePipe allows for the kernel dropping descriptors that there is no room for.
func parsePipe(control []byte) pipeEnds {
	var fds []int
	if messages, err := unix.ParseSocketControlMessage(control); err == nil && len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
	}
	fds = append(fds, -1, -1)
	return pipeEnds{fds[0], fds[1]}
}
