package job

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func under(t *testing.T, s Schedule, c Calendar) (open, plain Timetable, zone *time.Location) {
	t.Helper()
	plain, zone, err := s.Compile()
	if err == nil {
		err = c.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	return c.Apply(plain, zone), plain, zone
}

func instants(table Timetable, after, through time.Time) (all []time.Time) {
	for next, ok := table.Next(after); ok && !next.After(through); next, ok = table.Next(next) {
		all = append(all, next)
	}
	return all
}

func TestWorkingWeekend(t *testing.T) {
	china := Calendar{Weekdays: []string{"mon-fri"}, Exclude: []string{"2027-10-01..2027-10-07"}, Include: []string{"2027-09-26", "2027-10-09"}}
	for line, want := range map[string]string{
		"0 1 * * MON-FRI": "24 26 27 28 29 30 08 09 11",
		"0 1 * * *":       "24 26 27 28 29 30 08 09 11",
		"0 1 * * MON-THU": "27 28 29 30 11",
		"0 1 * * FRI":     "24 08",
		"0 1 * * SAT":     "09",
		"0 1 1,9 * *":     "09",
	} {
		table, _, zone := under(t, Schedule{Cron: line, Zone: "Asia/Shanghai"}, china)
		var days []string
		for _, instant := range instants(table, time.Date(2027, 9, 24, 0, 0, 0, 0, zone), time.Date(2027, 10, 12, 0, 0, 0, 0, zone)) {
			days = append(days, instant.Format("02"))
		}
		if got := strings.Join(days, " "); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

// The zones change their clocks within the weeks that are walked, Santiago and Havana at midnight.
func TestCalendarAgreesWithFilteringEachInstant(t *testing.T) {
	calendar := Calendar{
		Weekdays: []string{"Saturday..mon", "wed"},
		Include:  []string{"2027-03-11..2027-03-12", "2027-03-12", "2027-04-02"},
		Exclude:  []string{"2027-03-13", "2027-03-20..2027-03-27", "2027-03-22..2027-03-23", "2027-04-04"},
	}
	isOpen := func(t time.Time) bool {
		date := t.Format(time.DateOnly)
		excluded := date == "2027-03-13" || date >= "2027-03-20" && date <= "2027-03-27" || date == "2027-04-04"
		included := date == "2027-03-11" || date == "2027-03-12" || date == "2027-04-02"
		return included || !excluded && slices.Contains([]string{"Sat", "Sun", "Mon", "Wed"}, t.Format("Mon"))
	}
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Pacific/Kiritimati"} {
		for _, s := range []Schedule{
			{Cron: "*/30 * * * *"}, {Cron: "0 0 * * *"}, {Cron: "59 23 * * SUN,FRI"}, {Every: Duration(7 * time.Hour)}, {Every: Duration(50 * time.Hour)},
			{At: new(time.Date(2027, 3, 11, 9, 0, 0, 0, time.UTC))}, {At: new(time.Date(2027, 3, 24, 9, 0, 0, 0, time.UTC))},
		} {
			s.Zone = name
			table, plain, zone := under(t, s, calendar)
			after := time.Date(2027, 3, 1, 0, 0, 0, 0, zone)
			for through := after; through.Month() < time.May; through = through.Add(173 * time.Hour) {
				want := slices.DeleteFunc(instants(plain, after, through), func(t time.Time) bool { return !isOpen(t) })
				if got := instants(table, after, through); !slices.EqualFunc(got, want, time.Time.Equal) {
					t.Fatalf("%+v through %s: got %v, want %v", s, through, got, want)
				}
				if count, last := table.Between(after, through); int(count) != len(want) || count > 0 && !last.Equal(want[count-1]) {
					t.Fatalf("%+v through %s: counted %d up to %s, want %d", s, through, count, last, len(want))
				}
			}
		}
	}
}

func TestCalendarsThatCloseAlmostEveryDay(t *testing.T) {
	now := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		schedule Schedule
		calendar Calendar
		want     string // empty once the schedule has ended
	}{
		{Schedule{Cron: "* * * * *"}, Calendar{Weekdays: []string{NoWeekdays}}, ""},
		{Schedule{Cron: "* * * * *", Zone: "Europe/Berlin"}, Calendar{Exclude: []string{"2000-01-01..9999-12-31"}}, ""},
		{Schedule{Cron: "0 0 * * SAT"}, Calendar{Weekdays: []string{"mon-fri"}}, ""},
		{Schedule{Every: Duration(7 * 24 * time.Hour)}, Calendar{Weekdays: []string{"fri-wed"}}, ""},
		{Schedule{Every: Duration(time.Second)}, Calendar{Weekdays: []string{NoWeekdays}, Include: []string{"9000-05-01"}}, "9000-05-01"},
		{Schedule{Cron: "0 0 * * *", Zone: "Europe/Berlin"}, Calendar{Exclude: []string{"2000-01-01..8999-12-31"}}, "9000-01-01"},
		{Schedule{Cron: "0 0 29 2 *"}, Calendar{Weekdays: []string{"thu"}}, "2052-02-29"},
	} {
		table, _, _ := under(t, c.schedule, c.calendar)
		got := ""
		if next, ok := table.Next(now); ok {
			got = next.Format(time.DateOnly)
		}
		if got != c.want {
			t.Errorf("%+v under %+v: got %q, want %q", c.schedule, c.calendar, got, c.want)
		}
	}
}

func TestBetweenCountsWithoutVisiting(t *testing.T) {
	table, _, _ := under(t, Schedule{Every: Duration(time.Second)}, Calendar{Weekdays: []string{"mon-fri"}})
	const weeks = 5000
	after := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	if count, _ := table.Between(after, after.AddDate(0, 0, 7*weeks)); count != weeks*5*secondsPerDay {
		t.Errorf("counted %d", count)
	}
}

func TestDecodeCalendarChecks(t *testing.T) {
	for _, text := range []string{`{"name":"a","from_the_future":1}`, `{"name":"a","include":["2027-01-02"],"exclude":["2027-01-01..2027-01-03"]}`} {
		if _, err := DecodeCalendar([]byte(text)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
