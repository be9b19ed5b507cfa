package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/limit"
)

func batchOf(runs ...string) string { return `{"runs": [` + strings.Join(runs, ",") + `]}` }

func TestRESTRunHasTheDocumentedFields(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.define("backup", `echo "to=$PARAM_DISK" >> "$GRIDJOB_OUTPUT"; echo rows=12 >> "$GRIDJOB_METRICS"`, "params: {disk: {type: string}}")
	// has checks some fields of a run, where "TIME" stands for any RFC 3339 time.
	has := func(run, want map[string]any) {
		t.Helper()
		for name, value := range want {
			got, present := run[name]
			if _, err := time.Parse(time.RFC3339, fmt.Sprint(got)); err == nil {
				got = "TIME"
			}
			if !present || !cmp.Equal(got, value) {
				t.Errorf("%s is %#v (present: %t), want %#v", name, got, present, value)
			}
		}
	}

	submitted := decode[map[string]any](s, s.post(runsPath, `{"job": "backup", "params": {"disk": "b"}, "idempotency_key": "k"}`))
	id, _ := submitted["id"].(string)
	path := runsPath + "/" + id
	has(submitted, map[string]any{
		"id": id, "job": "backup", "state": "pending", "reason": "no worker can take it: none has connected", "worker": "", "attempt": 0.0,
		"exit_code": nil, "created_by": "admin", "scheduled_at": "TIME", "started_at": nil, "finished_at": nil,
		"outputs": map[string]any{}, "metrics": map[string]any{},
	})
	has(decode[map[string]any](s, s.get(path+"/wait?timeout=0.01s")), map[string]any{"state": "pending"})

	s.startWorker("box")
	s.reaches(runID(id), gridjob.Succeeded)
	for _, route := range []string{path, path + "/wait"} {
		has(decode[map[string]any](s, s.get(route)), map[string]any{
			"id": id, "job": "backup", "state": "succeeded", "reason": "", "worker": "box", "attempt": 1.0,
			"exit_code": 0.0, "created_by": "admin", "scheduled_at": "TIME", "started_at": "TIME", "finished_at": "TIME",
			"params": map[string]any{"disk": "b"}, "outputs": map[string]any{"to": "b"}, "metrics": map[string]any{"rows": 12.0},
		})
	}
}

func TestRESTSteersRunsJobsAndWorkers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	applied := s.post(jobsPath+":apply", `{"files": [{"name": "a.yaml", "text": "{name: task, queue: nowhere, exec: [env]}"}]}`)
	s.says(applied.body, `"create"`)
	type job struct{ Paused bool }
	equal(t, "paused", decode[job](s, s.post(jobsPath+"/task:pause", "")).Paused, true)
	equal(t, "paused", decode[job](s, s.post(jobsPath+"/task:resume", "{}")).Paused, false)

	run := runsPath + "/" + string(s.submit("task"))
	s.says(s.get(run+"/why").body, "gridjob worker --queues nowhere")
	s.fails(s.send(s.request(http.MethodDelete, run, nil)), http.StatusBadRequest, "cancel it first")
	for _, step := range [][2]string{{":pause", "paused"}, {":resume", "pending"}, {":cancel", "cancelled"}} {
		equal(t, "the state after "+step[0], decode[restRun](s, s.post(run+step[0], "")).State, step[1])
	}
	for _, path := range []string{run, jobsPath + "/task"} {
		equal(t, "the status of a delete", s.send(s.request(http.MethodDelete, path, nil)).status, http.StatusOK)
		s.fails(s.get(path), http.StatusNotFound)
	}

	type worker struct{ Tags map[string]string }
	equal(t, "the tag", decode[worker](s, s.post("/v1/workers/builtin:tag", `{"tags": {"team": "a"}}`)).Tags["team"], "a")
	s.says(s.get("/v1/workers").body, `"builtin"`)
}

