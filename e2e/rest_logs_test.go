package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/gridjob/gridjob"
)

func logPath(id runID) string { return runsPath + "/" + string(id) + "/logs" }

func TestRESTLogIsPlainText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("task", `echo "try $GRIDJOB_ATTEMPT"; exit 1`, oneRetry)
	id := s.submit("task")
	s.reaches(id, gridjob.Failed)
	for query, want := range map[string]string{"": "try 2\n", "?attempt=1": "try 1\n"} {
		req := s.request(http.MethodGet, logPath(id)+query, nil)
		req.Header.Set("Accept-Encoding", "identity")
		a := s.send(req)
		equal(t, "the log", a.body, want)
		s.says(a.header.Get("Content-Type"), "text/plain")
	}
}

func TestRESTLogOfAnySizeReachesAClientThatAcceptsGzip(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("task", "cat noise")
	for _, size := range []int{10, 2 << 20, 40 << 20} {
		want := noise(size)
		s.write("noise", want)
		id := s.submit("task")
		s.reaches(id, gridjob.Succeeded)
		if a := s.get(logPath(id)); a.body != want {
			t.Errorf("a log of %d bytes came with status %d as %.100q", size, a.status, a.body)
		}
	}
}

func TestRESTFollowsALogLive(t *testing.T) {
	t.Parallel()
	followsLive(t, func(s *site, id runID) io.Reader {
		return s.open(s.request(http.MethodGet, logPath(id)+"?follow=true", nil)).Body //nolint:bodyclose // open sees to it
	})
}
