package cron

import "time"

// maxClockChange, in seconds, exceeds every UTC offset and every change of one.
// The largest changes are moves across the date line.
const maxClockChange = 2 * secondsPerDay

// span is a stretch of Unix time, [start, end), in which a zone keeps one offset.
type span struct {
	zone       *time.Location
	start, end int64
	offset     int64
	// unseen is the first wall time that no earlier span reached. It is below
	// wallStart after a gap, and above it when the clock was set back.
	unseen int64
}

// spanAt returns the span that holds the instant at. It walks there from a
// little earlier, to learn which wall times have already been seen.
func spanAt(at int64, zone *time.Location) span {
	sp := spanFrom(at-maxClockChange, zone)
	for sp.end <= at {
		sp = sp.next()
	}
	return sp
}

// spanFrom returns the span from start to the zone's next possible change.
func spanFrom(start int64, zone *time.Location) span {
	t := time.Unix(start, 0).In(zone)
	_, offset := t.Zone()
	sp := span{zone: zone, start: start, offset: int64(offset)}
	sp.unseen = sp.wallStart()
	switch _, end := t.ZoneBounds(); {
	case end.IsZero():
		sp.end = endOfTime + 2*maxClockChange
	case end.Unix() <= start:
		// Where a rule extends a zone's table, ZoneBounds ends each year after 365
		// days, which on the last day of a leap year is already past.
		sp.end = end.Unix() + secondsPerDay
	default:
		sp.end = end.Unix()
	}
	return sp
}

func (sp span) next() span {
	next := spanFrom(sp.end, sp.zone)
	next.unseen = max(sp.unseen, sp.wallEnd())
	return next
}

func (sp span) wallStart() int64 { return sp.start + sp.offset }

func (sp span) wallEnd() int64 { return sp.end + sp.offset }

// instant places a wall time in the span. One from the gap before it lands on
// the span's start.
func (sp span) instant(wall int64) int64 { return max(wall-sp.offset, sp.start) }
