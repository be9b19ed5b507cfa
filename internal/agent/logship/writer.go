package logship

import (
	"context"
	"slices"
	"sync"

	"github.com/gridjob/gridjob/internal/run"
)

// Writer takes the output of one attempt. It must be given to Shipper.Init
// first, and not be copied. It allocates nothing until it is written to.
type Writer struct {
	shipper *Shipper
	ref     run.Ref

	mu     sync.Mutex
	stream *stream
	closed bool
}

// Init makes w the writer of an attempt's log. It must be closed.
func (s *Shipper) Init(w *Writer, ref run.Ref) { *w = Writer{shipper: s, ref: ref} }

// Write adds p to the log, in one piece whatever other goroutines write. It
// never waits for the server and never fails. After Close, p is dropped.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || len(p) == 0 {
		return len(p), nil
	}
	if w.stream == nil {
		w.stream = newStream(w.shipper, w.ref)
	}
	// Shipping goes on between the parts of a large write.
	for part := range slices.Chunk(p, segmentSize) {
		w.stream.write(part)
	}
	return len(p), nil
}

// Close returns once the server has stored or refused all that was written, or
// when ctx ends or the Shipper stops. Whatever is unsent by then is dropped.
func (w *Writer) Close(ctx context.Context) {
	w.mu.Lock()
	w.closed = true
	st := w.stream
	w.mu.Unlock()
	if st != nil {
		st.close(ctx)
	}
}
