package logship

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectinprocess"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/gen/pb/pbconnect"
	"github.com/gridjob/gridjob/internal/run"
)

const mib = 1 << 20

// rig is a running shipper and a server in the same process, on a fake clock.
type rig struct {
	pbconnect.UnimplementedAgentServiceHandler
	*testing.T
	shipper *Shipper
	stop    context.CancelFunc

	mu       sync.Mutex
	warnings bytes.Buffer
	// gate, if set, admits one call for each receive.
	gate    chan struct{}
	failure error
	// calls holds every call, and stored the chunks of those that succeeded.
	calls  [][]*pb.LogChunk
	stored []*pb.LogChunk
}

// withRig runs a test, and then checks that the shipper holds nothing.
func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r, server := &rig{T: t, stop: stop}, connect.NewServer()
		pbconnect.RegisterAgentServiceHandler(server, r)
		client := pbconnect.NewAgentServiceClient(connect.NewClient(connectinprocess.New(server)))
		r.shipper = New(client, slog.New(slog.NewTextHandler(r, nil)))
		go r.shipper.Run(ctx)
		test(r)
		synctest.Wait()
		if s := &r.shipper.spool; s.memory != 0 || s.file != nil || r.shipper.ready.pop() != nil {
			t.Errorf("left over: %d bytes of memory, %d blocks of file, or a place in the queue", s.memory, s.blocks)
		}
	})
}

func (r *rig) AppendLogs(ctx context.Context, req *pb.AppendLogsRequest) (*pb.AppendLogsResponse, error) {
	r.mu.Lock()
	r.calls = append(r.calls, req.GetChunks())
	gate := r.gate
	r.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.stored = append(r.stored, req.GetChunks()...)
	}
	return &pb.AppendLogsResponse{}, r.failure
}

// stall holds calls back. A send lets one through, and closing lets all.
func (r *rig) stall() chan<- struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gate = make(chan struct{})
	return r.gate
}

// fail answers calls with a code from now on; 0 accepts them again.
func (r *rig) fail(code connect.Code) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure = nil; code != 0 {
		r.failure = connect.NewError(code, "injected")
	}
}

func (r *rig) writer(id run.ID) *Writer {
	w := new(Writer)
	r.shipper.Init(w, run.Ref{Run: id, Attempt: 1})
	return w
}

// write returns once the shipper has done all that it can do at once.
func (r *rig) write(w *Writer, p []byte) {
	r.Helper()
	if n, err := w.Write(p); n != len(p) || err != nil {
		r.Fatalf("writing %d bytes gave %d, %v", len(p), n, err)
	}
	synctest.Wait()
}

// closeLater starts a Close, and returns a function that says if it has returned.
func (r *rig) closeLater(ctx context.Context, w *Writer) (returned func() bool) {
	done := make(chan struct{}, 1)
	go func() {
		w.Close(ctx)
		done <- struct{}{}
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return len(done) > 0
	}
}

func (r *rig) callsMade() [][]*pb.LogChunk {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls
}

func (r *rig) chunksOf(id run.ID) (chunks []*pb.LogChunk) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.stored {
		if c.GetRun() == int64(id) {
			chunks = append(chunks, c)
		}
	}
	return chunks
}

// gap is the offsets from <= offset < to.
type gap struct{ from, to int }

// gaps checks that a run's chunks are parts of log, in order and up to its end,
// and returns what lies between them.
func (r *rig) gaps(id run.ID, log []byte) (gaps []gap) {
	r.Helper()
	end := 0
	for _, c := range r.chunksOf(id) {
		at := int(c.GetOffset())
		if at < end || !bytes.HasPrefix(log[at:], c.GetData()) {
			r.Fatalf("run %d: the chunk at %d is out of order or has the wrong bytes", id, at)
		}
		if at > end {
			gaps = append(gaps, gap{end, at})
		}
		end = at + len(c.GetData())
	}
	if end != len(log) {
		r.Fatalf("run %d: the server's log ends at %d, want %d", id, end, len(log))
	}
	return gaps
}

func (r *rig) expectWhole(id run.ID, log []byte) {
	r.Helper()
	if gaps := r.gaps(id, log); len(gaps) > 0 {
		r.Errorf("run %d lacks %v", id, gaps)
	}
}

// Write takes the shipper's own log.
func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.warnings.Write(p)
}

func (r *rig) expectOneWarning(text string) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := r.warnings.Bytes(); bytes.Count(got, []byte("\n")) != 1 || !bytes.Contains(got, []byte(text)) {
		r.Errorf("want one warning with %q, got:\n%s", text, got)
	}
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}
