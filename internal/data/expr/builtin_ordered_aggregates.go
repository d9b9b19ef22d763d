package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
)

// These aggregates choose one row, or gather all, in some order.
func orderedAggregates() []Function {
	sortKeys := internalFunction(opSortKey, "Bytes that are in the order of some keys, after their directions.",
		Signature{Variadic: true, Kernel: encodeSortKeys, SQL: nowhere})
	sortKeys.Comparison = Ordering
	return []Function{
		{
			Name: "any_value", Usage: "any_value(x [ORDER BY key])",
			Doc:       "One of the values, or the first in an order.",
			Aggregate: ofAnyValue(bindAnyValue).ordered(),
		},
		{
			Name: "first", Usage: "first(x ORDER BY key)",
			Doc:       "The value in the first row, even if it is NULL. With OVER, the order is the window's.",
			Aggregate: atEnd(PrimitiveMin, FirstValue),
		},
		{
			Name: "last", Usage: "last(x ORDER BY key)",
			Doc:       "As `first`, but in the last row.",
			Aggregate: atEnd(PrimitiveMax, LastValue),
		},
		{
			Name: "arg_min", Aliases: []string{"argmin", "min_by"}, Usage: "arg_min(x, key)",
			Doc:       "The x of the row with the least key. It passes over rows in which either is NULL.",
			Aggregate: atExtreme(PrimitiveMin),
		},
		{
			Name: "arg_max", Aliases: []string{"argmax", "max_by"}, Usage: "arg_max(x, key)",
			Doc:       "As `arg_min`, but the greatest.",
			Aggregate: atExtreme(PrimitiveMax),
		},
		{
			Name: "array_agg", Aliases: []string{"list"}, Usage: "array_agg(x [ORDER BY key])",
			Doc:       "The list of all values, NULLs too.",
			Aggregate: ofAnyValue(func(a *Aggregation) (*Expr, error) { return a.collect(a.Args[0]) }).gathering(),
		},
		{
			Name: "string_agg", Usage: "string_agg(text [, separator] [ORDER BY key])",
			Doc: "The texts with separators or commas between them, in the order of the keys and then their own.",
			Aggregate: &Aggregate{
				Params: []string{"a text", "a separator"}, Default: ",", Ordered: true,
				Gathers: true, Bind: bindStringAgg,
			},
		},
		{
			Name: "json_agg", Usage: "json_agg(x [ORDER BY key])",
			Doc:       "The JSON array of all values, with null for NULL.",
			Aggregate: ofAnyValue(arrayOfRows(jsonType)).gathering(),
		},
		{
			Name: "jsonb_agg", Usage: "jsonb_agg(x [ORDER BY key])",
			Doc:       "As `json_agg`, but jsonb.",
			Aggregate: ofAnyValue(arrayOfRows(table.JSONB)).gathering(),
		},
		{
			Name: "json_object_agg", Usage: "json_object_agg(name, x [ORDER BY key])",
			Doc:       "The JSON object with a member for each row. A name must not be NULL.",
			Aggregate: objectOfRows(jsonType),
		},
		{
			Name: "jsonb_object_agg", Usage: "jsonb_object_agg(name, x [ORDER BY key])",
			Doc:       "As `json_object_agg`, but jsonb, which keeps the last member of each name.",
			Aggregate: objectOfRows(table.JSONB),
		},
		sortKeys,
	}
}

const opSortKey = "in order of"

// The bits of a direction, as a sort key has it in its first argument.
const descendingBit, nullsFirstBit = 1, 2

// sortKey makes one key of several, which ascends whatever their directions are.
func sortKey(keys []*Expr, directions []table.Direction) *Expr {
	digits := mapped(directions, func(d table.Direction) byte {
		return '0' + byte(descendingBit*table.IntOf(d.Descending)+nullsFirstBit*table.IntOf(d.NullsFirst))
	})
	args := append([]*Expr{Constant(string(digits))}, mapped(keys, OrderKey)...)
	return builtins.byName[opSortKey].node(0, table.Of(table.Bytes), args)
}

func encodeSortKeys(call *Expr) Kernel {
	directions := mapped([]byte(call.Args[0].Value.(string)), func(digit byte) table.Direction {
		return table.Direction{Descending: digit&descendingBit != 0, NullsFirst: digit&nullsFirstBit != 0}
	})
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) {
		encoder := table.Keys{Directions: directions} // a text that a kernel gives is never written over
		return table.VectorOf(encoder.Of(args[1:], args[0].Len()), nil), nil
	}
}

// bindAnyValue takes the value that is least as it is held, so every platform takes the same.
func bindAnyValue(a *Aggregation) (*Expr, error) {
	value := a.Args[0]
	switch {
	case a.Keys != nil:
		return a.carried(PrimitiveMin, sortKey(a.Keys, a.Directions), value, hasValue(value)), nil
	case value.Type.Foreign != nil:
		return a.carried(PrimitiveMin, True, value, hasValue(value)), nil // its own minimum may be refused
	}
	return a.primitive(PrimitiveMin, value, value.Type), nil
}

func atEnd(ofGroup, ofFrame string) *Aggregate {
	bind := func(a *Aggregation) (*Expr, error) {
		switch {
		case a.Keys != nil:
			return a.carried(ofGroup, sortKey(a.Keys, a.Directions), a.Args[0]), nil
		case a.HasOver:
			rows := a.rows(a.Args)
			return Field(a.primitive(ofFrame, rows, rows.Type), 0), nil
		}
		const message = "the rows of a group have no order; write %s(x ORDER BY key), or any_value(x)"
		return nil, fmt.Errorf(message, a.Name)
	}
	return ofAnyValue(bind).ordered()
}