func TestRESTBatchIsAllOrNone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.define("task", "true", "params: {n: {default: 0}}")
	const path, good = runsPath + ":batch", `{"job": "task", "idempotency_key": "good"}`
	s.fails(s.post(path, batchOf(good, `{"job": "task", "params": {"n": "x"}}`)), http.StatusBadRequest, "runs[1]", "integer")
	s.fails(s.post(path, batchOf(good, good, `{"job": "tusk"}`)), http.StatusNotFound, "runs[2]", `did you mean "task"`)
	s.fails(s.post(path, batchOf(good, `{"job": "task", "idempotency_key": "good", "params": {"n": 1}}`)), http.StatusConflict, "runs[1]")
	s.fails(s.post(path, batchOf(slices.Repeat([]string{`{"job": "task"}`}, limit.Batch+1)...)), http.StatusBadRequest, "limit of 10000")
	equal(t, "runs after refused batches", len(s.runs("")), 0)

	// A refused batch has not used its keys up.
	batch := decode[restRuns](s, s.post(path, batchOf(`{"job": "task", "idempotency_key": "good", "params": {"n": 7}}`, `{"job": "task", "params": {"n": 8}}`)))
	equal(t, "runs in the answer", len(batch.Runs), 2)
	for i, r := range batch.Runs {
		equal(t, "the param", s.run(r.ID).GetParams().GetFields()["n"].GetNumberValue(), float64(7+i))
	}
}

func TestRESTIdempotencyKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, name := range []string{"one", "two"} {
		s.define(name, recordStart, "params: {a: {default: 1}, b: {default: 2}}")
	}
	submit := func(job, params string) answer {
		return s.post(runsPath, fmt.Sprintf(`{"job": %q, "params": %s, "idempotency_key": "k"}`, job, params))
	}
	first := decode[restRun](s, submit("one", `{"a": 5, "b": 6}`)).ID
	s.reaches(first, gridjob.Succeeded)

	again := decode[restRun](s, submit("one", `{"b": 6, "a": 5}`))
	equal(t, "the run of a repeat", again.ID, first)
	equal(t, "its state", again.State, "succeeded")
	s.fails(submit("one", `{"a": 5, "b": 7}`), http.StatusConflict, "other params")
	equal(t, "runs", len(s.runs("one")), 1)
	if other := decode[restRun](s, submit("two", `{"a": 5, "b": 6}`)).ID; other == first {
		t.Error("two jobs share a key")
	}
}

func TestRESTPagesMissNoRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.define("task", "true")
	s.define("other", "true")
	var all, cancelled []runID
	for i := range 25 {
		id := s.submit("task")
		s.submit("other")
		if all = slices.Insert(all, 0, id); i%3 == 0 {
			s.post(runsPath+"/"+string(id)+":cancel", "")
			cancelled = slices.Insert(cancelled, 0, id)
		}
	}
	list := func(query string, betweenPages func()) (ids []runID) {
		for token := ""; ; betweenPages() {
			page := decode[restRuns](s, s.get(runsPath+"?page_size=4&page_token="+token+"&"+query))
			if len(page.Runs) > 4 {
				t.Fatalf("a page has %d runs", len(page.Runs))
			}
			for _, r := range page.Runs {
				ids = append(ids, r.ID)
			}
			if token = page.NextPageToken; token == "" {
				return ids
			}
		}
	}
	equal(t, "cancelled runs", fmt.Sprint(list("state=cancelled", func() {})), fmt.Sprint(cancelled))

	// Runs are added, and move from the live ones to history, as the pages turn.
	unread := slices.Clone(all)
	churn := func() {
		s.submit("task")
		s.post(runsPath+"/"+string(unread[len(unread)-1])+":cancel", "")
		unread = unread[:len(unread)-1]
	}
	equal(t, "the job's runs", fmt.Sprint(list("job=task", churn)), fmt.Sprint(all))
}

func TestRESTKeepsBigIntegersExact(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const big = "9007199254740993"
	s.define("task", `printf %s "$PARAM_N"`, "params: {n: {type: integer}}")
	s.fails(s.post(runsPath, `{"job": "task", "params": {"n": `+big+`}}`), http.StatusBadRequest, "send it as a string")

	for _, n := range []string{big, "9223372036854775807", "-9223372036854775808"} {
		r := decode[restRun](s, s.post(runsPath, `{"job": "task", "params": {"n": "`+n+`"}}`))
		equal(t, "the param in JSON", r.Params["n"], any(n))
		s.reaches(r.ID, gridjob.Succeeded)
		equal(t, "the param in the process", s.log(r.ID, 0), n)
	}
	// A double holds this one, and it must not reach the process as 1e+15.
	r := decode[restRun](s, s.post(runsPath, `{"job": "task", "params": {"n": 1000000000000000}}`))
	s.reaches(r.ID, gridjob.Succeeded)
	equal(t, "the param in the process", s.log(r.ID, 0), "1000000000000000")
	s.fails(s.post(runsPath, `{"job": "task", "params": {"n": "9223372036854775808"}}`), http.StatusBadRequest, "integer")
}
