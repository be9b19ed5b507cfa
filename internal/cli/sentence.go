package cli

import (
	"fmt"
	"strings"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
)

func runTitle(r *pb.Run) string { return fmt.Sprintf("Run %s of %s", address(r), r.GetJob()) }

// standing says in a sentence where a run stands.
func standing(r *pb.Run) string { return standingAs(runTitle(r), r) }

func standingAs(subject string, r *pb.Run) string {
	if took := duration(r); took != "" && stateOf(r) == run.Succeeded && r.GetReason() == "" {
		return fmt.Sprintf("%s succeeded in %s.", subject, took)
	}
	return sentence(subject, r.GetState(), r.GetReason())
}

// sentence joins a run and its state, or an attempt and its outcome, to the reason.
func sentence(subject, state, reason string) string {
	words := strings.ReplaceAll(state, "_", " ")
	start := subject + " " + verbBefore(state)
	switch reason = oneLine(reason); {
	case reason == "":
		return start + words + "."
	case strings.HasPrefix(reason, words+" "): // "timed out after 1s", "cancelled by admin"
		return start + reason + "."
	default:
		return start + words + ": " + reason
	}
}

func verbBefore(state string) string {
	switch state {
	case run.Succeeded.String(), run.Failed.String(), run.TimedOut.String():
		return ""
	case run.Cancelled.String(), run.Skipped.String(), run.OutcomeStopped.String(), run.OutcomeLost.String():
		return "was "
	default:
		return "is "
	}
}
