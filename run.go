package gridjob

import (
	"encoding/json"
	"time"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/wire"
)

// State is where a run stands.
type State string

// The states of a run.
const (
	Pending    State = "pending"
	Dispatched State = "dispatched"
	Running    State = "running"
	Deferred   State = "deferred"
	Paused     State = "paused"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
	TimedOut   State = "timed_out"
	Cancelled  State = "cancelled"
	Skipped    State = "skipped"
)

// Final reports whether the run has ended.
func (s State) Final() bool {
	state, err := run.ParseState(string(s))
	return err == nil && state.Final()
}

// Kind is what a run does.
type Kind string

// The kinds of run. Those from KindSteps to KindBackfill are parents.
const (
	KindTask      Kind = "task"
	KindWait      Kind = "wait"
	KindSteps     Kind = "steps"
	KindForEach   Kind = "for_each"
	KindShards    Kind = "shards"
	KindBroadcast Kind = "broadcast"
	KindJob       Kind = "job"
	KindBackfill  Kind = "backfill"
	KindWatcher   Kind = "watcher"
	KindCallback  Kind = "callback"
)

// Progress counts a parent's children. Those that are in Total alone have not begun.
type Progress struct {
	Total, Unfinished, Succeeded, Skipped int
	// Failed also counts those that timed out, were cancelled, or were skipped because of a failure.
	Failed int
}

// Run is one execution of a job, as it stood when it was read.
type Run struct {
	ID         string
	Job        string
	JobVersion int
	Kind       Kind
	// ParentID and Path are a child's: its parent, and its name from the top of its tree, as in "convert[3]".
	ParentID, Path string
	// Progress is a parent's.
	Progress Progress
	State    State
	// Reason says why the run is in its state.
	Reason string
	// Worker, Attempt, ExitCode and StartedAt are of the latest attempt.
	Worker  string
	Attempt int
	// ExitCode is nil unless a process has ended.
	ExitCode  *int
	CreatedBy string

	// A time that has not come is zero.
	CreatedAt, ScheduledAt, StartedAt, FinishedAt time.Time

	// Params and Outputs are JSON objects, or empty; the outputs of a fan-out are a
	// list. A submit's answer leaves them out.
	Params, Outputs json.RawMessage
	Metrics         map[string]float64
}

// DecodeOutputs unmarshals the run's outputs, if it has any, into v.
func (r *Run) DecodeOutputs(v any) error { return decode(r.Outputs, v) }

func readRun(m *pb.Run) *Run {
	r := &Run{
		ID: run.ID(m.GetId()).String(), Job: m.GetJob(), JobVersion: int(m.GetJobVersion()),
		State: State(m.GetState()), Reason: m.GetReason(), Worker: m.GetWorker(), Attempt: int(m.GetAttempt()), CreatedBy: m.GetCreatedBy(),
		CreatedAt: wire.FromTimestamp(m.GetCreatedAt()), ScheduledAt: wire.FromTimestamp(m.GetScheduledAt()),
		StartedAt: wire.FromTimestamp(m.GetStartedAt()), FinishedAt: wire.FromTimestamp(m.GetFinishedAt()),
		Params: m.GetParamsJson(), Outputs: m.GetOutputsJson(), Metrics: m.GetMetrics(),
		Kind: Kind(m.GetKind()), Path: m.GetPath(), Progress: readProgress(m.GetProgress()),
	}
	if parent := m.GetParentId(); parent != nil {
		r.ParentID = run.ID(parent.GetValue()).String()
	}
	if code := m.GetExitCode(); code != nil {
		r.ExitCode = new(int(code.GetValue()))
	}
	return r
}

func readProgress(m *pb.Progress) Progress {
	return Progress{
		Total: int(m.GetTotal()), Unfinished: int(m.GetUnfinished()),
		Succeeded: int(m.GetSucceeded()), Failed: int(m.GetFailed()), Skipped: int(m.GetSkipped()),
	}
}

func answer(m *pb.Run, err error) (*Run, error) {
	if err != nil {
		return nil, public(err)
	}
	return readRun(m), nil
}
