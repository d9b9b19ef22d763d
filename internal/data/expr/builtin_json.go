package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/data/table"
)

var (
	jsonType = table.Of(table.JSON)
	oneJSON  = kinds(table.JSON)
)

func jsonFunctions() []Function {
	functions := slices.Concat(jsonParts(), jsonRows(), jsonPaths(), jsonBuilders(), jsonEdits())
	for _, f := range functions {
		if f.hasTwin {
			functions = append(functions, twinOf(f))
		}
	}
	return functions
}

// A partFinder gives the part of a row's document that the other arguments ask for, or "".
type partFinder func(args []table.Vector, row int) (string, error)

// finding is a signature that gives such a part as JSON, or else as text. JSON's null is then NULL.
func finding(asText bool, find func(doc table.Type) partFinder, params ...table.Kind) Signature {
	kernel := func(call *Expr) Kernel {
		find := find(call.Args[0].Type)
		return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
			return partial(a, args, func(row int) (string, bool, error) {
				part, err := find(args, row)
				value := partAs(asText, part)
				return value.text, value.exists, err
			})
		}
	}
	s := Signature{Params: params, Result: typeOfFirst, Kernel: kernel, SQL: nowhere, size: sharesArguments}
	if asText {
		s.Result = returns(text)
	}
	return s
}

func partAs(asText bool, part string) optional {
	switch {
	case part == "" || asText && part == "null":
		return optional{}
	case asText:
		return present(jsondoc.Text(part))
	}
	return present(part)
}

func byKey(table.Type) partFinder {
	return func(args []table.Vector, row int) (string, error) {
		return jsondoc.Member(textAt(args, 0, row), textAt(args, 1, row)), nil
	}
}

// byPosition takes a scalar of jsonb for an array of itself, as PostgreSQL does. So j ->> 0 is its text.
func byPosition(t table.Type) partFinder {
	return func(args []table.Vector, row int) (string, error) {
		doc, position := textAt(args, 0, row), args[1].As[int64]()[row]
		if kind := jsondoc.KindOf(doc); t.Canonical && kind != jsondoc.Array && kind != jsondoc.Object {
			doc = "[" + doc + "]"
		}
		return jsondoc.Element(doc, position), nil
	}
}

func bySteps(table.Type) partFinder {
	return func(args []table.Vector, row int) (string, error) {
		part := jsondoc.Trim(textAt(args, 0, row))
		steps, hasNull := textsAt(args[1], row)
		if hasNull {
			return "", nil
		}
		for i := 0; i < len(steps) && part != ""; i++ {
			position, err := strconv.ParseInt(steps[i], 10, 32)
			if err == nil && jsondoc.KindOf(part) == jsondoc.Array {
				part = jsondoc.Element(part, position)
			} else {
				part = jsondoc.Member(part, steps[i])
			}
		}
		return part, nil
	}
}

// withTexts has the list after a document cast to one of texts.
func withTexts(s Signature) Signature {
	s.unify = func(args []*Expr) (_ []*Expr, err error) {
		args = slices.Clone(args)
		args[1], err = Cast(args[1], table.ListOf(text))
		return args, err
	}
	return s
}

// forBoth names a function of PostgreSQL's json. It gets a twin for jsonb.
func forBoth(name string, f Function) Function {
	f.Name = "json_" + name
	f.Usage, f.hasTwin = f.Name+f.Usage, true
	return f
}

// twinOf returns the function that first casts its document to jsonb.
func twinOf(f Function) Function {
	bind := func(s Site) (*Expr, error) {
		return builtins.byName[f.Name].Call(s.Now, withJSONB(s.Args)...)
	}
	name := strings.Replace(f.Name, "json", "jsonb", 1)
	return Function{Name: name, Usage: name, Doc: f.Doc, Visibility: Twin, Set: f.Set, Bind: bind}
}

// withJSONB casts the first of some arguments, if it can be.
func withJSONB(args []*Expr) []*Expr {
	if len(args) == 0 {
		return args
	}
	doc, err := Cast(args[0], table.JSONB)
	if err != nil {
		return args
	}
	return append([]*Expr{doc}, args[1:]...)
}

