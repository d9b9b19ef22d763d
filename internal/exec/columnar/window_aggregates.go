package columnar

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// frameAggregate is a primitive other than Count, over frames. window_fold.go has the method.
func frameAggregate(t *tape, c WindowCall, frames *framer) windowFunction {
	column, kind := int(c.Args[0].ID), c.Type.Kind
	switch {
	case c.Function == JoinTexts:
		return joinedTexts(t, c, frames)
	case c.Function == Variance:
		return folded(t, column, frames, monoid[moment]{leaves: momentLeaves, combine: moment.with}, variances)
	case c.Function == Sum && kind == table.Float:
		return folded(t, column, frames, monoid[floatSum]{leaves: floatLeaves, combine: floatSum.plus}, floatResults)
	case c.Function == Sum:
		results := func(a *table.Arena, sums []exactSum) (table.Vector, error) { return exactResults(a, sums, kind) }
		return folded(t, column, frames, monoid[exactSum]{leaves: exactLeaves, combine: exactSum.plus}, results)
	case kind == table.Int || kind == table.Float || kind.IsTime():
		return bestInFrame(t, c, frames, nil, func(a *table.Arena, v table.Vector) []int64 {
			words, _, _ := keyWords(a, v)
			return words
		})
	}
	return bestInFrame(t, c, frames, strings.Clone, func(a *table.Arena, v table.Vector) []string {
		return new(table.Keys).Of([]table.Vector{v.Plain(a)}, v.Len())
	})
}

type exactSum struct {
	total                  table.Wide
	hasValue, hasOverflown bool
}

func (s exactSum) plus(other exactSum) exactSum {
	total, fits := s.total.Add(other.total)
	return exactSum{total, s.hasValue || other.hasValue, s.hasOverflown || other.hasOverflown || !fits}
}

func exactLeaves(_ *table.Arena, v table.Vector, _ int64, states []exactSum) {
	words, _ := v.Integers()
	for row, word := range words {
		states[row] = exactSum{total: table.WideOf(word), hasValue: !v.IsNull(row)}
	}
	wides, _ := v.Values.(table.Slice[table.Wide])
	for row, wide := range wides {
		states[row] = exactSum{total: wide, hasValue: !v.IsNull(row)}
	}
}

func exactResults(a *table.Arena, sums []exactSum, kind table.Kind) (table.Vector, error) {
	totals, nulls := a.Make[table.Wide](len(sums)), a.Make[bool](len(sums))
	for row, sum := range sums {
		if sum.hasOverflown {
			return table.Vector{}, expr.ErrDigitsOverflow
		}
		totals[row], nulls[row] = sum.total, !sum.hasValue
	}
	return checkedSums(a, table.VectorOf(totals, nulls), kind)
}

type floatSum struct {
	total float64
	// hasInfinity says that a term was not finite, so that the total need not be.
	hasValue, hasInfinity bool
}

