package cli

import (
	"context"
	"crypto/rand"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
)

func (a *app) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry RUN",
		Short: "Run a finished run again, keeping what succeeded",
		Long: `Start a new run with a finished one's params and scheduled time, and print its id.
It redoes the steps that did not succeed and all that need them, and keeps the rest.
RUN/STEP is short for RUN --from STEP.`,
		Example: `  gridjob logs -f "$(gridjob retry 42)"
  gridjob retry 42 --latest --from convert`,
	}
	latest := cmd.Flags().Bool("latest", false, "use the job as it is now, not the version that the run had")
	from := cmd.Flags().String("from", "", "also redo this `STEP` and all that need it, even if they succeeded")
	completeFlag(cmd, "from", func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeFromServer(func(ctx context.Context, offer offer) error { return a.offerSteps(ctx, args[0], offer) })(cmd, args, prefix)
	})
	return a.runClient(cmd, run.FinalStates, func(ctx context.Context, request *pb.RunRequest) error {
		r, err := a.api.Runs.RetryRun(ctx, &pb.RetryRunRequest{
			Namespace: a.namespace, Id: request.GetId(), Latest: *latest, From: *from, RequestId: rand.Text(),
		})
		if err != nil {
			return err
		}
		return a.answer(r, func() {
			a.sayf("%d", r.GetId())
			printHints(a.stderr, a.followHint(r))
		})
	})
}

func (a *app) markCommand() *cobra.Command {
	states := []string{run.Succeeded.String(), run.Skipped.String()}
	cmd := &cobra.Command{
		Use:   "mark RUN/STEP succeeded|skipped",
		Short: "Override a step's outcome",
		Long: `Override a step or an item, stopping it if it is running. The steps that need it
are judged again. A run that has ended stays as it is, and its retry keeps the mark.`,
		Example: `  gridjob mark 42/check succeeded
  gridjob mark '42/convert[3]' skipped`,
		Args:              takes("a step, as RUN/STEP", "a state: succeeded or skipped"),
		ValidArgsFunction: byPosition(a.completeRuns(nil), completeWords(states...)),
	}
	return a.runClientWithArgs(cmd, func(ctx context.Context, request *pb.RunRequest, args []string) error {
		r, err := a.api.Runs.MarkRun(ctx, &pb.MarkRunRequest{Namespace: a.namespace, Id: request.GetId(), State: args[0]})
		if err != nil {
			return err
		}
		return a.answer(r, func() {
			if stateOf(r).Final() {
				a.sayf("Run %s is marked %s.", request.GetId(), args[0])
			} else {
				a.sayf("Run %s is being stopped, and is marked %s once its work has ended.", request.GetId(), args[0])
			}
			a.adviseAfterMark(ctx, r)
		})
	})
}

// adviseAfterMark points to retry if the marked step's parent had already ended.
func (a *app) adviseAfterMark(ctx context.Context, step *pb.Run) {
	parent, err := a.api.Runs.GetRun(ctx, &pb.RunRequest{Namespace: a.namespace, Id: itoa(step.GetParentId().GetValue())})
	if err != nil || !stateOf(parent).Final() || stateOf(parent) == run.Succeeded {
		return // the mark is made, whether or not there is advice
	}
	a.notef("Run %s has ended (%s), and a mark does not reopen it.", address(parent), parent.GetState())
	printHints(a.stderr, hint{"Go on from the mark", a.command("retry", itoa(step.GetRootId().GetValue()))})
}
