package wait

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
)

// WatchFiles prepares a watcher that emits an event for each regular file that
// matches a path or a glob, once the file has held still for an interval, and
// again after each change.
func WatchFiles(a *agent.Attempt) agent.Poll {
	return pollFiles(a.Action.Wait, (&fileWatcher{news: news{log: a.Log}, attempt: a}).look)
}

type fileWatcher struct {
	news
	attempt *agent.Attempt
	// seen holds what the last look found, by path.
	seen map[string]*sighting
}

type sighting struct {
	file
	// told is set once the server has taken or refused the event.
	told bool
}

// look compares the files with the last look, which was at least an interval ago.
func (w *fileWatcher) look(ctx context.Context) (agent.Result, error) {
	seen := make(map[string]*sighting, len(w.seen))
	var still []*sighting
	for found, err := range matches(w.attempt.Action.Wait.File) {
		switch before := w.seen[found.Path]; {
		case errors.Is(err, filepath.ErrBadPattern):
			return agent.Result{}, permanent(err)
		case err != nil:
			w.tell(err.Error())
		case !found.regular:
		case before == nil || before.Size != found.Size || !before.ModifiedAt.Equal(found.ModifiedAt):
			seen[found.Path] = &sighting{file: found}
		default:
			if seen[found.Path] = before; !before.told {
				still = append(still, before)
			}
		}
	}
	w.seen = seen
	w.emit(ctx, still)
	return agent.Result{}, agent.ErrNotYet
}

// emit stops at the first event that may yet be taken, which the next look sends again.
func (w *fileWatcher) emit(ctx context.Context, files []*sighting) {
	for _, s := range files {
		event, err := encode(s.file)
		if err != nil {
			err = permanent(err)
		} else {
			err = w.attempt.Emit(ctx, s.id(), event)
		}
		if _, refused := errors.AsType[*agent.PermanentError](err); refused {
			w.write(fmt.Sprintf("the event for %s was refused: %s", s.Path, err))
		} else if err != nil {
			if ctx.Err() == nil {
				w.tell(fmt.Sprintf("the event for %s was not taken, and will be sent again: %s", s.Path, err))
			}
			return
		}
		s.told = true
	}
}

// id is the same on every triggerer, so that the server can drop a repeat.
func (f *file) id() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", f.Path, f.Size, f.ModifiedAt.Format(time.RFC3339Nano))))
}
