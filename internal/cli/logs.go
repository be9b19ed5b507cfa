package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

type logsOptions struct {
	follow  bool
	attempt countValue
}

func (a *app) logsCommand() *cobra.Command {
	var o logsOptions
	cmd := &cobra.Command{
		Use:   "logs RUN",
		Short: "Print a run's log",
		Long: `Print the log of a run's latest attempt, byte for byte. Under -o json it is an
array of pages, with the bytes in base64.`,
	}
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep printing, through any retries, until the run ends")
	cmd.Flags().Var(&o.attempt, "attempt", "print only this attempt's log")
	return a.runClient(cmd, nil, func(ctx context.Context, request *pb.RunRequest) error {
		r, err := a.api.Runs.GetRun(ctx, request)
		if err != nil {
			return err
		}
		if !a.wantsJSON() {
			return a.readLogs(ctx, a.newFollower(r, writeData(a.stdout)), o)
		}
		pages := jsonArray{w: a.stdout}
		if err := a.readLogs(ctx, a.newFollower(r, func(page *pb.LogPage) error { return pages.add(page) }), o); err != nil {
			return err
		}
		return pages.close()
	})
}

func (a *app) readLogs(ctx context.Context, f *follower, o logsOptions) error {
	latest, asked := f.run.GetAttempt(), int32(o.attempt)
	switch {
	case asked > latest && (!o.follow || !f.mayHave(asked)):
		return fmt.Errorf("run %d has no attempt %d: it has made %d", f.run.GetId(), asked, latest)
	case asked > 0:
		return f.copyLog(ctx, asked, o.follow)
	case o.follow:
		if err := f.followFrom(ctx, max(1, latest)); err != nil {
			return err
		}
		f.notef("%s", standing(f.run))
		return nil
	case latest == 0:
		f.notef("There is no log. %s", standing(f.run))
		return nil
	case latest > 1:
		f.notef("This is attempt %d; --attempt N prints an earlier one.", latest)
	}
	return f.copyLog(ctx, latest, false)
}
