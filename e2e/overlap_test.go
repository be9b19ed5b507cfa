package e2e

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
)

// awaitFire returns the oldest scheduled run that is newer than after, and was skipped or was not.
func (s *site) awaitFire(after runID, skipped bool) (id runID) {
	s.t.Helper()
	s.await("a fire", func() bool {
		for _, r := range s.runs("") {
			if idOf(r) == after {
				break
			}
			if r.GetCreatedBy() == "schedule" && (r.GetState() == "skipped") == skipped {
				id = idOf(r)
			}
		}
		return id != ""
	})
	return id
}

func TestManualAndScheduledRunsShareOneTurn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The schedule is added once the manual run is going, so that no fire can come first.
	s.define("solo", gated, "overlap: skip")
	manual := s.begin("solo")
	s.define("solo", gated, "overlap: skip", "schedule: {every: 1s}")
	s.is(s.awaitFire(manual, true), gridjob.Skipped, "run "+string(manual)+" was still going")
	second := s.submit("solo")
	s.is(second, gridjob.Pending, "waiting for run "+string(manual)+" to end")

	s.openGate(manual, 1)
	s.awaitStart(second, 1)
	s.areGone(s.starts(manual)...)
	s.openGate(second, 1)
	scheduled := s.awaitFire(second, false)
	s.awaitStart(scheduled, 1)
	s.areGone(s.starts(second)...)
	s.is(s.submit("solo"), gridjob.Pending, "waiting for run "+string(scheduled)+" to end")
}

func TestOverlapReplaceEndsTheOldProcessFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("latest", stubborn, "overlap: skip", "kill_grace: 200ms")
	old := s.submit("latest")
	tree := s.awaitTree(old)
	s.define("latest", gated, "overlap: replace", "schedule: {every: 1s}")
	s.await("a scheduled run to start", func() bool {
		return slices.ContainsFunc(s.runs("latest"), func(r *pb.Run) bool { return idOf(r) != old && r.GetAttempt() > 0 })
	})
	s.areGone(tree...)
	s.is(old, gridjob.Cancelled, "replaced by run")
}

// withoutDatabase holds SQLite's write lock from outside, calls meanwhile, and
// lets go only once the server has given up on a commit and says so.
func (s *site) withoutDatabase(meanwhile func()) {
	s.t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.server.Data, "gridjob.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	s.check(err)
	defer db.Close()
	lock, err := db.BeginTx(s.t.Context(), nil)
	s.check(err)
	meanwhile()
	s.await("the server to be unready", func() bool { return s.get("/readyz").status == http.StatusServiceUnavailable })
	equal(s.t, "the status of /healthz", s.get("/healthz").status, http.StatusOK)
	s.check(lock.Rollback())
	s.await("the server to be ready", func() bool { return s.get("/readyz").status == http.StatusOK })
}

func TestDatabaseOutageDoesNotBlockANoOverlapJob(t *testing.T) {
	t.Parallel()
	// firstRun takes the job's first run through an outage, and leaves its gate open.
	for name, firstRun := range map[string]func(*site) runID{
		"as it starts": func(s *site) runID {
			s.withoutDatabase(func() {})
			id := s.awaitFire("", false)
			s.openGate(id, 1)
			return id
		},
		"as it ends": func(s *site) runID {
			id := s.awaitFire("", false)
			process := s.awaitStart(id, 1)
			s.withoutDatabase(func() {
				s.openGate(id, 1)
				s.awaitGone(process)
			})
			return id
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.define("solo", gated, "overlap: skip", "schedule: {every: 2s}")
			first := firstRun(s)
			s.history(s.reaches(first, gridjob.Succeeded), "builtin succeeded")
			equal(t, "starts", len(s.starts(first)), 1)
			s.awaitStart(s.awaitFire(first, false), 1)
		})
	}
}
