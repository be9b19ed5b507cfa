package gridjob

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/version"
)

// WorkerConfig describes a worker. The zero value is ready to use.
type WorkerConfig struct {
	// Name must differ from that of every connected worker. Default: the host's
	// name with a random ending.
	Name string
	// Slots is how many handlers run at once. Default 100.
	Slots int
	Tags  map[string]string
	// Queues defaults to the queue "default".
	Queues []string
	// Exclusive takes only runs whose tag_filter names one of the tags.
	Exclusive bool
	// DrainTimeout bounds how long Run waits for handlers once its context has
	// ended, before it cancels theirs. Zero means no limit.
	DrainTimeout time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Worker runs handlers for its client's namespace. Register them with [Handle]
// or [HandleWithOutputs], then call Run.
type Worker struct {
	client  *Client
	cfg     WorkerConfig
	actions map[job.Capability]agent.Action
	faults  []error
}

// NewWorker returns a worker with no handlers.
func NewWorker(client *Client, cfg WorkerConfig) *Worker {
	return &Worker{client: client, cfg: cfg, actions: map[job.Capability]agent.Action{}}
}

func (w *Worker) register(name string, action agent.Action) {
	if w.actions[job.CanHandle(name)] != nil {
		w.faults = append(w.faults, fmt.Errorf("the handler %q is registered twice", name))
	}
	w.faults = append(w.faults, job.CheckName("handler name", name))
	w.actions[job.CanHandle(name)] = action
}

// Run works until ctx ends. It then takes nothing new, and returns once the
// running handlers have returned and their results are stored.
//
// It waits for a server that is not there and reconnects by itself, so it fails
// only for a fault in the worker's settings or its token.
func (w *Worker) Run(ctx context.Context) error {
	if len(w.actions) == 0 {
		return invalid(errors.New("the worker has no handlers: call gridjob.Handle before Run"))
	}
	spec := run.WorkerSpec{
		Name: cmp.Or(w.cfg.Name, randomName()), Slots: cmp.Or(w.cfg.Slots, 100), Tags: w.cfg.Tags, Queues: w.cfg.Queues,
		Namespaces: []string{w.client.namespace}, Exclusive: w.cfg.Exclusive, Version: version.Get(),
	}
	if err := errors.Join(append(w.faults, spec.Check())...); err != nil {
		return invalid(err)
	}
	kill, killNow := context.WithCancel(context.WithoutCancel(ctx))
	defer killNow()
	if w.cfg.DrainTimeout > 0 {
		defer context.AfterFunc(ctx, func() { time.AfterFunc(w.cfg.DrainTimeout, killNow) })()
	}
	log := cmp.Or(w.cfg.Logger, slog.Default())
	return public(agent.Run(ctx, kill, agent.Config{
		Client: w.client.conn.Agent, Session: agent.NewSession(), Spec: spec, Actions: w.actions, Log: log,
		Connected: func() { log.Info("gridjob worker connected", "worker", spec.Name) },
	}))
}

func randomName() string {
	host, err := os.Hostname()
	if err != nil || job.CheckName("host name", host) != nil {
		host = "worker"
	}
	return fmt.Sprintf("%.100s-%s", host, strings.ToLower(rand.Text()[:6]))
}
