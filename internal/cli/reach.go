package cli

import (
	"fmt"
	"strings"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

// printReach says where a job's tasks could run today.
func (a *app) printReach(c *pb.JobChange) {
	for _, r := range c.GetReach() {
		where := "nowhere today"
		if r.GetNowhere() == "" {
			where = "on " + strings.Join(r.GetWorkers(), ", ")
		}
		if more := int(r.GetMatching()) - len(r.GetWorkers()); more > 0 {
			where += fmt.Sprintf(" and %d more", more)
		}
		a.sayf("  %s", oneLine(strings.TrimPrefix(stepsOf(r)+": can run "+where, ": ")))
	}
}

// warnOfNowhere warns of the tasks that no worker would take, also in jobs that do not change.
func (a *app) warnOfNowhere(changes []*pb.JobChange) {
	for _, c := range changes {
		for _, r := range c.GetReach() {
			if r.GetNowhere() == "" {
				continue
			}
			subject := a.changedJob(c)
			if len(r.GetSteps()) > 0 {
				subject += " (" + stepsOf(r) + ")"
			}
			a.notef("Warning: %s can run nowhere today: %s", oneLine(subject), oneLine(r.GetNowhere()))
			a.printEvidence(a.stderr, nil, r.GetFixes())
		}
	}
}

func stepsOf(r *pb.Reach) string { return shorten(strings.Join(r.GetSteps(), ", ")) }
