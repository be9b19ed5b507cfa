package sqldb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

var errOtherRestore = errors.New("another restore into this database has begun")

// CheckVacant refuses a database that holds data in a schema's tables, other than
// what an unfinished restore left there. It reports whether there is such a restore.
func (db *DB) CheckVacant(ctx context.Context, s Schema) (restoring bool, err error) {
	state, err := db.readState(ctx, db, s)
	if err != nil {
		return false, err
	}
	if err := state.usable(s, state.restoring); err != nil || state.restoring != 0 {
		return state.restoring != 0, err
	}
	footprint, err := s.footprint(ctx)
	if err != nil {
		return false, err
	}
	for _, table := range slices.Sorted(maps.Keys(footprint)) {
		if !state.has(table) {
			continue
		}
		if !state.recorded {
			return false, fmt.Errorf("%s has a table named %s that gridjob did not make: restore into a new database", db, table)
		}
		occupied := fmt.Errorf("%s already holds data, in the table %s: restore into a new database", db, table)
		if err := db.Query(ctx, func(Row) error { return occupied }, fmt.Sprintf("SELECT 1 FROM %s LIMIT 1 OFFSET %d", table, footprint[table])); err != nil {
			return false, err
		}
	}
	return false, nil
}

// Restore fills a schema's tables over many transactions. Until the batch given
// to Finish has committed, Migrate refuses the schema.
type Restore struct {
	db     *DB
	schema Schema
	id     int64
}

// BeginRestore replaces a schema's tables with empty ones of the given version,
// whatever they held. Any restore that is still running there fails.
func (db *DB) BeginRestore(ctx context.Context, s Schema, version int) (*Restore, error) {
	r := &Restore{db, s, 1 + rand.Int64N(math.MaxInt64)}
	footprint, err := s.footprint(ctx)
	if err != nil {
		return nil, err
	}
	layouts, err := s.Layouts(ctx, version)
	if err != nil {
		return nil, err
	}
	err = db.locked(ctx, s, func(m *migration) error {
		m.version, m.step, m.unsure, m.restoring = 0, 0, 0, r.id
		if err := m.save(ctx); err != nil {
			return err
		}
		for table := range footprint {
			if err := m.exec(ctx, "DROP TABLE IF EXISTS "+table); err != nil {
				return err
			}
		}
		if err := m.advance(ctx, version); err != nil {
			return err
		}
		for _, t := range layouts {
			if err := m.exec(ctx, "DELETE FROM "+t.Name); err != nil {
				return err
			}
		}
		return nil
	})
	return r, err
}

// Insert commits rows, given as to Batch.Insert.
func (r *Restore) Insert(ctx context.Context, t *Table, values []any) error {
	var b Batch
	r.mark(&b, r.id)
	b.Insert(t, values)
	return r.db.Commit(ctx, &b)
}

// Migrate brings the restored tables up to date.
func (r *Restore) Migrate(ctx context.Context) error { return r.db.migrate(ctx, r.schema, r.id) }

// Finish adds to a batch the write that declares the tables whole.
func (r *Restore) Finish(b *Batch) { r.mark(b, 0) }

func (r *Restore) mark(b *Batch, restoring int64) {
	b.Guard(errOtherRestore, "UPDATE "+schemasTable+" SET restoring = ? WHERE name = ? AND restoring = ?", restoring, r.schema.Name, r.id)
}
