package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/limit"
)

func (a *app) jobsCommand() *cobra.Command {
	return a.client(&cobra.Command{
		Use:               "jobs",
		Short:             "List the jobs",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, _ []string) error {
		jobs, err := a.listJobs(ctx)
		if err != nil {
			return err
		}
		return answerList(a, jobs, func() { a.printJobs(jobs) })
	})
}

func (a *app) listJobs(ctx context.Context) ([]*pb.Job, error) {
	var jobs []*pb.Job
	request := &pb.ListJobsRequest{Namespace: a.namespace, PageSize: limit.Page}
	for {
		page, err := a.api.Jobs.ListJobs(ctx, request)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, page.GetJobs()...)
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return jobs, nil
		}
	}
}

func (a *app) printJobs(jobs []*pb.Job) {
	if len(jobs) == 0 {
		a.notef("There are no jobs in the namespace %s. A job file can be as short as:\n\n  name: hello\n  run: echo hello\n", a.namespace)
		printHints(a.stderr, hint{"Store it", a.command("apply", "hello.yaml")})
		return
	}
	t := newTable(a.stdout)
	t.row("NAME", "VERSION", "STATE", "RUNNING", "WAITING", "NEXT", "SCHEDULE")
	for _, j := range jobs {
		t.row(j.GetName(), itoa(j.GetVersion()), jobState(j), itoa(j.GetRunning()), itoa(j.GetWaiting()),
			orDash(relativeTime(j.GetNextFireAt())), orDash(shorten(j.GetSchedule())))
	}
	t.flush()
	for _, j := range jobs {
		if j.GetProblem() != "" {
			a.notef("%s cannot run: %s", j.GetName(), oneLine(j.GetProblem()))
		}
	}
}

func jobState(j *pb.Job) string {
	switch {
	case j.GetProblem() != "":
		return "broken"
	case j.GetPaused():
		return "paused"
	default:
		return "active"
	}
}
