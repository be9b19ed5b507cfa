package logship

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

func TestSilentAttemptCostsNothing(t *testing.T) {
	s := New(nil, slog.Default())
	var w Writer
	allocations := testing.AllocsPerRun(100, func() {
		s.Init(&w, run.Ref{Run: 1, Attempt: 1})
		_, _ = w.Write(nil)
		w.Close(t.Context())
	})
	if allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func TestFirstWriteAndCloseWaitForNoTimer(t *testing.T) {
	withRig(t, func(r *rig) {
		began, w := time.Now(), r.writer(1)
		r.write(w, []byte("a"))
		r.expectWhole(1, []byte("a"))
		r.write(w, []byte("b"))
		w.Close(r.Context())
		r.write(w, []byte("dropped"))
		w.Close(r.Context())
		r.expectWhole(1, []byte("ab"))
		if took := time.Since(began); took != 0 {
			r.Errorf("waited for %s", took)
		}
	})
}

func TestWritesDuringACallFormTheNext(t *testing.T) {
	withRig(t, func(r *rig) {
		gate := r.stall()
		var closes []func() bool
		for id := range run.ID(callChunks + 2) {
			w := r.writer(id + 1)
			r.write(w, []byte("a"))
			if id > 0 {
				r.write(w, []byte("b"))
			}
			closes = append(closes, r.closeLater(r.Context(), w))
		}
		if closes[0]() {
			r.Error("Close returned before the server answered")
		}
		close(gate)
		var sizes []int
		for _, call := range r.callsMade() {
			sizes = append(sizes, len(call))
		}
		if want := []int{1, callChunks, 1}; !slices.Equal(sizes, want) {
			r.Errorf("the calls had %v chunks, want %v", sizes, want)
		}
		if slices.ContainsFunc(closes, func(returned func() bool) bool { return !returned() }) {
			r.Error("a Close is still waiting")
		}
	})
}

func TestChattyAttemptIsPaced(t *testing.T) {
	withRig(t, func(r *rig) {
		const lines, every = 6000, 10 * time.Millisecond
		w, log := r.writer(1), noise(1, lines*10)
		for line := range slices.Chunk(log, 10) {
			r.write(w, line)
			time.Sleep(every)
		}
		time.Sleep(slowestPace)
		r.expectWhole(1, log)
		if got, most := len(r.callsMade()), int(lines*every/slowestPace+slowestPace/paceStep); got > most {
			r.Errorf("%d lines took %d calls, want at most %d", lines, got, most)
		}

		time.Sleep(slowestPace)
		for _, unpaced := range [][]byte{[]byte("after a silence"), noise(2, worthSending)} {
			r.write(w, unpaced)
			log = append(log, unpaced...)
			r.expectWhole(1, log)
		}
		w.Close(r.Context())
	})
}

func TestConcurrentWritesStayInOnePiece(t *testing.T) {
	withRig(t, func(r *rig) {
		const writers, writes, size = 4, 5, segmentSize + 1000
		w := r.writer(1)
		var wg sync.WaitGroup
		for letter := range byte(writers) {
			wg.Go(func() {
				for range writes {
					_, _ = w.Write(bytes.Repeat([]byte{letter}, size))
				}
			})
		}
		wg.Wait()
		w.Close(r.Context())
		var log []byte
		for _, c := range r.chunksOf(1) {
			log = append(log, c.GetData()...)
		}
		if len(log) != writers*writes*size {
			r.Fatalf("got %d bytes", len(log))
		}
		for piece := range slices.Chunk(log, size) {
			if bytes.Count(piece, piece[:1]) != size {
				r.Fatal("two writes were interleaved")
			}
		}
	})
}

func TestNoisyAttemptDoesNotStarveAClose(t *testing.T) {
	withRig(t, func(r *rig) {
		gate := r.stall()
		noisy, quiet, log := r.writer(1), r.writer(2), noise(1, 20*mib)
		r.write(noisy, log)
		r.write(quiet, []byte("done"))
		returned := r.closeLater(r.Context(), quiet)
		gate <- struct{}{}
		gate <- struct{}{}
		if !returned() {
			r.Error("the quiet attempt was not in the next call")
		}
		close(gate)
		noisy.Close(r.Context())
		r.expectWhole(1, log)
		for _, call := range r.callsMade() {
			if size := proto.Size(&pb.AppendLogsRequest{Chunks: call}); size > limit.Request/8 {
				r.Errorf("a call has %d bytes", size)
			}
		}
	})
}

func TestFailedCallIsRepeatedUnchanged(t *testing.T) {
	for _, code := range []connect.Code{connect.CodeUnavailable, connect.CodeUnauthenticated} {
		withRig(t, func(r *rig) {
			r.fail(code)
			w := r.writer(1)
			r.write(w, []byte("a"))
			r.write(w, []byte("b"))
			returned := r.closeLater(r.Context(), w)
			time.Sleep(time.Minute - time.Second)
			r.expectOneWarning("trying again")
			time.Sleep(time.Hour)
			calls := r.callsMade()
			if returned() || len(calls) > 2*int(time.Hour/lastRetry) {
				r.Fatalf("%s: after %d calls, Close has returned: %t", code, len(calls), returned())
			}
			for _, call := range calls {
				if len(call) != 1 || !proto.Equal(call[0], calls[0][0]) {
					r.Fatalf("%s: %v was repeated as %v", code, calls[0], call)
				}
			}
			r.fail(0)
			time.Sleep(lastRetry)
			r.expectWhole(1, []byte("ab"))
		})
	}
}

func TestBrokenLogStoreHoldsUpAResultForHalfAMinute(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fail(connect.CodeInternal)
		w := r.writer(1)
		r.write(w, []byte("a"))
		returned := r.closeLater(r.Context(), w)
		time.Sleep(29 * time.Second)
		if returned() {
			r.Fatal("the log was given up early")
		}
		time.Sleep(time.Second + 2*lastRetry)
		if !returned() {
			r.Fatal("Close is still held up")
		}
	})
}

