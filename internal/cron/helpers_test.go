package cron_test

import (
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
)

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := cron.LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func mustTime(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func mustParse(t testing.TB, expr string, d cron.Dialect, zone string) *cron.Schedule {
	t.Helper()
	s, err := cron.Parse(expr, d, mustZone(t, zone))
	if err != nil {
		t.Fatalf("Parse(%q, %q): %v", expr, d, err)
	}
	return s
}

// nextFires formats the first n instants after at, or fewer if the schedule ends.
func nextFires(s *cron.Schedule, at time.Time, n int) []string {
	var fires []string
	for at, ok := s.Next(at); ok && len(fires) < n; at, ok = s.Next(at) {
		fires = append(fires, at.Format(time.RFC3339))
	}
	return fires
}
