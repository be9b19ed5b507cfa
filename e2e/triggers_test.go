package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
)

// awaitRuns waits for a job to have n runs, checks that it has no more, and returns the newest.
func (s *site) awaitRuns(job string, n int) runID {
	s.t.Helper()
	var runs []*pb.Run
	s.await(fmt.Sprintf("%d runs of %s", n, job), func() bool {
		runs = s.runs(job)
		return len(runs) >= n
	})
	equal(s.t, "the runs of "+job, len(runs), n)
	return idOf(runs[0])
}

// prints waits for a run to succeed, and checks its log.
func (s *site) prints(id runID, want string) {
	s.t.Helper()
	s.reaches(id, gridjob.Succeeded)
	equal(s.t, "the log", s.log(id, 0), want+"\n")
}

func TestWatchedFileStartsOneRunForEachVersion(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("w1")
	first := s.startTriggerer("t1")
	s.define("load", `cat "$PARAM_PATH"; echo`, "params: {path: {type: string}}",
		fmt.Sprintf(`triggers: [{file: %q, params: {path: "${{ event.path }}"}}]`, s.path("in/*.csv")))
	deliver := func(name, text string, runs int) {
		t.Helper()
		s.write("draft", text)
		s.move("draft", "in/"+name)
		s.prints(s.awaitRuns("load", runs), text)
	}
	deliver("a.csv", "first", 1)
	deliver("a.csv", "changed", 2)

	// The next watcher tells of a.csv again, before it tells of b.csv.
	s.check(first.Stop(t.Context()))
	s.restart()
	s.startTriggerer("t2")
	deliver("b.csv", "second", 3)
	equal(t, "who started it", s.runs("load")[0].GetCreatedBy(), "trigger:file")
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	define := func(webhook string) *pb.Trigger {
		s.define("deploy", `echo "$PARAM_REF $GRIDJOB_EVENT"`, "params: {ref: {type: string}}",
			`triggers: [{webhook: `+webhook+`, params: {ref: "${{ event.ref }}"}}]`)
		j, err := s.api.Jobs.GetJob(t.Context(), &pb.JobRequest{Namespace: namespace, Name: "deploy"})
		s.check(err)
		return j.GetTriggers()[0]
	}
	hook := define("true")
	equal(t, "the path", hook.GetPath(), "/hooks/default/deploy")
	call := func(body string, headers ...string) answer {
		req := s.request(http.MethodPost, hook.GetPath(), strings.NewReader(body))
		req.Header.Del("Authorization")
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			req.Header.Set(name, value)
		}
		return s.send(req)
	}
	sign := func(body string) string {
		mac := hmac.New(sha256.New, []byte(hook.GetSecret()))
		mac.Write([]byte(body))
		return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))
	}
	const body = `{"ref":"main"}`
	token, secret := "Authorization: Bearer "+s.bed.Token, "Authorization: Bearer "+hook.GetSecret()
	for _, proof := range []string{token, secret, sign(body)} {
		s.prints(decode[restRun](s, call(body, proof)).ID, "main "+body)
	}
	once := decode[restRun](s, call(body, secret, "Idempotency-Key: delivery-1")).ID
	s.restart()
	equal(t, "the run of a repeated delivery", decode[restRun](s, call(body, secret, "Idempotency-Key: delivery-1")).ID, once)

	s.fails(call(body), http.StatusUnauthorized)
	s.fails(call(body, secret+"x"), http.StatusUnauthorized)
	s.fails(call(`{"ref":"other"}`, sign(body)), http.StatusUnauthorized)
	s.fails(call(`{}`, secret), http.StatusBadRequest, "ref")
	define("{rotation: 1}")
	s.fails(call(body, secret), http.StatusUnauthorized)
	equal(t, "the runs", len(s.runs("deploy")), 4)
}

func TestEndOfAJobStartsAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("export", `test -e ready; echo file=a.csv >> "$GRIDJOB_OUTPUT"`)
	s.define("load", `echo "$PARAM_PATH"`, "params: {path: {type: string}}", `triggers: [{job: export, params: {path: "${{ event.outputs.file }}"}}]`)
	s.define("alarm", `echo "$PARAM_RUN"`, "params: {run: {type: string}}", `triggers: [{job: export, states: failed, params: {run: "${{ event.id }}"}}]`)

	failed := s.submit("export")
	s.prints(s.awaitRuns("alarm", 1), string(failed))
	s.write("ready", "")
	s.submit("export")
	s.prints(s.awaitRuns("load", 1), "a.csv")
	equal(t, "the alarms", len(s.runs("alarm")), 1)
}

func TestHTTPCallbackIsRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("w1")
	var calls atomic.Int32
	bodies := make(chan []byte, 10)
	url := s.serve(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if bodies <- body; calls.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	s.define("backup", "test -e ready", fmt.Sprintf("on_finish: {http: %q, states: failed, retry: {max: 1, delay: 0s}}", url))
	id := s.submit("backup")
	s.reaches(id, gridjob.Failed)
	s.write("ready", "")
	s.reaches(s.submit("backup"), gridjob.Succeeded)

	s.is(id+"/on_finish", gridjob.Pending, "no triggerer")
	s.restart()
	s.startTriggerer("t1")
	s.history(s.reaches(id+"/on_finish", gridjob.Succeeded), "t1 failed", "t1 succeeded")
	equal(t, "the calls", calls.Load(), 2)
	var event gridjob.EndEvent
	s.check(json.Unmarshal(<-bodies, &event))
	equal(t, "the event", fmt.Sprint(event.ID, " ", event.Job, " ", event.State), string(id)+" backup failed")
}
