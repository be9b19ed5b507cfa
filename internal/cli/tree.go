package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gridjob/gridjob/internal/gen/pb"
	"github.com/gridjob/gridjob/internal/run"
)

func isParent(r *pb.Run) bool { return r.GetProgress() != nil }

func isKind(r *pb.Run, kind run.Kind) bool { return r.GetKind() == kind.String() }

// node is one row of a tree.
type node struct {
	*pb.RunTree
	// parent is nil at the top, where path is empty.
	parent *node
	path   string
	// branch is the lines drawn before the node's name, and trunk those before its children's.
	branch, trunk string
}

// flattenTree lists a tree's nodes, each before its children.
func flattenTree(tree *pb.RunTree) []*node { return (&node{RunTree: tree}).appendTo(nil) }

func (n *node) appendTo(nodes []*node) []*node {
	nodes = append(nodes, n)
	for i, child := range n.GetChildren() {
		branch, trunk := "├─ ", "│  "
		if i == len(n.GetChildren())-1 {
			branch, trunk = "└─ ", "   "
		}
		nodes = (&node{child, n, run.JoinPath(n.path, child.GetName()), n.trunk + branch, n.trunk + trunk}).appendTo(nodes)
	}
	return nodes
}

// state also has a word for a step with no run.
func (n *node) state() string { return cmp.Or(n.GetRun().GetState(), "not begun") }

// withItem adds a fan-out's item to a name.
func withItem(name string, r *pb.Run) string {
	if r.GetItem() == nil {
		return name
	}
	const longestItem = 30
	return name + " " + shortenTo(valueText(r.GetItem()), longestItem)
}

// label names a child in front of its log. An index says little of a worker or an instant, so those are added.
func label(path string, r, parent *pb.Run) string {
	if isKind(parent, run.Broadcast) || isKind(parent, run.Backfill) {
		path = withItem(path, r)
	}
	return oneLine(path)
}

// detail is the last column of a node's row.
func (n *node) detail() string {
	r := n.GetRun()
	var parts []string
	if r == nil && len(n.GetNeeds()) > 0 {
		parts = append(parts, shorten("needs "+strings.Join(n.GetNeeds(), ", ")))
	}
	if isParent(r) && !isKind(r, run.Steps) && !isKind(r, run.Call) && r.GetStartedAt() != nil {
		parts = append(parts, progressBar(r.GetProgress()))
	}
	if n.GetOmitted() > 0 && r.GetKeptFrom() == nil {
		parts = append(parts, count(int32(len(n.GetChildren())))+" listed")
	}
	if r.GetAttempt() > 1 {
		parts = append(parts, "attempt "+itoa(r.GetAttempt()))
	}
	if reason := runReason(r); reason != "" {
		parts = append(parts, reason)
	}
	return strings.Join(parts, "; ")
}

func count(n int32) string { return humanize.Comma(int64(n)) }

func ended(p *pb.Progress) int32 { return p.GetSucceeded() + p.GetFailed() + p.GetSkipped() }

// share returns how many of some equal parts of a parent's children have ended.
func share(p *pb.Progress, parts int) int {
	if p.GetTotal() == 0 {
		return parts
	}
	return min(parts*int(ended(p))/int(p.GetTotal()), parts)
}

// progressBar gives "[####------] 4/10, 1 failed".
func progressBar(p *pb.Progress) string {
	const width = 20
	full := share(p, width)
	bar := fmt.Sprintf("[%s%s] %s/%s", strings.Repeat("#", full), strings.Repeat("-", width-full), count(ended(p)), count(p.GetTotal()))
	if p.GetFailed() > 0 {
		bar += ", " + count(p.GetFailed()) + " failed"
	}
	return bar
}

// printTree draws some nodes, of which the first is the top. START is counted from the top's.
func printTree(w io.Writer, nodes []*node) {
	t := newTable(w)
	t.row("STEP", "STATE", "START", "DURATION", "WORKER", "DETAIL")
	began := nodes[0].GetRun().GetStartedAt()
	for _, n := range nodes {
		r, start := n.GetRun(), ""
		if at := r.GetStartedAt(); at != nil && began != nil && !at.AsTime().Before(began.AsTime()) {
			start = "+" + elapsed(began, at)
		}
		t.indentedRow(n.branch, withItem(n.GetName(), r), n.state(), orDash(start), orDash(duration(r)), orDash(r.GetWorker()), orDash(n.detail()))
	}
	t.flush()
}
