// Package sqldb is the thin layer between the queries, which are written once,
// and the databases: placeholders, column types, bulk writes and error classes.
//
// Queries use ? for parameters, and values are int64, string or []byte.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
)

// ErrFull is wrapped by a write that failed for want of disk space.
var ErrFull = errors.New("the database's disk is full")

// DB is an open database. It is safe for concurrent use.
type DB struct {
	pool   *sql.DB
	writer *sqliteWriter
}

// Row is the current row of a query.
type Row = *sql.Rows

// Borrowed is bytes scanned without a copy. They are good until the next row.
type Borrowed = sql.RawBytes

// Query calls each for every row, until it returns an error.
func (db *DB) Query(ctx context.Context, each func(Row) error, query string, args ...any) error {
	rows, err := db.pool.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// QueryRow runs a query for at most one row.
func (db *DB) QueryRow(ctx context.Context, query string, args ...any) *sql.Row {
	return db.pool.QueryRowContext(ctx, query, args...)
}

// Commit applies a batch as one transaction, and returns once it is on disk.
// After an error other than a guard's, the batch may or may not have been applied.
func (db *DB) Commit(ctx context.Context, b *Batch) error {
	return db.writer.commit(ctx, b)
}

// Close waits for work in progress and closes the database.
func (db *DB) Close() error {
	return errors.Join(db.writer.close(), db.pool.Close())
}
