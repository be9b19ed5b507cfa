package gridjob_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gridjob/gridjob"
)

// A handler that defers holds no slot while it waits, and is then called again from its start.
func ExampleDefer() {
	client := clientWith("name: export\nhandler: export")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "export", func(ctx context.Context, a *gridjob.Attempt, _ struct{}) error {
		ticket := "T-17"
		if !a.Resumed() {
			fmt.Println("ordered", ticket)
			if err := a.SaveCheckpoint(ctx, ticket); err != nil {
				return err
			}
			return gridjob.Defer(gridjob.Wait{Duration: 10 * time.Millisecond})
		}
		var saved string
		err := a.LoadCheckpoint(&saved)
		fmt.Println("collected", saved)
		return err
	})

	runOnce(client, worker, gridjob.Request{Job: "export"})
	// Output:
	// ordered T-17
	// collected T-17
}

func ExampleAttempt_Item() {
	type Square struct{ N int }
	client := clientWith("name: squares\nhandler: square\nfor_each: [2, 3]\nmax_parallel: 1")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.HandleWithOutputs(worker, "square", func(_ context.Context, a *gridjob.Attempt, _ struct{}) (Square, error) {
		var n int
		err := a.Item(&n)
		fmt.Printf("%s is %d, item %d of %d\n", a.Step, n, a.ShardIndex, a.ShardCount)
		return Square{n * n}, err
	})

	var squares []Square
	if err := runOnce(client, worker, gridjob.Request{Job: "squares"}).DecodeOutputs(&squares); err != nil {
		log.Fatal(err)
	}
	fmt.Println(squares)
	// Output:
	// [0] is 2, item 0 of 2
	// [1] is 3, item 1 of 2
	// [{4} {9}]
}

func ExampleClient_Signal() {
	ctx, client := context.Background(), clientWith("name: order\nwait: {signal: paid}")
	run := must(client.Submit(ctx, gridjob.Request{Job: "order"}))

	must(client.Signal(ctx, run.ID, "paid", map[string]any{"cents": 1250}))
	fmt.Println(string(must(client.Wait(ctx, run.ID)).Outputs))
	// Output: {"cents":1250}
}

func ExampleClient_Approve() {
	ctx, client := context.Background(), clientWith("name: release\nwait: {approval: Ship it}")
	good, bad := must(client.Submit(ctx, gridjob.Request{Job: "release"})), must(client.Submit(ctx, gridjob.Request{Job: "release"}))

	must(client.Approve(ctx, good.ID, "looks right"))
	must(client.Reject(ctx, bad.ID, "not on a Friday"))
	fmt.Println(must(client.Wait(ctx, good.ID)).State)
	fmt.Println(must(client.Wait(ctx, bad.ID)).Reason)
	// Output:
	// succeeded
	// rejected by admin: not on a Friday
}

func ExampleClient_Retry() {
	ctx, client := context.Background(), clientWith("name: etl\nsteps: {extract: {handler: etl}, load: {handler: etl, needs: [extract]}}")
	worker, broken := gridjob.NewWorker(client, gridjob.WorkerConfig{}), true
	gridjob.Handle(worker, "etl", func(_ context.Context, a *gridjob.Attempt, _ struct{}) error {
		if fmt.Println(a.Step); a.Step == "load" && broken {
			broken = false
			return errors.New("the warehouse is down")
		}
		return nil
	})
	defer keepRunning(worker.Run)()
	failed := must(client.Wait(ctx, must(client.Submit(ctx, gridjob.Request{Job: "etl"})).ID))

	again := must(client.Retry(ctx, failed.ID, gridjob.RetryOptions{}))
	fmt.Println(failed.State, "and then", must(client.Wait(ctx, again.ID)).State)
	// Output:
	// extract
	// load
	// load
	// failed and then succeeded
}

func ExampleClient_Mark() {
	ctx, client := context.Background(), clientWith("name: rollout\nsteps: {soak: {wait: 24h}}")
	run := must(client.Submit(ctx, gridjob.Request{Job: "rollout"}))

	must(client.Mark(ctx, run.ID+"/soak", gridjob.Succeeded))
	fmt.Printf("%+v\n", must(client.Wait(ctx, run.ID)).Progress)
	for step, err := range client.Runs(ctx, gridjob.Filter{Parent: run.ID}) {
		fmt.Println(step.Path, step.Kind, step.State, step.ParentID == run.ID, err)
	}
	// Output:
	// {Total:1 Unfinished:0 Succeeded:1 Skipped:0 Failed:0}
	// soak wait succeeded true <nil>
}

func ExampleClient_Backfill() {
	ctx, client := context.Background(), clientWith("name: yearly\nhandler: yearly\nschedule: '0 0 1 1 *'")
	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.Handle(worker, "yearly", func(_ context.Context, a *gridjob.Attempt, _ struct{}) error {
		fmt.Println(a.ScheduledAt.Year())
		return nil
	})

	from := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	parent, instants, err := client.Backfill(ctx, gridjob.BackfillRequest{Job: "yearly", From: from, To: from.AddDate(2, 0, 0)})
	if err != nil {
		log.Fatal(err)
	}
	defer keepRunning(worker.Run)()
	fmt.Println(len(instants), must(client.Wait(ctx, parent.ID)).State)
	// Output:
	// 2020
	// 2021
	// 2 succeeded
}

// keepRunning starts a worker or a triggerer, and returns a function that drains it.
func keepRunning(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := run(ctx); err != nil {
			log.Fatal(err)
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
