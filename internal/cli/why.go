package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

func (a *app) whyCommand() *cobra.Command {
	return a.runClient(&cobra.Command{
		Use:   "why RUN",
		Short: "Say why a run is waiting, or why it ended as it did",
	}, nil, func(ctx context.Context, request *pb.RunRequest) error {
		why, err := a.api.Runs.ExplainRun(ctx, request)
		if err != nil {
			return err
		}
		return a.answer(why, func() { a.printExplanation(a.stdout, "Run "+request.GetId(), why) })
	})
}

func (a *app) printExplanation(w io.Writer, title string, why *pb.Explanation) {
	printLinef(w, "%s", sentence(title, why.GetState(), why.GetReason()))
	for _, detail := range why.GetDetails() {
		printLinef(w, "  %s", oneLine(detail))
	}
	if len(why.GetFixes()) > 0 {
		printLinef(w, "Try:")
	}
	for _, fix := range why.GetFixes() {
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
