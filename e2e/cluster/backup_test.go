package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/backup"
	"github.com/gridjob/gridjob/internal/testdb"
)

// restored returns a new cluster whose database holds a backup.
func restored(t *testing.T, kind testdb.Kind, file string) *site {
	t.Helper()
	s, db := newSite(t), emptyDatabase(t, kind)
	s.says(s.do("restore", file, "--db", db), "Restored", "resume dispatch")
	if again := s.cli("restore", file, "--db", db); again.Status == 0 {
		t.Error("a restore went over existing data")
	}
	return s.startThree(db)
}

// backUpUnderLoad returns a backup's file, and the runs that were acknowledged before it began.
func (s *site) backUpUnderLoad() (file string, acknowledged []string) {
	l := s.startLoad()
	defer l.stop()
	file, acknowledged = s.path("backup"), l.acknowledged()
	s.says(s.do("backup", file, "--url", s.servers[len(s.servers)-1].URL), "Saved")
	return file, acknowledged
}

// holds checks that each of some runs is there, with its whole log if it has succeeded.
func (s *site) holds(ids []string) {
	s.t.Helper()
	states := map[string]string{}
	for _, r := range s.runs("load") {
		states[idOf(r)] = r.GetState()
	}
	succeeded := 0
	for _, id := range ids {
		if states[id] == "" {
			s.t.Errorf("run %s is not in the backup", id)
		} else if states[id] == string(gridjob.Succeeded) {
			succeeded++
			equal(s.t, "the log of a run", s.log(id), id)
		}
	}
	if succeeded == 0 {
		s.t.Error("the backup has no run that succeeded")
	}
}

func TestMovingFromDatabaseToDatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addServer("")
	s.start().define("keyed", "true")
	keyed := gridjob.Request{Job: "keyed", IdempotencyKey: "once"}
	first, err := s.sdk.Submit(t.Context(), keyed)
	s.check(err)

	var all []string
	for _, kind := range []testdb.Kind{testdb.PostgreSQL, testdb.MariaDB} {
		file, acknowledged := s.backUpUnderLoad()
		all = append(all, acknowledged...)
		s = restored(t, kind, file)
		s.holds(all)
		again, err := s.sdk.Submit(t.Context(), keyed)
		s.check(err)
		equal(t, "the run for a key from before the backup", again.ID, first.ID)
		s.startWorker(fmt.Sprint("box-", kind))
		s.pausedUntilResumed("restored from a backup")
		s.succeeds(first.ID)
	}
}

func TestScheduledBackups(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	dir := s.path("backups")
	s.write("backups/notes.txt", "not a backup")
	s.startThree(emptyDatabase(t, testdb.PostgreSQL), "--backup-dir", dir, "--backup-schedule", "* * * * * *", "--backup-keep", "2")
	s.define("kept", "true")
	files := func() []string {
		names, err := filepath.Glob(filepath.Join(dir, "*.backup"))
		s.check(err)
		return names
	}
	rotates := func() {
		before := files()
		s.await("two newer backups to replace the rest", func() bool {
			now := files()
			return len(now) == 2 && !slices.Contains(before, now[0])
		})
	}
	rotates()
	old := s.leader()
	s.check(old.Kill())
	rotates()
	for _, m := range s.others(old) {
		s.check(m.Stop(t.Context()))
	}
	equal(t, "another file in the folder", s.read("backups/notes.txt"), "not a backup")
	for _, name := range files() {
		file, err := os.Open(name)
		s.check(err)
		_, err = backup.Verify(file)
		s.check(err)
		s.check(file.Close())
	}

	alone := newSite(t)
	alone.do("restore", files()[1], "--data", alone.addServer("").Data)
	alone.says(alone.start().do("jobs"), "kept")
}
