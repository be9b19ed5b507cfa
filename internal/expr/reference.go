package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/gridjob/gridjob/internal/run"
	"github.com/gridjob/gridjob/internal/suggest"
)

// The names with which a variable starts.
const (
	paramsRoot = "params"
	runRoot    = "run"
	stepsRoot  = "steps"
	shardRoot  = "shard"
	itemRoot   = "item"
	indexRoot  = "index"
	eventRoot  = "event"
)

// The parts of a step that an expression can read.
const (
	outputsPart = "outputs"
	statePart   = "state"
)

// namesAfter says how many names follow each root to make a variable.
var namesAfter = map[string]int{paramsRoot: 1, runRoot: 1, shardRoot: 1, stepsRoot: 2, itemRoot: 0, indexRoot: 0, eventRoot: 0}

// reference is an expression's use of a variable.
type reference struct {
	root string
	// name is a param's, a step's, or that of a field of run or shard. It is empty for the root as a whole.
	name string
	// part is a step's, and isList is set if that is the outputs of a fan-out.
	part   string
	isList bool
}

// referenceTo takes a variable from the start of a root and the names that
// follow it. It returns the rest, or false if the root is no variable's.
func referenceTo(root string, names []string) (r reference, rest []string, ok bool) {
	count, ok := namesAfter[root]
	count = min(count, len(names))
	r.root = root
	if count > 0 {
		r.name = names[0]
	}
	if count > 1 {
		r.part = names[1]
	}
	return r, names[count:], ok
}

// admit refuses a variable that the site cannot read. It returns the reference with isList set.
func (s *site) admit(r reference) (reference, error) {
	switch {
	case s.role == inTrigger && r.root != eventRoot:
		return r, fmt.Errorf("a trigger's params can read only event, not %s", r.root)
	case s.role == inCallback && r.root != eventRoot && r.root != paramsRoot:
		return r, fmt.Errorf("on_finish can read only params and event, which describes the run that ended, not %s", r.root)
	}
	switch r.root {
	case paramsRoot:
		if _, declared := s.job.Params[r.name]; !declared {
			return r, checkMember(r, s.job.Params.Names())
		}
	case runRoot:
		if _, known := runVariables[r.name]; !known {
			return r, checkMember(r, slices.Sorted(maps.Keys(runVariables)))
		}
	case shardRoot:
		if s.fanOut != run.Shards && s.fanOut != run.Broadcast {
			return r, errors.New("shard is set only where the nearest fan-out is shards or broadcast, and not in that fan-out's own if")
		}
		return r, checkMember(r, []string{"count", "index"})
	case itemRoot, indexRoot:
		if s.fanOut == run.Task {
			return r, fmt.Errorf("%s is set only inside a fan-out, and not in that fan-out's own if or for_each", r.root)
		}
	case eventRoot:
		if s.role == inTask && len(s.job.Triggers) == 0 {
			return r, errors.New("event is what a trigger starts a run with, and the job has no triggers (what ends a wait is in steps.NAME.outputs)")
		}
	default:
		return s.admitStep(r)
	}
	return r, nil
}

func (s *site) admitStep(r reference) (reference, error) {
	const advice = "read a step as steps.NAME.outputs or steps.NAME.state"
	if r.name == "" {
		return r, errors.New(advice + ", with its name written out")
	}
	step, err := s.readStep(r.name)
	switch {
	case err != nil:
		return r, err
	case r.part == "":
		return r, errors.New(advice)
	case r.part == outputsPart:
		step.Read, r.isList = true, step.hasListOutputs()
	case r.part != statePart:
		return r, fmt.Errorf("a step has no %q%s: %s", r.part, suggest.Hint(r.part, []string{outputsPart, statePart}), advice)
	}
	return r, nil
}

// checkMember refuses a name that its root does not have.
func checkMember(r reference, known []string) error {
	switch longer := withDashAfter(r.name, known); {
	case r.name == "" && r.root == paramsRoot, slices.Contains(known, r.name):
		return nil
	case r.name == "":
		return fmt.Errorf("%s is read one field at a time: it has %s", r.root, strings.Join(known, ", "))
	case len(known) == 0:
		return fmt.Errorf("params has no %q: the job declares no params", r.name)
	case longer != "":
		return fmt.Errorf(`params has no %q: a name with "-" is written params[%q]`, r.name, longer)
	}
	return fmt.Errorf("%s has no %q%s: it has %s", r.root, r.name, suggest.Hint(r.name, known), strings.Join(known, ", "))
}

// withDashAfter returns the known name, if any, that CEL would read as name minus something.
func withDashAfter(name string, known []string) string {
	if i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(k, name+"-") }); i >= 0 {
		return known[i]
	}
	return ""
}

// typeOf returns the type of a variable that has been admitted.
func (c *compiler) typeOf(r reference) *cel.Type {
	switch {
	case r.root == paramsRoot && r.name != "":
		if typ, ok := paramTypes[c.job.Params[r.name].Type]; ok {
			return typ
		}
		return cel.DynType
	case r.root == runRoot:
		return runVariables[r.name].typ
	case r.root == shardRoot:
		return cel.IntType
	case r.root == stepsRoot:
		return stepViews[r.view()]
	}
	return wholeVariables[r.root]
}
