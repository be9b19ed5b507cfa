package engine_test

import (
	"fmt"
	"strings"
	"testing"
)

// Empty classes are dropped once there are over a thousand. Runs must still find
// their workers, whether their class was dropped or kept.
func TestRunsArePlacedAfterClassesAreSwept(t *testing.T) {
	s := newScript()
	s.t = t
	do := func(input string) string {
		s.out = nil
		s.do(line{t: t, verb: "turn", input: input})
		return s.output()
	}
	do("apply\n  {name: dropped, run: x}\napply\n  {name: kept, run: x, tag_filter: {a: b}}\nhello w1 slots=2")
	do("submit dropped\nsubmit kept")
	do("result r1 succeeded")
	for n := range 1100 {
		do(fmt.Sprintf("submit\n  {name: other, run: x, queue: q%d, no_worker: fail}", n))
	}
	do("disable w1\nsubmit dropped")
	if got, want := do("enable w1\ntag w1 tags=(a=b)"), "to w1: assign r2#1 r1103#1"; !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant it to end in %q", got, want)
	}
}
