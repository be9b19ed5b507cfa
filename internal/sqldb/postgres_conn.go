package sqldb

import (
	"bufio"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// A connection keeps up to mostPrepared statements, of up to mostParams parameters.
	mostPrepared = 200
	mostParams   = 32
	// keptBuffer is the largest request whose memory is used again.
	keptBuffer = 1 << 20
)

var binaryFormat = []int16{pgproto3.BinaryFormat}

// postgresConn speaks PostgreSQL's protocol, once pgconn has logged in. It does
// what pgx's own driver cannot: binary values in one round trip through a
// pooler, and commits through named portals.
type postgresConn struct {
	// socket is what lies under conn's TLS, if it has any.
	conn, socket net.Conn
	in           *pgproto3.Frontend
	// local applies the settings to one transaction. It is empty unless there is a pooler.
	local string
	// prepared holds the names of statements, by their types and text.
	prepared map[string]string
	named    int
	// idle means outside a transaction.
	idle, broken bool

	// The rest is the exchange in progress.
	out, scratch []byte
	// unparsed holds the keys of the statements that the server has yet to accept.
	unparsed []string
	// awaited counts the ReadyForQuery messages still to come.
	awaited   int
	completed int
	err       error
	unwatch   func() bool
}

func newPostgresConn(conn net.Conn, local string) *postgresConn {
	c := &postgresConn{conn: conn, socket: conn, local: local, prepared: map[string]string{}, idle: true}
	if secure, ok := conn.(*tls.Conn); ok {
		c.socket = secure.NetConn()
	}
	c.in = pgproto3.NewFrontend(bufio.NewReaderSize(conn, 64<<10), io.Discard)
	return c
}

// put adds a message to the request.
func (c *postgresConn) put(m pgproto3.FrontendMessage) {
	if c.err == nil {
		c.out, c.err = m.Encode(c.out)
	}
	switch m.(type) {
	case *pgproto3.Sync, *pgproto3.Query:
		c.awaited++
	}
}

// bind adds the messages that make a portal of a query.
func (c *postgresConn) bind(portal, query string, p params) {
	key := fmt.Sprint(p.types) + query
	name, known := c.prepared[key]
	if !known {
		if c.local == "" && len(p.types) <= mostParams && len(c.prepared) < mostPrepared {
			c.named++
			name = "s" + strconv.Itoa(c.named)
			c.prepared[key] = name
		}
		c.unparsed = append(c.unparsed, key)
		c.put(&pgproto3.Parse{Name: name, Query: numbered(query), ParameterOIDs: p.types})
	}
	c.put(&pgproto3.Bind{DestinationPortal: portal, PreparedStatement: name,
		ParameterFormatCodes: binaryFormat, Parameters: p.values, ResultFormatCodes: binaryFormat})
}

// run adds a statement whose result is not wanted.
func (c *postgresConn) run(query string) {
	c.bind("", query, params{})
	c.put(&pgproto3.Execute{})
}

// numbered replaces each ? with $1, $2 and so on.
func numbered(query string) string {
	var out []byte
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			out = strconv.AppendInt(append(out, '$'), int64(i), 10)
		}
		out = append(out, part...)
	}
	return string(out)
}

// send writes the request. Until finish, the end of ctx closes the connection.
func (c *postgresConn) send(ctx context.Context) {
	c.completed = 0
	c.unwatch = context.AfterFunc(ctx, func() { _ = c.socket.Close() }) // reads and writes report it
	if c.err == nil {
		_, c.err = c.conn.Write(c.out)
	}
	if c.out = c.out[:0]; cap(c.out) > keptBuffer {
		c.out = nil
	}
	c.broken = c.broken || c.err != nil
}

// next returns the next description or row, or nil at the end of the answer.
func (c *postgresConn) next() pgproto3.BackendMessage {
	for c.awaited > 0 && !c.broken {
		message, err := c.in.Receive()
		switch m := message.(type) {
		case nil:
			c.broken = true
		case *pgproto3.RowDescription, *pgproto3.DataRow:
			return m
		case *pgproto3.ParseComplete:
			c.unparsed = c.unparsed[min(1, len(c.unparsed)):]
		case *pgproto3.CommandComplete:
			c.completed++
		case *pgproto3.ReadyForQuery:
			c.awaited, c.idle = c.awaited-1, m.TxStatus == 'I'
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
			c.broken = errors.Is(postgresClass(err), ErrUnreachable)
		}
		if c.err == nil {
			c.err = err
		}
	}
	return nil
}

// finish reads the rest of the answer, and returns its first error.
func (c *postgresConn) finish() error {
	for c.awaited > 0 && !c.broken {
		c.next()
	}
	if !c.unwatch() {
		c.broken = true
	}
	for _, key := range c.unparsed {
		delete(c.prepared, key)
	}
	err := c.err
	c.unparsed, c.err = nil, nil
	return err
}

// QueryContext implements driver.QueryerContext.
func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.local != "" && c.idle {
		c.run(c.local)
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	c.bind("", query, scalars(values))
	c.put(&pgproto3.Describe{ObjectType: 'P'})
	c.put(&pgproto3.Execute{})
	c.put(&pgproto3.Sync{})
	c.send(ctx)
	for m := c.next(); m != nil; m = c.next() {
		if description, ok := m.(*pgproto3.RowDescription); ok {
			return newPostgresRows(c, description), nil
		}
	}
	return &postgresRows{}, c.finish()
}

// ExecContext implements driver.ExecerContext. Without parameters, a query may be several statements.
func (c *postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 0 {
		c.put(&pgproto3.Query{String: query})
		c.send(ctx)
		return driver.ResultNoRows, c.finish()
	}
	rows, err := c.QueryContext(ctx, query, args)
	if err == nil {
		err = rows.Close()
	}
	return driver.ResultNoRows, err
}

// IsValid implements driver.Validator.
func (c *postgresConn) IsValid() bool { return !c.broken && c.idle }

// ResetSession implements driver.SessionResetter. Without a round trip, it finds
// an idle connection that the server has closed or has warned.
func (c *postgresConn) ResetSession(context.Context) error {
	socket, ok := c.socket.(syscall.Conn)
	if !ok {
		return nil
	}
	var peeked error
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			_, _, peeked = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		})
	}
	if err != nil || !errors.Is(peeked, syscall.EAGAIN) {
		return driver.ErrBadConn
	}
	return nil
}

// Close implements driver.Conn. It never waits for the server.
func (c *postgresConn) Close() error {
	if !c.broken && c.conn.SetDeadline(time.Now().Add(skipLimit)) == nil {
		c.put(&pgproto3.Terminate{})
		_, _ = c.conn.Write(c.out) // a courtesy, which keeps the server's log quiet
	}
	if err := c.socket.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// Prepare is part of driver.Conn, but the connection prepares statements by itself.
func (c *postgresConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }

// Begin is part of driver.Conn, but this package begins transactions with SQL.
func (c *postgresConn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }
