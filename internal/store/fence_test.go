package store

import (
	"errors"
	"sync"
	"testing"

	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func expectFenced(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, ErrFenced) {
		t.Fatalf("got %v, want ErrFenced", err)
	}
}

func TestSecondLoadFencesTheFirst(t *testing.T) {
	eachStore(t, func(t *testing.T, old *leader) {
		old.put(span(1, 1, run.Pending)...)
		next := lead(t, old.db)
		expectFenced(t, old.try(run.Changes{
			Runs: append(span(1, 1, run.Succeeded), span(2, 2, run.Pending)...),
			Jobs: []*run.Job{{Key: report}}, Keys: []run.Key{{Name: "k"}},
		}))
		expectFenced(t, old.try(run.Changes{}))
		expectEqual(t, "the store", next.reload(), &run.Snapshot{LastID: 1, Runs: span(1, 1, run.Pending)})
		expectEqual(t, "other rows", next.number("SELECT (SELECT COUNT(*) FROM history) + (SELECT COUNT(*) FROM submit_keys)"), 0)
		next.commit(run.Changes{})
	})
}

func TestRepeatedCommitIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		before := *l.at
		l.put(span(1, 1, run.Succeeded)...)
		expectFenced(t, l.Commit(t.Context(), &before, &run.Changes{LastID: 1, Runs: span(1, 1, run.Succeeded)}))
		l.put(span(2, 2, run.Succeeded)...)
	})
}

// Each leader adds the run after the last that it knows of, so one that wrote
// past its fence would repeat an id, and one that lost a commit would leave a gap.
func TestRivalLeadersNeverOverlap(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		const goal = 60
		term := func() (last run.ID, err error) {
			at, snapshot, err := l.Load(t.Context())
			if err != nil {
				return 0, err
			}
			for last = snapshot.LastID; last < min(snapshot.LastID+5, goal) && err == nil; last++ {
				err = l.Commit(t.Context(), at, &run.Changes{LastID: last + 1, Runs: span(last+1, last+1, run.Succeeded)})
			}
			return last, err
		}
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				for terms := 0; terms < 100; terms++ {
					if last, err := term(); err != nil && !errors.Is(err, ErrFenced) {
						t.Error(err)
					} else if err == nil && last == goal {
						return
					}
				}
			})
		}
		wg.Wait()
		if last := int(l.reload().LastID); last == 0 || l.number("SELECT COUNT(*) FROM history") != last {
			t.Errorf("history does not hold each of %d runs", last)
		}
	})
}

func TestOpeningTwiceKeepsTheData(t *testing.T) {
	testdb.Each(t, func(t *testing.T, open func() *sqldb.DB) {
		db := open()
		pause, resume := "restored \x00é", ""
		lead(t, db).commit(run.Changes{Runs: span(7, 7, run.Failed), Halt: &pause})
		l := lead(t, db)
		expectEqual(t, "the store", l.reload(), &run.Snapshot{LastID: 7, Halt: pause})
		l.commit(run.Changes{Halt: &resume})
		expectEqual(t, "the reason", l.reload().Halt, "")
	})
}
