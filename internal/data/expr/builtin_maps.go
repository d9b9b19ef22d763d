package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// OpField has a struct, and the exact name of one of its fields.
const OpField = "field"

const opStructOf = "struct"

func mapFunctions() []Function {
	parts := func(name, doc string, pick func(entry *Expr) *Expr) Function {
		bind := func(args []*Expr) (*Expr, error) {
			entries, err := Call("map_entries", args...)
			if err != nil {
				return nil, err
			}
			return transform(name, entries, nil, func(values []*Expr) (*Expr, error) { return pick(values[0]), nil })
		}
		return Function{Name: name, Usage: name + "(map)", Doc: doc, Bind: standingFor(1, bind)}
	}
	return []Function{
		{
			Name: "map", Usage: "map(keys, values)",
			Doc: "The map of a list of texts and one of as many values, as is `MAP {'a': 1}`. No key may repeat.",
			Signatures: []Signature{{
				Params: twoLists, Result: mapType, Kernel: stateless(makeMaps), CanFail: always, SQL: nowhere,
				size: copiesArguments,
			}},
		},
		{
			Name: "map_entries", Usage: "map_entries(map)",
			Doc: "A list with a struct of each `key` and its `value`, in the order of the keys.",
			Signatures: []Signature{{
				Params: kinds(table.Map), Kernel: stateless(firstArgument), SQL: nowhere,
				Result: func(args []*Expr) (table.Type, error) { return table.ListOf(args[0].Type.Element()), nil },
			}},
		},
		parts("map_keys", "The keys, in order.", func(entry *Expr) *Expr { return Field(entry, 0) }),
		parts("map_values", "The values, in the order of their keys.",
			func(entry *Expr) *Expr { return Field(entry, 1) }),
		{
			Name: "map_contains", Usage: "map_contains(map, key)",
			Doc:        "Whether the map has a key.",
			Signatures: []Signature{kernelOnly(boolean, hasKey, table.Map, table.Text)},
		},
		{
			Name: "struct_extract", Aliases: []string{"map_extract_value"}, Usage: "struct_extract(x, 'name')",
			Doc:  "A struct's field or a map's value, as are `x.name` and `x['name']`.",
			Bind: standingFor(2, func(args []*Expr) (*Expr, error) { return Call(opSubscript, args...) }),
		},
		{
			Name: opStructOf, Visibility: Operator, Usage: "{name: value, ...}",
			Doc: "A struct, as is `struct_pack(name := value, ...)`. `ROW(a, ...)` has the fields f1, " +
				"f2 and so on.",
			Signatures: []Signature{{Variadic: true, Kernel: stateless(makeStructs), SQL: nowhere}},
		},
		{
			Name: OpField, Visibility: Internal,
			Doc: "One field of a struct.",
			Signatures: []Signature{{
				Params: kinds(table.Struct, table.Text), Result: typeOfFirst, Kernel: pickField, SQL: nowhere,
				size: sharesArguments,
			}},
		},
	}
}

func firstArgument(_ *table.Arena, args []table.Vector) (table.Vector, error) { return args[0], nil }

// StructOf makes a struct with a field for each of some names.
func StructOf(names []string, values []*Expr) (*Expr, error) {
	t := table.Of(table.Struct)
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
			return nil, fmt.Errorf("the struct has two fields called %q", name)
		}
		t.Fields = append(t.Fields, table.Column{Name: name, Type: values[i].Type})
	}
	if len(names) == 0 {
		return nil, errors.New("a struct needs a field")
	}
	return builtins.byName[opStructOf].node(0, t, values), nil
}

// RowOf makes a struct whose fields are named as PostgreSQL names those of a row, and meet others by their places.
func RowOf(values []*Expr) (*Expr, error) {
	var names []string
	for i := range values {
		names = append(names, fmt.Sprint("f", i+1))
	}
	row, err := StructOf(names, values)
	if err != nil {
		return nil, err
	}
	row.Type.Positional = true
	return row, nil
}

func makeStructs(_ *table.Arena, args []table.Vector) (table.Vector, error) {
	return table.StructVector(args[0].Len(), slices.Clone(args), nil), nil
}

