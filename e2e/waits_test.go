package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/testbed"
)

func (s *site) startTriggerer(name string, flags ...string) *testbed.Process {
	s.t.Helper()
	p, err := s.bed.Start(testbed.Options{URL: s.server.URL, Args: append([]string{"triggerer", "--name", name}, flags...)})
	s.check(err)
	s.check(p.AwaitOutput(s.t.Context(), "msg=connected"))
	return p
}

// waitsFor starts a run of a new job that only waits. The other fields are lines of YAML.
func (s *site) waitsFor(name, wait string, fields ...string) runID {
	s.t.Helper()
	s.apply(append(fields, "name: "+name, "wait: "+wait)...)
	return s.submit(name)
}

// waitsForFile is waitsFor a file that has the job's name.
func (s *site) waitsForFile(name string, fields ...string) runID {
	s.t.Helper()
	return s.waitsFor(name, fmt.Sprintf("{file: %q}", s.path(name)), fields...)
}

// isDeferred waits until a run is deferred for a reason that says something.
func (s *site) isDeferred(id runID, reason string) {
	s.t.Helper()
	s.await(fmt.Sprintf("run %s to be deferred with %q", id, reason), func() bool {
		r := s.run(id)
		state := gridjob.State(r.GetState())
		return state == gridjob.Deferred && strings.Contains(r.GetReason(), reason) || state.Final()
	})
	s.is(id, gridjob.Deferred)
}

func outputsOf(r *pb.Run) map[string]any { return r.GetOutputs().GetStructValue().AsMap() }

func TestWaitsThatTheServerHolds(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	until := time.Now().Add(500 * time.Millisecond).Truncate(time.Millisecond)
	instant := s.waitsFor("instant", fmt.Sprintf("{until: %q}", until.Format(time.RFC3339Nano)))
	signal := s.waitsFor("signal", "{signal: go}")
	approved, rejected := s.waitsFor("approval", `{approval: "Ship it?"}`), s.submit("approval")
	s.apply("name: short", "wait: 300ms")
	follower := s.waitsFor("follower", "{job: short}")
	s.isDeferred(signal, "go")
	s.isDeferred(approved, "Ship it?")
	s.isDeferred(follower, "short")

	s.restart()
	short := s.reaches(s.submit("short"), gridjob.Succeeded)
	if lasted := short.GetFinishedAt().AsTime().Sub(short.GetCreatedAt().AsTime()); lasted < 300*time.Millisecond {
		t.Errorf("a wait of 300ms lasted %s", lasted)
	}
	equal(t, "the run that was waited for", outputsOf(s.reaches(follower, gridjob.Succeeded))["run_id"], any(string(idOf(short))))
	if ended := s.reaches(instant, gridjob.Succeeded).GetFinishedAt().AsTime(); ended.Before(until) {
		t.Errorf("a wait until %s ended at %s", until, ended)
	}
	_, err := s.sdk.Signal(t.Context(), string(signal), "go", map[string]int{"n": 3})
	s.check(err)
	equal(t, "the payload", outputsOf(s.reaches(signal, gridjob.Succeeded))["n"], any(3.0))
	_, err = s.sdk.Approve(t.Context(), string(approved), "fine")
	s.check(err)
	equal(t, "the comment", outputsOf(s.reaches(approved, gridjob.Succeeded))["comment"], any("fine"))
	_, err = s.sdk.Reject(t.Context(), string(rejected), "not today")
	s.check(err)
	s.reaches(rejected, gridjob.Failed, "rejected", "not today")
}

func TestWaitsOnATriggererHoldNoSlot(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--slots", "1")
	var ready atomic.Bool
	url := s.serve(func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "v2")
	})
	s.apply("name: gather", "params: {day: {type: string, default: mon}}", "steps:",
		fmt.Sprintf("  file: {wait: {file: %q}}", s.path("in/${{ params.day }}-*.csv")),
		fmt.Sprintf("  web: {wait: {http: %q, every: 1s}}", url),
		fmt.Sprintf(`  db: {wait: {every: 1s, sql: {url: %q, query: "SELECT n FROM loads WHERE day = ?", args: ["${{ params.day }}"]}}}`,
			"sqlite:"+s.path("loads.db")),
		"  use:", "    needs: [file, web, db]", `    exec: [echo, "${{ steps.file.outputs.size }} ${{ steps.web.outputs.body }} ${{ steps.db.outputs.n }}"]`)
	id := s.submit("gather")
	for _, step := range []runID{"/file", "/web", "/db"} {
		s.isDeferred(id+step, "on triggerer builtin-triggerer")
	}
	s.define("other", "true")
	s.reaches(s.submit("other"), gridjob.Succeeded)
	s.await("the reason in the log", func() bool { return strings.Contains(s.log(id+"/web", 0), "not yet: GET "+url+": status 503") })

	s.restart()
	ready.Store(true)
	s.write("draft.csv", "a,b")
	s.move("draft.csv", "in/mon-1.csv")
	db, err := sql.Open("sqlite", s.path("draft.db"))
	s.check(err)
	_, err = db.ExecContext(t.Context(), "CREATE TABLE loads AS SELECT 'mon' AS day, 42 AS n")
	s.check(err)
	s.check(db.Close())
	s.move("draft.db", "loads.db")
	s.reaches(id, gridjob.Succeeded)
	equal(t, "what the next step was given", s.log(id+"/use", 0), "3 v2 42\n")
}

