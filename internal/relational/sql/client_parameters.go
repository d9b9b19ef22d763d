package sql

import (
	"cmp"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A client may ask for the types of a statement's parameters, and send its values in those. To find them, the statement
// is bound once with NULL for each, which fits anywhere. A parameter takes its type from the term that it is an
// argument of, as in PostgreSQL:
//
//	$1::date, LIMIT $1               that which is asked for
//	a < $1, a + $1, coalesce(a, $1)  that of the other operand
//	a = ANY ($1)                     a list of that
//	NOT $1, left(a, $1)              that which the operator or the function takes

// infer gives a term a type, if it is a parameter that has none yet.
func (b *binder) infer(t *term, typ table.Type) {
	if b.client == nil || b.client.Inferred == nil || t.kind != parameterTerm {
		return
	}
	inferred := &b.client.Inferred[parameterIndex(t.text)]
	if inferred.Kind == table.Null {
		*inferred = typ
	}
}

// bindInferring is bindTerm for a client that has Inferred. It notes the type of each term, for the one around it.
func (s *scope) bindInferring(t *term) *expr.Expr {
	if t.kind == parameterTerm {
		given, inferred := s.bindTerm(t), s.client.Inferred[parameterIndex(t.text)]
		if given.Type.Kind == table.Null {
			given = expr.Typed(nil, inferred)
		}
		s.noteType(t, given)
		return given
	}
	// This comes also after a mistake, which may be due only to a NULL. The next attempt then has the type.
	defer s.inferArguments(t)
	e := s.bindTerm(t)
	s.noteType(t, e)
	return e
}

func (b *binder) noteType(t *term, e *expr.Expr) {
	if b.termTypes == nil {
		b.termTypes = map[*term]table.Type{}
	}
	if !e.Untyped {
		b.termTypes[t] = e.Type
	}
}

func (s *scope) inferArguments(t *term) {
	var common table.Type
	for i, arg := range t.args {
		if !isConditionOfCase(t, i) && common.Kind == table.Null {
			common = s.termTypes[arg]
		}
	}
	for i, arg := range t.args {
		if arg.kind == parameterTerm {
			s.infer(arg, s.wantedType(t, i, common))
		}
	}
}

func isConditionOfCase(t *term, position int) bool {
	return t.kind == operatorTerm && t.text == "case" && position%2 == 0 && position < len(t.args)-1
}

// wantedType returns that of an argument, or Null. common is the type of the first argument that has one.
func (s *scope) wantedType(t *term, position int, common table.Type) table.Type {
	is := func(names ...string) bool { return slices.Contains(names, t.text) }
	switch {
	case t.kind == castTerm:
		return t.typ
	case t.kind == anyElementTerm && position == 0 && common.Kind == table.List:
		return common.Element()
	case t.kind == anyElementTerm && position == 1:
		return table.ListOf(orText(common))
	case is("and", "or", "not") || isConditionOfCase(t, position):
		return table.Of(table.Bool)
	case is("+") && (common.Kind.IsMoment() || common.Kind == table.Time):
		return table.Of(table.Interval)
	case is("*", "/") && common.Kind == table.Interval:
		return table.Of(table.Float)
	case t.kind == anyTerm || t.kind == listTerm || opposites[t.text] != "":
		return common
	case is("+", "-", "*", "/", "%", "@>", "&&", "case", expr.OpSame, "coalesce", "nullif", "greatest", "least"):
		return common
	case is("round", "trunc", "lag", "lead", "nth_value") && position == 1, is("ntile"):
		return table.Of(table.Int)
	}
	return table.Of(s.kindInSignature(t, position))
}

func orText(t table.Type) table.Type {
	t.Kind = cmp.Or(t.Kind, table.Text)
	return t
}

// kindInSignature goes by the first overload that the other arguments fit exactly, or else by the first of that length.
func (s *scope) kindInSignature(t *term, position int) (kind table.Kind) {
	function := s.Functions.Lookup(t.text)
	if function == nil {
		return table.Null
	}
	for _, signature := range function.Signatures {
		if len(signature.Params) != len(t.args) || signature.Params[position].IsNested() {
			continue
		}
		fits := func(arg *term, wanted table.Kind) bool {
			given := s.termTypes[arg].Kind
			return given == table.Null || given == wanted
		}
		if slices.EqualFunc(t.args, signature.Params, fits) {
			return signature.Params[position]
		}
		kind = cmp.Or(kind, signature.Params[position])
	}
	return kind
}
