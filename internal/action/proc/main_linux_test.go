package proc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// patience bounds every wait for a condition.
const patience = 20 * time.Second

// TestMain lets the test binary stand in for a supervisor or a worker.
func TestMain(m *testing.M) {
	var err error
	switch strings.Join(os.Args[1:min(2, len(os.Args))], "") {
	case "supervise":
		// The will is the name of a file to create.
		err = Supervise(func(will []byte) { _ = os.WriteFile(string(will), nil, 0o600) })
	case "worker":
		err = workerMain(os.Args[2])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // Under the race detector os.Exit takes a second.
}

func superviseCommand() []string { return []string{os.Args[0], "supervise"} }

func newRunner(t testing.TB) *Runner {
	t.Helper()
	r, err := Start(Config{Command: superviseCommand()})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func logOf(a *agent.Attempt) string {
	l := a.Log.(*logBuffer)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

func attempt(action job.Action) *agent.Attempt {
	return &agent.Attempt{
		Ref:           run.Ref{Run: 42, Attempt: 2},
		Job:           job.Key{Namespace: "team", Name: "backup"},
		Worker:        "w1",
		Action:        action,
		ScheduledAt:   time.Date(2027, 3, 1, 0, 30, 0, 0, time.FixedZone("", 3600)),
		ScheduledDate: "2027-03-01",
		KillGrace:     200 * time.Millisecond,
		Lease:         time.Hour,
		Log:           new(logBuffer),
	}
}

// script returns an attempt that runs text in a directory of its own.
func script(t testing.TB, text string) *agent.Attempt {
	return attempt(job.Action{Run: text, Dir: t.TempDir()})
}

type ending struct {
	agent.Result
	err error
}

// begin starts an attempt, and returns a function that waits for its end.
func begin(ctx context.Context, t *testing.T, r *Runner, a *agent.Attempt) func() ending {
	ended := make(chan ending, 1)
	go func() {
		result, err := r.Do(ctx, a)
		ended <- ending{result, err}
	}()
	return func() ending {
		t.Helper()
		select {
		case e := <-ended:
			return e
		case <-time.After(patience):
			t.Fatalf("the attempt did not end; its log: %q", logOf(a))
			return ending{}
		}
	}
}

func do(t *testing.T, r *Runner, a *agent.Attempt) ending {
	t.Helper()
	return begin(t.Context(), t, r, a)()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// stubborn starts processes that ignore SIGTERM and hide in each way that one
// can. Each appends its pid to the file "pids", as the main process does.
const stubborn = `
hold='trap "" TERM; echo $$ >> pids; exec sleep 60'
sh -c "$hold" &
setsid sh -c "$hold" &
(sh -c "$hold" &)
(setsid env -i /bin/sh -c "$hold" >/dev/null 2>&1 &)
echo $$ >> pids
until [ "$(wc -l < pids)" -ge 5 ]; do sleep 0.01; done
`

const stubbornCount = 5

func readPids(dir string) (pids []int) {
	text, _ := os.ReadFile(filepath.Join(dir, "pids"))
	for field := range strings.FieldsSeq(string(text)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

// waitForPids returns the n live processes listed in dir's file "pids".
func waitForPids(t *testing.T, dir string, n int) (processes []process) {
	t.Helper()
	waitFor(t, "the processes to start", func() bool { return len(readPids(dir)) == n })
	for _, pid := range readPids(dir) {
		p, err := readProcess(pid)
		must(t, err)
		t.Cleanup(func() { p.signal(syscall.SIGKILL) })
		processes = append(processes, p)
	}
	return processes
}

func countAlive(processes ...process) (n int) {
	for _, p := range processes {
		if now, err := readProcess(p.pid); err == nil && now.identity == p.identity && !now.zombie {
			n++
		}
	}
	return n
}

func wantAlive(t *testing.T, processes []process, want int) {
	t.Helper()
	if got := countAlive(processes...); got != want {
		t.Errorf("%d of %d processes are alive, want %d", got, len(processes), want)
	}
}

// proceed releases a script that is waiting in awaitGo.
func proceed(t *testing.T, dir string) { must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600)) }

const awaitGo = "\nuntil [ -e go ]; do sleep 0.01; done\n"
