package system

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/gridjob/gridjob/internal/testdb"
)

// databaseSettings are the same for every system: durable commits, and a cache that holds a bulk load.
var databaseSettings = map[testdb.Kind][]string{
	testdb.PostgreSQL: {"fsync=on", "synchronous_commit=on", "shared_buffers=1GB", "max_wal_size=4GB"},
	testdb.MariaDB:    {"innodb_flush_log_at_trx_commit=1", "innodb_buffer_pool_size=1G"},
}

// sqlitePragmas make a peer's SQLite as durable as GridJob's.
var sqlitePragmas = []string{"journal_mode=WAL", "synchronous=FULL"}

// startDatabase starts a new database server, and returns the URL of an empty database on it.
func (s *Stage) startDatabase(ctx context.Context, kind testdb.Kind) (server *testdb.Server, url string, err error) {
	if server, err = testdb.Start(ctx, kind, testdb.Options{Settings: databaseSettings[kind]}); err != nil {
		return nil, "", err
	}
	s.undo = append(s.undo, server.Close)
	if url, err = server.NewDatabase(ctx); err != nil {
		return nil, "", err
	}
	program := fmt.Sprintf("/proc/%d/exe", server.PID())
	if kind == testdb.MariaDB {
		return server, url, s.noteProgram(ctx, "MariaDB", program, "--version")
	}
	return server, url + "?sslmode=disable", s.noteProgram(ctx, "PostgreSQL", program, "--version")
}

// servePostgres is Serve for a library that needs only PostgreSQL.
func servePostgres(ctx context.Context, s *Stage) (err error) {
	_, s.Address, err = s.startDatabase(ctx, testdb.PostgreSQL)
	return err
}

// restPostgres does the upkeep that a sudden load of rows leaves PostgreSQL with.
func restPostgres(ctx context.Context, server *testdb.Server, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "VACUUM ANALYZE")
	return errors.Join(err, conn.Close(ctx), server.Exec(ctx, "CHECKPOINT"))
}
