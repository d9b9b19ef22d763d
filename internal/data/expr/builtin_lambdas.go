package expr

import (
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// A lambda is computed for all the elements of a batch of lists at once. They are the rows of a batch of their own, in
// which each value that the lambda takes from its row is repeated. So it runs on the same kernels as any expression.

const (
	opTransform = "list_transform"
	opFilter    = "list_filter"
)

func lambdaFunctions() []Function {
	signature := func(kernel func(*Expr) Kernel) []Signature {
		s := onLists(kernel, table.List)
		s.CanFail = func(call *Expr) bool { return call.Body.CanFail() }
		return []Signature{s}
	}
	return []Function{
		{
			Name: opTransform, Aliases: []string{"array_transform"}, Usage: "list_transform(list, x -> x * 2)",
			Doc: "The value of an expression for each element. " +
				"The lambda may also be written `lambda x: x * 2`.",
			TakesLambda: true, Signatures: signature(transformElements),
		},
		{
			Name: opFilter, Aliases: []string{"array_filter"}, Usage: "list_filter(list, x -> x > 0)",
			Doc:         "The elements for which a condition is true.",
			TakesLambda: true, Signatures: signature(filterElements),
		},
	}
}

// TakesLambda reports whether a built-in function does.
func TakesLambda(name string) bool {
	f := builtins.Lookup(name)
	return f != nil && f.TakesLambda
}

// CallOnElements binds a function that TakesLambda. In its body, one column stands for the element.
func (f *Function) CallOnElements(list, element, body *Expr) (*Expr, error) {
	if body.IsVolatile() {
		return nil, errors.New("a volatile function in a lambda is not supported")
	}
	captured := slices.DeleteFunc(Columns(body), element.Equal)
	return onElements(f.Name, f.Name, list, captured, func(values []*Expr) (*Expr, error) {
		positions := map[ID]*Expr{element.ID: Column(0, element.Name, element.Type)}
		for i, column := range captured {
			positions[column.ID] = values[i+1]
		}
		return body.Substitute(positions), nil
	})
}

// A lambda makes the body for an element and the other values that it may use.
type lambda func(values []*Expr) (*Expr, error)

func transform(caller string, list *Expr, others []*Expr, write lambda) (*Expr, error) {
	return onElements(opTransform, caller, list, others, write)
}

func onElements(op, caller string, list *Expr, others []*Expr, write lambda) (*Expr, error) {
	list, err := asList(caller, list)
	if err != nil {
		return nil, err
	}
	args, values := []*Expr{list}, []*Expr{Column(0, "element", list.Type.Element())}
	for _, other := range others {
		if !other.IsConstant() {
			args = append(args, other)
			other = Column(ID(len(args)-1), other.String(), other.Type)
		}
		values = append(values, other)
	}
	body, err := write(values)
	if err == nil && op == opFilter {
		body, err = Condition(body)
	}
	if err != nil {
		return nil, err
	}
	call := &Expr{Op: op, Type: list.Type, Body: body, callee: callee{builtin: builtins.byName[op].builtin}}
	if op == opTransform {
		call.Type = table.ListOf(body.Type)
	}
	return call.With(args...), nil
}

// evaluateBody returns a function that gives the lists with just their own elements, and a result for each of those.
func evaluateBody(body *Expr) func(a *table.Arena, args []table.Vector) (*table.Lists, table.Vector, error) {
	evaluate := Compile(body)
	var inPieces func(b *table.Batch) (table.Vector, error)
	inPieces = func(b *table.Batch) (table.Vector, error) {
		results, err := evaluate(b)
		if !errors.Is(err, ErrTooManyRows) {
			return results, err
		}
		var all table.Vector
		for _, half := range []*table.Batch{b.Slice(0, b.Rows/2), b.Slice(b.Rows/2, b.Rows)} {
			results, err = inPieces(half)
			if err != nil {
				return all, err
			}
			all.Append(results)
		}
		if all.Bytes() > table.MaxRowBytes {
			return all, table.ErrRowTooLarge
		}
		return all, nil
	}
	return func(a *table.Arena, args []table.Vector) (*table.Lists, table.Vector, error) {
		lists := args[0].Lists().Flatten(a)
		b := &table.Batch{Rows: lists.Elements.Len(), Columns: []table.Vector{lists.Elements}}
		if b.Rows == 0 {
			return lists, table.NewVector(body.Type, 0), nil
		}
		for _, other := range args[1:] {
			b.Columns = append(b.Columns, other.Gather(a, rowsOfElements(a, lists)))
		}
		results, err := inPieces(b)
		return lists, results, err
	}
}

func rowsOfElements(a *table.Arena, flattened *table.Lists) []int32 {
	rows := a.Make[int32](flattened.Elements.Len())
	for row, span := range flattened.Spans {
		for i := span.From; i < span.To; i++ {
			rows[i] = int32(row)
		}
	}
	return rows
}

func transformElements(call *Expr) Kernel {
	evaluate := evaluateBody(call.Body)
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists, results, err := evaluate(a, args)
		return table.ListVector(lists.Spans, results, args[0].Nulls), err
	}
}

func filterElements(call *Expr) Kernel {
	evaluate := evaluateBody(call.Body)
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists, results, err := evaluate(a, args)
		if err != nil {
			return table.Vector{}, err
		}
		passes := results.As[bool]()
		return rearranged(a, args[:1], lists.Elements, func(row int, picks []int32) []int32 {
			for i := lists.Spans[row].From; i < lists.Spans[row].To; i++ {
				if passes[i] {
					picks = append(picks, i)
				}
			}
			return picks
		})
	}
}
