package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/testbed"
)

// examples has a test for each job file in examples/, by its name.
var examples = map[string]func(*site){
	"hello": func(s *site) {
		r, log := s.runExample("hello", "name=you")
		equal(s.t, "the log", log, "Hello, you, from worker builtin.\n")
		equal(s.t, "the output", r.Outputs["greeting"], any("Hello, you"))
	},
	"flaky": func(s *site) {
		r, _ := s.runExample("flaky")
		s.history(s.run(r.ID), "builtin failed", "builtin failed", "builtin succeeded")
	},
	"ping": func(s *site) {
		r, _ := s.runExample("ping", "url="+s.server.URL+"/readyz")
		equal(s.t, "the answer", r.Outputs["body"], any("ok\n"))
	},
	"disk-usage": func(s *site) {
		r, _ := s.runExample("disk-usage", "path=.", "most_percent=100")
		if used, _ := r.Outputs["used_percent"].(string); used == "" || strings.Trim(used, "0123456789") != "" {
			s.t.Errorf("the outputs are %v", r.Outputs)
		}
		s.refused(s.cli("run", "disk-usage", "-p", "most_percent=-1"), 1, "failed")
	},
	"nightly-count": func(s *site) {
		s.write("two/a", "")
		s.write("two/deeper/b", "")
		r, log := s.runExample("nightly-count", "folder=two")
		s.says(log, "files in two on 20", ": 2\n")
		equal(s.t, "the metric", s.run(r.ID).GetMetrics()["files"], 2)
	},
	"team-only": func(s *site) {
		id := s.submit("team-only")
		s.is(id, gridjob.Pending, "builtin lacks group=platform, team=team1")
		s.do("tag", "builtin", "group=platform", "team=team1")
		s.reaches(id, gridjob.Succeeded)
	},
}

// runExample runs a job that must succeed, with params as NAME=VALUE.
func (s *site) runExample(job string, params ...string) (r restRun, log string) {
	s.t.Helper()
	args := []string{"run", job, "-o", "json"}
	for _, param := range params {
		args = append(args, "-p", param)
	}
	s.check(json.Unmarshal([]byte(s.do(args...)), &r))
	return r, s.log(r.ID, 0)
}

func TestExamples(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the examples use the default shell, bash")
	}
	s := newBareSite(t)
	root, err := testbed.Root()
	s.check(err)
	folder := filepath.Join(root, "examples")
	s.startServer(testbed.Options{Args: []string{"--jobs", folder}})
	s.check(s.server.AwaitOutput(t.Context(), "gridjob run hello"))

	files, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	s.check(err)
	equal(t, "example files", len(files), len(examples))
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if examples[name] == nil {
				t.Fatalf("%s has no test", file)
			}
			examples[name](s.in(t))
		})
	}
}

func TestSDKExample(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	program, err := testbed.Build("./examples/sdk")
	s.check(err)
	result, err := s.bed.Run(t.Context(), testbed.Options{Program: program, URL: s.server.URL, Args: []string{"one two three", " "}})
	s.check(err)
	equal(t, "the output", s.succeeded(result), `"one two three" has 3 words`+"\n"+`" " failed: there are no words (permanent, so not retried)`+"\n")
	equal(t, "runs", len(s.runs("count-words")), 2)
}
