package expr

import (
	"strings"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

func jobWith(action job.Action) *job.Job {
	return &job.Job{
		Name: "report", Namespace: "sales",
		Schedule: &job.Schedule{Cron: "0 0 * * *", Zone: "Asia/Tokyo"},
		Params: job.Params{
			"s":       {Type: job.TypeString},
			"n":       {Type: job.TypeInteger, Default: []byte(`9007199254740993`)},
			"ratio":   {Type: job.TypeNumber, Default: []byte(`3`)},
			"dry-run": {Type: job.TypeBoolean, Default: []byte(`true`)},
			"list":    {Type: job.TypeArray, Default: []byte(`[1,"a",2.5]`)},
			"object":  {Type: job.TypeObject, Default: []byte(`{"a":1,"b":null,"c":[],"d":{},"e":"<"}`)},
		},
		Task: job.Task{Action: action},
	}
}

// prepare compiles an action, and makes a run of it whose param s is given.
func prepare(t testing.TB, action job.Action, s string) (*Plan, *run.Run) {
	t.Helper()
	p, err := Compile(jobWith(action), 1)
	if err != nil {
		t.Fatal(err)
	}
	params, err := job.EncodeValue(map[string]string{"s": s})
	if err == nil {
		params, err = p.Bind(params)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p, &run.Run{ID: 42, Job: p.Key(), Params: params, ScheduledAt: time.Date(2027, 2, 28, 15, 0, 0, 0, time.UTC)}
}

func scopeOf(p *Plan, r *run.Run) *Scope { return &Scope{Plan: p, Run: r, Params: NewData(r.Params)} }

func render(t *testing.T, action job.Action, s string) (job.Action, error) {
	t.Helper()
	p, r := prepare(t, action, s)
	return p.Root.Render(scopeOf(p, r))
}

func argument(text string) job.Action { return job.Action{Exec: []string{text}} }

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`${{run.namespace}}/${{ run.job }}/${{ run.id }}`:   `sales/report/42`,
		`${{ run.scheduled_at }} ${{ run.scheduled_date }}`: `2027-02-28T15:00:00Z 2027-03-01`,
		`${{ run.scheduled_at - duration("24h") }}`:         `2027-02-27T15:00:00Z`,
		`${{ params.s }}`: `a ${{ run.id }}`,
		`${{ params.s.upperAscii().split(" ")[0] }}`:                        `A`,
		`${{ params.n }} ${{ params.n + 1 }}`:                               `9007199254740993 9007199254740994`,
		`${{ params.ratio }} ${{ params.ratio / 2.0 }}`:                     `3 1.5`,
		`${{ params["dry-run"] ? "--dry-run" : "" }}`:                       `--dry-run`,
		`${{ params.list }} ${{ params.list.map(x, string(x)).join("+") }}`: `[1,"a",2.5] 1+a+2.5`,
		`${{ params.object }} ${{ params.object.a + 1 }}`:                   `{"a":1,"b":null,"c":[],"d":{},"e":"<"} 2`,
		`${{ params.object.map(k, k).join("") }}`:                           `abcde`,
		`${{ {3: 0, 10: 0, 1: 0, 2: 0}.filter(k, k > 1) }}`:                 `[2,3,10]`,
		`${{ fromJSON("[1,2]").map(x, x * 2) }}`:                            `[2,4]`,
		`${{ [1, 2, 3].map(x, x > 1, [x].map(y, x * y)) }}`:                 `[[4],[9]]`,
		`${{ toJSON(params).size() > 50 }}`:                                 `true`,
		`${{ toJSON(fromJSON('{"n":9007199254740993}')) }}`:                 `{"n":9007199254740993}`,
		`${{ "aaa".replace("a", "b", 2).replace("a", "c") }}`:               `bbc`,
		`${{ {"a": {"b": 1}}}}}`:                                            `{"a":{"b":1}}}`,
		`${{ "}}" + '\'}}' + r'\' + """ "}}" """ }}`:                        `}}'}}\ "}}" `,
		`${{ '${{' }} x }} $${{ run.id }} ${HOME} {{ .Values }}`:            `${{ x }} $42 ${HOME} {{ .Values }}`,
	} {
		if got, err := render(t, argument(text), "a ${{ run.id }}"); err != nil || got.Exec[0] != want {
			t.Errorf("%s: got %q, %v; want %q", text, got.Exec, err, want)
		}
	}
}

