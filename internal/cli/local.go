package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/dial"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/server"
)

// runLocally runs a file's job on a server that lives only as long as the run.
func (a *app) runLocally(cmd *cobra.Command, path string, spec *pb.RunSpec) error {
	for _, flag := range []string{"detach", "idempotency-key", "url"} {
		if cmd.Flags().Changed(flag) {
			return misusef("--%s cannot go with --local, whose server ends with this command", flag)
		}
	}
	plan, err := a.readOneJob(path)
	if err != nil {
		return err
	}
	if plan.Handler != "" {
		return misuse(fmt.Errorf("--local has no worker with the handler %q, which a Go program registers", plan.Handler),
			hint{"Start that program, then", a.command("run", path)})
	}
	// There is only the one worker, so a queue has nothing to choose between.
	j := *plan.Job
	j.Queue = ""
	definition, err := j.Canonical()
	if err != nil {
		return err
	}
	spec.Definition = string(definition)

	// A closed terminal or pipe would otherwise end the program before it had cleaned up.
	interrupted, kill, release := watchSignals(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer release()
	return a.withLocalServer(kill, j.TagFilter, func(ctx context.Context) error { return a.runOrCancel(ctx, interrupted, spec) })
}

// withLocalServer calls do with a.api set to a new server whose worker has the
// given tags. Afterwards it kills what still runs, and removes the server's data.
func (a *app) withLocalServer(ctx context.Context, tags job.Tags, do func(context.Context) error) (err error) {
	data, err := os.MkdirTemp("", "gridjob-local-")
	if err != nil {
		return fmt.Errorf("making a folder for the temporary server: %w", err)
	}
	defer func() {
		if err := os.RemoveAll(data); err != nil {
			a.notef("The temporary server's data was left behind: %s", err)
		}
	}()
	settings := serverSettings{}
	flagsOf(&settings) // for the defaults
	settings.data, settings.listen, settings.tags = data, "127.0.0.1:0", tagsValue(tags)
	cfg, err := settings.config(slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	if err != nil {
		return err
	}
	cfg.Private = true

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	srv, err := server.Start(ctx, cfg)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- srv.Run(ctx, ctx)
	}()
	err = a.connected(ctx, dial.Config{URL: srv.URL, Token: srv.Token}, do)
	stop()
	if fault := <-ended; fault != nil {
		return fmt.Errorf("the temporary server failed: %w", fault)
	}
	return err
}

// runOrCancel follows a new run to its end, and cancels it once interrupted has ended.
func (a *app) runOrCancel(ctx, interrupted context.Context, spec *pb.RunSpec) error {
	r, err := a.submit(ctx, spec)
	if err != nil {
		return err
	}
	defer context.AfterFunc(interrupted, func() {
		// If this fails the run has ended, or is about to be killed with its server.
		if r, err := a.api.Runs.CancelRun(ctx, requestFor(r)); err == nil && !stateOf(r).Final() {
			a.notef("Cancelling. The run has its kill_grace in which to end.")
		}
	})()
	f := a.followerOfOwnRun(r)
	if err := f.followFrom(ctx, 1); err != nil {
		f.endLine()
		if ctx.Err() != nil {
			return &failure{status: interruptedStatus(ctx), err: errors.New("the run was killed")}
		}
		return err
	}
	return a.finish(f)
}
