package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/limit"
)

func TestParamsAndOutputsKeepTheirTypes(t *testing.T) {
	t.Parallel()
	type order struct {
		ID     int64          `json:"id"`
		Serial uint64         `json:"serial"`
		Price  float64        `json:"price"`
		Note   string         `json:"note"`
		Photo  []byte         `json:"photo"`
		Placed time.Time      `json:"placed"`
		Lines  map[string]int `json:"lines"`
		Coupon *string        `json:"coupon"`
	}
	s := newSpace(t, task)
	w := gridjob.NewWorker(s.Client, gridjob.WorkerConfig{})
	gridjob.HandleWithOutputs(w, "task", func(_ context.Context, _ *gridjob.Attempt, o order) (order, error) { return o, nil })
	s.start(w)

	sent := order{
		ID: 1<<53 + 1, Serial: math.MaxUint64, Price: 0.1, Note: "<é\x00>", Photo: []byte{0, 255},
		Placed: time.Date(2027, 3, 1, 8, 0, 0, 1, time.UTC), Lines: map[string]int{"pen": 2},
	}
	for _, c := range []struct {
		params any
		want   order
	}{{sent, sent}, {nil, order{}}, {(*order)(nil), order{}}} {
		var got order
		s.check(s.ends(s.submit(c.params), gridjob.Succeeded, 1, "").DecodeOutputs(&got))
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("the params %v came back as %v", c.params, got)
		}
	}
	s.ends(s.submit(map[string]string{"id": "seven"}), gridjob.Failed, 1, "the params do not fit handler task")
}

func TestOutputsThatCannotBeStoredFailWithoutARetry(t *testing.T) {
	t.Parallel()
	outputs := map[string]any{
		"not a JSON object": []int{1},
		"unsupported value": map[string]float64{"x": math.NaN()},
		"over the limit":    map[string]string{"x": strings.Repeat("x", limit.Outputs)},
	}
	s := newSpace(t, task+"retry: 3")
	w := gridjob.NewWorker(s.Client, gridjob.WorkerConfig{})
	gridjob.HandleWithOutputs(w, "task", func(_ context.Context, _ *gridjob.Attempt, p struct{ Case string }) (any, error) {
		return outputs[p.Case], nil
	})
	s.start(w)
	for reason := range outputs {
		s.ends(s.submit(map[string]string{"case": reason}), gridjob.Failed, 1, reason)
	}
	equal(t, "nil outputs", string(s.ends(s.submit(nil), gridjob.Succeeded, 1, "").Outputs), "")
}

func TestAttemptDescribesItselfLogsAndCounts(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	s.handle(gridjob.WorkerConfig{}, func(_ context.Context, a *gridjob.Attempt) error {
		fmt.Fprintln(a.Log, a.RunID, a.Job, a.Number, a.ScheduledAt.UTC())
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				fmt.Fprint(a.Log, ".")
				a.Count("rows", 0.5)
			})
		}
		all.Wait()
		return nil
	})
	r := s.ends(s.submit(nil), gridjob.Succeeded, 1, "")
	equal(t, "the log", s.log(r.ID, 0), fmt.Sprintln(r.ID, "task", 1, r.ScheduledAt.UTC())+strings.Repeat(".", 50))
	equal(t, "the counter", r.Metrics["rows"], 25)
	equal(t, "a handler's exit code", r.ExitCode, nil)
}

func TestHowAHandlerFails(t *testing.T) {
	t.Parallel()
	boom := errors.New("boom")
	const quickRetries, slowRetries = "retry: {max: 2, delay: 0s}", "retry: {max: 2, delay: 1h}"
	for name, c := range map[string]struct {
		retry    string
		handler  func() error
		attempts int
		reason   string
	}{
		"an error":            {quickRetries, func() error { return boom }, 3, "boom (attempt 3)"},
		"no retries":          {"", func() error { return boom }, 1, "boom"},
		"permanent":           {quickRetries, func() error { return gridjob.Permanent(boom) }, 1, "boom (permanent"},
		"wrapped permanent":   {quickRetries, func() error { return fmt.Errorf("step: %w", gridjob.Permanent(boom)) }, 1, "step: boom"},
		"retry after":         {slowRetries, func() error { return fmt.Errorf("busy: %w", gridjob.RetryAfter(time.Millisecond)) }, 3, "busy"},
		"retry in the past":   {slowRetries, func() error { return gridjob.RetryAfter(-time.Hour) }, 3, "asked for a retry"},
		"retry after, none":   {"", func() error { return gridjob.RetryAfter(0) }, 1, "asked for a retry"},
		"a panic":             {quickRetries, func() error { panic("oops") }, 3, "the handler panicked: oops"},
		"Goexit":              {"", func() error { runtime.Goexit(); return nil }, 1, "without returning"},
		"a nil error pointer": {"", func() error { return (*fs.PathError)(nil) }, 1, "the handler panicked"},
		"its own deadline":    {quickRetries, func() error { return context.DeadlineExceeded }, 3, "deadline exceeded"},
		"not UTF-8":           {"", func() error { return errors.New("bad \xff byte") }, 1, "bad \uFFFD byte"},
		"a huge message":      {"", func() error { return errors.New(strings.Repeat("x", limit.Request)) }, 1, "xxx"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, task+c.retry)
			s.handle(gridjob.WorkerConfig{Slots: 1}, func(context.Context, *gridjob.Attempt) error { return c.handler() })
			// The second run shows that the worker and its slot are none the worse.
			for range 2 {
				s.ends(s.submit(nil), gridjob.Failed, c.attempts, c.reason)
			}
		})
	}
}

