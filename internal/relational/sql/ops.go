package sql

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// parse reads the whole of a text, and checks that it uses each of the values.
func parse[T any](text string, values []any, read func(*parser) T) (parsed T, parameters []*expr.Expr, err error) {
	defer catch(&err)
	p := newParser(text)
	parsed = read(p)
	p.finish()
	parameters, err = p.valuesOfParameters(values)
	for i := range values {
		if name := fmt.Sprint("$", i+1); !p.parameters[name] {
			return parsed, nil, fmt.Errorf("%d values were given, but nothing uses %s", len(values), name)
		}
	}
	return parsed, parameters, err
}

// valuesOfParameters checks that there is one for each that the text has.
func (p *parser) valuesOfParameters(values []any) (parameters []*expr.Expr, _ error) {
	for _, t := range p.tokens {
		if t.kind != parameterToken {
			continue
		}
		n, _ := strconv.Atoi(t.text[1:])
		if n < 1 || n > len(values) {
			t.fail("there is no value for %s: %d were given", t.text, len(values))
		}
	}
	for i, value := range values {
		constant, err := parameterOfGo(value)
		if err != nil {
			return nil, fmt.Errorf("$%d: %w", i+1, err)
		}
		parameters = append(parameters, constant)
	}
	return parameters, nil
}

func isNilList(value any) bool {
	v := reflect.ValueOf(value)
	return v.Kind() == reflect.Slice && v.IsNil() && v.Type().Elem().Kind() != reflect.Uint8
}

func parameterOfGo(value any) (*expr.Expr, error) {
	t, isSpelled := table.SpelledType(value)
	if isNilList(value) {
		value = []any{} // a list that nothing was appended to is empty, and not NULL
	}
	value, err := table.Plain(value)
	if err != nil {
		return nil, err
	}
	if !isSpelled {
		return parameter(value), nil
	}
	v, from := table.Scalar(value)
	v, err = table.Convert(v, from, t, true)
	if err != nil {
		return nil, err
	}
	return expr.Typed(table.Getter(v, t)(0), t), nil
}

// parameter takes a value as a Record holds it.
func parameter(value any) *expr.Expr {
	switch value := value.(type) {
	case string:
		return expr.Literal(value)
	case time.Time:
		t := table.TypeOf(value)
		t.Provisional = t.Kind.HasNanos()
		return expr.Typed(value.UTC(), t)
	}
	return expr.Constant(value)
}

// A call is one whose text has been parsed, with what its names may stand for.
type call struct {
	kind       string
	parameters []*expr.Expr
	// inputs names those of the op that its text may read.
	inputs    []string
	functions *expr.Registry
	views     Views
	client    *Client
}

// bind calls use with a binder that knows the call's names.
func (c call) bind[T any](
	builder *rel.Builder, inputs []*rel.Shared, use func(*binder, []*rel.Shared) T,
) (_ T, err error) {
	defer catch(&err)
	before := builder.Functions
	defer func() { builder.Functions = before }()
	builder.Functions = cmp.Or(c.functions, before)

	now := time.Now().In(cmp.Or(builder.Zone, time.UTC))
	b := &binder{Builder: builder, parameters: c.parameters, now: now, firstNode: builder.Nodes()}
	b.rows, b.inputs, b.views = map[*expr.Expr][]*expr.Expr{}, c.inputs, c.views
	b.client = c.client
	for i, name := range c.inputs {
		b.tables = append(b.tables, b.namedTable(name, inputs[i]))
	}
	return use(b, inputs), nil
}

// An op is a call that gives rows.
type op struct {
	call
	relate func(b *binder, inputs []*rel.Shared) rel.Table
}

func (o op) Profile() plan.Profile { return plan.Profile{Kind: o.kind} }

func (o op) Relate(builder *rel.Builder, inputs []*rel.Shared) (rel.Table, error) {
	return o.bind(builder, inputs, o.relate)
}

// A writeOp is a call that is an output.
type writeOp struct {
	call
	write func(b *binder, inputs []*rel.Shared) rel.Write
}

