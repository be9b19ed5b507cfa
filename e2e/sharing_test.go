package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
)

// keyed gives a job the one param that submitKey sets.
const keyed = "params: {key: {type: string}}"

func (s *site) submitRequest(request gridjob.Request) runID {
	s.t.Helper()
	r, err := s.sdk.Submit(s.t.Context(), request)
	s.check(err)
	return runID(r.ID)
}

func (s *site) submitKey(job, key string) runID {
	s.t.Helper()
	return s.submitRequest(gridjob.Request{Job: job, Params: map[string]string{"key": key}})
}

func (s *site) why(id runID, words ...string) {
	s.t.Helper()
	s.says(s.do("why", string(id)), words...)
}

// release lets a gated run's first attempt succeed.
func (s *site) release(id runID) {
	s.t.Helper()
	s.openGate(id, 1)
	s.reaches(id, gridjob.Succeeded)
}

func TestNamedResource(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.define("train", gated, "resources: {gpu: 1}")
	first, second, third := s.submit("train"), s.submit("train"), s.submit("train")
	s.why(first, "no worker matches resources gpu=1: builtin has no gpu", "gridjob worker --resource gpu=1")

	s.startWorker("box", "--resource", "gpu=2", "--slots", "8")
	s.awaitStart(first, 1)
	s.awaitStart(second, 1)
	s.is(third, gridjob.Pending, "gpu=1 on worker box")
	s.why(third, "its place in the queue: 1", "box has 0 of 2 gpu free", fmt.Sprintf("held by run %s of train", first), "builtin has no gpu")

	s.release(second)
	s.release(third)
	equal(t, "the worker", s.run(third).GetWorker(), "box")
}

func TestRoutingKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("one")
	s.startWorker("two")
	s.define("cached", whereAmI, keyed, "routing_key: ${{ params.key }}")
	keysOf := map[string][]string{}
	for key := range strings.SplitSeq("abcdefgh", "") {
		home := s.reaches(s.submitKey("cached", key), gridjob.Succeeded).GetWorker()
		s.ranOn(s.submitKey("cached", key), home)
		keysOf[home] = append(keysOf[home], key)
	}
	if len(keysOf) != 2 {
		t.Fatalf("the keys went to %v", keysOf)
	}

	s.do("disable", "one")
	s.ranOn(s.submitKey("cached", keysOf["one"][0]), "two")
	s.do("enable", "one")
	s.ranOn(s.submitKey("cached", keysOf["one"][0]), "one")
}

func TestNamespacesShareByWeight(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.do("namespace", "create", "heavy", "--weight", "3")
	s.restart()
	// The light namespace's backlog is older, and could fill the worker alone.
	for _, name := range []string{"light", "heavy"} {
		s.define("backlog", gated, "namespace: "+name)
		request := &pb.SubmitRunsRequest{Namespace: name}
		for range 10 {
			request.Runs = append(request.Runs, &pb.RunSpec{Job: "backlog"})
		}
		_, err := s.api.Runs.SubmitRuns(t.Context(), request)
		s.check(err)
	}
	s.startWorker("box", "--slots", "8", "--namespaces", "light,heavy", "--shared-account")
	for name, want := range map[string]int32{"light": 2, "heavy": 6} {
		n, err := s.api.Namespaces.GetNamespace(t.Context(), &pb.NamespaceRequest{Namespace: name})
		s.check(err)
		equal(t, "the slots of "+name, n.GetRunning(), want)
	}
}

func TestPreemptionSpendsNoRetry(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--slots", "1")
	s.define("batch", gated+`; [ "$GRIDJOB_ATTEMPT" = 3 ]`, "preemptible: true", "retry: {max: 1, delay: 1ms}")
	s.define("report", gated)
	batch := s.begin("batch")
	equalRank := s.submit("report")
	s.is(equalRank, gridjob.Pending, "free slot")

	urgent := s.submitRequest(gridjob.Request{Job: "report", Priority: new(int32(5))})
	s.awaitStart(urgent, 1)
	s.areGone(s.starts(batch)...)
	s.is(batch, gridjob.Pending)
	s.why(batch, "preempted by a run of priority 5", fmt.Sprintf("held by run %s of report", urgent))

	// The second attempt fails, and the one retry is still there for a third.
	s.openGate(equalRank, 1)
	s.openGate(batch, 2)
	s.openGate(batch, 3)
	s.release(urgent)
	s.history(s.reaches(batch, gridjob.Succeeded), "builtin stopped", "builtin failed", "builtin succeeded")
}

func TestReservedSlots(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box", "--slots", "2", "--reserved-slots", "1", "--reserved-priority", "5")
	s.define("task", gated)
	s.begin("task")
	s.why(s.submit("task"), "box keeps its free slots for priority 5 and above")
	s.release(runID(strings.TrimSpace(s.do("run", "task", "--detach", "--priority", "5"))))
}

func TestLimitsByKeyOutlastACrash(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	s.define("migrate", gated, keyed, `concurrency: {key: "db-${{ params.key }}", limit: 1}`)
	s.define("call", "true", keyed, `rate: {key: "api-${{ params.key }}", limit: 2, per: 1h}`)
	holder, behind := s.submitKey("migrate", "a"), s.submitKey("migrate", "a")
	s.awaitStart(holder, 1)
	s.reaches(s.submitKey("call", "a"), gridjob.Succeeded)
	s.reaches(s.submitKey("call", "a"), gridjob.Succeeded)
	excess := s.submitKey("call", "a")

	stillHeld := func(otherKey string) {
		// These are younger, so the server has passed over the held runs by the time that they end.
		s.release(s.submitKey("migrate", otherKey))
		s.reaches(s.submitKey("call", otherKey), gridjob.Succeeded)
		s.why(behind, `the concurrency key "db-a" is at its limit, with 1 of 1 going`, "gridjob cancel "+string(holder))
		s.why(excess, `the rate key "api-a" is at its limit of 2 starts in 1h`)
	}
	stillHeld("b")
	s.restart()
	stillHeld("c")

	s.release(holder)
	s.release(behind)
	equal(t, "the holder's processes", len(s.starts(holder)), 1)
}

func TestQuotasAndBackPressure(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--resource", "gpu=4")
	s.do("namespace", "set", namespace, "--quota", "gpu=1", "--max-running", "2", "--max-live", "4")
	s.define("train", gated, "resources: {gpu: 1}")
	s.define("task", gated)
	s.begin("train")
	overGPU := s.submit("train")
	s.why(overGPU, "using 1 of its quota of 1", "gridjob namespace set default --quota gpu=2")
	task := s.begin("task")
	overRunning := s.submit("task")
	s.why(overRunning, "at its quota of 2 running", "gridjob namespace set default --max-running 3")

	if _, err := s.sdk.Submit(t.Context(), gridjob.Request{Job: "task"}); !errors.Is(err, gridjob.ErrExhausted) {
		t.Errorf("a submit past max_live gave %v", err)
	}
	s.refused(s.cli("run", "task"), 1, "limit of 4 unfinished runs", "gridjob namespace set default --max-live")

	s.release(task)
	s.awaitStart(overRunning, 1)
	s.is(s.submit("task"), gridjob.Pending, "quota of 2 running")
	s.do("namespace", "set", namespace, "--quota", "gpu=2", "--max-running", "0")
	s.awaitStart(overGPU, 1)
}

func TestStartWithin(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--slots", "1")
	s.define("filler", gated)
	s.define("prompt", gated, "start_within: 100ms")
	s.begin("filler")
	id := s.submit("prompt")
	s.history(s.reaches(id, gridjob.TimedOut, "100ms", "free slot on worker builtin"))
}
