// Package testhub is a stub of the server's side of an agent's stream, for
// tests and benchmarks that need an agent but no scheduler.
package testhub

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/gen/pb/pbconnect"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/testbed"
	"github.com/gridjob/gridjob/internal/wire"
)

// Hub renews every lease, acknowledges every result and keeps what it is told.
// Its methods fail the test on any error.
type Hub struct {
	URL string

	tb   testing.TB
	mail chan *pb.ServerMessage

	mu     sync.Mutex
	lastID run.ID
	heard  Heard
	refuse func(*pb.EmitEventRequest) error
}

// Heard is what an agent has said.
type Heard struct {
	Spec    run.WorkerSpec
	Loads   []run.Load
	Starts  []run.ID
	Results map[run.ID]run.Result
	Logs    map[run.ID]string
	// Events holds those that were taken.
	Events []*pb.EmitEventRequest
	End    *pb.EndSessionRequest
}

// New returns a Hub that listens on a loopback port until the test ends.
func New(tb testing.TB) *Hub {
	h := &Hub{tb: tb, mail: make(chan *pb.ServerMessage), heard: Heard{Results: map[run.ID]run.Result{}, Logs: map[run.ID]string{}}}
	rpc, mux := connect.NewServer(), http.NewServeMux()
	pbconnect.RegisterAgentServiceHandler(rpc, service{Hub: h})
	connecthttp.Mount(mux, rpc)
	web := httptest.NewUnstartedServer(mux)
	web.Config.Protocols = new(http.Protocols)
	web.Config.Protocols.SetHTTP1(true)
	web.Config.Protocols.SetUnencryptedHTTP2(true)
	web.Start()
	tb.Cleanup(web.Close)
	h.URL = web.URL
	return h
}

// Assignment returns the first attempt of a run of the job "job", for Assign.
func Assignment(needs job.Capability, action job.Action) *pb.Assignment {
	m := &pb.Assignment{
		Attempt: 1, Namespace: job.DefaultNamespace, Job: "job", Capability: string(needs),
		LostAfter: int64(testbed.Patience), KillGrace: int64(testbed.Patience),
	}
	wire.SetAction(m, &action)
	return m
}

// Assign gives each assignment a new run id, sends them in one message, and returns the last id.
func (h *Hub) Assign(assignments ...*pb.Assignment) run.ID {
	h.tb.Helper()
	h.mu.Lock()
	for _, m := range assignments {
		h.lastID++
		m.Run = int64(h.lastID)
	}
	last := h.lastID
	h.mu.Unlock()
	h.send(&pb.ServerMessage{Assignments: assignments})
	return last
}

// Stop tells the agent to end an attempt.
func (h *Hub) Stop(id run.ID) {
	h.tb.Helper()
	h.send(&pb.ServerMessage{Stops: []*pb.AttemptRef{wire.Ref(run.Ref{Run: id, Attempt: 1})}})
}

func (h *Hub) send(m *pb.ServerMessage) {
	h.tb.Helper()
	select {
	case h.mail <- m:
	case <-time.After(testbed.Patience):
		h.tb.Fatal("no agent is connected")
	}
}

// Refuse has each event judged by a function, whose error is the answer.
func (h *Hub) Refuse(judge func(*pb.EmitEventRequest) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refuse = judge
}

// Read calls a function with what has been heard, which it must not keep.
func (h *Hub) Read(read func(*Heard)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	read(&h.heard)
}

// Await waits until done is true of what has been heard.
func (h *Hub) Await(what string, done func(*Heard) bool) {
	h.tb.Helper()
	err := testbed.Await(h.tb.Context(), what, func() (ok bool, _ error) {
		h.Read(func(heard *Heard) { ok = done(heard) })
		return ok, nil
	})
	if err != nil {
		h.tb.Fatal(err)
	}
}

// Result waits for an attempt's result.
func (h *Hub) Result(id run.ID) (result run.Result) {
	h.tb.Helper()
	h.Await("the result of run "+id.String(), func(heard *Heard) (ok bool) {
		result, ok = heard.Results[id]
		return ok
	})
	return result
}

// Log returns an attempt's log so far.
func (h *Hub) Log(id run.ID) (log string) {
	h.Read(func(heard *Heard) { log = heard.Logs[id] })
	return log
}

// Events waits until there are at least n events, and returns them all.
func (h *Hub) Events(n int) (events []*pb.EmitEventRequest) {
	h.tb.Helper()
	h.Await("events", func(heard *Heard) bool {
		events = slices.Clone(heard.Events)
		return len(events) >= n
	})
	return events
}

type service struct {
	pbconnect.UnimplementedAgentServiceHandler
	*Hub
}

func (s service) Attach(ctx context.Context, stream pbconnect.AgentServiceAttachServerStream) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	answers, broken := make(chan *pb.ServerMessage), make(chan error, 1)
	go func() {
		for {
			m, err := stream.Receive()
			if err != nil {
				broken <- err
				return
			}
			select {
			case answers <- s.hear(m):
			case <-ctx.Done():
			}
		}
	}()
	for m := s.hear(first); ; {
		if err := stream.Send(m); err != nil {
			return err
		}
		select {
		case m = <-answers:
		case m = <-s.mail:
		case err := <-broken:
			return err
		}
	}
}

func (s service) hear(m *pb.WorkerMessage) *pb.ServerMessage {
	answer := &pb.ServerMessage{Renewed: m.GetHeartbeat()}
	s.Read(func(heard *Heard) {
		if hello := m.GetHello(); hello != nil {
			heard.Spec = wire.FromWorkerSpec(hello.GetSpec())
		}
		if load := m.GetLoad(); load != nil {
			heard.Loads = append(heard.Loads, wire.FromLoad(load))
		}
		for _, start := range m.GetStarts() {
			heard.Starts = append(heard.Starts, run.ID(start.GetRun()))
		}
		for _, r := range wire.Map(m.GetResults(), wire.FromResult) {
			heard.Results[r.Run], answer.Acks = r, append(answer.Acks, wire.Ref(r.Ref))
		}
	})
	return answer
}

func (s service) AppendLogs(_ context.Context, req *pb.AppendLogsRequest) (*pb.AppendLogsResponse, error) {
	s.Read(func(heard *Heard) {
		for _, chunk := range req.GetChunks() {
			heard.Logs[run.ID(chunk.GetRun())] += string(chunk.GetData())
		}
	})
	return new(pb.AppendLogsResponse), nil
}

func (s service) EmitEvent(_ context.Context, req *pb.EmitEventRequest) (_ *emptypb.Empty, err error) {
	s.Read(func(heard *Heard) {
		if s.refuse != nil {
			err = s.refuse(req)
		}
		if err == nil {
			heard.Events = append(heard.Events, req)
		}
	})
	return new(emptypb.Empty), err
}

func (s service) EndSession(_ context.Context, req *pb.EndSessionRequest) (*emptypb.Empty, error) {
	s.Read(func(heard *Heard) { heard.End = req })
	return new(emptypb.Empty), nil
}
