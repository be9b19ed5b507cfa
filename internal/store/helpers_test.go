package store

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

var report = job.Key{Namespace: "default", Name: "report"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	// Comparing bytes as strings is a thousand times quicker.
	options := []cmp.Option{cmpopts.EquateEmpty(), cmp.FilterValues(func(a, b []byte) bool { return len(a)+len(b) > 0 },
		cmp.Comparer(func(a, b []byte) bool { return string(a) == string(b) }))}
	if !cmp.Equal(got, want, options...) {
		t.Fatalf("%s (-want +got):\n%.3000s", what, cmp.Diff(want, got, options...))
	}
}

// noise returns n bytes of every value, the same for the same seed.
func noise(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

// leader is a store and the fence that loading it gave.
type leader struct {
	*Store
	t    testing.TB
	at   *Fence
	last run.ID
}

func lead(t testing.TB, db *sqldb.DB) *leader {
	t.Helper()
	s, err := Open(t.Context(), db)
	must(t, err)
	l := &leader{Store: s, t: t}
	l.reload()
	return l
}

// eachStore runs a test with the leader of an empty store, on each kind of database.
func eachStore(t *testing.T, test func(*testing.T, *leader)) {
	testdb.Each(t, func(t *testing.T, open func() *sqldb.DB) { t.Parallel(); test(t, lead(t, open())) })
}

func (l *leader) reload() *run.Snapshot {
	l.t.Helper()
	at, snapshot, err := l.Load(l.t.Context())
	must(l.t, err)
	l.at = at
	return snapshot
}

func (l *leader) try(c run.Changes) error {
	for _, r := range c.Runs {
		l.last = max(l.last, r.ID)
	}
	c.LastID = l.last
	return l.Commit(l.t.Context(), l.at, &c)
}

func (l *leader) commit(c run.Changes) { l.t.Helper(); must(l.t, l.try(c)) }

func (l *leader) put(runs ...*run.Run) { l.t.Helper(); l.commit(run.Changes{Runs: runs}) }

func (l *leader) number(query string) (n int) {
	l.t.Helper()
	must(l.t, l.db.QueryRow(l.t.Context(), query).Scan(&n))
	return n
}

// span returns the runs of one job with ids from first to last.
func span(first, last run.ID, state run.State) (runs []*run.Run) {
	for id := first; id <= last; id++ {
		runs = append(runs, &run.Run{ID: id, Job: report, State: state})
	}
	return runs
}

func idsOf(runs []*run.Run) (ids []run.ID) {
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	return ids
}
