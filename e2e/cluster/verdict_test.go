package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

// evidence is three accounts of the same work.
type evidence struct {
	// acknowledged has the job of each run that a submitter was told of.
	acknowledged map[string]string
	journal      []entry
	// history has every run of the workloads and of the schedule.
	history []*pb.Run
}

// breaches returns each way in which the accounts show a broken promise.
func (e evidence) breaches() (found []string) {
	byRun := map[string][]entry{}
	for _, line := range e.journal {
		if line.event != frozen && line.event != thawed {
			byRun[line.run] = append(byRun[line.run], line)
		}
	}
	stored := map[string]bool{}
	for _, r := range e.history {
		id := idOf(r)
		stored[id] = true
		if r.GetJob() != tick.name && e.acknowledged[id] != r.GetJob() {
			found = append(found, fmt.Sprintf("run %s of %s was never acknowledged, so a submit was doubled", id, r.GetJob()))
		}
		for _, breach := range append(judgeOutcome(r), judgeRecord(r, byRun[id])...) {
			found = append(found, fmt.Sprintf("run %s %s\n\thistory: %v\n\tjournal: %v", id, breach, r, byRun[id]))
		}
	}
	for id := range e.acknowledged {
		if !stored[id] {
			found = append(found, fmt.Sprintf("run %s was acknowledged, and is lost", id))
		}
	}
	for id := range byRun {
		if !stored[id] {
			found = append(found, fmt.Sprintf("run %s started, and is not in history", id))
		}
	}
	return append(found, overlaps(e.journal)...)
}

// judgeOutcome allows no failure but the loss of the one attempt of a run without retries.
func judgeOutcome(r *pb.Run) []string {
	w, attempts := workloadOf(r.GetJob()), r.GetAttempts()
	switch {
	case w.steady && (r.GetState() != "succeeded" || r.GetAttempt() != 1):
		return []string{"was disturbed on a healthy worker"}
	case r.GetState() == "succeeded":
		return nil
	case w.retries || r.GetState() != "failed" || len(attempts) == 0 || attempts[len(attempts)-1].GetOutcome() != "lost":
		return []string{"should have succeeded"}
	}
	return nil
}

// judgeRecord compares a run's history with what its tasks recorded.
func judgeRecord(r *pb.Run, lines []entry) (found []string) {
	starts := map[int32]bool{}
	for _, line := range lines {
		if line.event != started {
			continue
		}
		if starts[line.attempt] || len(starts) > 0 && !workloadOf(r.GetJob()).retries {
			found = append(found, "started twice")
		}
		starts[line.attempt] = true
		if !slices.ContainsFunc(r.GetAttempts(), func(a *pb.Attempt) bool { return a.GetNumber() == line.attempt && a.GetWorker() == line.worker }) {
			found = append(found, "started an attempt that history lacks")
		}
	}
	if r.GetState() == "succeeded" && !slices.Contains(lines, entry{finished, idOf(r), r.GetAttempt(), r.GetWorker()}) {
		found = append(found, "succeeded, though its last attempt did not finish")
	}
	return found
}

// overlaps finds attempts that were alive at once. A process says so itself. A
// handler shows it by recording something after a later attempt has started,
// which is excused if its whole worker was frozen then.
func overlaps(journal []entry) (found []string) {
	type start struct {
		attempt int32
		asleep  []string
	}
	latest := map[string]start{}
	var asleep []string
	for _, line := range journal {
		switch last := latest[line.run]; {
		case line.event == frozen:
			asleep = append(slices.Clip(asleep), line.worker)
		case line.event == thawed:
			asleep = slices.DeleteFunc(slices.Clone(asleep), func(name string) bool { return name == line.worker })
		case line.event == overlapped, line.attempt < last.attempt && !slices.Contains(last.asleep, line.worker):
			found = append(found, fmt.Sprintf("run %s had two attempts alive at once: %v", line.run, line))
		case line.event == started && line.attempt > last.attempt:
			latest[line.run] = start{line.attempt, asleep}
		}
	}
	return found
}

func TestTheCheckerFindsBreaches(t *testing.T) {
	t.Parallel()
	ran := func(job, state string, outcomes ...string) []*pb.Run {
		r := &pb.Run{Id: 1, Job: job, State: state, Worker: "w", Attempt: int32(len(outcomes))}
		for i, outcome := range outcomes {
			r.Attempts = append(r.Attempts, &pb.Attempt{Number: int32(i + 1), Worker: "w", Outcome: outcome})
		}
		return []*pb.Run{r}
	}
	const once, twice = "start 1 1 w,finish 1 1 w", "start 1 1 w,start 1 2 w,finish 1 2 w"
	retried := ran("handler", "succeeded", "lost", "succeeded")
	for _, c := range []struct {
		want, acknowledged, journal string
		history                     []*pb.Run
	}{
		{"", "handler", twice, retried},
		{"", "handler-once", "start 1 1 w", ran("handler-once", "failed", "lost")},
		{"", "handler", "freeze 0 0 w," + twice + ",thaw 0 0 w,interrupt 1 1 w", retried},
		{"alive at once", "handler", twice + ",interrupt 1 1 w", retried},
		{"alive at once", "handler", twice + ",overlap 1 2 w", retried},
		{"is lost", "handler", once, nil},
		{"doubled", "", twice, retried},
		{"started twice", "handler-once", twice, ran("handler-once", "succeeded", "lost", "succeeded")},
		{"started twice", "handler", "start 1 1 w," + twice, retried},
		{"history lacks", "handler", twice, ran("handler", "succeeded", "succeeded")},
		{"did not finish", "handler", once, retried},
		{"should have succeeded", "handler", "start 1 1 w", ran("handler", "failed", "lost")},
		{"healthy worker", "steady", "start 1 1 w", ran("steady", "failed", "lost")},
	} {
		journal, err := parseJournal(strings.ReplaceAll(c.journal, ",", "\n"))
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(evidence{map[string]string{"1": c.acknowledged}, journal, c.history}.breaches(), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s with %v: got %q, want %q", c.journal, c.history, got, c.want)
		}
	}
}