func (o writeOp) Profile() plan.Profile { return plan.Profile{Kind: o.kind, Writes: true} }

func (o writeOp) Write(builder *rel.Builder, inputs []*rel.Shared) (rel.Write, error) {
	return o.bind(builder, inputs, o.write)
}

// Calling returns an op of this package that may call the functions of a registry, unless that is nil.
func Calling(functions *expr.Registry, parsed plan.Op) plan.Op {
	return withCall(parsed, func(c *call) { c.functions = functions })
}

// Seeing returns an op of this package that may read some views.
func Seeing(views Views, parsed plan.Op) plan.Op {
	return withCall(parsed, func(c *call) { c.views = views })
}

func withCall(parsed plan.Op, set func(*call)) plan.Op {
	switch parsed := parsed.(type) {
	case op:
		set(&parsed.call)
		return parsed
	case condition:
		set(&parsed.call)
		return parsed
	case writeOp:
		set(&parsed.call)
		return parsed
	}
	return parsed
}

// Query returns the op of a SELECT. inputs has their names, and values are those of $1, $2 and so on.
func Query(text string, inputs []string, values []any) (plan.Op, error) {
	q, parameters, err := parse(text, values, (*parser).statement)
	c := call{kind: "SQL", parameters: parameters, inputs: inputs}
	return op{c, func(b *binder, _ []*rel.Shared) rel.Table { return b.result(q) }}, err
}

// result binds a query that is within no other.
func (b *binder) result(q *query) rel.Table {
	t := b.query(q, nil)
	t.OfStructs = false
	return t
}

// Select returns the op that computes a select list from its input.
func Select(expressions []string) (plan.Op, error) {
	var items []item
	for _, text := range expressions {
		more, _, err := parse(text, nil, func(p *parser) []item { return p.list(p.item) })
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
	return op{call{kind: "Select"}, func(b *binder, inputs []*rel.Shared) rel.Table {
		from := b.scopeOf(b.Use(inputs[0]), alias{}, nil)
		return b.selectFrom(from, &query{selection: &selection{items: items}})
	}}, nil
}

type condition struct {
	op
	function plan.Op
}

func (c condition) Function() plan.Op { return c.function }

// Where returns the op that keeps some elements. function, if not nil, is a Go op that keeps the same ones.
func Where(text string, values []any, function plan.Op) (plan.Op, error) {
	test, parameters, err := parse(text, values, (*parser).term)
	return condition{op{call{kind: "Where", parameters: parameters}, func(b *binder, inputs []*rel.Shared) rel.Table {
		t := b.Use(inputs[0])
		s := b.scopeOf(t, alias{}, nil)
		s.filter(test, "WHERE")
		t.Node = s.node
		return t
	}}, function}, err
}

// ParseColumns reads names with their types, such as "zip text, amount decimal(12,2)".
func ParseColumns(text string) (table.Schema, error) {
	columns, _, err := parse(text, nil, func(p *parser) []table.Column { return p.list(p.column) })
	return columns, err
}

// FormatColumns writes flat columns for ParseColumns, each with the widest type of its kind.
func FormatColumns(columns table.Schema) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		c.Type.Bits, c.Type.Unsigned, c.Type.Enum = 0, false, nil
		if c.Type.Kind == table.Null {
			c.Type.Kind = table.Text
		}
		parts[i] = fmt.Sprintf(`"%s" %v`, strings.ReplaceAll(c.Name, `"`, `""`), c.Type)
	}
	return strings.Join(parts, ", ")
}

// As returns the op that gives its input the columns of a struct, or with no fields leaves them as they are.
func As(fields table.Fields) plan.Op { return as{fields} }

type as struct{ fields table.Fields }

func (as) Profile() plan.Profile { return plan.Profile{Kind: "As"} }

func (a as) Relate(b *rel.Builder, inputs []*rel.Shared) (rel.Table, error) {
	if a.fields == nil {
		return b.Use(inputs[0]), nil
	}
	return b.As(b.Use(inputs[0]), a.fields)
}
