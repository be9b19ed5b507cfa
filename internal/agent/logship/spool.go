package logship

import (
	"errors"
	"os"
	"sync"
)

const (
	// memoryBudget bounds the bytes that all backlogs together hold in memory.
	memoryBudget = 4 << 20
	// The last quietShare of it is for backlogs that hold at most quietBacklog,
	// so that a noisy attempt does not push every other to disk.
	quietShare   = 1 << 20
	quietBacklog = 64 << 10
)

// spool is the room that a worker's backlogs share: some memory, and one
// unlinked temporary file, so that an outage costs a single descriptor however
// many attempts it catches. The file exists only while a block of it is in use.
type spool struct {
	broken warning

	mu     sync.Mutex
	memory int
	file   *os.File
	// blocks counts the blocks that the file has, of which spare are not in use.
	blocks int
	spare  []*block
}

// block is room for one segment in the spool's file.
type block struct {
	spool *spool
	file  *os.File
	at    int64
}

// reserve claims n bytes of memory for a backlog that already holds some.
func (s *spool) reserve(n, held int) bool {
	most := memoryBudget
	if held+n > quietBacklog {
		most -= quietShare
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.memory+n > most {
		return false
	}
	s.memory += n
	return true
}

func (s *spool) unreserve(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory -= n
}

// allocate returns a block, or nil if the file cannot be made.
func (s *spool) allocate() *block {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.spare) - 1; last >= 0 {
		b := s.spare[last]
		s.spare = s.spare[:last]
		return b
	}
	if s.file == nil {
		var err error
		if s.file, err = createUnlinked(); !s.check(err) {
			return nil
		}
	}
	b := &block{spool: s, file: s.file, at: int64(s.blocks) * segmentSize}
	s.blocks++
	return b
}

// check reports whether the file did what was asked, and warns if it did not.
func (s *spool) check(err error) bool {
	if err != nil {
		s.broken.report(err)
	}
	return err == nil
}

func createUnlinked() (*os.File, error) {
	file, err := os.CreateTemp("", "gridjob-logs-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (b *block) write(p []byte, offset int) bool {
	_, err := b.file.WriteAt(p, b.at+int64(offset))
	return b.spool.check(err)
}

func (b *block) read(size int) ([]byte, bool) {
	data := make([]byte, size)
	_, err := b.file.ReadAt(data, b.at)
	return data, b.spool.check(err)
}

func (b *block) free() {
	s := b.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spare = append(s.spare, b); len(s.spare) == s.blocks {
		_ = s.file.Close() // nothing in it is wanted
		s.file, s.blocks, s.spare = nil, 0, nil
	}
}
