package gridjob_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/limit"
)

const numbered = task + "params: {n: {type: integer}}"

func number(n any) gridjob.Request {
	return gridjob.Request{Job: "task", Params: map[string]any{"n": n}}
}

type submitted struct {
	run *gridjob.Run
	err error
}

func submitAside(ctx context.Context, client *gridjob.Client, r gridjob.Request) <-chan submitted {
	outcome := make(chan submitted, 1)
	go func() {
		run, err := client.Submit(ctx, r)
		outcome <- submitted{run, err}
	}()
	return outcome
}

// heldClient has a submit in flight, which is not answered until release.
// Submits that are made meanwhile queue up behind it.
type heldClient struct {
	*gridjob.Client
	calls   atomic.Int32
	release func()
}

func (s *space) heldClient() *heldClient {
	s.t.Helper()
	target, err := url.Parse(sharedServer.URL)
	s.check(err)
	forward, g := httputil.NewSingleHostReverseProxy(target), s.gate()
	c := &heldClient{release: g.open}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.calls.Add(1)
		<-g.opened
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(front.Close)
	c.Client = s.client(gridjob.Config{URL: front.URL})
	submitAside(s.ctx, c.Client, number(-1))
	s.await("the first call", func() bool { return c.calls.Load() == 1 })
	return c
}

func (s *space) awaitQueued(c *heldClient, n int) {
	s.t.Helper()
	s.await("the submits to queue", func() bool { return c.QueuedSubmits() == n })
}

func TestConcurrentSubmitsShareACallAndFailAlone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, numbered)
	_, err := s.Submit(s.ctx, gridjob.Request{Job: "task", Params: map[string]int{"n": -2}, IdempotencyKey: "taken"})
	s.check(err)
	c := s.heldClient()
	var good []<-chan submitted
	bad := map[<-chan submitted]error{}
	for n := range 100 {
		good = append(good, submitAside(s.ctx, c.Client, number(n)))
		if n == 50 {
			bad[submitAside(s.ctx, c.Client, number("x"))] = gridjob.ErrInvalid
			bad[submitAside(s.ctx, c.Client, gridjob.Request{Job: "task", Params: json.RawMessage("{\"\xff\": 1}")})] = gridjob.ErrInvalid
			bad[submitAside(s.ctx, c.Client, gridjob.Request{Job: "absent"})] = gridjob.ErrNotFound
			bad[submitAside(s.ctx, c.Client, gridjob.Request{Job: "task", Params: map[string]int{"n": 0}, IdempotencyKey: "taken"})] = gridjob.ErrConflict
		}
	}
	s.awaitQueued(c, len(good)+len(bad))
	c.release()

	for n, outcome := range good {
		got := receive(s, outcome)
		s.check(got.err)
		equal(t, "the params of a caller's run", string(s.get(got.run.ID).Params), fmt.Sprintf(`{"n":%d}`, n))
	}
	for outcome, kind := range bad {
		isOnly(t, receive(s, outcome).err, kind, "")
	}
	equal(t, "calls", c.calls.Load(), 2)
	equal(t, "runs", len(s.list(gridjob.Filter{})), len(good)+2)
}

func TestSubmitThatIsGivenUpInTheQueueIsNeverSent(t *testing.T) {
	t.Parallel()
	s := newSpace(t, numbered)
	c := s.heldClient()
	impatient, giveUp := context.WithCancel(s.ctx)
	dropped, kept := submitAside(impatient, c.Client, number(1)), submitAside(s.ctx, c.Client, number(2))
	s.awaitQueued(c, 2)
	giveUp()
	equal(t, "the error", receive(s, dropped).err, context.Canceled)
	c.release()
	s.check(receive(s, kept).err)
	equal(t, "runs", len(s.list(gridjob.Filter{})), 2)
}

func TestMergedSubmitsNeverOutgrowARequest(t *testing.T) {
	t.Parallel()
	s := newSpace(t, numbered+"\n---\nname: large\nhandler: large")
	c := s.heldClient()
	large := gridjob.Request{Job: "large", Params: map[string]string{"text": strings.Repeat("x", limit.Params-100)}}
	var outcomes []<-chan submitted
	for range limit.Request/limit.Params + 1 {
		outcomes = append(outcomes, submitAside(s.ctx, c.Client, large))
	}
	s.awaitQueued(c, len(outcomes))
	c.release()
	for _, outcome := range outcomes {
		s.check(receive(s, outcome).err)
	}
}

func TestConcurrentSubmitsWithOneKeyGiveOneRun(t *testing.T) {
	t.Parallel()
	s := newSpace(t, task)
	clients := []*gridjob.Client{s.Client, s.client(gridjob.Config{})}
	var outcomes []<-chan submitted
	for i := range 20 {
		outcomes = append(outcomes, submitAside(s.ctx, clients[i%2], gridjob.Request{Job: "task", IdempotencyKey: "k"}))
	}
	ids := map[string]bool{}
	for _, outcome := range outcomes {
		got := receive(s, outcome)
		s.check(got.err)
		ids[got.run.ID] = true
	}
	equal(t, "different ids", len(ids), 1)
	equal(t, "runs", len(s.list(gridjob.Filter{})), 1)
}

func TestLostAnswerStartsNothingTwice(t *testing.T) {
	t.Parallel()
	for name, submit := range map[string]func(context.Context, *gridjob.Client) ([]*gridjob.Run, error){
		"Submit": func(ctx context.Context, c *gridjob.Client) ([]*gridjob.Run, error) {
			r, err := c.Submit(ctx, number(1))
			return []*gridjob.Run{r}, err
		},
		"SubmitBatch": func(ctx context.Context, c *gridjob.Client) ([]*gridjob.Run, error) {
			return c.SubmitBatch(ctx, []gridjob.Request{number(1), number(1), number(2)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, numbered)
			s.handle(gridjob.WorkerConfig{}, succeed)
			distant, network := s.distantClient()
			network.HoldAnswers()
			var answered []*gridjob.Run
			done := make(chan error, 1)
			go func() {
				var err error
				answered, err = submit(s.ctx, distant)
				done <- err
			}()
			// The repeat comes after the run has left the server's memory.
			s.await("a run to succeed", func() bool { return len(s.list(gridjob.Filter{States: []gridjob.State{gridjob.Succeeded}})) > 0 })
			network.Cut()
			network.Restore()
			s.check(receive(s, done))

			stored := s.list(gridjob.Filter{})
			slices.Reverse(stored)
			if !slices.EqualFunc(answered, stored, func(a, b *gridjob.Run) bool { return a.ID == b.ID }) {
				t.Errorf("the answer has %d runs, which are not the %d stored", len(answered), len(stored))
			}
		})
	}
}

func TestBatchIsAllOrNone(t *testing.T) {
	t.Parallel()
	s := newSpace(t, numbered)
	for message, requests := range map[string][]gridjob.Request{
		"runs[1]":        {number(1), number("x")},
		"requests[1]":    {number(1), number(make(chan int))},
		"limit of 10000": slices.Repeat([]gridjob.Request{number(1)}, limit.Batch+1),
		"the request":    slices.Repeat([]gridjob.Request{number(strings.Repeat("x", limit.Params-100))}, limit.Request/limit.Params+1),
	} {
		runs, err := s.SubmitBatch(s.ctx, requests)
		isOnly(t, err, gridjob.ErrInvalid, message)
		equal(t, "runs beside the error", len(runs), 0)
	}
	_, err := s.SubmitBatch(s.ctx, nil)
	s.check(err)
	equal(t, "runs", len(s.list(gridjob.Filter{})), 0)
}
