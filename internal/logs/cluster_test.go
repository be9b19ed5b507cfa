package logs_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/gridjob/gridjob/internal/agent/logship"
	"github.com/gridjob/gridjob/internal/dial"
	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/gen/pb/pbconnect"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/logs"
	"github.com/gridjob/gridjob/internal/refusal"
	"github.com/gridjob/gridjob/internal/run"
)

// fault stands between a call and the store, and decides whether to call store.
type fault func(chunks []logs.Chunk, store func([]logs.Chunk) error) error

// cluster is a store, a server for it on loopback, and a worker's shipper.
type cluster struct {
	pbconnect.UnimplementedAgentServiceHandler
	store   *logs.Store
	shipper *logship.Shipper
	fault   fault
	// outage stalls the server while it is locked.
	outage sync.Mutex
}

func start(t testing.TB, store *logs.Store, f fault) *cluster {
	t.Helper()
	c := &cluster{store: store, fault: f}
	rpc, mux := connect.NewServer(), http.NewServeMux()
	pbconnect.RegisterAgentServiceHandler(rpc, c)
	connecthttp.Mount(mux, rpc, connecthttp.WithReadMaxBytes(limit.Request/8))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	conn, err := dial.New(dial.Config{URL: server.URL, Token: "test"})
	must(t, err)
	t.Cleanup(conn.Close)

	c.shipper = logship.New(conn.Agent, slog.New(slog.DiscardHandler))
	c.shipper.SetLimit(store.Limit())
	var wg sync.WaitGroup
	wg.Go(func() { c.shipper.Run(t.Context()) })
	t.Cleanup(wg.Wait)
	return c
}

func (c *cluster) writer(ref run.Ref) *logship.Writer {
	w := new(logship.Writer)
	c.shipper.Init(w, ref)
	return w
}

func (c *cluster) AppendLogs(ctx context.Context, req *pb.AppendLogsRequest) (*pb.AppendLogsResponse, error) {
	c.outage.Lock()
	defer c.outage.Unlock()
	chunks := make([]logs.Chunk, len(req.GetChunks()))
	for i, in := range req.GetChunks() {
		chunks[i] = logs.Chunk{Ref: run.Ref{Run: run.ID(in.GetRun()), Attempt: in.GetAttempt()}, Offset: in.GetOffset(), Data: in.GetData()}
	}
	store := func(chunks []logs.Chunk) error { return c.store.Append(ctx, chunks) }
	var err error
	if c.fault != nil {
		err = c.fault(chunks, store)
	} else {
		err = store(chunks)
	}
	if refusal.KindOf(err) == refusal.Exhausted {
		err = connect.NewError(connect.CodeResourceExhausted, err.Error())
	}
	return &pb.AppendLogsResponse{}, err
}
