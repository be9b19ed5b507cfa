package gridjob

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// Wait is what a deferred handler waits for. Set exactly one of Duration, Until,
// Signal, File, HTTP and Trigger. The server holds the first three, and a triggerer the others.
type Wait struct {
	Duration time.Duration
	Until    time.Time
	// Signal names one that [Client.Signal] sends, whose payload is the event.
	Signal string
	// File is a path or a glob on the triggerer's machine. The event is a [FileEvent].
	File string
	// HTTP is a URL that is fetched, with Headers, until it gives a 2xx. The event is an [HTTPEvent].
	HTTP    string
	Headers map[string]string
	// Trigger names a function that a [Triggerer] registered. Args is nil, or any
	// value that encoding/json writes as an object.
	Trigger string
	Args    any

	// Every is the pause between tries: by default a second for File, and ten for HTTP.
	Every time.Duration
	// Timeout, when set, bounds the wait.
	Timeout time.Duration
}

// FileEvent is the file that ended a wait, or that started a run.
type FileEvent struct {
	Path       string    `json:"path"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at"`
}

// HTTPEvent is the response that ended a wait.
type HTTPEvent struct {
	Status int    `json:"status"`
	Body   string `json:"body"`
	// Truncated says that Body is only the first MiB or so.
	Truncated bool `json:"truncated"`
}

// Defer returns an error with which a handler gives up its slot, and spends no
// retry. When the wait is over the handler is called again from its start,
// perhaps on another worker, with [Attempt.Resumed] and [Attempt.Event] set.
// State that it will need then goes in [Attempt.SaveCheckpoint].
//
// A Wait that is not valid fails the run, as [Permanent] does.
func Defer(w Wait) error {
	wait := &job.Wait{Signal: w.Signal, File: w.File, Trigger: w.Trigger, Every: job.Duration(w.Every)}
	if w.Duration != 0 {
		wait.Duration = job.Duration(max(w.Duration, 0)).String()
	}
	if !w.Until.IsZero() {
		// A job's times are in milliseconds, and the wait must not end early.
		wait.Until = w.Until.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC().Format(time.RFC3339Nano)
	}
	if w.HTTP != "" || len(w.Headers) > 0 {
		wait.HTTP = &job.HTTP{URL: w.HTTP, Headers: w.Headers}
	}
	if err := recode(w.Args, &wait.Args); err != nil {
		return Permanent(fmt.Errorf("the handler cannot defer: the args are not a JSON object: %w", err))
	}
	return &agent.DeferError{Deferral: run.Deferral{Wait: wait, Timeout: w.Timeout}}
}

// recode copies one value into another by way of JSON.
func recode(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