func jsonParts() []Function {
	operator := func(name, operand, doc string, signatures ...Signature) Function {
		usage := "j " + name + " " + operand
		return Function{Name: name, Visibility: Operator, Usage: usage, Doc: doc, Signatures: signatures}
	}
	step := func(name, doc string, asText bool) Function {
		return operator(name, "key", doc,
			finding(asText, byKey, table.JSON, table.Text), finding(asText, byPosition, table.JSON, table.Int))
	}
	steps := func(name, doc string, asText bool) Function {
		return operator(name, "'{key,0}'", doc, withTexts(finding(asText, bySteps, table.JSON, table.List)))
	}
	spread := func(operator string) Function {
		bind := func(s Site) (*Expr, error) {
			if len(s.Args) < 2 {
				return nil, s.Function.mismatch(s.Args)
			}
			return Call(operator, s.Args[0], Must(ListOf(mapped(s.Args[1:], asText)...)))
		}
		return Function{Usage: "(j, key, ...)", Doc: "As `" + operator + "`.", Bind: bind}
	}
	keys := func(name, doc string, wantsAll bool) Function {
		signature := withTexts(kernelOnly(boolean, hasKeys(wantsAll), table.JSON, table.List))
		return operator(name, "keys", doc, signature)
	}
	has := func(doc, key string) bool { return jsondoc.Parse(doc).Has(key) }
	kindOf := func(doc string) string { return jsondoc.KindOf(doc).String() }
	return []Function{
		step("->", "The value of a key, or an element counted from 0 or back from -1, or else NULL.", false),
		step("->>", "As `->`, but as text. JSON's null gives NULL.", true),
		steps("#>", "The part that some keys and positions lead to.", false),
		steps("#>>", "As `#>`, but as text.", true),
		forBoth("extract_path", spread("#>")),
		forBoth("extract_path_text", spread("#>>")),
		{
			Name: "?", Aliases: []string{"jsonb_exists"}, Visibility: Operator, Usage: "j ? key",
			Doc:        "Whether an object has a key, or an array that string.",
			Signatures: []Signature{kernelOnly(boolean, totalBinary(has), table.JSON, table.Text)},
		},
		keys("?|", "Whether `?` holds for any text of a list.", false),
		keys("?&", "Whether `?` holds for each.", true),
		forBoth("typeof", Function{
			Usage: "(j)", Doc: "One of object, array, string, number, boolean and null.",
			Signatures: []Signature{kernelOnly(text, total(kindOf), table.JSON)},
		}),
		forBoth("array_length", Function{
			Usage: "(j)", Doc: "The number of elements. It is an error if j is no array.",
			Signatures: []Signature{failing(kernelOnly(integer, unary(arrayLength), table.JSON))},
		}),
		{
			Name: "json_valid", Usage: "json_valid(s)",
			Doc:        "Whether a text is JSON, as is `s IS JSON`.",
			Signatures: []Signature{{Params: oneText, Result: returns(boolean), Kernel: checkJSON, SQL: nowhere}},
		},
	}
}

func checkJSON(*Expr) Kernel { return total(new(jsondoc.Checker).IsValid) }

func containsJSON(a, b string) bool { return jsondoc.Parse(a).Contains(jsondoc.Parse(b)) }

func hasKeys(wantsAll bool) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		keys := args[1].Lists()
		return rowwise(a, args, func(row int) (bool, error) {
			doc := jsondoc.Parse(textAt(args, 0, row))
			for i := int(keys.Spans[row].From); i < int(keys.Spans[row].To); i++ {
				if !keys.Elements.IsNull(i) && doc.Has(keys.Elements.As[string]()[i]) != wantsAll {
					return !wantsAll, nil
				}
			}
			return wantsAll, nil
		})
	}
}

func checkKind(doc string, wanted jsondoc.Kind) error {
	if jsondoc.KindOf(doc) != wanted {
		return fmt.Errorf("the JSON %s is not an %v", table.Quote(doc), wanted)
	}
	return nil
}

func arrayLength(doc string) (int64, error) {
	if err := checkKind(doc, jsondoc.Array); err != nil {
		return 0, err
	}
	return jsondoc.Length(doc), nil
}

// partType is that of the parts of a document, unless they are taken as text.
func partType(asText bool, doc *Expr) table.Type {
	if asText {
		return text
	}
	return doc.Type
}

func jsonRows() []Function {
	rows := func(doc string, kernel Kernel, element func(doc *Expr) table.Type, set *Set) Function {
		result := func(args []*Expr) (table.Type, error) { return table.ListOf(element(args[0])), nil }
		signature := Signature{
			Params: oneJSON, Result: result, Kernel: stateless(kernel), CanFail: always, SQL: nowhere,
		}
		return Function{Usage: "(j)", Doc: doc, Set: set, Signatures: []Signature{signature}}
	}
	elements := func(doc string, asText bool) Function {
		return rows(doc, listElements(asText), func(j *Expr) table.Type { return partType(asText, j) }, &Set{"value"})
	}
	members := func(doc string, asText bool) Function {
		entry := func(j *Expr) table.Type { return table.MapOf(text, partType(asText, j)).Element() }
		return rows(doc, listMembers(asText), entry, &Set{})
	}
	key := func(*Expr) table.Type { return text }
	keys := rows("The keys of an object, as a list.", listKeys, key, nil)
	keys.Name, keys.Usage = "json_keys", "json_keys(j)"
	return []Function{
		forBoth("array_elements", elements("A row for each element of an array, with the column `value`.", false)),
		forBoth("array_elements_text", elements("The same, as text.", true)),
		forBoth("each", members("A row for each member of an object, with the columns `key` and `value`.", false)),
		forBoth("each_text", members("The same, as text.", true)),
		forBoth("object_keys", rows("A row for each key of an object.", listKeys, key, &Set{})),
		keys,
	}
}

