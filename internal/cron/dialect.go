package cron

import "fmt"

// Dialect says whose rules an expression follows.
type Dialect string

const (
	// Auto reads five fields as Unix. With six or seven it accepts what Quartz or
	// Spring does, and refuses whatever could be read in two ways.
	Auto Dialect = ""
	// Unix is Debian cron: five fields, and Sunday is 0 or 7. A day may match
	// either day field, unless one of them starts with *: then it must match both.
	Unix Dialect = "unix"
	// Quartz has seconds first and an optional year last. Sunday is 1 and Saturday
	// is 7. Only one of the two day fields may be set.
	Quartz Dialect = "quartz"
	// Spring has the fields of Quartz. Monday is 1, and Sunday is 0 or 7. A day must
	// match both day fields.
	Spring Dialect = "spring"
)

func (d Dialect) check() error {
	switch d {
	case Auto, Unix, Quartz, Spring:
		return nil
	default:
		return fmt.Errorf("unknown dialect %q: use unix, quartz or spring", string(d))
	}
}

// resolve returns the dialect for an expression of n fields. It stays Auto for
// six or seven.
func (d Dialect) resolve(n int) (Dialect, error) {
	const (
		five = "5 fields (minute, hour, day of month, month, day of week)"
		six  = "6 or 7 fields (second, minute, hour, day of month, month, day of week, optional year)"
	)
	switch {
	case n == 5 && (d == Auto || d == Unix):
		return Unix, nil
	case (n == 6 || n == 7) && d != Unix:
		return d, nil
	case d == Auto:
		return d, fmt.Errorf("a cron expression has %s, or 6 or 7 with seconds first, but this has %d", five, n)
	case d == Unix:
		return d, fmt.Errorf("dialect unix has %s, but this has %d", five, n)
	default:
		return d, fmt.Errorf("dialect %s has %s, but this has %d", d, six, n)
	}
}

// allowsQuartzForms reports whether /5 means */5, and L alone means Saturday.
func (d Dialect) allowsQuartzForms() bool { return d == Quartz || d == Auto }
