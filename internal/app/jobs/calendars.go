package jobs

import (
	"context"

	"github.com/aymanbagabas/go-udiff"

	"github.com/gridjob/gridjob/internal/engine"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/jobfile"
	"github.com/gridjob/gridjob/internal/leader"
)

// Calendars returns a namespace's calendars, by name.
func (s *Service) Calendars(ctx context.Context, namespace string) ([]engine.CalendarView, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) ([]engine.CalendarView, error) { return e.Calendars(namespace), nil })
}

// Calendar returns one calendar.
func (s *Service) Calendar(ctx context.Context, key job.Key) (engine.CalendarView, error) {
	return leader.Read(ctx, s.Leader.Term(), func(e *engine.Engine) (engine.CalendarView, error) { return e.Calendar(key) })
}

// DeleteCalendar removes a calendar that no job uses.
func (s *Service) DeleteCalendar(ctx context.Context, key job.Key) error {
	return s.Leader.Term().Do(ctx, &engine.DeleteCalendar{Key: key})
}

// ReadableCalendar returns a calendar as YAML, and nothing for nil.
func ReadableCalendar(c *job.Calendar) string {
	if c == nil {
		return ""
	}
	text, _ := jobfile.FormatCalendar(c) // it holds only text
	return string(text)
}

// CalendarDiff returns a change as a unified diff of YAML.
func CalendarDiff(c engine.CalendarChange) string {
	return udiff.Unified("stored", c.New.Name, ReadableCalendar(c.Old), ReadableCalendar(c.New))
}
