package load

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"
)

// Queue is a system as a Driver sees it. A total counts the jobs of every load so far.
type Queue interface {
	// Store submits some jobs of a load, and returns once they are on disk.
	Store(ctx context.Context, of Load, jobs []Job) error
	// Settle returns once every result is stored. It is called after the last
	// start, so that polling takes nothing from the work.
	Settle(ctx context.Context, total int) error
	// Audit checks that the system's own record has each job succeed at its first attempt.
	Audit(ctx context.Context, total int) error
}

// Driver runs one load after another on a Queue, whose workers call Handle, Do or Note.
type Driver struct {
	Queue Queue
	// Blind says that starts are not reported, and so only Settle and Audit follow the jobs.
	Blind bool

	total   int
	current atomic.Pointer[ledger]
	fault   atomic.Pointer[error]
}

// Run submits a load, and returns once its results are stored.
func (d *Driver) Run(ctx context.Context, l Load) (*Trace, error) {
	return d.Track(ctx, l, func(int) error { return d.Submit(ctx) })
}

// Track is Run with the submitting left to cause, which is given the first job's number.
func (d *Driver) Track(ctx context.Context, l Load, cause func(first int) error) (*Trace, error) {
	book := newLedger(l, d.total)
	d.current.Store(book)
	d.total += l.Jobs
	err := cause(book.first)
	if err == nil && !d.Blind {
		err = book.await(ctx)
	}
	if err == nil {
		err = d.Queue.Settle(ctx, d.total)
	}
	book.trace.Stored = time.Since(book.began)
	return &book.trace, cmp.Or(d.err(), err)
}

// Submit makes the calls of the load that is being tracked.
func (d *Driver) Submit(ctx context.Context) error {
	book := d.current.Load()
	l := book.load
	if l.Work == Chain {
		return d.Queue.Store(ctx, l, []Job{NewJob(book.first)})
	}
	return Spread(ctx, (l.Jobs+l.Batch-1)/l.Batch, l.Submitters, func(call int) error {
		from := call * l.Batch
		jobs := make([]Job, min(l.Batch, l.Jobs-from))
		for i := range jobs {
			jobs[i] = NewJob(book.first + from + i)
		}
		time.Sleep(time.Duration(call)*l.Gap - time.Since(book.began))
		now := time.Since(book.began)
		for i := range jobs {
			book.trace.Submitted[from+i] = now
		}
		return d.Queue.Store(ctx, l, jobs)
	})
}

// Due records that every job of the tracked load was asked for at one instant.
func (d *Driver) Due(at time.Time) {
	book := d.current.Load()
	for i := range book.trace.Submitted {
		book.trace.Submitted[i] = at.Sub(book.began)
	}
}

// Note records that job n started.
func (d *Driver) Note(n int, at time.Time) {
	if err := d.current.Load().start(n, at); err != nil {
		d.Fail(err)
	}
}

// Do records a job's start, and does its work.
func (d *Driver) Do(job Job) error {
	if d.Note(job.N, time.Now()); d.current.Load().load.Work == Process {
		return RunProgram()
	}
	return nil
}

// Handle is Do for a system without workflows, where a job in a chain submits the next.
func (d *Driver) Handle(ctx context.Context, job Job) error {
	book := d.current.Load()
	if err := d.Do(job); err != nil || book.load.Work != Chain || !book.has(job.N+1) {
		return err
	}
	return d.Queue.Store(ctx, book.load, []Job{NewJob(job.N + 1)})
}

// Fail spoils the measurement. The first error is kept.
func (d *Driver) Fail(err error) { d.fault.CompareAndSwap(nil, &err) }

func (d *Driver) err() error {
	if err := d.fault.Load(); err != nil {
		return *err
	}
	return nil
}

// Verify checks that every job so far finished exactly once.
func (d *Driver) Verify(ctx context.Context) error {
	err := d.Queue.Audit(ctx, d.total)
	return cmp.Or(d.err(), err)
}
