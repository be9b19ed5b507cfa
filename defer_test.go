package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/gridjob/gridjob"
)

// awaitDeferral waits until a run is deferred after a number of attempts.
func (s *space) awaitDeferral(id string, attempts int) {
	s.t.Helper()
	s.await("a deferral", func() bool {
		r := s.get(id)
		return r.State == gridjob.Deferred && r.Attempt == attempts || r.State.Final()
	})
}

func TestHandlerDefersTwiceAndHoldsNoSlot(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	s.handle(gridjob.WorkerConfig{Slots: 1}, func(ctx context.Context, a *gridjob.Attempt) error {
		var words []string
		var event struct{ Word string }
		if err := errors.Join(a.LoadCheckpoint(&words), a.Event(&event)); err != nil {
			return err
		}
		if a.Resumed() {
			words = append(words, event.Word)
		}
		if fmt.Fprint(a.Log, words); len(words) == 2 {
			return nil
		}
		if err := a.SaveCheckpoint(ctx, words); err != nil {
			return err
		}
		return gridjob.Defer(gridjob.Wait{Signal: "word"})
	})
	id, other := s.submit(nil), s.submit(nil)
	s.awaitDeferral(other, 1)
	for i, word := range []string{"one", "two"} {
		s.awaitDeferral(id, i+1)
		_, err := s.Signal(s.ctx, id, "word", map[string]string{"word": word})
		s.check(err)
	}
	s.ends(id, gridjob.Succeeded, 3, "")
	equal(t, "the last attempt's log", s.log(id, 3), "[one two]")
	equal(t, "the other run", s.get(other).State, gridjob.Deferred)
}

// resumes checks that a handler which defers once is then given an event.
func resumes[E comparable](t *testing.T, name string, wait gridjob.Wait, want E) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		s := newSpace(t, task)
		s.startTriggerer(func(tr *gridjob.Triggerer) {
			gridjob.Trigger(tr, "echo", func(_ context.Context, _ *gridjob.Attempt, args E) (E, error) { return args, nil })
		})
		events := make(chan E, 1)
		s.handle(gridjob.WorkerConfig{}, func(_ context.Context, a *gridjob.Attempt) error {
			if !a.Resumed() {
				return gridjob.Defer(wait)
			}
			var event E
			err := a.Event(&event)
			events <- event
			return err
		})
		r, err := s.Wait(s.ctx, s.submit(nil))
		if s.check(err); r.State != gridjob.Succeeded {
			t.Fatalf("the run is %s: %s", r.State, r.Reason)
		}
		equal(t, "the event", receive(s, events), want)
	})
}

func TestHandlerIsResumedWithTheEvent(t *testing.T) {
	t.Parallel()
	path, noon := t.TempDir()+"/ready", time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	if err := errors.Join(os.WriteFile(path, []byte("ok"), 0o600), os.Chtimes(path, noon, noon)); err != nil {
		t.Fatal(err)
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Team")) }))
	t.Cleanup(web.Close)
	type exact struct{ N int64 }

	resumes(t, "a duration that is over", gridjob.Wait{Duration: -time.Hour}, struct{}{})
	resumes(t, "a time", gridjob.Wait{Until: time.Now()}, struct{}{})
	resumes(t, "a file", gridjob.Wait{File: path}, gridjob.FileEvent{Path: path, Size: 2, ModifiedAt: noon})
	resumes(t, "a URL", gridjob.Wait{HTTP: web.URL, Headers: map[string]string{"X-Team": "data"}}, gridjob.HTTPEvent{Status: 200, Body: "data"})
	resumes(t, "a trigger", gridjob.Wait{Trigger: "echo", Args: exact{1<<53 + 1}}, exact{1<<53 + 1})
}

func TestDeferralsThatFail(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wait     gridjob.Wait
		state    gridjob.State
		attempts int
		reason   string
	}{
		"a timeout": {gridjob.Wait{Signal: "never", Timeout: time.Millisecond}, gridjob.TimedOut, 2, "timed out"},
		"nothing":   {gridjob.Wait{}, gridjob.Failed, 1, "nothing to wait for"},
		"two kinds": {gridjob.Wait{Signal: "go", Duration: time.Hour}, gridjob.Failed, 1, "not duration and signal"},
		"bad args":  {gridjob.Wait{Trigger: "any", Args: 3}, gridjob.Failed, 1, "the args are not a JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, task+"retry: {max: 1, delay: 0s}")
			s.handle(gridjob.WorkerConfig{}, func(context.Context, *gridjob.Attempt) error { return gridjob.Defer(c.wait) })
			s.ends(s.submit(nil), c.state, c.attempts, c.reason)
		})
	}
}

func TestHandlerKnowsItsPlace(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "name: task\nsteps: {alone: {handler: task}, split: {handler: task, shards: 2}}")
	s.handle(gridjob.WorkerConfig{}, func(_ context.Context, a *gridjob.Attempt) error {
		_, err := fmt.Fprintf(a.Log, "%s/%s %d/%d %v", a.RootRunID, a.Step, a.ShardIndex, a.ShardCount, a.Item(new(any)) != nil)
		return err
	})
	id := s.submit(nil)
	equal(t, "the kind", s.ends(id, gridjob.Succeeded, 0, "").Kind, gridjob.KindSteps)
	equal(t, "a step", s.log(id+"/alone", 0), id+"/alone 0/1 true")
	equal(t, "a shard", s.log(id+"/split[1]", 0), id+"/split[1] 1/2 true")
}
