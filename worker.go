package gridjob

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gridjob/gridjob/internal/run"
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
	host
	cfg WorkerConfig
}

// NewWorker returns a worker with no handlers.
func NewWorker(client *Client, cfg WorkerConfig) *Worker {
	return &Worker{host: newHost(client), cfg: cfg}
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
		Name: w.cfg.Name, Slots: cmp.Or(w.cfg.Slots, 100), Tags: w.cfg.Tags, Queues: w.cfg.Queues, Exclusive: w.cfg.Exclusive,
	}
	return w.serve(ctx, "worker", spec, w.cfg.DrainTimeout, w.cfg.Logger)
}