func TestRenderErrors(t *testing.T) {
	large := strings.Repeat("x", 900_000)
	for _, c := range []struct{ text, s, want string }{
		{`${{ 1 / params.s.size() }}`, "", "exec.0: in ${{ 1 / params.s.size() }}: division by zero"},
		{`${{ 1.0 / 0.0 }}`, "", "not a finite number"},
		{`${{ fromJSON(params.s) }}`, "1 2", "is not JSON"},
		{`${{ fromJSON(params.s) }}`, `"\u0000"`, "NUL"},
		{`${{ params.object.missing }}`, "", "no such key"},
		{`${{ [1, 0, 1].map(x, 1 / x) }}`, "", "division by zero"},
		{`${{ [1, 0, 1].filter(x, 1 / x > 0) }}`, "", "division by zero"},
		{`${{ params.s.replace("", params.s) }}`, large, "limit"},
		{`${{ params.s.split("").join(params.s) }}`, large, "limit"},
		{`${{ toJSON(params.s.substring(0, 5000).split("").map(c, params.s)) }}`, large, "limit"},
		{`${{ params.s.split("").all(a, params.s.split("").all(b, a == b)) }}`, large[:5000], "cost limit"},
		{`${{ params.s.substring(0, 100).split("").all(c, params.s.size() > 0) }}`, large, "cost limit"},
		{strings.Repeat(`${{ params.s }}`, 5), large, "over the limit"},
	} {
		if _, err := render(t, argument(c.text), c.s); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestLargestParamsFit(t *testing.T) {
	s := `"` + strings.Repeat("x", 1_000_000) + `"`
	if got, err := render(t, argument(`${{ toJSON(fromJSON(params.s)) }}`), s); err != nil || got.Exec[0] != s {
		t.Errorf("the value did not come through: %v", err)
	}
}

func TestURLs(t *testing.T) {
	for _, c := range []struct{ url, s, want string }{ // want is empty for a refusal
		{`https://h/a/@/b`, "x/../y?z#é", `https://h/a/x%2F..%2Fy%3Fz%23%C3%A9/b`},
		{`https://h/a/@/b`, "..", ``},
		{`https://h?q=@&r=1`, "a b&c=d+", `https://h?q=a%20b%26c%3Dd%2B&r=1`},
		{`https://h/?q=@`, "..", `https://h/?q=..`},
		{`@`, "https://h/a?b=c", `https://h/a?b=c`},
		{`@/x?q=@`, "http://h/a", `http://h/a/x?q=http%3A%2F%2Fh%2Fa`},
		{`@`, "file:///data", ``},
		{`http@://h`, "s", `https://h`},
		{`https://@/a`, "h:8080", `https://h:8080/a`},
		{`https://h:@/a`, "8080", `https://h:8080/a`},
		{`https://@.example.com/`, "eu", `https://eu.example.com/`},
		{`https://@.example.com/`, "other/", ``},
		{`https://@.example.com/`, "other#", ``},
		{`https://@.example.com/`, "other:", ``},
		{`https://example.com@`, "@other", ``},
		{`https://u:@(at)h/`, "p@/:", `https://u:p%40%2F%3A@h/`},
	} {
		text := strings.NewReplacer("@", "${{ params.s }}", "(at)", "@").Replace(c.url)
		got, err := render(t, job.Action{HTTP: &job.HTTP{URL: text}}, c.s)
		if (err != nil) != (c.want == "") || err == nil && got.HTTP.URL != c.want {
			t.Errorf("%s with %q: got %+v, %v; want %q", text, c.s, got.HTTP, err, c.want)
		}
	}
}

func TestBodies(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"", `{"a\"": "<${{ params.s }}>", "n": ${{ params.n }}}`, `{"a\"": "<\"&\n>", "n": 9007199254740993}`},
		{"", `[${{ params.s }}, ${{ toJSON(params.s) }}, ${{ params.list }}]`, `["\"&\n", "\"&\n", [1,"a",2.5]]`},
		{"", `{"a": "${{ toJSON([params.s]) }}"}`, `{"a": "[\"\\\"&\\n\"]"}`},
		{"application/x-ndjson", "{}\n{\"a\": \"${{ params.s }}\"}", "{}\n" + `{"a": "\"&\n"}`},
		{"application/json", `${{ {"a": params.s} }}`, `{"a":"\"&\n"}`},
		{"application/json", `${{ params.s }}`, "\"&\n"},
		{"application/x-www-form-urlencoded", `a=${{ params.s }}`, `a=%22%26%0A`},
		{"", `[INFO] "${{ params.s }}"`, "[INFO] \"\"&\n\""},
	} {
		request := &job.HTTP{URL: "https://h", Body: c.body, Headers: map[string]string{"content-type": c.contentType}}
		if got, err := render(t, job.Action{HTTP: request}, "\"&\n"); err != nil || got.HTTP.Body != c.want {
			t.Errorf("%s: got %+v, %v; want %s", c.body, got.HTTP, err, c.want)
		}
	}
}

func TestBackslashBeforeAValueInJSON(t *testing.T) {
	for body, ok := range map[string]bool{`"C:\${{ params.s }}"`: false, `"C:\\${{ params.s }}"`: true} {
		request := &job.HTTP{URL: "https://h", Body: body, Headers: map[string]string{"Content-Type": "application/json"}}
		if _, err := Compile(jobWith(job.Action{HTTP: request}), 1); (err == nil) != ok {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestHeaders(t *testing.T) {
	action := job.Action{HTTP: &job.HTTP{URL: "https://h", Headers: map[string]string{"X-A": "v=${{ params.s }}"}}}
	if got, err := render(t, action, "a b"); err != nil || got.HTTP.Headers["X-A"] != "v=a b" {
		t.Errorf("got %+v, %v", got.HTTP, err)
	}
	if _, err := render(t, action, "a\r\nX-B: c"); err == nil || !strings.Contains(err.Error(), "line break") {
		t.Errorf("a line break gave %v", err)
	}
}

func TestRenderLeavesThePlanAlone(t *testing.T) {
	const text = "${{ run.id }}"
	p, r := prepare(t, job.Action{Exec: []string{text}, Env: map[string]string{"A": text, "B": "b"}}, "")
	got, err := p.Root.Render(scopeOf(p, r))
	if err != nil || got.Env["A"] != "42" || got.Env["B"] != "b" || p.Exec[0] != text || p.Env["A"] != text {
		t.Errorf("rendered %+v, %v; the plan has %+v", got, err, p.Action)
	}
}

func TestRenderWithoutExpressionsIsFree(t *testing.T) {
	p, r := prepare(t, job.Action{Run: "true", Env: map[string]string{"A": "b"}}, "")
	s := scopeOf(p, r)
	if n := testing.AllocsPerRun(10, func() { _, _ = p.Root.Render(s) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
