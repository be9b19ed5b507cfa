package e2e

import (
	"syscall"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/testbed"
)

// eachKindOfWorker runs a test on a separate worker, and on a server's built-in one.
// process holds the worker, and revive starts it again once it has ended.
func eachKindOfWorker(t *testing.T, test func(s *site, name string, process *testbed.Process, revive func())) {
	t.Run("separate", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, "--no-worker")
		test(s, "box", s.startWorker("box"), func() { s.startWorker("box") })
	})
	t.Run("built in", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		test(s, "builtin", s.server.Process, func() { s.check(s.server.Start(t.Context())) })
	})
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	eachKindOfWorker(t, func(s *site, name string, process *testbed.Process, revive func()) {
		s.define("task", gated+"\necho done")
		running := s.begin("task")
		s.check(process.Signal(syscall.SIGTERM))
		s.awaitWorker(name, "draining")
		waiting := s.submit("task")
		s.is(waiting, gridjob.Pending, name+" is draining")

		s.openGate(running, 1)
		s.succeeded(s.wait(process))
		equal(s.t, "starts while draining", len(s.starts(waiting)), 0)

		revive()
		s.history(s.is(running, gridjob.Succeeded), name+" succeeded")
		equal(s.t, "the log", s.log(running, 0), "done\n")
		s.awaitStart(waiting, 1)
	})
}

func TestSecondSignalKills(t *testing.T) {
	t.Parallel()
	eachKindOfWorker(t, func(s *site, name string, process *testbed.Process, revive func()) {
		s.define("once", stubborn, "kill_grace: 200ms")
		s.define("again", gated, oneRetry)
		once, again := s.submit("once"), s.begin("again")
		tree := s.awaitTree(once)
		s.check(process.Signal(syscall.SIGTERM))
		s.awaitWorker(name, "draining")

		s.check(process.Stop(s.t.Context()))
		s.areGone(tree...)
		revive()
		s.history(s.is(once, gridjob.Failed, "shut down"), name+" lost")
		s.openGate(again, 2)
		s.history(s.reaches(again, gridjob.Succeeded), name+" lost", name+" succeeded")
	})
}

func TestWorkerThatDrainsDuringAnOutageKeepsItsResult(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	worker := s.startWorker("box")
	s.define("task", gated)
	id := s.begin("task")
	s.check(s.server.Stop(t.Context()))
	s.check(worker.Signal(syscall.SIGTERM))
	s.check(worker.AwaitOutput(t.Context(), "draining"))
	s.openGate(id, 1)
	s.awaitGone(s.starts(id)...)

	s.check(s.server.Start(t.Context()))
	s.succeeded(s.wait(worker))
	s.history(s.is(id, gridjob.Succeeded), "box succeeded")
}
