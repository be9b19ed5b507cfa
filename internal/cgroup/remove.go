package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// removeWait bounds the wait for killed members to leave.
const removeWait = 5 * time.Second

// Pattern stands for the groups in Dir whose names start with Prefix.
type Pattern struct{ Dir, Prefix string }

// RemoveAll does Group.Remove for each group that matches.
func (p Pattern) RemoveAll() (err error) {
	entries, _ := os.ReadDir(p.Dir) // if it has gone, so have they
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), p.Prefix) {
			err = errors.Join(err, remove(filepath.Join(p.Dir, entry.Name())))
		}
	}
	return err
}

// remove deletes a group, with any members and any groups that those made.
func remove(dir string) error {
	for deadline := time.Now().Add(removeWait); ; time.Sleep(2 * time.Millisecond) {
		err := unix.Rmdir(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return &fs.PathError{Op: "remove", Path: dir, Err: err}
		}
		for _, member := range (node{dir: dir}).words("cgroup.procs") {
			if pid := parse(member); pid > 0 { // 0 is one in another PID namespace
				_ = unix.Kill(int(pid), unix.SIGKILL)
			}
		}
		if err := (Pattern{Dir: dir}).RemoveAll(); err != nil {
			return err
		}
	}
}
