package sqldb

import (
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// PostgreSQL's ids for types.
const (
	oidBool    = 16
	oidBytea   = 17
	oidName    = 19
	oidInt8    = 20
	oidInt2    = 21
	oidInt4    = 23
	oidText    = 25
	oidVarchar = 1043
	oidNumeric = 1700
)

var arrayOf = map[uint32]uint32{oidBytea: 1001, oidText: 1009, oidInt8: 1016}

// params is a statement's parameters, in binary format.
type params struct {
	types  []uint32
	values [][]byte
}

// appendValue appends a normalized value, and returns its type.
func appendValue(buf []byte, v any) ([]byte, uint32) {
	switch v := v.(type) {
	case int64:
		return binary.BigEndian.AppendUint64(buf, uint64(v)), oidInt8
	case string:
		return append(buf, v...), oidText
	default:
		return append(buf, v.([]byte)...), oidBytea
	}
}

// scalars makes a parameter of each value.
func scalars(values []any) params {
	p := params{make([]uint32, len(values)), make([][]byte, len(values))}
	buf := make([]byte, 0, Size(values))
	for i, v := range values {
		start := len(buf)
		buf, p.types[i] = appendValue(buf, v)
		p.values[i] = buf[start:]
	}
	return p
}

// arrays makes a parameter of each column of a bulk write. They are good until the next call.
func (c *postgresConn) arrays(s *step) params {
	const header = 20
	width := s.width()
	p := params{make([]uint32, width), make([][]byte, width)}
	buf := slices.Grow(c.scratch[:0], Size(s.args)+header*width)
	if cap(buf) <= keptBuffer {
		c.scratch = buf
	}
	for column := range width {
		start := len(buf)
		_, element := appendValue(buf, s.args[column]) // only for its type
		// One dimension, no NULLs, the type, the length and the first index.
		for _, n := range []uint32{1, 0, element, uint32(s.rows()), 1} {
			buf = binary.BigEndian.AppendUint32(buf, n)
		}
		for i := column; i < len(s.args); i += width {
			length := len(buf)
			buf, _ = appendValue(append(buf, 0, 0, 0, 0), s.args[i])
			binary.BigEndian.PutUint32(buf[length:], uint32(len(buf)-length-4))
		}
		p.types[column], p.values[column] = arrayOf[element], buf[start:]
	}
	return p
}

// postgresRows is the answer to a query, read as it arrives.
type postgresRows struct {
	// conn is nil once the answer has ended.
	conn  *postgresConn
	names []string
	types []uint32
}

func newPostgresRows(c *postgresConn, description *pgproto3.RowDescription) *postgresRows {
	r := &postgresRows{conn: c}
	for _, field := range description.Fields {
		r.names, r.types = append(r.names, string(field.Name)), append(r.types, field.DataTypeOID)
	}
	return r
}

// Columns implements driver.Rows.
func (r *postgresRows) Columns() []string { return r.names }

// Next implements driver.Rows.
func (r *postgresRows) Next(dest []driver.Value) (err error) {
	var row *pgproto3.DataRow
	if r.conn != nil {
		row, _ = r.conn.next().(*pgproto3.DataRow)
	}
	if row == nil {
		if err := r.Close(); err != nil {
			return err
		}
		return io.EOF
	}
	if len(row.Values) != len(dest) {
		return fmt.Errorf("the server sent a row of %d columns, not %d", len(row.Values), len(dest))
	}
	for i, value := range row.Values {
		if dest[i], err = decodeValue(r.types[i], value); err != nil {
			return fmt.Errorf("column %s: %w", r.names[i], err)
		}
	}
	return nil
}

// Close implements driver.Rows.
func (r *postgresRows) Close() error {
	conn := r.conn
	if conn == nil {
		return nil
	}
	r.conn = nil
	return conn.finish()
}

func decodeValue(oid uint32, value []byte) (driver.Value, error) {
	switch {
	case value == nil:
		return nil, nil
	case oid == oidBytea || oid == oidText || oid == oidVarchar || oid == oidName:
		return value, nil
	case oid == oidInt8 && len(value) == 8:
		return int64(binary.BigEndian.Uint64(value)), nil
	case oid == oidInt4 && len(value) == 4:
		return int64(int32(binary.BigEndian.Uint32(value))), nil
	case oid == oidInt2 && len(value) == 2:
		return int64(int16(binary.BigEndian.Uint16(value))), nil
	case oid == oidBool && len(value) == 1:
		return int64(value[0]), nil
	case oid == oidNumeric:
		if n, ok := decodeWhole(value); ok {
			return n, nil
		}
	}
	return nil, fmt.Errorf("a value of PostgreSQL's type %d is not a 64-bit integer, text or bytes", oid)
}

// decodeWhole reads a numeric, such as a SUM, that is a whole number. After four
// 16-bit fields (digits, weight, sign and scale) come its digits, in base 10,000.
func decodeWhole(value []byte) (n int64, ok bool) {
	const base, negative = 10_000, 0x4000
	if len(value) < 8 {
		return 0, false
	}
	weight, sign, digits := int(int16(binary.BigEndian.Uint16(value[2:]))), binary.BigEndian.Uint16(value[4:]), value[8:]
	for range weight + 1 {
		var digit int64
		if len(digits) >= 2 {
			digit, digits = int64(binary.BigEndian.Uint16(digits)), digits[2:]
		}
		if n > (1<<63-1-digit)/base {
			return 0, false
		}
		n = n*base + digit
	}
	if sign == negative {
		n = -n
	}
	return n, len(digits) == 0 && sign&^negative == 0
}
