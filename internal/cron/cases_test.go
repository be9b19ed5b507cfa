package cron_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/cron"
)

// casesFile holds answers from cronsim and Quartz. It lives beside the repository.
const casesFile = "../../../shared/data/cron-cases.tsv"

func TestOutsideCases(t *testing.T) {
	data, err := os.ReadFile(casesFile)
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") != "true" {
		t.Skipf("%s is absent", casesFile)
	}
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
	if len(rows) == 0 {
		t.Fatalf("%s has no cases", casesFile)
	}
	for _, row := range rows {
		cols := strings.Split(row, "\t")
		dialect, expr, zone, start, want := cron.Dialect(cols[0]), cols[1], cols[2], cols[3], cols[4]
		var got string
		switch s, err := cron.Parse(expr, dialect, mustZone(t, zone)); {
		case errors.Is(err, cron.ErrNever):
			got = "never"
		case err != nil:
			got = "invalid"
		default:
			if got = strings.Join(nextFires(s, mustTime(t, start), 3), ","); got == "" {
				got = "never"
			}
		}
		if got != strings.ReplaceAll(want, "+00:00", "Z") {
			t.Errorf("%s %q in %s after %s:\n got %s\nwant %s", dialect, expr, zone, start, got, want)
		}
	}
}
