package cli

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestSpellProgram(t *testing.T) {
	onPath, err := exec.LookPath("gridjob") // put there by TestMain
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("cmd/gridjob", 0o700); err != nil {
		t.Fatal(err)
	}
	for argv0, want := range map[string]string{
		"gridjob":                           "gridjob",
		onPath:                              "gridjob",
		"./bin/gridjob":                     "./bin/gridjob",
		"/opt/my tools/gridjob":             "'/opt/my tools/gridjob'",
		"/tmp/go-build123/b001/exe/gridjob": "go run ./cmd/gridjob",
		"/cache/ab/" + strings.Repeat("ab", 32) + "-d/gridjob": "go run ./cmd/gridjob",
	} {
		if got := spellProgram(argv0); got != want {
			t.Errorf("spellProgram(%q) = %q, want %q", argv0, got, want)
		}
	}
}