func listElements(asText bool) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return textLists(a, args, func(row int, parts []optional) ([]optional, error) {
			doc := textAt(args, 0, row)
			if err := checkKind(doc, jsondoc.Array); err != nil {
				return nil, err
			}
			for element := range jsondoc.Elements(doc) {
				parts = append(parts, partAs(asText, element))
			}
			return parts, nil
		})
	}
}

func listMembers(asText bool) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		var values []optional
		spans, keys, nulls, err := listwise(a, args, func(row int, keys []string) ([]string, error) {
			doc := textAt(args, 0, row)
			if err := checkKind(doc, jsondoc.Object); err != nil {
				return nil, err
			}
			for key, value := range jsondoc.Members(doc) {
				keys, values = append(keys, key), append(values, partAs(asText, value))
			}
			return keys, nil
		})
		fields := []table.Vector{table.VectorOf(keys, nil), vectorOfOptionals(values)}
		return table.ListVector(spans, table.StructVector(len(keys), fields, nil), nulls), err
	}
}

func listKeys(a *table.Arena, args []table.Vector) (table.Vector, error) {
	members, err := listMembers(false)(a, args)
	lists := members.Lists()
	return table.ListVector(lists.Spans, lists.Elements.Field(0), members.Nulls), err
}

// querying is a partFinder that sums up all that a path picks.
func querying(summary func(parts []string) string) func(table.Type) partFinder {
	return func(table.Type) partFinder {
		parse := remembered(jsondoc.ParsePath)
		return func(args []table.Vector, row int) (string, error) {
			path, err := parse(textAt(args, 1, row))
			if err != nil {
				return "", err
			}
			return summary(path.Query(textAt(args, 0, row))), nil
		}
	}
}

func firstPart(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return parts[0]
}

func asArray(parts []string) string { return "[" + strings.Join(parts, ", ") + "]" }

// oneOrArray loses nothing where a path picks more than it was expected to.
func oneOrArray(parts []string) string {
	if len(parts) > 1 {
		return asArray(parts)
	}
	return firstPart(parts)
}

func onlyScalar(parts []string) string {
	if len(parts) != 1 || jsondoc.KindOf(parts[0]) >= jsondoc.Array {
		return ""
	}
	return parts[0]
}

func jsonPaths() []Function {
	query := func(name, doc string, asText bool, summary func([]string) string) Function {
		signature := finding(asText, querying(summary), table.JSON, table.Text)
		signature.CanFail = unlessLastIsConstant
		f := Function{Name: name, Usage: name + "(j, path)", Doc: doc, Signatures: []Signature{signature}}
		if strings.HasPrefix(name, "jsonb") {
			f.Bind = func(s Site) (*Expr, error) { return s.Function.Resolve(withJSONB(s.Args)...) }
		}
		return f
	}
	extract := func(name, doc string, asText bool) Function {
		f := query(name, doc, asText, oneOrArray)
		f.Bind = bindExtract
		return f
	}
	onArray := func(write func(array *Expr) (*Expr, error)) func(Site) (*Expr, error) {
		return standingFor(2, func(args []*Expr) (*Expr, error) {
			array, err := Call("jsonb_path_query_array", args...)
			if err != nil {
				return nil, err
			}
			return write(array)
		})
	}
	return []Function{
		extract("json_extract", "What a [path](types.md#json) picks, such as `$.items[0].name`, or else NULL.", false),
		extract("json_extract_string", "The same, as text.", true),
		query("json_value", "The text of the one scalar that a path picks, or else NULL.", true, onlyScalar),
		query("jsonb_path_query_first", "The first part that a path picks.", false, firstPart),
		query("jsonb_path_query_array", "An array of all that a path picks.", false, asArray),
		{
			Name: "jsonb_path_query", Usage: "jsonb_path_query(j, path)", Set: &Set{},
			Doc:  "A row for each part that a path picks.",
			Bind: onArray(func(array *Expr) (*Expr, error) { return Call("json_array_elements", array) }),
		},
		{
			Name: "@?", Aliases: []string{"jsonb_path_exists", "json_exists"}, Visibility: Operator, Usage: "j @? path",
			Doc:  "Whether a path picks anything.",
			Bind: onArray(func(array *Expr) (*Expr, error) { return Compare("<>", asText(array), Constant("[]")) }),
		},
	}
}

// bindExtract takes, as DuckDB does, a constant that is no path for a key or a position.
func bindExtract(s Site) (*Expr, error) {
	if len(s.Args) != 2 {
		return nil, s.Function.mismatch(s.Args)
	}
	path := s.Args[1]
	switch key := path.Value.(type) {
	case int64:
		path = Constant(strings.Replace(fmt.Sprintf("$[%d]", key), "-", "#-", 1))
	case string:
		if !strings.HasPrefix(key, "$") && !strings.HasPrefix(key, "/") {
			path = Constant("$." + jsondoc.Quote(key))
		}
	}
	return s.Function.Resolve(s.Args[0], path)
}
