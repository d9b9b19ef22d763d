package columnar

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A textJoiner is string_agg, in the order of the frame. Its result is as long as the frame's texts, so it reads those
// anew whenever they change. It goes by their numbers, and so never looks at a NULL.
type textJoiner struct {
	frames    *framer
	tallies   []tally
	texts     cursor[string]
	separator string

	// last has the numbers of the texts that were joined last, which the next rows may have too.
	last   []span
	joined string
}

func joinedTexts(t *tape, c WindowCall, frames *framer, newTally func() tally) windowFunction {
	j := &textJoiner{frames: frames, tallies: talliesFor(frames, newTally)}
	j.texts.reader = t.newReader(int(c.Args[0].ID))
	j.texts.decode = func(_ *table.Arena, v table.Vector) []string { return v.As[string]() }
	return func(a *table.Arena, rows *table.Batch, places []place) (table.Vector, error) {
		j.separator = rows.Columns[c.Args[1].ID].Slice(0, 1).Flat(a).As[string]()[0]
		frames.frame(a, rows, places)
		return j.joinAll(a, len(places))
	}
}

func (j *textJoiner) joinAll(a *table.Arena, rows int) (table.Vector, error) {
	joined, nulls := a.Make[string](rows), a.Make[bool](rows)
	numbers, made := make([]span, len(j.tallies)), 0
	for row := range rows {
		nulls[row] = true
		for i, counted := range j.tallies {
			numbers[i] = counted.numbersIn(j.frames.pieces[i][row])
			nulls[row] = nulls[row] && numbers[i].len() == 0
		}
		if !slices.Equal(numbers, j.last) {
			if made > table.MaxBatchBytes {
				return table.Vector{}, expr.ErrTooManyRows
			}
			if err := j.join(numbers); err != nil {
				return table.Vector{}, err
			}
			made += len(j.joined)
		}
		joined[row] = j.joined
	}
	return table.VectorOf(joined, nulls), nil
}

func (j *textJoiner) join(numbers []span) error {
	var text strings.Builder
	separator := ""
	for i, piece := range numbers {
		for number := piece.from; number < piece.to; number++ {
			text.WriteString(separator)
			text.WriteString(j.texts.at(j.tallies[i].locate(number)))
			separator = j.separator
			if err := expr.CheckLength(int64(text.Len())); err != nil {
				return err
			}
		}
	}
	j.last, j.joined = append(j.last[:0], numbers...), text.String()
	return nil
}
