package job

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/limit"
)

func scriptWith(params Params) *Job {
	return &Job{Params: params, Task: Task{Action: Action{Run: "true"}}}
}

var handlerJob = &Job{Task: Task{Action: Action{Handler: "resize"}}}

func TestBindConvertsByType(t *testing.T) {
	for _, c := range []struct {
		typ         ParamType
		given, want string // want is empty for a refusal
	}{
		{TypeString, `"5"`, `"5"`},
		{TypeString, `"<\u00e9>"`, `"<é>"`},
		{TypeString, `"\\u0000"`, `"\\u0000"`},
		{TypeString, `"a\u0000"`, ``},
		{TypeString, `5`, ``},
		{TypeString, `true`, ``},
		{TypeString, `null`, ``},
		{TypeInteger, `9223372036854775807`, `9223372036854775807`},
		{TypeInteger, `"-9007199254740993"`, `-9007199254740993`},
		{TypeInteger, `9007199254740993.0`, `9007199254740993`},
		{TypeInteger, `1e3`, `1000`},
		{TypeInteger, `9223372036854775808`, ``},
		{TypeInteger, `1e999999999`, ``},
		{TypeInteger, `1.5`, ``},
		{TypeInteger, `"010"`, ``},
		{TypeInteger, `"5 6"`, ``},
		{TypeInteger, `""`, ``},
		{TypeNumber, `"1.50"`, `1.5`},
		{TypeNumber, `2.0`, `2`},
		{TypeNumber, `1e999`, ``},
		{TypeBoolean, `"true"`, `true`},
		{TypeBoolean, `1`, ``},
		{TypeArray, `"[1, 9007199254740993]"`, `[1,9007199254740993]`},
		{TypeArray, `"a,b"`, ``},
		{TypeObject, `{"b": 1, "a": {}}`, `{"a":{},"b":1}`},
		{TypeObject, `[]`, ``},
	} {
		got, err := scriptWith(Params{"p": {Type: c.typ}}).Bind([]byte(`{"p": ` + c.given + `}`))
		if c.want == "" && err == nil || c.want != "" && string(got) != `{"p":`+c.want+`}` {
			t.Errorf("%s given %s: got %s, %v; want %q", c.typ, c.given, got, err, c.want)
		}
	}
}

func TestBindFillsDefaults(t *testing.T) {
	j := scriptWith(Params{"region": {Type: TypeString, Default: json.RawMessage(`"eu"`)}})
	for _, none := range []string{"", " ", "null", "{ }"} {
		if got, err := j.Bind([]byte(none)); string(got) != `{"region":"eu"}` {
			t.Errorf("Bind(%q) = %s, %v", none, got, err)
		}
		for _, bare := range []*Job{scriptWith(nil), handlerJob} {
			if got, err := bare.Bind([]byte(none)); got != nil || err != nil {
				t.Errorf("without params, Bind(%q) = %q, %v", none, got, err)
			}
		}
	}
}

func TestBindReportsEveryFault(t *testing.T) {
	j := scriptWith(Params{
		"count":  {Type: TypeNumber},
		"region": {Type: TypeString},
		"size":   {Type: TypeInteger, Enum: []json.RawMessage{[]byte("1"), []byte("2")}},
	})
	_, err := j.Bind([]byte(`{"regoin": "eu", "count": "many", "size": "3", "zzzzzzzz": 1}`))
	want := `unknown param "regoin" (did you mean "region"?)
unknown param "zzzzzzzz": the job takes count, region, size
the param "count" must be a number, not the string "many"
the param "region" is required: give a string
the param "size" must be one of 1, 2, not the string "3"`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestBindWithoutDeclarations(t *testing.T) {
	given := []byte(`{"b": 1.0, "a": "\u0000"}`)
	if got, err := handlerJob.Bind(given); string(got) != `{"b":1.0,"a":"\u0000"}` {
		t.Errorf("a handler got %s, %v", got, err)
	}
	if _, err := scriptWith(nil).Bind(given); err == nil || !strings.Contains(err.Error(), "declares none") {
		t.Errorf("a script got %v", err)
	}
	for _, bad := range []string{`[1]`, `"{}"`, `{"a":`, `{} {}`, "{\"a\":\"\xff\"}"} {
		if got, err := handlerJob.Bind([]byte(bad)); err == nil {
			t.Errorf("Bind(%q) = %s, want an error", bad, got)
		}
	}
}

func TestBindLimit(t *testing.T) {
	ofSize := func(n int) []byte { return []byte(`{"p":"` + strings.Repeat("x", n-len(`{"p":""}`)) + `"}`) }
	if _, err := handlerJob.Bind(ofSize(limit.Params)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	var exceeded *limit.ExceededError
	if _, err := handlerJob.Bind(ofSize(limit.Params + 1)); !errors.As(err, &exceeded) {
		t.Errorf("over the limit: %v", err)
	}
	j := scriptWith(Params{"p": {Type: TypeString}, "q": {Type: TypeInteger, Default: []byte("1")}})
	if _, err := j.Bind(ofSize(limit.Params)); !errors.As(err, &exceeded) {
		t.Errorf("over the limit with a default: %v", err)
	}
}

func TestFingerprint(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1,"b":{"c":"é/","d":[]}}`, `{ "b": {"d": [ ], "c": "\u00e9\/"}, "a": 1 }`, true},
		{``, `{}`, true},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
	} {
		if same := Fingerprint([]byte(c.a)) == Fingerprint([]byte(c.b)); same != c.same {
			t.Errorf("%s and %s: same = %v", c.a, c.b, same)
		}
	}
}

func BenchmarkBindHandler(b *testing.B) {
	params := []byte(`{"image": "photos/2027/01/a.jpg", "width": 640, "crop": true}`)
	for b.Loop() {
		if _, err := handlerJob.Bind(params); err != nil {
			b.Fatal(err)
		}
	}
}
