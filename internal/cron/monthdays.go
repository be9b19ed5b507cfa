package cron

import (
	"slices"
	"strings"
)

const longestMonth = 31

// monthDays is a parsed day-of-month field.
type monthDays struct {
	plain  set
	moving []movingDate
}

// movingDate is a date that depends on the month: L, L-3, LW, L-3W or 15W.
type movingDate struct {
	n       int  // the date or, with fromEnd, the days before the last
	fromEnd bool // L
	weekday bool // W: moved to the nearest of Monday to Friday
}

func (d monthDays) all() bool { return d.plain.count() == longestMonth }

// in returns the matching dates of a month. A month that lacks a date is passed
// over, with or without W.
func (d monthDays) in(m monthShape) set {
	dates := d.plain & m.dates()
	for _, moving := range d.moving {
		date := moving.n
		if moving.fromEnd {
			date = m.length - moving.n
		}
		if date < 1 || date > m.length {
			continue
		}
		if moving.weekday {
			date = m.nearestWeekday(date)
		}
		dates.add(date)
	}
	return dates
}

func parseMonthDays(text string, dialect Dialect) (monthDays, error) {
	var d monthDays
	f := dayOfMonthField
	err := f.eachTerm(text, func(term string) error {
		if !strings.HasPrefix(term, "L") && !strings.HasSuffix(term, "W") {
			return f.expand(term, dialect, d.plain.add)
		}
		moving, err := parseMovingDate(term)
		if err == nil && !slices.Contains(d.moving, moving) {
			d.moving = append(d.moving, moving)
		}
		return err
	})
	return d, err
}

func parseMovingDate(term string) (date movingDate, err error) {
	term, date.weekday = strings.CutSuffix(term, "W")
	offset, hasOffset := strings.CutPrefix(term, "L-")
	switch {
	case term == "L":
		date.fromEnd = true
	case hasOffset:
		date.fromEnd = true
		date.n, err = boundedNumber("the number after L-", offset, 0, longestMonth-1)
	default:
		date.n, err = dayOfMonthField.value(term)
	}
	return date, err
}
