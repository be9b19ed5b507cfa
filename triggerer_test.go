package gridjob_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridjob/gridjob"
)

// startTriggerer runs a triggerer until the test ends, or until stop is called.
func (s *space) startTriggerer(register func(*gridjob.Triggerer)) (stop func()) {
	t := gridjob.NewTriggerer(s.Client, gridjob.TriggererConfig{})
	register(t)
	stop = keepRunning(t.Run)
	s.t.Cleanup(stop)
	return stop
}

type nothing = struct{}

func TestBlockedTriggerIsGivenBack(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "name: task\nwait: {trigger: bell}")
	began := make(chan nothing, 1)
	stop := s.startTriggerer(func(tr *gridjob.Triggerer) {
		gridjob.Trigger(tr, "bell", func(ctx context.Context, _ *gridjob.Attempt, _ nothing) (nothing, error) {
			began <- nothing{}
			<-ctx.Done()
			return nothing{}, nil // which must not count as the event
		})
	})
	id := s.submit(nil)
	receive(s, began)
	stop()
	equal(t, "the state", s.get(id).State, gridjob.Deferred)

	s.startTriggerer(func(tr *gridjob.Triggerer) {
		gridjob.Trigger(tr, "bell", func(context.Context, *gridjob.Attempt, nothing) (nothing, error) { return nothing{}, nil })
	})
	s.ends(id, gridjob.Succeeded, 2, "")
}

func TestTriggerThatFails(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "name: task\nparams: {how: {type: string}}\nwait: {trigger: odd, args: {how: '${{ params.how }}'}}")
	s.startTriggerer(func(tr *gridjob.Triggerer) {
		gridjob.Poll(tr, "odd", 1, func(_ context.Context, _ *gridjob.Attempt, args struct{ How string }) (int, error) {
			switch args.How {
			case "error":
				return 0, errors.New("the broker is gone")
			case "panic":
				panic("oops")
			}
			return 7, nil
		})
	})
	for how, reason := range map[string]string{"error": "the broker is gone", "panic": "panicked: oops", "number": "not a JSON object"} {
		s.ends(s.submit(map[string]string{"how": how}), gridjob.Failed, 1, reason)
	}
}

func TestRestartedWatcherStartsNoSecondRun(t *testing.T) {
	t.Parallel()
	type event struct{ ID string }
	s := newSpace(t, task+"triggers: [{trigger: feed, args: {id: a}}]")
	s.handle(gridjob.WorkerConfig{}, func(_ context.Context, a *gridjob.Attempt) error {
		var e event
		err := a.Event(&e)
		_, _ = a.Log.Write([]byte(e.ID))
		return err
	})
	var starts atomic.Int32
	refusals := make(chan error, 2)
	s.startTriggerer(func(tr *gridjob.Triggerer) {
		gridjob.Watch(tr, "feed", func(ctx context.Context, _ *gridjob.Attempt, args event, emit gridjob.Emit[event]) error {
			if err := emit(args.ID, args); err != nil || starts.Add(1) == 1 {
				return errors.Join(err, errors.New("the feed broke"))
			}
			refusals <- emit("", args)
			refusals <- emit(strings.Repeat("x", 257), args)
			<-ctx.Done()
			return nil
		})
	})
	for range 2 {
		if err := receive(s, refusals); !errors.Is(err, gridjob.ErrInvalid) {
			t.Errorf("an event with a bad id: got %v", err)
		}
	}
	runs := s.list(gridjob.Filter{Job: "task"})
	if len(runs) != 1 {
		t.Fatalf("got %d runs", len(runs))
	}
	s.ends(runs[0].ID, gridjob.Succeeded, 1, "")
	equal(t, "the event that the handler read", s.log(runs[0].ID, 0), "a")
}

func TestFailedCallbackLeavesItsRunAlone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "name: task\nwait: 1ms\non_finish: {handler: tell, retry: {max: 1, delay: 0s}}")
	s.startTriggerer(func(tr *gridjob.Triggerer) {
		gridjob.OnFinish(tr, "tell", func(_ context.Context, _ *gridjob.Attempt, ended gridjob.EndEvent) error {
			return errors.New("nobody to tell of " + ended.ID)
		})
	})
	id := s.submit(nil)
	s.ends(id, gridjob.Succeeded, 0, "")
	s.ends(id+"/on_finish", gridjob.Failed, 2, "nobody to tell of "+id)
	s.ends(id, gridjob.Succeeded, 0, "")
}

func TestTriggererFindsFaultsBeforeItConnects(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	look := func(context.Context, *gridjob.Attempt, nothing) (nothing, error) { return nothing{}, nil }
	for want, register := range map[string]func(*gridjob.Triggerer){
		"nothing to do":  func(*gridjob.Triggerer) {},
		"trigger name":   func(tr *gridjob.Triggerer) { gridjob.Trigger(tr, "a b", look) },
		"more than zero": func(tr *gridjob.Triggerer) { gridjob.Poll(tr, "a", 0, look) },
		"registered twice": func(tr *gridjob.Triggerer) {
			gridjob.Poll(tr, "a", 1, look)
			gridjob.Trigger(tr, "a", look)
		},
	} {
		tr := gridjob.NewTriggerer(s.Client, gridjob.TriggererConfig{})
		register(tr)
		if err := tr.Run(s.ctx); !errors.Is(err, gridjob.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
