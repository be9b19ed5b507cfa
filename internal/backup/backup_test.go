package backup_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/gridjob/gridjob/internal/backup"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/store"
	"github.com/gridjob/gridjob/internal/testdb"
)

// scheduler returns the real tables, with something in each.
func scheduler(t *testing.T, kind testdb.Kind) []backup.Part {
	parts := blank(t, kind, store.Schema, logs.Schema)
	s, err := store.Open(t.Context(), parts[0].DB)
	must(t, err)
	at, _, err := s.Load(t.Context())
	must(t, err)
	key := job.Key{Namespace: "default", Name: "report"}
	c := &run.Changes{
		LastID:   600,
		Jobs:     []*run.Job{{Key: key, Version: 1}},
		Versions: []run.Version{{Job: key, Number: 1, Definition: []byte("{}"), AppliedBy: "Zoë"}},
		Workers:  []*run.Worker{{Spec: run.WorkerSpec{Name: "w"}}},
		Keys:     []run.Key{{Name: "k\x00\xff"}},
	}
	for id := range c.LastID {
		c.Runs = append(c.Runs, &run.Run{ID: id + 1, Job: key, Version: 1, State: run.State(1 + id%9), Params: noise(int(id))})
	}
	must(t, s.Commit(t.Context(), at, c))
	l, err := logs.Open(t.Context(), parts[1].DB, 0)
	must(t, err)
	must(t, l.Append(t.Context(), []logs.Chunk{{Ref: run.Ref{Run: 5, Attempt: 1}, Data: noise(600 << 10)}, {Ref: run.Ref{Run: 6, Attempt: 1}, Offset: 9}}))
	return parts
}

func TestEverySourceIntoEveryTarget(t *testing.T) {
	eachKind(t, func(t *testing.T, from testdb.Kind) {
		source := scheduler(t, from)
		// Tables of a schema that is not asked for stay out.
		must(t, source[0].DB.Migrate(t.Context(), notes))
		var file bytes.Buffer
		written, err := backup.Write(t.Context(), &file, source)
		must(t, err)
		if rows := len(dump(t, source)); written.Rows() != int64(rows) || written.Bytes != int64(file.Len()) {
			t.Errorf("the summary has %d rows in %d bytes, want %d in %d", written.Rows(), written.Bytes, rows, file.Len())
		}
		eachKind(t, func(t *testing.T, to testdb.Kind) {
			target := blank(t, to, store.Schema, logs.Schema)
			restored, err := backup.Restore(t.Context(), bytes.NewReader(file.Bytes()), target, nil)
			must(t, err)
			if diff := cmp.Diff(written, restored); diff != "" {
				t.Error(diff)
			}
			expectSame(t, target, source)
			s, err := store.Open(t.Context(), target[0].DB)
			must(t, err)
			if _, snapshot, err := s.Load(t.Context()); err != nil || snapshot.LastID != 600 || len(snapshot.Runs) != 268 {
				t.Errorf("loading the restored store: %v", err)
			}
		})
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// A commit lands each time the backup writes, which is many times within its first table.
func TestBackupUnderCommitsIsOneMoment(t *testing.T) {
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		parts := migrated(t, blank(t, kind, ledger, notes))
		var commits int64
		commit := func() {
			commits++
			var n, b sqldb.Batch
			n.Insert(notesTable, []any{commits})
			b.Exec("UPDATE total SET n = ?", commits)
			b.Insert(entriesTable, []any{commits, "", noise(100_000 + int(commits))})
			must(t, parts[1].DB.Commit(t.Context(), &n))
			must(t, parts[0].DB.Commit(t.Context(), &b))
		}
		for range 10 {
			commit()
		}
		var file bytes.Buffer
		_, err := backup.Write(t.Context(), writerFunc(func(p []byte) (int, error) { commit(); return file.Write(p) }), parts)
		must(t, err)

		target := blank(t, testdb.SQLite, ledger, notes)
		must(t, restore(t, file.Bytes(), target))
		total, entries := number(t, target[0], "SELECT n FROM total"), number(t, target[0], "SELECT COUNT(*) FROM entries")
		if noted := number(t, target[1], "SELECT COUNT(*) FROM notes"); total != entries || total < 10 || total > commits-5 || noted < total {
			t.Errorf("of %d commits, the backup has a total of %d, %d entries and %d notes", commits, total, entries, noted)
		}
	})
}

func TestMemoryStaysFlat(t *testing.T) {
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		const rows, size = 96, 256 << 10
		parts := migrated(t, blank(t, kind, ledger))
		for id := range rows {
			var b sqldb.Batch
			b.Insert(entriesTable, []any{id, "", noise(size)})
			must(t, parts[0].DB.Commit(t.Context(), &b))
		}
		heap := func() int64 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		before, writes, most := heap(), 0, int64(0)
		_, err := backup.Write(t.Context(), writerFunc(func(p []byte) (int, error) {
			if writes++; writes%32 == 0 {
				most = max(most, heap()-before)
			}
			return len(p), nil
		}), parts)
		must(t, err)
		if most == 0 || most > rows*size/2 {
			t.Errorf("a backup of %d bytes held %d", rows*size, most)
		}
	})
}

