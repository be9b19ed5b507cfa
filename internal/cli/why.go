package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/wire"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := a.client(&cobra.Command{
		Use:   "why RUN|JOB",
		Short: "Say why a run or a job is waiting, or why a run ended as it did",
		Example: `  gridjob why 42
  gridjob why backup
  gridjob why job 2027    # a job whose name could be a run's id`,
		Args:              takes("a run id or a job's name"),
		ValidArgsFunction: firstArgument(a.completeRuns(nil)),
	}, func(ctx context.Context, args []string) error {
		err := checkAddress(args[0])
		switch {
		case err == nil:
			return a.ifNoRun(a.explainRun(ctx, &pb.RunRequest{Namespace: a.namespace, Id: args[0]}), args[0])
		case job.CheckName("job", args[0]) == nil:
			return ifNotFound(a.explainJob(ctx, &pb.JobRequest{Namespace: a.namespace, Name: args[0]}), a.listJobsHint())
		}
		return misuse(err, hint{"List the runs", a.command("runs")}, a.listJobsHint())
	})
	cmd.AddCommand(
		a.jobClient(&cobra.Command{Use: "job NAME", Short: "Say what holds a job up, and what became of its recent due instants"}, a.explainJob),
		a.runClient(&cobra.Command{Use: "run ID", Short: "Say why a run stands where it does", Hidden: true}, nil, a.explainRun))
	return cmd
}

func (a *app) explainRun(ctx context.Context, request *pb.RunRequest) error {
	why, err := a.api.Runs.ExplainRun(ctx, request)
	if err != nil {
		return err
	}
	return a.answer(why, func() { a.printExplanation(a.stdout, "Run "+request.GetId(), why) })
}

func (a *app) explainJob(ctx context.Context, request *pb.JobRequest) error {
	why, err := a.api.Jobs.ExplainJob(ctx, request)
	if err != nil {
		return err
	}
	return a.answer(why, func() {
		a.sayf("Job %s: %s", request.GetName(), oneLine(why.GetReason()))
		a.printEvidence(a.stdout, why.GetDetails(), why.GetFixes())
		if len(why.GetInstants()) > 0 {
			a.sayf("")
			a.printInstants(why.GetZone(), why.GetInstants())
		}
	})
}

// printInstants says what became of some due instants.
func (a *app) printInstants(zone string, runs []*pb.Run) {
	due := instantsIn(zone, wire.Map(runs, (*pb.Run).GetScheduledAt))
	t := newTable(a.stdout)
	t.row("DUE", "RUN", "STATE", "REASON")
	for i, r := range runs {
		state := r.GetState()
		if n := r.GetSkippedInstants(); n > 1 {
			state += " (" + itoa(n) + " instants)"
		}
		t.row(due[i], itoa(r.GetId()), state, orDash(runReason(r)))
	}
	t.flush()
}

func (a *app) printExplanation(w io.Writer, title string, why *pb.Explanation) {
	printLinef(w, "%s", sentence(title, why.GetState(), why.GetReason()))
	a.printEvidence(w, why.GetDetails(), why.GetFixes())
}

// printEvidence prints what follows a reason.
func (a *app) printEvidence(w io.Writer, details, fixes []string) {
	for _, detail := range details {
		printLinef(w, "  %s", oneLine(detail))
	}
	if len(fixes) > 0 {
		printLinef(w, "Try:")
	}
	for _, fix := range fixes {
		printLinef(w, "  %s", oneLine(a.respell(fix)))
	}
}

// respell turns a command that the server suggested into one that this user can paste.
func (a *app) respell(command string) string {
	if rest, ok := strings.CutPrefix(command, "gridjob "); ok {
		// The server names the namespace itself, where it matters.
		return a.commandIn("") + " " + rest
	}
	return command
}
