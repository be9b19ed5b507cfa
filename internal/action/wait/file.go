package wait

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
)

// File prepares a wait for anything to match a path or a glob.
func File(a *agent.Attempt) agent.Poll {
	return pollFiles(a.Action.Wait, (&fileWait{news{log: a.Log}, a.Action.Wait.File}).try)
}

// pollFiles takes the top two folders of the path as its target. They stand for
// the file system, so that a mount which hangs holds up no other.
func pollFiles(w *job.Wait, try func(context.Context) (agent.Result, error)) agent.Poll {
	const width = 16
	top := filepath.Dir(w.File)
	for strings.Count(top, "/") > 2 {
		top = top[:strings.LastIndexByte(top, '/')]
	}
	return agent.Poll{Try: try, Every: w.Interval(), Target: agent.Target{Name: top, Width: width}}
}

type fileWait struct {
	news
	pattern string
}

func (w *fileWait) try(context.Context) (agent.Result, error) {
	for found, err := range matches(w.pattern) {
		if errors.Is(err, filepath.ErrBadPattern) {
			return agent.Result{}, permanent(err)
		} else if err != nil {
			return w.notYet(err)
		}
		outputs, err := encode(found)
		return agent.Result{Outputs: outputs}, err
	}
	return agent.Result{}, agent.ErrNotYet
}

// file is the outputs of a wait, and the event of a watcher.
type file struct {
	Path       string    `json:"path"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at"`

	regular bool
}

func describeFile(path string) (file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return file{}, err
	}
	path, err = filepath.Abs(path)
	return file{Path: path, Size: info.Size(), ModifiedAt: info.ModTime().UTC(), regular: info.Mode().IsRegular()}, err
}

// matches yields the file of that very name if there is one, and otherwise what
// matches it as a glob, by name. If nothing does, it yields any error that is
// worth telling.
func matches(pattern string) iter.Seq2[file, error] {
	return func(yield func(file, error) bool) {
		found, trouble := describeFile(pattern)
		if trouble == nil {
			yield(found, nil)
			return
		}
		paths, err := glob(pattern)
		if err != nil {
			trouble = fmt.Errorf("%q is not a valid glob: %w", pattern, err)
		}
		for _, path := range paths {
			if found, err := describeFile(path); err == nil {
				if trouble = nil; !yield(found, nil) {
					return
				}
			}
		}
		if trouble != nil && !errors.Is(trouble, fs.ErrNotExist) {
			yield(file{}, trouble)
		}
	}
}

// glob leaves out hidden files unless the pattern asks for them, as a shell
// does. Programs such as rsync write to one, and rename it when it is whole.
func glob(pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, `*?[\`) {
		return nil, nil
	}
	paths, err := filepath.Glob(pattern)
	if isHidden(pattern) {
		return paths, err
	}
	return slices.DeleteFunc(paths, isHidden), err
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
