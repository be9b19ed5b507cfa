package e2e

import (
	"syscall"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/testbed"
)

// A lease that is short enough to outwait, and long enough for a busy machine to keep.
const shortLease = "lost_after: 4s\nkill_grace: 200ms"

const oneRetry = "retry: {max: 1, delay: 0s}"

func TestKillingAWorkerLeavesNoProcess(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	worker := s.startWorker("first")
	// With an hour's lease, only the supervisor's word can settle these in time.
	s.define("once", stubborn, "lost_after: 1h")
	s.define("again", gated, "lost_after: 1h", oneRetry)
	once, again := s.submit("once"), s.begin("again")
	tree := s.awaitTree(once)
	s.startWorker("second")
	descendants, err := worker.PID().Descendants()
	s.check(err)

	s.check(worker.Kill())
	s.history(s.reaches(once, gridjob.Failed, "first died"), "first lost")
	s.areGone(tree...)
	s.openGate(again, 2)
	s.history(s.reaches(again, gridjob.Succeeded), "first lost", "second succeeded")
	s.awaitGone(descendants...)
	equal(t, "the killed worker's state", s.worker("first").GetState(), "offline")
}

func TestAssignmentToAWorkerThatDiesUnheardExpires(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	worker, network := s.startDistantWorker("box", "--slots", "2")
	s.define("once", recordStart, shortLease)
	s.define("again", recordStart, shortLease, oneRetry)
	network.BlackHole()
	once, again := s.submit("once"), s.submit("again")
	s.is(once, gridjob.Dispatched, "sent to worker box")
	s.check(worker.Kill())
	network.Cut()
	s.awaitWorker("box", "offline")

	// Its successor has the name, and none of the assignments.
	s.startWorker("box", "--slots", "1")
	s.history(s.reaches(again, gridjob.Succeeded), "box lost", "box succeeded")
	s.history(s.reaches(once, gridjob.Failed, "out of contact"), "box lost")
	equal(t, "starts without retries", len(s.starts(once)), 0)
	equal(t, "starts with a retry", len(s.starts(again)), 1)
	equal(t, "slots in use", s.worker("box").GetRunning(), 0)
}

// isolation is a way for a worker to lose contact and get it back.
type isolation struct {
	begin, end func(*testbed.Process, *testbed.Proxy) error
}

func onNetwork(change func(*testbed.Proxy)) func(*testbed.Process, *testbed.Proxy) error {
	return func(_ *testbed.Process, network *testbed.Proxy) error {
		change(network)
		return nil
	}
}

func bySignal(signal syscall.Signal) func(*testbed.Process, *testbed.Proxy) error {
	return func(worker *testbed.Process, _ *testbed.Proxy) error { return worker.Signal(signal) }
}

var isolations = map[string]isolation{
	"cut":        {onNetwork((*testbed.Proxy).Cut), onNetwork((*testbed.Proxy).Restore)},
	"black hole": {onNetwork((*testbed.Proxy).BlackHole), onNetwork((*testbed.Proxy).Restore)},
	"frozen":     {bySignal(syscall.SIGSTOP), bySignal(syscall.SIGCONT)},
}

func TestWorkerOutOfContactPastItsLease(t *testing.T) {
	t.Parallel()
	for name, isolation := range isolations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "--no-worker")
			worker, network := s.startDistantWorker("far")
			s.define("task", gated, shortLease, oneRetry)
			s.define("once", stubborn, shortLease)
			goesOn, endsUnheard, once := s.begin("task"), s.begin("task"), s.submit("once")
			tree := s.awaitTree(once)
			s.startWorker("near")

			s.check(isolation.begin(worker, network))
			s.openGate(endsUnheard, 1)
			s.reaches(once, gridjob.Failed, "far was out of contact")
			s.areGone(tree...)
			// A second attempt fails if it finds the first one's process alive.
			s.openGate(endsUnheard, 2)
			s.reaches(endsUnheard, gridjob.Succeeded)
			s.awaitStart(goesOn, 2)

			// The worker comes back with a stale success and a stale failure. It
			// stops only once the server has acknowledged them.
			s.check(isolation.end(worker, network))
			s.awaitWorker("far", "idle")
			s.check(worker.Stop(t.Context()))
			s.openGate(goesOn, 2)
			for _, id := range []runID{goesOn, endsUnheard} {
				r := s.reaches(id, gridjob.Succeeded)
				s.history(r, "far lost", "near succeeded")
				equal(t, "whose outputs count", r.GetOutputs().GetStructValue().GetFields()["by"].GetStringValue(), "near")
			}
			equal(t, "starts without retries", len(s.starts(once)), 1)
		})
	}
}

func TestWorkerOutOfContactWithinItsLease(t *testing.T) {
	t.Parallel()
	for name, isolation := range isolations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "--no-worker")
			worker, network := s.startDistantWorker("far")
			s.define("task", "echo before\n"+gated+"\necho after", oneRetry)
			ends, cancelled := s.begin("task"), s.begin("task")

			s.check(isolation.begin(worker, network))
			s.openGate(ends, 1)
			s.awaitGone(s.starts(ends)...)
			s.do("cancel", string(cancelled))
			assigned := s.submit("task")
			s.openGate(assigned, 1)
			if r := s.run(cancelled); gridjob.State(r.GetState()).Final() {
				t.Errorf("the run has ended, though its process has not: %v", r)
			}

			s.check(isolation.end(worker, network))
			s.history(s.reaches(cancelled, gridjob.Cancelled), "far stopped")
			s.areGone(s.starts(cancelled)...)
			for _, id := range []runID{ends, assigned} {
				s.history(s.reaches(id, gridjob.Succeeded), "far succeeded")
				equal(t, "starts", len(s.starts(id)), 1)
				equal(t, "the log", s.log(id, 0), "before\nafter\n")
			}
		})
	}
}