// move makes a file appear whole.
func (s *site) move(from, to string) {
	s.t.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(to)), 0o700))
	s.check(os.Rename(s.path(from), s.path(to)))
}

func TestWaitsEndEarly(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startTriggerer("t1")
	signal, file := s.waitsFor("signal", "{signal: go}", "timeout: 1s"), s.waitsForFile("file", "timeout: 1s")
	unheld := s.waitsForFile("unheld", "timeout: 1s", "tag_filter: {site: none}")
	for _, id := range []runID{signal, file, unheld} {
		s.reaches(id, gridjob.TimedOut, "timed out after 1s")
	}
	cancelled := s.waitsForFile("cancelled")
	s.isDeferred(cancelled, "on triggerer t1")
	s.do("cancel", string(cancelled))
	s.reaches(cancelled, gridjob.Cancelled)

	s.write("empty.db", "")
	bad := s.waitsFor("bad", fmt.Sprintf("{sql: {url: %q, query: SELECT n FROM absent}}", "sqlite:"+s.path("empty.db")), "retry: {max: 1, delay: 0s}")
	s.history(s.reaches(bad, gridjob.Failed, "no such table: absent"), "t1 failed", "t1 failed")
	s.awaitWorker("t1", "idle")
}

func TestWaitStaysPutThroughAServerRestart(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startTriggerer("t1")
	id := s.waitsForFile("ready")
	s.isDeferred(id, "on triggerer t1")
	s.restart()
	s.write("ready", "")
	s.history(s.reaches(id, gridjob.Succeeded), "t1 succeeded")
}

func TestWaitMovesToAnotherTriggerer(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*site, *testbed.Process) error{
		"SIGTERM": func(s *site, p *testbed.Process) error { return p.Stop(s.t.Context()) },
		"kill -9": func(_ *site, p *testbed.Process) error { return p.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "--no-worker")
			first := s.startTriggerer("t1")
			id := s.waitsForFile("ready")
			s.isDeferred(id, "on triggerer t1")
			s.startTriggerer("t2")
			s.check(end(s, first))
			s.write("ready", "")
			s.history(s.reaches(id, gridjob.Succeeded), "t1 lost", "t2 succeeded")
		})
	}
}

func TestTriggererCapacity(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startTriggerer("t1", "--capacity", "1")
	first, second := s.waitsForFile("first"), s.waitsForFile("second")
	s.write("second", "")
	s.isDeferred(first, "on triggerer t1")
	s.isDeferred(second, "waiting for free capacity on triggerer t1")
	s.write("first", "")
	s.reaches(second, gridjob.Succeeded)
}

func TestWaitThatNoTriggererCanTake(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker", "--trigger-queues")
	s.startWorker("w1", "--queues", "slow", "--tag", "site=berlin")
	s.write("ready", "")
	id := s.waitsForFile("ready", "queue: slow", "tag_filter: {site: berlin}")
	s.isDeferred(id, "none has connected")
	s.says(s.do("why", string(id)), "no triggerer", "gridjob triggerer --tag site=berlin --queues slow")

	s.startTriggerer("unqueued", "--tag", "site=berlin")
	s.startTriggerer("untagged", "--queues", "slow")
	s.says(s.do("why", string(id)), "triggerer unqueued", "triggerer untagged lacks site=berlin")
	s.isDeferred(s.waitsFor("custom", "{trigger: odd}"), "odd")

	s.startTriggerer("fitting", "--queues", "slow", "--tag", "site=berlin")
	s.history(s.reaches(id, gridjob.Succeeded), "fitting succeeded")
}

func TestTriggererSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.refused(s.cli("triggerer", "--queues", "slow"), 2, "--trigger-queues")
	s.refused(s.cli("triggerer", "--capacity", "1000001"), 2, "the capacity must be between")

	s.write("triggerer.yaml", "tag: {site: berlin}\n")
	p, err := s.bed.Start(testbed.Options{URL: s.server.URL, Args: []string{"triggerer", "--config", "triggerer.yaml"}})
	s.check(err)
	s.check(p.AwaitOutput(t.Context(), "msg=connected"))
	host, err := os.Hostname()
	s.check(err)
	w := s.worker(host + "-triggerer")
	equal(t, "the capacity", w.GetSlots(), 10_000)
	equal(t, "the tag", w.GetTags()["site"], "berlin")
}
