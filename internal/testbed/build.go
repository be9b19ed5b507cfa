package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
)

const module = "github.com/gridjob/gridjob"

// Root returns the folder of the gridjob module, also from a module that requires it.
func Root() (string, error) { return root() }

var root = sync.OnceValues(func() (string, error) { return goCommand("", "list", "-m", "-f", "{{.Dir}}", module) })

// programs holds what Build has made, until this process ends.
var programs struct {
	sync.Mutex
	janitor *janitor
	built   map[string]func() (string, error)
}

// Build compiles one of the module's programs, such as ./cmd/gridjob, once in
// the life of this process, and returns its path. Set GOFLAGS=-race to have the
// race detector in it.
func Build(pkg string) (_ string, err error) {
	programs.Lock()
	defer programs.Unlock()
	if programs.janitor == nil {
		if programs.janitor, err = startJanitor(); err != nil {
			return "", err
		}
		programs.built = map[string]func() (string, error){}
	}
	if programs.built[pkg] == nil {
		programs.built[pkg] = sync.OnceValues(func() (string, error) { return build(pkg, programs.janitor.dir) })
	}
	return programs.built[pkg]()
}

func build(pkg, parent string) (string, error) {
	source, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, path.Base(pkg))
	// Git refuses a checkout that another account owns, and debug data only slows the link.
	_, err = goCommand(source, "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, pkg)
	return binary, err
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(bytes.TrimSpace(out)), nil
}
