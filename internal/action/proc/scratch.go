package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// maxSpare bounds how many unused scratches are kept.
const maxSpare = 64

// scratchPool keeps attempts' temporary files in one private directory.
// Creating and deleting files is a large share of a short process's cost, and
// most never write outputs or metrics, so files left empty are used again.
type scratchPool struct {
	mu    sync.Mutex
	dir   string
	count uint64
	spare []*scratch
}

// scratch is one attempt's temporary files, whose paths all start with prefix.
type scratch struct {
	prefix          string
	output, metrics string
	inputs          []string
}

// root returns the directory. It makes it if need be, since cleaners of /tmp
// delete what has been idle, and refuses one that someone else made in its place.
func (p *scratchPool) root() (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.ensureDir(); err != nil {
		return "", fmt.Errorf("making the worker's temporary directory: %w", err)
	}
	return p.dir, nil
}

func (p *scratchPool) ensureDir() error {
	if p.dir == "" {
		parent, err := filepath.Abs(os.TempDir())
		if err == nil {
			p.dir, err = os.MkdirTemp(parent, "gridjob-")
		}
		return err
	}
	info, err := os.Lstat(p.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return os.Mkdir(p.dir, 0o700)
	case err != nil:
		return err
	case !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("%s is no longer the worker's own", p.dir)
	}
	return nil
}

// take returns a scratch whose output and metrics files exist and are empty.
func (p *scratchPool) take() (*scratch, error) {
	dir, err := p.root()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	var s *scratch
	if n := len(p.spare); n > 0 {
		s, p.spare = p.spare[n-1], p.spare[:n-1]
	}
	p.count++
	number := p.count
	p.mu.Unlock()
	if s != nil {
		if s.untouched() {
			return s, nil
		}
		p.release(s, false)
	}

	prefix := filepath.Join(dir, strconv.FormatUint(number, 10)) + "."
	s = &scratch{prefix: prefix, output: prefix + "output", metrics: prefix + "metrics"}
	if err := errors.Join(os.WriteFile(s.output, nil, 0o600), os.WriteFile(s.metrics, nil, 0o600)); err != nil {
		p.release(s, false)
		return nil, fmt.Errorf("making the attempt's temporary files: %w", err)
	}
	return s, nil
}

// release deletes an attempt's files, but for those that can be used again.
// Whatever it fails to delete goes with the directory.
func (p *scratchPool) release(s *scratch, reusable bool) {
	for _, path := range s.inputs {
		_ = removeAll(path)
	}
	s.inputs = nil
	p.mu.Lock()
	reusable = reusable && len(p.spare) < maxSpare
	if reusable {
		p.spare = append(p.spare, s)
	}
	p.mu.Unlock()
	if !reusable {
		_ = os.RemoveAll(s.output)
		_ = os.RemoveAll(s.metrics)
	}
}

func (p *scratchPool) remove() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return removeAll(p.dir)
}

// add writes a file for the process to read, and returns its path.
func (s *scratch) add(name, content string) (string, error) {
	path := s.prefix + name
	s.inputs = append(s.inputs, path)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return "", fmt.Errorf("writing the attempt's %s file: %w", name, err)
	}
	return path, nil
}

// folder is the path of the attempt's scratch folder.
func (s *scratch) folder() string { return s.prefix + "scratch" }

// addFolder makes the scratch folder, and returns its path.
func (s *scratch) addFolder() (string, error) {
	s.inputs = append(s.inputs, s.folder())
	if err := os.Mkdir(s.folder(), 0o700); err != nil {
		return "", fmt.Errorf("making the attempt's scratch folder: %w", err)
	}
	return s.folder(), nil
}

// giveTo makes the files another account's. The directory stays the worker's,
// so that the account cannot swap them for links to what only the worker may read.
func (s *scratch) giveTo(a *account) error {
	err := os.Chmod(filepath.Dir(s.prefix), 0o711)
	for _, path := range append([]string{s.output, s.metrics}, s.inputs...) {
		err = cmp.Or(err, os.Lchown(path, a.UID, a.GID))
	}
	return err
}

// untouched reports whether the output and metrics files are as they were made.
func (s *scratch) untouched() bool { return isBlank(s.output) && isBlank(s.metrics) }

func isBlank(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && stat.Mode == syscall.S_IFREG|0o600 && stat.Size == 0 && stat.Nlink == 1
}
