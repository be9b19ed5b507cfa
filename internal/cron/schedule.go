// Package cron reads Unix, Quartz and Spring cron expressions and finds the
// instants at which they fire.
//
// An expression is first matched against wall time, a count of seconds on a
// clock that never changes, and the matches are then placed in a zone:
//
//   - A schedule whose minute or hour field starts with * follows the wall
//     clock. It does not fire for times that the clock skips, and fires in both
//     passes of times that the clock repeats.
//   - Any other schedule has fixed times. Those that the clock skips fire once
//     between them, right after the gap. Those that it repeats fire in the first
//     pass only.
package cron

import "time"

// Schedule is a parsed expression in a zone. It is immutable and safe for
// concurrent use.
type Schedule struct {
	times times
	dates dates
	zone  *time.Location
	fixed bool // has fixed times, as opposed to following the wall clock
}

// Next returns the first instant strictly after the given one, in the
// schedule's zone. It returns false once the schedule has ended, which every
// schedule does with the year 9999.
func (s *Schedule) Next(after time.Time) (time.Time, bool) {
	from := unixSeconds(after) + 1
	for sp := spanAt(from, s.zone); ; sp = sp.next() {
		wall, ok := s.nextWall(s.firstWall(sp, from))
		if ok && wall < sp.wallEnd() {
			return time.Unix(sp.instant(wall), 0).In(s.zone), true
		}
		// With no match ahead, only a clock that is set back soon brings one.
		if !ok && sp.end > from+maxClockChange {
			return time.Time{}, false
		}
	}
}

// Between counts the instants in (after, through] and returns the last of them,
// or the zero time if there is none. Its cost grows with the days in the
// interval, however many instants they hold.
func (s *Schedule) Between(after, through time.Time) (count int64, last time.Time) {
	from, to := unixSeconds(after)+1, unixSeconds(through)+1
	if from >= to {
		return 0, time.Time{}
	}
	for sp := spanAt(from, s.zone); ; sp = sp.next() {
		lo, hi := s.firstWall(sp, from), min(to, sp.end)+sp.offset
		if lo < sp.wallStart() {
			// The skipped times share one instant with the span's first second.
			if n, _ := s.countWall(lo, sp.wallStart()+1); n > 0 {
				count, last = count+1, time.Unix(sp.start, 0).In(s.zone)
			}
			lo = sp.wallStart() + 1
		}
		if n, wall := s.countWall(lo, hi); n > 0 {
			count, last = count+n, time.Unix(sp.instant(wall), 0).In(s.zone)
		}
		if sp.end >= to {
			return count, last
		}
	}
}

// WithWorkingWeekend returns the schedule as it is when Saturday and Sunday
// are working days: if it takes in all of Monday to Friday, it takes in them too.
func (s *Schedule) WithWorkingWeekend() *Schedule {
	const mondayToFriday, weekend set = 0b0111110, 0b1000001
	widened := *s
	if days := &widened.dates.weekdays.plain; *days&mondayToFriday == mondayToFriday {
		*days |= weekend
	}
	return &widened
}

// firstWall returns the earliest wall time that may fire within sp, at or after
// the instant from. It precedes the span's own wall times when a gap is owed.
func (s *Schedule) firstWall(sp span, from int64) int64 {
	switch {
	case !s.fixed:
		return max(from, sp.start) + sp.offset
	case from <= sp.start:
		return sp.unseen
	default:
		return max(from+sp.offset, sp.unseen)
	}
}

// nextWall returns the first matching wall time at or after from.
func (s *Schedule) nextWall(from int64) (int64, bool) {
	today, second := splitWall(from)
	day, ok := s.dates.next(today)
	if ok && day == today {
		if passed := s.times.before(second); passed < s.times.count() {
			return joinWall(day, s.times.nth(passed)), true
		}
		day, ok = s.dates.next(today + 1)
	}
	return joinWall(day, s.times.nth(0)), ok
}

// countWall counts the matching wall times in [lo, hi) and returns the last.
func (s *Schedule) countWall(lo, hi int64) (count, last int64) {
	firstDay, firstSecond := splitWall(lo)
	endDay, endSecond := splitWall(hi)
	for day, ok := s.dates.next(firstDay); ok && day <= endDay; day, ok = s.dates.next(day + 1) {
		begin, end := 0, s.times.count()
		if day == firstDay {
			begin = s.times.before(firstSecond)
		}
		if day == endDay {
			end = s.times.before(endSecond)
		}
		if begin < end {
			count += int64(end - begin)
			last = joinWall(day, s.times.nth(end-1))
		}
	}
	return count, last
}