func TestPermanentKeepsItsCause(t *testing.T) {
	t.Parallel()
	equal(t, "Permanent(nil)", gridjob.Permanent(nil), nil)
	equal(t, "it matches its cause", errors.Is(gridjob.Permanent(fs.ErrClosed), fs.ErrClosed), true)
}

func TestRetryAfterDelaysTheRetry(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"retry: {max: 1, delay: 0s}")
	const delay = 300 * time.Millisecond
	began := make(chan time.Time, 2)
	s.handle(gridjob.WorkerConfig{}, func(context.Context, *gridjob.Attempt) error {
		began <- time.Now()
		return gridjob.RetryAfter(delay)
	})
	s.ends(s.submit(nil), gridjob.Failed, 2, "")
	if first, second := receive(s, began), receive(s, began); second.Sub(first) < delay {
		t.Errorf("the retry came after %s", second.Sub(first))
	}
}

func TestPanicLeavesItsStackInTheLog(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	s.handle(gridjob.WorkerConfig{}, func(context.Context, *gridjob.Attempt) error { panic("oops") })
	log := s.log(s.ends(s.submit(nil), gridjob.Failed, 1, "oops").ID, 0)
	if !strings.HasPrefix(log, "panic: oops\n") || !strings.Contains(log, "handler_test.go") {
		t.Errorf("the log is %q", log)
	}
}

func TestCheckpointReachesLaterAttempts(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"retry: {max: 3, delay: 0s}")
	s.handle(gridjob.WorkerConfig{}, func(ctx context.Context, a *gridjob.Attempt) error {
		position := int64(-1)
		err := a.LoadCheckpoint(&position)
		fmt.Fprint(a.Log, position)
		switch a.Number {
		case 1:
			return errors.Join(err, a.SaveCheckpoint(ctx, 1), a.SaveCheckpoint(ctx, int64(math.MaxInt64)), errors.New("again"))
		case 2:
			if err := a.SaveCheckpoint(ctx, strings.Repeat("x", limit.Checkpoint)); !errors.Is(err, gridjob.ErrInvalid) {
				t.Errorf("saving too large a checkpoint gave %v", err)
			}
			return errors.New("again")
		default:
			return err
		}
	})
	id := s.ends(s.submit(nil), gridjob.Succeeded, 3, "").ID
	for attempt, want := range []int64{-1, math.MaxInt64, math.MaxInt64} {
		equal(t, fmt.Sprint("what attempt ", attempt+1, " loaded"), s.log(id, attempt+1), fmt.Sprint(want))
	}
}

func TestEndOfTheContextDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"retry: 3\nkill_grace: 1h")
	began := make(chan string, 2)
	s.handle(gridjob.WorkerConfig{}, func(ctx context.Context, a *gridjob.Attempt) error {
		began <- a.RunID
		<-ctx.Done()
		return nil
	})
	id := s.submit(nil)
	_, err := s.Cancel(s.ctx, receive(s, began))
	s.check(err)
	s.ends(id, gridjob.Cancelled, 1, "admin")

	s.check(s.Apply(s.ctx, task+"retry: 3\nkill_grace: 1h\ntimeout: 50ms"))
	s.ends(s.submit(nil), gridjob.TimedOut, 1, "timed out after 50ms")
}

func TestHandlerThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"kill_grace: 50ms")
	g, late := s.gate(), make(chan error, 2)
	worker := s.handle(gridjob.WorkerConfig{Slots: 1}, func(ctx context.Context, a *gridjob.Attempt) error {
		_ = g.pass(ctx, a) // it is ignored
		fmt.Fprint(a.Log, "too late")
		late <- a.SaveCheckpoint(context.WithoutCancel(ctx), 1)
		return nil
	})
	cancelled := s.submit(nil)
	receive(s, g.reached)
	_, err := s.Cancel(s.ctx, cancelled)
	s.check(err)
	s.ends(cancelled, gridjob.Cancelled, 1, "")

	// Its slot is free again, and it does not hold up a drain.
	s.check(s.Apply(s.ctx, task+"kill_grace: 50ms\ntimeout: 50ms"))
	s.ends(s.submit(nil), gridjob.TimedOut, 1, "")
	worker.drain()
	receive(s, worker.returned)

	g.open()
	for range 2 {
		if err := receive(s, late); !errors.Is(err, gridjob.ErrWrongState) {
			t.Errorf("a late checkpoint gave %v", err)
		}
	}
	s.ends(cancelled, gridjob.Cancelled, 1, "")
	equal(t, "the log", s.log(cancelled, 0), "")
}
