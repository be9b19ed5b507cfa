package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/gridjob/gridjob/bench/machine"
	"github.com/gridjob/gridjob/internal/testbed"
)

// profiler is a folder for profiles, with a build of GridJob in it that has
// testdata/profile_hook.go added. The empty profiler takes none.
type profiler string

func newProfiler(ctx context.Context, dir string) (profiler, error) {
	root, rootErr := testbed.Root()
	dir, err := filepath.Abs(dir)
	if err := errors.Join(rootErr, err, os.MkdirAll(dir, 0o755)); err != nil {
		return "", err
	}
	p, overlayFile := profiler(dir), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(root, "cmd/gridjob/profile_hook.go"): filepath.Join(root, "bench/testdata/profile_hook.go"),
	}})
	if err := errors.Join(err, os.WriteFile(overlayFile, overlay, 0o644)); err != nil {
		return "", err
	}
	defer os.Remove(overlayFile)
	build := exec.CommandContext(ctx, "go", "-C", root, "build", "-buildvcs=false", "-overlay", overlayFile, "-o", p.binary(), "./cmd/gridjob")
	build.Stderr = os.Stderr
	return p, build.Run()
}

func (p profiler) binary() string { return filepath.Join(string(p), "gridjob") }

// record profiles this process, and some of GridJob's with their descendants,
// while measure runs. The name of each file begins with name.
func (p profiler) record(ctx context.Context, name string, servers []testbed.PID, measure func() error) error {
	if p == "" {
		return measure()
	}
	hooked, err := machine.Family(servers...)
	if err != nil {
		return err
	}
	toggle := func() (err error) {
		for _, pid := range hooked {
			err = errors.Join(err, syscall.Kill(int(pid), syscall.SIGUSR1))
		}
		return err
	}
	prefix := filepath.Join(string(p), name)
	file, err := os.Create(prefix + ".load.cpu.prof")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(pprof.StartCPUProfile(file), toggle()); err != nil {
		return err
	}
	err = errors.Join(measure(), toggle())
	pprof.StopCPUProfile()
	return errors.Join(err, p.collect(ctx, prefix, len(hooked)))
}

// collect waits for the profiles of some processes, and renames them.
func (p profiler) collect(ctx context.Context, prefix string, processes int) error {
	err := testbed.Await(ctx, "GridJob's profiles", func() (bool, error) {
		last, err := filepath.Glob(p.binary() + ".*.heap.prof")
		return len(last) >= processes, err
	})
	written, _ := filepath.Glob(p.binary() + ".*.prof") // a bad pattern has just been reported
	for _, path := range written {
		err = errors.Join(err, os.Rename(path, prefix+strings.TrimPrefix(path, p.binary())))
	}
	return err
}
