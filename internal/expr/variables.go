package expr

import (
	"cmp"
	"maps"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/run"
)

// runVariables are the fields of `run`.
var runVariables = map[string]struct {
	typ *cel.Type
	get func(*Plan, *run.Run) ref.Val
}{
	"id":             {cel.StringType, func(_ *Plan, r *run.Run) ref.Val { return types.String(r.ID.String()) }},
	"root_id":        {cel.StringType, func(_ *Plan, r *run.Run) ref.Val { return types.String(cmp.Or(r.Flowing().Root, r.ID).String()) }},
	"job":            {cel.StringType, func(_ *Plan, r *run.Run) ref.Val { return types.String(r.Job.Name) }},
	"namespace":      {cel.StringType, func(_ *Plan, r *run.Run) ref.Val { return types.String(r.Job.Namespace) }},
	"scheduled_at":   {cel.TimestampType, func(_ *Plan, r *run.Run) ref.Val { return types.Timestamp{Time: r.ScheduledAt.UTC()} }},
	"scheduled_date": {cel.StringType, func(p *Plan, r *run.Run) ref.Val { return types.String(p.ScheduledDate(r)) }},
}

var (
	objectType = cel.MapType(cel.StringType, cel.DynType)
	paramTypes = map[job.ParamType]*cel.Type{
		job.TypeString:  cel.StringType,
		job.TypeInteger: cel.IntType,
		job.TypeNumber:  cel.DoubleType,
		job.TypeBoolean: cel.BoolType,
		job.TypeArray:   cel.ListType(cel.DynType),
		job.TypeObject:  objectType,
	}
	wholeVariables = map[string]*cel.Type{paramsRoot: objectType, eventRoot: objectType, itemRoot: cel.DynType, indexRoot: cel.IntType}
)

// To CEL, steps.NAME.PART is rewritten as VIEW.NAME, where the view is a map
// that holds one part of every step. That gives each part its type without a
// declaration for each step, which would make a large job slow to compile.
const (
	stateView   = "@state"
	outputsView = "@outputs"
	listsView   = "@lists"
)

// stepViews gives the type of the values in each view.
var stepViews = map[string]*cel.Type{stateView: cel.StringType, outputsView: objectType, listsView: cel.ListType(objectType)}

func (r reference) view() string {
	switch {
	case r.part == statePart:
		return stateView
	case r.isList:
		return listsView
	}
	return outputsView
}

// declarations returns the variables of every job, which are all but its params.
func declarations() []cel.EnvOption {
	declared := []cel.EnvOption{cel.Variable(shardRoot+".index", cel.IntType), cel.Variable(shardRoot+".count", cel.IntType)}
	for name, typ := range wholeVariables {
		declared = append(declared, cel.Variable(name, typ))
	}
	for name, variable := range runVariables {
		declared = append(declared, cel.Variable(runRoot+"."+name, variable.typ))
	}
	for name, typ := range stepViews {
		declared = append(declared, cel.Variable(name, cel.MapType(cel.StringType, typ)))
	}
	return declared
}

// activation gives a program the values of a scope. It is a cel.Activation.
type activation struct {
	scope   *Scope
	program *program
}

// Parent implements cel.Activation.
func (a *activation) Parent() cel.Activation { return nil }

// ResolveName implements cel.Activation.
func (a *activation) ResolveName(name string) (any, bool) {
	if stepViews[name] != nil {
		view := map[string]ref.Val{}
		for _, r := range a.program.references {
			if r.root == stepsRoot && r.view() == name {
				view[r.name] = a.scope.lookup(r)
			}
		}
		return objectOf(view), true
	}
	root, member, _ := strings.Cut(name, ".")
	if _, known := namesAfter[root]; !known {
		return nil, false
	}
	return a.scope.lookup(reference{root: root, name: member}), true
}

// lookup returns the value of a variable, which may be an error.
func (s *Scope) lookup(r reference) ref.Val {
	switch r.root {
	case paramsRoot:
		return s.param(r.name)
	case runRoot:
		return runVariables[r.name].get(s.Plan, s.Run)
	case stepsRoot:
		return s.Steps[r.name].lookup(r)
	case eventRoot:
		return s.Event.or(emptyObject)
	case itemRoot:
		return s.Item.or(types.Int(s.Index))
	}
	if r.name == "count" {
		return types.Int(s.Count)
	}
	return types.Int(s.Index)
}

func (step StepResult) lookup(r reference) ref.Val {
	switch {
	case r.part == statePart:
		return types.String(step.State.String())
	case step.Err != nil:
		return types.WrapErr(step.Err)
	case r.isList:
		return step.Outputs.or(emptyList)
	}
	return step.Outputs.or(emptyObject)
}

// param returns the value of a param, or all of them for an empty name.
func (s *Scope) param(name string) ref.Val {
	decoded := s.Params.or(emptyObject)
	params, isObject := decoded.Value().(map[string]ref.Val)
	if !isObject {
		return types.ValOrErr(decoded, "the run's params are not an object")
	}
	typed := func(name string) ref.Val {
		if s.Plan.Params[name].Type == job.TypeNumber {
			return params[name].ConvertToType(types.DoubleType)
		}
		return params[name]
	}
	if name == "" {
		all := maps.Clone(params)
		for name := range all {
			all[name] = typed(name)
		}
		return objectOf(all)
	}
	if params[name] == nil {
		return types.NewErr("the run has no param %q", name)
	}
	return typed(name)
}
