package cron

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// field is the grammar of one position in an expression.
type field struct {
	name     string
	min, max int
	starFrom int            // where * starts, if that is above min
	period   int            // the length of the cycle that a range may wrap around; 0 for none
	names    map[string]int // in upper case
	also     string         // what is allowed besides numbers, for errors
	question bool           // ? stands for *
}

var (
	secondField     = field{name: "second", max: 59, period: 60}
	minuteField     = field{name: "minute", max: 59, period: 60}
	hourField       = field{name: "hour", max: 23, period: 24}
	dayOfMonthField = field{name: "day of month", min: 1, max: longestMonth, period: longestMonth, also: "L, L-n, LW or nW", question: true}
	monthField      = field{name: "month", min: 1, max: 12, period: 12, names: nameTable(time.January, time.December, 1), also: "JAN-DEC"}
	yearField       = field{name: "year", min: 1970, max: 2199}

	dayOfWeekFields = map[Dialect]field{
		Unix:   dayOfWeekField(0, 0, time.Sunday),
		Quartz: dayOfWeekField(1, 1, time.Sunday),
		Spring: dayOfWeekField(0, 1, time.Monday),
		Auto:   dayOfWeekField(1, 1, time.Sunday), // only names reach it
	}
)

// dayOfWeekField describes a week whose first day has the number firstNumber.
func dayOfWeekField(lowest, firstNumber int, firstDay time.Weekday) field {
	names := nameTable(time.Sunday, time.Saturday, 0)
	for name, day := range names {
		names[name] = firstNumber + floorMod(int64(day-int(firstDay)), daysPerWeek)
	}
	return field{
		name: "day of week", min: lowest, max: 7, starFrom: firstNumber, period: daysPerWeek,
		names: names, also: "SUN-SAT", question: true,
	}
}

// nameTable numbers the full and three-letter names of months or weekdays.
func nameTable[T interface {
	~int
	fmt.Stringer
}](first, last T, firstNumber int) map[string]int {
	names := map[string]int{}
	for v := first; v <= last; v++ {
		name, n := strings.ToUpper(v.String()), firstNumber+int(v-first)
		names[name], names[name[:3]] = n, n
	}
	return names
}

// parseSet reads a field that has only values, ranges and steps.
func (f field) parseSet(text string, dialect Dialect) (set, error) {
	var s set
	err := f.eachTerm(text, func(term string) error { return f.expand(term, dialect, s.add) })
	return s, err
}

// eachTerm hands parse each comma-separated term in upper case, and names the
// field in its error.
func (f field) eachTerm(text string, parse func(term string) error) error {
	terms := strings.ToUpper(text)
	if f.question && terms == "?" {
		terms = "*"
	}
	for term := range strings.SplitSeq(terms, ",") {
		if err := parse(term); err != nil {
			return fmt.Errorf("%s %q: %w", f.name, text, err)
		}
	}
	return nil
}

// expand calls add with each value of a term: *, N or N-M, with or without /step.
func (f field) expand(term string, dialect Dialect, add func(int)) error {
	bounds, stepText, stepped := strings.Cut(term, "/")
	step := 1
	if stepped {
		var err error
		if step, err = f.step(stepText, dialect); err != nil {
			return err
		}
		if bounds == "" && dialect.allowsQuartzForms() {
			bounds = "*"
		}
	}
	lo, hi, err := f.bounds(bounds, stepped)
	if err != nil {
		return err
	}
	for i := range (hi-lo)/step + 1 {
		v := lo + i*step
		if v > f.max {
			v -= f.period
		}
		add(v)
	}
	return nil
}

// bounds reads the part of a term before any step. A range that wraps around
// ends one period above its written end.
func (f field) bounds(text string, stepped bool) (lo, hi int, err error) {
	if text == "*" {
		return max(f.min, f.starFrom), f.max, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if lo, err = f.value(from); err != nil {
		return 0, 0, err
	}
	switch {
	case isRange:
		hi, err = f.value(to)
	case stepped:
		hi = f.max
	default:
		hi = lo
	}
	if err != nil || lo <= hi {
		return lo, hi, err
	}
	if f.period == 0 {
		return 0, 0, fmt.Errorf("the range runs backwards; write %d-%d", hi, lo)
	}
	return lo, hi + f.period, nil
}

// step reads the number after a slash. Only Quartz refuses one that is larger
// than the field; elsewhere such a step leaves just the first value.
func (f field) step(text string, dialect Dialect) (int, error) {
	if dialect == Quartz {
		return boundedNumber("the step", text, 1, f.max)
	}
	if n, ok := number(text); ok && n > 0 {
		return n, nil
	}
	return 0, fmt.Errorf("the step must be a whole number from 1, not %q", text)
}

// value reads one number or name.
func (f field) value(text string) (int, error) {
	if n, ok := f.names[text]; ok {
		return n, nil
	}
	n, ok := number(text)
	if ok && f.min <= n && n <= f.max {
		return n, nil
	}
	allowed := fmt.Sprintf("%d-%d", f.min, f.max)
	if f.also != "" {
		allowed += ", " + f.also
	}
	switch {
	case ok:
		return 0, fmt.Errorf("%d is out of range (allowed: %s)", n, allowed)
	case text == "":
		return 0, fmt.Errorf("a value is missing (allowed: %s)", allowed)
	case text == "?":
		return 0, fmt.Errorf("? can only stand alone, as the day of month or of week (allowed: %s)", allowed)
	default:
		return 0, fmt.Errorf("%q is not a value (allowed: %s)", text, allowed)
	}
}

func boundedNumber(what, text string, lo, hi int) (int, error) {
	if n, ok := number(text); ok && lo <= n && n <= hi {
		return n, nil
	}
	return 0, fmt.Errorf("%s must be %d-%d, not %q", what, lo, hi, text)
}

// number reads decimal digits, with no sign.
func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}
