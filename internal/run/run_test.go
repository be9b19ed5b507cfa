package run_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
	"github.com/gridjob/gridjob/internal/run"
)

func TestParseID(t *testing.T) {
	if id, err := run.ParseID(run.ID(math.MaxInt64).String()); id != math.MaxInt64 || err != nil {
		t.Errorf("the greatest id reads back as %d, %v", id, err)
	}
	for _, text := range []string{"", "0", "-1", "1.5", "r1", "9223372036854775808"} {
		if id, err := run.ParseID(text); err == nil {
			t.Errorf("%q reads as %d, want an error", text, id)
		}
	}
}

func TestStates(t *testing.T) {
	for _, name := range run.StateNames() {
		state, err := run.ParseState(name)
		if err != nil || state.String() != name || state.Final() != slices.Contains(run.FinalStates, state) {
			t.Errorf("%s reads as %s (final: %t), %v", name, state, state.Final(), err)
		}
	}
	if _, err := run.ParseState("canceled"); err == nil || !strings.Contains(err.Error(), `did you mean "cancelled"?`) {
		t.Errorf("a misspelling gives %v, want a suggestion", err)
	}
}

func TestReasonIsBoundedAndValid(t *testing.T) {
	for _, text := range []string{"bad \xff byte", strings.Repeat("€", limit.Reason)} {
		if got := run.Reason(text); !utf8.ValidString(got) || len(got) > limit.Reason+len("\uFFFD…") {
			t.Errorf("%.20q gives %d bytes, valid: %t", text, len(got), utf8.ValidString(got))
		}
	}
	if whole := strings.Repeat("x", limit.Reason); run.Reason(whole) != whole {
		t.Error("a reason at the limit was cut")
	}
}

func TestSanitize(t *testing.T) {
	outputs := func(size int) []byte { return []byte(`{"a":"` + strings.Repeat("x", size-8) + `"}`) }
	metrics := func(n int) run.Metrics {
		m := run.Metrics{}
		for i := range n {
			m[fmt.Sprint(i)] = 1
		}
		return m
	}
	const ok = run.OutcomeSucceeded
	for name, c := range map[string]struct {
		result run.Result
		fault  string
	}{
		"at the limits":    {run.Result{Outcome: ok, Outputs: outputs(limit.Outputs), Metrics: metrics(limit.Metrics)}, ""},
		"no outcome":       {run.Result{}, "unknown outcome 0"},
		"unknown outcome":  {run.Result{Outcome: 99}, "unknown outcome 99"},
		"large outputs":    {run.Result{Outcome: ok, Outputs: outputs(limit.Outputs + 1)}, "over the limit"},
		"broken outputs":   {run.Result{Outcome: ok, Outputs: []byte(`{"a":`)}, "not a JSON object"},
		"too many metrics": {run.Result{Outcome: ok, Metrics: metrics(limit.Metrics + 1)}, "over the limit"},
		"not a number":     {run.Result{Outcome: ok, Metrics: run.Metrics{"a": math.NaN()}}, "finite value"},
		"bad metric name":  {run.Result{Outcome: ok, Metrics: run.Metrics{"\xff": 1}}, "needs a name"},
	} {
		r := c.result
		r.Sanitize()
		kept := r.Outcome == ok && r.Outputs != nil && r.Metrics != nil
		failed := r.Outcome == run.OutcomeFailed && r.Permanent && r.Outputs == nil && r.Metrics == nil && strings.Contains(r.Error, c.fault)
		if c.fault == "" && !kept || c.fault != "" && !failed {
			t.Errorf("%s: the outcome is %s with error %q, want the fault %q", name, r.Outcome, r.Error, c.fault)
		}
	}
}

func TestWorkerSpecCheck(t *testing.T) {
	good := run.WorkerSpec{Name: "w", Slots: limit.Slots, Namespaces: []string{run.AllNamespaces}}.WithDefaults()
	if err := good.Check(); err != nil {
		t.Error(err)
	}
	bad := run.WorkerSpec{Name: "a b", Exclusive: true, Queues: []string{"*"}, Namespaces: []string{""}}
	for _, fault := range []string{"worker name", "slots must be", "exclusive worker needs a tag", `queue "*"`, "namespace is empty"} {
		if err := bad.Check(); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want it to mention %q", err, fault)
		}
	}
}

// An outage that begins just before a heartbeat must still leave all of lost_after.
func TestLeaseOutlastsLostAfterByAHeartbeat(t *testing.T) {
	for _, lostAfter := range []time.Duration{limit.MinLostAfter, 30 * time.Second, limit.MaxDuration} {
		beat := run.HeartbeatFor(lostAfter)
		if beat <= 0 || beat > run.Heartbeat || run.Lease(lostAfter)-beat <= lostAfter {
			t.Errorf("lost_after %s has heartbeats every %s and a lease of %s", lostAfter, beat, run.Lease(lostAfter))
		}
	}
}

func TestKeysOfDifferentScopesDiffer(t *testing.T) {
	names := []run.KeyName{
		run.UserKey(job.Key{Namespace: "a", Name: "b"}, "k"), run.UserKey(job.Key{Namespace: "a", Name: "c"}, "k"),
		run.UserKey(job.Key{Namespace: "c", Name: "b"}, "k"), run.RequestKey("a", "k"), run.RequestKey("a", "b/k"), run.RequestKey("c", "k"),
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(names))); len(distinct) != len(names) {
		t.Errorf("some of %q are equal", names)
	}
}
