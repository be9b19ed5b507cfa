package sqldb

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Schema is the tables that one package owns, as the migrations that make
// them. A released migration never changes; a new one goes at the end.
//
// Statements spell column types as {id} (a 64-bit primary key), {int}, {name}
// (UTF-8 without NUL, up to 255 bytes, compared bytewise), {key} (up to 1,024
// bytes) and {bytes}. A statement makes one change, so that MySQL can tell
// after a crash whether it ran.
type Schema struct {
	Name       string
	Migrations [][]string
}

const (
	schemasTable  = "gridjob_schemas"
	createSchemas = "CREATE TABLE " + schemasTable +
		" (name {name}, version {int}, step {int}, unsure {int}, restoring {int}, PRIMARY KEY (name))"
)

// schemaState is a schema's row in schemasTable, and the database's tables.
type schemaState struct {
	recorded bool
	version  int
	// step is which statement of the next migration was reached, counting from 1.
	// Only MySQL commits in the middle of one; unsure is 1 if that statement may have run.
	step, unsure int
	// restoring identifies a restore that has not finished, or is 0.
	restoring int64
	// tables says of each table whether its writes are durable transactions.
	tables map[string]bool
}

// reader is a database or a session.
type reader interface {
	Query(ctx context.Context, each func(Row) error, query string, args ...any) error
}

func (db *DB) readState(ctx context.Context, from reader, s Schema) (state schemaState, err error) {
	state.tables = map[string]bool{}
	err = from.Query(ctx, func(row Row) error {
		var name string
		var durable bool
		err := row.Scan(&name, &durable)
		state.tables[name] = durable
		return err
	}, db.dialect.tables)
	if err != nil || !state.has(schemasTable) {
		return state, err
	}
	err = from.Query(ctx, func(row Row) error {
		state.recorded = true
		return row.Scan(&state.version, &state.step, &state.unsure, &state.restoring)
	}, "SELECT version, step, unsure, restoring FROM "+schemasTable+" WHERE name = ?", s.Name)
	return state, err
}

func (state *schemaState) has(table string) bool {
	_, exists := state.tables[table]
	return exists
}

// usable refuses a schema that is newer than s, or that belongs to any restore but the given one.
func (state *schemaState) usable(s Schema, restore int64) error {
	switch {
	case state.version > len(s.Migrations):
		return fmt.Errorf("the database's %s schema is version %d, and this gridjob knows only up to %d: run a newer gridjob",
			s.Name, state.version, len(s.Migrations))
	case state.restoring == restore:
		return nil
	case restore != 0:
		return errOtherRestore
	}
	return fmt.Errorf("a restore into this database is running or was interrupted, so its %s tables are incomplete: let it finish, or run it again", s.Name)
}

// Migrate brings a schema up to date. Any number of processes may do so at once.
// It refuses a schema that a newer release wrote, or that a restore has not finished.
func (db *DB) Migrate(ctx context.Context, s Schema) error {
	state, err := db.readState(ctx, db, s)
	if err != nil {
		return err
	}
	if err := state.usable(s, 0); err != nil {
		return err
	}
	if state.version < len(s.Migrations) {
		return db.migrate(ctx, s, 0)
	}
	return state.checkDurable(ctx, s)
}

// checkDurable refuses a table that was converted to MyISAM, or made UNLOGGED.
func (state *schemaState) checkDurable(ctx context.Context, s Schema) error {
	if !slices.Contains(slices.Collect(maps.Values(state.tables)), false) {
		return nil
	}
	layouts, err := s.Layouts(ctx, len(s.Migrations))
	for _, t := range layouts {
		if state.has(t.Name) && !state.tables[t.Name] {
			return fmt.Errorf("a crash could damage the table %s: it must use InnoDB on MySQL, and be logged on PostgreSQL", t.Name)
		}
	}
	return err
}

func (db *DB) migrate(ctx context.Context, s Schema, restore int64) error {
	return db.locked(ctx, s, func(m *migration) error {
		if err := m.usable(s, restore); err != nil {
			return err
		}
		return m.advance(ctx, len(s.Migrations))
	})
}

// migration is the sole right to change a database's tables.
type migration struct {
	*session
	schemaState
	schema Schema
}

func (db *DB) locked(ctx context.Context, s Schema, use func(*migration) error) error {
	return db.inSession(ctx, db.dialect.lock, 0, func(in *session) error {
		state, err := db.readState(ctx, in, s)
		if err != nil {
			return err
		}
		return use(&migration{in, state, s})
	})
}

// save writes the schema's row.
func (m *migration) save(ctx context.Context) error {
	query := "UPDATE " + schemasTable + " SET version = ?, step = ?, unsure = ?, restoring = ? WHERE name = ?"
	if !m.recorded {
		query = "INSERT INTO " + schemasTable + " (version, step, unsure, restoring, name) VALUES " + List(5)
	}
	if !m.has(schemasTable) {
		if err := m.exec(ctx, m.db.dialect.types.Replace(createSchemas)); err != nil {
			return fmt.Errorf("creating tables: %w", err)
		}
	}
	m.recorded, m.tables[schemasTable] = true, true
	return m.exec(ctx, query, m.version, m.step, m.unsure, m.restoring, m.schema.Name)
}

// advance runs the migrations up to a version.
func (m *migration) advance(ctx context.Context, version int) error {
	for ; m.version < version; m.version, m.step = m.version+1, 0 {
		statements := m.schema.Migrations[m.version]
		for m.step = max(m.step, 1); m.step <= len(statements); m.step++ {
			if err := m.apply(ctx, statements[m.step-1]); err != nil {
				return fmt.Errorf("migrating the %s schema to version %d: %w", m.schema.Name, m.version+1, err)
			}
		}
	}
	return m.save(ctx)
}

// apply runs one statement. MySQL commits just before and just after DDL, and
// at no other time, so the row that a crash leaves there always names a DDL
// statement that may have run, with everything before it done and nothing after.
func (m *migration) apply(ctx context.Context, statement string) error {
	again := m.unsure == 1
	m.unsure = 1
	if err := m.save(ctx); err != nil {
		return err
	}
	m.unsure = 0
	err := m.exec(ctx, m.db.dialect.types.Replace(statement))
	if repeated := m.db.dialect.repeated; repeated == nil || !repeated(err) {
		return err
	}
	if again {
		return nil
	}
	// It clashed with something that is not ours, which the next try must not adopt.
	if m.save(ctx) == nil {
		_ = m.exec(ctx, "COMMIT") // the clash is the error to report
	}
	return err
}
