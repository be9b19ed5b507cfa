package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/gridjob/gridjob/internal/job"
	"github.com/gridjob/gridjob/internal/suggest"
)

// The bounds on one evaluation, in CEL's units. They leave room to pass over
// the largest params a few times.
const (
	costLimit   = 1_000_000
	memoryLimit = 2_000_000
)

// program is one compiled expression.
type program struct {
	// variable is set, and cel is not, when the expression only names a
	// variable. Most do, and they cost no CEL environment.
	variable string
	cel      cel.Program
	// makesJSON is set when the expression is a call of toJSON.
	makesJSON bool
}

func (p *program) eval(vars *variables) (ref.Val, error) {
	if p.cel == nil {
		return vars.lookup(p.variable), nil
	}
	value, _, err := p.cel.Eval(vars)
	return value, err
}

// scope compiles expressions against one job's params.
type scope struct {
	params job.Params
	// env and declared are made on first use.
	env      *cel.Env
	declared string
}

var loneVariable = regexp.MustCompile(`^(params|run)\.([A-Za-z_]\w*)$`)

func (s *scope) compile(source string) (program, error) {
	if m := loneVariable.FindStringSubmatch(source); m != nil {
		return program{variable: source}, s.checkMember(m[1], m[2])
	}
	key := s.signature() + source
	if p, ok := recent.get(key); ok {
		return p, nil
	}
	p, err := s.compileCEL(source)
	if err == nil {
		recent.put(key, p)
	}
	return p, err
}

// signature is equal for scopes in which every expression means the same.
func (s *scope) signature() string {
	if s.declared == "" {
		var b strings.Builder
		for _, name := range s.params.Names() {
			fmt.Fprintf(&b, "%q %s,", name, s.params[name].Type)
		}
		s.declared = b.String() + "\n"
	}
	return s.declared
}

func (s *scope) compileCEL(source string) (program, error) {
	env, err := s.environment()
	if err != nil {
		return program{}, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return program{}, s.firstIssue(issues)
	}
	root := tree.NativeRep().Expr()
	if err := s.checkMembers(root); err != nil {
		return program{}, err
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return program{}, s.firstIssue(issues)
	}
	if kind := tree.OutputType().Kind(); kind == types.BytesKind || kind == types.TypeKind {
		return program{}, fmt.Errorf("a value of type %s cannot be written as text", tree.OutputType())
	}
	compiled, err := env.Program(tree, cel.CostLimit(costLimit), cel.MemoryLimit(memoryLimit))
	return program{cel: compiled, makesJSON: root.AsCall().FunctionName() == "toJSON"}, err
}

func (s *scope) environment() (*cel.Env, error) {
	if s.env != nil {
		return s.env, nil
	}
	base, err := library()
	if err != nil {
		return nil, err
	}
	var declared []cel.EnvOption
	for name, p := range s.params {
		if typ, ok := paramTypes[p.Type]; ok {
			declared = append(declared, cel.Variable("params."+name, typ))
		}
	}
	s.env, err = base.Extend(declared...)
	return s.env, err
}

// checkMembers refuses params.x, params["x"] and run.x where there is no x.
func (s *scope) checkMembers(root ast.Expr) (err error) {
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		switch call := e.AsCall(); {
		case err != nil:
		case e.Kind() == ast.SelectKind:
			err = s.checkMember(e.AsSelect().Operand().AsIdent(), e.AsSelect().FieldName())
		case call.FunctionName() == operators.Index:
			if name, ok := call.Args()[1].AsLiteral().(types.String); ok {
				err = s.checkMember(call.Args()[0].AsIdent(), string(name))
			}
		}
	}))
	return err
}

func (s *scope) checkMember(root, name string) error {
	var known []string
	switch root {
	case "params":
		known = s.params.Names()
	case "run":
		known = slices.Sorted(maps.Keys(runVariables))
	default:
		return nil
	}
	if slices.Contains(known, name) {
		return nil
	}
	if len(known) == 0 {
		return fmt.Errorf("params has no %q: the job declares no params", name)
	}
	if i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(k, name+"-") }); i >= 0 {
		return fmt.Errorf(`params has no %q: a name with "-" is written params[%q]`, name, known[i])
	}
	return fmt.Errorf("%s has no %q%s: it has %s", root, name, suggest.Hint(name, known), strings.Join(known, ", "))
}

// firstIssue returns CEL's first complaint; the others tend to follow from it.
func (s *scope) firstIssue(issues *cel.Issues) error {
	message := issues.Errors()[0].Message
	if strings.Contains(message, "'@in_order'") {
		return errors.New("map and filter work only on a list or a map")
	}
	if name, ok := strings.CutPrefix(message, "undeclared reference to '"); ok {
		name, _, _ = strings.Cut(name, "'")
		if _, declared := s.params[name]; declared {
			return fmt.Errorf("undeclared reference to '%s' (did you mean 'params.%[1]s'?)", name)
		}
	}
	return errors.New(message)
}
