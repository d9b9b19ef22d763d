package sql

import (
	"cmp"
	"math"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// frameOf binds the frame of a window. Without one, that reaches from the partition's start to the row's last peer.
func (s *scope) frameOf(w *window) columnar.Frame {
	f := w.frame
	if f == nil {
		return columnar.Frame{ByGroups: true, Start: columnar.FrameBound{Unbounded: true}}
	}
	if f.unit == "groups" && w.order == nil {
		f.fail("GROUPS needs an ORDER BY in the window")
	}
	bound := columnar.Frame{
		ByGroups:  f.unit != "rows",
		Start:     s.boundOf(w, f.start),
		End:       s.boundOf(w, f.end),
		Exclusion: f.exclusion,
	}
	if bound.Start.Value == nil && bound.End.Value == nil {
		return bound
	}

	// The key is compared with the values by their encodings, so all need one type.
	bound.Key = s.value(s.rangeKey(w))
	values := []*expr.Expr{bound.Key, cmp.Or(bound.Start.Value, bound.Key), cmp.Or(bound.End.Value, bound.Key)}
	values, _, err := expr.Unify(values...)
	bound.Key = expr.OrderKey(f.check(values, err)[0])
	for i, edge := range []*columnar.FrameBound{&bound.Start, &bound.End} {
		if edge.Value != nil {
			edge.Value = expr.OrderKey(values[1+i])
		}
	}
	return bound
}

func (s *scope) boundOf(w *window, bound frameBound) columnar.FrameBound {
	if bound.offset == nil {
		return columnar.FrameBound{Unbounded: bound.side != 0}
	}
	if w.frame.unit != "range" {
		s.checkOffset(bound.offset, table.Int)
		return columnar.FrameBound{Offset: bound.side * min(s.rowCount(bound.offset, 0), columnar.MostOffset)}
	}
	if len(w.order) != 1 {
		w.frame.fail("RANGE with an offset needs exactly one key in the window's ORDER BY")
	}
	key, sign := w.order[0], "+"
	s.checkOffset(bound.offset, s.value(key.term).Type.Kind)
	if isPreceding := bound.side < 0; isPreceding != key.direction.Descending {
		sign = "-"
	}
	return columnar.FrameBound{Value: s.value(operator(bound.offset.place, sign, s.rangeKey(w), bound.offset))}
}

// rangeKey is what an offset is added to. A time of day becomes an interval, since a frame does not wrap at midnight.
func (s *scope) rangeKey(w *window) *term {
	key := w.order[0].term
	if s.value(key).Type.Kind != table.Time {
		return key
	}
	sinceMidnight := newTerm(key.place, castTerm, "", key)
	sinceMidnight.typ = table.Of(table.Interval)
	return sinceMidnight
}

func (s *scope) checkOffset(offset *term, ofKey table.Kind) {
	const message = "the offset of a frame must be a finite constant that is not negative"
	length := s.constantExpr(offset)
	if length.Untyped && !ofKey.IsNumber() {
		length = offset.check(expr.Cast(length, table.Of(table.Interval)))
	}
	if p, isInterval := length.Value.(table.Period); isInterval {
		if table.NanosOf(p).Hi < 0 {
			offset.fail(message)
		}
		if ofKey == table.Time && (p.Months != 0 || p.Days != 0) {
			offset.fail("an offset from a time of day takes no days or months")
		}
		return
	}
	asFloat := offset.check(expr.Cast(length, table.Of(table.Float)))
	size, isNumber := offset.check(expr.Evaluate(asFloat)).Value.(float64)
	if !isNumber || !(0 <= size && size <= math.MaxFloat64) {
		offset.fail(message)
	}
}
