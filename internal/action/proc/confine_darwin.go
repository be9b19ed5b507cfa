package proc

import (
	"context"
	"errors"
	"syscall"
)

// errNoLauncher is why nothing is enforced, so that the rest of this file is never reached.
var errNoLauncher = errors.New("limits are enforced only on Linux")

type (
	brief  struct{}
	volume struct{}
)

func viaLauncher(*command, *syscall.ProcAttr) (*brief, string, error) { return nil, "", errNoLauncher }
func (*brief) close() launchFailure                                   { return launchFailure{} }
func runLauncher()                                                    { panic(errNoLauncher) }

func newVolume(context.Context, string, int64, *account) (*volume, error) { return nil, errNoLauncher }
func (*volume) device() string                                            { return "" }
func (*volume) holdsOver(int64) bool                                      { return false }
func (*volume) close() error                                              { return nil }
