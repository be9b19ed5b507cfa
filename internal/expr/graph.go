package expr

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/limit"
)

// graph is a Steps node that is being compiled.
type graph struct {
	*Node
	// upstream has, for each step, a bit for each that it needs directly or
	// indirectly. It is made on first use.
	upstream []big.Int
}

// level is a position in a graph, and in the graphs around it.
type level struct {
	graph *graph
	// step is the index of the step that holds the position, or inOutputs.
	step  int
	outer *level
}

const inOutputs = -1

// graph builds the node's steps and outputs.
func (s *site) graph() (applies inheritable) {
	n, written := s.node, s.node.Action.Steps
	before := s.steps
	s.steps += len(written)
	if err := limit.Count("the job's steps", s.steps, limit.Steps); err != nil {
		if before <= limit.Steps {
			s.fault(err, "steps")
		}
		return everything
	}
	n.Steps, n.index = make([]*Node, len(written)), make(map[string]int, len(written))
	for i := range written {
		step := &written[i]
		if _, twice := n.index[step.Name]; twice {
			s.fault(errors.New("two steps have this name"), "steps", step.Name)
		}
		n.index[step.Name] = i
		n.Steps[i] = &Node{Kind: kindOf(&step.Task), Name: step.Name, When: step.Rule(), AllowFailure: step.AllowFailure}
	}
	s.link(written)

	g := &graph{Node: n}
	for i := range written {
		inner := s.place
		inner.path = slices.Concat(s.path, []string{"steps", written[i].Name})
		inner.depth, inner.level = s.depth+1, &level{g, i, s.level}
		step := s.at(inner, n.Steps[i])
		step.condition(written[i].If)
		applies |= step.task(&written[i].Task)
	}
	if n.Outputs != nil {
		s.level = &level{g, inOutputs, s.level}
		n.outputs = s.object(n.Outputs, "outputs")
		s.level = s.level.outer
	}
	for _, step := range n.Steps {
		if step.Item != nil {
			step.Item.Read = step.Read
		}
	}
	return applies
}

// link resolves the needs of the node's steps, and orders them.
func (s *site) link(written job.Steps) {
	n := s.node
	for i, step := range n.Steps {
		for k, name := range written[i].Needs {
			var err error
			at, known := n.index[name]
			switch need := n.Steps[at]; {
			case !known:
				err = s.unknownNeed(name)
			case len(need.Dependents) > 0 && need.Dependents[len(need.Dependents)-1] == i:
				err = fmt.Errorf("%s is listed twice", name)
			default:
				step.Needs, need.Dependents = append(step.Needs, at), append(need.Dependents, i)
			}
			if err != nil {
				s.fault(err, "steps", step.Name, "needs", strconv.Itoa(k))
			}
		}
	}
	var cycle []int
	if n.Order, cycle = sortGraph(len(n.Steps), func(i int) []int { return n.Steps[i].Needs }); cycle != nil {
		links := describeCycle(cycle, func(from, to int) string { return n.Steps[from].Name + " needs " + n.Steps[to].Name })
		s.fault(fmt.Errorf("the steps form a cycle: %s", links), "steps", n.Steps[cycle[0]].Name, "needs")
	}
}

func (s *site) unknownNeed(name string) error {
	for l := s.level; l != nil; l = l.outer {
		if _, outside := l.graph.index[name]; outside {
			return fmt.Errorf("%s is outside these steps: a step needs only those beside it, and waits for all that its parent needs", name)
		}
	}
	return fmt.Errorf("there is no step %.60q%s", name, s.hint(name, s.node.stepNames))
}

func (n *Node) stepNames() []string {
	names := make([]string, len(n.Steps))
	for i, step := range n.Steps {
		names[i] = step.Name
	}
	return names
}

// needs reports whether one step needs another, directly or indirectly. With a
// cycle, which has been reported, every step passes.
func (g *graph) needs(step, other int) bool {
	if g.Order == nil {
		return true
	}
	if g.upstream == nil {
		g.upstream = make([]big.Int, len(g.Steps))
		for _, i := range g.Order {
			bits := &g.upstream[i]
			for _, need := range g.Steps[i].Needs {
				bits.Or(bits, &g.upstream[need]).SetBit(bits, need, 1)
			}
		}
	}
	return g.upstream[step].Bit(other) == 1
}

// readStep finds the step that a name means here, which is the innermost, and adds it to the node's Reads.
func (s *site) readStep(name string) (*Node, error) {
	if s.level == nil {
		return nil, errors.New("steps can be read only inside steps, and by the outputs beside them")
	}
	up, own := 0, false
	if s.level.step == inOutputs {
		up = -1
	}
	for l := s.level; l != nil; l, up = l.outer, up+1 {
		i, found := l.graph.index[name]
		switch {
		case !found:
		case i == l.step:
			own = true
		case l.step != inOutputs && !l.graph.needs(l.step, i):
			return nil, fmt.Errorf("%s may not have ended by then: add it to the needs of %s", name, l.graph.Steps[l.step].Name)
		default:
			return l.graph.Steps[i], s.addRead(StepRef{name, up, i})
		}
	}
	if own {
		return nil, fmt.Errorf("%s cannot read its own result", name)
	}
	return nil, s.unknownStep(name)
}

func (s *site) addRead(ref StepRef) error {
	switch earlier, seen := s.reads[ref.Name]; {
	case !seen:
		if s.reads == nil {
			s.reads = map[string]StepRef{}
		}
		s.reads[ref.Name], s.node.Reads = ref, append(s.node.Reads, ref)
	case earlier != ref:
		return fmt.Errorf("%s is one step in the if and another in the outputs: rename one", ref.Name)
	}
	return nil
}

func (s *site) unknownStep(name string) error {
	var longer string
	hint := s.hint(name, func() (names []string) {
		for l := s.level; l != nil; l = l.outer {
			names = append(names, l.graph.stepNames()...)
		}
		longer = withDashAfter(name, names)
		return names
	})
	if longer != "" {
		return fmt.Errorf(`there is no step %q: a name with "-" is written steps[%q]`, name, longer)
	}
	return fmt.Errorf("there is no step %.60q%s", name, hint)
}

// condition compiles a step's `if`, which is bare CEL or one ${{ }}.
func (s *site) condition(text string) {
	if text == "" {
		return
	}
	h := &hole{source: strings.TrimSpace(text)}
	if t, err := split(h.source); err == nil && t.whole() != nil {
		h = t.whole()
	}
	var err error
	switch h.program, err = s.compile(h.source); {
	case err != nil && Has(h.source):
		s.fault(errors.New("must be one expression, either bare or wholly inside one ${{ }}"), "if")
	case err != nil:
		s.fault(h.blame(err), "if")
	case !h.program.mayBe(types.BoolKind):
		s.fault(h.blame(fmt.Errorf("the result is of type %s, not a boolean", h.program.typ)), "if")
	default:
		s.node.If, s.node.condition = h.source, h
	}
}
