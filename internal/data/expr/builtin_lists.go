package expr

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

const (
	opSubscript = "subscript"
	opListOf    = "list_value"
	opSlice     = "slice"
)

var (
	oneList    = kinds(table.List)
	twoLists   = kinds(table.List, table.List)
	listAndInt = kinds(table.List, table.Int)
)

func listFunctions() []Function {
	return slices.Concat(listParts(), listSearches(), listChanges(), lambdaFunctions())
}

// onLists is a signature whose result has the type, and the elements, of its first argument.
func onLists(kernel func(*Expr) Kernel, params ...table.Kind) Signature {
	return Signature{Params: params, Result: typeOfFirst, Kernel: kernel, SQL: nowhere, size: copiesArguments}
}

func elementType(args []*Expr) (table.Type, error) { return args[0].Type.Element(), nil }

func listParts() []Function {
	element := func(fromEnd bool) Signature {
		kernel := stateless(elementAt(fromEnd))
		return Signature{Params: listAndInt, Result: elementType, Kernel: kernel, SQL: nowhere, size: sharesArguments}
	}
	slice := func(fromEnd bool) []Signature {
		s := onLists(stateless(sliceLists(fromEnd)), table.List, table.Int, table.Int)
		s.size = sharesArguments
		return []Signature{s}
	}
	return []Function{
		{
			Name: opListOf, Usage: "list_value(a, ...)", Bind: func(s Site) (*Expr, error) { return ListOf(s.Args...) },
			Doc: "A list of the values, as is `ARRAY[a, ...]` or `[a, ...]`.",
			Signatures: []Signature{{
				Variadic: true, Kernel: stateless(makeLists), SQL: nowhere, size: copiesArguments,
			}},
		},
		{
			Name: opSubscript, Visibility: Operator, Usage: "x[i]", Bind: bindSubscript,
			Doc: "A list's element, counted from 1, a map's value, " +
				"a struct's field or a part of JSON. Else NULL.",
			Signatures: []Signature{element(false), mapValueSignature()},
		},
		{
			Name: "list_extract", Aliases: []string{"array_extract", "list_element"}, Usage: "list_extract(list, i)",
			Doc:        "As `list[i]`, but it also counts back from -1.",
			Signatures: []Signature{element(true)},
		},
		{
			Name: opSlice, Visibility: Operator, Usage: "list[first:last]",
			Doc:        "The elements between two positions, either of which may be left out.",
			Signatures: slice(false),
		},
		{
			Name: "list_slice", Aliases: []string{"array_slice"}, Usage: "list_slice(list, first, last)",
			Doc:        "As `list[first:last]`, but it also counts back from -1.",
			Signatures: slice(true),
		},
		{
			Name: "cardinality", Usage: "cardinality(list)", Bind: bindCardinality,
			Doc:        "The number of elements, in the innermost lists if they are nested, or of a map's entries.",
			Signatures: []Signature{listLength(table.List), listLength(table.Map)},
		},
		{
			Name: "array_length", Aliases: []string{"array_upper"}, Usage: "array_length(list [, 1])",
			Doc:  "The number of elements. With the dimension 1 it is NULL for none, as in PostgreSQL.",
			Bind: bindArrayLength,
		},
		{
			Name: "unnest", Usage: "unnest(list)", Set: &Set{},
			Doc:  "A row for each element.",
			Bind: standingFor(1, func(args []*Expr) (*Expr, error) { return asList("unnest", args[0]) }),
		},
		{
			Name: "array_to_string", Usage: "array_to_string(list, separator [, null])", Bind: bindArrayToString,
			Doc: "The elements as one text. A NULL is left out, unless a text is given for it.",
			Signatures: []Signature{{
				Params: kinds(table.List, table.Text), Result: returns(text), Kernel: stateless(joinElements),
				SQL: nowhere, size: joinedElementsSize,
			}},
		},
		listExtreme("list_min", "least", false),
		listExtreme("list_max", "greatest", true),
		{
			Name: "list_sum", Usage: "list_sum(list)", Bind: bindListSum,
			Doc: "The total of the elements that are not NULL, or NULL if there are none.",
			Signatures: []Signature{
				{Params: oneList, Result: elementType, Kernel: sumElements, SQL: nowhere},
			},
		},
	}
}

func listLength(kind table.Kind) Signature { return kernelOnly(integer, countElements, kind) }

