package load_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gridjob/gridjob/bench/load"
)

// inline is a queue that runs each job as it is submitted, as often as told.
type inline struct {
	driver *load.Driver
	runs   func(n int) int

	mu    sync.Mutex
	calls []int
}

func newInline(runs func(n int) int) *inline {
	q := &inline{runs: runs}
	q.driver = &load.Driver{Queue: q}
	return q
}

func (q *inline) Store(ctx context.Context, _ load.Load, jobs []load.Job) (err error) {
	q.mu.Lock()
	q.calls = append(q.calls, len(jobs))
	q.mu.Unlock()
	for _, job := range jobs {
		for range q.runs(job.N) {
			err = errors.Join(err, q.driver.Handle(ctx, job))
		}
	}
	return err
}

func (*inline) Settle(context.Context, int) error { return nil }
func (*inline) Audit(context.Context, int) error  { return nil }

func once(int) int { return 1 }

func TestCalls(t *testing.T) {
	for _, c := range []struct {
		load  load.Load
		calls []int
	}{
		{load.Load{Work: load.Noop, Jobs: 25, Batch: 10, Submitters: 1}, []int{10, 10, 5}},
		{load.Load{Work: load.Noop, Jobs: 4, Batch: 1, Submitters: 64}, []int{1, 1, 1, 1}},
		{load.Load{Work: load.Chain, Jobs: 3}, []int{1, 1, 1}},
	} {
		q := newInline(once)
		trace, err := q.driver.Run(t.Context(), c.load)
		if err != nil || len(trace.Started) != c.load.Jobs || !slices.Equal(q.calls, c.calls) {
			t.Errorf("%+v made calls of %v jobs (%v), want %v", c.load, q.calls, err, c.calls)
		}
	}
}

func TestARepeatedJobIsAFault(t *testing.T) {
	q := newInline(func(n int) int { return 1 + n%2 })
	if _, err := q.driver.Run(t.Context(), load.One(load.Noop)); err != nil {
		t.Fatal(err)
	}
	if _, err := q.driver.Run(t.Context(), load.One(load.Noop)); err == nil || !strings.Contains(err.Error(), "job 1 started twice") {
		t.Errorf("got %v", err)
	}
}

func TestALateRepeatFailsVerify(t *testing.T) {
	q := newInline(once)
	if _, err := q.driver.Run(t.Context(), load.One(load.Noop)); err != nil {
		t.Fatal(err)
	}
	if err := q.driver.Do(load.NewJob(0)); err != nil || q.driver.Verify(t.Context()) == nil {
		t.Errorf("the repeat was not noticed (%v)", err)
	}
}

func TestALostJobNeverCompletes(t *testing.T) {
	q := newInline(func(int) int { return 0 })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := q.driver.Run(ctx, load.One(load.Noop)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestParamsSize(t *testing.T) {
	for _, n := range []int{0, 10, 123_456_789} {
		if text, err := json.Marshal(load.NewJob(n)); err != nil || len(text) != load.ParamsBytes {
			t.Errorf("job %d is %s (%v)", n, text, err)
		}
	}
}
