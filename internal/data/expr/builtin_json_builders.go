package expr

import (
	"errors"
	"math"
	"strings"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/data/table"
)

const opToJSON = "to_json"

func jsonBuilders() []Function {
	builders := []Function{
		{
			Name: opToJSON, Aliases: []string{"row_to_json", "array_to_json"}, Usage: "to_json(x)", Bind: bindToJSON,
			Doc: "Any value as JSON. A text becomes a string; `::json` reads it instead.",
			Signatures: []Signature{{
				Params: kinds(anyKind, table.Text), Result: returns(jsonType), Kernel: writeJSON, SQL: nowhere,
				ReadsConstants: true, size: copiesArguments,
			}},
		},
		{
			Name: "json_build_array", Aliases: []string{"json_array"}, Usage: "json_build_array(a, ...)",
			Doc:  "An array of values of any types, with null for NULL.",
			Bind: bindBuilder(false),
			Signatures: []Signature{{
				Variadic: true, Kernel: stateless(buildArrays), SQL: nowhere, size: copiesArguments,
			}},
		},
		{
			Name: "json_build_object", Aliases: []string{"json_object"}, Usage: "json_build_object(key, value, ...)",
			Doc:  "An object of keys and values in turn. A key must not be NULL.",
			Bind: bindBuilder(true),
			Signatures: []Signature{
				{Variadic: true, Kernel: stateless(buildObjects), CanFail: always, SQL: nowhere, size: copiesArguments},
			},
		},
	}
	for _, f := range builders {
		builders = append(builders, asJSONB(f))
	}
	return builders
}

func asJSONB(f Function) Function {
	bind := func(s Site) (*Expr, error) {
		doc, err := builtins.byName[f.Name].Call(s.Now, s.Args...)
		if err != nil {
			return nil, err
		}
		return Cast(doc, table.JSONB)
	}
	rename := func(s string) string { return strings.Replace(s, "json", "jsonb", 1) }
	return Function{Name: rename(f.Name), Usage: rename(f.Usage), Doc: "As `" + f.Name + "`, but jsonb.", Bind: bind}
}

func bindToJSON(s Site) (*Expr, error) {
	if len(s.Args) != 1 {
		return nil, s.Function.mismatch(s.Args)
	}
	return s.Function.Resolve(s.Args[0], Constant(ZoneOf(s.Now)))
}

func bindBuilder(isObject bool) func(Site) (*Expr, error) {
	return func(s Site) (*Expr, error) {
		switch {
		case isObject && len(s.Args)%2 != 0:
			return nil, errors.New("an object needs a value after each key")
		case isObject && len(s.Args) == 2 && canCoerce(s.Args[0], table.List) && s.Args[0].Type.Kind != table.Null:
			return nil, errors.New("an object of two lists is written to_json(map(keys, values))")
		case len(s.Args) == 0 && isObject:
			return Typed("{}", jsonType), nil
		case len(s.Args) == 0:
			return Typed("[]", jsonType), nil
		}
		docs := mapped(s.Args, func(arg *Expr) *Expr { return Must(builtins.byName[opToJSON].Call(s.Now, arg)) })
		return s.Function.node(0, jsonType, docs), nil
	}
}

func docAt(args []table.Vector, arg, row int) string {
	if args[arg].IsNull(row) {
		return "null"
	}
	return textAt(args, arg, row)
}

func buildArrays(a *table.Arena, args []table.Vector) (table.Vector, error) {
	docs, elements := a.Make[string](args[0].Len()), make([]string, len(args))
	for row := range docs {
		for i := range args {
			elements[i] = docAt(args, i, row)
		}
		docs[row] = asArray(elements)
	}
	return table.VectorOf(docs, nil), nil
}