func (s floatSum) plus(other floatSum) floatSum {
	return floatSum{s.total + other.total, s.hasValue || other.hasValue, s.hasInfinity || other.hasInfinity}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func floatLeaves(_ *table.Arena, v table.Vector, _ int64, states []floatSum) {
	for row, f := range v.As[float64]() {
		states[row] = floatSum{f, !v.IsNull(row), !isFinite(f)}
	}
}

func floatResults(a *table.Arena, sums []floatSum) (table.Vector, error) {
	totals, nulls := a.Make[float64](len(sums)), a.Make[bool](len(sums))
	for row, sum := range sums {
		if !isFinite(sum.total) && !sum.hasInfinity {
			return table.Vector{}, expr.ErrFloatOverflow
		}
		totals[row], nulls[row] = sum.total, !sum.hasValue
	}
	return table.VectorOf(totals, nulls), nil
}

func momentLeaves(_ *table.Arena, v table.Vector, _ int64, states []moment) {
	for row, f := range v.As[float64]() {
		if !v.IsNull(row) {
			states[row] = moment{}.with(moment{Count: 1, Mean: f})
		}
	}
}

func variances(a *table.Arena, moments []moment) (table.Vector, error) {
	values, nulls := a.Make[float64](len(moments)), a.Make[bool](len(moments))
	for row, m := range moments {
		values[row], nulls[row] = m.Squares/max(m.Count, 1), m.Count == 0
	}
	return table.VectorOf(values, nulls), nil
}

// A champion is the row with the least or the greatest value of some, by a rank that has the values' order.
type champion[R cmp.Ordered] struct {
	rank     R
	position int64
	exists   bool
}

// bestInFrame is min or max. It finds the row, and then fetches its value. own may be nil if ranks refer to nothing.
func bestInFrame[R cmp.Ordered](
	t *tape, c WindowCall, frames *framer, own func(R) R, ranksOf func(*table.Arena, table.Vector) []R,
) windowFunction {
	column, isMax := int(c.Args[0].ID), c.Function == Max
	var m monoid[champion[R]]
	m.leaves = func(a *table.Arena, v table.Vector, first int64, states []champion[R]) {
		for row, rank := range ranksOf(a, v) {
			states[row] = champion[R]{rank, first + int64(row), !v.IsNull(row)}
		}
	}
	m.combine = func(earlier, later champion[R]) champion[R] {
		if !earlier.exists || later.exists && later.rank != earlier.rank && later.rank > earlier.rank == isMax {
			return later
		}
		return earlier
	}
	if own != nil {
		m.own = func(best champion[R]) champion[R] { return champion[R]{own(best.rank), best.position, best.exists} }
	}
	values := newPicker(t, column)
	return folded(t, column, frames, m, func(a *table.Arena, bests []champion[R]) (table.Vector, error) {
		positions := a.Make[int64](len(bests))
		for row, best := range bests {
			positions[row] = nowhere
			if best.exists {
				positions[row] = best.position
			}
		}
		return values.pick(a, positions), nil
	})
}

// A textJoiner is string_agg, in the order of the frame. Its result is as long as the frame, so it reads each anew.
type textJoiner struct {
	frames    *framer
	texts     cursor[string]
	nulls     cursor[bool]
	separator string

	// The rest is of the last frame, which the next rows may have too.
	last     []span
	joined   string
	hasValue bool
}

func joinedTexts(t *tape, c WindowCall, frames *framer) windowFunction {
	column := int(c.Args[0].ID)
	j := &textJoiner{frames: frames}
	j.texts = cursor[string]{reader: t.newReader(column), decode: func(_ *table.Arena, v table.Vector) []string {
		return v.As[string]()
	}}
	j.nulls = cursor[bool]{reader: t.newReader(column), decode: func(a *table.Arena, v table.Vector) []bool {
		nulls := a.Zeros[bool](v.Len())
		copy(nulls, v.Nulls)
		return nulls
	}}
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		j.separator = rows.Columns[c.Args[1].ID].Slice(0, 1).Flat(a).As[string]()[0]
		frames.frame(a, rows, places)
		return j.joinAll(a, len(places))
	}
}

func (j *textJoiner) joinAll(a *table.Arena, rows int) (table.Vector, error) {
	joined, nulls := a.Make[string](rows), a.Make[bool](rows)
	frame, made := make([]span, len(j.frames.pieces)), 0
	for row := range rows {
		for i, pieces := range j.frames.pieces {
			frame[i] = pieces[row]
		}
		if !slices.Equal(frame, j.last) {
			if made > table.MaxBatchBytes {
				return table.Vector{}, expr.ErrTooManyRows
			}
			if err := j.join(frame); err != nil {
				return table.Vector{}, err
			}
			made += len(j.joined)
		}
		joined[row], nulls[row] = j.joined, !j.hasValue
	}
	return table.VectorOf(joined, nulls), nil
}

func (j *textJoiner) join(frame []span) error {
	var text strings.Builder
	j.hasValue = false
	for _, piece := range frame {
		for position := piece.from; position < piece.to; position++ {
			if j.nulls.at(position) {
				continue
			}
			if j.hasValue {
				text.WriteString(j.separator)
			}
			text.WriteString(j.texts.at(position))
			j.hasValue = true
			if err := expr.CheckLength(int64(text.Len())); err != nil {
				return err
			}
		}
	}
	j.last, j.joined = append(j.last[:0], frame...), text.String()
	return nil
}
