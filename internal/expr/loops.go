package expr

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/parser"
)

// The functions that map and filter expand to.
const (
	inOrder      = "@in_order"
	startList    = "@start_list"
	appendToList = "@append_to_list"
	finishList   = "@finish_list"
)

// loops replaces CEL's map and filter. These visit a map's keys in order, where
// CEL leaves the order open, which would give each attempt another value. They
// also gather their result in a collector, to take linear time.
func loops() []cel.EnvOption {
	item := cel.TypeParamType("T")
	list := cel.ListType(item)
	return []cel.EnvOption{
		cel.Function(inOrder,
			cel.Overload("in_order_list", []*cel.Type{list}, list, cel.UnaryBinding(func(list ref.Val) ref.Val { return list })),
			cel.Overload("in_order_map", []*cel.Type{cel.MapType(item, cel.TypeParamType("V"))}, list,
				cel.UnaryBinding(func(m ref.Val) ref.Val { return listOf(sortedKeys(m.(traits.Mapper))) }))),
		// To the type checker a collector is a list. Singleton bindings do not check that again.
		cel.Function(startList, cel.Overload("start_list", []*cel.Type{list}, list),
			cel.SingletonUnaryBinding(func(ref.Val) ref.Val { return &collector{size: 1} })),
		cel.Function(appendToList, cel.Overload("append_to_list", []*cel.Type{list, item}, list),
			cel.SingletonBinaryBinding(func(to, item ref.Val) ref.Val {
				c := to.(*collector)
				c.items = append(c.items, item)
				return c
			})),
		cel.Function(finishList, cel.Overload("finish_list", []*cel.Type{list}, list),
			cel.SingletonUnaryBinding(func(c ref.Val) ref.Val { return listOf(c.(*collector).items) })),
		cel.Macros(
			cel.ReceiverMacro("map", 2, func(h parser.ExprHelper, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
				return expandLoop(h, target, args[0], nil, args[1])
			}),
			cel.ReceiverMacro("map", 3, func(h parser.ExprHelper, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
				return expandLoop(h, target, args[0], args[1], args[2])
			}),
			cel.ReceiverMacro("filter", 2, func(h parser.ExprHelper, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
				return expandLoop(h, target, args[0], args[1], args[0])
			}),
		),
	}
}

// expandLoop returns a loop over target that gathers each result for which keep, unless it is nil, holds.
func expandLoop(h parser.ExprHelper, target, variable, keep, result ast.Expr) (ast.Expr, *common.Error) {
	if variable.Kind() != ast.IdentKind {
		return nil, h.NewError(variable.ID(), "the first argument of map or filter must be a name, as in map(x, x + 1)")
	}
	step := h.NewCall(appendToList, h.NewAccuIdent(), result)
	if keep != nil {
		step = h.NewCall(operators.Conditional, keep, step, h.NewAccuIdent())
	}
	return h.NewComprehension(h.NewCall(inOrder, target), variable.AsIdent(), h.AccuIdentName(),
		h.NewCall(startList, h.NewList()), h.NewLiteral(types.True), step, h.NewCall(finishList, h.NewAccuIdent())), nil
}

// collector is a list in the making, which no expression can see. The memory
// limit measures it after every item, and CEL's own starts afresh each time.
type collector struct {
	items []ref.Val
	// size is that of the first measured items.
	size     uint64
	measured int
}

var collectorType = types.NewOpaqueType("collector")

// AggregateSize implements types.AggregateSizeVisitor.
func (c *collector) AggregateSize(sizer types.AggregateSizer) uint32 {
	for ; c.measured < len(c.items); c.measured++ {
		c.size += uint64(sizer.AggregateSize(c.items[c.measured]))
	}
	return uint32(min(c.size, math.MaxUint32))
}

// The rest implement ref.Val.

func (c *collector) Type() ref.Type                 { return collectorType }
func (c *collector) Value() any                     { return c.items }
func (c *collector) Equal(other ref.Val) ref.Val    { return types.Bool(other == c) }
func (c *collector) ConvertToType(ref.Type) ref.Val { return types.NoSuchOverloadErr() }
func (c *collector) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.ErrUnsupported
}

func sortedKeys(m traits.Mapper) []ref.Val {
	var keys []ref.Val
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return keys
}
