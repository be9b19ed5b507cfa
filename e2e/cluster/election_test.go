package cluster

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

// undisturbed checks that a task and a schedule go through some trouble unharmed.
// Their worker tries the leader first.
func (s *site) undisturbed(trouble func()) {
	s.t.Helper()
	leader := s.leader()
	s.startWorker("box", append([]*server{leader}, s.others(leader)...)...)
	task := s.beginLongTask("task")
	s.startTicking()
	trouble()
	s.checkTicks()
	task.finish()
}

// loseLeaders ends one leader after another, in each way.
func (s *site) loseLeaders() {
	old := s.leader()
	s.check(old.Stop(s.t.Context()))
	// A caller that does not try again is served too.
	s.define("plain", "true")
	s.succeeds(s.started(s.postRun(s.others(old)[0], `{"job": "plain"}`)))
	if list := s.do("servers"); strings.Contains(list, old.URL) {
		s.t.Errorf("a server that has stopped is still listed:\n%s", list)
	}
	s.check(old.Start(s.t.Context()))

	old = s.leader()
	s.check(old.Kill())
	s.leader(old)
	s.dispatches()
	s.check(old.Start(s.t.Context()))

	old = s.leader()
	s.check(old.Signal(syscall.SIGSTOP))
	s.leader(old)
	s.dispatches()
	s.check(old.Signal(syscall.SIGCONT))
	s.check(old.AwaitOutput(s.t.Context(), "not leading"))
	s.leader()
	s.succeeds(s.started(s.postRun(old, `{"job": "plain"}`)))
}

func TestLosingTheLeader(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db string) {
		s := newSite(t).startThree(db)
		s.undisturbed(s.loseLeaders)
	})
}

func TestLosingTheLeaderBehindPgbouncer(t *testing.T) {
	t.Parallel()
	database := testdb.Shared(t, testdb.PostgreSQL)
	s := newSite(t).startThree(testdb.Via(testdb.NewDatabase(t, database), testdb.Own(t, database.Pooler).Addr()))
	s.undisturbed(s.loseLeaders)
}

func TestDeletingTheLease(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db string) {
		s := newSite(t).startThree(db)
		direct := testdb.Connect(t, db)
		s.undisturbed(func() {
			for range 3 {
				before := s.elections()
				var b sqldb.Batch
				b.Exec("DELETE FROM lease")
				s.check(direct.Commit(t.Context(), &b))
				s.await("an election", func() bool { return s.elections() > before })
				s.awaitTick()
			}
		})
	})
}

func TestElectionThroughEtcd(t *testing.T) {
	t.Parallel()
	s, db := newSite(t), emptyDatabase(t, testdb.PostgreSQL)
	etcd, url := s.startEtcd()
	s.startThree(db, "--etcd", url)
	s.undisturbed(func() {
		s.loseLeaders()
		s.check(etcd.Signal(syscall.SIGSTOP))
		for _, m := range s.servers {
			s.await("the server to know of no leader", func() bool { return s.get(m, "/readyz").status == http.StatusServiceUnavailable })
		}
		s.answers(s.get(s.servers[0], runsPath), http.StatusServiceUnavailable, "there is no leader")
		s.answers(s.get(s.servers[0], runsPath+"?state=succeeded"), http.StatusOK, "plain")
		s.check(etcd.Signal(syscall.SIGCONT))
	})
	var leases int
	s.check(testdb.Connect(t, db).QueryRow(t.Context(), "SELECT COUNT(*) FROM lease").Scan(&leases))
	equal(t, "the leases in the database", leases, 0)
}

func TestTasksThatFillAWorkerAreAdopted(t *testing.T) {
	t.Parallel()
	s := newSite(t).startThree(emptyDatabase(t, testdb.PostgreSQL))
	s.startWorker("box")
	const slots = 8
	s.define("hold", "echo $GRIDJOB_RUN_ID >> starts; exec sleep 600")
	ids := make([]string, slots+2)
	for i := range ids {
		ids[i] = s.submit("hold")
	}
	starts := func() int { return strings.Count(s.read("starts"), "\n") }
	s.await("every slot to fill", func() bool { return starts() == slots })

	s.check(s.leader().Kill())
	s.do("cancel", ids[0])
	s.await("the slot to be used again", func() bool { return starts() > slots })
	s.says(s.run(ids[slots+1]).Reason, "free slot")
	equal(t, "the starts", starts(), slots+1)
}
