package sqldb_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func relayed(t *testing.T, s *testdb.Server, url string) (*sqldb.DB, *testdb.Relay) {
	relay := testdb.Through(t, s)
	return testdb.Connect(t, testdb.Via(url, relay.Addr())), relay
}

func TestOneRoundTripEach(t *testing.T) {
	eachRoute(t, func(t *testing.T, s *testdb.Server) {
		db, relay := relayed(t, s, testdb.NewDatabase(t, s))
		must(t, migrated(t, db).Commit(t.Context(), turn(0)))
		expectRows(t, db, "1", "SELECT seq FROM fence")
		_, before := relay.Traffic()
		b := turn(1)
		b.Upsert(marks, []any{[]byte("m")})
		must(t, db.Commit(t.Context(), b))
		expectRows(t, db, "data", "SELECT data FROM items WHERE name = ?", "turn1")
		if _, after := relay.Traffic(); after-before != 2 {
			t.Errorf("a commit and a query, both new, took %d round trips", after-before)
		}
	})
}

// freezeIn starts a commit whose bytes stop after so many, and returns once they have.
func freezeIn(t *testing.T, db *sqldb.DB, relay *testdb.Relay, b *sqldb.Batch, bytes int64) {
	frozen := relay.FreezeAfter(bytes)
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	wg.Go(func() { _ = db.Commit(t.Context(), b) }) // ends with the test
	<-frozen
}

// Each client has a row of its own, and stops at another point of the same batch.
// A row that stayed locked would time the last commit out.
func TestFrozenClientLetsGoOfItsRows(t *testing.T) {
	eachRoute(t, func(t *testing.T, s *testdb.Server) {
		url := testdb.NewDatabase(t, s)
		direct := migrated(t, testdb.Connect(t, url))
		id := 100
		batch := func(size int, fail bool) *sqldb.Batch {
			var add, b sqldb.Batch
			id++
			add.Exec("INSERT INTO fence (id, seq) VALUES (?, 0)", id)
			must(t, direct.Commit(t.Context(), &add))
			b.Guard(errStale, "UPDATE fence SET seq = seq + 1 WHERE id = ?", id)
			b.Insert(items, []any{fmt.Sprint(id), 0, make([]byte, size)})
			if fail {
				b.Guard(errStale, "DELETE FROM marks")
			}
			return &b
		}
		warm := func() (*sqldb.DB, *testdb.Relay, int64) {
			db, relay := relayed(t, s, url)
			must(t, db.Commit(t.Context(), batch(10, false)))
			before, _ := relay.Traffic()
			must(t, db.Commit(t.Context(), batch(10, false)))
			after, _ := relay.Traffic()
			return db, relay, after - before
		}
		for _, short := range []int64{1, 6, 16, 45, 80} {
			db, relay, length := warm()
			freezeIn(t, db, relay, batch(10, false), length-short)
		}
		for _, at := range []int64{400, 1 << 20, 3<<20 + 100} {
			db, relay, _ := warm()
			freezeIn(t, db, relay, batch(3<<20, false), at)
		}
		// This one's batch arrives whole and fails, and its ROLLBACK never comes.
		db, relay, length := warm()
		expectIs(t, db.Commit(t.Context(), batch(10, true)), errStale)
		before, _ := relay.Traffic()
		expectIs(t, db.Commit(t.Context(), batch(10, true)), errStale)
		after, _ := relay.Traffic()
		freezeIn(t, db, relay, batch(10, true), max(after-before-5, length))

		var b sqldb.Batch
		b.Guard(errStale, "UPDATE fence SET seq = 100")
		must(t, direct.Commit(t.Context(), &b))
	})
}

func TestBlackHole(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, kind := range testdb.Kinds() {
		if kind == testdb.SQLite {
			continue
		}
		s := testdb.Shared(t, kind)
		url := testdb.NewDatabase(t, s)
		migrated(t, testdb.Connect(t, url))
		for name, call := range map[string]func(context.Context, *sqldb.DB) error{
			"commit":  func(ctx context.Context, db *sqldb.DB) error { return db.Commit(ctx, new(sqldb.Batch)) },
			"connect": func(ctx context.Context, db *sqldb.DB) error { return db.Commit(ctx, turn(0)) },
			"query":   func(ctx context.Context, db *sqldb.DB) error { return db.QueryRow(ctx, "SELECT 1").Scan(new(int64)) },
		} {
			for limit, want := range map[time.Duration]error{time.Millisecond: context.DeadlineExceeded, time.Minute: sqldb.ErrUnreachable} {
				db, relay := relayed(t, s, url)
				relay.Freeze()
				wg.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), limit)
					defer cancel()
					if err := call(ctx, db); !errors.Is(err, want) {
						t.Errorf("%s: %s within %s: got %v", kind, name, limit, err)
					}
				})
			}
		}
	}
}

func TestShortDeadlinesGetPastABlackHoledHost(t *testing.T) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) {
		s := testdb.Shared(t, kind)
		relay := testdb.Through(t, s)
		db := migrated(t, testdb.Connect(t, testdb.Via(testdb.NewDatabase(t, s), relay.Addr(), s.Addr())))
		must(t, db.Commit(t.Context(), turn(0)))
		relay.Freeze()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if err := db.QueryRow(ctx, "SELECT 1").Scan(new(int64)); err != nil {
			expectIs(t, err, context.DeadlineExceeded)
		}
		must(t, db.Commit(t.Context(), turn(1)))
	})
}

