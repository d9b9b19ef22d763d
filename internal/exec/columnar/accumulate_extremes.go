package columnar

import (
	"cmp"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// extremes has the least or the greatest value of each group.
type extremes[T any] struct {
	cells[T]
	isMax   bool
	compare func(a, b T) int
	// contenders, if set, lists at least the rows that beat their group's best so far. Soon there are hardly any.
	contenders func(e *extremes[T], ids []int32, values []T, rows []int32) []int32
	// own, if set, copies a value that is lent, and size gives the bytes that one refers to.
	own  func(T) T
	size func(T) int
}

func newExtremes(t table.Type, isMax bool) accumulator {
	switch table.NewVector(t, 0).Values.(type) {
	case table.Slice[int64]:
		return &extremes[int64]{isMax: isMax, compare: cmp.Compare[int64], contenders: contenders[int64]}
	case table.Slice[float64]:
		byRank := func(a, b float64) int { return cmp.Compare(table.FloatRank(a), table.FloatRank(b)) }
		return &extremes[float64]{isMax: isMax, compare: byRank, contenders: contenders[float64]}
	case table.Slice[table.Wide]:
		return &extremes[table.Wide]{isMax: isMax, compare: table.Wide.Compare}
	case table.Slice[bool]:
		byNumber := func(a, b bool) int { return cmp.Compare(table.IntOf(a), table.IntOf(b)) }
		return &extremes[bool]{isMax: isMax, compare: byNumber}
	case table.Slice[string]:
		return &extremes[string]{
			isMax: isMax, compare: strings.Compare, contenders: contenders[string],
			own: strings.Clone, size: func(text string) int { return len(text) },
		}
	}
	return &nestedExtremes{typ: t, isMax: isMax}
}

// contenders asks which rows do not lose, so that it also lists those where either value is NaN.
func contenders[T cmp.Ordered](e *extremes[T], ids []int32, values []T, rows []int32) []int32 {
	best, empty, isMax := e.values, e.empty, e.isMax
	for row, value := range values {
		id := ids[row]
		loses := isMax && value <= best[id] || !isMax && value >= best[id]
		if !loses || empty[id] {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func (e *extremes[T]) add(a *table.Arena, ids []int32, args []table.Vector) error {
	return e.merge(a, ids, args[0])
}

func (e *extremes[T]) merge(a *table.Arena, ids []int32, state table.Vector) error {
	values, rows := state.Plain(a).As[T](), table.Every(len(ids))
	if e.contenders != nil {
		rows = e.contenders(e, ids, values, a.Make[int32](len(ids))[:0])
	}
	for _, row := range rows {
		id, value := ids[row], values[row]
		if state.IsNull(int(row)) || !e.empty[id] && !e.beats(value, e.values[id]) {
			continue
		}
		if e.own != nil {
			value = e.own(value)
		}
		if e.size != nil {
			e.referred += e.size(value) - e.size(e.values[id])
		}
		e.values[id], e.empty[id] = value, false
	}
	return nil
}

func (e *extremes[T]) beats(value, best T) bool {
	order := e.compare(value, best)
	return order != 0 && order > 0 == e.isMax
}

func (e *extremes[T]) state(_ *table.Arena, from, to int) table.Vector {
	return table.VectorOf(e.values[from:to], e.empty[from:to])
}

func (e *extremes[T]) result(a *table.Arena, from, to int) (table.Vector, error) {
	return e.state(a, from, to), nil
}

// nestedExtremes compares lists, maps and structs by their keys.
type nestedExtremes struct {
	cells[rankedValue]
	typ     table.Type
	isMax   bool
	encoder table.Keys
}

// A rankedValue is a vector of one row, with its key.
type rankedValue struct {
	key   string
	value table.Vector
}

func (r rankedValue) bytes() int {
	if r.key == "" {
		return 0
	}
	const vectorBytes = 256
	return vectorBytes + len(r.key) + r.value.Bytes()
}

func (e *nestedExtremes) add(a *table.Arena, ids []int32, args []table.Vector) error {
	return e.merge(a, ids, args[0])
}

func (e *nestedExtremes) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	for row, key := range e.encoder.Of([]table.Vector{state}, len(ids)) {
		id := ids[row]
		best := &e.values[id]
		beats := e.empty[id] || key != best.key && key > best.key == e.isMax
		if state.IsNull(row) || !beats {
			continue
		}
		e.referred -= best.bytes()
		value := table.Vector{Values: state.Slice(row, row+1).Values}
		*best, e.empty[id] = rankedValue{strings.Clone(key), value.Detached()}, false
		e.referred += best.bytes()
	}
	return nil
}

func (e *nestedExtremes) state(_ *table.Arena, from, to int) table.Vector {
	all, null := table.NewVector(e.typ, 0), table.NullVector(e.typ, 1)
	for id := from; id < to; id++ {
		if e.empty[id] {
			all.Append(null)
		} else {
			all.Append(e.values[id].value)
		}
	}
	return all
}

func (e *nestedExtremes) result(a *table.Arena, from, to int) (table.Vector, error) {
	return e.state(a, from, to), nil
}
