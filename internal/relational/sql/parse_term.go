package sql

import (
	"slices"
	"strings"
)

func newTerm(at place, kind termKind, text string, args ...*term) *term {
	t := &term{place: at, kind: kind, text: text, args: args}
	for _, arg := range args {
		t.depth = max(t.depth, arg.depth+1)
	}
	if t.depth > maxDepth {
		at.fail("more than %d operators follow each other, which is the limit", maxDepth)
	}
	return t
}

func operator(at place, name string, args ...*term) *term {
	return newTerm(at, operatorTerm, name, args...)
}

func negated(t *term, negate bool) *term {
	if negate {
		return operator(t.place, "not", t)
	}
	return t
}

// term reads an expression. There is a method for each level of precedence, which reads its operands by that of the
// next. From the loosest to the tightest, as in PostgreSQL:
//
//	logic       OR, and then AND
//	negation    NOT, and then IS
//	comparison  = <> < <= > >=
//	predicate   BETWEEN, IN, LIKE
//	binary      the rows of binaryLevels
//	zoned       AT TIME ZONE
//	unary       a sign
//	postfix     ::, a subscript or a field
//	primary     a constant, a name, a call, or something in parentheses
//
// Syntax that only stands for other operators, as BETWEEN does, is written with those at once.
func (p *parser) term() *term {
	return p.logic("or", func() *term { return p.logic("and", p.negation) })
}