func listExtreme(name, word string, isDescending bool) Function {
	bind := func(args []*Expr) (*Expr, error) {
		sorted, err := Call("array_sort", args[0], Constant(isDescending), Constant(false))
		if err != nil {
			return nil, err
		}
		return Call(opSubscript, sorted, Constant(int64(1)))
	}
	doc := "The " + word + " element that is not NULL."
	return Function{Name: name, Usage: name + "(list)", Doc: doc, Bind: standingFor(1, bind)}
}

// ListOf makes a list of some values, in the type that they have in common.
func ListOf(items ...*Expr) (*Expr, error) {
	if len(items) == 0 {
		return Typed([]any{}, table.ListOf(table.Type{})), nil
	}
	items, element, err := Unify(items...)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(items, func(item *Expr) bool { return !item.IsConstant() }) {
		return Typed(mapped(items, func(item *Expr) any { return item.Value }), table.ListOf(element)), nil
	}
	return builtins.byName[opListOf].node(0, table.ListOf(element), items), nil
}

func asList(function string, e *Expr) (*Expr, error) {
	if !canCoerce(e, table.List) {
		return nil, TypeErrorf([]table.Type{e.Type}, "%s takes a list, but this is %v", function, e.Type)
	}
	return coerce(e, table.List)
}

func bindSubscript(s Site) (*Expr, error) {
	name, isName := s.Args[1].Value.(string)
	switch kind := s.Args[0].Type.Kind; {
	case kind == table.JSON && isName && !strings.ContainsAny(name, "0123456789"):
		return Call("->", s.Args...)
	case kind == table.JSON:
		return Call("#>", s.Args[0], Must(ListOf(asText(s.Args[1]))))
	case kind == table.Struct && isName:
		return FieldNamed(s.Args[0], name)
	}
	return s.Function.Resolve(s.Args...)
}

// innermost flattens lists of lists, which PostgreSQL takes for one array of several dimensions.
func innermost(e *Expr) *Expr {
	for e.Type.Kind == table.List && e.Type.Element().Kind == table.List {
		e = Must(Call("flatten", e))
	}
	return e
}

func bindCardinality(s Site) (*Expr, error) { return s.Function.Resolve(mapped(s.Args, innermost)...) }

func bindArrayLength(s Site) (*Expr, error) {
	if len(s.Args) != 1 && (len(s.Args) != 2 || s.Args[1].Value != int64(1)) {
		return nil, TypeErrorf(nil, "array_length takes a list, and perhaps the dimension 1")
	}
	list, err := asList(s.Function.Name, s.Args[0])
	if err != nil {
		return nil, err
	}
	count := Must(Call("length", list))
	if len(s.Args) == 1 {
		return count, nil
	}
	return Call("nullif", count, Constant(int64(0)))
}

func bindArrayToString(s Site) (*Expr, error) {
	if len(s.Args) != 2 && len(s.Args) != 3 {
		return nil, s.Function.mismatch(s.Args)
	}
	texts, err := transform(s.Function.Name, innermost(s.Args[0]), s.Args[2:], func(values []*Expr) (*Expr, error) {
		return Coalesce(mapped(values, asOutput)...)
	})
	if err != nil {
		return nil, err
	}
	return s.Function.Resolve(texts, s.Args[1])
}

func bindListSum(s Site) (*Expr, error) {
	if len(s.Args) != 1 || s.Args[0].Type.Kind != table.List || !s.Args[0].Type.Element().Kind.IsNumber() {
		return nil, TypeErrorf(nil, "list_sum takes a list of numbers")
	}
	total := table.Of(s.Args[0].Type.Element().Kind)
	if total.Kind == table.Numeric {
		total = s.Args[0].Type.Element()
		total.Precision = table.MaxPrecision
	}
	return s.Function.Resolve(Must(Cast(s.Args[0], table.ListOf(total))))
}

// unifyLists gives all the lists one type. An argument that is to be an element is taken for a list of one.
func unifyLists(areElements ...bool) func([]*Expr) ([]*Expr, error) {
	return func(args []*Expr) ([]*Expr, error) {
		args = slices.Clone(args)
		for i, isElement := range areElements {
			if !isElement {
				continue
			}
			element, err := args[i], error(nil)
			if other := args[1-i].Type; other.Kind == table.List {
				element, err = settled(element, other.Element())
			}
			if err != nil {
				return nil, err
			}
			args[i] = Must(ListOf(element))
		}
		args, _, err := Unify(args...)
		return args, err
	}
}

