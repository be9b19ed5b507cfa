package sqldb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// connectLimit is inside silenceLimit, so that the error can say what each host did.
	connectLimit = 4 * time.Second
	// headStart is how long one host is tried before the next is tried as well.
	headStart = 250 * time.Millisecond
)

var errReadOnly = fmt.Errorf("%w: the server is read-only, not the primary", ErrUnreachable)

// host is one of the servers in a URL.
type host struct {
	addr string
	// connect returns errReadOnly unless the server takes writes.
	connect func(context.Context) (driver.Conn, error)
}

// primary connects to whichever host takes writes, starting with the last that did.
type primary struct {
	hosts   []host
	dialect *dialect
	last    atomic.Int64
	// moved is called when that is another host.
	moved func()
}

type attempt struct {
	host int
	conn driver.Conn
	err  error
}

// Connect implements driver.Connector.
func (p *primary) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	first, started := int(p.last.Load()), 0
	ended, decided := make(chan attempt), make(chan struct{})
	defer close(decided)
	var failed []attempt
	for len(failed) < len(p.hosts) {
		if started < len(p.hosts) {
			go p.try(ctx, (first+started)%len(p.hosts), ended, decided)
			started++
		}
		select {
		case <-time.After(headStart):
		case a := <-ended:
			if a.err != nil {
				failed = append(failed, a)
				continue
			}
			if p.last.Swap(int64(a.host)) != int64(a.host) {
				p.moved()
			}
			return a.conn, nil
		}
	}
	return nil, p.failure(failed)
}

func (p *primary) try(ctx context.Context, host int, ended chan<- attempt, decided <-chan struct{}) {
	conn, err := p.hosts[host].connect(ctx)
	select {
	case ended <- attempt{host, conn, err}:
	case <-decided:
		if err == nil {
			_ = conn.Close() // it was never used
		}
	}
}

// failure is ErrUnreachable unless some host refused in a way that waiting will not mend.
func (p *primary) failure(failed []attempt) error {
	var reasons []string
	unreachable := true
	for _, a := range failed {
		unreachable = unreachable && errors.Is(p.dialect.classify(a.err), ErrUnreachable)
		reason := strings.ReplaceAll(a.err.Error(), ErrUnreachable.Error()+": ", "")
		if addr := p.hosts[a.host].addr; !strings.Contains(reason, addr) {
			reason = addr + ": " + reason
		}
		reasons = append(reasons, reason)
	}
	err := errors.New(strings.Join(reasons, "; "))
	if unreachable {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return err
}

// Driver implements driver.Connector.
func (p *primary) Driver() driver.Driver { return p }

// Open implements driver.Driver. The hosts are already named.
func (p *primary) Open(string) (driver.Conn, error) { return p.Connect(context.Background()) }
