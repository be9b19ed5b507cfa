package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/gridjob/gridjob/internal/testbed"
)

// Stage owns the processes and files of one measurement.
type Stage struct {
	Site
	Bed *testbed.Bed
	// GridJob is a build to run in place of the Bed's, or empty.
	GridJob string
	// Versions gains the version of each part of the system.
	Versions map[string]string

	// undo is run backwards to close.
	undo []func() error
}

// NewStage returns a Stage on which nothing runs yet. The caller must close it.
func NewStage(setup Setup, versions map[string]string) (*Stage, error) {
	bed, err := testbed.New()
	if err != nil {
		return nil, err
	}
	return &Stage{Site: Site{Setup: setup, Dir: bed.Dir}, Bed: bed, Versions: versions}, nil
}

// Close ends the system, and then its database.
func (s *Stage) Close() error {
	err := s.Bed.Close()
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// Run runs a command for as long as ctx allows, and returns its output.
func (s *Stage) Run(ctx context.Context, o testbed.Options) (stdout string, err error) {
	p, err := s.Bed.Start(o)
	if err != nil {
		return "", err
	}
	result, err := p.Wait(ctx)
	for errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		result, err = p.Wait(ctx)
	}
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("status %d: %s", result.Status, result.Stderr)
	}
	return result.Stdout, err
}

// reservePort returns a free loopback address, and its port.
func (s *Stage) reservePort() (address, port string, err error) {
	if address, err = s.Bed.ReserveAddress(); err == nil {
		_, port, err = net.SplitHostPort(address)
	}
	return address, port, err
}

// noteModule records the version of a library in this program.
func (s *Stage) noteModule(name, path string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				s.Versions[name] = versionPattern.FindString(module.Version)
			}
		}
	}
}

var versionPattern = regexp.MustCompile(`[1-9]\d*\.\d+(\.\d+)?|0\.[1-9]\d*\.\d+`)

// noteProgram records the first version that a command prints.
func (s *Stage) noteProgram(ctx context.Context, name, program string, args ...string) error {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	s.Versions[name] = versionPattern.FindString(string(out))
	return err
}
