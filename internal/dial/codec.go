package dial

import (
	"bytes"
	"context"
	"io"
	"sync"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

// Codec is the binary protobuf codec, with generated code in place of
// reflection for the messages that carry runs by the thousand.
type Codec struct{ connect.Codec }

// NewCodec returns the codec of clients and servers alike.
func NewCodec() Codec { return Codec{connectproto.NewBinaryCodec()} }

type bulkMessage interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// bulk returns a message as a bulkMessage if it is one. Generated code checks
// neither UTF-8 nor nesting, so nothing that holds a user's Struct is.
func bulk(msg any) (bulkMessage, bool) {
	switch m := msg.(type) {
	case *pb.ServerMessage:
		return m, true
	case *pb.WorkerMessage:
		return m, true
	case *pb.SubmitRunsResponse:
		return m, true
	}
	return nil, false
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrow() (buf *bytes.Buffer, giveBack func()) {
	const largestKept = 4 << 20
	buf = buffers.Get().(*bytes.Buffer)
	return buf, func() {
		if buf.Reset(); buf.Cap() <= largestKept {
			buffers.Put(buf)
		}
	}
}

// MarshalWrite implements connect.Codec.
func (c Codec) MarshalWrite(ctx context.Context, dst io.Writer, msg any) error {
	m, ok := bulk(msg)
	if !ok {
		return c.Codec.MarshalWrite(ctx, dst, msg)
	}
	buf, giveBack := borrow()
	defer giveBack()
	size := m.SizeVT()
	buf.Grow(size)
	encoded := buf.AvailableBuffer()[:size]
	if _, err := m.MarshalToSizedBufferVT(encoded); err != nil {
		return err
	}
	_, err := dst.Write(encoded)
	return err
}

// UnmarshalRead implements connect.Codec.
func (c Codec) UnmarshalRead(ctx context.Context, src io.Reader, msg any) error {
	m, ok := bulk(msg)
	if !ok {
		return c.Codec.UnmarshalRead(ctx, src, msg)
	}
	buf, giveBack := borrow()
	defer giveBack()
	if _, err := buf.ReadFrom(src); err != nil {
		return err
	}
	if err := m.UnmarshalVT(buf.Bytes()); err != nil {
		return err
	}
	// A hello's text is stored and shown, so it gets the full checks.
	if worker, ok := msg.(*pb.WorkerMessage); ok && worker.GetHello() != nil {
		return c.Codec.UnmarshalRead(ctx, buf, msg)
	}
	return nil
}
