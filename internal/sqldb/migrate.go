package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"
)

// Schema is the tables that one package owns, as the migrations that make
// them. A released migration never changes; a new one goes at the end.
//
// Statements spell column types as {id} (a 64-bit primary key), {int}, {name}
// (short text, compared bytewise), {key} (short bytes) and {bytes}.
type Schema struct {
	Name       string
	Migrations [][]string
}

var sqliteTypes = strings.NewReplacer(
	"{id}", "INTEGER PRIMARY KEY",
	"{int}", "INTEGER NOT NULL",
	"{name}", "TEXT NOT NULL",
	"{key}", "BLOB NOT NULL",
	"{bytes}", "BLOB NOT NULL",
)

// Migrate brings a schema up to date. It refuses one that a newer release wrote.
func (db *DB) Migrate(ctx context.Context, s Schema) error {
	migrations := make([]*goose.Migration, len(s.Migrations))
	for i, statements := range s.Migrations {
		up := func(ctx context.Context, tx *sql.Tx) error {
			for _, statement := range statements {
				if _, err := tx.ExecContext(ctx, sqliteTypes.Replace(statement)); err != nil {
					return err
				}
			}
			return nil
		}
		migrations[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: up}, nil)
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.pool, nil,
		goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true), goose.WithTableName(s.Name+"_migrations"))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("the database's %s schema is version %d, and this gridjob knows only up to %d: run a newer gridjob", s.Name, current, known)
	}
	if err == nil && current < known {
		_, err = provider.Up(ctx)
	}
	if err != nil {
		return fmt.Errorf("migrating the %s schema: %w", s.Name, err)
	}
	return nil
}