func TestRestart(t *testing.T) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) {
		s := testdb.Private(t, kind, testdb.Options{})
		url := testdb.NewDatabase(t, s)
		db := migrated(t, testdb.Connect(t, url))
		must(t, db.Commit(t.Context(), turn(0)))
		// Connections that the server closed while they were idle cost no error.
		must(t, s.Restart(t.Context()))
		must(t, db.Commit(t.Context(), turn(1)))

		s.Kill()
		expectIs(t, db.Commit(t.Context(), turn(2)), sqldb.ErrUnreachable)
		expectIs(t, db.QueryRow(t.Context(), "SELECT 1").Scan(new(int64)), sqldb.ErrUnreachable)
		expectIs(t, db.Migrate(t.Context(), schema), sqldb.ErrUnreachable)
		expectIs(t, refusal(t, url), sqldb.ErrUnreachable)
		must(t, s.Restart(t.Context()))
		must(t, db.Commit(t.Context(), turn(2)))
	})
}

func TestPostgresFailover(t *testing.T) {
	t.Parallel()
	primary := testdb.Private(t, testdb.PostgreSQL, testdb.Options{})
	replica := testdb.Own(t, primary.Replica)
	url := testdb.NewDatabase(t, primary)
	direct := migrated(t, testdb.Connect(t, testdb.Via(url, replica.Addr(), primary.Addr())))
	pooled := testdb.Connect(t, testdb.Via(url, testdb.Own(t, primary.Pooler).Addr(), testdb.Own(t, replica.Pooler).Addr()))
	must(t, direct.Commit(t.Context(), turn(0)))
	must(t, pooled.Commit(t.Context(), turn(1)))
	must(t, primary.Set(t.Context(), "synchronous_commit", "local"))
	expectSays(t, refusal(t, url), "synchronous_commit = local")

	primary.Kill()
	expectIs(t, direct.Commit(t.Context(), turn(2)), sqldb.ErrUnreachable)
	must(t, replica.Promote(t.Context()))
	must(t, direct.Commit(t.Context(), turn(2)))
	eventually(t, "the other pooler", func() bool { return !errors.Is(pooled.Commit(t.Context(), turn(3)), sqldb.ErrUnreachable) })
	expectRows(t, pooled, "0 1 2 3", "SELECT n FROM items ORDER BY n")
}

func TestMySQLFollowsTheWritableHost(t *testing.T) {
	t.Parallel()
	a, b := testdb.Private(t, testdb.MariaDB, testdb.Options{}), testdb.Private(t, testdb.MariaDB, testdb.Options{})
	url := testdb.NewDatabase(t, a)
	must(t, migrated(t, testdb.Connect(t, testdb.NewDatabase(t, b))).Commit(t.Context(), turn(0)))
	must(t, b.Set(t.Context(), "read_only", "ON"))
	db := migrated(t, testdb.Connect(t, testdb.Via(url, b.Addr(), a.Addr())))
	must(t, db.Commit(t.Context(), turn(0)))
	must(t, db.Commit(t.Context(), turn(1)))
	expectRows(t, db, "2", "SELECT seq FROM fence")

	must(t, a.Set(t.Context(), "read_only", "ON"))
	expectIs(t, db.Commit(t.Context(), turn(2)), sqldb.ErrUnreachable)
	expectSays(t, db.Commit(t.Context(), turn(2)), "read-only")
	must(t, b.Set(t.Context(), "read_only", "OFF"))
	expectRows(t, db, "1", "SELECT seq FROM fence")
	must(t, db.Commit(t.Context(), turn(1)))
}

func TestFullDisk(t *testing.T) {
	const table = "CREATE TABLE tight (id {id})"
	// These stand in for a full disk, with the same error codes.
	for kind, statements := range map[testdb.Kind][]string{
		testdb.MariaDB: {"SET max_heap_table_size = 16384", table + " ENGINE = MEMORY"},
		testdb.PostgreSQL: {table, "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'",
			"CREATE TRIGGER tight BEFORE INSERT ON tight EXECUTE FUNCTION full_disk()"},
	} {
		db := migrated(t, testdb.Open(t, kind))
		must(t, db.Migrate(t.Context(), sqldb.Schema{Name: "tight", Migrations: [][]string{statements}}))
		b, ids := turn(0), make([]any, 10_000)
		for i := range ids {
			ids[i] = i
		}
		b.Insert(&sqldb.Table{Name: "tight", Columns: []string{"id"}}, ids)
		expectIs(t, db.Commit(t.Context(), b), sqldb.ErrFull)
		must(t, db.Commit(t.Context(), turn(0)))
	}
}

func TestChurnDoesNotBloatPostgres(t *testing.T) {
	t.Parallel()
	// A snapshot anywhere on a shared server could keep old rows alive.
	s := testdb.Private(t, testdb.PostgreSQL, testdb.Options{Settings: []string{"autovacuum=off"}})
	db := migrated(t, testdb.Connect(t, testdb.NewDatabase(t, s)))
	count := func(query string) (n int64) {
		must(t, db.QueryRow(t.Context(), query).Scan(&n))
		return n
	}
	for seq := range int64(600) {
		must(t, db.Commit(t.Context(), turn(seq)))
	}
	if pages := count("SELECT pg_relation_size('fence') / 8192"); pages > 1 {
		t.Errorf("a table of one row has %d pages", pages)
	}
	for range 33 {
		var b sqldb.Batch
		b.Upsert(items, []any{"churned", 0, make([]byte, 1<<20)})
		must(t, db.Commit(t.Context(), &b))
	}
	eventually(t, "a vacuum", func() bool { return count("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'items'") > 0 })
}
