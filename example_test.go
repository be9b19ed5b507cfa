package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/gridjob/gridjob"
)

// One program can define a job, work on it and start it. They can as well be three.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	client, err := gridjob.NewClient(gridjob.Config{}) // reads GRIDJOB_URL and GRIDJOB_TOKEN
	if err != nil {
		log.Fatal(err)
	}
	if err := client.Apply(ctx, "name: greet\nhandler: greet"); err != nil {
		log.Fatal(err)
	}

	type Greeting struct{ Name string }
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "greet", func(_ context.Context, _ *gridjob.Attempt, g Greeting) error {
		fmt.Println("Hello,", g.Name)
		return nil
	})
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()

	run, err := client.Submit(ctx, gridjob.Request{Job: "greet", Params: Greeting{Name: "Ada"}})
	if err != nil {
		log.Fatal(err)
	}
	if run, err = client.Wait(ctx, run.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.State)

	stop()
	if err := <-stopped; err != nil {
		log.Fatal(err)
	}
	// Output:
	// Hello, Ada
	// succeeded
}

func ExampleClient_Apply() {
	ctx, client := context.Background(), must(gridjob.NewClient(gridjob.Config{}))
	err := client.Apply(ctx, `
name: digest
schedule: {cron: "0 8 * * MON", zone: Europe/Berlin}
handler: digest
`)
	fmt.Println(err)

	err = client.Apply(ctx, "name: digest\nhandler: digest\nretyr: 3")
	fmt.Println(errors.Is(err, gridjob.ErrInvalid))
	// Output:
	// <nil>
	// true
}

func ExampleClient_Submit_idempotencyKey() {
	ctx, client := context.Background(), clientWith("name: invoice\nhandler: invoice")
	request := gridjob.Request{Job: "invoice", Params: map[string]int{"order": 7}, IdempotencyKey: "order-7"}
	first := must(client.Submit(ctx, request))
	again := must(client.Submit(ctx, request))
	fmt.Println("the same run:", again.ID == first.ID)

	request.Params = map[string]int{"order": 8}
	_, err := client.Submit(ctx, request)
	fmt.Println("a conflict:", errors.Is(err, gridjob.ErrConflict))
	// Output:
	// the same run: true
	// a conflict: true
}

func ExampleClient_Submit_later() {
	ctx, client := context.Background(), clientWith("name: remind\nhandler: remind")
	run := must(client.Submit(ctx, gridjob.Request{Job: "remind", StartAt: time.Date(2100, 1, 1, 9, 0, 0, 0, time.UTC)}))
	fmt.Printf("%s: %s\n", run.State, run.Reason)
	// Output: pending: starts at 2100-01-01T09:00:00Z
}

func ExampleClient_SubmitBatch() {
	ctx, client := context.Background(), clientWith("name: thumbnail\nhandler: thumbnail\nparams: {width: {type: integer}}")
	width := func(w any) gridjob.Request {
		return gridjob.Request{Job: "thumbnail", Params: map[string]any{"width": w}}
	}
	runs, err := client.SubmitBatch(ctx, []gridjob.Request{width(64), width("wide")})
	fmt.Println(len(runs), errors.Is(err, gridjob.ErrInvalid))

	runs, err = client.SubmitBatch(ctx, []gridjob.Request{width(64), width(128)})
	fmt.Println(len(runs), err)
	// Output:
	// 0 true
	// 2 <nil>
}

func ExampleClient_Runs() {
	ctx, client := context.Background(), clientWith("name: export\nhandler: export")
	for day := range 3 {
		must(client.Submit(ctx, gridjob.Request{Job: "export", Params: map[string]int{"day": day}}))
	}
	for run, err := range client.Runs(ctx, gridjob.Filter{Job: "export", States: []gridjob.State{gridjob.Pending}}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", run.Params)
	}
	// Output:
	// {"day":2}
	// {"day":1}
	// {"day":0}
}

func ExampleClient_Cancel() {
	ctx, client := context.Background(), clientWith("name: archive\nhandler: archive")
	run := must(client.Submit(ctx, gridjob.Request{Job: "archive"}))
	fmt.Println(must(client.Pause(ctx, run.ID)).State)
	fmt.Println(must(client.Resume(ctx, run.ID)).State)
	fmt.Println(must(client.Cancel(ctx, run.ID)).State)
	// Output:
	// paused
	// pending
	// cancelled
}

// The client works with any job, not only with handlers.
func ExampleClient_CopyLog() {
	ctx, client := context.Background(), clientWith("name: echo\nexec: [echo, from a process]")
	run := must(client.Submit(ctx, gridjob.Request{Job: "echo"}))
	if err := client.CopyLog(ctx, os.Stdout, run.ID, gridjob.LogOptions{Follow: true}); err != nil {
		log.Fatal(err)
	}
	// Output: from a process
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// clientWith returns a client, once it has applied a job file.
func clientWith(jobFile string) *gridjob.Client {
	client := must(gridjob.NewClient(gridjob.Config{}))
	if err := client.Apply(context.Background(), jobFile); err != nil {
		log.Fatal(err)
	}
	return client
}
