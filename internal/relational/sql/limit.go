package sql

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// limited sorts the rows of a query, and applies its OFFSET and LIMIT.
func (s *scope) limited(n rel.Node, q *query, order rel.Over) rel.Node {
	if q.withTies || isVariable(q.limit) || isVariable(q.offset) {
		return s.Sort(s.limitedByRank(n, q, order), order.Order, order.Directions)
	}
	n = s.Sort(n, order.Order, order.Directions)
	count, offset := s.rowCount(q.limit, columnar.NoLimit), s.rowCount(q.offset, 0)
	if count == columnar.NoLimit && offset == 0 {
		return n
	}
	return s.Limit(n, count, offset)
}

// isVariable reports whether a term has a subquery, or a column of an outer query.
func isVariable(t *term) bool {
	names, hasSubquery := namesIn(t)
	return hasSubquery || names != nil
}

// limitedByRank numbers the rows with a window, and filters them. Rows that tie have one rank, so they stay together.
func (s *scope) limitedByRank(n rel.Node, q *query, order rel.Over) rel.Node {
	ranked := &scope{binder: s.binder, node: n, outer: s.outer, clause: "LIMIT"}
	number := func(function string) (column *expr.Expr) {
		call := columnar.WindowCall{Function: function, Type: table.Of(table.Int)}
		ranked.node, column = s.Window(ranked.node, order, call)
		return column
	}
	var position *expr.Expr
	if q.offset != nil || !q.withTies {
		position = number(expr.RowNumber)
	}
	rank := position
	if q.withTies {
		rank = number(expr.Rank)
	}
	count, offset := ranked.variableCount(q.limit, columnar.NoLimit), ranked.variableCount(q.offset, 0)
	kept := []*expr.Expr{expr.Must(expr.Compare("<=", rank, expr.Must(expr.Call("+", offset, count))))}
	if q.offset != nil {
		isWanted := expr.Must(expr.Compare(">", count, expr.Constant(int64(0))))
		kept = append(kept, expr.Must(expr.Compare(">", position, offset)), isWanted)
	}
	return s.Filter(ranked.node, kept...)
}

// variableCount is rowCount for any term.
func (s *scope) variableCount(t *term, otherwise int64) *expr.Expr {
	if !isVariable(t) {
		return expr.Constant(min(s.rowCount(t, otherwise), columnar.NoLimit))
	}
	count := t.check(expr.Convert(s.value(t), table.Of(table.Int), ""))
	count = expr.Must(expr.Coalesce(count, expr.Constant(otherwise)))
	// A negative count is an error, which its conversion to a type without a sign gives.
	isNegative := expr.Must(expr.Compare("<", count, expr.Constant(int64(0))))
	failure := expr.Must(expr.Convert(count, table.Type{Kind: table.Int, Bits: 32, Unsigned: true}, "LIMIT or OFFSET"))
	bounded := expr.Must(expr.Call("least", count, expr.Constant(int64(columnar.NoLimit))))
	return expr.Must(expr.Case([]*expr.Expr{isNegative}, []*expr.Expr{failure, bounded}))
}

// rowCount binds the constant of a LIMIT or OFFSET. NULL is the same as none.
func (b *binder) rowCount(t *term, otherwise int64) int64 {
	if t == nil {
		return otherwise
	}
	b.infer(t, table.Of(table.Int))
	converted := t.check(expr.Convert(b.constantExpr(t), table.Of(table.Int), ""))
	count, isGiven := t.check(expr.Evaluate(converted)).Value.(int64)
	if !isGiven {
		return otherwise
	}
	if count < 0 {
		t.fail("a number of rows cannot be negative")
	}
	return count
}
