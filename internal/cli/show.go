package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
)

func (a *app) showCommand() *cobra.Command {
	cmd := a.runClient(&cobra.Command{
		Use:   "show RUN",
		Short: "Describe a run, or print a job",
		Example: `  gridjob show 42
  gridjob show job backup --version 3`,
	}, nil, a.showRun)
	// pause, resume and delete say "run ID", so users will try it here.
	spelledOut := a.runClient(&cobra.Command{Use: "run ID", Short: "Describe a run", Hidden: true}, nil, a.showRun)
	cmd.AddCommand(a.showJobCommand(), spelledOut)
	return cmd
}

func (a *app) showRun(ctx context.Context, request *pb.RunRequest) error {
	r, err := a.api.Runs.GetRun(ctx, request)
	if err != nil {
		return err
	}
	return a.answer(r, func() {
		a.printRun(r)
		if len(r.GetAttempts()) > 1 {
			a.sayf("")
			a.printAttempts(r.GetAttempts())
		}
	})
}

func (a *app) printRun(r *pb.Run) {
	version := "a one-off"
	if r.GetJobVersion() > 0 {
		version = "version " + itoa(r.GetJobVersion())
	}
	t := newTable(a.stdout)
	t.field("Run", itoa(r.GetId()))
	t.field("Job", fmt.Sprintf("%s (%s)", r.GetJob(), version))
	t.field("Namespace", r.GetNamespace())
	t.field("State", r.GetState())
	t.field("Reason", runReason(r))
	if r.GetSkippedInstants() > 0 {
		t.field("Stands for", english.Plural(int(r.GetSkippedInstants()), "due instant", ""))
	}
	t.field("Created by", r.GetCreatedBy())
	t.field("Created", localTime(r.GetCreatedAt()))
	if !r.GetScheduledAt().AsTime().Equal(r.GetCreatedAt().AsTime()) {
		t.field("Scheduled", localTime(r.GetScheduledAt()))
	}
	t.field("Started", localTime(r.GetStartedAt()))
	t.field("Finished", localTime(r.GetFinishedAt()))
	t.field("Duration", duration(r))
	t.field("Worker", r.GetWorker())
	if r.GetExitCode() != nil {
		t.field("Exit code", itoa(r.GetExitCode().GetValue()))
	}
	printPairs(t, "Params", r.GetParams().GetFields(), valueText)
	printPairs(t, "Outputs", r.GetOutputs().GetStructValue().GetFields(), valueText)
	printPairs(t, "Metrics", r.GetMetrics(), func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) })
	t.flush()
}

// printPairs adds a field with one key=value on each line.
func printPairs[V any](t table, name string, pairs map[string]V, text func(V) string) {
	label := name + ":"
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		t.row(label, key+"="+text(pairs[key]))
		label = ""
	}
}

// valueText gives a string as it is, and any other value as JSON.
func valueText(v *structpb.Value) string {
	if s, ok := v.GetKind().(*structpb.Value_StringValue); ok {
		return s.StringValue
	}
	text, _ := job.EncodeValue(v.AsInterface()) // AsInterface gives only what JSON can hold
	return string(text)
}

func (a *app) printAttempts(attempts []*pb.Attempt) {
	t := newTable(a.stdout)
	t.row("ATTEMPT", "WORKER", "STARTED", "DURATION", "OUTCOME", "ERROR")
	for _, at := range attempts {
		t.row(itoa(at.GetNumber()), at.GetWorker(), orDash(relativeTime(at.GetStartedAt())),
			orDash(elapsed(at.GetStartedAt(), at.GetFinishedAt())), orDash(at.GetOutcome()), orDash(shorten(at.GetError())))
	}
	t.flush()
}

func (a *app) showJobCommand() *cobra.Command {
	var version countValue
	cmd := &cobra.Command{
		Use:   "job NAME",
		Short: "Print a job as a file that apply accepts",
		Long:  "Print a job as a file that apply accepts, with its state in comments at the top.",
		Example: `  gridjob show job backup
  gridjob show job backup --version 3 | gridjob apply -    # go back to version 3`,
	}
	cmd.Flags().Var(&version, "version", "print this earlier version")
	return a.jobClient(cmd, func(ctx context.Context, request *pb.JobRequest) error {
		if version > 0 {
			return a.showJobVersion(ctx, request, int32(version))
		}
		j, err := a.api.Jobs.GetJob(ctx, request)
		if err != nil {
			return err
		}
		return a.answer(j, func() { a.printJob(j) })
	})
}

func (a *app) printJob(j *pb.Job) {
	t := newTable(a.stdout)
	t.field("# Version", itoa(j.GetVersion()))
	t.field("# State", jobState(j))
	t.field("# Problem", j.GetProblem())
	t.field("# Owner", j.GetOwner())
	t.field("# Schedule", j.GetSchedule())
	t.field("# Next fire", localTime(j.GetNextFireAt()))
	t.field("# Runs", fmt.Sprintf("%d running, %d waiting", j.GetRunning(), j.GetWaiting()))
	t.flush()
	a.printDefinition(j.GetDefinition())
}

// printDefinition prints YAML untouched, so that it can be applied again. YAML
// has its own escapes for control characters.
func (a *app) printDefinition(text string) {
	_, _ = io.WriteString(a.stdout, text) // stdout keeps its own error
}

func (a *app) showJobVersion(ctx context.Context, j *pb.JobRequest, number int32) error {
	v, err := a.findJobVersion(ctx, j, number)
	if err != nil {
		return err
	}
	return a.answer(v, func() {
		t := newTable(a.stdout)
		t.field("# Version", itoa(v.GetVersion()))
		t.field("# Applied", localTime(v.GetAppliedAt()))
		t.field("# Applied by", v.GetAppliedBy())
		t.flush()
		a.printDefinition(v.GetDefinition())
	})
}

func (a *app) findJobVersion(ctx context.Context, j *pb.JobRequest, number int32) (*pb.JobVersion, error) {
	request := &pb.ListJobVersionsRequest{Namespace: j.GetNamespace(), Name: j.GetName()}
	var latest int32
	for {
		page, err := a.api.Jobs.ListJobVersions(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, v := range page.GetVersions() {
			if v.GetVersion() == number {
				return v, nil
			}
			latest = max(latest, v.GetVersion())
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" || latest < number {
			return nil, fmt.Errorf("the job %s has no version %d: its latest is %d", j.GetName(), number, latest)
		}
	}
}
