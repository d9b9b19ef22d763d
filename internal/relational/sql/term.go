package sql

import (
	"cmp"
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
	defer s.descend(t.place)()
	var e *expr.Expr
	if s.client != nil && s.client.Inferred != nil {
		e = s.bindInferring(t)
	} else {
		e = s.bindTerm(t)
	}
	e = expr.InZone(e, expr.ZoneOf(s.now))
	if e.IsVolatile() {
		e = s.drawOnce(t, e)
	}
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
		if t.text != "" && t.text != "try" {
			return s.macro(t)
		}
		return s.cast(t)
	case listTerm:
		return t.check(expr.ListOf(s.bindAll(t.args)...))
	case structTerm:
		if slices.Contains(t.names, "") {
			t.fail("each field of a struct needs a name, as in struct_pack(a := 1)")
		}
		return t.check(expr.StructOf(t.names, s.bindAll(t.args)))
	case fieldTerm:
		return t.check(expr.FieldNamed(s.bind(t.args[0]), t.text))
	case anyElementTerm:
		return t.check(expr.AnyOf(t.text, s.bind(t.args[0]), s.bind(t.args[1])))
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
		return s.interval(t)
	case rowTerm:
		return t.check(expr.RowOf(s.bindAll(t.args)))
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

// relativeDays has the words for a date that depend on the statement.
var relativeDays = map[string]int64{"yesterday": -1, "today": 0, "tomorrow": 1}

// momentOfWord returns what a text such as 'now' stands for as a time, or else the text.
func (s *scope) momentOfWord(text *expr.Expr) *expr.Expr {
	word := strings.ToLower(text.Value.(string))
	if word == "now" {
		return s.bind(&term{kind: callTerm, text: "now"})
	}
	days, isRelative := relativeDays[word]
	if !isRelative {
		return text
	}
	return expr.Must(expr.Call("+", s.bind(&term{kind: callTerm, text: "current_date"}), expr.Constant(days)))
}

// depthOf counts the lists within each other.
func depthOf(t table.Type) (depth int) {
	for ; t.Kind == table.List; t = t.Element() {
		depth++
	}
	return depth
}

// dimensions is the depth of a list, or of a constant such as '{{1},{2}}'.
func dimensions(e *expr.Expr) int {
	if !e.Untyped {
		return depthOf(e.Type)
	}
	written := e.Value.(string)
	return min(len(written)-len(strings.TrimLeft(written, "{")), table.MaxDepth)
}

// sharesNoField reports whether a cast would make all the fields of a struct NULL.
func sharesNoField(from, to table.Type) bool {
	if from.Kind == table.List && to.Kind == table.List {
		return sharesNoField(from.Element(), to.Element())
	}
	isShared := func(field table.Column) bool { return len(table.MatchField(field.Name, from.Fields.Names())) > 0 }
	byName := from.Kind == table.Struct && to.Kind == table.Struct && !from.Positional
	return byName && !slices.ContainsFunc(to.Fields, isShared)
}

func (s *scope) cast(t *term) *expr.Expr {
	e, to := s.bind(t.args[0]), t.typ.InZone(expr.ZoneOf(s.now))
	if sharesNoField(e.Type, to) {
		t.fail("%v and %v have no field in common, and a cast goes by their names", e.Type, to)
	}
	if t.args[0].kind == rowTerm && to.Kind == table.Text {
		t.fail("a row is not cast to text; use to_json")
	}
	// To PostgreSQL, text[] has any number of dimensions.
	for to.Kind == table.List && depthOf(to) < dimensions(e) {
		to = table.ListOf(to)
	}
	if e.Untyped && to.Kind.IsMoment() {
		e = s.momentOfWord(e)
	}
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
	if t.text == "try" {
		e = t.check(expr.TryCast(e, to))
	} else {
		e = t.check(expr.Cast(e, to))
	}
	if t.places != nil {
		return t.check(expr.RoundSeconds(e, *t.places))
	}
	if t.length > 0 {
		return t.check(expr.Call("left", e, expr.Constant(t.length)))
	}
	return e
}

// Functions returns the built-in names that a query may call.
func Functions() []string {
	return slices.Sorted(slices.Values(append(expr.Builtins().Names(), generateSeries, generateSubscripts)))
}

func (s *scope) call(t *term) *expr.Expr {
	function := s.Functions.Lookup(t.text)
	switch {
	case t.text == "grouping" && t.over == nil:
		return s.lackingKeys(t)
	case isBuiltInSet(t.text):
		return s.setCall(t)
	case s.client != nil && s.client.Names.HasMacro(t.text):
		return s.macro(t)
	case function == nil:
		t.fail("%w", table.NoSuch("function", t.text, append(s.Functions.Names(), generateSeries, generateSubscripts)))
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
	case function.TakesLambda:
		return s.callOnElements(t, function)
	}
	return t.check(function.Call(s.now, s.bindArguments(t, function)...))
}

// bindArguments puts those that have a name in their places.
func (s *scope) bindArguments(t *term, function *expr.Function) []*expr.Expr {
	given := s.bindOperands(t)
	if t.names == nil {
		return given
	}
	args := make([]*expr.Expr, max(len(function.ParamNames), len(given)))
	for i, name := range t.names {
		position := i
		if name != "" {
			position = slices.Index(function.ParamNames, strings.ToLower(name))
		}
		if position < 0 || args[position] != nil {
			t.args[i].fail("%s has no further parameter %q", t.text, name)
		}
		args[position] = given[i]
	}
	for i, arg := range args {
		args[i] = cmp.Or(arg, expr.Constant(int64(0)))
	}
	return args
}

// callOnElements binds a lambda with one more name in the scope, which stands for an element.
func (s *scope) callOnElements(t *term, function *expr.Function) *expr.Expr {
	list := s.bind(t.args[0])
	if len(t.args) != 2 || list.Type.Kind != table.List {
		t.failOnType(list.Type, "%s takes a list and a lambda, as in %s", t.text, function.Usage)
	}
	lambda := t.args[1]
	if hasSubquery(lambda, map[*term]bool{}) {
		lambda.refuse("a subquery in a lambda")
	}
	element := s.NewColumn(lambda.text, list.Type.Element())
	s.elements = append(s.elements, element)
	defer func() { s.elements = s.elements[:len(s.elements)-1] }()
	return t.check(function.CallOnElements(list, element, s.bind(lambda.args[0])))
}

func (s *scope) operator(t *term) *expr.Expr {
	if isRowComparison(t) {
		return s.compareRows(t.place, t.text, t.args[0], t.args[1])
	}
	args := s.bindOperands(t)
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
	case "is null", "is not null":
		return s.testNull(args[0], t.text == "is not null")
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
		case arg.kind == parameterTerm && value.Type.Kind != table.List && e.Type.Kind == table.List && e.Value != nil:
			for _, element := range e.Value.([]any) {
				list = append(list, parameter(element))
			}
		case e.Type.Kind == table.List && value.Type.Kind != table.List:
			arg.fail("to search a list, write x = ANY (list)")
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
