package testdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gridjob/gridjob/internal/sqldb"
)

// Kinds returns the databases that tests run on: SQLite, PostgreSQL and MariaDB,
// unless GRIDJOB_TEST_DATABASES lists others, as in "sqlite,mysql".
func Kinds() (kinds []Kind) {
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("GRIDJOB_TEST_DATABASES"), "sqlite,postgres,mariadb"), ",") {
		kinds = append(kinds, Kind(name))
	}
	return kinds
}

// Each runs a test on every kind of database. Each call of open makes an empty one.
func Each(t *testing.T, test func(t *testing.T, open func() *sqldb.DB)) {
	t.Helper()
	for _, kind := range Kinds() {
		t.Run(string(kind), func(t *testing.T) { test(t, func() *sqldb.DB { return Open(t, kind) }) })
	}
}

// Open returns an empty database that is closed when the test ends.
func Open(t testing.TB, kind Kind) *sqldb.DB {
	t.Helper()
	if kind != SQLite {
		return Connect(t, NewDatabase(t, Shared(t, kind)))
	}
	db, err := sqldb.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	return closeAtEnd(t, db, err)
}

// Connect opens a database until the test ends.
func Connect(t testing.TB, url string) *sqldb.DB {
	t.Helper()
	db, err := sqldb.Open(t.Context(), url)
	return closeAtEnd(t, db, err)
}

func closeAtEnd[C io.Closer](t testing.TB, c C, err error) C {
	t.Helper()
	require(t, err)
	t.Cleanup(func() { require(t, c.Close()) })
	return c
}

var shared struct {
	sync.Mutex
	servers map[Kind]*Server
}

// Shared returns the server of a kind that all of a binary's tests use, starting
// it if need be. They must not stop it or change its settings.
func Shared(t testing.TB, kind Kind) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.servers == nil {
		shared.servers = map[Kind]*Server{}
	}
	if shared.servers[kind] == nil {
		s, err := Start(t.Context(), kind, Options{})
		require(t, err)
		shared.servers[kind] = s
	}
	return shared.servers[kind]
}

// Main runs a package's tests and then closes the shared servers:
//
//	func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }
//
// Without it they end a moment after the test binary.
func Main(m *testing.M) (code int) {
	code = m.Run()
	for _, s := range shared.servers {
		if err := s.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	return code
}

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
	return closeAtEnd(t, s, err)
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

// Through starts a relay to a server, which is closed when the test ends.
func Through(t testing.TB, s *Server) *Relay {
	t.Helper()
	r, err := NewRelay(s.Addr())
	return closeAtEnd(t, r, err)
}