func atExtreme(primitive string) *Aggregate {
	bind := func(a *Aggregation) (*Expr, error) {
		value, key := a.Args[0], OrderKey(a.Args[1])
		if key.Type.Foreign != nil {
			key = sortKey([]*Expr{key}, []table.Direction{{}}) // which is refused if the texts are in another order
		}
		return a.carried(primitive, key, value, hasValue(value), hasValue(a.Args[1])), nil
	}
	return &Aggregate{Params: []string{"any value", "a key"}, Bind: bind}
}

// collect gives the list of a value that is made of the arguments. With DISTINCT, ties are in the order of those.
func (a *Aggregation) collect(value *Expr) (*Expr, error) {
	keys, directions := a.Keys, a.Directions
	if a.Distinct {
		isOther := func(key *Expr) bool { return !slices.ContainsFunc(a.Args, key.Equal) }
		if slices.ContainsFunc(keys, isOther) {
			return nil, errors.New("with DISTINCT, ORDER BY must sort on the argument itself")
		}
		keys = slices.Concat(keys, a.Args)
		directions = slices.Concat(directions, make([]table.Direction, len(a.Args)))
	}
	fields := []*Expr{value}
	if keys != nil {
		fields = append(fields, sortKey(keys, directions))
	}
	rows := a.rows(fields)
	return a.primitive(PrimitiveCollect, rows, table.ListOf(rows.Type.Fields[0].Type)), nil
}

// bindStringAgg breaks ties by the text itself, so that every platform gives one result.
func bindStringAgg(a *Aggregation) (*Expr, error) {
	value, err := Cast(a.Args[0], text)
	if err != nil {
		return nil, err
	}
	separator, err := Cast(a.Args[1], text)
	if err != nil {
		return nil, err
	}
	isOther := func(key *Expr) bool { return !key.Equal(value) }
	switch {
	case a.Distinct && slices.ContainsFunc(a.Keys, isOther):
		return nil, errors.New("with DISTINCT, ORDER BY must sort on the text itself")
	case a.Distinct && !separator.IsConstant():
		return nil, errors.New("DISTINCT with a separator that is not a constant is not supported")
	case !separator.IsConstant():
		return a.joinWithOwnSeparators(value, Must(Coalesce(separator, Constant("")))), nil
	}
	return a.joinTexts(value, separator, mapped(a.Keys, OrderKey), a.Directions), nil
}

func (a *Aggregation) joinTexts(value, separator *Expr, keys []*Expr, directions []table.Direction) *Expr {
	return a.Accumulate(Primitive{
		Function:   PrimitiveJoinTexts,
		Args:       slices.Concat([]*Expr{value, separator}, keys, []*Expr{value}),
		Directions: append(slices.Clone(directions), table.Direction{}),
		Type:       text,
	})
}

// joinWithOwnSeparators puts each separator before its text, and then cuts off the first.
func (a *Aggregation) joinWithOwnSeparators(value, separator *Expr) *Expr {
	keys := slices.Concat(mapped(a.Keys, OrderKey), []*Expr{value, separator})
	directions := slices.Concat(a.Directions, make([]table.Direction, 2))
	joined := a.joinTexts(Must(Call("||", separator, value)), Constant(""), keys, directions)
	var first *Expr
	if a.HasOver {
		rows := a.rows([]*Expr{separator}, hasValue(value))
		first = Field(a.primitive(FirstValue, rows, rows.Type), 0)
	} else {
		first = a.carried(PrimitiveMin, sortKey(keys, directions), separator, hasValue(value))
	}
	start := Must(Call("+", Must(Call("length", first)), Constant(int64(1))))
	return Must(Call("substr", joined, start))
}

// The separators below are PostgreSQL's, which json keeps.

func arrayOfRows(result table.Type) func(*Aggregation) (*Expr, error) {
	return func(a *Aggregation) (*Expr, error) {
		doc, err := builtins.byName[opToJSON].Call(a.Now, a.Args[0])
		if err != nil {
			return nil, err
		}
		separator := ", "
		if a.Args[0].Type.Kind.IsNested() {
			separator = ", \n "
		}
		element := Must(Coalesce(Must(Cast(doc, text)), Constant("null")))
		return a.enclose("[", element, separator, "]", result)
	}
}

func objectOfRows(result table.Type) *Aggregate {
	bind := func(a *Aggregation) (*Expr, error) {
		object, err := builtins.byName["json_build_object"].Call(a.Now, a.Args...)
		if err != nil {
			return nil, err
		}
		allButOne := Constant(int64(-1))
		withoutBraces := Must(Call("left", Must(Call("right", Must(Cast(object, text)), allButOne)), allButOne))
		return a.enclose("{ ", withoutBraces, ", ", " }", result)
	}
	return &Aggregate{Params: []string{"a name", "any value"}, Ordered: true, Gathers: true, Bind: bind}
}

// enclose makes JSON of the texts of all rows.
func (a *Aggregation) enclose(opening string, part *Expr, separator, closing string, result table.Type) (*Expr, error) {
	parts, err := a.collect(part)
	if err != nil {
		return nil, err
	}
	joined := Must(builtins.byName["array_to_string"].Resolve(parts, Constant(separator)))
	opened := Must(Call("||", Constant(opening), joined))
	return Cast(Must(Call("||", opened, Constant(closing))), result)
}
