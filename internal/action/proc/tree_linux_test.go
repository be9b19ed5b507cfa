package proc

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
)

func TestCancelEndsOneWholeTree(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	var attempts [2]*agent.Attempt
	var trees [2][]process
	var cancels [2]context.CancelCauseFunc
	var waits [2]func() ending
	for i := range attempts {
		ctx, cancel := context.WithCancelCause(t.Context())
		attempts[i], cancels[i] = script(t, stubborn+"wait"), cancel
		waits[i] = begin(ctx, t, r, attempts[i])
	}
	for i, a := range attempts {
		trees[i] = waitForPids(t, a.Action.Dir, stubbornCount)
	}
	must(t, do(t, r, script(t, "true")).err)

	why := errors.New("cancelled by a user")
	for i, a := range attempts {
		wantAlive(t, trees[i], stubbornCount)
		began := time.Now()
		cancels[i](why)
		end := waits[i]()
		wantAlive(t, trees[i], 0)
		if took := time.Since(began); took < a.KillGrace {
			t.Errorf("the tree was killed after %v, inside its grace", took)
		}
		if !errors.Is(end.err, why) || *end.ExitCode != 128+int32(syscall.SIGTERM) {
			t.Errorf("got the error %v and exit code %d", end.err, *end.ExitCode)
		}
	}
}

func TestCancelLetsEveryProcessCleanUp(t *testing.T) {
	t.Parallel()
	a := script(t, `
(setsid sh -c 'trap "sleep 0.1 && echo daemon; exit" TERM; echo $$ >> pids; kill -STOP $$; sleep 60' &)
trap 'echo main; echo clean=yes >> "$GRIDJOB_OUTPUT"; exit 0' TERM
sh -c 'echo $$ >> pids; exec sleep 60' & wait`)
	a.KillGrace = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	wait := begin(ctx, t, newRunner(t), a)
	tree := waitForPids(t, a.Action.Dir, 2)
	waitFor(t, "the daemon to stop itself", func() bool {
		first, _ := os.ReadFile(procPath(tree[0].pid, "stat"))
		second, _ := os.ReadFile(procPath(tree[1].pid, "stat"))
		return strings.Contains(string(first)+string(second), ") T ")
	})
	cancel()
	end := wait()
	if log := logOf(a); !strings.Contains(log, "main\n") || !strings.Contains(log, "daemon\n") {
		t.Errorf("want both traps to have finished, got the log %q", log)
	}
	if !errors.Is(end.err, context.Canceled) || string(end.Outputs) != `{"clean":"yes"}` {
		t.Errorf("got the error %v and outputs %s", end.err, end.Outputs)
	}
}

func TestCancelCatchesAProcessThatKeepsMoving(t *testing.T) {
	t.Parallel()
	// Each process starts the next in a new session and exits, while "alive" exists.
	a := script(t, `
echo 'trap "" TERM; [ -e alive ] || exit; echo hop; setsid sh hop &' > hop
touch alive; exec 9< alive; flock 9
sh hop; sleep 60`)
	ctx, cancel := context.WithCancel(t.Context())
	wait := begin(ctx, t, newRunner(t), a)
	waitFor(t, "some hops", func() bool { return strings.Count(logOf(a), "hop") > 5 })
	cancel()
	wait()
	if !canLock(t, a.Action.Dir+"/alive") {
		t.Error("a process of the tree still holds its lock")
	}
}

func TestLeftoversAreEnded(t *testing.T) {
	t.Parallel()
	a := script(t, stubborn+awaitGo+"echo done")
	wait := begin(t.Context(), t, newRunner(t), a)
	tree := waitForPids(t, a.Action.Dir, stubbornCount)
	proceed(t, a.Action.Dir)
	must(t, wait().err)
	wantAlive(t, tree, 0)
	if got := logOf(a); got != "done\n" {
		t.Errorf("got the log %q", got)
	}
}

func TestFiltersFinishTheirOutput(t *testing.T) {
	t.Parallel()
	// The filter is slow, and sees the end of its input only once sleep is ended.
	a := script(t, "exec > >(sleep 0.5; sort); sleep 60 & echo b; echo a")
	must(t, do(t, newRunner(t), a).err)
	if got := logOf(a); got != "a\nb\n" {
		t.Errorf("got the log %q", got)
	}
}

