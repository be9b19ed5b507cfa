package sim_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("plant", false, "build the engine with each planted bug, and simulate until it is caught")

// bug is a change to one line of a file under internal/engine.
type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{"a pause of a job is not stored", "engine.go",
		"j.dirty, c.Jobs = false, append(c.Jobs, &j.Job)", "j.dirty = false; if !j.Paused { c.Jobs = append(c.Jobs, &j.Job) }"},
	{"a late checkpoint replaces a newer one", "attempts.go",
		"c.Sequence > r.Latest().Saves", "c.Sequence != r.Latest().Saves"},
	{"a new leader starts each schedule from now", "load.go",
		"e.arm(e.jobs[record.Key])", "e.restartSchedule(e.jobs[record.Key])"},
	{"a cursor forgets what has fired when the clock goes back", "schedule.go",
		"j.Cursor.At = now.Add(j.afterFinish())", "j.Cursor = run.Cursor{At: now.Add(j.afterFinish())}"},
	{"a cursor does not follow the clock back", "schedule.go",
		"j.schedule() != nil && j.Cursor.At.After(", "j.afterFinish() > 0 && j.Cursor.At.After("},
	{"a lease leaves no time for the kill grace", "sessions.go",
		"run.Lease(task.Patience()) + task.Grace()", "run.Lease(task.Patience())"},
	{"the result of an earlier attempt counts", "attempts.go",
		"r != nil && r.Attempt == ref.Attempt", "r != nil"},
	{"an overtaken hello is believed", "sessions.go",
		"s != nil && c.Sent < s.greeted", "false"},
	{"a dead worker's unreported start is taken for none", "sessions.go",
		`e.lose(s, r, false, "worker %s died")`, `e.lose(s, r, r.State == run.Dispatched, "worker %s died")`},
	{"keys are not looked for within a turn", "once.go",
		"key, ok := e.touched.keys[name]", "key, ok := run.Key{}, false"},
	{"a request id is not remembered", "submit.go",
		"limit.RequestLife)", "0)"},
	{"an assignment that never arrived is not sent again", "sessions.go",
		"case r.State == run.Dispatched && !r.Stopping", "case false && !r.Stopping"},
	{"a new leader expects no worker", "workers.go",
		"w.expected, w.Online = true, false", "w.expected, w.Online = false, false"},
	{"a full worker is given one more", "dispatch.go",
		"w.freeFor(c.key.priority) <= 0", "w.freeFor(c.key.priority) < 0"},
	{"placement reads the tags that a worker started with", "placement/placement.go",
		"n.Filter.Matches(w.Tags)", "n.Filter.Matches(w.Spec.Tags)"},
	{"a freed slot is overlooked", "attempts.go",
		"e.offer(e.workerOf(s))", ""},
	{"a cached reason outlives a change of workers", "classes.go",
		`c.reason = ""`, ""},
	{"a new leader loses count of a job's running runs", "load.go",
		"r.inherited = true", "r.inherited = true; r.job.active--"},
	{"a retry set during a leap waits for the clock", "attempts.go",
		"e.now.Wall.Sub(r.Latest().FinishedAt) > lateLimit", "false"},
	{"a new leader forgets a parent's finished children", "load.go",
		"e.run(child.Flow.Parent).record(child)", "_ = child"},
	{"a fan-out goes one over max_parallel", "fanout.go",
		"f.live.Len() >= most", "f.live.Len() > most"},
	{"a skip that a failure caused is no failure", "graph.go",
		"flow.Blamed = blamed", "flow.Blamed = false"},
	{"a new leader forgets the concurrency that a parent holds", "load.go",
		"e.holdConcurrency(r)", ""},
	{"a new leader forgets the starts within a rate", "load.go",
		"e.loadRate(rate)", "_ = rate"},
	{"no worker saves up for a big run", "dispatch.go",
		"e.reserve(c)\n", "\n"},
}

// apply returns the path of the bug's file, and its text with the bug in it.
func (b bug) apply(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "engine", b.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), b.right); n != 1 {
		t.Fatalf("%s holds %q %d times, want once; bring the bug up to date with the engine", b.file, b.right, n)
	}
	return path, strings.Replace(string(source), b.right, b.wrong, 1)
}

var caught = regexp.MustCompile(`seed (\d+) broke "([^"]+)"`)

// TestPlantedBugs shows that the simulator can fail. Ordinarily it checks only
// that each bug still applies. To see each one caught:
//
//	go test ./internal/sim -run TestPlantedBugs -v -timeout 0 -plant
func TestPlantedBugs(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			path, text := b.apply(t)
			if !*plant {
				return
			}
			replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: write(t, "planted.go", text)}})
			if err != nil {
				t.Fatal(err)
			}
			overlay := write(t, "overlay.json", string(replacements))
			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSeeds$", ".", "-seeds", "3000").CombinedOutput()
			found := caught.FindSubmatch(out)
			if found == nil {
				t.Fatalf("no check caught it (%v):\n%s", err, out)
			}
			t.Logf("caught on seed %s by %s", found[1], found[2])
		})
	}
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
