package cron

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// ErrNever is wrapped by the error for an expression that is well formed but
// matches no date, such as 30 February.
var ErrNever = errors.New("the schedule never fires")

// maxLength is in bytes. It leaves room to list every value of every field.
const maxLength = 2048

// macros holds the Unix expression that each shorthand stands for.
var macros = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * 0",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

// Parse reads expr in dialect d, for a clock in zone; a nil zone is UTC. It does
// not know the time, so it accepts a schedule whose years are all past; Next
// reports that one as ended.
func Parse(expr string, d Dialect, zone *time.Location) (*Schedule, error) {
	f, d, err := splitFields(expr, d)
	if err != nil {
		return nil, err
	}
	s := &Schedule{zone: orUTC(zone), fixed: !starred(f.minute) && !starred(f.hour)}
	if s.times, err = parseTimes(f, d); err != nil {
		return nil, err
	}
	if s.dates, err = parseDates(f, d); err != nil {
		return nil, err
	}
	if !s.dates.possible() {
		return nil, fmt.Errorf("%w: no date is %s", ErrNever, s.dates.describe())
	}
	return s, nil
}

// fields is the text of an expression, with defaults for what it leaves out.
type fields struct {
	second, minute, hour, dayOfMonth, month, dayOfWeek, year string
}

func splitFields(expr string, d Dialect) (fields, Dialect, error) {
	if err := d.check(); err != nil {
		return fields{}, d, err
	}
	if len(expr) > maxLength {
		return fields{}, d, fmt.Errorf("the cron expression is %d bytes long; the limit is %d", len(expr), maxLength)
	}
	words := strings.Fields(expr)
	if len(words) == 0 {
		return fields{}, d, errors.New(`the cron expression is empty: give one such as "30 2 * * *", or use ` + "`every:` for an interval")
	}
	if key, zone, ok := strings.Cut(words[0], "="); ok && (strings.EqualFold(key, "TZ") || strings.EqualFold(key, "CRON_TZ")) {
		return fields{}, d, fmt.Errorf("a %s= prefix is not supported: remove it and set `zone: %s`", key, zone)
	}
	if strings.HasPrefix(words[0], "@") {
		expanded, err := expandMacro(words[0], words[1:])
		if err != nil {
			return fields{}, d, err
		}
		words, d = strings.Fields(expanded), Unix
	}
	d, err := d.resolve(len(words))
	if err != nil {
		return fields{}, d, err
	}
	if d == Unix {
		words = slices.Insert(words, 0, "0")
	}
	words = append(words, "*")
	return fields{words[0], words[1], words[2], words[3], words[4], words[5], words[6]}, d, nil
}

func expandMacro(name string, rest []string) (string, error) {
	lower := strings.ToLower(name)
	expanded, known := macros[lower]
	switch {
	case lower == "@reboot":
		return "", errors.New("@reboot is not supported, because a cluster has no one boot: " +
			"start the job with `gridjob run` from the host's start-up, or use `at:` or `every:`")
	case lower == "@every":
		interval := "90s"
		if len(rest) > 0 {
			interval = strings.Join(rest, "")
		}
		return "", fmt.Errorf("@every is an interval, not a cron expression: write `every: %s` instead", interval)
	case !known:
		return "", fmt.Errorf("unknown shorthand %q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(macros)), ", "))
	case len(rest) > 0:
		return "", fmt.Errorf("%s stands alone: remove %q", name, strings.Join(rest, " "))
	default:
		return expanded, nil
	}
}

func parseTimes(f fields, d Dialect) (t times, err error) {
	if t.seconds, err = secondField.parseSet(f.second, d); err != nil {
		return t, err
	}
	if t.minutes, err = minuteField.parseSet(f.minute, d); err != nil {
		return t, err
	}
	t.hours, err = hourField.parseSet(f.hour, d)
	return t, err
}

func parseDates(f fields, d Dialect) (ds dates, err error) {
	if ds.monthDays, err = parseMonthDays(f.dayOfMonth, d); err != nil {
		return ds, err
	}
	if ds.months, err = monthField.parseSet(f.month, d); err != nil {
		return ds, err
	}
	if ds.weekdays, err = parseWeekdays(f.dayOfWeek, d); err != nil {
		return ds, err
	}
	if ds.years, err = parseYears(f.year, d); err != nil {
		return ds, err
	}
	ds.either = d == Unix && !starred(f.dayOfMonth) && !starred(f.dayOfWeek)
	if (d == Quartz || d == Auto) && !ds.monthDays.all() && !ds.weekdays.all() {
		return ds, fmt.Errorf("day of month %q and day of week %q are both set: "+
			"put ? in one of them, or set `dialect: spring` for the days that match both", f.dayOfMonth, f.dayOfWeek)
	}
	return ds, nil
}

func parseYears(text string, d Dialect) ([]int, error) {
	if text == "*" {
		return nil, nil
	}
	var years []int
	err := yearField.eachTerm(text, func(term string) error {
		return yearField.expand(term, d, func(year int) {
			if i, listed := slices.BinarySearch(years, year); !listed {
				years = slices.Insert(years, i, year)
			}
		})
	})
	return years, err
}

// starred is Debian's test for a field that is left open. It looks only at the
// first character, so */2 passes and 1-31 does not.
func starred(text string) bool { return text[0] == '*' || text == "?" }
