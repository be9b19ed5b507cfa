package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/job"
)

func (a *app) workersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "workers",
		Short:             "List the workers",
		Long:              "List the workers, or with -n only those that serve a namespace.",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	return a.client(cmd, func(ctx context.Context, _ []string) error {
		list, err := a.api.Workers.ListWorkers(ctx, &pb.ListWorkersRequest{})
		if err != nil {
			return err
		}
		workers, none, start := list.GetWorkers(), "There are no workers.", []string{"worker"}
		if cmd.Flags().Changed("namespace") {
			workers = slices.DeleteFunc(workers, func(w *pb.Worker) bool { return !serves(w, a.namespace) })
			none, start = "No worker serves the namespace "+a.namespace+".", append(start, "--namespaces", a.namespace)
		}
		return answerList(a, workers, func() {
			if len(workers) > 0 {
				a.printWorkers(workers)
				return
			}
			a.notef("%s", none)
			printHints(a.stderr, hint{"Start one", a.commandIn("", start...)})
		})
	})
}

func serves(w *pb.Worker, namespace string) bool {
	return slices.Contains(w.GetNamespaces(), namespace) || slices.Contains(w.GetNamespaces(), "*")
}

func (a *app) printWorkers(workers []*pb.Worker) {
	t := newTable(a.stdout)
	t.row("NAME", "STATE", "RUNNING", "QUEUES", "NAMESPACES", "SINCE", "TAGS")
	for _, w := range workers {
		tags := orDash(job.Tags(w.GetTags()).String())
		if w.GetExclusive() {
			tags += " (exclusive)"
		}
		t.row(w.GetName(), w.GetState(), fmt.Sprintf("%d/%d", w.GetRunning(), w.GetSlots()), strings.Join(w.GetQueues(), ","),
			strings.Join(w.GetNamespaces(), ","), orDash(relativeTime(w.GetSince())), tags)
	}
	t.flush()
}
