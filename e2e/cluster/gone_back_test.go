package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testdb"
)

// pausedUntilResumed checks that a new run waits, also after a restart of the leader, until an operator resumes dispatch.
func (s *site) pausedUntilResumed(reason string) {
	s.t.Helper()
	s.await("dispatch to pause", func() bool { return strings.Contains(s.cli("servers").Stderr, "Dispatch is paused") })
	s.says(s.do("servers"), run.WentBack, reason, "resume dispatch")
	s.define("held", "true")
	id := s.submit("held")
	restartLeader := func() {
		leader := s.leader()
		s.check(leader.Stop(s.t.Context()))
		s.check(leader.Start(s.t.Context()))
	}
	restartLeader()
	s.says(s.do("why", id), run.WentBack)
	equal(s.t, "a run during the pause", s.run(id).State, gridjob.Pending)
	s.do("resume", "dispatch")
	s.succeeds(id)
	// Those who remember the lost commits do not pause it again.
	restartLeader()
	s.dispatches()
}

// copyDatabases replaces the SQLite files of one folder with those of another.
func (s *site) copyDatabases(to, from string) {
	s.t.Helper()
	list := func(dir string) []string {
		names, err := filepath.Glob(filepath.Join(dir, "*.db*"))
		s.check(err)
		return names
	}
	for _, name := range list(to) {
		s.check(os.Remove(name))
	}
	for _, name := range list(from) {
		data, err := os.ReadFile(name)
		s.check(err)
		s.check(os.WriteFile(filepath.Join(to, filepath.Base(name)), data, 0o600))
	}
}

func TestAnOldCopyOfTheSQLiteFile(t *testing.T) {
	t.Parallel()
	for _, witness := range []string{"a server", "worker box"} {
		t.Run("seen by "+witness, func(t *testing.T) {
			t.Parallel()
			s, old := newSite(t), t.TempDir()
			m := s.addServer("")
			s.start().startWorker("box")
			task := s.beginLongTask("task")
			s.check(m.Stop(t.Context()))
			s.copyDatabases(old, m.Data)
			s.check(m.Start(t.Context()))
			s.dispatches()

			s.check(m.Stop(t.Context()))
			s.copyDatabases(m.Data, old)
			if witness != "a server" {
				s.check(os.Remove(filepath.Join(m.Data, "position")))
			}
			s.check(m.Start(t.Context()))
			s.pausedUntilResumed(witness + " has seen")
			task.finish()
		})
	}
}

func TestPromotingAReplicaThatLags(t *testing.T) {
	t.Parallel()
	primary := testdb.Private(t, testdb.PostgreSQL, testdb.Options{})
	db := testdb.NewDatabase(t, primary)
	replica := testdb.Own(t, primary.Replica)
	s := newSite(t).startThree(testdb.Via(db, primary.Addr(), replica.Addr()))
	s.startWorker("box")
	task := s.beginLongTask("task")

	// The replica has this run as pending, and misses its start.
	s.define("late", "echo start >> late.marks; until [ -e late.go ]; do sleep 0.2; done", "tag_filter: {role: late}")
	late := s.submit("late")
	s.check(primary.Set(t.Context(), "synchronous_standby_names", ""))
	replica.Stop()
	s.do("tag", "box", "role=late")
	s.await("the run to start", func() bool { return s.read("late.marks") != "" })
	s.dispatches()

	primary.Kill()
	s.check(replica.Restart(t.Context()))
	s.check(replica.Promote(t.Context()))
	s.pausedUntilResumed("more commits than it holds")
	s.write("late.go", "")
	s.succeeds(late)
	equal(t, "the starts of a run whose dispatch was lost", s.read("late.marks"), "start\n")
	task.finish()
}
