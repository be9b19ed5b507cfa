package testbed_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/testbed"
)

func TestProxy(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	proxy, err := testbed.For(t).NewProxy(listener.Addr().String())
	check(t, err)
	connect := func() (client, server net.Conn) {
		client, err := net.Dial("tcp", proxy.Address)
		check(t, err)
		server, err = listener.Accept()
		check(t, err)
		t.Cleanup(func() { client.Close(); server.Close() })
		return client, server
	}
	send := func(conn net.Conn) {
		_, err := conn.Write([]byte{1})
		check(t, err)
	}
	// expect reads a byte: nil for one, io.EOF for a close, and silence for neither.
	silence := os.ErrDeadlineExceeded
	expect := func(conn net.Conn, want error) {
		t.Helper()
		wait := testbed.Patience
		if errors.Is(want, silence) {
			wait = 50 * time.Millisecond
		}
		check(t, conn.SetReadDeadline(time.Now().Add(wait)))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Fatalf("reading gave %v, want %v", err, want)
		}
	}

	client, server := connect()
	proxy.BlackHole()
	send(client)
	send(server)
	expect(server, silence)
	expect(client, silence)
	proxy.HoldAnswers()
	expect(server, nil)
	expect(client, silence)
	proxy.Cut()
	expect(client, io.EOF)
	expect(server, io.EOF)
	client, _ = connect()
	expect(client, io.EOF)

	proxy.Restore()
	client, server = connect()
	proxy.BlackHole()
	send(server)
	check(t, server.Close())
	expect(client, silence)
	proxy.Restore()
	expect(client, nil)
	expect(client, io.EOF)
}
