package gridjob

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"connectrpc.com/connect/v2"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

// The size at which a merged call takes no more.
const (
	mostMerged      = 1000
	mostMergedBytes = 4 << 20
)

// merger sends one call at a time. What is submitted meanwhile forms the next,
// so a lone submit waits for nothing and a crowd shares the cost of a call.
type merger struct {
	send func(ctx context.Context, specs []*pb.RunSpec, independent bool) (*pb.SubmitRunsResponse, error)

	mu      sync.Mutex
	queue   []*ticket
	sending bool
}

// ticket is one submit. Its call is nil while it is queued.
type ticket struct {
	spec *pb.RunSpec
	call *mergedCall

	done chan struct{}
	run  *pb.Run
	err  error
}

// mergedCall is given up once nobody waits for it.
type mergedCall struct {
	waiting int
	giveUp  context.CancelFunc
}

func (m *merger) submit(ctx context.Context, spec *pb.RunSpec) (*pb.Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := &ticket{spec: spec, done: make(chan struct{})}
	m.mu.Lock()
	if m.queue = append(m.queue, t); !m.sending {
		m.sending = true
		go m.drain() //nolint:contextcheck // a call belongs to no one caller
	}
	m.mu.Unlock()
	select {
	case <-t.done:
		return t.run, t.err
	case <-ctx.Done():
		m.withdraw(t)
		return nil, ctx.Err()
	}
}

func (m *merger) withdraw(t *ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t.call == nil {
		m.queue = slices.DeleteFunc(m.queue, func(other *ticket) bool { return other == t })
	} else if t.call.waiting--; t.call.waiting == 0 {
		t.call.giveUp()
	}
}

func (m *merger) drain() {
	for more := true; more; {
		ctx, giveUp := context.WithCancel(context.Background())
		tickets := m.take(giveUp)
		if more = len(tickets) > 0; more {
			m.deliver(ctx, tickets)
			m.gather(len(tickets))
		}
		giveUp()
	}
}

// gather lets the callers that were just answered run first, for as long as they
// keep coming back with more. Otherwise a crowd splits into halves that take turns.
func (m *merger) gather(answered int) {
	for queued := -1; answered > 1; {
		runtime.Gosched()
		m.mu.Lock()
		before := queued
		queued = len(m.queue)
		m.mu.Unlock()
		if queued == before || queued >= mostMerged {
			return
		}
	}
}

func (m *merger) take(giveUp context.CancelFunc) []*ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	call := &mergedCall{giveUp: giveUp}
	for size := 0; call.waiting < min(len(m.queue), mostMerged) && size < mostMergedBytes; call.waiting++ {
		t := m.queue[call.waiting]
		t.call, size = call, size+len(t.spec.GetParamsJson())
	}
	taken := slices.Clone(m.queue[:call.waiting])
	m.queue, m.sending = slices.Delete(m.queue, 0, len(taken)), len(taken) > 0
	return taken
}

func (m *merger) deliver(ctx context.Context, tickets []*ticket) {
	specs := make([]*pb.RunSpec, len(tickets))
	for i, t := range tickets {
		specs[i] = t.spec
	}
	response, err := m.send(ctx, specs, true)
	for _, refused := range response.GetRefusals() {
		tickets[refused.GetIndex()].err = connect.NewError(connect.Code(refused.GetCode()), refused.GetMessage())
	}
	for i, t := range tickets {
		if err != nil {
			t.err = err
		} else {
			t.run = response.GetRuns()[i]
		}
		close(t.done)
	}
}
