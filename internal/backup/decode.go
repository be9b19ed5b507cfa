package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/gridjob/gridjob/internal/sqldb"
)

// ErrDamaged is wrapped when a file is not a whole backup.
var ErrDamaged = errors.New("the backup is damaged or cut short")

// sink is told of each table, and returns what takes its rows. It may keep a
// row's values, but not the slice of them.
type sink func(schema string, l sqldb.Layout) (take func(row []any) error, err error)

// decoder reads records. After an error, its reads return nothing.
type decoder struct {
	stream *bufio.Reader
	sum    hash.Hash
	one    [1]byte
	err    error
}

// source counts a file's bytes, and remembers an error that is no fault of its content.
type source struct {
	io.Reader
	bytes int64
	err   error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if s.bytes += int64(n); !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// decode passes a backup to a sink. Only at the end does it know that what it passed was sound.
func decode(r io.Reader, to sink) (summary Summary, err error) {
	from := &source{Reader: r}
	file := bufio.NewReader(from)
	if err = readFormat(file); err == nil {
		err = decodeStream(file, to, &summary)
	}
	if from.err != nil {
		err = fmt.Errorf("reading the backup: %w", from.err)
	}
	if err != nil {
		return Summary{}, err
	}
	summary.Bytes = from.bytes
	return summary, nil
}

func readFormat(file *bufio.Reader) error {
	var number int
	line, err := file.ReadSlice('\n')
	if _, scanErr := fmt.Sscanf(string(line), magic+"%d\n", &number); err != nil || scanErr != nil || number < 1 {
		return fmt.Errorf("%w, or is not a gridjob backup", ErrDamaged)
	}
	if number > format {
		return fmt.Errorf("the backup has format %d, and this gridjob knows only up to %d: run a newer gridjob", number, format)
	}
	return nil
}

func decodeStream(file io.Reader, to sink, summary *Summary) error {
	stream, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer stream.Close()
	d := &decoder{stream: bufio.NewReaderSize(stream, 64<<10), sum: sha256.New()}
	var h header
	d.expect(d.tag() == tagHeader, "it has no header")
	d.json(&h)
	summary.TakenAt, summary.Release = h.TakenAt, h.Release
	tag := d.tag()
	for tag == tagSchema {
		var s schemaRecord
		d.json(&s)
		summary.Schemas = append(summary.Schemas, SchemaSummary{Name: s.Name, Version: s.Version})
		for tag = d.tag(); tag == tagTable; {
			if tag, err = d.table(to, s.Name, summary); err != nil {
				return err
			}
		}
	}
	d.expect(tag == tagEnd, "a record is out of place")
	want := d.sum.Sum(nil)
	d.expect(bytes.Equal(d.read(sha256.Size), want), "its checksum is wrong")
	if d.err == nil {
		_, err := d.stream.ReadByte()
		d.expect(errors.Is(err, io.EOF), "it does not end where it should")
	}
	if d.err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, d.err)
	}
	return nil
}

// table reads a table and its rows, and returns the next tag. Its error is the sink's.
func (d *decoder) table(to sink, schema string, summary *Summary) (next byte, err error) {
	var l sqldb.Layout
	if d.json(&l); d.err != nil {
		return 0, nil
	}
	take, err := to(schema, l)
	table, row := summary.addTable(l), make([]any, len(l.Columns))
	for next = d.tag(); next == tagRow && err == nil; next = d.tag() {
		for i, c := range l.Columns {
			row[i] = d.value(c.Kind)
		}
		if table.Rows++; d.err == nil {
			err = take(row)
		}
	}
	return next, err
}

func (d *decoder) expect(holds bool, otherwise string) {
	if !holds && d.err == nil {
		d.err = errors.New(otherwise)
	}
}

// ReadByte implements io.ByteReader.
func (d *decoder) ReadByte() (byte, error) {
	if d.err == nil {
		d.one[0], d.err = d.stream.ReadByte()
		d.sum.Write(d.one[:])
	}
	if d.err != nil {
		return 0, d.err
	}
	return d.one[0], nil
}

func (d *decoder) tag() byte {
	tag, _ := d.ReadByte() // the error stays in d
	return tag
}

func (d *decoder) read(n uint64) []byte {
	if d.expect(n <= mostField, "a value is too long"); d.err != nil {
		return nil
	}
	data := make([]byte, n)
	_, d.err = io.ReadFull(d.stream, data)
	d.sum.Write(data)
	return data
}

func (d *decoder) field() []byte {
	n, err := binary.ReadUvarint(d)
	d.expect(err == nil, "a length is malformed")
	return d.read(n)
}

func (d *decoder) json(into any) {
	d.expect(json.Unmarshal(d.field(), into) == nil, "a description is malformed")
}

func (d *decoder) value(kind sqldb.Kind) any {
	switch kind {
	case sqldb.Int:
		n, err := binary.ReadVarint(d)
		d.expect(err == nil, "a number is malformed")
		return n
	case sqldb.Text:
		return string(d.field())
	default:
		return d.field()
	}
}
