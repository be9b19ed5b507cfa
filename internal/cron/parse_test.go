package cron_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
)

var refusals = []struct {
	dialect    cron.Dialect
	expr, want string
}{
	{cron.Auto, " \t", "the cron expression is empty"},
	{cron.Auto, "@reboot", "`gridjob run`"},
	{cron.Auto, "@every 5m", "`every: 5m`"},
	{cron.Auto, "@every", "`every: 90s`"},
	{cron.Auto, "@often", "@daily, @hourly"},
	{cron.Auto, "@daily 5", `@daily stands alone: remove "5"`},
	{cron.Auto, "CRON_TZ=Asia/Tokyo 0 0 * * *", "`zone: Asia/Tokyo`"},
	{cron.Auto, "TZ=UTC", "`zone: UTC`"},
	{cron.Auto, strings.Repeat("1,", 1020) + "1 * * * *", "2049 bytes long; the limit is 2048"},
	{cron.Auto, "* * * *", "but this has 4"},
	{cron.Auto, "* * * * * * * *", "but this has 8"},
	{cron.Unix, "* * * * * *", "dialect unix has 5 fields"},
	{cron.Spring, "* * * * *", "dialect spring has 6 or 7 fields"},
	{"java", "@daily", `unknown dialect "java": use unix, quartz or spring`},
	{cron.Auto, "60 * * * * *", `second "60": 60 is out of range (allowed: 0-59)`},
	{cron.Auto, "1,,2 * * * *", `minute "1,,2": a value is missing (allowed: 0-59)`},
	{cron.Auto, "+1 * * * *", `minute "+1": "+1" is not a value`},
	{cron.Auto, "? * * * *", "? can only stand alone"},
	{cron.Auto, "*/0 * * * *", `the step must be a whole number from 1, not "0"`},
	{cron.Auto, "/5 * * * *", "a value is missing"},
	{cron.Auto, "0 9-24 * * *", `hour "9-24": 24 is out of range (allowed: 0-23)`},
	{cron.Auto, "0 0 32W * *", `day of month "32W": 32 is out of range (allowed: 1-31`},
	{cron.Auto, "0 0 L-31 * *", "the number after L- must be 0-30"},
	{cron.Auto, "0 0 1 foo *", `month "foo": "FOO" is not a value (allowed: 1-12, JAN-DEC)`},
	{cron.Auto, "0 0 * * 8", `day of week "8": 8 is out of range (allowed: 0-7, SUN-SAT)`},
	{cron.Auto, "0 0 * * MON#6", "the number after # must be 1-5"},
	{cron.Auto, "0 0 * * L", "L needs a day before it"},
	{cron.Auto, "0 0 0 ? * 2-6", "`dialect: quartz` or `dialect: spring`"},
	{cron.Auto, "0 0 0 ? * 6L 2030", "`dialect: quartz` or `dialect: spring`"},
	{cron.Auto, "0 0 0 ? * MON,6#3", "`dialect: quartz` or `dialect: spring`"},
	{cron.Auto, "0 0 0 ? * */2", "`dialect: quartz` or `dialect: spring`"},
	{cron.Auto, "0 0 0 13 * FRI", "are both set"},
	{cron.Quartz, "0 0 0 13 * 6", "are both set"},
	{cron.Quartz, "0 0 0 ? * 0", "0 is out of range (allowed: 1-7, SUN-SAT)"},
	{cron.Quartz, "0 0/60 * * * ?", "the step must be 1-59"},
	{cron.Quartz, "0 0 0 1 1 ? 2200", `year "2200": 2200 is out of range (allowed: 1970-2199)`},
	{cron.Quartz, "0 0 0 1 1 ? 2030-2026", "the range runs backwards; write 2026-2030"},
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for _, c := range refusals {
		_, err := cron.Parse(c.expr, c.dialect, nil)
		if err == nil || errors.Is(err, cron.ErrNever) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Parse(%q, %q) = %v, want an error with %q", c.expr, c.dialect, err, c.want)
		}
	}
}

func TestParseRefusesDatesThatNeverCome(t *testing.T) {
	for expr, want := range map[string]string{
		"0 0 30 2 *":        "on the 30th of the month, in February",
		"0 0 31W 4,6 *":     "on the weekday nearest the 31st of the month, in April and June",
		"0 0 L-29 2 *":      "on the 30th-to-last day of the month, in February",
		"0 0 */31 * MON#2":  "on the 1st of the month when that is the 2nd Monday of the month",
		"0 0 0 29 2 ? 2100": "on the 29th of the month, in February, in 2100",
	} {
		_, err := cron.Parse(expr, cron.Auto, nil)
		if !errors.Is(err, cron.ErrNever) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want ErrNever ending in %q", expr, err, want)
		}
	}
}

func TestParseAcceptsLeapDayOnEveryWeekday(t *testing.T) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		next, ok := mustParse(t, "0 0 0 29 2 "+day.String(), cron.Spring, "").Next(time.Unix(0, 0))
		if !ok || next.Weekday() != day || next.Day() != 29 {
			t.Errorf("29 February on a %s: got %v, %t", day, next, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range refusals {
		f.Add(c.expr, string(c.dialect), int64(0))
	}
	for expr := range descriptions {
		f.Add(expr, "", int64(1793511000))
	}
	zone := mustZone(f, "America/New_York")
	f.Fuzz(func(t *testing.T, expr, dialect string, start int64) {
		s, err := cron.Parse(expr, cron.Dialect(dialect), zone)
		if err != nil {
			return
		}
		if s.Describe() == "" {
			t.Error("empty description")
		}
		after := time.Unix(start%(1<<33), 0)
		next, ok := s.Next(after)
		if !ok {
			return
		}
		if count, last := s.Between(after, next); count != 1 || !last.Equal(next) {
			t.Errorf("Next(%v) = %v, but Between finds %d ending %v", after, next, count, last)
		}
	})
}
