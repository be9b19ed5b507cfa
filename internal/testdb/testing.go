package testdb

import (
	"context"
	"errors"
	"os"
	"testing"
)

// require ends a test on an error. A server that is not installed only skips
// it, except under CI=true.
func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Own starts a server that is closed when the test ends: Own(t, primary.Replica).
func Own(t testing.TB, start func(context.Context) (*Server, error)) *Server {
	t.Helper()
	s, err := start(t.Context())
	require(t, err)
	t.Cleanup(func() { require(t, s.Close()) })
	return s
}

// Private starts a server for one test, which may stop it or change its settings.
func Private(t testing.TB, kind Kind, opts Options) *Server {
	t.Helper()
	return Own(t, func(ctx context.Context) (*Server, error) { return Start(ctx, kind, opts) })
}

// NewDatabase returns the URL of an empty database on a server.
func NewDatabase(t testing.TB, s *Server) string {
	t.Helper()
	url, err := s.NewDatabase(t.Context())
	require(t, err)
	return url
}
