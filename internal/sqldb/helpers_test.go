package sqldb_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

var (
	schema = sqldb.Schema{Name: "test", Migrations: [][]string{{
		`CREATE TABLE fence (id {id}, seq {int})`,
		`INSERT INTO fence (id, seq) VALUES (1, 0)`,
		`CREATE TABLE items (name {name}, n {int}, data {bytes}, PRIMARY KEY (name))`,
		`CREATE TABLE marks (mark {key}, PRIMARY KEY (mark))`,
	}}}
	items = &sqldb.Table{Name: "items", Key: 1, Columns: []string{"name", "n", "data"}, Churn: true}
	marks = &sqldb.Table{Name: "marks", Key: 1, Columns: []string{"mark"}}

	errStale = errors.New("stale")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func expectSays(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one that says %q", err, want)
	}
}

// expectRows compares a query's one column with want, which has spaces between the rows.
func expectRows(t *testing.T, db *sqldb.DB, want, query string, args ...any) {
	t.Helper()
	var got []string
	must(t, db.Query(t.Context(), func(row sqldb.Row) error {
		got = append(got, "")
		return row.Scan(&got[len(got)-1])
	}, query, args...))
	if strings.Join(got, " ") != want {
		t.Fatalf("%s: got %q, want %q", query, got, want)
	}
}

func migrated(t *testing.T, db *sqldb.DB) *sqldb.DB {
	t.Helper()
	must(t, db.Migrate(t.Context(), schema))
	return db
}

// turn returns a batch that moves the fence on from seq, and adds an item.
func turn(seq int64) *sqldb.Batch {
	b := new(sqldb.Batch)
	b.Guard(errStale, "UPDATE fence SET seq = seq + 1 WHERE id = 1 AND seq = ?", seq)
	b.Insert(items, []any{fmt.Sprint("turn", seq), seq, []byte("data")})
	return b
}

// eachServer runs a test, in parallel, for each kind of database that has a server.
func eachServer(t *testing.T, test func(*testing.T, testdb.Kind)) {
	for _, kind := range testdb.Kinds() {
		if kind != testdb.SQLite {
			t.Run(string(kind), func(t *testing.T) { t.Parallel(); test(t, kind) })
		}
	}
}

// eachRoute runs a test on each shared server, and on PostgreSQL's through pgbouncer.
func eachRoute(t *testing.T, test func(*testing.T, *testdb.Server)) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) { test(t, testdb.Shared(t, kind)) })
	t.Run("pgbouncer", func(t *testing.T) {
		t.Parallel()
		test(t, testdb.Own(t, testdb.Shared(t, testdb.PostgreSQL).Pooler))
	})
}

// eachDB runs a test on an empty database on SQLite and by each route.
func eachDB(t *testing.T, test func(*testing.T, *sqldb.DB)) {
	t.Run("sqlite", func(t *testing.T) { test(t, testdb.Open(t, testdb.SQLite)) })
	eachRoute(t, func(t *testing.T, s *testdb.Server) { test(t, testdb.Connect(t, testdb.NewDatabase(t, s))) })
}