func (p *parser) logic(word string, operand func() *term) *term {
	terms := []*term{operand()}
	for p.accept(word) {
		terms = append(terms, operand())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return operator(terms[0].place, word, terms...)
}

func (p *parser) negation() *term {
	at := p.peek().place
	if p.accept("not") {
		defer p.enter()()
		return operator(at, "not", p.negation())
	}
	t := p.comparison()
	for p.at("is", "isnull", "notnull") {
		t = p.isTest(t)
	}
	return t
}

// isTest reads what follows its subject in IS NULL, IS TRUE and the like.
func (p *parser) isTest(subject *term) *term {
	word := p.take()
	if word.key != "is" {
		return nullTest(word.place, subject, word.key == "notnull")
	}
	negate := p.accept("not")
	switch {
	case p.accept("null"), p.accept("unknown"):
		return nullTest(word.place, subject, negate)
	case p.at("true", "false"):
		return negated(operator(word.place, "same", subject, p.primary()), negate)
	case p.accept("json"):
		return negated(p.jsonTest(word.place, subject), negate)
	case p.accept("distinct", "from"):
		return negated(operator(word.place, "same", subject, p.comparison()), !negate)
	}
	p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
	return nil
}

// jsonTest reads what follows IS JSON.
func (p *parser) jsonTest(at place, subject *term) *term {
	isValid := operator(at, "json_valid", subject)
	kind := p.acceptAny("object", "array", "scalar", "value")
	if kind == "" || kind == "value" {
		return isValid
	}
	kindOf := operator(at, "json_typeof", subject)
	is := func(kind string) *term { return operator(at, "=", kindOf, newTerm(at, stringTerm, kind)) }
	if kind == "scalar" {
		return operator(at, "and", isValid, negated(operator(at, "or", is("object"), is("array")), true))
	}
	return operator(at, "and", isValid, is(kind))
}

var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

func (p *parser) comparison() *term {
	left := p.predicate()
	if p.at("==") {
		p.peek().fail("equality is written =")
	}
	if opposites[p.peek().key] == "" && !p.at("!=") {
		return left
	}
	symbol := p.take()
	op := strings.Replace(symbol.key, "!=", "<>", 1)
	switch p.acceptAny("any", "some", "all") {
	case "":
		return operator(symbol.place, op, left, p.predicate())
	case "all":
		// x < ALL (…) is NOT (x >= ANY (…)).
		return negated(p.anyOfArray(symbol.place, opposites[op], left), true)
	}
	return p.anyOfArray(symbol.place, op, left)
}

// anyOfArray is anyOf after ANY or ALL, where a single value is a list.
func (p *parser) anyOfArray(at place, op string, value *term) *term {
	t := p.anyOf(at, op, value)
	if len(t.args) != 2 || t.args[1].kind == parameterTerm && !p.ofClient {
		return t
	}
	list := t.args[1]
	isNested := func(item *term) bool { return item.kind == listTerm }
	if list.kind == listTerm && len(list.args) > 0 && !slices.ContainsFunc(list.args, isNested) {
		return newTerm(at, anyTerm, op, append([]*term{value}, list.args...)...)
	}
	t.kind = anyElementTerm
	return t
}

// anyOf reads what a value is compared with: some values, or a subquery.
func (p *parser) anyOf(at place, op string, value *term) *term {
	if !p.atEnclosedQuery() {
		return newTerm(at, anyTerm, op, append([]*term{value}, p.enclosedList(p.term)...)...)
	}
	t := newTerm(at, anyTerm, op, value)
	t.query = p.enclosed(p.query)
	return t
}

var predicateWords = []string{"between", "in", "like", "ilike", "similar"}

func (p *parser) predicate() *term {
	t := p.binary(0)
	at := p.peek().place
	negate := p.at("not") && slices.Contains(predicateWords, p.ahead(1).key)
	if negate {
		p.take()
	}
	word := p.ahead(1).key
	switch {
	case p.at("like", "ilike") && (word == "any" || word == "all"):
		t = p.likeSeveral(at, t, negate)
		negate = false
	case p.accept("between"):
		t = p.between(at, t)
	case t.kind == rowTerm && p.accept("overlaps"):
		t = operator(at, "overlaps", slices.Concat(t.args, p.primary().args)...)
	case p.accept("in"):
		t = p.anyOf(at, "=", t)
	case p.at("like", "ilike"):
		anyCase := p.take().key == "ilike"
		pattern := p.binary(0)
		if p.accept("escape") {
			pattern = operator(at, "like escape", pattern, p.binary(0))
		}
		t = like(at, t, pattern, anyCase)
	case p.accept("similar", "to"):
		t = operator(at, "regexp_like", t, p.similarPattern(at))
	}
	return negated(t, negate)
}

func (p *parser) between(at place, subject *term) *term {
	isSymmetric := p.acceptAny("symmetric", "asymmetric") == "symmetric"
	first := p.binary(0)
	p.expect("and")
	last := p.binary(0)
	within := func(least, most *term) *term {
		return operator(at, "and", operator(at, ">=", subject, least), operator(at, "<=", subject, most))
	}
	if isSymmetric {
		return operator(at, "or", within(first, last), within(last, first))
	}
	return within(first, last)
}

func like(at place, subject, pattern *term, anyCase bool) *term {
	if anyCase {
		subject, pattern = operator(at, "lower", subject), operator(at, "lower", pattern)
	}
	return operator(at, "like", subject, pattern)
}

// likeSeveral reads LIKE ANY (ARRAY[…]) or LIKE ALL.
func (p *parser) likeSeveral(at place, subject *term, negate bool) *term {
	anyCase := p.take().key == "ilike"
	logic := map[string]string{"any": "or", "all": "and"}[p.take().key]
	patterns := p.enclosed(p.term)
	if patterns.kind != listTerm {
		patterns.refuse("LIKE ANY or LIKE ALL of anything but ARRAY[…]")
	}
	var tests []*term
	for _, pattern := range patterns.args {
		tests = append(tests, negated(like(at, subject, pattern, anyCase), negate))
	}
	return operator(at, logic, tests...)
}

// similarPattern reads that of SIMILAR TO, and gives it as a regular expression.
func (p *parser) similarPattern(at place) *term {
	pattern, escape := p.binary(0), newTerm(at, stringTerm, `\`)
	if p.accept("escape") {
		escape = p.binary(0)
	}
	return operator(at, "similar pattern", pattern, escape)
}

// binaryLevels bind ever more tightly.
var binaryLevels = [][]string{
	strings.Fields("|| ~ ~* !~ !~* -> ->> #> #>> #- @> <@ @? ? ?| ?& && & | # << >> ^@"),
	{"+", "-"}, {"*", "/", "%"}, {"^"},
}

func (p *parser) binary(level int) *term {
	if level == len(binaryLevels) {
		return p.zoned()
	}
	t := p.binary(level + 1)
	for p.at(binaryLevels[level]...) {
		symbol := p.take()
		t = infix(symbol.place, symbol.key, t, p.binary(level+1))
	}
	return t
}

// infix writes the operators that only stand for functions with those.
func infix(at place, symbol string, left, right *term) *term {
	switch symbol {
	case "^":
		return operator(at, "power", left, right)
	case "^@":
		return operator(at, "starts_with", left, right)
	case "<@":
		return operator(at, "@>", right, left)
	case "~", "!~":
		return negated(operator(at, "regexp_like", left, right), symbol[0] == '!')
	case "~*", "!~*":
		return infix(at, symbol[:len(symbol)-1], left, operator(at, "||", newTerm(at, stringTerm, "(?i)"), right))
	}
	return operator(at, symbol, left, right)
}

func (p *parser) zoned() *term {
	t := p.unary()
	for {
		at := p.peek().place
		switch {
		case p.accept("at", "time", "zone"):
			t = newTerm(at, callTerm, "timezone", p.unary(), t)
		case p.accept("collate"):
			if name := p.label(); !slices.Contains([]string{"c", "posix", "pg_c_utf8"}, strings.ToLower(name.text)) {
				name.refuse(`any collation but "C"`)
			}
		default:
			return t
		}
	}
}

// prefixes has the function that each operator before a value stands for, beside the signs.
var prefixes = map[string]string{"~": "bit not", "@": "abs", "|/": "sqrt"}

func (p *parser) unary() *term {
	if !p.at("-", "+") && prefixes[p.peek().key] == "" {
		return p.postfix()
	}
	defer p.enter()()
	sign := p.take()
	if function := prefixes[sign.key]; function != "" {
		return operator(sign.place, function, p.binary(1))
	}
	t := p.unary()
	switch {
	case sign.key == "+":
		return t
	case t.kind == numberTerm && t.text[0] != '-':
		// The sign is part of the number, or the least bigint could not be written.
		return newTerm(sign.place, numberTerm, "-"+t.text)
	}
	return operator(sign.place, "negate", t)
}

func (p *parser) postfix() *term {
	t := p.primary()
	for {
		switch {
		case p.accept("::"):
			t = p.castOf(t)
		case p.at("["):
			t = p.subscript(t)
		case p.accept("."):
			name := p.label()
			t = newTerm(name.place, fieldTerm, name.text, t)
		default:
			return t
		}
	}
}

func (p *parser) primary() *term {
	t := p.peek()
	switch {
	case t.kind == numberToken:
		return newTerm(t.place, numberTerm, p.take().text)
	case t.kind == stringToken:
		return newTerm(t.place, stringTerm, p.take().text)
	case t.kind == parameterToken:
		p.parameters[t.text] = true
		return newTerm(t.place, parameterTerm, p.take().text)
	case p.at("true", "false", "null"):
		return newTerm(t.place, wordTerm, p.take().key)
	case p.atEnclosedQuery():
		return &term{place: t.place, kind: subqueryTerm, query: p.enclosed(p.query)}
	case p.accept("exists"):
		return &term{place: t.place, kind: existsTerm, query: p.enclosed(p.query)}
	case p.at("("):
		terms := p.enclosedList(p.term)
		if len(terms) == 1 {
			return terms[0]
		}
		return newTerm(t.place, rowTerm, "", terms...)
	case p.accept("case"):
		return p.choice(t.place)
	case p.at("cast", "try_cast") && p.ahead(1).key == "(":
		return p.cast()
	case p.at("array", "[", "{") || p.at("map") && p.ahead(1).key == "{":
		return p.nestedLiteral()
	case p.atInterval():
		return p.interval()
	case p.at("current_date", "current_timestamp", "localtimestamp", "localtime"):
		return newTerm(t.place, callTerm, p.take().key)
	case p.ofClient && p.at(sessionWords...) && p.ahead(1).key != "(":
		return newTerm(t.place, callTerm, p.take().key)
	case p.at("?"):
		t.fail("values are written $1, $2 and so on")
	case p.atTypedLiteral():
		return p.typedLiteral()
	case t.kind == wordToken && p.ahead(1).key == "(" && (p.atName() || p.at("left", "right")):
		return p.call()
	case t.kind == wordToken && p.ahead(1).kind == stringToken && p.ahead(1).offset == t.end && len(t.text) == 1:
		t.refuse("a string with the prefix " + t.text)
	case !p.atName() && t.kind != wordToken:
		p.unexpected("an expression")
	}
	return p.columnName()
}

// columnName reads names with dots between them. All but the last, which may be a star, are the qualifier.
func (p *parser) columnName() *term {
	first := p.name()
	t := newTerm(first.place, nameTerm, first.text)
	for p.accept(".") {
		t.qualifier = strings.TrimPrefix(t.qualifier+"."+t.text, ".")
		if p.accept("*") {
			t.kind = starTerm
			break
		}
		t.text = p.label().text
	}
	if t.qualifier == "" {
		p.bareNames[strings.ToLower(t.text)] = true
	}
	return t
}

// choice gives a CASE as pairs of a condition and a result, and then the default.
func (p *parser) choice(at place) *term {
	defer p.enter()()
	var subject *term
	if !p.at("when") {
		subject = p.term()
	}
	var args []*term
	for len(args) == 0 || p.at("when") {
		p.expect("when")
		condition := p.term()
		if subject != nil {
			condition = operator(condition.place, "=", subject, condition)
		}
		p.expect("then")
		args = append(args, condition, p.term())
	}
	otherwise := newTerm(at, wordTerm, "null")
	if p.accept("else") {
		otherwise = p.term()
	}
	p.expect("end")
	return operator(at, "case", append(args, otherwise)...)
}
