package cron_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
)

// clockChanges are days, in UTC, on which something happens to a zone's clock.
var clockChanges = []struct{ zone, day string }{
	{"UTC", "2028-02-29"},
	{"America/New_York", "2026-03-08"},
	{"America/New_York", "2026-11-01"},
	{"Europe/Berlin", "2040-12-31"}, // the end of a leap year, past the zone's table
	{"Europe/Dublin", "2050-10-30"},
	{"America/Santiago", "2026-04-05"},
	{"America/Santiago", "2026-09-06"}, // no midnight
	{"America/Havana", "2026-11-01"},   // two midnights
	{"America/St_Johns", "2006-10-29"}, // back from 00:01 to the day before
	{"Australia/Lord_Howe", "2026-04-04"},
	{"Australia/Lord_Howe", "2026-10-03"}, // half an hour
	{"Antarctica/Troll", "2026-10-25"},    // two hours
	{"Asia/Kathmandu", "1985-12-31"},      // a quarter of an hour
	{"Africa/Monrovia", "1972-01-07"},     // 44 and a half minutes
	{"Pacific/Apia", "2011-12-30"},        // a skipped day
	{"Pacific/Kwajalein", "1969-09-30"},   // 23 hours repeated
}

// rule is part of an expression, with its meaning stated directly.
type rule struct {
	text    string
	matches func(wall time.Time) bool
}

func TestTimesAgreeWithOracleAcrossClockChanges(t *testing.T) {
	const tick = 30 * time.Second
	for seed := range uint64(20 * len(clockChanges)) {
		r := rand.New(rand.NewPCG(seed, 0))
		change := clockChanges[int(seed)%len(clockChanges)]
		second := pick(r,
			rule{"0", func(w time.Time) bool { return w.Second() == 0 }},
			rule{"30", func(w time.Time) bool { return w.Second() == 30 }},
			rule{"*/30", func(time.Time) bool { return true }})
		minute, hour := randomField(r, 0, 59, time.Time.Minute), randomField(r, 0, 23, time.Time.Hour)
		day := pick(r, rule{"*", func(time.Time) bool { return true }}, randomField(r, 1, 31, time.Time.Day))
		expr := fmt.Sprintf("%s %s %s %s * ?", second.text, minute.text, hour.text, day.text)
		from := mustTime(t, change.day+"T00:00:00Z").AddDate(0, 0, -1).In(mustZone(t, change.zone))
		to := from.Add(72 * time.Hour)
		fires := watchClock(from, to, tick, minute.text[0] != '*' && hour.text[0] != '*', func(w time.Time) bool {
			return second.matches(w) && minute.matches(w) && hour.matches(w) && day.matches(w)
		})
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("%q in %s", expr, change.zone)
			checkFires(t, r, mustParse(t, expr, cron.Auto, change.zone), from, to, fires)
		})
	}
}

func TestDaysAgreeWithOracle(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		day := pick(r, randomField(r, 1, 31, time.Time.Day), randomMovingDate(r))
		month := randomField(r, 1, 12, func(w time.Time) int { return int(w.Month()) })
		weekday := pick(r, randomField(r, 0, 6, func(w time.Time) int { return int(w.Weekday()) }), randomOccurrence(r))
		expr := fmt.Sprintf("0 0 %s %s %s", day.text, month.text, weekday.text)
		from := time.Date(1990+r.IntN(120), time.January, 1, 0, 0, 0, 0, time.UTC)
		to := from.AddDate(4, 0, 0)
		fires := watchClock(from, to, 24*time.Hour, true, func(w time.Time) bool {
			if day.text[0] == '*' || weekday.text[0] == '*' {
				return month.matches(w) && day.matches(w) && weekday.matches(w)
			}
			return month.matches(w) && (day.matches(w) || weekday.matches(w))
		})
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("%q", expr)
			s, err := cron.Parse(expr, cron.Unix, nil)
			if errors.Is(err, cron.ErrNever) && len(fires) == 0 {
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			checkFires(t, r, s, from, to, fires)
		})
	}
}

// watchClock is the oracle: it reads the clock at every tick in (from, to]. A
// fixed schedule fires when the clock first reaches or passes a matching time.
func watchClock(from, to time.Time, tick time.Duration, fixed bool, matches func(time.Time) bool) []time.Time {
	read := func(at time.Time) time.Time {
		_, offset := at.Zone()
		return at.UTC().Add(time.Duration(offset) * time.Second)
	}
	var fires []time.Time
	reached := read(from)
	for at := from.Add(tick); !at.After(to); at = at.Add(tick) {
		wall := read(at)
		due := !fixed && matches(wall)
		for fixed && reached.Before(wall) {
			reached = reached.Add(tick)
			due = due || matches(reached)
		}
		if due {
			fires = append(fires, at)
		}
	}
	return fires
}

