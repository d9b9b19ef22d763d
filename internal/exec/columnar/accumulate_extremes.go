package columnar

import (
	"cmp"
	"slices"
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

// nestedExtremes compares lists, maps and structs by their keys. Each value that takes the lead is added to a buffer,
// which is compacted when it has doubled.
type nestedExtremes struct {
	typ     table.Type
	isMax   bool
	encoder table.Keys
	// keys has that of each group's best value, or "". keyBytes adds up their lengths.
	keys     []string
	keyBytes int
	// places has the row in kept of each group's best. The first row there is NULL.
	places []int32
	kept   table.Buffer
	// compactBytes is what kept took after it was last compacted.
	compactBytes int64
}

func (e *nestedExtremes) resize(groups int) {
	if groups == 0 {
		clear(e.keys)
		e.keys, e.keyBytes, e.compactBytes = e.keys[:0], 0, 0
		e.kept.Reset()
		e.kept.Append(nil, 1, []table.Vector{table.NullVector(e.typ, 1)})
	}
	e.keys = append(e.keys, make([]string, groups-len(e.keys))...)
	e.places = resized(e.places, groups)
}

func (e *nestedExtremes) bytes() int { return 32*len(e.keys) + e.keyBytes + int(e.kept.Bytes()) }

func (e *nestedExtremes) add(a *table.Arena, ids []int32, args []table.Vector) error {
	return e.merge(a, ids, args[0])
}

func (e *nestedExtremes) merge(a *table.Arena, ids []int32, state table.Vector) error {
	// winners has the best row of each group that this batch changes. They get the places from first on.
	winners, first := a.Make[int32](len(ids))[:0], int32(e.kept.Rows)
	for row, key := range e.encoder.Of([]table.Vector{state}, len(ids)) {
		id := ids[row]
		best := e.keys[id]
		if state.IsNull(row) || best != "" && (key == best || key > best != e.isMax) {
			continue
		}
		if e.places[id] < first {
			e.places[id] = first + int32(len(winners))
			winners = append(winners, 0)
		}
		winners[e.places[id]-first], e.keys[id] = int32(row), key
		e.keyBytes += len(key) - len(best)
	}
	for _, row := range winners {
		e.keys[ids[row]] = strings.Clone(e.keys[ids[row]])
	}
	e.kept.Append(a, len(winners), []table.Vector{state.Gather(a, winners)})
	e.compact()
	return nil
}

func (e *nestedExtremes) compact() {
	const leastWorthwhile, step = 16 << 10, 4096
	if e.kept.Rows <= len(e.places)+1 || e.kept.Bytes() < 2*e.compactBytes+leastWorthwhile {
		return
	}
	var fresh table.Buffer
	var a table.Arena
	for places := range slices.Chunk(append([]int32{0}, e.places...), step) {
		a.Reset()
		fresh.Append(&a, len(places), e.kept.Select(places).Columns)
	}
	for id := range e.places {
		e.places[id] = int32(id + 1)
	}
	e.kept, e.compactBytes = fresh, fresh.Bytes()
}

func (e *nestedExtremes) state(a *table.Arena, from, to int) table.Vector {
	return e.kept.Column(0).Gather(a, e.places[from:to])
}

func (e *nestedExtremes) result(a *table.Arena, from, to int) (table.Vector, error) {
	return e.state(a, from, to), nil
}
