package backup_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/gridjob/gridjob/internal/backup"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestRestoreOnlyWhereThereIsNoData(t *testing.T) {
	source := filled(t, testdb.SQLite, ledger, 10)
	file := write(t, source)
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		parts := migrated(t, blank(t, kind, ledger, notes))
		var add, remove sqldb.Batch
		add.Insert(notesTable, []any{7})
		must(t, parts[1].DB.Commit(t.Context(), &add))
		expectSays(t, restore(t, file, parts), "already holds data, in the table notes")
		if rows := dump(t, parts); len(rows) != 2 {
			t.Errorf("a refusal left %q", rows)
		}

		remove.Delete(notesTable, []any{7})
		must(t, parts[1].DB.Commit(t.Context(), &remove))
		must(t, restore(t, file, parts))
		expectSame(t, parts, source)
		expectSays(t, restore(t, file, parts), "already holds data")

		parts = blank(t, kind, ledger, notes)
		must(t, parts[0].DB.Migrate(t.Context(), sqldb.Schema{Name: "theirs", Migrations: [][]string{{"CREATE TABLE entries (id {id})"}}}))
		expectSays(t, restore(t, file, parts), "entries that gridjob did not make")
	})
}

func TestBadBackupChangesNothing(t *testing.T) {
	file := write(t, filled(t, testdb.SQLite, ledger, 1<<20))
	other := sqldb.Schema{Name: notes.Name, Migrations: [][]string{{`CREATE TABLE notes (id {id}, more {int})`}}}
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		parts := blank(t, kind, ledger, notes)
		expectSays(t, restore(t, file[:len(file)-1], parts), "damaged or cut short")
		expectSays(t, restore(t, []byte("SQLite format 3\x00"), parts), "not a gridjob backup")
		expectSays(t, restore(t, bytes.Replace(file, []byte("backup 1"), []byte("backup 2"), 1), parts), "run a newer gridjob")
		expectSays(t, restore(t, file, parts[:1]), "version 1 of the notes schema")
		expectSays(t, restore(t, file, []backup.Part{{DB: parts[0].DB, Schema: oldLedger}, parts[1]}), "version 2 of the ledger schema")
		expectSays(t, restore(t, file, []backup.Part{parts[0], {DB: parts[1].DB, Schema: other}}), "notes tables are not those")
		for _, p := range parts {
			if p.DB.QueryRow(t.Context(), "SELECT COUNT(*) FROM gridjob_schemas").Scan(new(int64)) == nil {
				t.Error("tables were made")
			}
		}
	})
}

func TestOlderBackupIsMigrated(t *testing.T) {
	source := filled(t, testdb.SQLite, oldLedger, 10)
	file := write(t, source[:1])
	source[0].Schema = ledger
	// A release that has yet to migrate a database backs it up as it is.
	unmigrated := write(t, source[:1])
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		for file, parts := range map[*[]byte][]backup.Part{&file: blank(t, kind, ledger, notes), &unmigrated: migrated(t, blank(t, kind, ledger, notes))} {
			must(t, restore(t, *file, parts))
			if doubled, noted := number(t, parts[0], "SELECT doubled FROM total"), number(t, parts[1], "SELECT COUNT(*) FROM notes"); doubled != 42 || noted != 0 {
				t.Errorf("doubled is %d, and there are %d notes", doubled, noted)
			}
			expectSame(t, parts[:1], source[:1])
		}
	})
}

// interrupted calls a function once a file has been read for the second time up to an offset.
type interrupted struct {
	io.ReadSeeker
	left int
	by   func() error
}

func interrupt(file []byte, at int, by func() error) *interrupted {
	return &interrupted{bytes.NewReader(file), len(file) + at, by}
}

func (r *interrupted) Read(p []byte) (int, error) {
	n, err := r.ReadSeeker.Read(p)
	if r.left -= n; r.left < 0 && r.by != nil {
		by := r.by
		if r.by = nil; by() != nil {
			return 0, io.ErrClosedPipe
		}
	}
	return n, err
}

func TestInterruptedRestoreIsRefusedUntilRepeated(t *testing.T) {
	source := filled(t, testdb.SQLite, ledger, 5<<20)
	var b sqldb.Batch
	b.Insert(&sqldb.Table{Name: "labels", Columns: []string{"label"}}, []any{[]byte("l")})
	must(t, source[0].DB.Commit(t.Context(), &b))
	file := write(t, source)
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		parts := blank(t, kind, ledger, notes)
		errVeto := errors.New("veto")
		for _, try := range []struct {
			file   io.ReadSeeker
			finish func(*sqldb.Batch)
			want   error
		}{
			{interrupt(file, 0, func() error { return errVeto }), nil, io.ErrClosedPipe},
			{interrupt(file, len(file)/2, func() error { return errVeto }), nil, io.ErrClosedPipe},
			{bytes.NewReader(file), func(b *sqldb.Batch) { b.Guard(errVeto, "DELETE FROM total WHERE id = 0") }, errVeto},
		} {
			if _, err := backup.Restore(t.Context(), try.file, parts, try.finish); !errors.Is(err, try.want) {
				t.Fatalf("got %v, want %v", err, try.want)
			}
			expectSays(t, parts[0].DB.Migrate(t.Context(), ledger), "was interrupted")
			_, err := backup.Write(t.Context(), io.Discard, parts)
			expectSays(t, err, "was interrupted")
		}
		_, err := backup.Restore(t.Context(), bytes.NewReader(file), parts, func(b *sqldb.Batch) { b.Exec("DELETE FROM labels") })
		must(t, err)
		if labels := number(t, parts[0], "SELECT COUNT(*) FROM labels"); labels != 0 {
			t.Fatal("finish was not applied")
		}
		must(t, parts[0].DB.Commit(t.Context(), &b))
		expectSame(t, parts, source)
	})
}

func TestSecondRestoreStopsTheFirst(t *testing.T) {
	first, source := write(t, filled(t, testdb.SQLite, ledger, 1<<20)), filled(t, testdb.SQLite, ledger, 10)
	second := write(t, source)
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		parts := blank(t, kind, ledger, notes)
		_, err := backup.Restore(t.Context(), interrupt(first, len(first)/2, func() error { return restore(t, second, parts) }), parts, nil)
		expectSays(t, err, "another restore")
		expectSame(t, parts, source)
	})
}
