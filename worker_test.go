package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/testbed"
)

func succeed(context.Context, *gridjob.Attempt) error { return nil }

func TestRunGoesOnlyToAWorkerThatFits(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"queue: mail\ntag_filter: {region: eu}")
	mail, eu := []string{"mail"}, map[string]string{"region": "eu"}
	id := s.submit(nil)
	misses := func(reason string) {
		t.Helper()
		s.await("the reason "+reason, func() bool { return strings.Contains(s.get(id).Reason, reason) })
	}
	s.handle(gridjob.WorkerConfig{Tags: eu}, succeed)
	misses("does not take queue mail")
	s.handle(gridjob.WorkerConfig{Queues: mail}, succeed)
	misses("lacks region=eu")

	other := gridjob.NewWorker(s.Client, gridjob.WorkerConfig{Queues: mail, Tags: eu})
	gridjob.Handle(other, "other", func(context.Context, *gridjob.Attempt, struct{}) error { return nil })
	s.start(other)
	s.check(s.Apply(s.ctx, "name: other\nhandler: other\nqueue: mail"))
	r, err := s.Submit(s.ctx, gridjob.Request{Job: "other"})
	s.check(err)
	s.ends(r.ID, gridjob.Succeeded, 1, "")
	equal(t, "the state", s.get(id).State, gridjob.Pending)

	s.handle(gridjob.WorkerConfig{Name: s.namespace, Queues: mail, Tags: eu, Exclusive: true}, succeed)
	equal(t, "the worker", s.ends(id, gridjob.Succeeded, 1, "").Worker, s.namespace)
}

func TestSlotsBoundTheHandlers(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	g := s.gate()
	s.handle(gridjob.WorkerConfig{Slots: 2}, g.pass)
	ids := []string{s.submit(nil), s.submit(nil), s.submit(nil)}
	receive(s, g.reached)
	receive(s, g.reached)
	equal(t, "the third run", s.get(ids[2]).State, gridjob.Pending)
	g.open()
	for _, id := range ids {
		s.ends(id, gridjob.Succeeded, 1, "")
	}
}

func TestDrainFinishesWhatRunsAndTakesNothingNew(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	g := s.gate()
	worker := s.handle(gridjob.WorkerConfig{Slots: 1}, g.pass)
	running, waiting := s.submit(nil), s.submit(nil)
	receive(s, g.reached)
	worker.drain()
	s.await("the drain", func() bool { return strings.Contains(s.get(waiting).Reason, "is draining") })

	g.open()
	receive(s, worker.returned)
	equal(t, "the running run, once Run has returned", s.get(running).State, gridjob.Succeeded)
	equal(t, "attempts of the waiting run", s.get(waiting).Attempt, 0)
}

func TestDrainTimeoutHandsARunOnWithItsCheckpoint(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"retry: {max: 1, delay: 0s}")
	saved := make(chan error, 1)
	worker := s.handle(gridjob.WorkerConfig{DrainTimeout: 20 * time.Millisecond}, func(ctx context.Context, a *gridjob.Attempt) error {
		saved <- a.SaveCheckpoint(ctx, "halfway")
		<-ctx.Done()
		return ctx.Err()
	})
	id := s.submit(nil)
	s.check(receive(s, saved))
	worker.drain()
	receive(s, worker.returned)

	s.handle(gridjob.WorkerConfig{}, logCheckpoint)
	s.ends(id, gridjob.Succeeded, 2, "")
	equal(t, "the checkpoint", s.log(id, 2), "halfway")
}

func logCheckpoint(_ context.Context, a *gridjob.Attempt) error {
	var position string
	err := a.LoadCheckpoint(&position)
	fmt.Fprint(a.Log, position)
	return err
}

func TestHandlerIsCancelledWhenItsLeaseRunsOut(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task+"lost_after: 2s\nkill_grace: 100ms")
	distant, network := s.distantClient()
	events := make(chan string, 2)
	s.handleVia(distant, gridjob.WorkerConfig{}, func(ctx context.Context, _ *gridjob.Attempt) error {
		events <- "began"
		<-ctx.Done()
		events <- context.Cause(ctx).Error()
		return nil
	})
	id := s.submit(nil)
	receive(s, events)
	network.BlackHole()
	if cause := receive(s, events); !strings.Contains(cause, "lost_after") {
		t.Errorf("the context ended because %s", cause)
	}
	network.Restore()
	s.ends(id, gridjob.Failed, 1, "out of contact")
}

func TestWorkerAndClientRideOutAServerCrash(t *testing.T) {
	t.Parallel()
	bed := testbed.For(t)
	server, err := bed.StartServer(t.Context(), testbed.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := newSpaceAt(t, gridjob.Config{URL: server.URL, Token: bed.Token}, task+"retry: {max: 1, delay: 0s}")
	g := s.gate()
	id := s.submit(nil)

	// The worker is there before its server.
	s.check(server.Kill())
	s.handle(gridjob.WorkerConfig{}, func(ctx context.Context, a *gridjob.Attempt) error {
		if a.Number > 1 {
			return logCheckpoint(ctx, a)
		}
		return errors.Join(a.SaveCheckpoint(ctx, "halfway"), g.pass(ctx, a), errors.New("again"))
	})
	s.check(server.Start(s.ctx))
	receive(s, g.reached)

	s.check(server.Kill())
	g.open()
	started := make(chan error, 1)
	go func() { started <- server.Start(s.ctx) }()
	s.ends(id, gridjob.Succeeded, 2, "")
	s.check(receive(s, started))
	equal(t, "the checkpoint", s.log(id, 2), "halfway")
}

func TestWorkerWithAFaultDoesNotRun(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	s.handle(gridjob.WorkerConfig{Name: s.namespace}, succeed)
	s.ends(s.submit(nil), gridjob.Succeeded, 1, "")
	for message, c := range map[string]struct {
		client   gridjob.Config
		worker   gridjob.WorkerConfig
		handlers []string
		kind     error
	}{
		"no handlers":       {kind: gridjob.ErrInvalid},
		"registered twice":  {handlers: []string{"a", "a"}, kind: gridjob.ErrInvalid},
		"handler name":      {handlers: []string{"a b"}, kind: gridjob.ErrInvalid},
		"slots":             {worker: gridjob.WorkerConfig{Slots: -1}, handlers: []string{"a"}, kind: gridjob.ErrInvalid},
		"needs a tag":       {worker: gridjob.WorkerConfig{Exclusive: true}, handlers: []string{"a"}, kind: gridjob.ErrInvalid},
		"tag":               {worker: gridjob.WorkerConfig{Tags: map[string]string{"a": "\xff"}}, handlers: []string{"a"}, kind: gridjob.ErrInvalid},
		"already connected": {worker: gridjob.WorkerConfig{Name: s.namespace}, handlers: []string{"a"}, kind: gridjob.ErrConflict},
		"token":             {client: gridjob.Config{Token: "wrong"}, handlers: []string{"a"}, kind: gridjob.ErrUnauthenticated},
	} {
		w := gridjob.NewWorker(s.client(c.client), c.worker)
		for _, name := range c.handlers {
			gridjob.Handle(w, name, func(context.Context, *gridjob.Attempt, struct{}) error { return nil })
		}
		isOnly(t, w.Run(s.ctx), c.kind, message)
	}
}
