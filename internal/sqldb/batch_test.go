package sqldb_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestStepsRunInOrder(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		migrated(t, db)
		must(t, db.Commit(t.Context(), new(sqldb.Batch)))
		var b sqldb.Batch
		b.Insert(items, []any{"a", 1, []byte("x"), "b", 2, []byte("x"), "c", 3, []byte(nil)})
		b.Delete(items, []any{"a", "absent"})
		b.Insert(items, []any{"a", 4, []byte("y")})
		b.Upsert(items, []any{"b", 5, []byte("z"), "d", 6, []byte("z")})
		b.Guard(errStale, "UPDATE items SET n = n * 10 WHERE n >= ?", 5)
		b.Exec("DELETE FROM items WHERE name = ?", "absent")
		b.Upsert(marks, []any{[]byte("m")})
		b.Upsert(marks, []any{[]byte("m"), []byte("n")})
		must(t, db.Commit(t.Context(), &b))
		expectRows(t, db, "4 50 3 60", "SELECT n FROM items ORDER BY name")
		expectRows(t, db, "y z  z", "SELECT data FROM items ORDER BY name")
		expectRows(t, db, "m n", "SELECT mark FROM marks ORDER BY mark")
		expectIs(t, db.QueryRow(t.Context(), "SELECT n FROM items WHERE name = ?", "absent").Scan(new(int64)), sql.ErrNoRows)
	})
}

func TestGuards(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		migrated(t, db)
		must(t, db.Commit(t.Context(), turn(0)))
		for range 20 {
			if err := db.Commit(t.Context(), turn(0)); err != errStale { //nolint:errorlint // it must not be wrapped
				t.Fatalf("a repeat: got %v", err)
			}
		}

		errSecond := errors.New("second")
		b := turn(1)
		b.Guard(errSecond, "DELETE FROM items WHERE name = ?", "absent")
		b.Guard(errStale, "DELETE FROM items WHERE name = ?", "absent")
		expectIs(t, db.Commit(t.Context(), b), errSecond)
		expectRows(t, db, "turn0", "SELECT name FROM items")

		b = turn(1)
		b.Guard(errSecond, "UPDATE fence SET seq = ? WHERE id = 1", 2) // matches, and changes nothing
		must(t, db.Commit(t.Context(), b))
	})
}

func TestOneOfManyRivalsPassesAGuard(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		migrated(t, db)
		const turns = 30
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for seq := range int64(turns) {
					if err := db.Commit(t.Context(), turn(seq)); err != nil && !errors.Is(err, errStale) {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		expectRows(t, db, fmt.Sprint(turns), "SELECT COUNT(*) FROM items")
	})
}

