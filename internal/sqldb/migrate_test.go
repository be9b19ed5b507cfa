package sqldb_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/gridjob/gridjob/internal/sqldb"
	"github.com/gridjob/gridjob/internal/testdb"
)

var newer = sqldb.Schema{Name: schema.Name, Migrations: append(schema.Migrations[:1:1], []string{
	`ALTER TABLE fence ADD COLUMN extra {int} DEFAULT 5`,
	`UPDATE fence SET seq = seq + extra`,
	`CREATE INDEX items_by_n ON items (n)`,
	`DROP TABLE marks`,
	`UPDATE fence SET seq = seq + 2`,
})}

func TestUpgradeAndRefusalToGoBack(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		must(t, migrated(t, db).Commit(t.Context(), turn(0)))
		for range 2 {
			must(t, db.Migrate(t.Context(), newer))
			expectRows(t, db, "8", "SELECT seq FROM fence")
		}
		expectSays(t, db.Migrate(t.Context(), schema), "test schema is version 2, and this gridjob knows only up to 1")
	})
}

func TestServersThatStartTogether(t *testing.T) {
	eachRoute(t, func(t *testing.T, s *testdb.Server) {
		url := testdb.NewDatabase(t, s)
		var wg sync.WaitGroup
		start := make(chan struct{})
		for i := range 6 {
			db := testdb.Connect(t, url)
			wg.Go(func() {
				<-start
				other := sqldb.Schema{Name: "other", Migrations: [][]string{{"CREATE TABLE other (id {id})"}}}
				for _, s := range []sqldb.Schema{newer, other, newer}[i%2:] {
					if err := db.Migrate(t.Context(), s); err != nil {
						t.Error(err)
					}
				}
			})
		}
		close(start)
		wg.Wait()
		expectRows(t, testdb.Connect(t, url), "7", "SELECT seq FROM fence")
	})
}

func TestAnotherProgramsTableIsNeverAdopted(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sqldb.DB) {
		theirs := sqldb.Schema{Name: "theirs", Migrations: [][]string{{"CREATE TABLE items (id {id})"}}}
		must(t, db.Migrate(t.Context(), theirs))
		for range 2 {
			expectSays(t, db.Migrate(t.Context(), schema), "already exists")
		}
		theirs.Migrations = append(theirs.Migrations, []string{"DROP TABLE items"})
		must(t, db.Migrate(t.Context(), theirs))
		must(t, migrated(t, db).Commit(t.Context(), turn(0)))
	})
}

// The client dies at points a few bytes apart, which fall between any two of its statements.
func TestCrashAnywhereInAMigration(t *testing.T) {
	eachServer(t, func(t *testing.T, kind testdb.Kind) {
		s := testdb.Shared(t, kind)
		url := testdb.NewDatabase(t, s)
		direct := testdb.Connect(t, url)
		for n, crashed := 0, true; crashed; n++ {
			table := fmt.Sprint("t", n)
			changes := sqldb.Schema{Name: table, Migrations: [][]string{
				{"CREATE TABLE " + table + " (id {id})", "INSERT INTO " + table + " (id) VALUES (1)"},
				{"ALTER TABLE " + table + " ADD COLUMN n {int} DEFAULT 0", "UPDATE " + table + " SET n = n + 1"},
			}}
			crashed = migrateUntil(t, s, url, changes, int64(n)*24)
			must(t, direct.Migrate(t.Context(), changes))
			expectRows(t, direct, "1", "SELECT n FROM "+table)
		}
	})
}

// migrateUntil cuts a migration off once it has sent some bytes, and reports whether it got that far.
func migrateUntil(t *testing.T, s *testdb.Server, url string, changes sqldb.Schema, bytes int64) (crashed bool) {
	relay, err := testdb.NewRelay(s.Addr())
	must(t, err)
	defer relay.Close()
	db, err := sqldb.Open(t.Context(), testdb.Via(url, relay.Addr()))
	must(t, err)
	defer db.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	frozen := relay.FreezeAfter(bytes)
	go func() {
		select {
		case <-frozen:
			cancel()
		case <-ctx.Done():
		}
	}()
	return db.Migrate(ctx, changes) != nil
}

func TestLayoutsRefuseAColumnThatBackupsCannotHold(t *testing.T) {
	for _, column := range []string{"n INTEGER", "n REAL NOT NULL"} {
		_, err := sqldb.Schema{Migrations: [][]string{{"CREATE TABLE t (" + column + ")"}}}.Layouts(t.Context(), 1)
		expectSays(t, err, "t.n must be declared")
	}
}
