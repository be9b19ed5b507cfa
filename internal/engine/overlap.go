package engine

import "github.com/gridjob/gridjob/internal/run"

// Unless its overlap policy is to allow it, a job has one run going at a time.
// That run has the job's turn from when it is ready until it ends or is paused.

func (e *Engine) takeTurn(r *entry) {
	if r.going || !r.takesTurns() {
		return
	}
	j := r.job
	if j.going == 0 && j.nextInLine.Len() == 0 && !j.handingOver {
		j.busySince = e.now.Wall
	}
	r.going, j.going, j.lastGoing = true, j.going+1, r.ID
	if r.backfilled() {
		j.backfilling++
	}
	if j.afterFinish() > 0 {
		j.fire.Leave()
	}
}

// yieldTurn lets the next run of the job go, if r was the last one going.
func (e *Engine) yieldTurn(r *entry) {
	if !r.going {
		return
	}
	j := r.job
	r.going, j.going = false, j.going-1
	if r.backfilled() {
		j.backfilling, j.busySince = j.backfilling-1, e.now.Wall
	}
	j.handingOver = true
	for j.going == 0 && j.nextInLine.Len() > 0 {
		e.place(j.nextInLine.Pop())
	}
	j.handingOver = false
	if delay := j.afterFinish(); delay > 0 && j.going == 0 {
		j.Cursor.At = e.now.Wall.Add(delay)
		e.touchJob(j)
		e.arm(j)
	}
}

func (r *entry) backfilled() bool { return r.parent != nil && r.parent.kind() == run.Backfill }

// overlapsFire reports whether the due instant fell while a run was going. One
// that began after the instant is only late company, and a backfill never counts.
func (j *jobState) overlapsFire() bool { return j.going > j.backfilling && j.busySince.Before(j.due) }

func (j *jobState) turnHolder(e *Engine) string {
	if r := e.run(j.lastGoing); r != nil && r.going {
		return "run " + r.ID.String()
	}
	return "an earlier run"
}
