package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gridjob/gridjob"
	"github.com/gridjob/gridjob/internal/gen/pb"
)

// awaitChild is reaches for a step or an item that may not have begun, and returns its own id.
func (s *site) awaitChild(address runID, state gridjob.State, reason ...string) runID {
	s.t.Helper()
	s.await(fmt.Sprintf("%s to begin", address), func() bool {
		_, err := s.api.Runs.GetRun(s.t.Context(), &pb.RunRequest{Namespace: namespace, Id: string(address)})
		return err == nil
	})
	return idOf(s.reaches(address, state, reason...))
}

func TestGraphOutlastsAServerCrash(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	s.apply("name: graph", "steps:",
		`  first: {run: 'echo first >> ran; echo n=7 >> "$GRIDJOB_OUTPUT"'}`,
		"  inner:", "    needs: first", "    steps:",
		fmt.Sprintf("      middle: {run: %q}", "echo middle >> ran"+gated),
		"      next: {needs: middle, run: echo next >> ran}",
		`  last: {needs: inner, env: {N: "${{ steps.first.outputs.n }}"}, run: echo last $N >> ran}`)
	id := s.submit("graph")
	middle := s.awaitChild(id+"/inner/middle", gridjob.Running)
	s.awaitStart(middle, 1)
	s.restart()
	s.openGate(middle, 1)
	s.reaches(id, gridjob.Succeeded)
	equal(t, "what ran", s.read("ran"), "first\nmiddle\nnext\nlast 7\n")
}

func TestFanOutOutlastsServerCrashes(t *testing.T) {
	t.Parallel()
	const items = 40
	s := newSite(t, "--no-worker")
	s.startWorker("box")
	script := `echo $GRIDJOB_SHARD_INDEX >> ran; echo i=$GRIDJOB_SHARD_INDEX >> "$GRIDJOB_OUTPUT"
if [ $((GRIDJOB_SHARD_INDEX % 20)) = 10 ]; then` + awaitGate + "fi"
	s.apply("name: wide", "steps:",
		fmt.Sprintf("  each: {shards: %d, max_parallel: 3, run: %q}", items, script),
		`outputs: {all: '${{ steps.each.outputs.map(o, o.i).join(" ") }}'}`)
	id := s.submit("wide")
	for _, item := range []runID{"/each[10]", "/each[30]"} {
		held := s.awaitChild(id+item, gridjob.Running)
		s.restart()
		s.openGate(held, 1)
	}
	r := s.reaches(id, gridjob.Succeeded)
	var want []string
	for i := range items {
		want = append(want, fmt.Sprint(i))
	}
	equal(t, "the outputs", r.GetOutputs().GetStructValue().GetFields()["all"].GetStringValue(), strings.Join(want, " "))
	slices.Sort(want)
	equal(t, "what ran", fmt.Sprint(slices.Sorted(strings.FieldsSeq(s.read("ran")))), fmt.Sprint(want))
}

func TestRESTOperatesAWorkflow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("name: flow", "steps:",
		"  go: {wait: {signal: go}}",
		"  review: {needs: go, wait: {approval: true}}",
		"  each: {needs: review, for_each: [0, 1], run: echo item $GRIDJOB_ITEM; exit $GRIDJOB_ITEM}")
	id := s.submit("flow")
	run := runsPath + "/" + string(id)
	item := run + url.PathEscape("/each[1]")

	s.fails(s.get(item), http.StatusNotFound, "has not begun")
	decode[restRun](s, s.post(run+":signal", `{"name": "go", "payload": {"n": 1}}`))
	s.awaitChild(id+"/review", gridjob.Deferred)
	s.says(s.get(run+"/why").body, "gridjob approve "+string(id)+"/review")
	s.fails(s.post(run+":decide", `{"decision": "maybe"}`), http.StatusBadRequest, "approve or reject")
	decode[restRun](s, s.post(run+":decide", `{"decision": "approve"}`))
	equal(t, "the item", decode[restRun](s, s.get(item+"/wait")).State, "failed")
	s.reaches(id, gridjob.Failed)
	equal(t, "its log", s.get(item+"/logs").body, "item 1\n")
	equal(t, "steps", len(decode[struct{ Runs []struct{ Path string } }](s, s.get(runsPath+"?parent="+string(id))).Runs), 3)

	type tree struct {
		Name     string
		Omitted  int
		Children []tree
	}
	equal(t, "the tree", fmt.Sprint(decode[tree](s, s.get(run+"/tree?items=1"))), "{flow 0 [{go 0 []} {review 0 []} {each 1 [{[1] 0 []}]}]}")

	equal(t, "the marked item", decode[restRun](s, s.post(item+":mark", `{"state": "skipped"}`)).State, "skipped")
	again := decode[restRun](s, s.post(run+":retry", `{"request_id": "once"}`))
	equal(t, "the run of a repeated retry", decode[restRun](s, s.post(run+":retry", `{"request_id": "once"}`)).ID, again.ID)
	s.reaches(again.ID, gridjob.Succeeded)
}

func TestRESTBackfillsByACalendar(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("{kind: calendar, name: open, exclude: [2020-01-02]}", "---",
		`{name: daily, schedule: {cron: "@daily", calendar: open}, run: echo $GRIDJOB_SCHEDULED_DATE >> ran}`)
	backfill := decode[struct{ Run restRun }](s, s.post(jobsPath+"/daily:backfill", `{"from": "2020-01-01", "to": "2020-01-04"}`))
	s.reaches(backfill.Run.ID, gridjob.Succeeded)
	s.says(s.read("ran"), "2020-01-01\n", "2020-01-03\n")
	equal(t, "a run on the closed day", strings.Contains(s.read("ran"), "2020-01-02"), false)

	const calendars = "/v1/namespaces/default/calendars"
	s.says(s.get(calendars).body, `"daily"`)
	s.fails(s.send(s.request(http.MethodDelete, calendars+"/open", nil)), http.StatusBadRequest, "used by daily")
	s.fails(s.get(calendars+"/opem"), http.StatusNotFound, `did you mean "open"`)
}
