package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/limit"
)

// maxString is the longest argument or NAME=value that Linux passes to a
// program. It is applied everywhere, so that a job behaves alike on any worker.
const maxString = 128<<10 - 1

// prepare turns an attempt into a command, and writes the files that it reads.
func prepare(a *agent.Attempt, t terms, files *scratch) (*command, error) {
	env, err := environment(a, t, files)
	if err != nil {
		return nil, err
	}
	cmd := &command{Args: a.Action.Exec, Env: env.list(), Dir: a.Action.Dir, SearchPath: env["PATH"], KillGrace: a.KillGrace, Lease: a.Lease}
	if len(cmd.Args) == 0 {
		script, err := files.add("script", a.Action.Run)
		if err != nil {
			return nil, err
		}
		cmd.Args = append(slices.Clone(a.Action.Interpreter()), script)
	}
	for i, arg := range cmd.Args {
		if !fits("", arg) {
			return nil, permanent("%w", misfit(fmt.Sprintf("argument %d", i), "", arg))
		}
	}
	if a.Action.Stdin != "" {
		if cmd.Stdin, err = files.add("stdin", a.Action.Stdin); err != nil {
			return nil, err
		}
	}
	return cmd, nil
}

// locate checks the command's Dir and finds its Path, with the caller's permissions.
func (cmd *command) locate() (err error) {
	if cmd.Dir, err = resolveDir(cmd.Dir); err == nil {
		cmd.Path, err = lookPath(cmd.Args[0], cmd.Dir, cmd.SearchPath)
	}
	return err
}

// fits reports whether the system can pass prefix+value to a program.
func fits(prefix, value string) bool {
	return len(prefix)+len(value) <= maxString && !strings.Contains(value, "\x00")
}

// misfit says why a value does not fit, without showing it.
func misfit(what, prefix, value string) error {
	if err := limit.Bytes(what, len(value), maxString-len(prefix)); err != nil {
		return fmt.Errorf("%w (128 KiB for one variable or argument)", err)
	}
	return fmt.Errorf("%s holds a NUL byte, which a variable or argument cannot", what)
}

func permanent(format string, args ...any) error {
	return &agent.PermanentError{Err: fmt.Errorf(format, args...)}
}

// resolveDir checks a job's dir and makes it absolute. Empty stays empty.
func resolveDir(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("dir %s does not exist", dir)
	case err != nil:
		return "", fmt.Errorf("dir %s: %w", dir, errors.Unwrap(err))
	case !info.IsDir():
		return "", fmt.Errorf("dir %s is not a directory", dir)
	}
	if err := unix.Access(dir, unix.X_OK); err != nil {
		return "", fmt.Errorf("dir %s: %w", dir, err)
	}
	if filepath.IsAbs(dir) {
		return dir, nil
	}
	return filepath.Abs(dir)
}

// lookPath finds a program as a shell in dir would, given the job's PATH.
func lookPath(name, dir, path string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = filepath.SplitList(path)
		for i, entry := range candidates {
			candidates[i] = cmp.Or(entry, ".") + "/" + name
		}
	}
	var denied string
	for _, file := range candidates {
		if dir != "" && !filepath.IsAbs(file) {
			file = dir + "/" + file
		}
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(file, unix.X_OK) == nil {
			return file, nil
		}
		denied = cmp.Or(denied, file)
	}
	if denied != "" {
		return "", fmt.Errorf("command is not executable: %s", denied)
	}
	return "", fmt.Errorf("command not found: %s", name)
}
