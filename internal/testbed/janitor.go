package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitor is a shell that leads a process group and owns a temporary folder.
// When its input closes, as it does however this process ends, it removes the
// folder and kills the group.
type janitor struct {
	dir   string
	shell *exec.Cmd
	input io.Closer
}

// A group with a stopped member is sent SIGHUP when it is orphaned.
const janitorScript = `trap '' HUP; read -r _; rm -rf "$0"; kill -s KILL 0`

func startJanitor() (*janitor, error) {
	dir, err := os.MkdirTemp("", "testbed-")
	if err != nil {
		return nil, err
	}
	j := &janitor{dir: dir, shell: exec.Command("sh", "-c", janitorScript, dir)}
	j.shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if j.input, err = j.shell.StdinPipe(); err == nil {
		err = j.shell.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the janitor: %w", err), os.Remove(dir))
	}
	return j, nil
}

// group makes a new process join the janitor's group.
func (j *janitor) group() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: j.shell.Process.Pid}
}

func (j *janitor) sweep() error {
	err := j.input.Close()
	_ = j.shell.Wait() // it kills itself
	return errors.Join(err, os.RemoveAll(j.dir))
}
