package proc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gridjob/gridjob/internal/run"
)

func TestFlowVariables(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	const all = `echo "$GRIDJOB_ROOT_RUN_ID|${GRIDJOB_STEP--}|${GRIDJOB_ITEM--}|${GRIDJOB_ITEM_INDEX--}|` +
		`${GRIDJOB_SHARD_INDEX--}/${GRIDJOB_SHARD_COUNT--}|${GRIDJOB_EVENT--}"`
	big := fmt.Sprintf("%q", strings.Repeat("x", 200_000))
	item := func(text string) *run.Place {
		return &run.Place{Root: 7, Path: "convert[3]", Item: []byte(text), Index: 3, Count: 5}
	}
	for name, c := range map[string]struct {
		place                *run.Place
		event, run, log, err string
	}{
		"a triggered run":    {event: `{"a":1}`, run: all, log: `42|-|-|-|-/-|{"a":1}`},
		"a step":             {place: &run.Place{Root: 7, Path: "list"}, run: all, log: "7|list|-|-|-/-|-"},
		"a shard":            {place: item(""), run: all, log: "7|convert[3]|-|3|3/5|-"},
		"a string":           {place: item(`"a \"b\""`), run: all, log: `7|convert[3]|a "b"|3|3/5|-`},
		"a list":             {place: item(`["a",1]`), run: all, log: `7|convert[3]|["a",1]|3|3/5|-`},
		"large values":       {place: item(big), event: big, run: `cat "$GRIDJOB_ITEM_FILE" "$GRIDJOB_EVENT_FILE" | wc -c`, log: "400000"},
		"a large item, read": {place: item(big), run: all, err: "read it from the file $GRIDJOB_ITEM_FILE"},
	} {
		t.Run(name, func(t *testing.T) {
			a := script(t, c.run)
			a.Place, a.Event = c.place, []byte(c.event)
			wantError(t, do(t, r, a).err, c.err)
			if got := strings.TrimSpace(logOf(a)); got != c.log {
				t.Errorf("got the log %q, want %q", got, c.log)
			}
		})
	}
}
