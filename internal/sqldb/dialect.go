package sqldb

import (
	"fmt"
	"strings"
)

// dialect is how one make of database spells what the others spell differently.
type dialect struct {
	// types spells the column types of a Schema.
	types *strings.Replacer
	// class returns the class of a driver's error, or nil.
	class func(error) error
	// tables lists the tables: each one's name, and 1 if its writes are durable transactions.
	tables string
	// lock opens a transaction that no other migration runs beside, and snapshot
	// one that reads a single moment. Their connection is not used again.
	lock, snapshot string
	// repeated recognises the error of a DDL statement that has run before. It is
	// nil where DDL is transactional.
	repeated func(error) bool
	// walk returns the start of a query that follows an index from its end: FROM
	// and a condition on the first column, and then the order.
	walk func(ix *Index) (from, order string)
}

// Index describes an index to Descend. No other index of its table may begin
// with the same column.
type Index struct {
	Table, Name string
	Columns     []string
}

// Descend returns a query for the greatest values of an index's last column, in
// falling order. Its parameters are a value for each of the other columns, and
// then a bound above the results. Whatever the database believes about its
// data, the query reads only the entries that it returns.
func (db *DB) Descend(ix *Index, most int) string {
	from, order := db.dialect.walk(ix)
	for _, column := range ix.Columns[1 : len(ix.Columns)-1] {
		from += " AND " + column + " = ?"
	}
	return fmt.Sprintf("SELECT %s FROM %s AND %[1]s < ? ORDER BY %[3]s LIMIT %[4]d", ix.last(), from, order, most)
}

func (ix *Index) last() string { return ix.Columns[len(ix.Columns)-1] }

// hinted is the walk of a database that can be told which index to use.
func hinted(hint string) func(*Index) (from, order string) {
	return func(ix *Index) (from, order string) {
		return fmt.Sprintf("%s "+hint+" WHERE %s = ?", ix.Table, ix.Name, ix.Columns[0]), ix.last() + " DESC"
	}
}
