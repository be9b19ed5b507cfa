package sqldb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const (
	// packetBytes is about the most that is sent at once, unless one row is larger.
	// Quoting can double it.
	packetBytes = 2 << 20
	// guardLabel begins the message of a failed guard; the number of its step follows.
	guardLabel = "gridjob guard "
	// mysqlPatient is a connection's timeouts outside a commit.
	mysqlPatient = "SET wait_timeout = 28800, net_read_timeout = 30, net_write_timeout = 60"
)

// mysqlBegin has the server drop a client that falls silent, with its locks.
var mysqlBegin = fmt.Sprintf("SET wait_timeout = %d, net_read_timeout = %[1]d, net_write_timeout = %[1]d; BEGIN;", holdSeconds)

// commitMySQL sends a batch as a script, in one round trip for each packet. The
// server stops at a statement that fails, so a failed guard never reaches COMMIT.
func commitMySQL(ctx context.Context, conn any, b *Batch) error {
	s := mysqlScript{conn: conn.(mysqlConn)}
	err := s.run(ctx, b)
	if err == nil {
		return nil
	}
	if errors.Is(mysqlClass(err), ErrUnreachable) {
		_ = s.conn.Close() // which rolls back
	} else if _, err := s.conn.ExecContext(ctx, "ROLLBACK;"+mysqlPatient, nil); err != nil {
		_ = s.conn.Close() // likewise
	}
	if cause, ok := errors.AsType[*mysql.MySQLError](err); ok && cause.Number == 1231 { // ER_WRONG_VALUE_FOR_VAR
		_, label, _ := strings.Cut(cause.Message, guardLabel)
		var i int
		if _, err := fmt.Sscanf(label, "%d", &i); err == nil && i < len(b.steps) {
			return guardError{b.steps[i].unchanged}
		}
	}
	return err
}

// mysqlScript is the statements that have yet to be sent.
type mysqlScript struct {
	conn mysqlConn
	text strings.Builder
	args []driver.NamedValue
	size int
}

func (m *mysqlScript) run(ctx context.Context, b *Batch) error {
	m.text.WriteString(mysqlBegin)
	for i, whole := range b.steps {
		for s := range whole.split(packetBytes) {
			size := len(s.query) + Size(s.args)
			if m.size > 0 && m.size+size > packetBytes {
				if err := m.send(ctx); err != nil {
					return err
				}
			}
			m.add(&s, i)
			m.size += size
		}
	}
	m.text.WriteString("COMMIT;" + mysqlPatient)
	return m.send(ctx)
}

func (m *mysqlScript) add(s *step, number int) {
	if s.bulk == 0 {
		m.text.WriteString(s.query)
	} else {
		m.text.WriteString(valuesSQL("INSERT", s.bulk, s.table, s.rows()))
	}
	if s.bulk == bulkUpsert {
		m.text.WriteString(" ON DUPLICATE KEY UPDATE " + s.table.assignments("%s = VALUES(%[1]s)"))
	}
	if s.unchanged != nil {
		m.text.WriteString(";" + mysqlAssert("ROW_COUNT() > 0", guardLabel+strconv.Itoa(number)))
	}
	m.text.WriteByte(';')
	for _, v := range s.args {
		m.args = append(m.args, driver.NamedValue{Ordinal: len(m.args) + 1, Value: v})
	}
}

func (m *mysqlScript) send(ctx context.Context) error {
	_, err := m.conn.ExecContext(ctx, m.text.String(), m.args)
	if errors.Is(err, driver.ErrSkip) && strings.Count(m.text.String(), "?") != len(m.args) {
		err = errors.New("a statement has the wrong number of values")
	} else if errors.Is(err, driver.ErrSkip) || errors.Is(err, mysql.ErrPktTooLarge) {
		err = fmt.Errorf("a row of %d bytes does not fit the server's max_allowed_packet: raise that", m.size)
	}
	m.text.Reset()
	m.args, m.size = m.args[:0], 0
	return err
}
