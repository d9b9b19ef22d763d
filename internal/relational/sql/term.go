package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// value binds a whole expression.
func (s *scope) value(t *term) *expr.Expr {
	if s.grouping != nil {
		return s.grouping.regroup(s.bind(t))
	}
	return s.bind(t)
}

func (s *scope) condition(t *term) *expr.Expr { return t.check(expr.Condition(s.value(t))) }

func (s *scope) valuesOf(terms []*term) (values []*expr.Expr) {
	for _, t := range terms {
		values = append(values, s.value(t))
	}
	return values
}

func (s *scope) bindAll(terms []*term) []*expr.Expr {
	exprs := make([]*expr.Expr, len(terms))
	for i, t := range terms {
		exprs[i] = s.bind(t)
	}
	return exprs
}

func (s *scope) bind(t *term) *expr.Expr {
	e := s.bindTerm(t)
	// Some functions repeat an argument, which doubles its size at each level.
	s.terms = max(s.terms+1, e.Size())
	s.checkSize(t.place)
	return e
}

func (s *scope) bindTerm(t *term) *expr.Expr {
	switch t.kind {
	case nameTerm:
		return s.resolve(t)
	case numberTerm:
		return number(t)
	case stringTerm:
		return expr.Literal(t.text)
	case parameterTerm:
		n, _ := strconv.Atoi(t.text[1:])
		return s.parameters[n-1]
	case wordTerm:
		if t.text == "null" {
			return expr.Constant(nil)
		}
		return expr.Constant(t.text == "true")
	case castTerm:
		return cast(t, s.bind(t.args[0]))
	case callTerm:
		return s.call(t)
	case operatorTerm:
		return s.operator(t)
	case subqueryTerm, existsTerm, anyTerm:
		if t.query != nil {
			return s.subquery(t)
		}
		return s.anyOfList(t)
	case intervalTerm:
		t.fail("an interval can only be added to a date or timestamp, or subtracted from one")
	case rowTerm:
		t.fail("a row value can only be compared with others, or stand in WHERE (a, b) IN (SELECT …); " +
			"for NOT IN, use NOT EXISTS")
	}
	t.fail("* can only stand for columns of the select list")
	return nil
}

// number gives the first of bigint, decimal and double that holds it. Only one with an exponent may be a double.
func number(t *term) *expr.Expr {
	if n, isInt := table.ParseInt(t.text); isInt {
		return expr.Constant(n)
	}
	if d, err := table.ParseDecimal(t.text); err == nil {
		return expr.Constant(d)
	}
	f, isFloat := table.ParseFloat(t.text)
	if !isFloat || !strings.ContainsAny(t.text, "eE") {
		t.fail("this number is out of range: a decimal has at most %d digits", table.MaxPrecision)
	}
	return expr.Constant(f)
}

func cast(t *term, e *expr.Expr) *expr.Expr {
	to := t.typ
	// Without a scale, numeric keeps the digits that a value is known to have.
	text, isText := e.Value.(string)
	if to.Trimmed && isText {
		if d, err := table.ParseDecimal(strings.TrimSpace(text)); err == nil {
			return expr.Constant(d)
		}
	} else if to.Trimmed && (e.Type.Kind == table.Int || e.Type.Kind == table.Numeric) {
		to = e.Type.AsNumeric()
	}
	if e.Type.Foreign != nil && to.Kind == table.Text {
		// A cast from text to text would be dropped, and leave it foreign.
		e = t.check(expr.Call("||", e, expr.Constant("")))
	}
	e = t.check(expr.Cast(e, to))
	if t.length > 0 {
		return t.check(expr.Call("left", e, expr.Constant(t.length)))
	}
	return e
}

// unsupportedFunctions are refused as such, and not taken for misspellings.
var unsupportedFunctions = strings.Fields(`age array_agg corr covar_pop covar_samp generate_series json_agg jsonb_agg
	median mode percentile_cont percentile_disc random unnest`)

// Functions returns the built-in names that a query may call.
func Functions() []string { return expr.Builtins().Names() }

