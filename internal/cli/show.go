package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
)

func (a *app) showCommand() *cobra.Command {
	cmd := a.showRunCommand(&cobra.Command{
		Use:   "show RUN",
		Short: "Describe a run and draw its tree, or print a job",
		Example: `  gridjob show 42
  gridjob show '42/convert[3]'
  gridjob show job backup --version 3`,
	})
	// pause, resume and delete say "run ID", so users will try it here.
	cmd.AddCommand(a.showJobCommand(), a.showRunCommand(&cobra.Command{Use: "run ID", Short: "Describe a run", Hidden: true}))
	return cmd
}

func (a *app) showRunCommand(cmd *cobra.Command) *cobra.Command {
	items := countValue(10)
	cmd.Flags().Var(&items, "items", "how many items of each fan-out to draw, failures first; at most 1000")
	return a.runClient(cmd, nil, func(ctx context.Context, request *pb.RunRequest) error {
		if items > limit.Page {
			return misuse(fmt.Errorf("--items can be at most %d", limit.Page), hint{"List more", a.command("runs", "--parent", request.GetId(), "--limit", items.String())})
		}
		r, err := a.api.Runs.GetRun(ctx, request)
		if err != nil {
			return err
		}
		tree, err := a.api.Runs.GetRunTree(ctx, &pb.GetRunTreeRequest{Namespace: a.namespace, Id: itoa(r.GetId()), Items: int32(items)})
		// A leaf can be described without its job's version, which only a tree needs.
		if err != nil && isParent(r) {
			return err
		}
		return a.answerRun(r, tree)
	})
}

// answerRun describes a run, with its tree if it is a parent or has a callback.
func (a *app) answerRun(r *pb.Run, tree *pb.RunTree) error {
	var extra []jsonField
	if isParent(r) || len(tree.GetChildren()) > 0 {
		extra = append(extra, jsonField{"tree", tree})
	}
	return a.answer(r, func() {
		a.printRun(r)
		if len(r.GetAttempts()) > 1 {
			a.sayf("")
			a.printAttempts(r.GetAttempts())
		}
		if len(extra) > 0 {
			a.sayf("")
			printTree(a.stdout, flattenTree(tree))
		}
	}, extra...)
}

func (a *app) printRun(r *pb.Run) {
	version := "a one-off"
	if r.GetJobVersion() > 0 {
		version = "version " + itoa(r.GetJobVersion())
	}
	t := newTable(a.stdout)
	t.field("Run", itoa(r.GetId()))
	if r.GetRootId() != nil {
		t.field("Step", address(r))
	}
	if r.GetItem() != nil {
		t.field("Item", valueText(r.GetItem()))
	}
	if r.GetRetryOf() != nil {
		t.field("Retry of", itoa(r.GetRetryOf().GetValue()))
	}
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
	if attempts := r.GetAttempts(); len(attempts) > 0 {
		latest := attempts[len(attempts)-1]
		t.field("Peak memory", peakMemory(latest))
		t.field("CPU time", cpuTime(latest))
	}
	printPairs(t, "Params", r.GetParams().GetFields(), valueText)
	printPairs(t, "Event", r.GetEvent().GetStructValue().GetFields(), valueText)
	printPairs(t, "Outputs", r.GetOutputs().GetStructValue().GetFields(), valueText)
	if len(r.GetOutputs().GetListValue().GetValues()) > 0 {
		t.field("Outputs", shorten(valueText(r.GetOutputs())))
	}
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
	t.row("ATTEMPT", "WORKER", "STARTED", "DURATION", "MEMORY", "CPU", "OUTCOME", "ERROR")
	for _, at := range attempts {
		t.row(itoa(at.GetNumber()), at.GetWorker(), orDash(relativeTime(at.GetStartedAt())),
			orDash(elapsed(at.GetStartedAt(), at.GetFinishedAt())), orDash(peakMemory(at)), orDash(cpuTime(at)),
			orDash(at.GetOutcome()), orDash(shorten(at.GetError())))
	}
	t.flush()
}

// peakMemory and cpuTime give "" where the worker did not measure them.
func peakMemory(at *pb.Attempt) string {
	if size := sizeValue(at.GetPeakMemoryBytes()); size > 0 {
		return size.String()
	}
	return ""
}

func cpuTime(at *pb.Attempt) string {
	if at.GetCpuTime() == nil {
		return ""
	}
	return roundDuration(at.GetCpuTime().AsDuration())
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
	secret := cmd.Flags().Bool("secret", false, "also print the secret of the job's webhook")
	cmd.MarkFlagsMutuallyExclusive("version", "secret")
	return a.jobClient(cmd, func(ctx context.Context, request *pb.JobRequest) error {
		if version > 0 {
			return a.showJobVersion(ctx, request, int32(version))
		}
		j, err := a.api.Jobs.GetJob(ctx, request)
		if err != nil {
			return err
		}
		if !*secret {
			hideSecrets(j)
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
	for _, trigger := range j.GetTriggers() {
		a.printTrigger(t, trigger)
	}
	t.flush()
	a.printDefinition(j.GetDefinition())
}

// hideSecrets removes what would let a reader of the output call the job's webhook.
func hideSecrets(j *pb.Job) {
	for _, trigger := range j.GetTriggers() {
		trigger.Secret = ""
	}
}

func (a *app) printTrigger(t table, trigger *pb.Trigger) {
	t.field("# Trigger", trigger.GetDescription())
	if trigger.GetPath() != "" {
		server, _, _ := strings.Cut(a.api.Config.URL, ",")
		t.field("#   URL", strings.TrimRight(strings.TrimSpace(server), "/")+trigger.GetPath())
		t.field("#   Secret", trigger.GetSecret())
	}
	if watcher := trigger.GetWatcher(); watcher != nil {
		t.field("#   Watcher", fmt.Sprintf("run %d, %s", watcher.GetValue(), trigger.GetStatus()))
	}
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