func TestWriteFails(t *testing.T) {
	eachKind(t, func(t *testing.T, kind testdb.Kind) {
		_, err := backup.Write(t.Context(), io.Discard, blank(t, kind, ledger))
		expectSays(t, err, "has no ledger tables")

		parts := filled(t, kind, ledger, 1<<20)
		_, err = backup.Write(t.Context(), io.Discard, []backup.Part{{DB: parts[0].DB, Schema: oldLedger}})
		expectSays(t, err, "run a newer gridjob")

		writes := 0
		_, err = backup.Write(t.Context(), writerFunc(func(p []byte) (int, error) {
			if writes++; writes > 3 {
				return 0, io.ErrUnexpectedEOF
			}
			return len(p), nil
		}), parts)
		if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, sqldb.ErrUnreachable) {
			t.Errorf("the file's error became %v", err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err = backup.Write(ctx, writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil }), parts)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("after a cancel: %v", err)
		}
	})
}

// repack changes the records of a backup, under the compression's own checksum.
func repack(t *testing.T, file []byte, change func(records []byte) []byte) []byte {
	line := bytes.IndexByte(file, '\n') + 1
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	must(t, err)
	defer d.Close()
	records, err := d.DecodeAll(file[line:], nil)
	must(t, err)
	e, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<10))
	must(t, err)
	return e.EncodeAll(change(records), bytes.Clone(file[:line]))
}

func TestVerifyFindsAnyDamage(t *testing.T) {
	file := write(t, filled(t, testdb.SQLite, ledger, 10))
	whole, err := backup.Verify(bytes.NewReader(file))
	must(t, err)
	var length int
	_, err = backup.Verify(bytes.NewReader(repack(t, file, func(r []byte) []byte { length = len(r); return r })))
	must(t, err)

	expectDamaged := func(what string, at int, file []byte) {
		t.Helper()
		if _, err := backup.Verify(bytes.NewReader(file)); !errors.Is(err, backup.ErrDamaged) {
			t.Fatalf("%s at %d: got %v", what, at, err)
		}
	}
	for at := range file {
		expectDamaged("cut", at, file[:at])
		flipped := bytes.Clone(file)
		flipped[at] ^= 0x10
		// A bit that zstd ignores does no harm.
		if got, err := backup.Verify(bytes.NewReader(flipped)); err == nil && !cmp.Equal(got, whole) {
			t.Fatalf("a flip at %d went unnoticed", at)
		}
	}
	for at := range length {
		expectDamaged("records cut", at, repack(t, file, func(r []byte) []byte { return r[:at] }))
		expectDamaged("records changed", at, repack(t, file, func(r []byte) []byte { r[at] ^= 0x81; return r }))
	}
	expectDamaged("more", len(file), append(bytes.Clone(file), file...))

	errDisk := errors.New("bad sector")
	_, err = backup.Verify(io.MultiReader(bytes.NewReader(file[:100]), iotest.ErrReader(errDisk)))
	if !errors.Is(err, errDisk) || errors.Is(err, backup.ErrDamaged) {
		t.Errorf("a failed read became %v", err)
	}
}
