package cluster

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/testdb"
)

const runsPath = "/v1/namespaces/default/runs"

// started returns the id of the run in an answer.
func (s *site) started(a answer) string {
	s.t.Helper()
	s.answers(a, http.StatusOK)
	var r struct{ ID string }
	s.check(json.Unmarshal([]byte(a.body), &r))
	return r.ID
}

func TestAnyServerTakesAnyRequest(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db string) {
		s := newSite(t).startThree(db)
		followers := s.others(s.leader())
		s.startWorker("box", followers[0])
		s.define("greet", "echo hello", "triggers: [webhook: true]")
		job, err := s.api.Jobs.GetJob(t.Context(), &pb.JobRequest{Namespace: namespace, Name: "greet"})
		s.check(err)
		hook := job.GetTriggers()[0]

		var first string
		for _, m := range s.servers {
			id := s.started(s.postRun(m, `{"job": "greet", "idempotency_key": "once"}`))
			if first == "" {
				first = id
			}
			equal(t, "the run for a repeated key", id, first)
			s.answers(s.get(m, runsPath+"/"+id+"/wait"), http.StatusOK, "succeeded", "admin")
			s.answers(s.get(m, runsPath+"/"+id+"/logs"), http.StatusOK, "hello\n")
			s.answers(s.get(m, runsPath+"/999999"), http.StatusNotFound, "no run 999999")
			s.answers(s.postRun(m, `{"job": "gret"}`), http.StatusNotFound, "greet")
			s.answers(s.postRun(m, `{"jbo": 1}`), http.StatusBadRequest, "jbo")
			s.answers(s.get(m, "/readyz"), http.StatusOK)

			s.succeeds(s.started(s.send(http.MethodPost, m.URL+hook.GetPath(), hook.GetSecret(), `{}`)))
			s.answers(s.send(http.MethodPost, m.URL+hook.GetPath(), "wrong", `{}`), http.StatusUnauthorized)
			s.answers(s.send(http.MethodGet, m.URL+runsPath, "wrong", ""), http.StatusUnauthorized)

			s.says(s.do("run", "greet", "--url", m.URL), "hello\n")
			s.says(s.do("workers", "--url", m.URL), "box")
			list := s.do("servers", "--url", m.URL)
			s.says(list, strings.Split(urls(s.servers...), ",")...)
			equal(t, "the followers in\n"+list, strings.Count(list, "follower"), 2)
		}
		s.followLog(followers[1])
	})
}

// followLog checks that a log's lines pass through a server as they are written.
func (s *site) followLog(through *server) {
	task := s.beginLongTask("task")
	command, err := s.bed.Start(testbed.Options{URL: through.URL, Args: []string{"logs", "-f", task.id}})
	s.check(err)
	file, err := os.Create(s.path("followed"))
	s.check(err)
	defer file.Close()
	streamed := make(chan error, 1)
	go func() {
		_, err := s.stream(file, http.MethodGet, through.URL+runsPath+"/"+task.id+"/logs?follow=true", s.bed.Token, "")
		streamed <- err
	}()
	s.await("the first line", func() bool { return command.Stdout() == "start\n" && s.read("followed") == "start\n" })
	task.finish()
	s.check(<-streamed)
	result, err := command.Wait(s.t.Context())
	s.check(err)
	equal(s.t, "the log from the command", result.Stdout, "start\nfinish\n")
	equal(s.t, "the log from REST", s.read("followed"), "start\nfinish\n")
}

func TestAServerWithoutALeaderSaysSo(t *testing.T) {
	t.Parallel()
	database := testdb.Private(t, testdb.PostgreSQL, testdb.Options{})
	s := newSite(t).startThree(testdb.NewDatabase(t, database))
	s.startWorker("box")
	task := s.beginLongTask("task")
	s.startTicking()

	database.Stop()
	for _, m := range s.servers {
		s.await("the server to say that there is no leader", func() bool {
			a := s.get(m, runsPath+"/"+task.id+"/why")
			return a.status == http.StatusServiceUnavailable && strings.Contains(a.body, "there is no leader")
		})
		s.answers(s.get(m, "/readyz"), http.StatusServiceUnavailable)
		s.answers(s.get(m, "/healthz"), http.StatusOK)
	}
	s.check(database.Restart(t.Context()))
	s.checkTicks()
	task.finish()
}

func TestAJobsFolderInACluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("jobs/kept.yaml", "{name: kept, run: 'true'}")
	s.write("jobs/gone.yaml", "{name: gone, run: 'true'}")
	s.write("jobs/other.yaml", "{name: other, namespace: team, run: 'true'}")
	s.startThree(emptyDatabase(t, testdb.PostgreSQL), "--jobs", s.path("jobs"))
	s.says(s.do("jobs"), "kept", "gone")
	s.says(s.do("jobs", "-n", "team"), "other")

	s.define("by-hand", "true")
	s.check(os.Remove(s.path("jobs/gone.yaml")))
	s.check(s.others(s.leader())[0].Restart(t.Context()))
	jobs, err := s.api.Jobs.ListJobs(t.Context(), &pb.ListJobsRequest{Namespace: namespace})
	s.check(err)
	versions := map[string]int32{}
	for _, j := range jobs.GetJobs() {
		versions[j.GetName()] = j.GetVersion()
	}
	if len(versions) != 2 || versions["kept"] != 1 || versions["by-hand"] != 1 {
		t.Errorf("the jobs and their versions are %v, want the first of kept and by-hand", versions)
	}
}
