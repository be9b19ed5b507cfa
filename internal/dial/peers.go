package dial

import (
	"context"
	"net/http"
	"sync"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/gridjob/gridjob/internal/limit"
)

// Peers makes single calls to servers by URL. It neither repeats them nor adds a token.
type Peers struct {
	calls, streams *http.Transport

	mu    sync.Mutex
	known map[peer]connect.Transport
}

type peer struct {
	url  string
	bidi bool
}

// NewPeers returns Peers with no connections.
func NewPeers() *Peers {
	// HTTP/1.1 is cheaper for a call and passes any proxy; a two-way stream needs HTTP/2.
	return &Peers{calls: newHTTP(false), streams: newHTTP(true), known: map[peer]connect.Transport{}}
}

// Open begins a call.
func (p *Peers) Open(ctx context.Context, url string, spec connect.Spec) (connect.ClientStream, error) {
	return p.transport(peer{url, spec.StreamType == connect.StreamTypeBidi}).NewClientStream(ctx, spec)
}

func (p *Peers) transport(to peer) connect.Transport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known[to] == nil {
		client := &http.Client{Transport: p.calls}
		if to.bidi {
			client.Transport = p.streams
		}
		p.known[to] = connecthttp.NewTransport(client, to.url, connecthttp.WithCodecs(NewCodec()), connecthttp.WithCompressors(), connecthttp.WithReadMaxBytes(2*limit.Request))
	}
	return p.known[to]
}

// Close drops the connections that are not in use.
func (p *Peers) Close() {
	p.calls.CloseIdleConnections()
	p.streams.CloseIdleConnections()
}