// Field returns the one at a position of a struct.
func Field(e *Expr, position int) *Expr {
	field := e.Type.Fields[position]
	return builtins.byName[OpField].node(0, field.Type, []*Expr{e, Constant(field.Name)})
}

// FieldNamed is e.name, which is also the value of a key in a map or in JSON.
func FieldNamed(e *Expr, name string) (*Expr, error) {
	switch e.Type.Kind {
	case table.Map, table.JSON:
		return Call(opSubscript, e, Constant(name))
	case table.Struct:
		names := e.Type.Fields.Names()
		found := table.Match(name, names)
		if len(found) == 0 {
			found = table.MatchField(name, names)
		}
		if len(found) != 1 {
			return nil, table.NoSuch("field", name, names)
		}
		return Field(e, found[0]), nil
	}
	return nil, TypeErrorf([]table.Type{e.Type}, "%v is %v, which has no field %q", e, e.Type, name)
}

func pickField(call *Expr) Kernel {
	position := slices.Index(call.Args[0].Type.Fields.Names(), call.Args[1].Value.(string))
	return func(_ *table.Arena, args []table.Vector) (table.Vector, error) { return args[0].Field(position), nil }
}

func mapType(args []*Expr) (table.Type, error) {
	keys := args[0].Type.Element()
	if keys.Kind != table.Text {
		return keys, TypeErrorf([]table.Type{keys}, "the keys of a map are text, but these are %v; use CAST", keys)
	}
	return table.MapOf(text, args[1].Type.Element()), nil
}

func makeMaps(a *table.Arena, args []table.Vector) (table.Vector, error) {
	keys, values := args[0].Lists(), args[1].Lists()
	texts := keys.Elements.As[string]()
	var ofValues []int32
	spans, ofKeys, nulls, err := listwise(a, args, func(row int, picks []int32) ([]int32, error) {
		span := keys.Spans[row]
		if span.Len() != values.Spans[row].Len() {
			return nil, fmt.Errorf("a map was given %d keys and %d values", span.Len(), values.Spans[row].Len())
		}
		picks = appendSpan(picks, span)
		own := picks[len(picks)-span.Len():]
		slices.SortFunc(own, func(i, j int32) int { return strings.Compare(texts[i], texts[j]) })
		for i, key := range own {
			if keys.Elements.IsNull(int(key)) || i > 0 && texts[key] == texts[own[i-1]] {
				return nil, fmt.Errorf("the key %s of a map is NULL or repeats", table.Quote(texts[key]))
			}
			ofValues = append(ofValues, key-span.From+values.Spans[row].From)
		}
		return picks, nil
	})
	if err != nil {
		return table.Vector{}, err
	}
	fields := []table.Vector{keys.Elements.Take(ofKeys), values.Elements.Take(ofValues)}
	return table.ListVector(spans, table.StructVector(len(ofKeys), fields, nil), nulls), nil
}

// findKeys returns the position of each row's entry, or -1.
func findKeys(a *table.Arena, args []table.Vector) []int32 {
	maps := args[0].Lists()
	keys := maps.Elements.Structs().Fields[0].As[string]()
	picks := a.Make[int32](len(maps.Spans))
	for row, span := range maps.Spans {
		position, isFound := slices.BinarySearch(keys[span.From:span.To], textAt(args, 1, row))
		picks[row] = -1
		if isFound && !args[1].IsNull(row) {
			picks[row] = span.From + int32(position)
		}
	}
	return picks
}

func hasKey(a *table.Arena, args []table.Vector) (table.Vector, error) {
	picks := findKeys(a, args)
	return rowwise(a, args, func(row int) (bool, error) { return picks[row] >= 0, nil })
}

func mapValueSignature() Signature {
	kernel := func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return args[0].Lists().Elements.Structs().Fields[1].TakeOrNull(findKeys(a, args)), nil
	}
	return Signature{
		Params: kinds(table.Map, table.Text), Kernel: stateless(kernel), SQL: nowhere, size: sharesArguments,
		Result: func(args []*Expr) (table.Type, error) { return args[0].Type.Fields[1].Type, nil },
	}
}
