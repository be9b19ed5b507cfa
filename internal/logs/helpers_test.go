package logs_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

const (
	kib = 1 << 10
	mib = 1 << 20
)

var first = run.Ref{Run: 1, Attempt: 1}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDB(t testing.TB) *sqldb.DB { return testdb.Open(t, testdb.SQLite) }

func open(t testing.TB, db *sqldb.DB, limit int) *logs.Store {
	t.Helper()
	s, err := logs.Open(t.Context(), db, int64(limit))
	must(t, err)
	return s
}

func put(t testing.TB, s *logs.Store, ref run.Ref, offset int, data string) {
	t.Helper()
	must(t, s.Append(t.Context(), []logs.Chunk{{Ref: ref, Offset: int64(offset), Data: []byte(data)}}))
}

// noise returns n bytes of every value, the same for the same seed.
func noise(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

// split cuts a log into chunks of one size.
func split(ref run.Ref, log []byte, size int) (chunks []logs.Chunk) {
	for at := 0; at < len(log); at += size {
		chunks = append(chunks, logs.Chunk{Ref: ref, Offset: int64(at), Data: log[at:min(at+size, len(log))]})
	}
	return chunks
}

func marker(n int) string { return fmt.Sprintf("\n[gridjob: %d bytes of this log were left out]\n", n) }

// kept returns what a reader should get of a log from an offset.
func kept(log []byte, limit, offset int) []byte {
	head, tail := limit/2, len(log)-(limit-limit/2)
	if len(log) <= limit || offset >= tail {
		return log[offset:]
	}
	return bytes.Join([][]byte{log[min(offset, head):head], log[tail:]}, []byte(marker(tail-max(offset, head))))
}

// eachPage reads from an offset until it has caught up, and returns where it ended.
func eachPage(t testing.TB, s *logs.Store, ref run.Ref, offset int64, use func([]byte)) int64 {
	t.Helper()
	for {
		page, err := s.Read(t.Context(), ref, offset)
		must(t, err)
		if len(page.Data) > mib+len(marker(1<<62)) {
			t.Fatalf("the page at %d has %d bytes", offset, len(page.Data))
		}
		use(page.Data)
		if page.CaughtUp {
			return page.Next
		}
		if page.Next <= offset {
			t.Fatalf("the page at %d is followed by one at %d", offset, page.Next)
		}
		offset = page.Next
	}
}

func expect[T string | []byte](t testing.TB, s *logs.Store, ref run.Ref, offset int, want T) {
	t.Helper()
	var got []byte
	eachPage(t, s, ref, int64(offset), func(data []byte) { got = append(got, data...) })
	same(t, fmt.Sprintf("%s from %d", ref, offset), got, []byte(want))
}

func same(t testing.TB, what string, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Fatalf("%s: got %d bytes, want %d; from byte %d got %.80q, want %.80q", what, len(got), len(want), at, got[at:], want[at:])
}

func storedBytes(t testing.TB, db *sqldb.DB) (n int) {
	t.Helper()
	must(t, db.QueryRow(t.Context(), "SELECT COALESCE(SUM(LENGTH(data)), 0) FROM log_chunks").Scan(&n))
	return n
}
