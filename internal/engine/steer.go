package engine

import (
	"errors"

	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/run"
)

// Verb is something that a user does to a run or a job.
type Verb string

// The verbs. Cancel is for runs, and Delete for jobs.
const (
	Pause  Verb = "pause"
	Resume Verb = "resume"
	Cancel Verb = "cancel"
	Delete Verb = "delete"
)

// ErrNotLive is the reply about a run that has finished, or never was.
var ErrNotLive = errors.New("the run is not live")

// SteerRun cancels, pauses or resumes a run. Repeating it changes nothing.
type SteerRun struct {
	Reply
	Namespace string
	ID        run.ID
	Verb      Verb
	By        string
}

func (c *SteerRun) apply(e *Engine) {
	r := e.find(c.Namespace, c.ID)
	switch {
	case r == nil:
		c.Err = ErrNotLive
	case c.Verb == Cancel:
		e.cancel(r, "cancelled by "+c.By)
	case c.Verb == Pause && r.State.Assigned():
		c.Err = refusal.WrongState.Errorf("run %s is already on worker %s, and only a pending run can be paused; cancel stops it", r.ID, r.Latest().Worker)
	case c.Verb == Pause && r.State == run.Pending:
		e.setState(r, run.Paused, "paused by "+c.By)
		e.place(r)
	case c.Verb == Resume && r.State == run.Paused:
		e.setState(r, run.Pending, "")
		e.place(r)
	}
}

func (e *Engine) find(namespace string, id run.ID) *entry {
	if r := e.runs[id]; r != nil && r.Job.Namespace == namespace {
		return r
	}
	return nil
}

// cancel ends a run. One on a worker keeps its slot, and its job's turn, until
// its attempt is known to be over.
func (e *Engine) cancel(r *entry, reason string) {
	switch {
	case !r.State.Assigned():
		e.finish(r, run.Cancelled, reason)
	case !r.Stopping:
		r.Stopping = true
		e.setState(r, r.State, reason)
		if mail := e.mail(e.sessions[r.Latest().Session]); mail != nil {
			mail.Stops = append(mail.Stops, r.Ref())
		}
	}
}

func (e *Engine) cancelRetired(r *entry) { e.cancel(r, "its job was deleted") }
