package gridjob_test

import (
	"context"
	"fmt"
	"time"

	"github.com/gridjob/gridjob"
)

func ExampleTrigger() {
	type Args struct{ Topic string }
	type Message struct{ Text string }
	topics := map[string]chan string{"orders": make(chan string)}
	ctx, client := context.Background(), clientWith("name: listen\nwait: {trigger: message, args: {topic: orders}}")
	triggerer := gridjob.NewTriggerer(client, gridjob.TriggererConfig{})
	gridjob.Trigger(triggerer, "message", func(ctx context.Context, _ *gridjob.Attempt, args Args) (Message, error) {
		select {
		case text := <-topics[args.Topic]:
			return Message{text}, nil
		case <-ctx.Done():
			return Message{}, ctx.Err()
		}
	})
	defer keepRunning(triggerer.Run)()

	run := must(client.Submit(ctx, gridjob.Request{Job: "listen"}))
	topics["orders"] <- "two teas"
	fmt.Println(string(must(client.Wait(ctx, run.ID)).Outputs))
	// Output: {"Text":"two teas"}
}

func ExamplePoll() {
	type Rows struct{ Rows int }
	ctx, client := context.Background(), clientWith("name: filled\nwait: {trigger: rows, args: {rows: 300}}")
	triggerer, loaded := gridjob.NewTriggerer(client, gridjob.TriggererConfig{}), 0
	gridjob.Poll(triggerer, "rows", 10*time.Millisecond, func(_ context.Context, _ *gridjob.Attempt, least Rows) (Rows, error) {
		if loaded += 128; loaded < least.Rows {
			return Rows{}, gridjob.ErrNotYet
		}
		return Rows{loaded}, nil
	})
	defer keepRunning(triggerer.Run)()

	run := must(client.Submit(ctx, gridjob.Request{Job: "filled"}))
	fmt.Println(string(must(client.Wait(ctx, run.ID)).Outputs))
	// Output: {"Rows":384}
}

// An event that repeats an id starts nothing.
func ExampleWatch() {
	type Release struct {
		Version string `json:"version"`
	}
	client := clientWith(`
name: upgrade
handler: upgrade
triggers: [{trigger: releases, params: {version: "${{ event.version }}"}}]`)
	triggerer, emitted := gridjob.NewTriggerer(client, gridjob.TriggererConfig{}), make(chan struct{})
	gridjob.Watch(triggerer, "releases", func(ctx context.Context, _ *gridjob.Attempt, _ struct{}, emit gridjob.Emit[Release]) error {
		for _, version := range []string{"1.0", "1.1", "1.0"} {
			if err := emit(version, Release{version}); err != nil {
				return err
			}
		}
		close(emitted)
		<-ctx.Done()
		return nil
	})
	defer keepRunning(triggerer.Run)()

	<-emitted
	for run, err := range client.Runs(context.Background(), gridjob.Filter{Job: "upgrade"}) {
		fmt.Println(string(run.Params), err)
	}
	// Output:
	// {"version":"1.1"} <nil>
	// {"version":"1.0"} <nil>
}

func ExampleOnFinish() {
	client := clientWith("name: nap\nwait: 1h\ntimeout: 10ms\non_finish: page")
	triggerer, pages := gridjob.NewTriggerer(client, gridjob.TriggererConfig{}), make(chan string)
	gridjob.OnFinish(triggerer, "page", func(_ context.Context, _ *gridjob.Attempt, ended gridjob.EndEvent) error {
		pages <- fmt.Sprint(ended.Job, " has ", ended.State)
		return nil
	})
	defer keepRunning(triggerer.Run)()

	must(client.Submit(context.Background(), gridjob.Request{Job: "nap"}))
	fmt.Println(<-pages)
	// Output: nap has timed_out
}
