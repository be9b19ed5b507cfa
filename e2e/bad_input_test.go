package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/gen/pb/pbconnect"
	"github.com/gridjob/gridjob/internal/limit"
)

func newSiteWithTask(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	s.define("task", "true", "params: {count: {default: 1}, note: {default: none}}")
	return s
}

// unchanged returns a check that the jobs and runs are what they are now.
func (s *site) unchanged() (check func()) {
	s.t.Helper()
	state := func() string { return s.do("jobs", "-o", "json") + s.do("runs", "-o", "json") }
	before := state()
	return func() {
		s.t.Helper()
		equal(s.t, "the jobs and runs", state(), before)
	}
}

func TestBadJobFileChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSiteWithTask(t)
	defer s.unchanged()()
	// The server must judge for itself, so these bypass the command line's own check.
	for text, words := range map[string][]string{
		"name: [bad":                                                          {"bad.yaml:", "not valid YAML"},
		"name: bad\nrun: env\nshedule: '@daily'":                              {"bad.yaml:3", `did you mean "schedule"`},
		"name: bad\nrun: env\nschedule: ''":                                   {"bad.yaml:3"},
		"name: bad\nrun: env\nschedule: 'TZ=UTC'":                             {"bad.yaml:3"},
		"name: bad\nrun: echo ${{ run.id }}\nretry: x":                        {"bad.yaml:2", "bad.yaml:3"},
		"name: bad\nrun: env\nschedule: {cron: '@daily', zone: Mars/Olympus}": {"bad.yaml:3", "unknown time zone", "Mars/Olympus"},
		"name: bad\nrun: env\n#" + strings.Repeat("x", limit.JobFile):         {"bad.yaml", "limit"},
	} {
		files := fmt.Sprintf(`{"files": [{"name": "good.yaml", "text": "name: task\nrun: env"}, {"name": "bad.yaml", "text": %q}]}`, text)
		s.fails(s.post(jobsPath+":apply", files), http.StatusBadRequest, words...)
	}
}

func TestBadJobsFolderStopsTheServerAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := func(flags ...string) error {
		s.check(s.server.Stop(t.Context()))
		s.server.Options.Args = flags
		return s.server.Start(t.Context())
	}
	s.write("jobs/kept.yaml", "name: kept\nrun: echo one")
	s.check(start("--jobs", "jobs"))
	check := s.unchanged()

	s.write("jobs/kept.yaml", "name: kept\nrun: echo two")
	s.write("jobs/bad.yaml", "name: bad\nrun: env\nschedule: {cron: '@daily', zone: Mars/Olympus}")
	if start("--jobs", "jobs") == nil {
		t.Fatal("the server started")
	}
	s.refused(s.wait(s.server.Process), 2, "jobs/bad.yaml:3", "unknown time zone")

	s.server.Options.Args = nil
	s.check(s.server.Start(t.Context()))
	check()
}

func TestBadRequestChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSiteWithTask(t)
	defer s.unchanged()()
	for body, words := range map[string][]string{
		`{"job": "task", "params": {"count": "many"}}`: {`"count"`, "integer"},
		`{"job": "task", "params": {"count": 1.5}}`:    {`"count"`, "integer"},
		`{"job": "task", "params": {"note": 5}}`:       {`"note"`, "string"},
		`{"job": "task", "params": {"cuont": 1}}`:      {`did you mean "count"`},
		`{"job": "task", "params": [1]}`:               {"JSON"},
		`{"job": "task", "parms": {}}`:                 {"parms"},
		`{"job": "task", "start_at": "tomorrow"}`:      {"tomorrow"},
		`{"job": "task"`:                               {"JSON"},
		`{}`:                                           {"job"},
		``:                                             {"job"},
		`{"job": "task", "params": {"note": "` + strings.Repeat("x", limit.Params) + `"}}`:          {"params", "limit of 1048576"},
		`{"job": "task", "idempotency_key": "` + strings.Repeat("k", limit.IdempotencyKey+1) + `"}`: {"key", "limit of 256"},
	} {
		s.fails(s.post(runsPath, body), http.StatusBadRequest, words...)
	}
	for query, word := range map[string]string{
		"?state=faild": `did you mean "failed"`, "?stat=failed": `did you mean "state"`,
		"?page_size=-1": "page_size", "?page_size=many": "page_size", "?page_token=x": "page_token", "/abc": "run id",
	} {
		s.fails(s.get(runsPath+query), http.StatusBadRequest, word)
	}
	s.fails(s.post(runsPath, `{"job": "tusk"}`), http.StatusNotFound, `did you mean "task"`)
	s.fails(s.get(runsPath+"/12345"), http.StatusNotFound, "no run 12345")
	s.fails(s.get(runsPath+"/12345/logs"), http.StatusNotFound, "no run 12345")
	s.fails(s.get("/v1/runs"), http.StatusNotFound, "/openapi.json")
}

// refusesOversized sends a request that is good but for its size, over REST and over Connect.
func refusesOversized(t *testing.T, withLength bool, restStatus, connectStatus int) {
	s := newSiteWithTask(t)
	defer s.unchanged()()
	body := `{"namespace": "default", "runs": [{"job": "task"}]` + strings.Repeat(" ", limit.Request) + `}`
	for path, status := range map[string]int{runsPath + ":batch": restStatus, pbconnect.RunServiceSubmitRunsProcedure: connectStatus} {
		req := s.request(http.MethodPost, path, strings.NewReader(body))
		if !withLength {
			req.ContentLength = -1
		}
		// Like curl, it waits to be asked for so large a body, and so cannot miss an early refusal.
		req.Header.Set("Expect", "100-continue")
		s.fails(s.send(req), status, fmt.Sprint(limit.Request))
	}
}

func TestOversizedRequestChangesNothing(t *testing.T) {
	t.Parallel()
	refusesOversized(t, true, http.StatusRequestEntityTooLarge, http.StatusBadRequest)
}

// Without a length, Connect meets the limit in its library, which calls it resource_exhausted.
func TestOversizedRequestWithoutALengthChangesNothing(t *testing.T) {
	t.Parallel()
	refusesOversized(t, false, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests)
}
