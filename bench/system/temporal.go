package system

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/testbed"
)

// Temporal is Temporal's development server, on SQLite, which is not how it runs
// in production. A job is an activity, and each call starts one workflow, which
// costs far more.
var Temporal = &System{
	Name: "temporal", Peer: true, Modes: []Mode{Bulk, Single, Latency, Chain, Process, Start},
	Most:  map[Mode]int{Bulk: 1000, Single: 200, Latency: 60, Process: 500},
	Needs: []func() error{onPath("temporal", "micromamba create -p DIR -c conda-forge temporalio-cli")},
	Serve: serveTemporal, Connect: connectTemporal,
}

// temporalSettings give the task queue one partition, and lift the rate limits.
var temporalSettings = []string{
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
	"frontend.rps=100000", "frontend.namespaceRPS=100000", "frontend.namespaceRPS.visibility=100000", "history.rps=100000", "matching.rps=100000",
	"frontend.persistenceMaxQPS=100000", "history.persistenceMaxQPS=100000", "matching.persistenceMaxQPS=100000",
	"history.transferProcessorMaxPollRPS=10000", "history.visibilityProcessorMaxPollRPS=10000",
	"system.enableEagerWorkflowStart=true", "system.enableActivityEagerExecution=true",
	"frontend.enableServerVersionCheck=false", // it would call out
}

func serveTemporal(ctx context.Context, s *Stage) error {
	address, port, err := s.reservePort()
	if err != nil {
		return err
	}
	args := []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", "temporal.db"}
	for _, pragma := range sqlitePragmas {
		args = append(args, "--sqlite-pragma", pragma)
	}
	for _, setting := range temporalSettings {
		args = append(args, "--dynamic-config-value", setting)
	}
	launched := time.Now()
	server, err := s.Bed.Start(testbed.Options{Program: "temporal", Args: args})
	if err != nil {
		return err
	}
	if err := server.AwaitOutput(ctx, ":"+port); err != nil {
		return err
	}
	s.ReadyIn, s.Address, s.Servers = time.Since(launched), address, []testbed.PID{server.PID()}
	_, banner, _ := strings.Cut(server.Stdout(), "Server")
	s.Versions["Temporal"] = versionPattern.FindString(banner)
	s.noteModule("Temporal SDK", "go.temporal.io/sdk")
	return nil
}

const temporalTaskQueue = "bench"

type temporalQueue struct {
	load.Driver
	client    client.Client
	workflows atomic.Int64
}

func connectTemporal(ctx context.Context, site *Site) (_ Client, err error) {
	q := new(temporalQueue)
	q.Queue = q
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if q.client, err = client.DialContext(ctx, client.Options{HostPort: site.Address, Logger: log.NewStructuredLogger(logger)}); err != nil {
		return nil, err
	}
	w := worker.New(q.client, temporalTaskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize: site.Slots, MaxConcurrentWorkflowTaskPollers: 8, MaxConcurrentActivityTaskPollers: 8,
	})
	w.RegisterWorkflow(q.activities)
	w.RegisterActivity(q.Do)
	return &q.Driver, w.Start()
}

// activities is the workflow: n jobs from a first, in turn or all at once.
func (q *temporalQueue) activities(ctx workflow.Context, first, n int, inTurn bool) (err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: testbed.Patience, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	var going []workflow.Future
	for i := range n {
		going = append(going, workflow.ExecuteActivity(ctx, q.Do, load.NewJob(first+i)))
		if inTurn || i == n-1 {
			for _, activity := range going {
				err = errors.Join(err, activity.Get(ctx, nil))
			}
			going = nil
		}
	}
	return err
}

func (q *temporalQueue) Store(ctx context.Context, of load.Load, jobs []load.Job) error {
	first, n, inTurn := jobs[0].N, len(jobs), of.Work == load.Chain
	if inTurn {
		n = of.Jobs
	}
	q.workflows.Add(1)
	options := client.StartWorkflowOptions{ID: strconv.Itoa(first), TaskQueue: temporalTaskQueue, EnableEagerStart: true}
	_, err := q.client.ExecuteWorkflow(ctx, options, q.activities, first, n, inTurn)
	return err
}

func (q *temporalQueue) count(ctx context.Context, query string) (int, error) {
	found, err := q.client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	return int(found.GetCount()), err
}

func (q *temporalQueue) Settle(ctx context.Context, _ int) error {
	return testbed.Await(ctx, "Temporal to store its results", func() (bool, error) {
		ended, err := q.count(ctx, "ExecutionStatus != 'Running'")
		return ended >= int(q.workflows.Load()), err
	})
}

func (q *temporalQueue) Audit(ctx context.Context, _ int) error {
	all, allErr := q.count(ctx, "")
	completed, err := q.count(ctx, "ExecutionStatus = 'Completed'")
	return cmp.Or(allErr, err, tally(int(q.workflows.Load()), all, completed))
}
