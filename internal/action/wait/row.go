package wait

import (
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gridjob/gridjob/internal/job"
)

// row is the first of a query's answer. The zero row stands for none.
type row struct {
	// values are by column. Of two columns with one name, the first counts.
	values map[string]any
	// ready is set if the first value is not null, false, zero or empty.
	ready bool
}

func readRow(rows *sql.Rows) (row, error) {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return row{}, err
	}
	cells, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return row{}, err
	}
	r := row{values: make(map[string]any, len(columns))}
	for i, column := range slices.Backward(columns) {
		value := jsonValue(cells[i], column.DatabaseTypeName())
		r.values[column.Name()], r.ready = value, isSomething(value)
	}
	return r, nil
}

// jsonValue turns what a driver gave into nil, a bool, a json.Number, a string, a slice or a map.
func jsonValue(cell any, columnType string) any {
	switch v := cell.(type) {
	case nil, bool:
		return v
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case string:
		return fromText([]byte(v), columnType)
	case []byte:
		return fromText(v, columnType)
	default:
		return numeral(fmt.Sprint(v))
	}
}

// fromText reads the types that drivers leave as text or bytes.
func fromText(text []byte, columnType string) any {
	switch strings.TrimPrefix(columnType, "UNSIGNED ") {
	case "NUMERIC", "DECIMAL", "BIGINT":
		return numeral(string(text))
	case "JSON", "JSONB":
		if value, err := job.DecodeValue(text); err == nil {
			return value
		}
	case "BIT":
		return json.Number(bits(text).String())
	}
	if !utf8.Valid(text) {
		return base64.StdEncoding.EncodeToString(text)
	}
	return string(text)
}

// bits reads PostgreSQL's binary digits, or else MySQL's bytes.
func bits(text []byte) *big.Int {
	if n, ok := new(big.Int).SetString(string(text), 2); ok {
		return n
	}
	return new(big.Int).SetBytes(text)
}

// numeral leaves as a string what JSON has no number for, such as NaN.
func numeral(text string) any {
	var n json.Number
	if json.Unmarshal([]byte(text), &n) != nil {
		return text
	}
	return n
}

func isSomething(value any) bool {
	switch v := value.(type) {
	case bool:
		return v
	case json.Number:
		digits, _, _ := strings.Cut(strings.ToLower(v.String()), "e")
		return strings.ContainsAny(digits, "123456789")
	case string:
		return v != ""
	case []any:
		return len(v) > 0
	case map[string]any:
		return len(v) > 0
	default:
		return false
	}
}
