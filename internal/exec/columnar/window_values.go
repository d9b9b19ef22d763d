package columnar

import (
	"errors"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// This file has the window functions that only count rows, or pick one.

// ofPlace is a function of nothing but where the row stands.
func ofPlace[T any](f func(at *place) T) windowFunction {
	return func(a *table.Arena, _ *table.Batch, places []place) (table.Vector, error) {
		values := a.Make[T](len(places))
		for i := range places {
			values[i] = f(&places[i])
		}
		return table.VectorOf(values, nil), nil
	}
}

// rankFunction returns nil for a call of any other kind.
func rankFunction(c WindowCall) windowFunction {
	switch c.Function {
	case expr.RowNumber:
		return ofPlace(func(at *place) int64 { return at.row - at.partition.from + 1 })
	case expr.Rank:
		return ofPlace(func(at *place) int64 { return at.peers.from - at.partition.from + 1 })
	case expr.DenseRank:
		return ofPlace(func(at *place) int64 { return at.group - at.firstGroup + 1 })
	case expr.PercentRank:
		return ofPlace(func(at *place) float64 {
			return float64(at.peers.from-at.partition.from) / float64(max(at.partition.len()-1, 1))
		})
	case expr.CumeDist:
		return ofPlace(func(at *place) float64 {
			return float64(at.peers.to-at.partition.from) / float64(at.partition.len())
		})
	case expr.Ntile:
		return tiles(c.Args[0])
	}
	return nil
}

// tiles cuts a partition into runs whose lengths differ by at most one, with the longer ones first.
func tiles(count *expr.Expr) windowFunction {
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		counts, numbers := rows.Columns[count.ID].Flat(a), a.Zeros[int64](len(places))
		for i, n := range counts.As[int64]() {
			if counts.IsNull(i) {
				continue
			}
			if n <= 0 {
				return counts, errors.New("the argument of ntile must be above zero")
			}
			row, total := places[i].row-places[i].partition.from, places[i].partition.len()
			size, longer := total/n, total%n
			if inLonger := longer * (size + 1); row < inLonger {
				numbers[i] = row/(size+1) + 1
			} else {
				numbers[i] = longer + (row-inLonger)/size + 1
			}
		}
		return table.VectorOf(numbers, counts.Nulls), nil
	}
}

// A tally numbers from 0 the rows of a tape that a call counts.
type tally interface {
	// numbersIn returns the numbers of those in a span.
	numbersIn(span) span
	// locate returns the position of the row with a number. If there is none, that is outside the tape.
	locate(number int64) int64
}

type everyRow struct{}

func (everyRow) numbersIn(s span) span     { return s }
func (everyRow) locate(number int64) int64 { return number }

// countedRows goes by a column that has, for each row, how many have been counted up to it.
type countedRows struct {
	atStart, atEnd *cursor[int64]
	seeker         seeker[int64]
	all            span
}

func newCountedRows(t *tape, column int) *countedRows {
	return &countedRows{
		atStart: newNumberCursor(t, column), atEnd: newNumberCursor(t, column), all: span{0, t.rows()},
		seeker: seeker[int64]{cursor: newNumberCursor(t, column), passesEqual: true},
	}
}

func (c *countedRows) numbersIn(s span) span {
	before := func(counts *cursor[int64], position int64) int64 {
		if position == 0 {
			return 0
		}
		return counts.at(position - 1)
	}
	return span{before(c.atStart, s.from), before(c.atEnd, s.to)}
}

func (c *countedRows) locate(number int64) int64 {
	if number < 0 {
		return nowhere
	}
	return c.seeker.seek(c.all, number)
}

// countsAt returns a call's second argument, cut to a size that cannot overflow. Without one, each row has 1.
func countsAt(a *table.Arena, c WindowCall, rows *table.Batch) (counts []int64, nulls []bool) {
	counts = a.Make[int64](rows.Rows)
	if len(c.Args) < 2 {
		for i := range counts {
			counts[i] = 1
		}
		return counts, nil
	}
	v := rows.Columns[c.Args[1].ID].Flat(a)
	for i, n := range v.As[int64]() {
		counts[i] = min(max(n, -MostOffset), MostOffset)
	}
	return counts, v.Nulls
}

// shifted is lag or lead, which look at the whole partition whatever the frame.
func shifted(t *tape, c WindowCall, counted tally) windowFunction {
	values := newPicker(t, int(c.Args[0].ID))
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		offsets, nulls := countsAt(a, c, rows)
		positions := a.Make[int64](len(places))
		for i, offset := range offsets {
			if c.Function == expr.Lag {
				offset = -offset
			}
			at := &places[i]
			position, own := at.row, counted.numbersIn(span{at.row, at.row + 1})
			if offset < 0 {
				position = counted.locate(own.from + offset)
			} else if offset > 0 {
				position = counted.locate(own.to - 1 + offset)
			}
			if !at.partition.has(position) || nulls != nil && nulls[i] {
				position = nowhere
			}
			positions[i] = position
		}
		return values.pick(a, positions), nil
	}
}

// talliesFor returns one for each piece of a frame, so that each moves in one direction.
func talliesFor(frames *framer, newTally func() tally) (tallies []tally) {
	for range frames.pieces {
		tallies = append(tallies, newTally())
	}
	return tallies
}

// valueInFrame is first_value, last_value or nth_value. It counts off the rows of each piece in turn.
func valueInFrame(t *tape, c WindowCall, frames *framer, newTally func() tally) windowFunction {
	values, tallies := newPicker(t, int(c.Args[0].ID)), talliesFor(frames, newTally)
	fromEnd := c.Function == expr.LastValue
	find := func(row int, nth int64) int64 {
		for i := range tallies {
			if fromEnd {
				i = len(tallies) - 1 - i
			}
			switch numbers := tallies[i].numbersIn(frames.pieces[i][row]); {
			case nth > numbers.len():
				nth -= numbers.len()
			case fromEnd:
				return tallies[i].locate(numbers.to - nth)
			default:
				return tallies[i].locate(numbers.from + nth - 1)
			}
		}
		return nowhere
	}
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		frames.frame(a, rows, places)
		nths, nulls := countsAt(a, c, rows)
		positions := slices.Repeat([]int64{nowhere}, len(places))
		for row, nth := range nths {
			if nulls != nil && nulls[row] {
				continue
			}
			if nth <= 0 {
				return table.Vector{}, errors.New("the second argument of nth_value must be above zero")
			}
			positions[row] = find(row, nth)
		}
		return values.pick(a, positions), nil
	}
}

// frameCounts is the aggregate count.
func frameCounts(frames *framer, newTally func() tally) windowFunction {
	tallies := talliesFor(frames, newTally)
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		frames.frame(a, rows, places)
		counts := a.Zeros[int64](len(places))
		for i, counted := range tallies {
			for row, piece := range frames.pieces[i] {
				counts[row] += counted.numbersIn(piece).len()
			}
		}
		return table.VectorOf(counts, nil), nil
	}
}
