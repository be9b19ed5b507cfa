package job

import (
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/limit"
)

func TestCanonicalIsStable(t *testing.T) {
	const stored = `{"name":"a","namespace":"n","schedule":{"every":"1m30s"},"params":{"p":{"type":"string","default":"<"}},` +
		`"run":"a && b > c","env":{"A":"1","B":"2"},"retry":{"max":1,"delay":"0s"},"timeout":{"after":"4h"}}`
	j, err := Decode([]byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := j.Canonical(); string(got) != stored {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := Decode([]byte(`{"name":"a","from_the_future":1}`)); err == nil {
		t.Error("an unknown field was ignored")
	}
}

func TestStepsAndCallsAreStored(t *testing.T) {
	for _, stored := range []string{
		`{"name":"a","namespace":"n","steps":{"z":{"run":"a && b","tag_filter":{}},"a":{"needs":["z"],"steps":{"b":{"job":"b","params":{"p":1}}}}}}`,
		`{"name":"a","namespace":"n","params":{"p":{"type":"string"}},"job":{"name":"b","params":{"q":1}}}`,
		`{"name":"a","namespace":"n","job":"b"}`,
	} {
		j, err := Decode([]byte(stored))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := j.Canonical(); string(got) != stored {
			t.Errorf("got %s, %v; want %s", got, err, stored)
		}
	}
	for _, stored := range []string{`{"steps":{"a":{"from_the_future":1}}}`, `{"job":{"from_the_future":1}}`, `{"steps":[]}`} {
		if _, err := Decode([]byte(stored)); err == nil {
			t.Errorf("%s was accepted", stored)
		}
	}
}

func TestOverlapPolicy(t *testing.T) {
	for j, want := range map[*Job]Overlap{
		{}:                      OverlapAllow,
		{Schedule: &Schedule{}}: OverlapSkip,
		{Overlap: OverlapQueue}: OverlapQueue,
	} {
		if got := j.OverlapPolicy(); got != want {
			t.Errorf("%+v: got %s, want %s", j, got, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]string{"0": "0s", "500ms": "500ms", "90s": "1m30s", "60m": "1h", "1h0m10s": "1h0m10s", "1d12h": "36h", "3650d": "87600h"} {
		d, err := ParseDuration(text)
		if again, _ := ParseDuration(want); err != nil || d.String() != want || again != d {
			t.Errorf("ParseDuration(%q) = %s, %v; want %s", text, d, err, want)
		}
	}
	for _, text := range []string{"", "5", "-1s", "1d-1h", "3651d", "99999d", "9999999999h", "soon"} {
		if d, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %s, want an error", text, d)
		}
	}
}

func TestCheckName(t *testing.T) {
	for name, ok := range map[string]bool{
		"db.backup_2-a": true, "备份": true, strings.Repeat("a", limit.Name): true,
		"": false, "-a": false, "a b": false, "a/b": false, "a\n": false, strings.Repeat("a", limit.Name+1): false,
	} {
		if err := CheckName("name", name); (err == nil) != ok {
			t.Errorf("CheckName(%q) = %v", name, err)
		}
	}
}

func TestTags(t *testing.T) {
	filter := Tags{"team": "a", "gpu": "true", "empty": ""}
	if got := filter.Missing(Tags{"team": "a", "gpu": "false"}).String(); got != "empty=, gpu=true" {
		t.Errorf("missing %s", got)
	}
	if err := filter.Check(); err != nil {
		t.Error(err)
	}
	for _, bad := range []Tags{{"": "a"}, {"a=b": "c"}, {"a": "b\n"}, {"a": strings.Repeat("b", limit.Tag)}} {
		if bad.Check() == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestCheckURL(t *testing.T) {
	for text, ok := range map[string]bool{
		"https://example.com": true, "HTTP://[::1]:8080/a?b#c": true,
		"example.com": false, "https": false, "ftp://a": false, "http://": false, "http://a/b c": false, "http://a:99999": false, "http://u:secret@a/%zz": false,
	} {
		if err := CheckURL(text); (err == nil) != ok || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("CheckURL(%q) = %v", text, err)
		}
	}
}

func TestIntervalAndOnce(t *testing.T) {
	noon := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		schedule   Schedule
		next, last time.Duration // after noon
		count      int64         // in the ten minutes after noon
	}{
		{Schedule{Every: Duration(90 * time.Second)}, 90 * time.Second, 9 * time.Minute, 6},
		{Schedule{Every: Duration(time.Minute), Zone: "Asia/Kolkata"}, time.Minute, 10 * time.Minute, 10},
		{Schedule{At: new(noon.Add(10 * time.Minute))}, 10 * time.Minute, 10 * time.Minute, 1},
	} {
		table, _, err := c.schedule.Compile()
		if err != nil {
			t.Fatal(err)
		}
		if next, ok := table.Next(noon); !ok || next.Sub(noon) != c.next {
			t.Errorf("%s: next is %s, %v", table.Describe(), next, ok)
		}
		if count, last := table.Between(noon, noon.Add(10*time.Minute)); count != c.count || last.Sub(noon) != c.last {
			t.Errorf("%s: %d instants, the last at %s", table.Describe(), count, last)
		}
		if count, _ := table.Between(noon.Add(time.Hour), noon); count != 0 {
			t.Errorf("%s: %d instants in a backward range", table.Describe(), count)
		}
	}
	if _, again := once(noon).Next(noon); again {
		t.Error("a single instant fires twice")
	}
	for _, bad := range []Schedule{{}, {Every: Duration(time.Millisecond)}, {Every: Duration(time.Second + 1)}, {Cron: "@daily", Zone: "Mars/Base"}} {
		if _, _, err := bad.Compile(); err == nil {
			t.Errorf("%+v compiled", bad)
		}
	}
}
