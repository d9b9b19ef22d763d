package table

import "slices"

// A Piece is the values of some rows of a vector.
type Piece struct {
	Rows   []int32
	Values Vector
}

// Assemble makes a flat vector of so many rows, from flat pieces that cover them all. A later piece overrides
// an earlier one.
func Assemble(a *Arena, t Type, rows int, pieces []Piece) Vector {
	if rows == 0 {
		return NewVector(t, 0)
	}
	if last := pieces[len(pieces)-1]; len(last.Rows) == rows {
		return last.Values
	}
	isWide := func(p Piece) bool {
		_, is := p.Values.Values.(Slice[Wide])
		return is
	}
	if slices.ContainsFunc(pieces, isWide) {
		for i := range pieces {
			pieces[i].Values = pieces[i].Values.Plain(a)
		}
	}
	var whole Vector
	switch pieces[0].Values.Values.(type) {
	case Slice[bool]:
		whole = assemble[bool](a, rows, pieces)
	case Slice[int64]:
		whole = assemble[int64](a, rows, pieces)
	case Slice[Short]:
		whole = assemble[Short](a, rows, pieces)
	case Slice[float64]:
		whole = assemble[float64](a, rows, pieces)
	case Slice[Wide]:
		whole = assemble[Wide](a, rows, pieces)
	case Slice[string]:
		whole = assemble[string](a, rows, pieces)
	default:
		return assembleAny(a, rows, pieces)
	}
	if slices.ContainsFunc(pieces, func(p Piece) bool { return p.Values.Nulls != nil }) {
		whole.Nulls = a.Make[bool](rows)
		for _, p := range pieces {
			for i, row := range p.Rows {
				whole.Nulls[row] = p.Values.IsNull(i)
			}
		}
	}
	return whole
}

func assemble[T any](a *Arena, rows int, pieces []Piece) Vector {
	values := a.Make[T](rows)
	for _, p := range pieces {
		for i, value := range p.Values.As[T]() {
			values[p.Rows[i]] = value
		}
	}
	return VectorOf(values, nil)
}

// assembleAny puts the pieces end to end, and then takes each row from its place.
func assembleAny(a *Arena, rows int, pieces []Piece) Vector {
	var all Vector
	places, next := a.Make[int32](rows), int32(0)
	for _, p := range pieces {
		all.Append(p.Values)
		for _, row := range p.Rows {
			places[row] = next
			next++
		}
	}
	return all.Take(places)
}
