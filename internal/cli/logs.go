package cli

import (
	"context"
	"fmt"

	"connectrpc.com/connect/v2"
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
array of pages, with the bytes in base64.

For a parent, print the logs of its steps and items in the order in which they
began, with each line after its step's name.`,
	}
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep printing, through any retries, until the run ends")
	cmd.Flags().Var(&o.attempt, "attempt", "print only this attempt's log")
	return a.runClient(cmd, nil, func(ctx context.Context, request *pb.RunRequest) error {
		r, err := a.api.Runs.GetRun(ctx, request)
		if o.follow && connect.CodeOf(err) == connect.CodeNotFound {
			r, err = a.awaitRun(ctx, request)
		}
		if err != nil {
			return err
		}
		if !a.wantsJSON() {
			return a.readLogs(ctx, a.newFollower(r, textSink(a.stdout)), o)
		}
		pages := jsonArray{w: a.stdout}
		if err := a.readLogs(ctx, a.newFollower(r, jsonSink(&pages)), o); err != nil {
			return err
		}
		return pages.close()
	})
}

func (a *app) readLogs(ctx context.Context, f *follower, o logsOptions) error {
	latest, asked := f.run.GetAttempt(), int32(o.attempt)
	switch {
	case isParent(f.run) && asked > 0:
		return misusef("run %s is a parent, and only its steps have attempts: name one, as RUN/STEP", address(f.run))
	case isParent(f.run) && (!o.follow || stateOf(f.run).Final()):
		if err := a.copyLeafLogs(ctx, f.run, "", f.emit); err != nil || !o.follow {
			return err
		}
		f.notef("%s", standing(f.run))
		return nil
	case f.run.GetKeptFrom() != nil && latest == 0:
		// The server finds the log of the run that did the work.
		return f.copyLog(ctx, asked, false)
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