func (s *scope) call(t *term) *expr.Expr {
	function := s.Functions.Lookup(t.text)
	switch {
	case t.text == "grouping" && t.over == nil:
		return s.lackingKeys(t)
	case function == nil && slices.Contains(unsupportedFunctions, t.text):
		t.refuse("the function " + t.text)
	case function == nil:
		t.fail("%w", table.NoSuch("function", t.text, s.Functions.Names()))
	case t.nulls != "" && (function.Window == nil || !function.Window.Picks):
		t.fail("%s takes no %s NULLS", t.text, strings.ToUpper(t.nulls))
	case t.over != nil:
		return s.windowCall(t, function)
	case function.Window != nil:
		t.fail("%s needs OVER, as in %[1]s(…) OVER (PARTITION BY … ORDER BY …)", t.text)
	case function.Aggregate != nil:
		return s.aggregateResult(t)
	case t.distinct || t.filter != nil || t.order != nil:
		t.fail("%s is not an aggregate, so it takes no DISTINCT, ORDER BY or FILTER", t.text)
	case isEpochOfDifference(t):
		// The difference of two timestamps has no type here, but that of their seconds has.
		field, ends := t.args[0], t.args[1].args
		later := newTerm(t.place, callTerm, t.text, field, ends[0])
		earlier := newTerm(t.place, callTerm, t.text, field, ends[1])
		return s.bind(operator(t.place, "-", later, earlier))
	}
	return t.check(function.Call(s.now, s.bindAll(t.args)...))
}

// isEpochOfDifference tests for extract(epoch FROM a - b), where b is no interval.
func isEpochOfDifference(t *term) bool {
	if t.text != "extract" || len(t.args) != 2 || !strings.EqualFold(t.args[0].text, "epoch") {
		return false
	}
	from := t.args[1]
	return from.kind == operatorTerm && from.text == "-" && !isInterval(from.args[1])
}

func (s *scope) operator(t *term) *expr.Expr {
	if shifted := s.shift(t); shifted != nil {
		return shifted
	}
	if isRowComparison(t) {
		return s.bind(compareRows(t.place, t.text, t.args[0], t.args[1]))
	}
	args := s.bindAll(t.args)
	condition := func(i int) *expr.Expr { return t.args[i].check(expr.Condition(args[i])) }
	switch t.text {
	case "and", "or":
		for i := range args {
			args[i] = condition(i)
		}
		if t.text == "and" {
			return expr.And(args...)
		}
		return expr.Or(args...)
	case "not":
		return expr.Not(condition(0))
	case "is null":
		return expr.IsNull(args[0])
	case "case":
		var conditions, results []*expr.Expr
		for i := 0; i+1 < len(args); i += 2 {
			conditions = append(conditions, condition(i))
			results = append(results, args[i+1])
		}
		return t.check(expr.Case(conditions, append(results, args[len(args)-1])))
	case "=", "<>", "<", "<=", ">", ">=", expr.OpSame:
		return t.check(expr.Compare(t.text, args[0], args[1]))
	case "/":
		if isMean(t) {
			return t.check(expr.Mean(args[0], args[1], s.termSizes(t.args[0])))
		}
	case "-":
		a, b := args[0].Type.Kind, args[1].Type.Kind
		if a.IsTime() && b.IsTime() && max(a, b) > table.Date {
			t.fail("the interval between two timestamps is not supported as a value; " +
				"use extract(epoch FROM a - b), or compare a with b + INTERVAL '1 day'")
		}
	}
	return t.check(expr.Call(t.text, args...))
}

// anyOfList takes a Go slice among the values as its elements.
func (s *scope) anyOfList(t *term) *expr.Expr {
	if t.args[0].kind == rowTerm {
		return s.bind(anyOfRows(t))
	}
	value := s.bind(t.args[0])
	var list []*expr.Expr
	for _, arg := range t.args[1:] {
		e := s.bind(arg)
		switch {
		case arg.kind == parameterTerm && value.Type.Kind != table.List && e.Type.Kind == table.List:
			for _, element := range e.Value.([]any) {
				list = append(list, parameter(element))
			}
		case e.Type.Kind == table.List && value.Type.Kind != table.List:
			arg.refuse("searching a list column")
		default:
			list = append(list, e)
		}
	}
	if t.text == "=" {
		return t.check(expr.In(value, list...))
	}
	for i, item := range list {
		list[i] = t.check(expr.Compare(t.text, value, item))
	}
	return expr.Or(list...)
}
