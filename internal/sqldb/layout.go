package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// Kind is what a column holds: an int64, a string or a []byte.
type Kind string

// The kinds of column.
const (
	Int   Kind = "INTEGER"
	Text  Kind = "TEXT"
	Bytes Kind = "BLOB"
)

// Layout is a table as a schema makes it.
type Layout struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
}

// Column is one column of a Layout.
type Column struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}

// Equal reports whether two tables have the same name and columns.
func (l Layout) Equal(other Layout) bool {
	return l.Name == other.Name && slices.Equal(l.Columns, other.Columns)
}

// Names returns the names of the columns.
func (l Layout) Names() []string {
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		names[i] = c.Name
	}
	return names
}

// Layouts returns the tables of a schema at one of its versions, by name.
func (s Schema) Layouts(ctx context.Context, version int) (layouts []Layout, err error) {
	err = s.rehearse(ctx, version, func(scratch *DB) (err error) {
		layouts, err = readLayouts(ctx, scratch)
		return err
	})
	return layouts, err
}

// rehearse runs migrations on a database in memory, and calls after following
// each statement. That is how a schema's tables are known without a list of
// them, and told from the others in the same database.
func (s Schema) rehearse(ctx context.Context, version int, after func(scratch *DB) error) error {
	pool, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return err
	}
	defer pool.Close()
	pool.SetMaxOpenConns(1)
	scratch := &DB{file: ":memory:", dialect: sqliteDialect, pool: pool, writer: new(sqliteWriter)}
	for _, statement := range slices.Concat(s.Migrations[:version]...) {
		if _, err := pool.ExecContext(ctx, sqliteDialect.types.Replace(statement)); err != nil {
			return fmt.Errorf("the %s schema: %w", s.Name, err)
		}
		if err := after(scratch); err != nil {
			return err
		}
	}
	return nil
}

func readLayouts(ctx context.Context, scratch *DB) (layouts []Layout, err error) {
	err = scratch.Query(ctx, func(row Row) error {
		var table string
		var c Column
		var required bool
		if err := row.Scan(&table, &c.Name, &c.Kind, &required); err != nil {
			return err
		}
		if !required || !slices.Contains([]Kind{Int, Text, Bytes}, c.Kind) {
			return fmt.Errorf("%s.%s must be declared with one of a schema's column types", table, c.Name)
		}
		if len(layouts) == 0 || layouts[len(layouts)-1].Name != table {
			layouts = append(layouts, Layout{Name: table})
		}
		last := &layouts[len(layouts)-1]
		last.Columns = append(last.Columns, c)
		return nil
	}, `SELECT t.name, c.name, c.type, c."notnull" OR c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' ORDER BY t.name, c.cid`)
	return layouts, err
}

// footprint returns every table that a schema has ever had, with the most rows
// that its migrations put there.
func (s Schema) footprint(ctx context.Context) (map[string]int, error) {
	seeded := map[string]int{}
	return seeded, s.rehearse(ctx, len(s.Migrations), func(scratch *DB) error {
		layouts, err := readLayouts(ctx, scratch)
		for _, t := range layouts {
			var rows int
			if err := scratch.QueryRow(ctx, "SELECT COUNT(*) FROM "+t.Name).Scan(&rows); err != nil {
				return err
			}
			seeded[t.Name] = max(seeded[t.Name], rows)
		}
		return err
	})
}
