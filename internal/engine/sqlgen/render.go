package sqlgen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// Past these an engine would refuse an expression, or be slower with it than the kernels.
const (
	deepestExpression = 100
	longestExpression = 2 << 20
	longestList       = 256
	mostParameters    = 20_000
)

func checkSize(statement string) {
	if countParameters(bounded(statement)) > mostParameters {
		decline("there are too many parameters")
	}
}

func bounded(text string) string {
	if len(text) > longestExpression {
		decline("an expression is too long")
	}
	return text
}

func (d *Dialect) renderAll(exprs []*expr.Expr, columns []value) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		values[i] = d.render(e, columns)
	}
	return values
}

// render writes an expression from its leaves up, given the SQL of each column. Beside its text, each part gets a bound
// on its size, by which the parts above it leave out the checks that cannot fail.
func (d *Dialect) render(e *expr.Expr, columns []value) value {
	hasLongList := len(e.Args) > longestList && (e.Op != expr.OpIn || len(e.Args) > d.LongestIn)
	switch {
	case e.Depth() > deepestExpression || hasLongList:
		decline("an expression is too large")
	case e.IsColumn():
		return columns[e.ID]
	case e.IsConstant():
		return d.constant(e.Value, e.Type)
	case e.CallsExternal():
		decline("%v calls a function of the program", e)
	case e.IsVolatile():
		// A template may repeat an argument, and a planner may move or repeat any part.
		decline("it might not compute %v once for each row", e)
	case !e.Any((*expr.Expr).IsColumn):
		// A planner would compute it, and fail, though no row may need it.
		decline("%v always fails, or is too long", e)
	case isFloatArithmetic(e) && d.Kernel == nil:
		return d.floatArithmetic(e, columns)
	}
	d.checkTypes(table.Schema{{Type: e.Type}})
	args := d.renderAll(e.Args, columns)
	growth := growthOf(e, args)
	if growth > mostGrowth && d.Kernel == nil {
		decline("it does not limit how long a text gets")
	}
	v := d.operation(e, args)
	v.text = bounded(v.text)
	v.typ = e.Type
	v.growth = growth
	return v
}

func (d *Dialect) constant(constant any, t table.Type) value {
	d.checkTypes(table.Schema{{Type: t}})
	if !d.CanHold(constant) {
		decline("it cannot have the value %v", expr.Typed(constant, t))
	}
	text, typeName := "NULL", d.WideType(t)
	switch c := constant.(type) {
	case bool:
		return computed(t, "%t", c)
	case []any:
		decline("it has no constant lists")
	case string, table.Period:
		spelled := fmt.Sprint(c)
		if d.Literal == nil || t.Kind != table.Time && t.Kind != table.Interval {
			return computed(t, d.Text, Parameter{spelled, true}).within(float64(len(spelled)))
		}
	case []byte:
		return computed(t, d.Bytes, Parameter{string(c), false}).within(float64(len(c)))
	case int64:
		text = fmt.Sprintf("'%d'", c)
	case float64:
		text = "'" + strconv.FormatFloat(c, 'g', -1, 64) + "'"
	case table.Decimal:
		digits, scale := table.Parts(c)
		precision := min(max(digits.Digits()+t.Scale-scale, t.Scale, 1), table.MaxPrecision)
		text = fmt.Sprintf("'%v'", c)
		typeName = fmt.Sprintf("DECIMAL(%d,%d)", precision, t.Scale)
	case time.Time:
		if t.Kind.HasNanos() && d.Literal == nil {
			return computed(t, d.Text, Parameter{table.Format(table.Constant(c, t), t, 0), true})
		}
		text = "'" + d.timeText(c, t.Kind) + "'"
	}
	v := computed(t, "CAST(%s AS %s)", text, typeName)
	if d.Literal != nil {
		v.text = d.Literal(constant, t)
	}
	size, isNumber := magnitude(constant)
	if isNumber || constant == nil {
		return v.within(size)
	}
	return v
}

func (d *Dialect) timeText(moment time.Time, kind table.Kind) string {
	const withClock = "2006-01-02 15:04:05.999999"
	switch {
	case isInfinite(moment):
		return table.Format(table.Constant(moment, table.Of(kind)), table.Of(kind), 0)
	case kind == table.Date:
		return moment.UTC().Format(time.DateOnly)
	case kind == table.Instant:
		return moment.UTC().Format(withClock) + d.Zone
	}
	return moment.UTC().Format(withClock)
}

func isInfinite(moment time.Time) bool { return table.IsInfinite(moment.UnixMicro(), table.Instant) }

// CanHold reports whether the engine can have a value, given as a Record holds it.
func (d *Dialect) CanHold(constant any) bool {
	switch c := constant.(type) {
	case string:
		if !utf8.ValidString(c) {
			return false
		}
	case time.Time:
		if c.Year() < 1 || c.Year() > 9999 {
			return d.HasInfinity && isInfinite(c)
		}
	case []any:
		return !slices.ContainsFunc(c, func(element any) bool { return !d.CanHold(element) })
	}
	return d.Holds == nil || d.Holds(constant)
}

// wide has a narrow integer or float computed in 64 bits.
func (d *Dialect) wide(v value) value {
	return computed(table.Of(v.typ.Kind), "CAST(%v AS %s)", v, d.WideType(v.typ)).within(v.bound)
}

func (d *Dialect) failure(err error, t table.Type) string {
	template := cmp.Or(d.Fail, d.Raise)
	if template == "" {
		decline("it cannot raise the error %q", err)
	}
	return fill(template, "'"+err.Error()+"'", d.WideType(t))
}

func (d *Dialect) fail(message string, t table.Type) string {
	if d.Fail == "" {
		decline("it cannot raise an error for a value that does not fit in %v", t)
	}
	return fill(d.Fail, message, d.WideType(t))
}

