package gridjob

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/run"
)

// Handle registers fn for the jobs that say `handler: name`. A run's params are
// unmarshalled into P with encoding/json.
//
// An error or a panic fails the attempt, and the job's retry policy applies.
// The context ends when the run is cancelled, times out or loses its lease;
// that then decides the outcome, whatever fn returns.
func Handle[P any](w *Worker, name string, fn func(ctx context.Context, a *Attempt, params P) error) {
	register(w, name, func(ctx context.Context, a *Attempt, params P) ([]byte, error) { return nil, fn(ctx, a, params) })
}

// HandleWithOutputs is [Handle] for a function whose result becomes the run's
// outputs. encoding/json must write an O as an object.
func HandleWithOutputs[P, O any](w *Worker, name string, fn func(ctx context.Context, a *Attempt, params P) (O, error)) {
	register(w, name, func(ctx context.Context, a *Attempt, params P) ([]byte, error) {
		outputs, err := fn(ctx, a, params)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(outputs)
		if err != nil || string(encoded) == "null" {
			return nil, Permanent(err)
		}
		return encoded, nil
	})
}

func register[P any](w *Worker, name string, fn func(context.Context, *Attempt, P) ([]byte, error)) {
	w.register(name, func(ctx context.Context, given *agent.Attempt) (result agent.Result, err error) {
		a := &Attempt{
			RunID: given.Run.String(), Job: given.Job.Name, Number: int(given.Attempt), ScheduledAt: given.ScheduledAt,
			Log: given.Log, given: given,
		}
		defer func() {
			if p := recover(); p != nil {
				fmt.Fprintf(a.Log, "panic: %v\n\n%s", p, debug.Stack())
				err = fmt.Errorf("the handler panicked: %v", p)
			}
			result.Metrics = a.counted()
		}()
		var params P
		if len(given.Params) > 0 {
			if err := json.Unmarshal(given.Params, &params); err != nil {
				return result, Permanent(fmt.Errorf("the params do not fit handler %s: %w", name, err))
			}
		}
		if result.Outputs, err = fn(ctx, a, params); ctx.Err() != nil {
			return agent.Result{}, ctx.Err()
		}
		if err != nil {
			_ = err.Error() // a nil pointer in an error panics here, where that is recovered
		}
		return result, err
	})
}

// Attempt is one try of a run, as its handler sees it. Its methods are safe for concurrent use.
type Attempt struct {
	RunID string
	Job   string
	// Number is 1 for the first attempt.
	Number int
	// ScheduledAt is the due instant, the start time asked for, or the time of the submit.
	ScheduledAt time.Time
	// Log is the attempt's log, which `gridjob logs` shows.
	Log io.Writer

	given   *agent.Attempt
	mu      sync.Mutex
	metrics run.Metrics
}

// SaveCheckpoint returns once v, as JSON of up to 1 MiB, is on disk for the
// run's next attempt. It fails if this attempt has lost its lease.
func (a *Attempt) SaveCheckpoint(ctx context.Context, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return invalid(err)
	}
	return public(a.given.SaveCheckpoint(ctx, data))
}

// LoadCheckpoint unmarshals into v the last checkpoint of an earlier attempt.
// If there is none, v is left as it is.
func (a *Attempt) LoadCheckpoint(v any) error {
	if len(a.given.Checkpoint) == 0 {
		return nil
	}
	return json.Unmarshal(a.given.Checkpoint, v)
}

// Count adds n to a counter, such as rows read. The totals are stored in the run's metrics.
func (a *Attempt) Count(name string, n float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.metrics == nil {
		a.metrics = run.Metrics{}
	}
	a.metrics[name] += n
}

func (a *Attempt) counted() run.Metrics {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.metrics)
}
