package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/gridjob/gridjob"
)

func ExampleHandleWithOutputs() {
	type Text struct{ Body string }
	type Count struct{ Words int }
	client := clientWith("name: count\nhandler: count")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.HandleWithOutputs(worker, "count", func(_ context.Context, _ *gridjob.Attempt, t Text) (Count, error) {
		return Count{Words: len(strings.Fields(t.Body))}, nil
	})

	run := runOnce(client, worker, gridjob.Request{Job: "count", Params: Text{Body: "one two three"}})
	var count Count
	if err := run.DecodeOutputs(&count); err != nil {
		log.Fatal(err)
	}
	fmt.Println(count.Words)
	// Output: 3
}

func ExamplePermanent() {
	client := clientWith("name: charge\nhandler: charge\nretry: 5")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "charge", func(context.Context, *gridjob.Attempt, struct{}) error {
		return gridjob.Permanent(errors.New("the card has expired"))
	})

	run := runOnce(client, worker, gridjob.Request{Job: "charge"})
	fmt.Printf("%s: %s\n", run.State, run.Reason)
	// Output: failed: the card has expired (permanent, so not retried)
}

func ExampleRetryAfter() {
	client := clientWith("name: sync\nhandler: sync\nretry: {max: 5, delay: 1h}")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "sync", func(_ context.Context, a *gridjob.Attempt, _ struct{}) error {
		if a.Number == 1 {
			return fmt.Errorf("rate limited: %w", gridjob.RetryAfter(10*time.Millisecond))
		}
		return nil
	})

	run := runOnce(client, worker, gridjob.Request{Job: "sync"})
	fmt.Println(run.State, "on attempt", run.Attempt)
	// Output: succeeded on attempt 2
}

func ExampleAttempt_SaveCheckpoint() {
	client := clientWith("name: import\nhandler: import\nretry: {max: 1, delay: 0s}")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "import", func(ctx context.Context, a *gridjob.Attempt, _ struct{}) error {
		page := 1
		if err := a.LoadCheckpoint(&page); err != nil {
			return err
		}
		for ; page <= 3; page++ {
			if page == 3 && a.Number == 1 {
				return errors.New("the connection broke")
			}
			fmt.Printf("attempt %d imports page %d\n", a.Number, page)
			if err := a.SaveCheckpoint(ctx, page+1); err != nil {
				return err
			}
		}
		return nil
	})

	runOnce(client, worker, gridjob.Request{Job: "import"})
	// Output:
	// attempt 1 imports page 1
	// attempt 1 imports page 2
	// attempt 2 imports page 3
}

func ExampleAttempt_Count() {
	client := clientWith("name: copy\nhandler: copy")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "copy", func(_ context.Context, a *gridjob.Attempt, _ struct{}) error {
		a.Count("rows", 100)
		a.Count("rows", 20)
		return nil
	})

	fmt.Println(runOnce(client, worker, gridjob.Request{Job: "copy"}).Metrics)
	// Output: map[rows:120]
}

// Tags and queues decide which runs a worker is given.
func ExampleWorkerConfig() {
	client := clientWith("name: render\nhandler: render\nqueue: video\ntag_filter: {gpu: large}")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{
		Name:   "renderer-1",
		Slots:  2,
		Queues: []string{"video"},
		Tags:   map[string]string{"gpu": "large"},
	})
	gridjob.Handle(worker, "render", func(context.Context, *gridjob.Attempt, struct{}) error { return nil })

	fmt.Println(runOnce(client, worker, gridjob.Request{Job: "render"}).Worker)
	// Output: renderer-1
}

// The end of Run's context, usually from signal.NotifyContext, lets running handlers finish.
func ExampleWorker_Run() {
	client := clientWith("name: flush\nhandler: flush")
	run := must(client.Submit(context.Background(), gridjob.Request{Job: "flush"}))

	ctx, shutDown := context.WithCancel(context.Background())
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{DrainTimeout: time.Minute})
	gridjob.Handle(worker, "flush", func(ctx context.Context, _ *gridjob.Attempt, _ struct{}) error {
		shutDown() // as if SIGTERM came now
		return ctx.Err()
	})
	if err := worker.Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(must(client.Get(context.Background(), run.ID)).State)
	// Output: succeeded
}

// runOnce submits a run, and keeps the worker going until it has ended.
func runOnce(client *gridjob.Client, worker *gridjob.Worker, request gridjob.Request) *gridjob.Run {
	defer keepRunning(worker.Run)()
	ctx := context.Background()
	return must(client.Wait(ctx, must(client.Submit(ctx, request)).ID))
}
