package expr

import (
	"github.com/dalang/dalang/internal/data/table"
)

const (
	opAnyTrue   = "any true"
	opFirstTrue = "first true"
)

// A search compares each element with a value, by the kernel of that comparison, and then looks at the list of results.
func listSearches() []Function {
	sets := func(wantsAll bool) Signature {
		kernel := func(call *Expr) Kernel { return compareSets(call.Args[0].Type.Element(), wantsAll) }
		return Signature{Params: twoLists, Result: returns(boolean), Kernel: kernel, SQL: nowhere, unify: unifyAsSets}
	}
	return []Function{
		{
			Name: "array_position", Aliases: []string{"list_position"}, Usage: "array_position(list, x)",
			Doc: "Where x first is, counted from 1, or else NULL. It finds a NULL too.",
			Bind: standingFor(2, func(args []*Expr) (*Expr, error) {
				return search(opFirstTrue, OpSame, args[1], args[0])
			}),
		},
		{
			Name: "list_contains", Aliases: []string{"array_contains", "list_has"}, Usage: "list_contains(list, x)",
			Doc:  "Whether an element equals x. Unlike `x = ANY (list)`, it passes over those that are NULL.",
			Bind: standingFor(2, bindListContains),
		},
		{
			Name: "@>", Aliases: []string{"list_has_all", "jsonb_contains"}, Visibility: Operator, Usage: "a @> b",
			Doc:        "Whether a list has each element of another, or JSON all that other JSON has. So is `b <@ a`.",
			Comparison: Matching,
			Signatures: []Signature{kernelOnly(boolean, totalBinary(containsJSON), table.JSON, table.JSON), sets(true)},
			Bind:       bindContains,
		},
		{
			Name: "&&", Aliases: []string{"list_has_any"}, Visibility: Operator, Usage: "a && b",
			Doc:        "Whether two lists have an element in common.",
			Comparison: Matching,
			Signatures: []Signature{sets(false)},
		},
		{
			Name: opAnyTrue, Visibility: Internal,
			Doc:        "The OR of a list of conditions.",
			Signatures: []Signature{kernelOnly(boolean, anyTrue, table.List)},
		},
		{
			Name: opFirstTrue, Visibility: Internal,
			Doc:        "The position of the first condition of a list that is true.",
			Signatures: []Signature{kernelOnly(integer, firstTrue, table.List)},
		},
	}
}

func bindContains(s Site) (*Expr, error) {
	// The empty list and the empty object are both written {}.
	if len(s.Args) == 2 && (s.Args[0].Type.Kind == table.List || s.Args[1].Type.Kind == table.List) {
		args, err := unifyAsSets(s.Args)
		if err != nil {
			return nil, err
		}
		return s.Function.Resolve(args...)
	}
	return s.Function.Resolve(s.Args...)
}

func unifyAsSets(args []*Expr) ([]*Expr, error) {
	args, _, err := Unify(mapped(args, innermost)...)
	return args, err
}

// AnyOf is value op ANY (list).
func AnyOf(op string, value, list *Expr) (*Expr, error) {
	if list.Untyped && !value.Untyped {
		var err error
		list, err = Cast(list, table.ListOf(widest(value.Type)))
		if err != nil {
			return nil, err
		}
	}
	if value.Type.Kind != table.List {
		list = innermost(list)
	}
	// Constants are looked up at once, and an engine or a file's statistics can test them too.
	if items, isConstant := list.Value.([]any); isConstant && op == "=" {
		return In(value, mapped(items, func(item any) *Expr { return Typed(item, list.Type.Element()) })...)
	}
	return search(opAnyTrue, op, value, list)
}

// widest is the type in which a constant is read that is to be compared with values of another.
func widest(t table.Type) table.Type {
	switch t.Kind {
	case table.Int:
		return integer
	case table.Numeric:
		return table.NumericOf(table.MaxPrecision, max(t.Scale, table.AnyNumeric.Scale))
	}
	return t
}

func search(summary, op string, value, list *Expr) (*Expr, error) {
	results, err := transform("a search", list, []*Expr{value}, func(values []*Expr) (*Expr, error) {
		return Compare(op, values[1], values[0])
	})
	if err != nil {
		return nil, err
	}
	return Call(summary, results)
}

func bindListContains(args []*Expr) (*Expr, error) {
	found, err := search(opAnyTrue, OpSame, args[1], args[0])
	if err != nil {
		return nil, err
	}
	return Case([]*Expr{IsNull(args[1])}, []*Expr{Constant(nil), found})
}

func anyTrue(a *table.Arena, args []table.Vector) (table.Vector, error) {
	lists := args[0].Lists()
	values, nulls := lists.Elements.As[bool](), lists.Elements.Nulls
	return partial(a, args, func(row int) (bool, bool, error) {
		span := lists.Spans[row]
		isTrue := table.AnyTrue(values[span.From:span.To])
		return isTrue, isTrue || nulls == nil || !table.AnyTrue(nulls[span.From:span.To]), nil
	})
}

func firstTrue(a *table.Arena, args []table.Vector) (table.Vector, error) {
	lists := args[0].Lists()
	values := lists.Elements.As[bool]()
	return partial(a, args, func(row int) (int64, bool, error) {
		for i, isTrue := range values[lists.Spans[row].From:lists.Spans[row].To] {
			if isTrue {
				return int64(i + 1), true, nil
			}
		}
		return 0, false, nil
	})
}

// compareSets tests whether the first list has all the elements of the second, or else any. NULL equals nothing.
func compareSets(element table.Type, wantsAll bool) Kernel {
	var ownKeys, wantedKeys table.Keys
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		own, wanted := args[0].Lists(), args[1].Lists()
		ofOwn, ofWanted := elementKeys(&ownKeys, own, element), elementKeys(&wantedKeys, wanted, element)
		return rowwise(a, args, func(row int) (bool, error) {
			has := isAmong(ofOwn[own.Spans[row].From:own.Spans[row].To])
			for i := wanted.Spans[row].From; i < wanted.Spans[row].To; i++ {
				isFound := !wanted.Elements.IsNull(int(i)) && has(ofWanted[i])
				if isFound != wantsAll {
					return isFound, nil
				}
			}
			return wantsAll, nil
		})
	}
}
