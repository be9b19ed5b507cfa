package proc

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxPipeSize is the most that an unprivileged process can make a pipe hold.
const maxPipeSize = 1 << 20

// outputPipe carries a tree's stdout and stderr to the worker. Only its read
// end is non-blocking: programs expect their output to block.
type outputPipe struct {
	ends   pipeEnds
	reader *os.File
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func newOutputPipe() (*outputPipe, error) {
	var fds [2]int
	if err := pipeCloseOnExec(fds[:]); err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fds[0], true); err != nil {
		unix.Close(fds[0])
		unix.Close(fds[1])
		return nil, err
	}
	return &outputPipe{ends: pipeEnds{fds[0], fds[1]}, reader: os.NewFile(uintptr(fds[0]), "output")}, nil
}

// copyTo copies until every writer has closed the pipe, or until interrupt is
// called and what was written before has been read. A log that fails is no
// reason to block the process, so its errors are dropped.
func (p *outputPipe) copyTo(log io.Writer) {
	buf := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buf)
	for {
		n, err := p.reader.Read(buf[:])
		if err == io.EOF {
			return
		}
		if err != nil {
			break
		}
		_, _ = log.Write(buf[:n])
	}
	for left := maxPipeSize; left > 0; {
		n, _ := unix.Read(p.ends.read, buf[:])
		if n <= 0 {
			return
		}
		_, _ = log.Write(buf[:n])
		left -= n
	}
}

// interrupt stops copyTo from waiting for a writer outside the tree, such as a
// shared ssh connection that was handed the pipe.
func (p *outputPipe) interrupt() { _ = p.reader.SetReadDeadline(time.Unix(1, 0)) }

func (p *outputPipe) closeWrite() {
	if p.ends.write >= 0 {
		unix.Close(p.ends.write)
		p.ends.write = -1
	}
}

func (p *outputPipe) close() {
	p.closeWrite()
	p.reader.Close()
}
