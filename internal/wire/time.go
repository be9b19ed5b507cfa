// Package wire converts between the domain's types and protobuf messages. Each
// conversion is written here and nowhere else.
package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Micros returns microseconds since the Unix epoch, with 0 for the zero time.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// FromMicros undoes Micros.
func FromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n).UTC()
}

// Timestamp returns nil for the zero time.
func Timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// FromTimestamp undoes Timestamp.
func FromTimestamp(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

// Map converts each element of a slice.
func Map[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

func retype[To, From ~string](from []From) []To {
	return Map(from, func(s From) To { return To(s) })
}
