package logs_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestLimitSetting(t *testing.T) {
	db := openDB(t)
	if got := open(t, db, 0).Limit(); got != limit.DefaultLog {
		t.Errorf("the default limit is %d", got)
	}
	if got := open(t, db, 7).Limit(); got != 7 {
		t.Errorf("a limit of 7 became %d", got)
	}
	if _, err := logs.Open(t.Context(), db, -1); err == nil {
		t.Error("a negative limit was accepted")
	}
}

func TestAttemptsAreKeptApartAndDeletedTogether(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		s := open(t, newDB(), 0)
		retry, other := run.Ref{Run: 1, Attempt: 2}, run.Ref{Run: 2, Attempt: 1}
		put(t, s, first, 0, "failed")
		put(t, s, retry, 0, "ok")
		put(t, s, other, 0, "other")
		expect(t, s, first, 0, "failed")
		expect(t, s, retry, 0, "ok")

		must(t, s.Delete(t.Context(), 1))
		must(t, s.Delete(t.Context(), 1))
		expect(t, s, first, 0, "")
		expect(t, s, retry, 0, "")
		expect(t, s, other, 0, "other")
	})
}

func TestEveryOffsetAroundTheLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		db := newDB()
		ref := first
		for _, limit := range []int{1, 2, 8, 9} {
			s := open(t, db, limit)
			for _, size := range []int{limit - 1, limit, limit + 1, 3 * limit} {
				for _, chunkSize := range []int{1, 3, 100} {
					for _, perAppend := range []int{1, 100} {
						ref.Run++
						log := noise(int(ref.Run), size)
						for chunks := range slices.Chunk(split(ref, log, chunkSize), perAppend) {
							must(t, s.Append(t.Context(), chunks))
						}
						for offset := range size + 1 {
							expect(t, s, ref, offset, kept(log, limit, offset))
						}
					}
				}
			}
		}
	})
}

func TestShortLogWithACutIsOnePage(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		s := open(t, newDB(), 4)
		put(t, s, first, 0, "ab")
		put(t, s, first, 50*mib, "yz")
		page, err := s.Read(t.Context(), first, 0)
		must(t, err)
		if string(page.Data) != "ab"+marker(50*mib-2)+"yz" || page.Next != 50*mib+2 || !page.CaughtUp {
			t.Errorf("got %q, next %d, caught up %t", page.Data, page.Next, page.CaughtUp)
		}
	})
}

func TestLargeLogIsPagedAndCapped(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		// Under the first limit, a page ends exactly where the head does.
		for _, limit := range []int{2 * mib, 3*mib + 1} {
			db := newDB()
			s, log := open(t, db, limit), noise(1, 6*mib)
			for _, c := range split(first, log, 700_001) {
				must(t, s.Append(t.Context(), []logs.Chunk{c}))
			}
			for _, offset := range []int{0, 12345, limit / 2, 3 * mib, len(log) - 1} {
				expect(t, s, first, offset, kept(log, limit, offset))
			}
			if got := storedBytes(t, db); got > limit+256*kib {
				t.Errorf("%d bytes are stored under a limit of %d", got, limit)
			}
		}
	})
}

func TestPageOfTinyChunksIsBounded(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		s, log := open(t, newDB(), 0), noise(1, 10_000)
		must(t, s.Append(t.Context(), split(first, log, 1)))
		page, err := s.Read(t.Context(), first, 0)
		must(t, err)
		if page.CaughtUp {
			t.Errorf("one page took all %d rows", len(log))
		}
		expect(t, s, first, 0, log)
	})
}

func TestReadPastTheEnd(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		s := open(t, newDB(), 0)
		put(t, s, first, 0, "abc")
		for _, ref := range []run.Ref{first, {Run: 9, Attempt: 1}} {
			page, err := s.Read(t.Context(), ref, 10)
			if err != nil || len(page.Data) > 0 || page.Next != 10 || !page.CaughtUp {
				t.Errorf("%s: got %+v, %v", ref, page, err)
			}
		}
	})
}

func TestFollowerSeesEveryBytePastTheLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		s, log := open(t, newDB(), 100), noise(1, 1000)
		var seen []byte
		var next int64
		for _, c := range split(first, log, 50) {
			must(t, s.Append(t.Context(), []logs.Chunk{c}))
			next = eachPage(t, s, first, next, func(data []byte) { seen = append(seen, data...) })
		}
		same(t, "followed", seen, log)
		expect(t, s, first, 0, kept(log, 100, 0))
	})
}

func TestGaps(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		type chunks map[int]string
		s, ref := open(t, newDB(), 10), first
		for name, c := range map[string]struct {
			chunks chunks
			want   string
		}{
			"at the start":         {chunks{3: "de"}, marker(3) + "de"},
			"in the middle":        {chunks{0: "ab", 5: "f"}, "ab" + marker(3) + "f"},
			"at the end":           {chunks{0: "ab", 7: ""}, "ab" + marker(5)},
			"and nothing else":     {chunks{70: ""}, marker(70)},
			"of nothing":           {chunks{0: ""}, ""},
			"running into the cut": {chunks{0: "ab", 10: "klmnopqrst"}, "ab" + marker(13) + "pqrst"},
			"running out of it":    {chunks{0: "abcdefg", 18: "st"}, "abcde" + marker(13) + "st"},
			"apart from it":        {chunks{0: "a", 2: "cdefghijkl"}, "a" + marker(1) + "cde" + marker(2) + "hijkl"},
		} {
			t.Run(name, func(t *testing.T) {
				ref.Run++
				for offset := range 100 {
					if data, ok := c.chunks[offset]; ok {
						put(t, s, ref, offset, data)
					}
				}
				expect(t, s, ref, 0, c.want)
			})
		}
	})
}

func TestRepeatedAndLateChunksChangeNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		db := newDB()
		s := open(t, db, 10)
		put(t, s, first, 0, "ab")
		put(t, s, first, 4, "e")
		put(t, s, first, 20, "uvwxy")
		for offset, data := range map[int]string{0: "XX", 2: "XX", 10: "XXXXX", 20: "XXXXX", 22: "X", 25: ""} {
			put(t, s, first, offset, data)
		}
		expect(t, s, first, 0, "ab"+marker(2)+"e"+marker(15)+"uvwxy")
		if got := storedBytes(t, db); got != 8 {
			t.Errorf("%d bytes are stored, want 8", got)
		}

		overlapping := logs.Chunk{Ref: first, Offset: 23, Data: []byte("XXz")}
		must(t, s.Append(t.Context(), []logs.Chunk{overlapping, overlapping}))
		expect(t, s, first, 21, "vwxyz")
	})
}

func TestRepeatOfManyAttempts(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		s := open(t, newDB(), 0)
		const runs = 1200
		for _, data := range []string{"original", "repeated"} {
			var chunks []logs.Chunk
			for id := range run.ID(runs) {
				chunks = append(chunks, logs.Chunk{Ref: run.Ref{Run: id + 1, Attempt: 1}, Data: []byte(data)})
			}
			must(t, s.Append(t.Context(), chunks))
		}
		for id := range run.ID(runs) {
			expect(t, s, run.Ref{Run: id + 1, Attempt: 1}, 0, "original")
		}
	})
}

func TestServersRacingWithTheSameChunks(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		db, log := newDB(), noise(1, 1000)
		var wg sync.WaitGroup
		for range 3 {
			s := open(t, db, 100)
			wg.Go(func() {
				for chunks := range slices.Chunk(split(first, log, 13), 2) {
					if err := s.Append(t.Context(), chunks); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		expect(t, open(t, db, 100), first, 0, kept(log, 100, 0))
	})
}

func TestRowThatARaceLeftInTheCutIsNotRead(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		db := newDB()
		s := open(t, db, 10)
		put(t, s, first, 0, "ab")
		put(t, s, first, 50*mib, "vwxyz")
		var b sqldb.Batch
		b.Exec("INSERT INTO log_chunks VALUES (1, 1, ?, 10, ?)", int64(20*mib), []byte("late"))
		must(t, db.Commit(t.Context(), &b))
		expect(t, s, first, 0, "ab"+marker(50*mib-2)+"vwxyz")
	})
}

func TestChangingTheLimitLeavesOldLogsAlone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, newDB func() *sqldb.DB) {
		db, log := newDB(), noise(1, 100)
		put(t, open(t, db, 40), first, 0, string(log))
		for _, limit := range []int{10, 1000} {
			expect(t, open(t, db, limit), first, 0, kept(log, 40, 0))
		}
	})
}

func TestNonsenseIsRefused(t *testing.T) {
	s := open(t, openDB(t), 0)
	for _, bad := range []logs.Chunk{
		{Ref: run.Ref{Run: 0, Attempt: 1}},
		{Ref: run.Ref{Run: 1, Attempt: 0}},
		{Ref: first, Offset: -1},
		{Ref: first, Offset: math.MaxInt64, Data: []byte("x")},
	} {
		err := s.Append(t.Context(), []logs.Chunk{{Ref: first, Data: []byte("good")}, bad})
		if refusal.KindOf(err) != refusal.Invalid {
			t.Errorf("%s at %d: got %v", bad.Ref, bad.Offset, err)
		}
	}
	expect(t, s, first, 0, "")
	if _, err := s.Read(t.Context(), first, -1); refusal.KindOf(err) != refusal.Invalid {
		t.Errorf("reading at -1: got %v", err)
	}
}

// setDiskSize makes SQLite act as if its disk had room for so many pages.
func setDiskSize(t *testing.T, db *sqldb.DB, pages int) {
	t.Helper()
	var b sqldb.Batch
	b.Exec(fmt.Sprint("PRAGMA max_page_count = ", pages))
	must(t, db.Commit(t.Context(), &b))
}

func TestFullDiskRefusesTheWholeAppend(t *testing.T) {
	db := openDB(t)
	s := open(t, db, 0)
	setDiskSize(t, db, 50)
	err := s.Append(t.Context(), split(first, noise(1, mib), kib))
	if refusal.KindOf(err) != refusal.Exhausted {
		t.Fatalf("got %v", err)
	}
	expect(t, s, first, 0, "")
}

func TestWatch(t *testing.T) {
	s := open(t, openDB(t), 0)
	fired := func(c <-chan struct{}) bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
	a, stopA := s.Watch(1)
	b, stopB := s.Watch(1)
	defer stopB()

	put(t, s, run.Ref{Run: 2, Attempt: 1}, 0, "x")
	if fired(a) {
		t.Error("fired for another run")
	}
	put(t, s, first, 0, "x")
	put(t, s, first, 1, "x")
	if !fired(a) || !fired(b) || fired(a) {
		t.Error("two appends should leave each watcher one signal")
	}
	stopA()
	stopA()
	put(t, s, run.Ref{Run: 1, Attempt: 2}, 0, "x")
	if fired(a) || !fired(b) {
		t.Error("only the watcher that remains should fire")
	}
}
