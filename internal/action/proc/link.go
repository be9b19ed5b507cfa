package proc

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/cgroup"
)

// link is the worker's connection to one supervisor process.
type link struct {
	process *exec.Cmd
	conn    *net.UnixConn
	renewed func() agent.Uptime
	// ended is closed once the supervisor and all of its trees are gone.
	ended chan struct{}

	sendMu  sync.Mutex
	encoded bytes.Buffer
	encoder *gob.Encoder

	mu   sync.Mutex
	last mark
	// calls is nil once the supervisor has gone.
	calls map[mark]*call
}

// call is an attempt that waits for its tree to end.
type call struct {
	output *outputPipe
	group  int
	// report or err is set before done is closed.
	report report
	err    error
	done   chan struct{}
}

func (c *call) finish(r report, err error) {
	c.report, c.err = r, err
	c.output.interrupt()
	close(c.done)
}

func startSupervisor(binary string, cfg Config, scratch string, cgroups []cgroup.Pattern, renewed func() agent.Uptime) (*link, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	process := exec.Command(binary)
	process.Args = cfg.Command
	process.Env = append(workerEnv(isInherited), supervisorVar+"=1")
	process.Stderr = os.Stderr
	process.ExtraFiles = []*os.File{theirs}
	if cfg.Hold != nil {
		process.ExtraFiles = append(process.ExtraFiles, cfg.Hold)
	}
	// Its own session keeps it, and the jobs, from the worker's terminal and group.
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = process.Start()
	theirs.Close()
	if err != nil {
		conn.Close()
		return nil, err
	}
	l := &link{
		process: process,
		conn:    conn,
		renewed: renewed,
		ended:   make(chan struct{}),
		// Marks start at random, so that no two supervisors share any, and high,
		// so that none can be a real resource limit.
		last:  1<<62 | mark(rand.Uint64N(1<<61)),
		calls: map[mark]*call{},
	}
	l.encoder = gob.NewEncoder(&l.encoded)
	go l.receive()
	l.write(hello{Will: cfg.Will, Network: workerEnv(isNetworkSetting), Scratch: scratch, Cgroups: cgroups, HasHold: cfg.Hold != nil}, nil)
	return l, nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "supervisor"), os.NewFile(uintptr(fds[1]), "worker")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// run has the supervisor run cmd, and copies its output to log until its tree is gone.
func (l *link) run(ctx context.Context, cmd *command, log io.Writer) (*report, error) {
	output, err := newOutputPipe()
	if err != nil {
		return nil, fmt.Errorf("making the output pipe: %w", err)
	}
	defer output.close()
	c := &call{output: output, done: make(chan struct{})}
	tree, ok := l.register(c)
	if !ok {
		return nil, errors.New("the process supervisor ended before the process could start")
	}
	l.send(request{Tree: tree, Start: cmd}, unix.UnixRights(output.ends.read, output.ends.write))
	output.closeWrite()
	defer context.AfterFunc(ctx, func() {
		_, exhausted := errors.AsType[*exhaustedError](context.Cause(ctx))
		l.send(request{Tree: tree, Stop: true, Kill: exhausted}, nil)
	})()

	output.copyTo(log)
	<-c.done
	return &c.report, c.err
}

func (l *link) register(c *call) (mark, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls == nil {
		return 0, false
	}
	l.last++
	l.calls[l.last] = c
	return l.last, true
}

func (l *link) broken() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls == nil
}

// forward passes renewals on for as long as the supervisor lives.
func (l *link) forward(renewals chan struct{}) {
	for {
		select {
		case <-renewals:
			if l.broken() {
				nudge(renewals) // It is meant for the next supervisor.
				return
			}
			l.send(request{}, nil)
		case <-l.ended:
			return
		}
	}
}

func (l *link) close() {
	l.send(request{Close: true}, nil)
	<-l.ended
}

func (l *link) send(r request, rights []byte) {
	r.Renewed = l.renewed()
	l.write(&r, rights)
}

// write sends one message. A failure leaves the stream unusable, so it kills
// the supervisor, and receive tells every caller.
func (l *link) write(message any, rights []byte) {
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	l.encoded.Reset()
	err := l.encoder.Encode(message)
	if err == nil {
		var n int
		n, _, err = l.conn.WriteMsgUnix(l.encoded.Bytes(), rights, nil)
		if err == nil && n < l.encoded.Len() {
			_, err = l.conn.Write(l.encoded.Bytes()[n:])
		}
	}
	// After EPIPE it is already exiting, and its own status is the one to report.
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		_ = l.process.Process.Kill()
	}
}

// receive delivers reports until the supervisor ends, then cleans up after it.
func (l *link) receive() {
	defer close(l.ended)
	decoder := gob.NewDecoder(l.conn)
	for {
		var r report
		if decoder.Decode(&r) != nil {
			break
		}
		l.deliver(r)
	}
	l.mu.Lock()
	abandoned := l.calls
	l.calls = nil
	l.mu.Unlock()

	l.conn.Close()
	err := errClosed
	if waitErr := l.process.Wait(); waitErr != nil {
		err = fmt.Errorf("the process supervisor died (%w), so the process was killed", waitErr)
	}
	groups := make(map[mark]int, len(abandoned))
	for tree, c := range abandoned {
		groups[tree] = c.group
	}
	killAbandoned(groups)
	for _, c := range abandoned {
		c.finish(report{}, err)
	}
}

func (l *link) deliver(r report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.calls[r.Tree]
	if r.Group != 0 {
		c.group = r.Group
		return
	}
	delete(l.calls, r.Tree)
	c.finish(r, nil)
}
