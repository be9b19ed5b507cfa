package store

import (
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
)

const (
	liveRows  = "SELECT COUNT(*) FROM live"
	liveBytes = "SELECT COALESCE(SUM(LENGTH(pack)), 0) FROM live"
)

func TestATurnWritesOneRowForEachGroup(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		l.put(span(1, 600, run.Pending)...)
		expectEqual(t, "rows", l.number(liveRows), 3)
		l.put(span(200, 300, run.Running)...)
		expectEqual(t, "rows after two groups changed", l.number(liveRows), 5)
		l.put(span(1, 255, run.Running)...)
		expectEqual(t, "rows after one was superseded", l.number(liveRows), 4)
		l.put(span(1, 599, run.Succeeded)...)
		expectEqual(t, "runs", l.reload().Runs, span(600, 600, run.Pending))
		l.put(span(600, 601, run.Cancelled)...)
		expectEqual(t, "rows at the end", l.number(liveRows), 0)
	})
}

func TestStragglersAreTidied(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		const groups = 2*tidyPerCommit + 1
		l.put(span(1, groups<<groupBits-1, run.Pending)...)
		var stragglers, finished []*run.Run
		for g := range run.ID(groups) {
			first := g<<groupBits + 1
			stragglers = append(stragglers, span(max(first-1, 1), first, run.Pending)...)
			finished = append(finished, span(first+1, first+1<<groupBits-2, run.Succeeded)...)
		}
		l.put(finished...)
		l.reload()
		for range tidyAfter - 1 {
			l.put()
		}
		for _, rows := range []int{2 * groups, 2*groups - tidyPerCommit, groups + 1, groups, groups} {
			expectEqual(t, "rows", l.number(liveRows), rows)
			l.put()
		}
		expectEqual(t, "runs", l.reload().Runs, stragglers)
	})
}

func TestBusyGroupIsRewritten(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		runs := span(1, 255, run.Running)
		l.put(runs...)
		for n := range mostRows + 2 {
			runs[9].Attempt = int32(n)
			l.put(runs[9])
		}
		expectEqual(t, "rows", l.number(liveRows), 3)
		expectEqual(t, "runs", l.reload().Runs, runs)
	})
}

func TestLargeCheckpointsDoNotPileUp(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		runs := span(1, 255, run.Running)
		l.put(runs...)
		for n := range 16 {
			runs[9].Checkpoint = noise(n, limit.Checkpoint)
			l.put(runs[9])
		}
		if size := l.number(liveBytes); size > spareBytes+5*limit.Checkpoint {
			t.Errorf("one checkpoint takes %d bytes", size)
		}
		expectEqual(t, "runs", l.reload().Runs, runs)
	})
}

func TestLargestRuns(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		runs := span(1, 3, run.Running)
		for i, r := range runs {
			r.Params = noise(i, limit.Params)
		}
		big := runs[1]
		big.Definition, big.Outputs, big.Checkpoint = noise(4, limit.JobFile), noise(5, limit.Outputs), make([]byte, limit.Checkpoint)
		l.put(runs...)
		expectEqual(t, "rows", l.number(liveRows), 3)
		expectEqual(t, "runs", l.reload().Runs, runs)
		big.State = run.Failed
		l.put(big)
		found, err := l.Finished(t.Context(), report.Namespace, big.ID)
		must(t, err)
		expectEqual(t, "finished", found, runs[1:2])
	})
}

func TestDamagedRowIsReported(t *testing.T) {
	eachStore(t, func(t *testing.T, l *leader) {
		var b sqldb.Batch
		b.Insert(liveTable, []any{5, []byte("\xff")})
		must(t, l.db.Commit(t.Context(), &b))
		if _, _, err := l.Load(t.Context()); err == nil || !strings.Contains(err.Error(), "row 5 of the live table is damaged") {
			t.Errorf("got %v", err)
		}
	})
}
