package sim

import (
	"time"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/run"
)

// workerMessage and serverMessage mirror those of the worker's stream. The first that a worker sends is its hello.
type workerMessage struct {
	held      []run.Ref
	heartbeat time.Duration
	leaving   bool
	starts    []engine.Start
	results   []run.Result
}

type serverMessage struct {
	stops, acks []run.Ref
	renewed     time.Duration
	assignments []engine.Assignment
}

// retransmit is the longest that a stream takes to notice that a partition is over.
const retransmit = 8 * time.Second

// stream carries messages both ways, each way in order, until it breaks. Streams
// keep no order among themselves.
type stream struct {
	worker *worker
	server *connection
	// up and down are when the last message each way arrives.
	up, down time.Duration
	// broken loses whatever has not arrived.
	broken bool
}

// dial returns a new stream, or nil if no server is listening.
func (w *world) dial(from *worker) *stream {
	t := w.route()
	if t == nil {
		return nil
	}
	s := &stream{worker: from}
	s.server = &connection{term: t, stream: s}
	t.connections = append(t.connections, s.server)
	return s
}

func (s *stream) carry(last *time.Duration, arrive func()) {
	w := s.worker.w
	at := w.now + w.upTo(2*time.Millisecond)
	if until := s.worker.cutUntil; until > w.now {
		at = until + w.upTo(retransmit)
	}
	*last = max(*last, at)
	w.after(*last-w.now, func() {
		if !s.broken {
			arrive()
		}
	})
}

func (s *stream) toServer(m workerMessage) { s.carry(&s.up, func() { s.server.receive(m) }) }

func (s *stream) toWorker(m serverMessage) {
	s.carry(&s.down, func() { s.worker.do(func() { s.worker.obey(s, m) }) })
}

func (s *stream) closeFromWorker() { s.carry(&s.up, func() { s.server.close(false) }) }

func (s *stream) closeFromServer() { s.carry(&s.down, s.tellWorker) }

func (s *stream) tellWorker() { s.worker.do(func() { s.worker.hangUp(s) }) }

// forever is the patience of a caller that never gives up.
const forever = time.Hour

// call sends a request, and again each second until it is answered or patience
// runs out. Each try builds its command afresh, for the term that it reaches.
func (w *world) call(patience time.Duration, build func(*term) engine.Command) {
	answered, deadline := false, w.now+patience
	deliver := func() {
		if t := w.route(); t != nil {
			t.post(request{command: build(t), then: func() { answered = answered || !w.chance(w.lossy) }})
		}
	}
	var try func()
	try = func() {
		if answered || w.now > deadline {
			w.calls--
			return
		}
		if !w.chance(w.lossy) {
			w.after(w.upTo(2*time.Millisecond), deliver)
		}
		if w.chance(w.lossy) {
			w.calls++
			w.after(w.upTo(10*time.Second), func() { w.calls--; deliver() })
		}
		w.after(time.Second, try)
	}
	w.calls++
	try()
}

// send is call for a command that is the same on every try.
func send[C any, P interface {
	*C
	engine.Command
}](w *world, patience time.Duration, command C) {
	w.call(patience, func(*term) engine.Command { return P(new(command)) })
}
