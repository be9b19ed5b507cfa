package cli

import (
	"strconv"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/gen/pb"
)

func TestBoardFitsTheTerminalAndErasesWhatItDrew(t *testing.T) {
	t.Parallel()
	tree := &pb.RunTree{Name: "top", Run: &pb.Run{State: "running"}}
	for i := range 100 {
		tree.Children = append(tree.Children, &pb.RunTree{Name: "step" + strconv.Itoa(i), Run: &pb.Run{State: "running"}})
	}
	tree.Children[0].Run.State = "succeeded"
	tree.Children[99].Run = &pb.Run{State: "failed", Reason: "two\nlines \x1b[2J"}
	var screen strings.Builder
	b := &board{w: &screen, height: func() int { return 9 }}

	b.draw(flattenTree(tree))
	frame := screen.String()
	if strings.Count(frame, "\n") != 5 || strings.Contains(frame, "step0") || !strings.Contains(frame, `two lines \x1b[2J`) {
		t.Errorf("want a header, the top, two running steps and the failure, got:\n%s", frame)
	}
	screen.Reset()
	b.erase()
	b.erase()
	if got := screen.String(); got != "\x1b[5A\r\x1b[J" {
		t.Errorf("erasing wrote %q", got)
	}
}

func TestTextSinkKeepsInterleavedLinesWhole(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	emit := textSink(&out)
	for i, part := range [][2]string{{"a", "one\ntw"}, {"b", "other\n"}, {"a", "o\nthree"}, {"a", ""}} {
		if err := emit(part[0], &pb.LogPage{Data: []byte(part[1])}, i == 3); err != nil {
			t.Fatal(err)
		}
	}
	if want := "a | one\nb | other\na | two\na | three\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
