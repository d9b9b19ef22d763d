package columnar

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// listsOfFrames is array_agg, in the order of the frame. Neighbouring rows with the same frame share one list.
func listsOfFrames(t *tape, c WindowCall, frames *framer, newTally func() tally) windowFunction {
	// A batch is cut if its lists have more elements than this. One list must fit in a row.
	const mostOfBatch, mostOfRow = 1 << 18, table.MaxRowBytes / 8
	tallies, values := talliesFor(frames, newTally), newPicker(t, int(c.Args[0].ID))
	var positions []int64
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		frames.frame(a, rows, places)
		spans, nulls := a.Zeros[table.Span](len(places)), a.Make[bool](len(places))
		numbers, last := make([]span, len(tallies)), []span(nil)
		positions = positions[:0]
		for row := range places {
			var length int64
			for i, counted := range tallies {
				numbers[i] = counted.numbersIn(frames.pieces[i][row])
				length += numbers[i].len()
			}
			nulls[row] = length == 0
			switch {
			case slices.Equal(numbers, last):
				spans[row] = spans[row-1]
				continue
			case len(positions) > mostOfBatch:
				return table.Vector{}, expr.ErrTooManyRows
			case length > mostOfRow:
				return table.Vector{}, table.ErrRowTooLarge
			}
			spans[row] = table.Span{From: int32(len(positions)), To: int32(len(positions)) + int32(length)}
			positions, last = appendPositions(positions, tallies, numbers), append(last[:0], numbers...)
		}
		return table.ListVector(spans, values.pick(a, positions).Plain(a).Field(0), nulls), nil
	}
}

func appendPositions(positions []int64, tallies []tally, numbers []span) []int64 {
	for i, piece := range numbers {
		for number := piece.from; number < piece.to; number++ {
			positions = append(positions, tallies[i].locate(number))
		}
	}
	return positions
}
