package proc

import (
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/gridjob/gridjob/internal/agent"
	"github.com/gridjob/gridjob/internal/run"
)

const (
	// lingerTime is how long what a main process left behind may go on before SIGTERM.
	lingerTime = 250 * time.Millisecond
	// drainTime is how much longer a leftover that reads a pipe gets. It is most
	// likely a filter such as tee, which will end once it has passed on its input.
	drainTime = 5 * time.Second
	// killMargin is how early, at most, SIGKILL is sent after a lease has run
	// out, so that the tree is gone, not just dying, when the grace ends.
	killMargin = 100 * time.Millisecond

	never = agent.Uptime(math.MaxInt64)
)

// tree is an attempt's main process and everything that it started.
type tree struct {
	// pid is that of the main process, and of its process group.
	pid          int
	began        agent.Uptime
	lease, grace time.Duration
	// output is the read end of the tree's pipe. Holding it open lets a process
	// print while it cleans up after the worker's death, without a SIGPIPE.
	output int
	// brief is set if the main process began as a launcher.
	brief *brief

	phase          phase
	termAt, killAt agent.Uptime
	report         report
}

// phase is how far a tree is on its way out. It only goes forward.
type phase uint8

const (
	running     phase = iota
	lingering         // the main process has exited; at termAt all but filters get SIGTERM
	stopping          // at termAt everything gets SIGTERM
	terminating       // at killAt everything gets SIGKILL
)

func newTree(m mark, cmd *command, output int, now agent.Uptime) *tree {
	return &tree{
		began: now, lease: cmd.Lease, grace: cmd.KillGrace, output: output,
		termAt: never, killAt: never, report: report{Tree: m},
	}
}

func after(t agent.Uptime, d time.Duration) agent.Uptime { return t + agent.Uptime(d) }

func (t *tree) expiry(renewed agent.Uptime) agent.Uptime { return after(renewed, t.lease) }

// exited records the end of the main process.
func (t *tree) exited(status syscall.WaitStatus, used *syscall.Rusage, now agent.Uptime) {
	t.report.Exited, t.report.Status = true, status
	t.report.Usage = run.Usage{
		PeakMemory: int64(used.Maxrss) * maxrssUnit, //nolint:unconvert // it has 32 bits on some machines
		CPUTime:    time.Duration(used.Utime.Nano() + used.Stime.Nano()),
	}
	if t.phase == running {
		t.phase, t.termAt = lingering, after(now, lingerTime)
	}
}

// stop orders SIGTERM at a time, and SIGKILL a grace later. It never puts off
// either, and never changes the outcome of a process that has already exited.
func (t *tree) stop(why cause, at agent.Uptime, grace time.Duration) {
	if t.phase == running {
		t.report.Cause = why
	}
	if t.phase < terminating {
		t.phase, t.termAt = stopping, min(t.termAt, at)
	}
	t.killAt = min(t.killAt, after(at, grace))
}

func (t *tree) checkLease(renewed, now agent.Uptime) {
	if expiry := t.expiry(renewed); now >= expiry {
		t.stop(causeLease, expiry, t.grace-min(t.grace/4, killMargin))
	}
}

func (t *tree) signalDue(now agent.Uptime) bool { return now >= min(t.termAt, t.killAt) }

func (t *tree) nextDeadline(renewed, now agent.Uptime) agent.Uptime {
	next := never
	for _, at := range [...]agent.Uptime{t.expiry(renewed), t.termAt, t.killAt} {
		if at > now {
			next = min(next, at)
		}
	}
	return next
}

// sendSignals sends what is due. SIGKILL is repeated until nothing is left.
// SIGTERM is not, since what starts after it is the job cleaning up.
func (t *tree) sendSignals(members []process, now agent.Uptime) {
	switch {
	case now >= t.killAt:
		t.signal(members, syscall.SIGKILL)
	case now >= t.termAt:
		var filters bool
		if t.phase == lingering {
			all := len(members)
			members = slices.DeleteFunc(members, process.readsPipe)
			filters = len(members) < all
		}
		t.signal(members, syscall.SIGTERM)
		t.signal(members, syscall.SIGCONT) // A stopped process cannot act on SIGTERM.
		if filters {
			t.phase, t.termAt = stopping, after(now, drainTime)
		} else {
			t.phase, t.termAt, t.killAt = terminating, never, min(t.killAt, after(now, t.grace))
		}
	}
}

// signal reaches each member once. Signalling the group also catches a child
// forked since the survey, but is safe only until the main process is reaped:
// after that the group's number may be given to another.
func (t *tree) signal(members []process, sig syscall.Signal) {
	asGroup := !t.report.Exited
	if asGroup {
		_ = syscall.Kill(-t.pid, sig)
	}
	for _, p := range members {
		if !asGroup || p.group != t.pid {
			p.signal(sig)
		}
	}
}
