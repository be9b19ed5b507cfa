package testbed

import (
	"net"
	"sync"
)

// Proxy forwards loopback TCP connections to one address, and can fail as a network does.
type Proxy struct {
	Address string
	// URL is for plain HTTP.
	URL string

	listener net.Listener
	running  sync.WaitGroup

	mu sync.Mutex
	// changed is broadcast when the state or the set of links changes.
	changed *sync.Cond
	target  string
	state   proxyState
	links   map[*link]bool
}

type proxyState int

const (
	passing proxyState = iota
	cut
	blackHoled
	holdingAnswers
)

// link is a connection and its other half.
type link struct{ client, server net.Conn }

// NewProxy returns a proxy in front of a HOST:PORT.
func (b *Bed) NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	p := &Proxy{Address: address, URL: "http://" + address, target: target, listener: listener, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(p.accept)
	b.onClose(p.close)
	return p, nil
}

// Cut closes every connection, with whatever it held, and closes new ones as they come.
func (p *Proxy) Cut() { p.set(cut) }

// BlackHole lets nothing through, not even a close, while connections seem to
// stay open. As with lost packets, what was sent arrives after Restore.
func (p *Proxy) BlackHole() { p.set(blackHoled) }

// HoldAnswers is BlackHole for the way back alone. Followed by Cut, it loses
// the answer to a request that took effect.
func (p *Proxy) HoldAnswers() { p.set(holdingAnswers) }

// Restore lets everything through again.
func (p *Proxy) Restore() { p.set(passing) }

// Redirect sends new connections to another HOST:PORT.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

func (p *Proxy) set(state proxyState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state = state; state == cut {
		for l := range p.links {
			p.drop(l)
		}
	}
	p.changed.Broadcast()
}

// drop closes a link. The lock is held.
func (p *Proxy) drop(l *link) {
	l.client.Close()
	l.server.Close()
	delete(p.links, l)
	p.changed.Broadcast()
}

func (p *Proxy) close() error {
	err := p.listener.Close()
	p.Cut()
	p.running.Wait()
	return err
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		target := p.target
		p.mu.Unlock()
		server, err := net.Dial("tcp", target)
		if err != nil {
			client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.mu.Lock()
		if p.links[l] = true; p.state == cut {
			p.drop(l)
		}
		p.mu.Unlock()
		p.running.Go(func() { p.forward(l, client, server) })
		p.running.Go(func() { p.forward(l, server, client) })
	}
}

// forward copies one way until either end fails, and then drops the link.
func (p *Proxy) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		p.mu.Lock()
		for p.links[l] && (p.state == blackHoled || p.state == holdingAnswers && to == l.client) {
			p.changed.Wait()
		}
		p.mu.Unlock()
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(l)
}
