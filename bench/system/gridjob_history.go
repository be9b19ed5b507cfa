package system

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/gridjob/gridjob/bench/load"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/store"
)

// Seeded history has ids from 1. Its runs take turns among 100 jobs, and one in
// 101 has failed. Only the oldest is of RareJob, and only that one was cancelled.
const (
	CommonJob = "past-7"
	RareJob   = "past-rare"
)

// seedHistory writes n finished runs through the store, as a leader would.
func seedHistory(ctx context.Context, open func(context.Context, string) (*sqldb.DB, error), where string, n int) (err error) {
	db, err := open(ctx, where)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tables, err := store.Open(ctx, db)
	if err != nil {
		return err
	}
	fence, _, err := tables.Load(ctx)
	oldest := time.Now().Add(-time.Minute - time.Duration(n)*time.Millisecond)
	for from := 1; from <= n && err == nil; from += limit.Batch {
		var changes run.Changes
		for id := from; id < from+limit.Batch && id <= n; id++ {
			changes.Runs, changes.LastID = append(changes.Runs, pastRun(id, oldest.Add(time.Duration(id)*time.Millisecond))), run.ID(id)
		}
		err = tables.Commit(ctx, fence, &changes)
	}
	return err
}

func pastRun(id int, at time.Time) *run.Run {
	params, _ := json.Marshal(load.NewJob(id)) // a number and a string always encode
	attempt := run.Attempt{Number: 1, Worker: gridJobWorker, StartedAt: at, FinishedAt: at, Outcome: run.OutcomeSucceeded}
	r := &run.Run{
		ID: run.ID(id), Job: job.Key{Namespace: job.DefaultNamespace, Name: "past-" + strconv.Itoa(id%100)}, Version: 1, Attempt: 1,
		State: run.Succeeded, CreatedBy: "admin", CreatedAt: at, ScheduledAt: at, FinishedAt: at, Params: params,
	}
	switch {
	case id == 1:
		r.Job.Name, r.State, r.Reason, attempt.Outcome = RareJob, run.Cancelled, "cancelled by admin", run.OutcomeStopped
	case id%101 == 0:
		r.State, r.Reason, attempt.Outcome = run.Failed, "the handler failed", run.OutcomeFailed
	}
	r.Attempts = []run.Attempt{attempt}
	return r
}
