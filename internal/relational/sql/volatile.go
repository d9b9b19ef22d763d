package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// drawOnce makes a column of each random draw in the value of a term. So a row has one value, however often the
// expression is repeated, as the subject of a CASE or the argument of an average is.
func (s *scope) drawOnce(t *term, e *expr.Expr) *expr.Expr {
	switch {
	case s.clause == constantClause:
		return e
	case len(s.elements) > 0:
		t.refuse("a random value in a lambda")
	case s.node == nil:
		t.refuse("a random value in the ON of an outer join")
	}
	if s.draws == nil {
		s.draws = map[drawPlace]*expr.Expr{}
	}
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if part.Op != expr.OpDraw {
			return nil
		}
		return s.drawnColumn(drawPlace{t, part.Args[0].Value.(int64)})
	})
}

// A drawPlace is a call, and the number of one of its draws.
type drawPlace struct {
	call   *term
	number int64
}

func (s *scope) drawnColumn(at drawPlace) *expr.Expr {
	column := s.draws[at]
	if s.grouping != nil {
		if ofKey := s.drawOfKey(at); ofKey != nil {
			return s.grouping.mention(ofKey, at.call.place, false)
		}
	}
	if column == nil || !rel.SetOf(s.node.Columns()).Has(column) {
		column = s.Precompute(expr.Draw(s.Nodes()), "draw")
		s.draws[at] = column
	}
	return column
}

// drawOfKey returns the draw in GROUP BY that a later call stands for, or nil. That is its own, or else that of the
// first call of the same function, since an expression that repeats a key is that key.
func (s *scope) drawOfKey(at drawPlace) *expr.Expr {
	inKeys := rel.SetOf(expr.Columns(s.grouping.keys...))
	if own := s.draws[at]; own != nil && inKeys.Has(own) {
		return own
	}
	var alike []*expr.Expr
	for other, column := range s.draws {
		if other.call.text == at.call.text && other.number == at.number && inKeys.Has(column) {
			alike = append(alike, column)
		}
	}
	if alike == nil {
		return nil
	}
	return slices.MinFunc(alike, func(a, b *expr.Expr) int { return int(a.ID - b.ID) })
}
