package job

import (
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/cron"
)

func TestParseInstant(t *testing.T) {
	berlin, err := cron.LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2027-03-01T08:00:00Z":        "2027-03-01T08:00:00Z",
		"2027-03-01t08:00:00.123456z": "2027-03-01T08:00:00.123Z",
		"2027-03-01 08:00:00 UTC":     "2027-03-01T08:00:00Z",
		"2027-03-01T08:00+05:30":      "2027-03-01T02:30:00Z",
		"2027-03-01 08:00:00 -0030":   "2027-03-01T08:30:00Z",
		"2027-03-01 08:00:00-05":      "2027-03-01T13:00:00Z",
		" 2027/3/1 8:00 ":             "2027-03-01T07:00:00Z",
		"2027-03-01":                  "2027-02-28T23:00:00Z",
		"2027-03-28 02:30":            "2027-03-28T01:00:00Z", // skipped by daylight saving
		"2027-10-31 02:30":            "2027-10-31T00:30:00Z", // repeated
	} {
		if got, err := ParseInstant(text, berlin); err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("ParseInstant(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "01/02/2027", "27-03-01", "08:00", "2027-02-29", "2027-31-01", "2027-03-01 25:00",
		"2027-03-01 08:00 CST", "2027-03-01 8:00 pm", "0001-01-01", "9999-12-31T23:00:00-05:00",
	} {
		if got, err := ParseInstant(text, berlin); err == nil {
			t.Errorf("ParseInstant(%q) = %s, want an error", text, got)
		}
	}
}
