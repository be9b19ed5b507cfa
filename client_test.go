package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/testbed"
)

// isOnly checks that an error matches one kind and no other, and says something.
func isOnly(t *testing.T, err, kind error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got the error %.300q, want one with %q", err, message)
		return
	}
	for _, other := range []error{
		gridjob.ErrInvalid, gridjob.ErrNotFound, gridjob.ErrConflict, gridjob.ErrWrongState,
		gridjob.ErrExhausted, gridjob.ErrUnauthenticated, gridjob.ErrUnavailable,
	} {
		if is := errors.Is(err, other); is != errors.Is(kind, other) {
			t.Errorf("errors.Is(%.300q, %q) is %t", err, other, is)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestErrorKinds(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	submit := func(r gridjob.Request) error { return errorOf(s.Submit(s.ctx, r)) }
	s.check(submit(gridjob.Request{Job: "task", IdempotencyKey: "k"}))
	ended := s.submit(nil)
	s.check(errorOf(s.Cancel(s.ctx, ended)))

	isOnly(t, errorOf(gridjob.NewClient(gridjob.Config{URL: "nowhere"})), gridjob.ErrInvalid, "must look like")
	isOnly(t, s.Apply(s.ctx, task+"retyr: 3"), gridjob.ErrInvalid, "job file:3")
	isOnly(t, s.Apply(s.ctx, task+"description: caf\xe9"), gridjob.ErrInvalid, "UTF-8")
	isOnly(t, errorOf(s.Get(s.ctx, "abc")), gridjob.ErrInvalid, "run id")
	isOnly(t, errorOf(s.Get(s.ctx, "\xff")), gridjob.ErrInvalid, "UTF-8")
	isOnly(t, submit(gridjob.Request{}), gridjob.ErrInvalid, "name")
	isOnly(t, submit(gridjob.Request{Job: "\xff"}), gridjob.ErrInvalid, "UTF-8")
	isOnly(t, submit(gridjob.Request{Job: "task", Params: []int{1}}), gridjob.ErrInvalid, "object")
	isOnly(t, submit(gridjob.Request{Job: "task", Params: map[string]string{"a": strings.Repeat("x", limit.Params)}}), gridjob.ErrInvalid, "limit")
	isOnly(t, submit(gridjob.Request{Job: "task", StartAt: time.Now().AddDate(10000, 0, 0)}), gridjob.ErrInvalid, "9999")
	isOnly(t, submit(gridjob.Request{Job: "tusk"}), gridjob.ErrNotFound, `did you mean "task"`)
	isOnly(t, errorOf(s.Wait(s.ctx, "12345")), gridjob.ErrNotFound, "no run 12345")
	isOnly(t, s.CopyLog(s.ctx, io.Discard, "12345", gridjob.LogOptions{}), gridjob.ErrNotFound, "no run 12345")
	isOnly(t, submit(gridjob.Request{Job: "task", IdempotencyKey: "k", Params: map[string]int{"a": 1}}), gridjob.ErrConflict, "other params")
	isOnly(t, errorOf(s.Pause(s.ctx, ended)), gridjob.ErrWrongState, "already ended")
	isOnly(t, errorOf(s.client(gridjob.Config{Token: "wrong"}).Get(s.ctx, ended)), gridjob.ErrUnauthenticated, "token")
	equal(t, "runs", len(s.list(gridjob.Filter{})), 2)
}

func TestFullNamespaceIsExhausted(t *testing.T) {
	t.Parallel()
	bed := testbed.For(t)
	server, err := bed.StartServer(t.Context(), testbed.Options{Args: []string{"--live-limit", "1"}})
	if err != nil {
		t.Fatal(err)
	}
	s := newSpaceAt(t, gridjob.Config{URL: server.URL, Token: bed.Token}, task)
	first := s.submit(nil)
	isOnly(t, errorOf(s.Submit(s.ctx, gridjob.Request{Job: "task"})), gridjob.ErrExhausted, "unfinished runs")
	s.check(errorOf(s.Cancel(s.ctx, first)))
	s.submit(nil)
}

func TestServerThatIsDown(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	id := s.submit(nil)
	address, err := sharedBed.ReserveAddress()
	s.check(err)
	down := "http://" + address

	brief, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	_, err = s.client(gridjob.Config{URL: down}).Get(brief, id)
	isOnly(t, err, gridjob.ErrUnavailable, "no answer from the server at "+down)
	equal(t, "it matches the context's error", errors.Is(err, context.DeadlineExceeded), true)

	// With several URLs, calls and the worker's stream go on to the next.
	both := gridjob.Config{URL: down + "," + sharedServer.URL}
	s.handleVia(s.client(both), gridjob.WorkerConfig{}, succeed)
	r, err := s.client(both).Wait(s.ctx, id)
	s.check(err)
	equal(t, "the state", r.State, gridjob.Succeeded)
}

func TestWaitEndsWithItsContext(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	id := s.submit(nil)
	// A server shares the caller's deadline, and may be the first to notice it.
	hasty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusGatewayTimeout)
		fmt.Fprint(w, `{"code": "deadline_exceeded"}`)
	}))
	defer hasty.Close()
	for _, url := range []string{sharedServer.URL, hasty.URL} {
		brief, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
		_, err := s.client(gridjob.Config{URL: url}).Wait(brief, id)
		cancel()
		isOnly(t, err, nil, context.DeadlineExceeded.Error())
		equal(t, "it matches the context's error", errors.Is(err, context.DeadlineExceeded), true)
	}
	equal(t, "the state", s.get(id).State, gridjob.Pending)
}

func TestRunsReadsEveryPage(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"---\nname: other\nhandler: other")
	runs, err := s.SubmitBatch(s.ctx, slices.Repeat([]gridjob.Request{{Job: "task"}, {Job: "other"}}, 250))
	s.check(err)
	s.check(errorOf(s.Cancel(s.ctx, runs[10].ID)))

	listed := s.list(gridjob.Filter{Job: "task"})
	equal(t, "runs of the job", len(listed), 250)
	for i, r := range slices.Backward(listed) {
		equal(t, "the id, newest first", r.ID, runs[2*(len(listed)-1-i)].ID)
	}
	if ended := s.list(gridjob.Filter{States: []gridjob.State{gridjob.Cancelled, gridjob.Failed}}); len(ended) != 1 || ended[0].ID != runs[10].ID {
		t.Errorf("the ended runs are %v", ended)
	}
	var errs []error
	for _, err := range s.Runs(s.ctx, gridjob.Filter{States: []gridjob.State{"done"}}) {
		errs = append(errs, err)
	}
	isOnly(t, errors.Join(errs...), gridjob.ErrInvalid, "done")
}

func TestRunOfAProcess(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "name: task\nexec: [sh, -c, 'echo out; exit 3']")
	r := s.ends(s.submit(nil), gridjob.Failed, 1, "3")
	if r.ExitCode == nil || *r.ExitCode != 3 || r.Worker != "builtin" || r.CreatedBy != "admin" || r.JobVersion != 1 {
		t.Errorf("the run is %+v", r)
	}
	if times := []time.Time{r.CreatedAt, r.ScheduledAt, r.StartedAt, r.FinishedAt}; r.CreatedAt.IsZero() || !slices.IsSortedFunc(times, time.Time.Compare) {
		t.Errorf("its times are %v", times)
	}
	_, closed := io.Pipe()
	s.check(closed.Close())
	equal(t, "the error of copying to a closed pipe", s.CopyLog(s.ctx, closed, r.ID, gridjob.LogOptions{}), io.ErrClosedPipe)
}
