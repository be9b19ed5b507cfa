// Command sdk counts the words of each of its arguments in a run of its own.
// It defines the job, works on it and submits the runs. With a server running:
//
//	go run ./examples/sdk "one two three" "four five"
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/gridjob/gridjob"
)

const jobFile = `
name: count-words
handler: count-words
params:
  text: {type: string}
retry: 3
timeout: 1m
`

type params struct {
	Text string `json:"text"`
}

type outputs struct {
	Words int `json:"words"`
}

func countWords(_ context.Context, a *gridjob.Attempt, p params) (outputs, error) {
	fmt.Fprintf(a.Log, "reading %d bytes\n", len(p.Text))
	words := len(strings.Fields(p.Text))
	if words == 0 {
		return outputs{}, gridjob.Permanent(errors.New("there are no words"))
	}
	return outputs{Words: words}, nil
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: sdk TEXT...")
	}
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(texts []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	client, err := gridjob.NewClient(gridjob.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Apply(ctx, jobFile); err != nil {
		return err
	}

	worker := gridjob.NewWorker(client, gridjob.WorkerConfig{})
	gridjob.HandleWithOutputs(worker, "count-words", countWords)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return worker.Run(ctx) })
	group.Go(func() error {
		defer stop()
		for _, text := range texts {
			if err := count(ctx, client, text); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func count(ctx context.Context, client *gridjob.Client, text string) error {
	r, err := client.Submit(ctx, gridjob.Request{Job: "count-words", Params: params{Text: text}})
	if err != nil {
		return err
	}
	if r, err = client.Wait(ctx, r.ID); err != nil {
		return err
	}
	if r.State != gridjob.Succeeded {
		fmt.Printf("%q %s: %s\n", text, r.State, r.Reason)
		return nil
	}
	var counted outputs
	if err := r.DecodeOutputs(&counted); err != nil {
		return err
	}
	fmt.Printf("%q has %d words\n", text, counted.Words)
	return nil
}
