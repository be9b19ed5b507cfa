package system

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/testbed"
)

// triggererName is the name of the triggerer that Setup.Triggerer starts.
const triggererName = "bench-triggerer"

// Stuck is a job whose runs are taken and never end. Their param n numbers them.
type Stuck string

// The ways to be stuck.
const (
	// NoWorker runs ask for a tag that no worker has.
	NoWorker Stuck = "handler: idle\ntag_filter: {role: none}"
	// OverLimit runs have a rate key for every two, whose second waits for the next day.
	OverLimit Stuck = "handler: idle\nrate: {limit: 1, per: 24h, key: '${{ params.n / 2 }}'}"
	// Timed runs wait for a day.
	Timed Stuck = "wait: {duration: 24h}"
)

// OnFile runs each wait for a file of their own, which never comes.
func OnFile(dir string) Stuck {
	return Stuck(fmt.Sprintf("wait: {file: '%s'}", filepath.Join(dir, "never", "${{ params.n }}")))
}

// applyAside applies a job that only loads the server. From then on Settle and Audit look at noop alone.
func (g *GridJob) applyAside(ctx context.Context, name, fields string) error {
	g.only = string(load.Noop)
	return g.sdk.Apply(ctx, fmt.Sprintf("name: %s\n%s\n", name, fields))
}

// Pile submits n runs that will not end, and returns once none of them holds a slot.
func (g *GridJob) Pile(ctx context.Context, name string, kind Stuck, n int) error {
	if err := g.applyAside(ctx, name, "params: {n: {type: integer}}\n"+string(kind)); err != nil {
		return err
	}
	type params struct {
		N int `json:"n"`
	}
	for from := 0; from < n; from += limit.Batch {
		requests := make([]gridjob.Request, min(limit.Batch, n-from))
		for i := range requests {
			requests[i] = gridjob.Request{Job: name, Params: params{from + i}}
		}
		if _, err := g.sdk.SubmitBatch(ctx, requests); err != nil {
			return err
		}
	}
	return g.awaitHolding(ctx, gridJobWorker, 0)
}

// AwaitWaits returns once the triggerer has been given n waits.
func (g *GridJob) AwaitWaits(ctx context.Context, n int) error {
	return g.awaitHolding(ctx, triggererName, n)
}

func (g *GridJob) awaitHolding(ctx context.Context, name string, n int) error {
	return testbed.Await(ctx, fmt.Sprintf("%s to hold %d runs", name, n), func() (bool, error) {
		w, err := g.API.Workers.GetWorker(ctx, &pb.WorkerRequest{Name: name})
		return int(w.GetRunning()) == n, err
	})
}

// FanOut runs one job over n items, and returns how long that took. It calls meanwhile as it submits the job.
func (g *GridJob) FanOut(ctx context.Context, n int, meanwhile func() error) (time.Duration, error) {
	if err := g.applyAside(ctx, "fan", "params: {ids: {type: array}}\nhandler: idle\nfor_each: ${{ params.ids }}"); err != nil {
		return 0, err
	}
	var params struct {
		IDs []int `json:"ids"`
	}
	for i := range n {
		params.IDs = append(params.IDs, i)
	}
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	var beside errgroup.Group
	beside.Go(meanwhile)
	began := time.Now()
	parent, err := g.sdk.Submit(ctx, gridjob.Request{Job: "fan", Params: params})
	if err == nil {
		parent, err = g.sdk.Wait(ctx, parent.ID)
	}
	took := time.Since(began)
	if err == nil && (parent.State != gridjob.Succeeded || parent.Progress.Succeeded != n) {
		err = fmt.Errorf("a fan-out of %d ended %s, with %+v", n, parent.State, parent.Progress)
	}
	return took, cmp.Or(err, beside.Wait())
}

// Crowd connects workers in tag groups, and has later jobs go to each group in turn.
func (g *GridJob) Crowd(ctx context.Context, workers, groups int) error {
	var jobs []string
	for i := range groups {
		g.routes = append(g.routes, fmt.Sprint("group-", i))
		jobs = append(jobs, fmt.Sprintf("{name: %s, handler: noop, tag_filter: {group: %[1]s}}\n", g.routes[i]))
	}
	for i := range workers {
		g.work(ctx, gridjob.WorkerConfig{
			Name: fmt.Sprint("crowd-", i), Slots: crowdSlots, Tags: map[string]string{"group": g.routes[i%groups]},
		})
	}
	err := testbed.Await(ctx, "the workers to connect", func() (bool, error) {
		all, err := g.API.Workers.ListWorkers(ctx, &pb.ListWorkersRequest{})
		return len(all.GetWorkers()) > workers, err
	})
	return cmp.Or(err, g.sdk.Apply(ctx, strings.Join(jobs, "---\n")))
}

const crowdSlots = 8

func (g *GridJob) jobFor(work load.Work, n int) string {
	if g.routes == nil {
		return string(work)
	}
	return g.routes[n%len(g.routes)]
}
