package cli

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/gridjob/gridjob/internal/dial"
	"github.com/gridjob/gridjob/internal/gen/pb"
)

// firstLook is how long an attempt may take to start before the user is told why.
// The time to each later look doubles.
const firstLook = time.Second

// errQuiet says that no page came before it was time to look at the run.
var errQuiet = errors.New("the log is quiet")

// follower passes on a run's logs, and tells the user on stderr what the run is doing.
type follower struct {
	app *app
	// run is as it was last seen.
	run  *pb.Run
	emit logSink

	// waitingFor is what the user was last told that the run waits for.
	waitingFor string
	// midLine is set while the log does not end in a newline.
	midLine bool
}

func (a *app) newFollower(r *pb.Run, emit logSink) *follower {
	return &follower{app: a, run: r, emit: emit}
}

// notef prints a status line, on a line of its own even where stdout and stderr are one terminal.
func (f *follower) notef(format string, args ...any) {
	f.endLine()
	f.app.notef(format, args...)
}

func (f *follower) endLine() {
	if f.midLine {
		f.app.notef("")
		f.midLine = false
	}
}

// followFrom passes on the log of an attempt and of each later one, until the run
// has ended. For a parent it passes on the logs of its tree.
func (f *follower) followFrom(ctx context.Context, attempt int32) error {
	if isParent(f.run) {
		return f.followTree(ctx)
	}
	for ; f.mayHave(attempt); attempt++ {
		if err := f.copyLog(ctx, attempt, true); err != nil {
			return err
		}
		if err := f.refresh(ctx); err != nil {
			return err
		}
		if f.mayHave(attempt + 1) {
			f.noteEnd(attempt)
		}
	}
	return nil
}

// mayHave reports whether the run has made an attempt, or may yet make it.
func (f *follower) mayHave(attempt int32) bool {
	return attempt <= f.run.GetAttempt() || !stateOf(f.run).Final()
}

// copyLog passes on an attempt's log: to its end if follow is set, else as far as it has got.
func (f *follower) copyLog(ctx context.Context, attempt int32, follow bool) error {
	request := &pb.ReadLogRequest{Namespace: f.run.GetNamespace(), Id: itoa(f.run.GetId()), Attempt: attempt, Follow: follow}
	if follow {
		if done, err := f.awaitStart(ctx, request); done || err != nil {
			return err
		}
	}
	for {
		page, err := persist(ctx, f.app, f.app.api.Runs.ReadLog, request)
		if err != nil {
			return err
		}
		if done, err := f.take(request, page); done || err != nil {
			return err
		}
	}
}

// take passes on a page and moves the request past it. It reports whether that was the last.
func (f *follower) take(request *pb.ReadLogRequest, page *pb.LogPage) (done bool, err error) {
	request.Offset = page.GetNextOffset()
	if len(page.GetData()) > 0 {
		f.midLine = !bytes.HasSuffix(page.GetData(), []byte("\n"))
		err = f.emit("", page, page.GetComplete())
	}
	return page.GetComplete() || page.GetCaughtUp() && !request.GetFollow(), err
}

// awaitStart waits for an attempt's first page or for word that it has begun,
// and meanwhile says what holds it up. It reports whether the log has ended.
func (f *follower) awaitStart(ctx context.Context, request *pb.ReadLogRequest) (done bool, err error) {
	attempt := request.GetAttempt()
	for patience := firstLook; ; patience = min(2*patience, dial.LongPoll) {
		page, err := f.readWithin(ctx, request, patience)
		if err != nil && !errors.Is(err, errQuiet) {
			return false, err
		}
		// A first attempt that starts at once needs no word, and so no further call.
		if len(page.GetData()) > 0 && attempt == 1 && f.waitingFor == "" {
			return f.take(request, page)
		}
		if err := f.refresh(ctx); err != nil {
			return false, err
		}
		begun := f.run.GetAttempt() >= attempt
		if begun {
			f.noteStart(attempt)
		}
		switch {
		case page != nil && (begun || page.GetComplete()):
			return f.take(request, page)
		case begun || stateOf(f.run).Final():
			return !begun, nil
		}
		if err := f.explainWait(ctx); err != nil {
			return false, err
		}
	}
}

// readWithin returns the next page, or errQuiet if none comes in time.
func (f *follower) readWithin(ctx context.Context, request *pb.ReadLogRequest, patience time.Duration) (*pb.LogPage, error) {
	// A deadline would be sent to the server, which could then answer with an error of its own.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(patience, func() { cancel(errQuiet) }).Stop()
	page, err := f.app.api.Runs.ReadLog(ctx, request)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return page, err
}

func (f *follower) refresh(ctx context.Context) error {
	r, err := persist(ctx, f.app, f.app.api.Runs.GetRun, requestFor(f.run))
	if err == nil {
		f.run = r
	}
	return err
}

// explainWait says why the run has not started, unless that has been said.
func (f *follower) explainWait(ctx context.Context) error {
	if state := stateOf(f.run); state.Assigned() || f.run.GetReason() == f.waitingFor {
		return nil
	}
	why, err := persist(ctx, f.app, f.app.api.Runs.ExplainRun, requestFor(f.run))
	if err != nil || why.GetState() != f.run.GetState() {
		return err
	}
	f.waitingFor = f.run.GetReason()
	why.Details = nil // they repeat what a follower has seen; `why` has them
	f.endLine()
	f.app.printExplanation(f.app.stderr, runTitle(f.run), why)
	return nil
}

func (f *follower) noteStart(attempt int32) {
	if at := f.attempt(attempt); at != nil && (attempt > 1 || f.waitingFor != "") {
		f.notef("Attempt %d started on %s.", attempt, at.GetWorker())
	}
	f.waitingFor = ""
}

func (f *follower) noteEnd(attempt int32) {
	if at := f.attempt(attempt); at.GetOutcome() != "" {
		f.notef("%s", sentence("Attempt "+itoa(attempt), at.GetOutcome(), at.GetError()))
	}
}

// attempt returns nil for one that the run does not describe.
func (f *follower) attempt(number int32) *pb.Attempt {
	for _, at := range f.run.GetAttempts() {
		if at.GetNumber() == number {
			return at
		}
	}
	return nil
}
