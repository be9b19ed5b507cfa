package jobfile

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gridjob/gridjob/internal/expr"
	"github.com/gridjob/gridjob/internal/job"
)

// roundTrip formats a job, and checks that both the text and its JSON read back as the same job.
func roundTrip(t *testing.T, j *job.Job) string {
	t.Helper()
	text, err := Format(j)
	if err != nil {
		t.Fatal(err)
	}
	want, err := j.Canonical()
	if got := definition(t, string(text)); err != nil || got != string(want) {
		t.Fatalf("%s\nreads back as %s\nwant %s", text, got, want)
	}
	if got := definition(t, string(want)); got != string(want) {
		t.Fatalf("the JSON %s\nreads back as %s", want, got)
	}
	return string(text)
}

// roundTripCalendar is roundTrip for a calendar.
func roundTripCalendar(t *testing.T, c *job.Calendar) string {
	t.Helper()
	text, err := FormatCalendar(c)
	if err != nil {
		t.Fatal(err)
	}
	canonical, _ := c.Canonical() // FormatCalendar has done the same
	for _, written := range [][]byte{text, canonical} {
		if set, err := parseAll(string(written)); err != nil || !reflect.DeepEqual(set.Calendars, []*job.Calendar{c}) {
			t.Fatalf("%s\nreads back as %+v, %v", written, set, err)
		}
	}
	if decoded, err := job.DecodeCalendar(canonical); err != nil || !reflect.DeepEqual(decoded, c) {
		t.Fatalf("%s\ndecodes as %+v, %v", canonical, decoded, err)
	}
	return string(text)
}

func FuzzFormatKeepsText(f *testing.F) {
	for _, s := range []string{
		"", " ", "~", "null", "true", "010", "0x1F", "1_000", "1e999", ".inf", "2027-01-02", "<<", "---", "! a", "a: b", "a #b", "a,b", "a?", "- a", "{\"it's\":\t1} ",
		"a\nb", "a\n\n", "\na", "\ta\nb", " a\nb", "a \nb\n", "a\n\tb\n", "a\n ", "a\r\nb", "a\n---\nb", "a\u2028b", "\uFEFF", "\x7f", "\u0085", "😀",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) || strings.ContainsRune(s, 0) || expr.Has(s) {
			t.Skip("a job cannot hold this text everywhere")
		}
		nested, err := job.EncodeValue(map[string][]string{s: {s}})
		if err != nil {
			t.Fatal(err)
		}
		roundTrip(t, &job.Job{
			Name: "a", Namespace: "b", Description: s,
			Params: job.Params{"p": {Type: job.TypeObject, Default: nested}},
			Task:   job.Task{Action: job.Action{Exec: []string{"echo", s}, Env: map[string]string{"A": s}, Stdin: s}},
		})
	})
}
