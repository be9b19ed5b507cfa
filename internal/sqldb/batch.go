package sqldb

import "strings"

// Batch is the writes of one transaction, in order. It cannot read, so no lock
// is ever held while its author thinks; a guard makes it conditional.
type Batch struct {
	steps []step
}

// step is one statement, or a bulk write of args to table.
type step struct {
	query     string
	unchanged error

	bulk  bulkKind
	table *Table

	args []any
}

type bulkKind uint8

const (
	bulkInsert bulkKind = iota + 1
	bulkUpsert
	bulkDelete
)

// Table describes a table to the bulk writes. The first Key columns are its primary key.
type Table struct {
	Name    string
	Columns []string
	Key     int
}

// Exec adds a statement.
func (b *Batch) Exec(query string, args ...any) {
	b.steps = append(b.steps, step{query: query, args: args})
}

// Guard adds an UPDATE or DELETE that must match a row. If it does not, nothing
// is committed and Commit returns unchanged.
func (b *Batch) Guard(unchanged error, query string, args ...any) {
	b.steps = append(b.steps, step{query: query, args: args, unchanged: unchanged})
}

// Insert adds rows, given one after another with a value for each column.
func (b *Batch) Insert(t *Table, values []any) { b.addBulk(bulkInsert, t, values) }

// Upsert is like Insert, but replaces a row that has the same key. No key may
// be given twice.
func (b *Batch) Upsert(t *Table, values []any) { b.addBulk(bulkUpsert, t, values) }

// Delete removes the rows whose first column has one of the values.
func (b *Batch) Delete(t *Table, values []any) { b.addBulk(bulkDelete, t, values) }

func (b *Batch) addBulk(kind bulkKind, t *Table, values []any) {
	if len(values) > 0 {
		b.steps = append(b.steps, step{bulk: kind, table: t, args: values})
	}
}

// width is the number of values that make one row of a bulk write.
func (s *step) width() int {
	if s.bulk == bulkDelete {
		return 1
	}
	return len(s.table.Columns)
}

// List returns "(?, ?, …)" with n parameters.
func List(n int) string { return "(?" + strings.Repeat(", ?", n-1) + ")" }