// joiningLists is the signature of two lists, or of a list and an element, one after the other.
func joiningLists(first, second table.Kind) Signature {
	s := onLists(stateless(concatenateLists), first, second)
	s.unify, s.isStrict = unifyLists(first == anyKind, second == anyKind), true
	return s
}

func listChanges() []Function {
	return []Function{
		{
			Name: "array_cat", Aliases: []string{"list_concat", "array_concat"}, Usage: "array_cat(a, b)",
			Doc:        "One list after the other, as is `a || b`. NULL counts as an empty one, unless both are.",
			Signatures: []Signature{joiningLists(table.List, table.List)},
		},
		{
			Name: "array_append", Aliases: []string{"list_append"}, Usage: "array_append(list, x)",
			Doc:        "The list with one more element at its end, as is `list || x`.",
			Signatures: []Signature{joiningLists(table.List, anyKind)},
		},
		{
			Name: "array_prepend", Aliases: []string{"list_prepend"}, Usage: "array_prepend(x, list)",
			Doc:        "The list with one more element at its start.",
			Signatures: []Signature{joiningLists(anyKind, table.List)},
		},
		{
			Name: "array_remove", Usage: "array_remove(list, x)", Bind: standingFor(2, bindArrayRemove),
			Doc: "The list without the elements that equal x, which may be NULL.",
		},
		{
			Name: "array_replace", Usage: "array_replace(list, old, new)", Bind: standingFor(3, bindArrayReplace),
			Doc: "The list with new for each element that equals old. Either may be NULL.",
		},
		{
			Name: "array_sort", Aliases: []string{"list_sort"},
			Usage:      "array_sort(list [, descending [, nulls_first]])",
			Doc:        "The elements in order. NULL counts as the greatest.",
			Bind:       bindArraySort,
			Comparison: Ordering,
			Signatures: []Signature{onLists(sortElements, table.List, table.Bool, table.Bool)},
		},
		{
			Name: "array_reverse", Aliases: []string{"list_reverse"}, Usage: "array_reverse(list)",
			Doc:        "The elements in reverse order.",
			Signatures: []Signature{onLists(stateless(reverseElements), table.List)},
		},
		{
			Name: "list_distinct", Aliases: []string{"array_distinct"}, Usage: "list_distinct(list)",
			Doc:        "The first of each value that is not NULL.",
			Comparison: Matching,
			Signatures: []Signature{onLists(distinctElements, table.List)},
		},
		{
			Name: "list_range", Usage: "list_range(start, stop, step)",
			Doc: "A list of the integers from the start up to the stop, which is left out. A step of 0 gives none.",
			Signatures: []Signature{{
				Params: []table.Kind{table.Int, table.Int, table.Int}, Result: returns(table.ListOf(integer)),
				Kernel: stateless(makeRanges), CanFail: always, SQL: nowhere, size: sizeByRow(rangeBytes),
			}},
		},
		{
			Name: "flatten", Usage: "flatten(lists)",
			Doc: "The elements of a list of lists, as one list.",
			Signatures: []Signature{
				{
					Params: oneList, Result: flatType, Kernel: stateless(flattenLists),
					SQL: nowhere, size: copiesArguments,
				},
			},
		},
	}
}

func flatType(args []*Expr) (table.Type, error) {
	t := args[0].Type
	if t.Element().Kind != table.List {
		return t, TypeErrorf([]table.Type{t}, "flatten takes a list of lists, but this is a %v", t)
	}
	return t.Element(), nil
}

func bindArraySort(s Site) (*Expr, error) {
	args := slices.Clone(s.Args)
	if len(args) == 1 {
		args = append(args, Constant(false))
	}
	if len(args) == 2 {
		args = append(args, args[1])
	}
	return s.Function.Resolve(args...)
}

func bindArrayRemove(args []*Expr) (*Expr, error) {
	return onElements(opFilter, "array_remove", args[0], args[1:], func(values []*Expr) (*Expr, error) {
		isSame, err := Compare(OpSame, values[0], values[1])
		if err != nil {
			return nil, err
		}
		return Not(isSame), nil
	})
}

func bindArrayReplace(args []*Expr) (*Expr, error) {
	return transform("array_replace", args[0], args[1:], func(values []*Expr) (*Expr, error) {
		isSame, err := Compare(OpSame, values[0], values[1])
		if err != nil {
			return nil, err
		}
		return Case([]*Expr{isSame}, []*Expr{values[2], values[0]})
	})
}
