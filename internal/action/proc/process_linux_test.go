package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
)

func TestProcess(t *testing.T) {
	t.Parallel()
	r, dir := newRunner(t), t.TempDir()
	must(t, os.Mkdir(dir+"/bin", 0o700))
	must(t, os.WriteFile(dir+"/bin/tool", []byte("#!/bin/sh\nprintf '[%s]' \"$@\""), 0o700))
	must(t, os.WriteFile(dir+"/plain", []byte("echo"), 0o600))
	must(t, os.WriteFile(dir+"/headless", []byte("echo"), 0o700))
	must(t, os.WriteFile(dir+"/orphaned", []byte("#!/no/such/shell\n"), 0o700))
	cwd, err := os.Getwd()
	must(t, err)
	big := strings.Repeat("x", 1<<20)
	const none = -1

	for name, c := range map[string]struct {
		action   job.Action
		log, err string
		code     int32
	}{
		"one pipe":         {action: job.Action{Run: `printf 'a\0\377'; printf b >&2; printf c`}, log: "a\x00\xffbc"},
		"much output":      {action: job.Action{Exec: []string{"cat"}, Stdin: big}, log: big},
		"no stdin":         {action: job.Action{Run: "readlink /proc/self/fd/0"}, log: "/dev/null\n"},
		"no other files":   {action: job.Action{Exec: []string{"ls", "/proc/self/fd"}}, log: "0\n1\n2\n3\n"},
		"default signals":  {action: job.Action{Exec: []string{"grep", "-cE", `^Sig(Blk|Ign):\s0+$`, "/proc/self/status"}}, log: "2\n"},
		"long script":      {action: job.Action{Run: "#" + big + "\necho end"}, log: "end\n"},
		"interpreter":      {action: job.Action{Shell: []string{"awk", "-f"}, Run: "{ print $2 }", Stdin: "a b"}, log: "b\n"},
		"pipefail":         {action: job.Action{Run: "false | true\necho on"}, err: "exit status 1", code: 1},
		"exit status":      {action: job.Action{Run: "exit 3"}, err: "exit status 3", code: 3},
		"signal":           {action: job.Action{Run: "kill -USR1 $$"}, err: "killed by SIGUSR1", code: 138},
		"own group":        {action: job.Action{Run: `[ "$(cut -d' ' -f5 /proc/$$/stat)" = $$ ]`}},
		"default dir":      {action: job.Action{Run: "pwd"}, log: cwd + "\n"},
		"relative to dir":  {action: job.Action{Exec: []string{"bin/tool", "$HOME", "a b"}, Dir: dir}, log: "[$HOME][a b]"},
		"the job's PATH":   {action: job.Action{Exec: []string{"tool"}, Dir: dir, Env: map[string]string{"PATH": "/none:bin"}}, log: "[]"},
		"not found":        {action: job.Action{Exec: []string{"tool"}}, err: "command not found: tool", code: none},
		"not executable":   {action: job.Action{Exec: []string{"./plain"}, Dir: dir}, err: "not executable", code: none},
		"no #! line":       {action: job.Action{Exec: []string{"./headless"}, Dir: dir}, err: "needs a #! line", code: none},
		"bad #! line":      {action: job.Action{Exec: []string{"./orphaned"}, Dir: dir}, err: "interpreter or loader", code: none},
		"no dir":           {action: job.Action{Run: "true", Dir: dir + "/x"}, err: "dir " + dir + "/x does not exist", code: none},
		"dir is a file":    {action: job.Action{Run: "true", Dir: dir + "/plain"}, err: "is not a directory", code: none},
		"long argument":    {action: job.Action{Exec: []string{"echo", big}}, err: "argument 1: 1048576 bytes is over", code: none},
		"NUL in env":       {action: job.Action{Run: "true", Env: map[string]string{"A": "\x00"}}, err: "env A holds a NUL", code: none},
		"longest variable": {action: job.Action{Run: "echo ${#A}", Env: map[string]string{"A": big[:maxString-2]}}, log: "131069\n"},
	} {
		t.Run(name, func(t *testing.T) {
			a := attempt(c.action)
			end := do(t, r, a)
			wantError(t, end.err, c.err)
			if got := logOf(a); got != c.log {
				t.Errorf("got the log %.200q, want %.200q", got, c.log)
			}
			code := int32(none)
			if end.ExitCode != nil {
				code = *end.ExitCode
			}
			if code != c.code {
				t.Errorf("got the exit code %d, want %d", code, c.code)
			}
		})
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("TMOUT", "1")
	t.Setenv("GRIDJOB_TOKEN", "dummy-token")
	t.Setenv("HTTPS_PROXY", "http://user:dummy-token@127.0.0.1:1")
	t.Setenv("LC_TIME", "C")
	t.Setenv("TZ", "UTC")
	r, err := Start(Config{Command: superviseCommand(), Will: []byte(t.TempDir() + "/dummy-token")})
	must(t, err)
	defer r.Close()

	a := attempt(job.Action{Exec: []string{"env", "-0"}, Env: map[string]string{"TZ": "Asia/Tokyo", "GRIDJOB_JOB": "other"}})
	a.Params = []byte(`{"region":"e\"u\n$(x)","dry-run":true,"n":12345678901234567890,"list":["a",1]}`)
	must(t, do(t, r, a).err)
	got := variables{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(logOf(a), "\x00"), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		if !isInherited(name) || name == "TZ" || name == "LC_TIME" {
			got[name] = value
		}
	}
	want := variables{
		"TZ": "Asia/Tokyo", "LC_TIME": "C",
		"PARAM_REGION": "e\"u\n$(x)", "PARAM_DRY_RUN": "true", "PARAM_N": "12345678901234567890", "PARAM_LIST": `["a",1]`,
		"GRIDJOB_RUN_ID": "42", "GRIDJOB_ROOT_RUN_ID": "42", "GRIDJOB_JOB": "backup", "GRIDJOB_NAMESPACE": "team", "GRIDJOB_ATTEMPT": "2", "GRIDJOB_WORKER": "w1",
		"GRIDJOB_SCHEDULED_AT": "2027-02-28T23:30:00Z", "GRIDJOB_SCHEDULED_DATE": "2027-03-01",
		"GRIDJOB_OUTPUT": r.scratch.dir + "/1.output", "GRIDJOB_METRICS": r.scratch.dir + "/1.metrics",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got the environment\n%q, want\n%q", got.list(), want.list())
	}

	a = script(t, "cat /proc/$PPID/environ /proc/$PPID/cmdline")
	must(t, do(t, r, a).err)
	if log := logOf(a); !strings.Contains(log, supervisorVar) || strings.Contains(log, "dummy-token") {
		t.Errorf("want the supervisor's environment and arguments, with no token, in %q", log)
	}
}

func TestParamsThatDoNotFit(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	big := fmt.Sprintf(`{"doc":%q}`, strings.Repeat("x", 900_000))
	for name, c := range map[string]struct{ params, run, log, err string }{
		"read from the file": {big, `wc -c < "$PARAM_DOC_FILE"; echo "${PARAM_DOC-unset}"`, "900000\nunset\n", ""},
		"found by a program": {big, `env | grep -c ^PARAM_.*_FILE=`, "1\n", ""},
		"small, as a file":   {`{"doc":"hi"}`, `cat "$PARAM_DOC_FILE"; echo "$PARAM_DOC"`, "hihi\n", ""},
		"with a NUL":         {`{"doc":"a\u0000b"}`, `cat "$PARAM_DOC_FILE"`, "a\x00b", ""},
		"read as a variable": {big, `echo "$PARAM_DOC"`, "", "param doc: 900000 bytes is over the limit of 131061"},
		"names that clash":   {`{"a-b":1,"a_b":2}`, "true", "", "would both be $PARAM_A_B"},
	} {
		t.Run(name, func(t *testing.T) {
			a := script(t, c.run)
			a.Params = []byte(c.params)
			end := do(t, r, a)
			wantError(t, end.err, c.err)
			if _, permanent := errors.AsType[*agent.PermanentError](end.err); permanent != (c.err != "") {
				t.Errorf("got permanent = %v for the error %v", permanent, end.err)
			}
			if got := logOf(a); got != c.log {
				t.Errorf("got the log %q, want %q", got, c.log)
			}
		})
	}
}

func TestOutputsAndMetrics(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	const out, met = ` >> "$GRIDJOB_OUTPUT"`, ` >> "$GRIDJOB_METRICS"`
	for name, c := range map[string]struct{ run, outputs, metrics, err string }{
		"none":         {run: `test -f "$GRIDJOB_OUTPUT" -a ! -s "$GRIDJOB_OUTPUT"`},
		"lines":        {run: `printf 'a=1\r\n\n \nb=x=<<y\na=2\nc='` + out, outputs: `{"a":"2","b":"x=<<y","c":""}`},
		"multi-line":   {run: `printf 'a<<E=\r\nx=1\n\ny\nE=\r\nb=2\n'` + out, outputs: `{"a":"x=1\n\ny","b":"2"}`},
		"on failure":   {run: "echo a=1" + out + "; echo n=1" + met + "; exit 3", outputs: `{"a":"1"}`, metrics: "map[n:1]", err: "exit status 3"},
		"replaced":     {run: `echo a=1 > new; mv new "$GRIDJOB_OUTPUT"; rm "$GRIDJOB_METRICS"`, outputs: `{"a":"1"}`},
		"malformed":    {run: `printf 'a=1\noops\n'` + out, outputs: `{"a":"1"}`, err: `$GRIDJOB_OUTPUT line 2 "oops": want key=value`},
		"both errors":  {run: "echo =1" + out + "; exit 3", err: "exit status 3; $GRIDJOB_OUTPUT line 1"},
		"unclosed":     {run: `printf 'a<<END\nx\n'` + out, err: "closing delimiter is missing"},
		"not UTF-8":    {run: `printf 'a=\377'` + out, err: "line 1: not valid UTF-8"},
		"too large":    {run: `truncate -s 1G "$GRIDJOB_OUTPUT"`, err: "over the limit of 1048576"},
		"large JSON":   {run: `{ printf a=; head -c 500000 /dev/zero; }` + out, err: "as JSON"},
		"FIFO":         {run: `rm "$GRIDJOB_OUTPUT"; mkfifo "$GRIDJOB_OUTPUT"`, err: "not a regular file"},
		"symlink":      {run: `ln -sf /dev/zero "$GRIDJOB_METRICS"`, err: "not a regular file"},
		"sums":         {run: `printf 'rows=2\r\n\nrows = 3.5\nlag=-1e3'` + met, metrics: "map[lag:-1000 rows:5.5]"},
		"not a number": {run: "echo rows=many" + met, err: `$GRIDJOB_METRICS line 1 "rows=many": want name=number`},
		"NaN":          {run: "echo rows=NaN" + met, err: "not a finite number"},
		"overflow":     {run: `printf 'n=1e308\nn=1e308'` + met, metrics: "map[n:1e+308]", err: "not a finite number"},
	} {
		t.Run(name, func(t *testing.T) {
			end := do(t, r, script(t, c.run))
			wantError(t, end.err, c.err)
			if string(end.Outputs) != c.outputs {
				t.Errorf("got the outputs %.200s, want %s", end.Outputs, c.outputs)
			}
			if got := fmt.Sprint(end.Metrics); got != c.metrics && (end.Metrics != nil || c.metrics != "") {
				t.Errorf("got the metrics %s, want %s", got, c.metrics)
			}
		})
	}
	end := do(t, r, script(t, "seq -f m%g=1 101"+met))
	wantError(t, end.err, `line 101 "m101=1": metrics: 101 items is over the limit of 100`)
}

func TestTemporaryFiles(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	a := attempt(job.Action{Run: `stat -c %a "$0" "$GRIDJOB_OUTPUT" "${0%/*}"; echo a=1 > "$GRIDJOB_OUTPUT"`, Stdin: "x"})
	for range 2 {
		must(t, do(t, r, a).err)
		if left, _ := filepath.Glob(r.scratch.dir + "/*"); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
		must(t, os.Remove(r.scratch.dir)) // As a cleaner of /tmp would.
	}
	if got, want := logOf(a), strings.Repeat("600\n600\n700\n", 2); got != want {
		t.Errorf("got the modes %q, want %q", got, want)
	}
	must(t, do(t, r, attempt(job.Action{Run: "true"})).err)
	must(t, r.Close())
	if exists(r.scratch.dir) {
		t.Error("Close left the directory")
	}
}

func TestConcurrentAttemptsKeepTheirOwnResults(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			for j := range 10 {
				id := fmt.Sprint(i, ".", j)
				// Every other request is too large for one write to the socket.
				padding := slices.Repeat([]string{strings.Repeat("x", 100_000)}, 3*(j%2))
				a := attempt(job.Action{Exec: append([]string{"sh", "-c", `printf $0; [ $# = 0 ] || echo id=$0 >> $GRIDJOB_OUTPUT`, id}, padding...)})
				result, err := r.Do(t.Context(), a)
				if want := strings.Repeat(`{"id":"`+id+`"}`, j%2); err != nil || logOf(a) != id || string(result.Outputs) != want {
					t.Errorf("attempt %s: log %q, outputs %s, error %v", id, logOf(a), result.Outputs, err)
				}
			}
		})
	}
	wg.Wait()
}

// BenchmarkTrue runs /bin/true, 8 at a time, with and without the supervisor.
func BenchmarkTrue(b *testing.B) {
	measure := func(b *testing.B, one func() error) {
		var started atomic.Int64
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for started.Add(1) <= int64(b.N) {
					if err := one(); err != nil {
						b.Error(err)
					}
				}
			})
		}
		wg.Wait()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
	}
	b.Run("os-exec", func(b *testing.B) {
		measure(b, func() error { return exec.Command("/bin/true").Run() })
	})
	b.Run("runner", func(b *testing.B) {
		r, a := newRunner(b), attempt(job.Action{Exec: []string{"/bin/true"}})
		a.Log = io.Discard
		measure(b, func() error {
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			_, err := r.Do(ctx, a)
			return err
		})
	})
}
