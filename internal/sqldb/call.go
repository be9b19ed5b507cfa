package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// The classes of error, which wrap the database's own.
var (
	// ErrFull is a write that failed for want of disk space.
	ErrFull = errors.New("the database's disk is full")
	// ErrDuplicate is a write of a key that is already there. Nothing was committed.
	ErrDuplicate = errors.New("the key is already in the database")
	// ErrUnreachable means that the database cannot be reached, does not answer in
	// time or is not the primary. A later call may succeed.
	ErrUnreachable = errors.New("the database is unreachable")

	errDeadlock = errors.New("the database undid a transaction to end a deadlock")
)

const (
	// silenceLimit is how long a server may leave a call without an answer, or a
	// query without its next row.
	silenceLimit = 5 * time.Second
	// slowestRate, in bytes a second, gives a large commit longer.
	slowestRate = 2 << 20
	// skipLimit is how long unwanted rows are read to keep their connection.
	skipLimit = 20 * time.Millisecond
	// holdSeconds is how long a server keeps the transaction of a silent client.
	holdSeconds = 2
	// lockSeconds is how long a statement waits for a row. It outlasts a silent client.
	lockSeconds   = 4
	deadlockTries = 5
)

var errSilent = fmt.Errorf("%w: it has stopped answering", ErrUnreachable)

// call is one use of the database, whose context ends if a server falls silent.
type call struct {
	db       *DB
	ctx      context.Context
	patience time.Duration
	// late says that the context had ended before the call began.
	late bool
	// These are nil if there is no limit on silence.
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

// begin starts a call, which must be released. A patience of 0 has no end.
func (db *DB) begin(ctx context.Context, patience time.Duration) *call {
	c := &call{db: db, ctx: ctx, patience: patience, late: ctx.Err() != nil}
	if db.file == "" && patience > 0 {
		c.ctx, c.cancel = context.WithCancelCause(ctx)
		c.timer = time.AfterFunc(patience, func() { c.cancel(errSilent) })
	}
	return c
}

func (c *call) wait(d time.Duration) {
	if c.timer != nil {
		c.timer.Reset(d)
	}
}

func (c *call) pause() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *call) release() {
	if c.timer != nil {
		c.timer.Stop()
		c.cancel(nil)
	}
}

// skip passes over the rest of a server's rows, unless a new connection would be cheaper.
func (c *call) skip(rows *sql.Rows) {
	c.wait(skipLimit)
	for more := c.timer != nil; more; {
		more = rows.Next()
	}
}

// explain adds its class to a driver's error. A call whose own context has ended
// gets that context's error instead.
func (c *call) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(context.Cause(c.ctx), errSilent):
		err = errSilent
	case c.ctx.Err() != nil:
		err = c.ctx.Err()
	default:
		err = c.db.dialect.classify(err)
	}
	// A caller with a short deadline never sees a server's silence for what it is.
	if errors.Is(err, ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) && !c.late {
		c.db.writer.hangUp()
	}
	return err
}

func (d *dialect) classify(err error) error {
	if class := d.class(err); class != nil && !errors.Is(err, class) {
		return fmt.Errorf("%w: %w", class, err)
	}
	return err
}

// networkClass is the class of an error that did not come from a server.
func networkClass(err error) error {
	if _, isNetwork := errors.AsType[net.Error](err); isNetwork ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) {
		return ErrUnreachable
	}
	return nil
}
