package logship

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridjob/gridjob/internal/run"
)

func (r *rig) fileSize() int {
	r.Helper()
	info, err := r.shipper.spool.file.Stat()
	if err != nil {
		r.Fatal(err)
	}
	return int(info.Size())
}

func TestOutageLosesNothingUnderTheLimit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	withRig(t, func(r *rig) {
		const attempts, size, writeSize = 20, mib, 10_007
		r.shipper.SetLimit(size)
		gate := r.stall()
		var writers [attempts]*Writer
		var logs [attempts][]byte
		for i := range attempts {
			writers[i], logs[i] = r.writer(run.ID(i+1)), noise(byte(i), size)
		}
		for at := 0; at < size; at += writeSize {
			for i, w := range writers {
				r.write(w, logs[i][at:min(at+writeSize, size)])
			}
		}
		if got := r.shipper.spool.memory; got > memoryBudget {
			r.Errorf("%d bytes are in memory", got)
		}
		if names, err := os.ReadDir(dir); err != nil || len(names) > 0 || r.fileSize() == 0 {
			r.Errorf("want a file without a name, got %v, %v", names, err)
		}
		close(gate)
		for i, w := range writers {
			w.Close(r.Context())
			r.expectWhole(run.ID(i+1), logs[i])
		}
	})
}

func TestOutageKeepsOnlyHeadAndTail(t *testing.T) {
	withRig(t, func(r *rig) {
		const limit = 8*mib + 1
		r.shipper.SetLimit(limit)
		gate := r.stall()
		w, log := r.writer(1), noise(1, 40*mib)
		for part := range slices.Chunk(log, 100_003) {
			r.write(w, part)
		}
		if got := r.fileSize(); got > limit {
			r.Errorf("the file has %d bytes", got)
		}
		close(gate)
		w.Close(r.Context())
		head, tail := limit/2, len(log)-(limit-limit/2)
		gaps := r.gaps(1, log)
		if len(gaps) != 1 || gaps[0].from < head || gaps[0].to > tail || gaps[0].to-gaps[0].from < tail-head-2*segmentSize {
			r.Errorf("got gaps %v, want most of %v", gaps, gap{head, tail})
		}
	})
}

func TestNoTemporaryFileLeavesAGap(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	withRig(t, func(r *rig) {
		gate := r.stall()
		noisy, quiet, log := r.writer(1), r.writer(2), noise(1, 2*memoryBudget)
		r.write(noisy, log[:1])
		r.write(noisy, log[1:])
		r.write(quiet, []byte("kept"))
		close(gate)
		noisy.Close(r.Context())
		quiet.Close(r.Context())
		if gaps := r.gaps(1, log); len(gaps) != 1 || gaps[0].from < memoryBudget-quietShare-segmentSize {
			r.Errorf("got gaps %v, want one after what fits in memory", gaps)
		}
		r.expectWhole(2, []byte("kept"))
		r.expectOneWarning("temporary file")
	})
}

func TestFileThatFailsLeavesAGapAndIsReplaced(t *testing.T) {
	withRig(t, func(r *rig) {
		const part = 5 * mib
		w, log := r.writer(1), noise(1, 3*part)
		gate := r.stall()
		r.write(w, log[:part])
		if err := r.shipper.spool.file.Close(); err != nil {
			r.Fatal(err)
		}
		r.write(w, log[part:2*part])
		close(gate)
		r.callsMade()

		gate = r.stall()
		r.write(w, log[2*part:])
		close(gate)
		w.Close(r.Context())
		if gaps := r.gaps(1, log); len(gaps) == 0 || gaps[0].from == 0 || gaps[len(gaps)-1].to != 2*part {
			r.Errorf("got gaps %v, want them to end at %d", gaps, 2*part)
		}
		r.expectOneWarning("temporary file")
	})
}
