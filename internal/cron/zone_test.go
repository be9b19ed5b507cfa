package cron_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
)

func TestLoadZone(t *testing.T) {
	if zone := mustZone(t, ""); zone != time.UTC {
		t.Errorf(`LoadZone("") = %v, want UTC`, zone)
	}
	for _, name := range []string{"UTC", "Etc/GMT+1", "America/Port-au-Prince", "America/Argentina/Buenos_Aires"} {
		if first, second := mustZone(t, name), mustZone(t, name); first != second || first.String() != name {
			t.Errorf("LoadZone(%q) gave %v at %p, then %v at %p", name, first, first, second, second)
		}
	}
	for name, want := range map[string]string{
		"Local":          "could differ from one server to the next",
		"localtime":      "could differ from one server to the next",
		"Mars/Olympus":   `unknown time zone "Mars/Olympus"`,
		"europe/berlin":  "case matters",
		"Europe":         "unknown time zone",
		"Europe//Berlin": "unknown time zone",
	} {
		if _, err := cron.LoadZone(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("LoadZone(%q) = %v, want an error with %q", name, err, want)
		}
	}
}

func TestInstant(t *testing.T) {
	for _, c := range []struct{ wall, zone, want string }{
		{"2026-07-01T12:00:00.25+09:00", "Europe/Berlin", "2026-07-01T12:00:00.25+02:00"},
		{"2026-03-08T02:30:00.25Z", "America/New_York", "2026-03-08T03:00:00-04:00"},
		{"2026-11-01T01:30:00Z", "America/New_York", "2026-11-01T01:30:00-04:00"},
		{"2026-11-01T02:00:00Z", "America/New_York", "2026-11-01T02:00:00-05:00"},
		{"2026-10-25T02:30:00Z", "Europe/Berlin", "2026-10-25T02:30:00+02:00"},
		{"2026-09-06T00:00:00Z", "America/Santiago", "2026-09-06T01:00:00-03:00"},
		{"2026-10-04T02:10:00Z", "Australia/Lord_Howe", "2026-10-04T02:30:00+11:00"},
		{"2011-12-30T12:00:00Z", "Pacific/Apia", "2011-12-31T00:00:00+14:00"},
	} {
		if got := cron.Instant(mustTime(t, c.wall), mustZone(t, c.zone)).Format(time.RFC3339Nano); got != c.want {
			t.Errorf("Instant(%s, %s) = %s, want %s", c.wall, c.zone, got, c.want)
		}
	}
}
