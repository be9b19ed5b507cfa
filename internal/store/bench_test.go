package store

import (
	"fmt"
	"runtime/debug"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testdb"
)

// BenchmarkCommit takes runs through three commits: submit, dispatch and finish.
// Besides the rate it reports CPU time, the server's included, which a busy
// machine disturbs less.
func BenchmarkCommit(b *testing.B) {
	// A server paces a small heap's collector like this. By default it would run on every turn.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for _, size := range []run.ID{1000, 1} {
		for _, kind := range testdb.Kinds() {
			b.Run(fmt.Sprintf("turn=%d/%s", size, kind), func(b *testing.B) {
				l := lead(b, testdb.Open(b, kind))
				before := testdb.CPU(b, kind)
				for b.Loop() {
					l.liveThrough(span(l.last+1, l.last+size, run.Pending))
				}
				b.ReportMetric(float64(l.last)/b.Elapsed().Seconds(), "runs/s")
				b.ReportMetric(float64((testdb.CPU(b, kind)-before).Microseconds())/float64(l.last), "cpu-µs/run")
			})
		}
	}
}

func (l *leader) liveThrough(runs []*run.Run) {
	now := time.Now()
	for _, r := range runs {
		r.Version, r.CreatedBy, r.CreatedAt, r.ScheduledAt = 1, "admin", now, now
		r.Params = fmt.Appendf(nil, `{"order":%019d,"region":"eu-west-1"}`, r.ID*2654435761)
	}
	l.put(runs...)
	for _, r := range runs {
		r.State, r.Attempt = run.Dispatched, 1
		r.Attempts = []run.Attempt{{Number: 1, Worker: "worker-1", Session: "7XQ2M4KD5WZJ3HB6NV2YC7RT4E", StartedAt: now}}
	}
	l.put(runs...)
	for _, r := range runs {
		r.State, r.FinishedAt = run.Succeeded, now
		r.Attempts[0].Outcome, r.Attempts[0].FinishedAt = run.OutcomeSucceeded, now
	}
	l.put(runs...)
}

// BenchmarkKeyLookup times the read that a turn with a submit makes.
func BenchmarkKeyLookup(b *testing.B) {
	for _, kind := range testdb.Kinds() {
		b.Run(string(kind), func(b *testing.B) {
			l := lead(b, testdb.Open(b, kind))
			for b.Loop() {
				_, err := l.Keys(b.Context(), []run.KeyName{"default//absent"})
				must(b, err)
			}
		})
	}
}
