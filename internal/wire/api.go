package wire

import (
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
)

// Payloads says how a run's params and outputs are shown.
type Payloads uint8

// The ways to show payloads.
const (
	AsStruct Payloads = iota
	AsText
	Omitted
)

// Run converts a run to what the API shows.
func Run(r *run.Run, payloads Payloads) *pb.Run {
	latest := r.Latest()
	m := &pb.Run{
		Id: int64(r.ID), Namespace: r.Job.Namespace, Job: r.Job.Name, JobVersion: r.Version,
		State: r.State.String(), Reason: r.Reason, Worker: latest.Worker, Attempt: r.Attempt, ExitCode: exitCode(latest.ExitCode),
		CreatedBy: r.CreatedBy, CreatedAt: Timestamp(r.CreatedAt), ScheduledAt: Timestamp(r.ScheduledAt),
		StartedAt: Timestamp(latest.StartedAt), FinishedAt: Timestamp(r.FinishedAt),
		Metrics: r.Metrics, Overdue: r.Overdue, SkippedInstants: r.Instants,
		Attempts: Map(r.Attempts, func(a run.Attempt) *pb.Attempt {
			return &pb.Attempt{
				Number: a.Number, Worker: a.Worker, StartedAt: Timestamp(a.StartedAt), FinishedAt: Timestamp(a.FinishedAt),
				Outcome: a.Outcome.String(), ExitCode: exitCode(a.ExitCode), Error: a.Error,
			}
		}),
	}
	switch payloads {
	case AsStruct:
		m.ParamsForm, m.OutputsForm = &pb.Run_Params{Params: Struct(r.Params)}, &pb.Run_Outputs{Outputs: structpb.NewStructValue(Struct(r.Outputs))}
	case AsText:
		m.ParamsForm, m.OutputsForm = &pb.Run_ParamsJson{ParamsJson: r.Params}, &pb.Run_OutputsJson{OutputsJson: r.Outputs}
	case Omitted:
	}
	return m
}

func exitCode(code *int32) *wrapperspb.Int32Value {
	if code == nil {
		return nil
	}
	return wrapperspb.Int32(*code)
}

// Worker converts a worker to what the API shows.
func Worker(w *run.Worker, state run.WorkerState, running int) *pb.Worker {
	return &pb.Worker{
		Name: w.Spec.Name, State: string(state), Slots: int32(w.Spec.Slots), Running: int32(running), Tags: w.Tags,
		Queues: w.Spec.Queues, Namespaces: w.Spec.Namespaces, Capabilities: retype[string](w.Spec.Capabilities),
		Exclusive: w.Spec.Exclusive, Version: w.Spec.Version, Since: Timestamp(w.Since),
	}
}
