package job

import (
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/limit"
)

func TestWaitTime(t *testing.T) {
	now, zone := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC), time.FixedZone("", 3600)
	for w, want := range map[*Wait]string{
		{Duration: "1d"}:                "2027-03-02T12:00:00Z",
		{Until: "2027-03-05 08:00"}:     "2027-03-05T07:00:00Z",
		{Until: "2027-03-05T08:00:00Z"}: "2027-03-05T08:00:00Z",
		{Duration: "soon"}:              "",
		{Signal: "go"}:                  "",
	} {
		if got, ok := w.Time(now, zone); ok != (want != "") || ok && got.Format(time.RFC3339) != want {
			t.Errorf("%+v: got %s, %v; want %q", w, got, ok, want)
		}
	}
}

func TestDescribeHidesCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:secret@h:5432/d?password=secret": "postgres://h:5432/d",
		"https://h/a#secret":                           "https://h/a",
		"sqlite:/data/a.db":                            "sqlite:///data/a.db",
		"postgres://u:12/secret@h/d":                   "a database",
		"postgres://u:12?secret@h/d":                   "a database",
		"postgres://u:sec ret@h/d":                     "a database",
		"u:secret@tcp(h)/d":                            "a database",
		"host=h password=secret":                       "a database",
	} {
		w := Wait{SQL: &SQL{URL: url, Query: "select 'secret'"}}
		if got := w.Describe(); got != "a query to hold on "+want {
			t.Errorf("%s: got %q", url, got)
		}
	}
	w := Wait{HTTP: &HTTP{URL: "https://u:secret@h/a?token=secret", Headers: map[string]string{"Authorization": "secret"}}}
	if got := w.Describe(); got != "a 2xx from https://h/a" {
		t.Errorf("got %q", got)
	}
}

func TestWaitCheck(t *testing.T) {
	for w, want := range map[*Wait]string{
		{Duration: "0s"}:      "",
		{Job: "a", Within: 1}: "",
		{Trigger: "t", Args: Values{"a": []byte(`1`)}}: "",
		{}:                                  "nothing to wait for",
		{Signal: "a", File: "a"}:            "not signal and file",
		{Duration: "-1s"}:                   "duration: ",
		{Until: "tomorrow"}:                 "until: ",
		{Signal: "a/b"}:                     "signal: ",
		{Approval: " "}:                     "approval: is empty",
		{File: "a\x00"}:                     "NUL",
		{HTTP: &HTTP{URL: "ftp://h"}}:       "must start with http",
		{SQL: &SQL{URL: "sqlite:a"}}:        "the query is empty",
		{Signal: "a", Within: 1}:            "within does nothing",
		{Signal: "a", Every: 1}:             "every does nothing",
		{File: "a", Every: -1}:              "between zero and ten years",
		{File: "a", Args: Values{"a": nil}}: "args does nothing",
		{Trigger: "t", Args: Values{"a": []byte(`{`)}}: "not JSON",
		{File: strings.Repeat("a", limit.Params)}:      "over the limit",
	} {
		if err := w.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.100v: got %v, want %q", w, err, want)
		}
	}
}
