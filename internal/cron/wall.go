package cron

import "time"

// A wall time is a clock reading, held as the Unix time that it would be in
// UTC. A day is a date, held as the days since 1 January 1970.

const (
	secondsPerMinute = 60
	secondsPerHour   = 60 * secondsPerMinute
	secondsPerDay    = 24 * secondsPerHour
	daysPerWeek      = 7

	// finalYear is the last year that RFC 3339 can write.
	finalYear = 9999
)

// The bounds of every search, which keep arithmetic far from overflow.
var (
	startOfTime = time.Time{}.Unix()
	endOfTime   = joinWall(dayOf(finalYear+1, time.January), 0) + maxClockChange
)

// unixSeconds rounds t down to a whole second within the bounds of time.
func unixSeconds(t time.Time) int64 { return min(max(t.Unix(), startOfTime), endOfTime) }

func splitWall(wall int64) (day int64, second int) {
	second = floorMod(wall, secondsPerDay)
	return (wall - int64(second)) / secondsPerDay, second
}

func joinWall(day int64, second int) int64 { return day*secondsPerDay + int64(second) }

func splitClock(second int) (h, m, s int) {
	return second / secondsPerHour, second % secondsPerHour / secondsPerMinute, second % secondsPerMinute
}

// dayOf returns the first day of a month.
func dayOf(year int, month time.Month) int64 {
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func weekdayOf(day int64) time.Weekday {
	return time.Weekday(floorMod(day+int64(time.Thursday), daysPerWeek))
}

func floorMod(a, b int64) int { return int((a%b + b) % b) }
