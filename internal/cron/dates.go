package cron

import (
	"slices"
	"time"
)

// dates is the days on which a schedule fires.
type dates struct {
	monthDays monthDays
	weekdays  weekdays
	either    bool // a day needs to match only one of monthDays and weekdays
	months    set
	years     []int // ascending; nil is every year
}

// next returns the first matching day at or after from.
func (d *dates) next(from int64) (int64, bool) {
	year, month, date := time.Unix(joinWall(from, 0), 0).UTC().Date()
	for ; year <= finalYear; year, month, date = year+1, time.January, 1 {
		if d.years != nil {
			i, listed := slices.BinarySearch(d.years, year)
			if i == len(d.years) {
				break
			}
			if !listed {
				year, month, date = d.years[i], time.January, 1
			}
		}
		for ; month <= time.December; month, date = month+1, 1 {
			if !d.months.has(int(month)) {
				continue
			}
			first := dayOf(year, month)
			shape := monthShape{int(dayOf(year, month+1) - first), weekdayOf(first)}
			if ahead := d.in(shape) >> date; ahead != 0 {
				return first + int64(date-1+ahead.nth(0)), true
			}
		}
	}
	return 0, false
}

// in returns the matching dates of a month.
func (d *dates) in(m monthShape) set {
	if d.either {
		return d.monthDays.in(m) | d.weekdays.in(m)
	}
	return d.monthDays.in(m) & d.weekdays.in(m)
}

// possible reports whether any day matches.
func (d *dates) possible() bool {
	probe := *d
	if probe.years == nil {
		probe.years = everyKindOfYear
	}
	_, ok := probe.next(0)
	return ok
}

// everyKindOfYear has a common and a leap year that start on each weekday.
var everyKindOfYear = []int{2000, 2001, 2002, 2003, 2004, 2005, 2006, 2008, 2009, 2010, 2012, 2016, 2020, 2024}

// monthShape is all that the day fields need to know about a month.
type monthShape struct {
	length int
	starts time.Weekday
}

func (m monthShape) dates() set { return 1<<(m.length+1) - 2 }

// first returns the date of the month's first such weekday.
func (m monthShape) first(w time.Weekday) int { return 1 + int(w-m.starts+daysPerWeek)%daysPerWeek }

// nearestWeekday moves a date off the weekend without leaving the month.
func (m monthShape) nearestWeekday(date int) int {
	switch (m.starts + time.Weekday(date-1)) % daysPerWeek {
	case time.Saturday:
		if date == 1 {
			return date + 2
		}
		return date - 1
	case time.Sunday:
		if date == m.length {
			return date - 2
		}
		return date + 1
	default:
		return date
	}
}