// checkFires compares repeated Next with the fires in (from, to], then Next and
// Between from points on, beside and between them.
func checkFires(t *testing.T, r *rand.Rand, s *cron.Schedule, from, to time.Time, fires []time.Time) {
	var stepped []time.Time
	for at, ok := s.Next(from); ok && !at.After(to) && len(stepped) <= len(fires); at, ok = s.Next(at) {
		stepped = append(stepped, at)
	}
	if !slices.EqualFunc(stepped, fires, time.Time.Equal) {
		t.Fatalf("repeated Next gives %v\nwant %v", stepped, fires)
	}
	point := func() time.Time {
		if len(fires) > 0 && r.IntN(2) == 0 {
			return pick(r, fires...).Add(-pick(r, 0, time.Nanosecond, time.Second))
		}
		return from.Add(time.Duration(r.Int64N(int64(to.Sub(from)))))
	}
	firedBy := func(at time.Time) int {
		n, _ := slices.BinarySearchFunc(fires, at.Add(time.Nanosecond), time.Time.Compare)
		return n
	}
	for range 50 {
		after, through := point(), point()
		if next, _ := s.Next(after); firedBy(after) < len(fires) && !next.Equal(fires[firedBy(after)]) {
			t.Fatalf("Next(%v) = %v, want %v", after, next, fires[firedBy(after)])
		}
		wantCount, wantLast := max(0, firedBy(through)-firedBy(after)), time.Time{}
		if wantCount > 0 {
			wantLast = fires[firedBy(through)-1]
		}
		if count, last := s.Between(after, through); count != int64(wantCount) || !last.Equal(wantLast) {
			t.Fatalf("Between(%v, %v) = %d, %v; want %d, %v", after, through, count, last, wantCount, wantLast)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomField makes a list of values, ranges and steps over lo to hi.
func randomField(r *rand.Rand, lo, hi int, read func(time.Time) int) rule {
	size := hi - lo + 1
	var terms []string
	allowed := map[int]bool{}
	for range 1 + r.IntN(2) {
		first, last, step := lo+r.IntN(size), lo+r.IntN(size), pick(r, 1, 1, 2, 3, 7, 20)
		switch r.IntN(4) {
		case 0:
			first, last = lo, hi
			terms = append(terms, fmt.Sprintf("*/%d", step))
		case 1:
			last = first
			terms = append(terms, fmt.Sprint(first))
		default:
			terms = append(terms, fmt.Sprintf("%d-%d/%d", first, last, step))
		}
		for v := lo; v <= hi; v++ {
			if distance := (v - first + size) % size; distance <= (last-first+size)%size && distance%step == 0 {
				allowed[v] = true
			}
		}
	}
	return rule{strings.Join(terms, ","), func(w time.Time) bool { return allowed[read(w)] }}
}

func randomMovingDate(r *rand.Rand) rule {
	n := 1 + r.IntN(30)
	daysBeforeLast := func(n int) func(time.Time) bool {
		return func(w time.Time) bool { return w.Day()+n == w.AddDate(0, 1, 1-w.Day()).AddDate(0, 0, -1).Day() }
	}
	return pick(r,
		rule{"L", daysBeforeLast(0)},
		rule{"LW", nearestWeekdayTo(daysBeforeLast(0))},
		rule{fmt.Sprintf("L-%d", n), daysBeforeLast(n)},
		rule{fmt.Sprintf("L-%dW", n), nearestWeekdayTo(daysBeforeLast(n))},
		rule{fmt.Sprintf("%dW", n), nearestWeekdayTo(func(w time.Time) bool { return w.Day() == n })})
}

// nearestWeekdayTo matches the weekday of a month that is closest to its target.
func nearestWeekdayTo(isTarget func(time.Time) bool) func(time.Time) bool {
	return func(w time.Time) bool {
		for away := -2; away <= 2; away++ {
			target := w.AddDate(0, 0, away)
			if target.Month() != w.Month() || !isTarget(target) {
				continue
			}
			for _, shift := range []int{0, -1, 1, -2, 2} {
				day := target.AddDate(0, 0, shift)
				if day.Month() == w.Month() && day.Weekday() != time.Saturday && day.Weekday() != time.Sunday {
					return day.Equal(w)
				}
			}
		}
		return false
	}
}

func randomOccurrence(r *rand.Rand) rule {
	day, n := r.IntN(8), 1+r.IntN(5)
	onDay := func(w time.Time) bool { return int(w.Weekday()) == day%7 }
	return pick(r,
		rule{fmt.Sprintf("%d#%d", day, n), func(w time.Time) bool { return onDay(w) && (w.Day()+6)/7 == n }},
		rule{fmt.Sprintf("%dL", day), func(w time.Time) bool { return onDay(w) && w.AddDate(0, 0, 7).Month() != w.Month() }})
}
