package cli

import (
	"errors"
	"os"
	"strings"
	"testing"
)

// TestNextOnOutsideCases checks the command against fires that Debian-style and Quartz schedulers computed.
func TestNextOnOutsideCases(t *testing.T) {
	const path = "../../../shared/data/cron-cases.tsv"
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) && os.Getenv("CI") != "true" {
		t.Skipf("%s is absent", path)
	} else if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
	if len(rows) == 0 {
		t.Fatal("there are no cases")
	}
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		dialect, expression, zone, start, fires := cells[0], cells[1], cells[2], cells[3], cells[4]
		var stdout, stderr strings.Builder
		status := Main([]string{"gridjob", "next", "--dialect", dialect, "--zone", zone, "--from", start, "--count", "3", "--", expression}, &stdout, &stderr)

		wantStatus, want := exitDone, strings.ReplaceAll(fires, ",", "\n")+"\n"
		if fires == "invalid" || fires == "never" {
			wantStatus, want = exitUsage, ""
		}
		saysNever := strings.Contains(stderr.String(), "never fires")
		if status != wantStatus || stdout.String() != want || stderr.Len() == 0 || fires == "never" && !saysNever {
			t.Errorf("%s\ngot status %d, stdout %q, stderr %q", row, status, stdout.String(), stderr.String())
		}
	}
}
