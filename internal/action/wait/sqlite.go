package wait

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

type sqliteFile struct{}

func (sqliteFile) open(text string) (*sql.DB, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(text, "sqlite:"), "//")
	if path == "" {
		return nil, errors.New("the url names no file: write sqlite:PATH")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	connector, err := sqlite.NewConnector((&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(1000)"}).String())
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	// Each try opens the file afresh, in case another has been moved into its place.
	db.SetMaxIdleConns(0)
	return db, nil
}

// begin bars ATTACH and VACUUM INTO, which make files even from a read-only database.
func (sqliteFile) begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	if _, err := sqlite.Limit(conn, sqlite3.SQLITE_LIMIT_ATTACHED, 0); err != nil {
		return nil, err
	}
	return conn.BeginTx(ctx, nil)
}

func (sqliteFile) spell(query string) string { return query }

func (sqliteFile) judge(err error) (answered, passing bool) {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false, false
	}
	const primaryCode = 0xff
	switch e.Code() & primaryCode {
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR:
		return true, true
	}
	return true, false
}
