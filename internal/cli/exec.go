package cli

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
)

// execJobName is the job that the runs of `exec` are listed under.
const execJobName = "exec"

// keepLiteral writes the start of an expression as an expression whose value is that text.
var keepLiteral = strings.NewReplacer("${{", "${{ '${{' }}")

func (a *app) execCommand() *cobra.Command {
	var filter tagsValue
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run one command on a worker",
		Long: `Run one command on a worker, as a one-off job named exec, and follow it as run
does. The arguments arrive exactly as given, with no shell.`,
		Example: `  gridjob exec -- uname -a
  gridjob exec --tag-filter gpu=true -- sh -c 'nvidia-smi | head'
  gridjob exec --broadcast -- df -h /`,
		Args: takesAtLeast("a command to run"),
	}
	// Whatever follows the command's name is its own, even without "--".
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().Var(&filter, "tag-filter", "run only on a worker with this tag (repeatable)")
	queue := cmd.Flags().String("queue", job.DefaultQueue, "run only on a worker of this `QUEUE`")
	broadcast := cmd.Flags().Bool("broadcast", false, "run once on every matching worker")
	detach := cmd.Flags().BoolP("detach", "d", false, detachUsage)
	return a.client(cmd, func(ctx context.Context, argv []string) error {
		if err := job.CheckName("queue", *queue); err != nil {
			return misuse(err)
		}
		j := job.Job{Name: execJobName, Namespace: a.namespace, Task: job.Task{TagFilter: job.Tags(filter), Queue: *queue}}
		j.Broadcast = *broadcast
		for _, arg := range argv {
			if !utf8.ValidString(arg) {
				return misusef("the argument %q is not valid UTF-8", arg)
			}
			j.Exec = append(j.Exec, keepLiteral.Replace(arg))
		}
		definition, err := j.Canonical()
		if err != nil {
			return err
		}
		return a.start(ctx, &pb.RunSpec{Definition: string(definition)}, *detach)
	})
}