func TestRefusedLogsAreShed(t *testing.T) {
	for _, code := range []connect.Code{connect.CodeResourceExhausted, connect.CodeInvalidArgument} {
		withRig(t, func(r *rig) {
			r.fail(code)
			refused, resumed, ended := r.writer(1), r.writer(2), r.writer(3)
			r.write(refused, noise(1, 5*mib))
			if !r.closeLater(r.Context(), refused)() {
				r.Fatalf("%s holds up Close", code)
			}
			r.write(resumed, []byte("lost"))
			r.write(ended, []byte("lost"))
			r.fail(0)
			r.write(resumed, []byte(", kept"))
			resumed.Close(r.Context())
			ended.Close(r.Context())
			for id, log := range map[run.ID]string{2: "lost, kept", 3: "lost"} {
				if got := r.gaps(id, []byte(log)); !slices.Equal(got, []gap{{0, 4}}) {
					r.Errorf("%s: %q has gaps %v", code, log, got)
				}
			}
			r.expectOneWarning("refuses")
		})
	}
}

func TestCloseGivesUpWithItsContext(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fail(connect.CodeUnavailable)
		w := r.writer(1)
		r.write(w, noise(1, 2*memoryBudget))
		ctx, cancel := context.WithCancel(r.Context())
		returned := r.closeLater(ctx, w)
		if cancel(); !returned() {
			r.Fatal("Close outlived its context")
		}
		r.fail(0)
		time.Sleep(lastRetry)
		if got := r.chunksOf(1); len(got) > 0 {
			r.Errorf("%d chunks were kept after Close", len(got))
		}
	})
}

func TestCloseDoesNotWaitForAStoppedShipper(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stall()
		before, after := r.writer(1), r.writer(2)
		r.write(before, []byte("a"))
		returned := r.closeLater(r.Context(), before)
		r.stop()
		r.write(after, []byte("b"))
		if !returned() || !r.closeLater(r.Context(), after)() {
			r.Error("Close is still waiting")
		}
	})
}

func BenchmarkSilentAttempt(b *testing.B) {
	s, ctx := New(nil, slog.Default()), b.Context()
	var w Writer
	b.ReportAllocs()
	for b.Loop() {
		s.Init(&w, run.Ref{Run: 1, Attempt: 1})
		w.Close(ctx)
	}
}
