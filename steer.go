package gridjob

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/wire"
)

// Signal ends every wait for the named signal in a run's tree, also one that has
// not begun yet. The name may be empty if the tree waits for only one. The
// payload becomes the wait's event; it is nil, or any value that encoding/json
// writes as an object. An integer in it beyond 2^53 arrives as a string.
func (c *Client) Signal(ctx context.Context, id, name string, payload any) (*Run, error) {
	fields, err := structOf("payload", payload)
	if err != nil {
		return nil, err
	}
	return answer(c.conn.Runs.SignalRun(ctx, &pb.SignalRunRequest{Namespace: c.namespace, Id: id, Name: name, Payload: fields, RequestId: requestID()}))
}

// Approve grants the approval that a run, or one of its children, waits for.
func (c *Client) Approve(ctx context.Context, id, comment string) (*Run, error) {
	return c.decide(ctx, id, "approve", comment)
}

// Reject refuses the approval that a run, or one of its children, waits for. That wait fails.
func (c *Client) Reject(ctx context.Context, id, comment string) (*Run, error) {
	return c.decide(ctx, id, "reject", comment)
}

func (c *Client) decide(ctx context.Context, id, decision, comment string) (*Run, error) {
	return answer(c.conn.Runs.DecideRun(ctx, &pb.DecideRunRequest{Namespace: c.namespace, Id: id, Decision: decision, Comment: comment, RequestId: requestID()}))
}

// RetryOptions say what a retry redoes. The zero value redoes what did not succeed, and all below it.
type RetryOptions struct {
	// From names a step to redo, with all below it, even if they succeeded.
	From string
	// Latest uses the job as it is now, not the version that the run had.
	Latest bool
}

// Retry starts a new run with a finished one's params and scheduled time, and returns the new one.
func (c *Client) Retry(ctx context.Context, id string, options RetryOptions) (*Run, error) {
	return answer(c.conn.Runs.RetryRun(ctx, &pb.RetryRunRequest{
		Namespace: c.namespace, Id: id, From: options.From, Latest: options.Latest, RequestId: requestID(),
	}))
}

// Mark overrides a step or an item, such as "RUN/step", as [Succeeded] or
// [Skipped]. It is stopped if it is running.
func (c *Client) Mark(ctx context.Context, id string, state State) (*Run, error) {
	return answer(c.conn.Runs.MarkRun(ctx, &pb.MarkRunRequest{Namespace: c.namespace, Id: id, State: string(state)}))
}

// BackfillRequest asks for a run of a job at each instant of its schedule in a range.
type BackfillRequest struct {
	Job string
	// To is exclusive.
	From, To time.Time
	// MaxParallel defaults to 1. Unless the job's overlap is allow, its runs still go one at a time.
	MaxParallel int
	// Params are those of every run, as in a [Request].
	Params any
	// DryRun only lists the instants.
	DryRun bool
}

// Backfill starts the runs under one parent, and returns that and their instants.
// In a dry run the parent is nil.
func (c *Client) Backfill(ctx context.Context, r BackfillRequest) (parent *Run, instants []time.Time, err error) {
	params, err := structOf("params", r.Params)
	if err != nil {
		return nil, nil, err
	}
	response, err := c.conn.Runs.BackfillJob(ctx, &pb.BackfillJobRequest{
		Namespace: c.namespace, Name: r.Job, From: r.From.UTC().Format(time.RFC3339Nano), To: r.To.UTC().Format(time.RFC3339Nano),
		MaxParallel: int32(min(r.MaxParallel, limit.Backfill)), Params: params, DryRun: r.DryRun, RequestId: requestID(),
	})
	if m := response.GetRun(); m != nil {
		parent = readRun(m)
	}
	return parent, wire.Map(response.GetInstants(), wire.FromTimestamp), public(err)
}

// structOf converts nil, or a value that encoding/json writes as an object.
func structOf(what string, v any) (*structpb.Struct, error) {
	text, err := json.Marshal(v)
	switch {
	case err != nil:
		return nil, invalid(fmt.Errorf("%s: %w", what, err))
	case string(text) == "null":
		return nil, nil
	case text[0] != '{':
		return nil, invalid(fmt.Errorf("the %s must be a JSON object", what))
	}
	return wire.Struct(text), nil
}
