package worker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testhub"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// put makes a file appear whole, modified at noon.
func (r rig) put(path, content string) {
	r.t.Helper()
	draft := filepath.Join(filepath.Dir(path), ".draft")
	r.check(os.WriteFile(draft, []byte(content), 0o600))
	r.check(os.Chtimes(draft, noon, noon))
	r.check(os.Rename(draft, path))
}

type fileEvent struct {
	Path string
	Size int
}

func TestFileWait(t *testing.T) {
	t.Parallel()
	r, dir := newRig(t), t.TempDir()
	path, glob, literal := r.wait(job.Wait{File: dir + "/a.csv"}), r.wait(job.Wait{File: dir + "/*.csv"}), r.wait(job.Wait{File: dir + "/b[1].txt"})
	r.put(dir+"/.hidden.csv", "")
	r.event(r.wait(job.Wait{File: dir + "/.*.csv"}))
	r.put(dir+"/a.csv", "abc")
	want := `{"path":"` + dir + `/a.csv","size":3,"modified_at":"2027-03-01T12:00:00Z"}`
	equal(t, "the path's event", r.event(path), want)
	equal(t, "the glob's event", r.event(glob), want)

	r.put(dir+"/b[1].txt", "")
	equal(t, "a name that looks like a glob", decode[fileEvent](r, []byte(r.event(literal))).Path, dir+"/b[1].txt")
	equal(t, "a bad glob is permanent", r.fails(r.wait(job.Wait{File: dir + "/[a"}), "is not a valid glob").Permanent, true)
	r.logs(r.wait(job.Wait{File: dir + "/a.csv/below"}), "not a directory")
}

func (r rig) watch(pattern string) run.ID {
	r.t.Helper()
	return r.Assign(testhub.Assignment(job.CanWatchFile, job.Action{Wait: &job.Wait{File: pattern, Every: often}}))
}

func TestWatcherEmitsEachVersionOnce(t *testing.T) {
	t.Parallel()
	r, dir := newRig(t), t.TempDir()
	r.check(os.Mkdir(dir+"/folder", 0o700))
	first := r.watch(dir + "/*")
	versions := []fileEvent{{dir + "/a", 1}, {dir + "/b", 1}, {dir + "/a", 2}}
	for i, version := range versions {
		r.put(version.Path, strings.Repeat("x", version.Size))
		equal(t, "the event", decode[fileEvent](r, r.Events(i + 1)[i].GetEvent()), version)
	}
	r.Stop(first)
	equal(t, "the outcome", r.Result(first).Outcome, run.OutcomeStopped)

	r.watch(dir + "/a")
	events := r.Events(len(versions) + 1)
	equal(t, "a new watcher's id for the same version", events[3].GetId(), events[2].GetId())
	if events[0].GetId() == events[1].GetId() || events[0].GetId() == events[2].GetId() {
		t.Errorf("different files or versions share an id: %v", events)
	}
}

func TestWatcherOutlastsRefusals(t *testing.T) {
	t.Parallel()
	r, dir := newRig(t), t.TempDir()
	offered := map[string]int{}
	r.Refuse(func(e *pb.EmitEventRequest) error {
		name := filepath.Base(decode[fileEvent](r, e.GetEvent()).Path)
		switch offered[name]++; {
		case name == "bad":
			return connect.NewError(connect.CodeInvalidArgument, "the params do not fit")
		case offered[name] <= 3:
			return connect.NewError(connect.CodeResourceExhausted, "the namespace is full")
		}
		return nil
	})
	r.put(dir+"/bad", "")
	r.put(dir+"/good", "")
	id := r.watch(dir + "/*")
	equal(t, "the event", decode[fileEvent](r, r.Events(1)[0].GetEvent()).Path, dir+"/good")
	r.logs(id, "/bad was refused: the params do not fit")
	r.logs(id, "the namespace is full")
	equal(t, "lines about the full namespace", strings.Count(r.Log(id), "is full"), 1)
	r.Read(func(*testhub.Heard) { equal(t, "offers of the refused event", offered["bad"], 1) })
}
