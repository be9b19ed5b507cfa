package system

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/hibiken/asynq"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/testbed"
)

// Asynq is Asynq on a Redis that syncs every write.
var Asynq = &System{
	Name: "asynq", Peer: true, Modes: queueModes, Most: map[Mode]int{Bulk: 40_000},
	Needs: []func() error{onPath("redis-server", "apt-get install redis-server")},
	Serve: serveRedis, Connect: connectAsynq,
}

func serveRedis(ctx context.Context, s *Stage) error {
	address, port, err := s.reservePort()
	if err != nil {
		return err
	}
	redis, err := s.Bed.Start(testbed.Options{Program: "redis-server", Args: []string{
		"--bind", "127.0.0.1", "--port", port, "--appendonly", "yes", "--appendfsync", "always", "--save", "",
	}})
	if err != nil {
		return err
	}
	s.Address = address
	s.noteModule("Asynq", "github.com/hibiken/asynq")
	return cmp.Or(redis.AwaitOutput(ctx, "Ready to accept connections"), s.noteProgram(ctx, "Redis", "redis-server", "--version"))
}

// asynqSubmitters is how many calls at once stand in for the batch call that Asynq lacks.
const asynqSubmitters = 64

type asynqQueue struct {
	load.Driver
	client    *asynq.Client
	inspector *asynq.Inspector
}

func connectAsynq(_ context.Context, site *Site) (Client, error) {
	redis := asynq.RedisClientOpt{Addr: site.Address, PoolSize: asynqSubmitters}
	q := &asynqQueue{client: asynq.NewClient(redis), inspector: asynq.NewInspector(redis)}
	q.Queue = q
	servers, config := 1, asynq.Config{Concurrency: site.Slots, TaskCheckInterval: time.Millisecond, LogLevel: asynq.WarnLevel}
	if site.Mode == Bulk || site.Mode == Single {
		// A server fetches one task at a time, so only many servers share a sync.
		servers, config.Concurrency, config.TaskCheckInterval = 32, 20, 20*time.Millisecond
	}
	for range servers {
		if err := asynq.NewServer(redis, config).Start(q); err != nil {
			return nil, err
		}
	}
	return &q.Driver, nil
}

func (q *asynqQueue) ProcessTask(ctx context.Context, task *asynq.Task) error {
	var job load.Job
	if err := json.Unmarshal(task.Payload(), &job); err != nil {
		return err
	}
	return q.Handle(ctx, job)
}

func (q *asynqQueue) Store(ctx context.Context, _ load.Load, jobs []load.Job) error {
	return load.Spread(ctx, len(jobs), asynqSubmitters, func(i int) error {
		payload, err := json.Marshal(jobs[i])
		if err == nil {
			_, err = q.client.EnqueueContext(ctx, asynq.NewTask("job", payload))
		}
		return err
	})
}

func (q *asynqQueue) Settle(ctx context.Context, total int) error {
	return testbed.Await(ctx, "Asynq to store its results", func() (bool, error) {
		info, err := q.inspector.GetQueueInfo("default")
		return err == nil && info.ProcessedTotal >= total, err
	})
}

// Audit reads Asynq's counters, since it deletes finished tasks.
func (q *asynqQueue) Audit(_ context.Context, total int) error {
	info, err := q.inspector.GetQueueInfo("default")
	if err != nil {
		return err
	}
	return tally(total, info.ProcessedTotal+info.Size, info.ProcessedTotal-info.FailedTotal)
}
