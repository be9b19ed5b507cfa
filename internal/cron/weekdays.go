package cron

import (
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	maxOccurrence  = 5
	lastOccurrence = 0
)

// weekdays is a parsed day-of-week field.
type weekdays struct {
	plain   set // of time.Weekday
	monthly []occurrence
}

// occurrence is one weekday of a month: FRI#2 or FRIL.
type occurrence struct {
	weekday time.Weekday
	n       int // from 1, or lastOccurrence
}

func (w weekdays) all() bool { return w.plain.count() == daysPerWeek }

// in returns the matching dates of a month.
func (w weekdays) in(m monthShape) set {
	const weekly set = 1 | 1<<7 | 1<<14 | 1<<21 | 1<<28
	var dates set
	for rest := w.plain; rest != 0; rest &= rest - 1 {
		dates |= weekly << m.first(time.Weekday(rest.nth(0)))
	}
	for _, o := range w.monthly {
		first := m.first(o.weekday)
		weeks := o.n - 1
		if o.n == lastOccurrence {
			weeks = (m.length - first) / daysPerWeek
		}
		dates.add(first + weeks*daysPerWeek)
	}
	return dates & m.dates()
}

func parseWeekdays(text string, dialect Dialect) (weekdays, error) {
	var w weekdays
	f := dayOfWeekFields[dialect]
	sunday := f.names["SUN"]
	weekday := func(v int) int { return floorMod(int64(v-sunday), daysPerWeek) }
	err := f.eachTerm(text, func(term string) error {
		if dialect == Auto && dependsOnNumbering(term) {
			return errors.New("Quartz numbers the days from Sunday (1) and Spring from Monday (1): " +
				"set `dialect: quartz` or `dialect: spring`, or name the days, as in MON-FRI")
		}
		if term == "L" {
			if !dialect.allowsQuartzForms() {
				return errors.New("L needs a day before it: FRIL is the last Friday of the month")
			}
			w.plain.add(int(time.Saturday))
			return nil
		}
		day, n, monthly, err := cutOccurrence(term)
		if err != nil {
			return err
		}
		if !monthly {
			return f.expand(term, dialect, func(v int) { w.plain.add(weekday(v)) })
		}
		v, err := f.value(day)
		if o := (occurrence{time.Weekday(weekday(v)), n}); err == nil && !slices.Contains(w.monthly, o) {
			w.monthly = append(w.monthly, o)
		}
		return err
	})
	return w, err
}

// cutOccurrence splits a term such as FRI#2 or FRIL, if it is one.
func cutOccurrence(term string) (day string, n int, found bool, err error) {
	if day, nth, found := strings.Cut(term, "#"); found {
		n, err = boundedNumber("the number after #", nth, 1, maxOccurrence)
		return day, n, true, err
	}
	day, found = strings.CutSuffix(term, "L")
	return day, lastOccurrence, found, nil
}

// dependsOnNumbering reports whether a term gives a day as a number, or steps
// to the end of the week, on which Quartz and Spring also disagree.
func dependsOnNumbering(term string) bool {
	days, step, stepped := strings.Cut(term, "/")
	if stepped && !strings.Contains(days, "-") && (days != "*" || step != "1") {
		return true
	}
	days, _, _ = strings.Cut(days, "#")
	return strings.ContainsAny(days, "0123456789")
}
