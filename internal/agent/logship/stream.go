package logship

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
)

// Each chunk costs the server a row and a share of a disk flush. So the least
// time from one of an attempt's chunks to its next grows by paceStep with each,
// up to slowestPace, unless worthSending bytes are waiting or it is closing.
const (
	paceStep     = 5 * time.Millisecond
	slowestPace  = 250 * time.Millisecond
	worthSending = 64 << 10
)

// stream is the log of an attempt that has written something. It decides when
// the attempt has a chunk to send, and when its Close is over.
type stream struct {
	shipper *Shipper
	ref     run.Ref
	// done is closed when nothing more will be sent.
	done chan struct{}
	// place belongs to the queue, and is guarded by its lock.
	place *list.Element

	mu      sync.Mutex
	backlog backlog
	// unsettled counts the chunks that are taken and not yet answered.
	unsettled int
	// stored is where the server's copy ends.
	stored int64
	// queued is set from when the stream joins the queue until its turn is taken.
	queued  bool
	closing bool
	// endMarked is set once the chunk that reports a gap at the end has been made.
	endMarked bool

	pace time.Duration
	due  time.Time
	// timer is set while a chunk waits until it is due.
	timer *time.Timer
}

func newStream(s *Shipper, ref run.Ref) *stream {
	return &stream{shipper: s, ref: ref, done: make(chan struct{}), backlog: backlog{spool: &s.spool}}
}

func (st *stream) write(p []byte) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.backlog.write(p)
	st.backlog.trim(st.shipper.limit.Load())
	st.advance()
}

// take returns the next chunk, which must be settled, or nil if there is none.
func (st *stream) take() *pb.LogChunk {
	st.mu.Lock()
	defer st.mu.Unlock()
	defer st.advance()
	st.queued = false
	offset, data, ok := st.backlog.take()
	if !ok {
		return nil
	}
	st.unsettled++
	st.pace = min(st.pace+paceStep, slowestPace)
	st.due = time.Now().Add(st.pace)
	return &pb.LogChunk{Run: int64(st.ref.Run), Attempt: st.ref.Attempt, Offset: offset, Data: data}
}

// settle records the server's answer to a chunk.
func (st *stream) settle(chunk *pb.LogChunk, stored bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.unsettled--
	if stored {
		st.stored = chunk.GetOffset() + int64(len(chunk.GetData()))
	}
	st.advance()
}

func (st *stream) close(ctx context.Context) {
	st.mu.Lock()
	st.closing = true
	st.advance()
	st.mu.Unlock()
	select {
	case <-st.done:
		return
	case <-ctx.Done():
	case <-st.shipper.stopped:
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.ended() {
		st.shipper.ready.remove(st)
		st.end()
	}
}

func (st *stream) ended() bool {
	select {
	case <-st.done:
		return true
	default:
		return false
	}
}

// advance takes the step that the stream's state calls for. Like the methods
// below, it is called with mu held.
func (st *stream) advance() {
	switch {
	case st.queued || st.ended():
	case !st.backlog.empty():
		st.schedule()
	case !st.closing || st.unsettled > 0:
	case st.stored < st.backlog.written && !st.endMarked:
		// The last bytes were dropped, and no later chunk will show the gap.
		st.endMarked = true
		st.backlog.markEnd()
		st.enqueue()
	default:
		st.end()
	}
}

// schedule queues the stream now, or when its next chunk is due.
func (st *stream) schedule() {
	// A follower has only half the limit to fall behind by, so under a small
	// limit less may be held back.
	enough := min(worthSending, st.shipper.limit.Load()/8)
	if st.closing || st.backlog.span() >= enough {
		st.enqueue()
	} else if st.timer == nil {
		if wait := time.Until(st.due); wait > 0 {
			st.timer = time.AfterFunc(wait, st.timeUp)
		} else {
			st.enqueue()
		}
	}
}

func (st *stream) enqueue() {
	st.stopTimer()
	st.queued = true
	st.shipper.ready.push(st)
}

func (st *stream) end() {
	st.stopTimer()
	st.backlog.discard()
	close(st.done)
}

func (st *stream) stopTimer() {
	if st.timer != nil {
		st.timer.Stop()
		st.timer = nil
	}
}

// timeUp runs on the timer's goroutine, perhaps just after it was stopped.
func (st *stream) timeUp() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.stopTimer()
	st.advance()
}