func TestFailedBatchLeavesNothing(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		migrated(t, db)
		b := turn(0)
		b.Insert(items, []any{"turn0", 0, []byte{}})
		expectIs(t, db.Commit(t.Context(), b), sqldb.ErrDuplicate)

		for name, spoil := range map[string]func(*sqldb.Batch){
			"a repeated id":    func(b *sqldb.Batch) { b.Exec("INSERT INTO fence (id, seq) VALUES (1, 1)") },
			"no such table":    func(b *sqldb.Batch) { b.Exec("DELETE FROM absent"); b.Exec("DELETE FROM marks") },
			"too few values":   func(b *sqldb.Batch) { b.Exec("DELETE FROM items WHERE n = ? OR n = ?", 1) },
			"part of a row":    func(b *sqldb.Batch) { b.Insert(items, []any{"a"}) },
			"an unknown value": func(b *sqldb.Batch) { b.Exec("DELETE FROM items WHERE n = ?", 1.5) },
		} {
			b := turn(0)
			spoil(b)
			if err := db.Commit(t.Context(), b); err == nil || errors.Is(err, sqldb.ErrUnreachable) || errors.Is(err, errStale) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		b = turn(0)
		b.Exec("DELETE FROM marks") // was sent before, behind a statement that failed
		must(t, db.Commit(t.Context(), b))
	})
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		migrated(t, db)
		every := make([]byte, 256)
		for i := range every {
			every[i] = byte(i)
		}
		names := []string{"", " ", `"';--\`, "?", "A", "NULL", "a", "a ", "e", "e\u0301", "é", "😀", "😁"} // in byte order
		var b sqldb.Batch
		for i, name := range names {
			b.Insert(items, []any{name, int64(math.MinInt64 + i), every[i:]})
			b.Insert(marks, []any{append([]byte("k"), make([]byte, i)...)})
		}
		must(t, db.Commit(t.Context(), &b))
		for i, name := range names {
			var got string
			var n, below int64
			var data []byte
			must(t, db.QueryRow(t.Context(), "SELECT name, n, data, (SELECT COUNT(*) FROM items WHERE name < ?) FROM items WHERE name = ?", name, name).
				Scan(&got, &n, &data, &below))
			if got != name || n != int64(math.MinInt64+i) || !bytes.Equal(data, every[i:]) || below != int64(i) {
				t.Errorf("%q: got %q, %d, %q, and %d names below it", name, got, n, data, below)
			}
		}
		expectRows(t, db, "3", "SELECT LENGTH(mark) FROM marks WHERE mark = ?", []byte("k\x00\x00"))
		for _, n := range []int64{0, 7, 10_000, -100_000_001, math.MaxInt64} {
			expectRows(t, db, fmt.Sprint(n), "SELECT SUM(seq + ?) FROM fence", n)
		}
	})
}

func TestBatchLargerThanAPacket(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		migrated(t, db)
		quotes := bytes.Repeat([]byte("'"), 7<<20)
		large := func() *sqldb.Batch {
			values := []any{"large", 0, quotes}
			for i := range 40_000 {
				values = append(values, fmt.Sprint(i), 0, quotes[:300])
			}
			b := turn(0)
			b.Insert(items, values)
			return b
		}
		b := large()
		b.Guard(errStale, "DELETE FROM marks")
		expectIs(t, db.Commit(t.Context(), b), errStale)
		must(t, db.Commit(t.Context(), large()))
		expectRows(t, db, fmt.Sprint(len(quotes)+40_000*300+len("data")), "SELECT SUM(LENGTH(data)) FROM items")

		errEnough := errors.New("enough")
		expectIs(t, db.Query(t.Context(), func(sqldb.Row) error { return errEnough }, "SELECT data FROM items"), errEnough)
		expectRows(t, db, "1", "SELECT seq FROM fence")
	})
}

func TestRowLargerThanAPacketNamesTheSetting(t *testing.T) {
	db := migrated(t, testdb.Open(t, testdb.MariaDB))
	b := turn(0)
	b.Insert(items, []any{"huge", 0, make([]byte, 17<<20)})
	expectSays(t, db.Commit(t.Context(), b), "max_allowed_packet")
	must(t, db.Commit(t.Context(), turn(0)))
}

func TestDeadlockIsTriedAgain(t *testing.T) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) {
		db := migrated(t, testdb.Open(t, kind))
		must(t, errors.Join(db.Commit(t.Context(), turn(0)), db.Commit(t.Context(), turn(1))))
		sleep := "SLEEP(0.2) = 0"
		if kind == testdb.PostgreSQL {
			sleep = "pg_sleep(0.2) IS NOT NULL"
		}
		var wg sync.WaitGroup
		for _, order := range [][]string{{"turn0", "turn1"}, {"turn1", "turn0"}} {
			var b sqldb.Batch
			b.Exec("UPDATE items SET n = n + 10 WHERE name = ?", order[0])
			b.Exec("INSERT INTO marks SELECT ? FROM fence WHERE "+sleep, []byte(order[0]))
			b.Exec("UPDATE items SET n = n + 10 WHERE name = ?", order[1])
			wg.Go(func() {
				if err := db.Commit(t.Context(), &b); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		expectRows(t, db, "20 21", "SELECT n FROM items ORDER BY name")
	})
}

func TestRoom(t *testing.T) {
	if free, total, known := testdb.Open(t, testdb.SQLite).Room(); !known || free <= 0 || total < free {
		t.Errorf("SQLite: %d of %d, known %t", free, total, known)
	}
	if _, _, known := testdb.Open(t, testdb.PostgreSQL).Room(); known {
		t.Error("a server's disk is known")
	}
}
