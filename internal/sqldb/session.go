package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"
)

// session is a transaction that may read, and may take long: a migration or a snapshot.
type session struct {
	db   *DB
	conn *sql.Conn
	// patience is for each statement, as in DB.begin.
	patience time.Duration
}

// inSession runs use in the transaction that start opens, and commits if it succeeds.
func (db *DB) inSession(ctx context.Context, start string, patience time.Duration, use func(*session) error) error {
	c := db.begin(ctx, silenceLimit)
	conn, err := db.pool.Conn(c.ctx)
	err = c.explain(err)
	if c.release(); err != nil {
		return err
	}
	// Dropping the connection undoes whatever was not committed, and any setting or lock.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	s := &session{db, conn, patience}
	if err := s.exec(ctx, start); err != nil {
		return err
	}
	if err := use(s); err != nil {
		return err
	}
	return s.exec(ctx, "COMMIT")
}

func (s *session) exec(ctx context.Context, query string, args ...any) error {
	c := s.db.begin(ctx, s.patience)
	defer c.release()
	_, err := s.conn.ExecContext(c.ctx, query, args...)
	return c.explain(err)
}

func (s *session) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	return s.db.query(s.db.begin(ctx, s.patience), s.conn, each, query, args)
}

// Snapshot reads a database as it was at one moment, while writes go on.
type Snapshot struct{ *session }

// Snapshot calls use with a snapshot. A server gives up on one that is left
// unread for ten minutes.
func (db *DB) Snapshot(ctx context.Context, use func(Snapshot) error) error {
	return db.inSession(ctx, db.dialect.snapshot, time.Minute, func(s *session) error { return use(Snapshot{s}) })
}

// Version returns the version of a schema in the snapshot. It refuses one that
// is absent, newer than this release or partly made.
func (s Snapshot) Version(ctx context.Context, schema Schema) (int, error) {
	state, err := s.db.readState(ctx, s, schema)
	if err == nil {
		err = state.usable(schema, 0)
	}
	if err == nil && state.step > 0 {
		err = errors.New("a migration is unfinished: start a server to finish it")
	} else if err == nil && state.version == 0 {
		err = fmt.Errorf("%s has no %s tables", s.db, schema.Name)
	}
	return state.version, err
}
