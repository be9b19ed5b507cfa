package backup_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gridjob/gridjob/internal/backup"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

var (
	// ledger has a seeded row, and a second version that adds, changes and drops.
	ledger = sqldb.Schema{Name: "ledger", Migrations: [][]string{{
		`CREATE TABLE total (id {id}, n {int})`,
		`INSERT INTO total (id, n) VALUES (1, 0)`,
		`CREATE TABLE entries (id {id}, name {name}, data {bytes})`,
		`CREATE TABLE drafts (id {id})`,
	}, {
		`CREATE TABLE labels (label {key}, PRIMARY KEY (label))`,
		`ALTER TABLE total ADD COLUMN doubled {int} DEFAULT 0`,
		`UPDATE total SET doubled = 2 * n`,
		`DROP TABLE drafts`,
	}}}
	oldLedger = sqldb.Schema{Name: ledger.Name, Migrations: ledger.Migrations[:1]}
	notes     = sqldb.Schema{Name: "notes", Migrations: [][]string{{`CREATE TABLE notes (id {id})`}}}

	entriesTable = &sqldb.Table{Name: "entries", Key: 1, Columns: []string{"id", "name", "data"}}
	notesTable   = &sqldb.Table{Name: "notes", Key: 1, Columns: []string{"id"}}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectSays(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one that says %q", err, want)
	}
}

// blank returns parts without tables: a file each on SQLite, and otherwise one database.
func blank(t testing.TB, kind testdb.Kind, schemas ...sqldb.Schema) (parts []backup.Part) {
	t.Helper()
	var db *sqldb.DB
	for _, s := range schemas {
		if db == nil || kind == testdb.SQLite {
			db = testdb.Open(t, kind)
		}
		parts = append(parts, backup.Part{DB: db, Schema: s})
	}
	return parts
}

func migrated(t testing.TB, parts []backup.Part) []backup.Part {
	t.Helper()
	for _, p := range parts {
		must(t, p.DB.Migrate(t.Context(), p.Schema))
	}
	return parts
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

// filled returns a ledger and notes that hold awkward values, and one of the given size.
func filled(t *testing.T, kind testdb.Kind, first sqldb.Schema, size int) []backup.Part {
	t.Helper()
	parts := migrated(t, blank(t, kind, first, notes))
	var b, n sqldb.Batch
	b.Exec("UPDATE total SET n = 21")
	b.Insert(entriesTable, []any{math.MinInt64, "", []byte{}, 0, `É '"\ `, []byte("\x00\xff'\\"), math.MaxInt64, "😀", noise(size)})
	n.Insert(notesTable, []any{1, 2})
	must(t, parts[0].DB.Commit(t.Context(), &b))
	must(t, parts[1].DB.Commit(t.Context(), &n))
	return parts
}

func write(t *testing.T, parts []backup.Part) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := backup.Write(t.Context(), &file, parts)
	must(t, err)
	return file.Bytes()
}

func restore(t *testing.T, file []byte, parts []backup.Part) error {
	_, err := backup.Restore(t.Context(), bytes.NewReader(file), parts, nil)
	return err
}

func number(t *testing.T, p backup.Part, query string) (n int64) {
	t.Helper()
	must(t, p.DB.QueryRow(t.Context(), query).Scan(&n))
	return n
}

// dump returns every row of the parts, as text.
func dump(t *testing.T, parts []backup.Part) (rows []string) {
	t.Helper()
	for _, p := range migrated(t, parts) {
		layouts, err := p.Schema.Layouts(t.Context(), len(p.Schema.Migrations))
		must(t, err)
		for _, l := range layouts {
			values, into := make([]string, len(l.Columns)), make([]any, len(l.Columns))
			for i := range values {
				into[i] = &values[i]
			}
			must(t, p.DB.Query(t.Context(), func(row sqldb.Row) error {
				err := row.Scan(into...)
				rows = append(rows, fmt.Sprint(l.Name, "|", strings.Join(values, "|")))
				return err
			}, "SELECT * FROM "+l.Name))
		}
	}
	slices.Sort(rows)
	return rows
}

func expectSame(t *testing.T, got, want []backup.Part) {
	t.Helper()
	if diff := cmp.Diff(dump(t, want), dump(t, got)); diff != "" {
		t.Fatalf("the rows differ (-want +got):\n%.2000s", diff)
	}
}

func eachKind(t *testing.T, test func(*testing.T, testdb.Kind)) {
	for _, kind := range testdb.Kinds() {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}