// inOrder reports whether the engine orders values of a type as the kernels do.
func (d *Dialect) inOrder(t table.Type) bool {
	return d.Decimals != ScaledDecimals || t.Precision <= shortDigits && !t.Kind.HasNanos()
}

// ordered returns v for a use that depends on its order.
func (d *Dialect) ordered(v value) value {
	if !d.inOrder(compared(v)[0].typ) {
		decline("it does not order values of type %v", v.typ)
	}
	if isText(v.typ) && d.Bytewise != "" {
		v.text = fmt.Sprintf(d.Bytewise, v)
	}
	return v
}

// compare also tests a loose column, so that its index serves.
func (d *Dialect) compare(op string, a, b value) string {
	var tests []string
	if l := a.loose; l != nil && (op == "=" || l.Ordered && op != "<>") {
		tests = append(tests, l.Column+" "+op+" "+l.operand(b))
	}
	if l := b.loose; l != nil && (op == "=" || l.Ordered && op != "<>") {
		tests = append(tests, l.operand(a)+" "+op+" "+l.Column)
	}
	if op != "=" && op != "<>" {
		a, b = d.ordered(a), d.ordered(b)
	}
	return "(" + strings.Join(append(tests, a.text+" "+op+" "+b.text), " AND ") + ")"
}

func (d *Dialect) in(subject value, constants []value) value {
	var tests []string
	for some := range slices.Chunk(constants, d.LongestIn) {
		test := fmt.Sprintf("%v IN (%s)", subject, list(some))
		if l := subject.loose; l != nil {
			operands := make([]string, len(some))
			for i, constant := range some {
				operands[i] = l.operand(constant)
			}
			test = fmt.Sprintf("%s IN (%s) AND %s", l.Column, strings.Join(operands, ", "), test)
		}
		tests = append(tests, test)
	}
	return computed(table.Of(table.Bool), "(%s)", strings.Join(tests, " OR "))
}

// operation writes the special forms, which all engines spell alike, and passes the rest on.
func (d *Dialect) operation(e *expr.Expr, args []value) value {
	switch e.Op {
	case expr.OpAnd, expr.OpOr:
		return d.logic(e, args)
	case expr.OpCase:
		return choice(e.Type, args)
	case expr.OpCoalesce:
		return coalesce(e, args)
	case expr.OpIn:
		return d.in(args[0], args[1:])
	case "=", "<>", "<", "<=", ">", ">=":
		if d.inOrder(compared(args...)[0].typ) && d.inOrder(args[1].typ) {
			return computed(e.Type, "%s", d.compare(e.Op, args[0], args[1]))
		}
	case expr.OpSame:
		return computed(e.Type, d.Same, compared(args...)[0], args[1])
	case expr.OpNot:
		return computed(e.Type, "(NOT %v)", args[0])
	case expr.OpIsNull:
		return computed(e.Type, "(%v IS NULL)", args[0])
	}
	if signature := e.Signature(); signature != nil && signature.ReadsConstants {
		declineToCompute(e)
	}
	if d.Kernel != nil && (e.Op != expr.OpCast || !d.isSame(args[0].typ, e.Type)) {
		texts := make([]string, len(args))
		for i, arg := range args {
			texts[i] = arg.text
		}
		return computed(e.Type, "%s", d.Kernel(e, texts))
	}
	switch e.Op {
	case expr.OpCast:
		return d.cast(args[0], e.Type)
	case expr.OpConvert:
		return d.convert(args[0], e.Type, e.Name)
	}
	if e.Function() == nil {
		declineToCompute(e)
	}
	return d.function(e, args)
}

// largestBound is that of a choice among those of some values that are of its kind.
func largestBound(kind table.Kind, values []value) (largest float64) {
	for _, v := range values {
		if v.typ.Kind == kind {
			largest = max(largest, v.bound)
		}
	}
	return largest
}

// choice writes a CASE of pairs of a condition and a result, and then the default.
func choice(t table.Type, args []value) value {
	last := len(args) - 1
	var branches strings.Builder
	for pair := range slices.Chunk(args[:last], 2) {
		fmt.Fprintf(&branches, " WHEN %v THEN %v", pair[0], pair[1])
	}
	return computed(t, "CASE%s ELSE %v END", branches.String(), args[last]).within(largestBound(t.Kind, args))
}

func coalesce(e *expr.Expr, args []value) value {
	if len(args) == 1 {
		return args[0]
	}
	bound := largestBound(e.Type.Kind, args)
	if !slices.ContainsFunc(e.Args[1:], (*expr.Expr).CanFail) {
		return computed(e.Type, "coalesce(%s)", list(args)).within(bound)
	}
	// An engine may compute ahead what a coalesce has twice, but not what a CASE has.
	last := len(args) - 1
	var branches strings.Builder
	for _, arg := range args[:last] {
		fmt.Fprintf(&branches, " WHEN %[1]v IS NOT NULL THEN %[1]v", arg)
	}
	return computed(e.Type, "CASE%s ELSE %v END", branches.String(), args[last]).within(bound)
}

// logic keeps a term that can fail from the rows that those before it have decided.
func (d *Dialect) logic(e *expr.Expr, args []value) value {
	const guarded = "CASE WHEN (%[1]s) = %[2]t THEN %[2]t ELSE %[1]s %[3]s %[4]v END"
	decisive := e.Op == expr.OpOr
	text := args[0].text
	for i, arg := range args[1:] {
		if e.Args[i+1].CanFail() {
			text = bounded(fmt.Sprintf(guarded, text, decisive, e.Op, arg))
		} else {
			text += " " + e.Op + " " + arg.text
		}
	}
	return computed(e.Type, "(%s)", text)
}
