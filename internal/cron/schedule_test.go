package cron_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
)

func Example() {
	zone, _ := cron.LoadZone("America/New_York")
	s, _ := cron.Parse("30 2 * * *", cron.Auto, zone)
	next, _ := s.Next(time.Date(2026, time.March, 8, 0, 0, 0, 0, zone))
	fmt.Println(s.Describe())
	fmt.Println(next.Format(time.RFC3339))
	// Output:
	// at 02:30, every day
	// 2026-03-08T03:00:00-04:00
}

func TestDays(t *testing.T) {
	// The first of January 2026 is a Thursday.
	start := mustTime(t, "2025-12-31T23:59:59Z")
	for _, c := range []struct {
		dialect    cron.Dialect
		expr, want string
	}{
		{cron.Auto, "0 0 13 * fri", "01-02 01-09 01-13 01-16"},
		{cron.Auto, "0 0 */2 * fri", "01-09 01-23 02-13 02-27"},
		{cron.Auto, "0 0 1-31/2 * fri", "01-01 01-02 01-03 01-05"},
		{cron.Auto, "0 0 ? * Friday", "01-02 01-09 01-16 01-23"},
		{cron.Auto, "0 0 30 2 mon", "02-02 02-09 02-16 02-23"},
		{cron.Auto, "0 0 * * MON-SUN", "01-01 01-02 01-03 01-04"},
		{cron.Auto, "0 0 * * 7-1", "01-04 01-05 01-11 01-12"},
		{cron.Auto, "0 0 * * fri-tue/2", "01-02 01-04 01-06 01-09"},
		{cron.Auto, "0 0 1 nov-feb *", "01-01 02-01 11-01 12-01"},
		{cron.Auto, "0 0 1w,lw * *", "01-01 01-30 02-02 02-27"},
		{cron.Auto, "0 0 31W * *", "01-30 03-31 05-29 07-31"},
		{cron.Auto, "0 0 L-30 * *", "01-01 03-01 05-01 07-01"},
		{cron.Auto, "0 0 0 ? * fril", "01-30 02-27 03-27 04-24"},
		{cron.Auto, "0 0 0 * * MON#1", "01-05 02-02 03-02 04-06"},
		{cron.Quartz, "0 0 0 ? * 1", "01-04 01-11 01-18 01-25"},
		{cron.Quartz, "0 0 0 ? * */2", "01-01 01-03 01-04 01-06"},
		{cron.Quartz, "0 0 0 /10 * ?", "01-01 01-11 01-21 01-31"},
		{cron.Quartz, "@weekly", "01-04 01-11 01-18 01-25"},
		{cron.Spring, "0 0 0 * * 1", "01-05 01-12 01-19 01-26"},
		{cron.Spring, "0 0 0 * * 0", "01-04 01-11 01-18 01-25"},
		{cron.Spring, "0 0 0 * * SUN-MON", "01-04 01-05 01-11 01-12"},
		{cron.Spring, "0 0 0 * * */2", "01-02 01-04 01-05 01-07"},
		{cron.Spring, "0 0 0 ? * 5L", "01-30 02-27 03-27 04-24"},
		{cron.Spring, "0 0 0 13 * FRI", "02-13 03-13 11-13 08-13"},
	} {
		var days []string
		for _, fire := range nextFires(mustParse(t, c.expr, c.dialect, ""), start, 4) {
			days = append(days, fire[len("2026-"):len("2026-01-01")])
		}
		if got := strings.Join(days, " "); got != c.want {
			t.Errorf("%s %q fires on %s, want %s", c.dialect, c.expr, got, c.want)
		}
	}
}

func TestNextAtTheEdges(t *testing.T) {
	for _, c := range []struct{ name, expr, zone, start, want string }{
		{"one instant", "0 0 8 1 3 ? 2027", "", "2027-03-01T07:59:59.999Z", "2027-03-01T08:00:00Z"},
		{"within the last second", "0 0 8 1 3 ? 2027", "", "2027-03-01T08:00:00.001Z", ""},
		{"gap", "0 2 * * *", "America/New_York", "2026-03-08T01:59:59-05:00",
			"2026-03-08T03:00:00-04:00 2026-03-09T02:00:00-04:00"},
		{"seconds in a gap", "* 30 2 8 3 ? 2026", "America/New_York", "2026-01-01T00:00:00Z", "2026-03-08T03:00:00-04:00"},
		{"start in the second pass", "30 1 * * *", "America/New_York", "2026-11-01T01:05:00-05:00",
			"2026-11-02T01:30:00-05:00 2026-11-03T01:30:00-05:00"},
		{"end in the second pass", "0 */60 1 1 11 ? 2026", "America/New_York", "2026-11-01T01:30:00-04:00", "2026-11-01T01:00:00-05:00"},
		{"skipped day", "0 12 * * *", "Pacific/Apia", "2011-12-29T12:00:00-10:00",
			"2011-12-31T00:00:00+14:00 2011-12-31T12:00:00+14:00"},
		{"always in a gap", "* 2 * 3 SUN#2", "America/New_York", "2026-01-01T00:00:00Z", ""},
		{"end of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-31T00:00:00Z",
			"2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"forty years apart", "0 0 29 2 */7", "", "2088-01-01T00:00:00Z", "2088-02-29T00:00:00Z 2128-02-29T00:00:00Z"},
		{"before 1970", "@daily", "", "1969-12-30T23:59:59.5Z", "1969-12-31T00:00:00Z 1970-01-01T00:00:00Z"},
		{"end of time", "* * * * *", "", "9999-12-31T23:58:00Z", "9999-12-31T23:59:00Z"},
	} {
		s := mustParse(t, c.expr, cron.Auto, c.zone)
		if got := strings.Join(nextFires(s, mustTime(t, c.start), 2), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBetween(t *testing.T) {
	from := mustTime(t, "2026-01-01T00:00:00Z")
	decade := from.AddDate(10, 0, 0)
	for _, c := range []struct {
		name, expr     string
		after, through time.Time
		count          int64
		last           time.Time
	}{
		{"every second", "* * * * * *", from, decade, decade.Unix() - from.Unix(), decade},
		{"daily", "30 2 * * *", from, decade, 3652, mustTime(t, "2035-12-31T02:30:00+01:00")},
		{"empty", "* * * * * *", from, from, 0, time.Time{}},
		{"backwards", "* * * * * *", decade, from, 0, time.Time{}},
		{"all of time", "0 0 8 1 3 ? 2027", time.Time{}, time.Unix(1<<60, 0), 1, mustTime(t, "2027-03-01T08:00:00+01:00")},
	} {
		count, last := mustParse(t, c.expr, cron.Auto, "Europe/Berlin").Between(c.after, c.through)
		if count != c.count || !last.Equal(c.last) {
			t.Errorf("%s: got %d ending %v, want %d ending %v", c.name, count, last, c.count, c.last)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	for _, expr := range []string{"* * * * * *", "30 2 * * MON-FRI", "0 9 LW * *", "@yearly"} {
		b.Run(expr, func(b *testing.B) {
			s, at := mustParse(b, expr, cron.Auto, "Europe/Berlin"), mustTime(b, "2026-06-15T10:17:23Z")
			for b.Loop() {
				s.Next(at)
			}
		})
	}
}

func BenchmarkBetweenDecadeOfSeconds(b *testing.B) {
	s, at := mustParse(b, "* * * * * *", cron.Auto, "Europe/Berlin"), mustTime(b, "2026-01-01T00:00:00Z")
	for b.Loop() {
		s.Between(at, at.AddDate(10, 0, 0))
	}
}
