package logship

import (
	"slices"
	"sort"
)

// segmentSize is the most bytes in a segment, and so in a chunk.
const segmentSize = 256 << 10

// segment is consecutive bytes of a log, which will be sent as one chunk. They
// are in block if it is set, and otherwise in memory.
type segment struct {
	offset int64
	size   int
	memory []byte
	block  *block
}

func (s *segment) end() int64 { return s.offset + int64(s.size) }

// backlog is what an attempt has written and the shipper has not yet taken.
// Where bytes were dropped, its segments do not meet.
type backlog struct {
	spool    *spool
	segments []segment
	// written counts every byte, kept or not.
	written int64
	// memory is how much of the spool's memory the segments hold.
	memory int
}

func (b *backlog) empty() bool { return len(b.segments) == 0 }

// span returns how far the oldest segment is behind what has been written.
func (b *backlog) span() int64 { return b.written - b.segments[0].offset }

// write keeps as much of p as there is room for, in memory or on disk.
func (b *backlog) write(p []byte) {
	for len(p) > 0 {
		n := b.extend(p)
		if n == 0 {
			n = min(len(p), segmentSize)
			b.begin(p[:n])
		}
		b.written += int64(n)
		p = p[n:]
	}
}

// extend adds the start of p to the last segment, and returns how much it added.
func (b *backlog) extend(p []byte) int {
	if b.empty() {
		return 0
	}
	last := &b.segments[len(b.segments)-1]
	p = p[:min(len(p), segmentSize-last.size)]
	if len(p) == 0 || last.end() != b.written || !b.put(last, p) {
		return 0
	}
	return len(p)
}

// begin makes p a new segment, or drops it if it can be kept nowhere.
func (b *backlog) begin(p []byte) {
	s := segment{offset: b.written}
	if !b.put(&s, p) {
		if s.block = b.spool.allocate(); s.block == nil || !b.put(&s, p) {
			b.release(s)
			return
		}
	}
	b.segments = append(b.segments, s)
}

// put adds all of p to a segment, or reports that it cannot.
func (b *backlog) put(s *segment, p []byte) bool {
	if s.block != nil {
		if !s.block.write(p, s.size) {
			return false
		}
	} else {
		if need := s.size + len(p); need > cap(s.memory) {
			grown := min(max(need, 2*cap(s.memory)), segmentSize)
			if !b.spool.reserve(grown-cap(s.memory), b.memory) {
				return false
			}
			b.memory += grown - cap(s.memory)
			s.memory = append(make([]byte, 0, grown), s.memory...)
		}
		s.memory = append(s.memory, p...)
	}
	s.size += len(p)
	return true
}

// trim drops the segments that lie wholly between the first half and the last
// half of the limit, which the server would not keep. The exact cut is left to it.
func (b *backlog) trim(limit int64) {
	if b.written <= limit {
		return
	}
	head := limit / 2
	tail := b.written - (limit - head)
	from := sort.Search(len(b.segments), func(i int) bool { return b.segments[i].offset >= head })
	to := from
	for ; to < len(b.segments) && b.segments[to].end() <= tail; to++ {
		b.release(b.segments[to])
	}
	b.segments = slices.Delete(b.segments, from, to)
}

// markEnd adds a segment without bytes, which tells the server how long the log is.
func (b *backlog) markEnd() { b.segments = append(b.segments, segment{offset: b.written}) }

// take removes the oldest segment. It fails if there is none, or it is unreadable.
func (b *backlog) take() (offset int64, data []byte, ok bool) {
	if b.empty() {
		return 0, nil, false
	}
	s := b.segments[0]
	b.segments = slices.Delete(b.segments, 0, 1)
	defer b.release(s)
	if s.block == nil {
		return s.offset, s.memory, true
	}
	data, ok = s.block.read(s.size)
	return s.offset, data, ok
}

func (b *backlog) discard() {
	for _, s := range b.segments {
		b.release(s)
	}
	b.segments = nil
}

func (b *backlog) release(s segment) {
	b.memory -= cap(s.memory)
	b.spool.unreserve(cap(s.memory))
	if s.block != nil {
		s.block.free()
	}
}
