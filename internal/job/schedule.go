package job

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
	"github.com/gridjob/gridjob/internal/limit"
)

// Schedule says when a job starts by itself. Exactly one of Cron, Every, At
// and AfterFinish is set.
type Schedule struct {
	Cron        string     `json:"cron,omitempty"`
	Every       Duration   `json:"every,omitempty"`
	At          *time.Time `json:"at,omitempty"` // in UTC
	AfterFinish Duration   `json:"after_finish,omitempty"`

	Dialect cron.Dialect `json:"dialect,omitempty"`
	Zone    string       `json:"zone,omitempty"`
	Missed  Missed       `json:"missed,omitempty"`
	// Calendar names one of the job's namespace.
	Calendar string `json:"calendar,omitempty"`
}

// Missed says what becomes of instants that are found a minute or more late.
type Missed string

// The missed policies.
const (
	MissedLatest Missed = "latest"
	MissedAll    Missed = "all"
	MissedSkip   Missed = "skip"
)

// MissedPolicy returns Missed or its default.
func (s *Schedule) MissedPolicy() Missed { return cmp.Or(s.Missed, MissedLatest) }

// Timetable is a schedule's set of instants.
type Timetable interface {
	// Next returns the first instant strictly after the given one.
	Next(after time.Time) (time.Time, bool)
	// Between counts the instants in (after, through] and returns the last.
	Between(after, through time.Time) (count int64, last time.Time)
	// Describe gives the meaning in words.
	Describe() string
}

// Compile returns the schedule's instants and its zone. The timetable is nil
// for after_finish, whose instants depend on the job's runs.
func (s *Schedule) Compile() (Timetable, *time.Location, error) {
	zone, err := cron.LoadZone(s.Zone)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case s.Cron != "":
		table, err := cron.Parse(s.Cron, s.Dialect, zone)
		if err != nil {
			return nil, nil, err
		}
		return table, zone, nil
	case s.At != nil:
		return once(s.At.In(zone)), zone, nil
	case s.AfterFinish > 0:
		return nil, zone, nil
	case s.Every == 0:
		return nil, nil, errors.New("a schedule needs one of cron, every, at and after_finish")
	case time.Duration(s.Every) < limit.MinEvery || time.Duration(s.Every)%time.Millisecond != 0:
		return nil, nil, fmt.Errorf("every must be at least %s, in whole milliseconds", limit.MinEvery)
	}
	return interval{time.Duration(s.Every).Milliseconds(), zone}, zone, nil
}

// interval fires at each multiple of its period since the Unix epoch, so that
// neither a restart nor an edit shifts it.
type interval struct {
	millis int64
	zone   *time.Location
}

func (i interval) tick(t time.Time) int64  { return t.UnixMilli() / i.millis }
func (i interval) at(tick int64) time.Time { return time.UnixMilli(tick * i.millis).In(i.zone) }

func (i interval) Next(after time.Time) (time.Time, bool) { return i.at(i.tick(after) + 1), true }

func (i interval) Between(after, through time.Time) (int64, time.Time) {
	n := i.tick(through) - i.tick(after)
	if n <= 0 {
		return 0, time.Time{}
	}
	return n, i.at(i.tick(through))
}

func (i interval) Describe() string {
	return "every " + Duration(time.Duration(i.millis)*time.Millisecond).String()
}

type once time.Time

func (o once) Next(after time.Time) (time.Time, bool) {
	return time.Time(o), time.Time(o).After(after)
}

func (o once) Between(after, through time.Time) (int64, time.Time) {
	if t, ok := o.Next(after); ok && !t.After(through) {
		return 1, t
	}
	return 0, time.Time{}
}

func (o once) Describe() string { return "once, at " + time.Time(o).Format(time.RFC3339) }
