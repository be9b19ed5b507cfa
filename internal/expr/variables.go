package expr

import (
	"encoding/json"
	"fmt"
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
)

// variables gives expressions the values of one run. It is a cel.Activation.
type variables struct {
	plan   *Plan
	run    *run.Run
	params map[string]json.RawMessage
	// decoded holds the params read so far, since a loop may ask for one many times.
	decoded map[string]ref.Val
}

func newVariables(p *Plan, r *run.Run) (*variables, error) {
	v := &variables{plan: p, run: r, decoded: map[string]ref.Val{}}
	if len(r.Params) > 0 {
		if err := json.Unmarshal(r.Params, &v.params); err != nil {
			return nil, fmt.Errorf("reading the run's params: %w", err)
		}
	}
	return v, nil
}

// Parent implements cel.Activation.
func (v *variables) Parent() cel.Activation { return nil }

// ResolveName implements cel.Activation.
func (v *variables) ResolveName(name string) (any, bool) {
	value := v.lookup(name)
	return value, value != nil
}

// lookup returns the value of a variable, or nil if there is no such variable.
func (v *variables) lookup(name string) ref.Val {
	root, member, dotted := strings.Cut(name, ".")
	switch {
	case root == "run":
		if variable, ok := runVariables[member]; ok {
			return variable.get(v.plan, v.run)
		}
	case root == "params" && dotted:
		return v.param(member)
	case root == "params":
		all := make(map[string]any, len(v.params))
		for name := range v.params {
			all[name] = v.param(name)
		}
		return types.NewStringInterfaceMap(types.DefaultTypeAdapter, all)
	}
	return nil
}

func (v *variables) param(name string) ref.Val {
	if value, ok := v.decoded[name]; ok {
		return value
	}
	text, ok := v.params[name]
	if !ok {
		return types.NewErr("the run has no param %q", name)
	}
	value := fromJSON(text)
	if v.plan.Params[name].Type == job.TypeNumber {
		value = value.ConvertToType(types.DoubleType)
	}
	v.decoded[name] = value
	return value
}
