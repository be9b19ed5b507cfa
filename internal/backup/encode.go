package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/gridjob/gridjob/internal/sqldb"
)

// encoder writes records, and sums them up. It has no goroutines, so it can be abandoned.
type encoder struct {
	file    countedWriter
	stream  *zstd.Encoder
	sum     hash.Hash
	record  []byte
	summary Summary
	current *TableSummary
}

type countedWriter struct {
	io.Writer
	bytes int64
}

func (c *countedWriter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.bytes += int64(n)
	return n, err
}

func newEncoder(w io.Writer, h header) (_ *encoder, err error) {
	e := &encoder{file: countedWriter{Writer: w}, sum: sha256.New(), summary: Summary{TakenAt: h.TakenAt, Release: h.Release}}
	if _, err := fmt.Fprintf(&e.file, "%s%d\n", magic, format); err != nil {
		return nil, err
	}
	// Speed matters more than size: while a snapshot is open, the database cannot drop old rows.
	e.stream, err = zstd.NewWriter(&e.file, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
	if err != nil {
		return nil, err
	}
	return e, e.describe(tagHeader, h)
}

func (e *encoder) write(record []byte) error {
	e.sum.Write(record)
	_, err := e.stream.Write(record)
	return err
}

func appendField(record, field []byte) []byte {
	return append(binary.AppendUvarint(record, uint64(len(field))), field...)
}

func (e *encoder) describe(tag byte, what any) error {
	text, err := json.Marshal(what)
	if err != nil {
		return err
	}
	return e.write(appendField([]byte{tag}, text))
}

func (e *encoder) schema(name string, version int) error {
	e.summary.Schemas = append(e.summary.Schemas, SchemaSummary{Name: name, Version: version})
	return e.describe(tagSchema, schemaRecord{name, version})
}

func (e *encoder) table(l sqldb.Layout) error {
	e.current = e.summary.addTable(l)
	return e.describe(tagTable, l)
}

// row takes an *int64 or a *sqldb.Borrowed for each column.
func (e *encoder) row(values []any) error {
	e.record = append(e.record[:0], tagRow)
	for _, v := range values {
		switch v := v.(type) {
		case *int64:
			e.record = binary.AppendVarint(e.record, *v)
		case *sqldb.Borrowed:
			if len(*v) > mostField {
				return fmt.Errorf("the table %s has a value of %d bytes, and a backup holds at most %d", e.current.Name, len(*v), mostField)
			}
			e.record = appendField(e.record, *v)
		}
	}
	e.current.Rows++
	return e.write(e.record)
}

func (e *encoder) close() (Summary, error) {
	err := e.write([]byte{tagEnd})
	if err == nil {
		err = e.write(e.sum.Sum(nil))
	}
	if err == nil {
		err = e.stream.Close()
	}
	if err != nil {
		return Summary{}, err
	}
	e.summary.Bytes = e.file.bytes
	return e.summary, nil
}
