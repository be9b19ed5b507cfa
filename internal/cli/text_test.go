package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestTableKeepsTextFromSteeringTheTerminal(t *testing.T) {
	var out strings.Builder
	table := newTable(&out)
	table.row("A", "B")
	table.row("\x1b[2J", "one\ntwo\tthree\rfour")
	table.row("\u009b\xff", "\u202eé")
	table.flush()
	want := "A        B\n" +
		`\x1b[2J  one two three\rfour` + "\n" +
		`\u009b` + "\uFFFD  " + `\u202eé` + "\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestOutputThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	var stderr strings.Builder
	if status := Main([]string{"gridjob", "version"}, fullDisk{}, &stderr); status != exitFailed || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("got status %d, stderr %q", status, stderr.String())
	}
}
