// Package load submits numbered jobs to a queue, times them, and checks that
// each one starts exactly once.
package load

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Work is what a job does.
type Work string

// The kinds of work.
const (
	Noop Work = "noop"
	// Chain is a no-op that must wait for the job before it. Only the first is submitted.
	Chain Work = "chain"
	// Process runs Program.
	Process Work = "process"
)

// Program is what a Process job runs.
const Program = "/bin/true"

// RunProgram does the work of a Process job, and captures no output.
func RunProgram() error { return exec.Command(Program).Run() }

// Load is some jobs, and the way to submit them.
type Load struct {
	Work Work `json:"work"`
	Jobs int  `json:"jobs"`
	// Batch is how many jobs one call carries.
	Batch int `json:"batch"`
	// Submitters is how many calls are made at once.
	Submitters int `json:"submitters"`
	// Gap holds call number k back until k Gaps after the first.
	Gap time.Duration `json:"gap"`
}

// One is a load of a single job.
func One(work Work) Load { return Load{Work: work, Jobs: 1, Batch: 1, Submitters: 1} }

// ParamsBytes is the size of every Job as JSON.
const ParamsBytes = 50

// Job is the params of one job.
type Job struct {
	N   int    `json:"n"`
	Pad string `json:"pad"`
}

var padding = strings.Repeat("x", ParamsBytes-len(`{"n":,"pad":""}`))

// NewJob returns job number n.
func NewJob(n int) Job { return Job{N: n, Pad: padding[len(strconv.Itoa(n)):]} }

// Trace is what happened to a load. Its times count from the first submit.
type Trace struct {
	// Submitted is when the call that carried each job began.
	Submitted []time.Duration `json:"submitted"`
	// Started is when each job's handler began.
	Started []time.Duration `json:"started"`
	// Stored is when the last result was seen to be stored.
	Stored time.Duration `json:"stored"`
}

// Rate returns jobs a second, from the first submit to the last stored result.
func (t *Trace) Rate() float64 { return float64(len(t.Started)) / t.Stored.Seconds() }

// Waits returns each job's time from submit to start.
func (t *Trace) Waits() []time.Duration {
	waits := make([]time.Duration, len(t.Started))
	for i := range waits {
		waits[i] = t.Started[i] - t.Submitted[i]
	}
	return waits
}

// Spread calls do for 0 to n-1 from some goroutines, and stops at an error.
func Spread(ctx context.Context, n, goroutines int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(n, goroutines) {
		group.Go(func() error {
			for ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= n {
					return nil
				}
				if err := do(i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}