func TestPipeHeldOutsideTheTree(t *testing.T) {
	t.Parallel()
	a := script(t, "echo $$ > pids"+awaitGo+"echo done")
	wait := begin(t.Context(), t, newRunner(t), a)
	held, err := os.OpenFile(procPath(waitForPids(t, a.Action.Dir, 1)[0].pid, "fd/2"), os.O_WRONLY, 0)
	must(t, err)
	defer held.Close()
	proceed(t, a.Action.Dir)
	if end := wait(); end.err != nil || logOf(a) != "done\n" {
		t.Errorf("got the error %v and log %q", end.err, logOf(a))
	}
}

func TestUnmarkedDaemonGoesWithItsLastPossibleOwner(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	bystander := script(t, "echo $$ > pids"+awaitGo)
	waitBystander := begin(t.Context(), t, r, bystander)
	waitForPids(t, bystander.Action.Dir, 1)
	owner := script(t, `ulimit -x unlimited; (setsid sh -c 'echo $$ > pids; exec sleep 60' &)`+awaitGo)
	waitOwner := begin(t.Context(), t, r, owner)
	daemon := waitForPids(t, owner.Action.Dir, 1)

	proceed(t, bystander.Action.Dir)
	must(t, waitBystander().err)
	wantAlive(t, daemon, 1)
	proceed(t, owner.Action.Dir)
	must(t, waitOwner().err)
	wantAlive(t, daemon, 0)
}

func TestLeaseLastsWhileItIsRenewed(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	a, other := script(t, stubborn+"wait"), script(t, awaitGo)
	a.Lease = time.Second
	r.Renew(agent.Now())
	wait, waitOther := begin(t.Context(), t, r, a), begin(t.Context(), t, r, other)
	until := after(agent.Now(), a.Lease*3/2)
	var renewed agent.Uptime
	waitFor(t, "the first lease to pass", func() bool {
		renewed = agent.Now()
		r.Renew(renewed)
		r.Renew(0) // A late answer takes nothing back.
		return renewed > until
	})
	tree := waitForPids(t, a.Action.Dir, stubbornCount)

	if err := wait().err; !errors.Is(err, agent.ErrLeaseExpired) || agent.Now() < after(renewed, a.Lease) {
		t.Errorf("got the error %v, %v after the renewal", err, time.Duration(agent.Now()-renewed))
	}
	wantAlive(t, tree, 0)
	if end := do(t, r, a); !errors.Is(end.err, agent.ErrLeaseExpired) || end.ExitCode != nil {
		t.Errorf("an attempt with no lease left gave %+v", end)
	}
	proceed(t, other.Action.Dir)
	must(t, waitOther().err)
}

func TestSupervisorKilled(t *testing.T) {
	t.Parallel()
	r, a := newRunner(t), script(t, stubborn+"wait")
	wait := begin(t.Context(), t, r, a)
	tree := waitForPids(t, a.Action.Dir, stubbornCount)
	r.mu.Lock()
	must(t, r.link.process.Process.Kill())
	r.mu.Unlock()
	wantError(t, wait().err, "the process supervisor died (signal: killed)")
	wantAlive(t, tree, 0)
	must(t, do(t, r, script(t, "true")).err)
}

func TestCloseEndsTreesWithoutTheWill(t *testing.T) {
	t.Parallel()
	a := script(t, stubborn+"wait")
	will := a.Action.Dir + "/will"
	r, err := Start(Config{Command: superviseCommand(), Will: []byte(will)})
	must(t, err)
	wait := begin(t.Context(), t, r, a)
	tree := waitForPids(t, a.Action.Dir, stubbornCount)
	must(t, r.Close())
	wantAlive(t, tree, 0)
	wantError(t, wait().err, "the worker shut down")
	wantError(t, do(t, r, a).err, "the worker shut down")
	if exists(will) {
		t.Error("the will was executed")
	}
}

func TestSuperviseByHand(t *testing.T) {
	wantError(t, Supervise(nil), "started by a worker")
}
