package cli

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

type backfillOptions struct {
	paramsOptions
	from, to       string
	maxParallel    countValue
	dryRun, detach bool
}

func (a *app) backfillCommand() *cobra.Command {
	o := backfillOptions{maxParallel: 1}
	cmd := &cobra.Command{
		Use:   "backfill JOB --from TIME --to TIME",
		Short: "Run a job for each instant of its schedule in a range",
		Long: `Run a job for each instant of its schedule in a range, under one parent run, and
follow that as run does. A time without an offset is in the schedule's zone.`,
		Example: `  gridjob backfill report --from 2027-01-01 --to 2027-02-01 --dry-run
  gridjob backfill report --from 2027-01-01 --to 2027-02-01 --max-parallel 4`,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "the first `TIME` of the range")
	flags.StringVar(&o.to, "to", "", "the `TIME` at which the range ends, which is left out")
	flags.Var(&o.maxParallel, "max-parallel", "how many runs may go at once, if the job has overlap: allow")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only list the instants")
	flags.BoolVarP(&o.detach, "detach", "d", false, detachUsage)
	o.addFlags(cmd)
	completeFlag(cmd, "from", cobra.NoFileCompletions)
	completeFlag(cmd, "to", cobra.NoFileCompletions)
	cmd.MarkFlagsMutuallyExclusive("dry-run", "detach")
	return a.jobClient(cmd, func(ctx context.Context, j *pb.JobRequest) error {
		if o.from == "" || o.to == "" {
			return misuse(errors.New("backfill needs --from and --to, such as --from 2027-01-01 --to 2027-02-01"))
		}
		params, err := o.asStruct()
		if err != nil {
			return err
		}
		request := &pb.BackfillJobRequest{
			Namespace: a.namespace, Name: j.GetName(), From: o.from, To: o.to,
			MaxParallel: int32(o.maxParallel), Params: params, DryRun: o.dryRun, RequestId: rand.Text(),
		}
		if o.dryRun {
			return a.listBackfill(ctx, request)
		}
		return a.launch(ctx, o.detach, func(ctx context.Context) (*pb.Run, error) {
			b, err := a.backfill(ctx, request)
			return b.GetRun(), err
		})
	})
}

// backfill makes the request, and says so if its max_parallel can have no effect.
func (a *app) backfill(ctx context.Context, request *pb.BackfillJobRequest) (*pb.BackfillJobResponse, error) {
	b, err := a.api.Runs.BackfillJob(ctx, request)
	if b.GetOneAtATime() && request.GetMaxParallel() > 1 {
		a.notef("--max-parallel has no effect: job %s has one run going at a time, unless it says overlap: allow.", request.GetName())
	}
	return b, err
}

func (a *app) listBackfill(ctx context.Context, request *pb.BackfillJobRequest) error {
	b, err := a.backfill(ctx, request)
	if err != nil {
		return err
	}
	return a.answer(b, func() {
		for _, instant := range instantsIn(b.GetZone(), b.GetInstants()) {
			a.sayf("%s", instant)
		}
		a.notef("This would start %s of %s.", english.Plural(len(b.GetInstants()), "run", ""), request.GetName())
	})
}
