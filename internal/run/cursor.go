package run

import (
	"slices"
	"time"

	"github.com/gridjob/gridjob/internal/job"
)

// Cursor is a schedule's place in time.
//
// It remembers where it has fired as well as where it is. So when the clock
// leaps ahead and is later put right, At can follow it back: the schedule
// carries on, and still no instant fires twice.
type Cursor struct {
	// At is the time up to which every instant has been dealt with.
	At time.Time
	// Fired covers every instant that has fired, in rising order.
	Fired []Span
}

// Span is a stretch of time that includes both its ends.
type Span struct{ From, To time.Time }

// mostSpans bounds Fired. Past it the two oldest are joined, which can only hold an instant back.
const mostSpans = 8

// Next returns the first instant after At that has not fired.
func (c *Cursor) Next(table job.Timetable) (time.Time, bool) {
	next, ok := table.Next(c.At)
	for _, s := range c.Fired {
		if ok && !next.Before(s.From) && !next.After(s.To) {
			next, ok = table.Next(s.To)
		}
	}
	return next, ok
}

// Clear returns the latest time, up to through, such that nothing from an
// unfired instant until then has fired.
func (c *Cursor) Clear(instant, through time.Time) time.Time {
	for _, s := range c.Fired {
		if s.From.After(instant) && !s.From.After(through) {
			return s.From.Add(-time.Microsecond)
		}
	}
	return through
}

// Fire moves the cursor to the instant that Next gave, and records it as fired.
func (c *Cursor) Fire(instant time.Time) {
	fresh := Span{instant.UTC(), instant.UTC()}
	spans := make([]Span, 0, len(c.Fired)+1)
	for _, s := range c.Fired {
		switch {
		case s.To.Equal(c.At):
			fresh.From = s.From
		case s.To.Before(fresh.From) || s.From.After(fresh.To):
			spans = append(spans, s)
		}
	}
	spans = append(spans, fresh)
	slices.SortFunc(spans, func(a, b Span) int { return a.From.Compare(b.From) })
	if len(spans) > mostSpans {
		spans[1].From = spans[0].From
		spans = spans[1:]
	}
	c.At, c.Fired = fresh.To, spans
}
