package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gridjob/gridjob/internal/testbed"
)

// recordStart notes each attempt's process in a file, so that tests need not
// take the server's word for what ran. It fails if an earlier attempt still runs.
const recordStart = `
touch "$GRIDJOB_RUN_ID.starts"
for earlier in $(cat "$GRIDJOB_RUN_ID.starts"); do
	if kill -0 "$earlier" 2>/dev/null; then exit 99; fi
done
echo $$ >> "$GRIDJOB_RUN_ID.starts"
`

// awaitGate goes on once the test opens the attempt's gate.
const awaitGate = `
until [ -e "$GRIDJOB_RUN_ID.$GRIDJOB_ATTEMPT.open" ]; do sleep 0.1; done
`

// gated runs for as long as a test wants.
const gated = recordStart + awaitGate + `echo "by=$GRIDJOB_WORKER" >> "$GRIDJOB_OUTPUT"`

// stubborn never ends. Its child and grandchild ignore SIGTERM, as does an orphan.
const stubborn = recordStart + `
tree=$GRIDJOB_RUN_ID.tree
echo $$ >> "$tree"
(trap '' TERM; sleep 600 & echo $! >> "$tree")
sh -c 'trap "" TERM; sleep 600 & echo $$ $! >> "$0"; wait' "$tree" &
wait
`

// path returns where a job's relative path leads.
func (s *site) path(name string) string { return filepath.Join(s.bed.Dir, name) }

// read returns a file that jobs write, which is empty until one has.
func (s *site) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	if !errors.Is(err, os.ErrNotExist) {
		s.check(err)
	}
	return string(text)
}

func (s *site) write(name, text string) {
	s.t.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.check(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) pids(name string) []testbed.PID {
	s.t.Helper()
	var pids []testbed.PID
	for word := range strings.FieldsSeq(s.read(name)) {
		pid, err := strconv.Atoi(word)
		s.check(err)
		pids = append(pids, testbed.PID(pid))
	}
	return pids
}

// starts returns the process of each attempt that has really begun.
func (s *site) starts(id runID) []testbed.PID {
	s.t.Helper()
	return s.pids(string(id) + ".starts")
}

// awaitStart returns the process of a run's nth start.
func (s *site) awaitStart(id runID, n int) testbed.PID {
	s.t.Helper()
	s.await(fmt.Sprintf("start %d of run %s", n, id), func() bool { return len(s.starts(id)) >= n })
	return s.starts(id)[n-1]
}

// begin submits a job that records its starts, and waits for the first.
func (s *site) begin(job string) runID {
	s.t.Helper()
	id := s.submit(job)
	s.awaitStart(id, 1)
	return id
}

func (s *site) openGate(id runID, attempt int) {
	s.t.Helper()
	s.write(fmt.Sprintf("%s.%d.open", id, attempt), "")
}

// awaitTree returns every process of a stubborn run.
func (s *site) awaitTree(id runID) (tree []testbed.PID) {
	s.t.Helper()
	s.await("the process tree", func() bool {
		tree = s.pids(string(id) + ".tree")
		return len(tree) >= 4
	})
	return tree
}

func (s *site) areGone(pids ...testbed.PID) {
	s.t.Helper()
	for _, pid := range pids {
		if pid.Alive() {
			s.t.Errorf("process %d, of %v, is alive", pid, pids)
		}
	}
}

func (s *site) awaitGone(pids ...testbed.PID) {
	s.t.Helper()
	s.await(fmt.Sprintf("processes %v to end", pids), func() bool { return !slices.ContainsFunc(pids, testbed.PID.Alive) })
}
