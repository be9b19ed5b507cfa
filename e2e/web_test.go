package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/gridjob/gridjob/internal/testbed"
)

const (
	runsPath = "/v1/namespaces/default/runs"
	jobsPath = "/v1/namespaces/default/jobs"
)

// answer is a whole HTTP response.
type answer struct {
	status int
	header http.Header
	body   string
}

// request returns one that has the token and a deadline.
func (s *site) request(method, path string, body io.Reader) *http.Request {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Patience)
	s.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, s.server.URL+path, body)
	s.check(err)
	req.Header.Set("Authorization", "Bearer "+s.bed.Token)
	req.Header.Set("Content-Type", "application/json")
	req.Close = true // the server may be killed before the next
	return req
}

// open returns a response whose body is closed when the test ends.
func (s *site) open(req *http.Request) *http.Response {
	s.t.Helper()
	response, err := http.DefaultClient.Do(req)
	s.check(err)
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (s *site) send(req *http.Request) answer {
	s.t.Helper()
	response := s.open(req) //nolint:bodyclose // open sees to it
	body, err := io.ReadAll(response.Body)
	s.check(err)
	return answer{status: response.StatusCode, header: response.Header, body: string(body)}
}

func (s *site) get(path string) answer {
	s.t.Helper()
	return s.send(s.request(http.MethodGet, path, nil))
}

func (s *site) post(path, body string) answer {
	s.t.Helper()
	return s.send(s.request(http.MethodPost, path, strings.NewReader(body)))
}

// decode returns the JSON of an answer that must be 200.
func decode[T any](s *site, a answer) (value T) {
	s.t.Helper()
	if a.status != http.StatusOK {
		s.t.Fatalf("status %d: %.2000s", a.status, a.body)
	}
	s.check(json.Unmarshal([]byte(a.body), &value))
	return value
}

// fails checks that an answer is an error in JSON, whose message says some things.
func (s *site) fails(a answer, status int, words ...string) {
	s.t.Helper()
	var failure struct{ Message string }
	if err := json.Unmarshal([]byte(a.body), &failure); err != nil || a.status != status || failure.Message == "" {
		s.t.Errorf("got status %d and %.2000q, want %d and a JSON error", a.status, a.body, status)
		return
	}
	s.says(failure.Message, words...)
}

// restRun is a run as a client without the protobuf definition reads it.
type restRun struct {
	ID      runID          `json:"id"`
	State   string         `json:"state"`
	Params  map[string]any `json:"params"`
	Outputs map[string]any `json:"outputs"`
}

type restRuns struct {
	Runs          []restRun `json:"runs"`
	NextPageToken string    `json:"next_page_token"`
}
