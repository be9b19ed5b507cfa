package worker_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/testhub"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return web.URL
}

func TestHTTPWaitLogsOnlyChanges(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var tries atomic.Int32
	url := serve(t, func(w http.ResponseWriter, req *http.Request) {
		switch n := tries.Add(1); {
		case n <= 3:
			panic(http.ErrAbortHandler)
		case n <= 6:
			http.NotFound(w, req)
		case n <= 9:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, "for ", req.Header.Get("X-Team"))
		}
	})
	id := r.wait(job.Wait{HTTP: &job.HTTP{URL: url + "/ready?key=secret", Headers: map[string]string{"X-Team": "data"}}})
	equal(t, "the event", r.event(id), `{"status":200,"body":"for data"}`)
	log := regexp.MustCompile(`(?m)^\S+ not yet: GET `+url+`/ready: `).ReplaceAllString(r.Log(id), "")
	equal(t, "the log", log, "the connection closed before the whole response came\nstatus 404 Not Found\nstatus 503 Service Unavailable\n")

	equal(t, "a bad URL is permanent", r.fails(r.wait(job.Wait{HTTP: &job.HTTP{URL: "ftp://127.0.0.1/"}}), "not a valid").Permanent, true)
}

func TestHTTPCallback(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	url := serve(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		fmt.Fprintf(w, "%s %s %s", req.Method, req.Header.Get("Content-Type"), body)
	})
	for want, spec := range map[string]job.HTTP{
		`POST application/json {"state":"failed"}`: {URL: url},
		`PUT application/json {"state":"failed"}`:  {URL: url, Method: "PUT"},
		"POST  its own": {URL: url, Body: "its own"},
		"GET  ":         {URL: url, Method: "get"},
	} {
		m := testhub.Assignment(job.CanCallbackHTTP, job.Action{HTTP: &spec})
		m.Event = []byte(`{"state":"failed"}`)
		equal(t, "the request", decode[struct{ Body string }](r, []byte(r.event(r.Assign(m)))).Body, want)
	}
}
