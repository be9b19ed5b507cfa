package testdb

import (
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
)

// Relay passes connections on to a server, until it is frozen. Then it is a black
// hole: it accepts connections, and passes on neither their bytes nor their ends.
type Relay struct {
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	frozen chan struct{}
	freeze func()
	// allowed is how many more of the clients' bytes may pass.
	allowed     atomic.Int64
	sent, trips atomic.Int64
	// answered says that the last bytes to pass came from the server.
	answered atomic.Bool
}

// NewRelay starts a relay to an address. The caller must close it.
func NewRelay(server string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, frozen: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.freeze = sync.OnceFunc(func() { close(r.frozen) })
	r.allowed.Store(math.MaxInt64)
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.serve(client, server) })
		}
	})
	return r, nil
}

// Addr returns the relay's host and port.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Freeze freezes the relay for good.
func (r *Relay) Freeze() { r.freeze() }

// FreezeAfter freezes the relay once clients have sent n more bytes, and then closes the channel.
func (r *Relay) FreezeAfter(n int64) <-chan struct{} {
	r.allowed.Store(n)
	return r.frozen
}

// Traffic returns how many bytes clients have sent, and how many times one has
// sent after an answer.
func (r *Relay) Traffic() (bytes, trips int64) { return r.sent.Load(), r.trips.Load() }

// Close ends the relay and its connections.
func (r *Relay) Close() error {
	err := r.listener.Close()
	r.cancel()
	r.running.Wait()
	return err
}

func (r *Relay) serve(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, end := context.WithCancel(r.ctx)
	r.running.Go(func() { r.pass(server, client, true); end() })
	r.running.Go(func() { r.pass(client, server, false); end() })
	<-ctx.Done()
}

func (r *Relay) pass(to, from net.Conn, fromClient bool) {
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		select {
		case <-r.frozen:
			<-r.ctx.Done()
			return
		default:
		}
		if err != nil {
			return
		}
		left := int64(1)
		if wasAnswered := r.answered.Swap(!fromClient); fromClient {
			if r.sent.Add(int64(n)); wasAnswered {
				r.trips.Add(1)
			}
			left = r.allowed.Add(-int64(n))
			n = int(max(int64(n)+min(left, 0), 0))
		}
		if left <= 0 {
			r.freeze()
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