func buildObjects(a *table.Arena, args []table.Vector) (table.Vector, error) {
	docs, members := a.Make[string](args[0].Len()), make([]string, len(args)/2)
	for row := range docs {
		for i := range members {
			key := docAt(args, 2*i, row)
			if kind := jsondoc.KindOf(key); kind == jsondoc.Null || kind >= jsondoc.Array {
				return table.Vector{}, errors.New("the key of a JSON object must be a single value that is not NULL")
			}
			members[i] = jsondoc.Quote(jsondoc.Text(key)) + " : " + docAt(args, 2*i+1, row)
		}
		docs[row] = "{" + strings.Join(members, ", ") + "}"
	}
	return table.VectorOf(docs, nil), nil
}

func writeJSON(call *Expr) Kernel {
	zone, _ := table.LoadZone(call.Args[1].Value.(string)) // the session has checked it
	var buf []byte
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		write := jsonWriterOf(args[0], call.Args[0].Type, zone)
		return rowwise(a, args, func(row int) (string, error) {
			buf = write(buf[:0], row)
			return string(buf), nil
		})
	}
}

// A jsonWriter appends a row of a vector, as PostgreSQL's to_json has it.
type jsonWriter func(buf []byte, row int) []byte

func jsonWriterOf(v table.Vector, t table.Type, zone *table.Zone) jsonWriter {
	var write jsonWriter
	switch t.Kind {
	case table.List, table.Map:
		write = listWriter(v.Lists(), t, zone)
	case table.Struct:
		write = structWriter(v, t, zone)
	default:
		write = scalarWriter(v, t, zone)
	}
	return func(buf []byte, row int) []byte {
		if v.IsNull(row) {
			return append(buf, "null"...)
		}
		return write(buf, row)
	}
}

func scalarWriter(v table.Vector, t table.Type, zone *table.Zone) jsonWriter {
	texts, _ := table.Cast(v, t, text, zone) // which never fails
	return func(buf []byte, row int) []byte {
		s := texts.As[string]()[row]
		switch {
		case t.Kind == table.Float && (math.IsNaN(v.As[float64]()[row]) || math.IsInf(v.As[float64]()[row], 0)):
		case t.Kind == table.Bool || t.Kind.IsNumber() || t.Kind == table.JSON:
			return append(buf, s...)
		case t.Kind.IsZoned() && strings.ContainsAny(s[len(s)-len("+00"):], "+-"):
			s = strings.Replace(s, " ", "T", 1) + ":00"
		case t.Kind.IsMoment():
			s = strings.Replace(s, " ", "T", 1)
		}
		return append(buf, jsondoc.Quote(s)...)
	}
}

// writeSequence puts brackets around so many items, and commas between them.
func writeSequence(buf []byte, brackets string, count int, item jsonWriter) []byte {
	buf = append(buf, brackets[0])
	for i := range count {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = item(buf, i)
	}
	return append(buf, brackets[1])
}

func listWriter(lists *table.Lists, t table.Type, zone *table.Zone) jsonWriter {
	lists = lists.Flatten(nil)
	var item jsonWriter
	brackets := "[]"
	if t.Kind == table.Map {
		key := jsonWriterOf(lists.Elements.Field(0), text, zone)
		value := jsonWriterOf(lists.Elements.Field(1), t.Fields[1].Type, zone)
		item = func(buf []byte, i int) []byte { return value(append(key(buf, i), ':'), i) }
		brackets = "{}"
	} else {
		item = jsonWriterOf(lists.Elements, t.Element(), zone)
	}
	return func(buf []byte, row int) []byte {
		span := lists.Spans[row]
		return writeSequence(buf, brackets, span.Len(), func(buf []byte, i int) []byte {
			return item(buf, int(span.From)+i)
		})
	}
}

func structWriter(v table.Vector, t table.Type, zone *table.Zone) jsonWriter {
	keys := mapped(t.Fields.Names(), func(name string) string { return jsondoc.Quote(name) + ":" })
	fields := make([]jsonWriter, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = jsonWriterOf(v.Field(i), field.Type, zone)
	}
	return func(buf []byte, row int) []byte {
		member := func(buf []byte, i int) []byte { return fields[i](append(buf, keys[i]...), row) }
		return writeSequence(buf, "{}", len(fields), member)
	}
}
