package testdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	account "os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// janitorScript outlives this process for as long as it takes to clean up. Each
// line of its input says what to signal; the input ends when this process does.
const janitorScript = `
while read -r line; do running=$line; done
if [ -n "$running" ]; then
	set -- $running
	kill -"$1" "$2"
	kill -CONT "$2"
	for try in 1 2 3 4 5 6 7 8 9 10; do kill -0 "$2" && sleep 0.1; done
fi
rm -rf "$0"`

// home is a server's folder, and the janitor that removes it.
type home struct {
	dir string
	// owner is nil unless this process is root, as which the servers refuse to run.
	owner   *syscall.Credential
	janitor *exec.Cmd
	orders  io.WriteCloser
}

func newHome(parent string) (_ *home, err error) {
	h := new(home)
	if h.owner, err = unprivileged(); err != nil {
		return nil, err
	}
	if h.dir, err = os.MkdirTemp(parent, "gridjob-testdb-"); err != nil {
		return nil, err
	}
	h.janitor = exec.Command("sh", "-c", janitorScript, h.dir)
	h.janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if h.orders, err = h.janitor.StdinPipe(); err == nil {
		err = h.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(h.dir))
	}
	if err := h.give(h.dir); err != nil {
		return nil, errors.Join(err, h.remove())
	}
	return h, nil
}

func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := account.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (h *home) path(name string) string { return filepath.Join(h.dir, name) }

func (h *home) give(path string) error {
	if h.owner == nil {
		return nil
	}
	return os.Chown(path, int(h.owner.Uid), int(h.owner.Gid))
}

// write adds lines to the end of a file that the server can read.
func (h *home) write(name string, lines ...string) error {
	file, err := h.open(name)
	if err != nil {
		return err
	}
	for _, line := range lines {
		_, writeErr := fmt.Fprintln(file, line)
		err = errors.Join(err, writeErr)
	}
	return errors.Join(err, file.Close(), h.give(file.Name()))
}

func (h *home) open(name string) (*os.File, error) {
	return os.OpenFile(h.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (h *home) logTail() []byte {
	const most = 4096
	log, _ := os.ReadFile(h.path("log")) // only ever adds to an error
	return log[max(len(log)-most, 0):]
}

// remove waits for the janitor to do its work.
func (h *home) remove() error {
	if h.janitor.ProcessState != nil {
		return nil
	}
	return errors.Join(h.orders.Close(), h.janitor.Wait())
}

// process is a running program.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// start runs a program in the folder. If this process dies first, the janitor
// sends the signal to the program's process group.
func (h *home) start(command []string, kill syscall.Signal) (*process, error) {
	log, err := h.open("log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = h.dir, log, log
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir, "TMPDIR=" + h.dir, "LC_ALL=C", "PGPASSWORD=" + password()}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.owner, Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	_, err = fmt.Fprintln(h.orders, int(kill), -p.cmd.Process.Pid)
	go func() {
		_ = p.cmd.Wait()              // the outcome stays in ProcessState
		_, _ = fmt.Fprintln(h.orders) // fails only once the janitor has gone
		close(p.exited)
	}()
	if err != nil {
		p.end(kill)
		return nil, err
	}
	return p, nil
}

// run runs a program to its end.
func (h *home) run(ctx context.Context, command ...string) error {
	p, err := h.start(command, syscall.SIGKILL)
	if err != nil {
		return err
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
		p.end(syscall.SIGKILL)
		return ctx.Err()
	}
	if !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s: %s\n%s", command[0], p.cmd.ProcessState, h.logTail())
	}
	return nil
}

// end signals the program's process group and waits for it, with SIGKILL as the last resort.
func (p *process) end(signal syscall.Signal) {
	for ; ; signal = syscall.SIGKILL {
		select {
		case <-p.exited:
			return
		default:
		}
		// These fail only if the program has just exited. A test may have stopped it.
		_ = syscall.Kill(-p.cmd.Process.Pid, signal)
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGCONT)
		select {
		case <-p.exited:
		case <-time.After(time.Minute):
		}
	}
}

// findProgram looks on PATH, and then where packages put servers.
func findProgram(name, debianPackage string) (string, error) {
	places, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is well formed
	slices.Reverse(places)
	for _, place := range append([]string{name, "/usr/sbin/" + name}, places...) {
		if path, err := exec.LookPath(place); err == nil {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fmt.Errorf("%s is %w: it is in the package %s", name, ErrNotInstalled, debianPackage)
}

// freePort picks below the range that outgoing connections use, so that none
// of those takes the port while its server restarts.
func freePort() (port int, err error) {
	for range 100 {
		var l net.Listener
		port = 10_000 + rand.IntN(22_000)
		if l, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, err
}
