package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gridjob/gridjob"
)

// serve returns the URL of a web server for jobs to call.
func (s *site) serve(handler http.HandlerFunc) string {
	web := httptest.NewServer(handler)
	s.t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	return web.URL
}

func TestHTTPJobSendsItsRequestAndKeepsTheAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	url := s.serve(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the comparison
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%s|%s|%s|%s|%s", r.Method, r.URL.Query().Get("title"), r.Header.Get("X-Run"), r.Header.Get("Content-Type"), body)
	})
	s.apply(fmt.Sprintf(`
name: publish
params:
  title: {default: 'R&D "notes"'}
http:
  method: PUT
  url: %s/reports?title=${{ params.title }}
  headers: {X-Run: "${{ run.id }}"}
  body: '{"title": "${{ params.title }}"}'`, url))
	id := s.submit("publish")
	outputs := s.reaches(id, gridjob.Succeeded).GetOutputs().GetStructValue().GetFields()
	want := `PUT|R&D "notes"|` + string(id) + `|application/json|{"title": "R&D \"notes\""}`
	equal(t, "the status", outputs["status"].GetNumberValue(), http.StatusCreated)
	equal(t, "the request, as it was echoed", outputs["body"].GetStringValue(), want)
	s.says(s.log(id, 0), "> PUT "+url+"/reports\n< 201 Created\n", want)
}

func TestHTTPJobFailsOutside2xxAndRetries(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	url := s.serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			http.NotFound(w, r)
		} else if r.Header.Get("Gridjob-Attempt") == "1" {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s.apply("name: missing", "http: "+url+"/missing")
	s.reaches(s.submit("missing"), gridjob.Failed, "404")
	s.apply("name: busy", "http: "+url, "retry: {max: 1, delay: 1h}")
	s.history(s.reaches(s.submit("busy"), gridjob.Succeeded), "builtin failed", "builtin succeeded")
}

func TestHTTPJobThatGetsNoAnswerTimesOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	url := s.serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.apply("name: silent", "http: "+url, "timeout: 300ms", "kill_grace: 1h")
	s.reaches(s.submit("silent"), gridjob.TimedOut, "timed out after 300ms")
}
