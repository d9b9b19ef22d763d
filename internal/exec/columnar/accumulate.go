package columnar

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A Call is one of the aggregates that kernels compute. Every other aggregate is written with these.
type Call expr.Primitive

// The functions of a Call.
const (
	Count     = expr.PrimitiveCount
	Sum       = expr.PrimitiveSum
	Min       = expr.PrimitiveMin
	Max       = expr.PrimitiveMax
	Variance  = expr.PrimitiveVariance
	JoinTexts = expr.PrimitiveJoinTexts
	// CountDistinct is only for a WindowCall.
	CountDistinct = "count_distinct"
)

// An accumulator holds one Call's state for each group. ids gives the group of each row, and the vectors are flat.
type accumulator interface {
	// resize adds groups, or with 0 forgets them all.
	resize(groups int)
	add(a *table.Arena, ids []int32, args []table.Vector) error
	// merge adds what another accumulator's state returned.
	merge(a *table.Arena, ids []int32, state table.Vector) error
	// state and result lend those of a run of groups.
	state(a *table.Arena, from, to int) table.Vector
	result(a *table.Arena, from, to int) (table.Vector, error)
	bytes() int
}

func (c Call) stateType() table.Type {
	switch {
	case c.Function == Variance:
		return table.Of(table.Bytes)
	case c.Function == Sum && c.Type.Kind != table.Float:
		return table.AnyNumeric
	case c.Function == expr.PrimitiveSketch || c.Function == expr.PrimitiveReduce:
		return table.Of(table.Bytes)
	case c.Function == expr.PrimitiveCollect || c.Function == expr.PrimitivePick:
		return table.ListOf(c.Args[0].Type)
	}
	return c.Type
}

func (g *groups) newAccumulator(c Call) accumulator {
	if kept := algebraOf(c.Function); kept != nil {
		return kept.newAccumulator()
	}
	switch c.Function {
	case Count:
		g.sizes.areNeeded = true
		return &counts{sizes: &g.sizes}
	case expr.PrimitiveCollect:
		all := &lists{collector: collector{element: c.Args[0].Type}}
		g.collectors = append(g.collectors, &all.collector)
		return all
	case expr.PrimitivePick:
		return g.newPick(c)
	case expr.PrimitiveSketch:
		return &sketches{}
	case expr.PrimitiveReduce:
		return reduction{c.Reducer.NewStates(c.Args[0].Type), g.task}
	case Variance:
		return &moments{}
	case JoinTexts:
		separator, _ := c.Args[1].Value.(string)
		return &texts{separator: separator, order: table.Keys{Directions: c.Directions}}
	case Sum:
		if c.Type.Kind == table.Float {
			return &floatSums{}
		}
		return &exactSums{kind: c.Type.Kind}
	}
	return newExtremes(c.Type, c.Function == Max)
}

// cells is a value for each group, which is NULL until one comes.
type cells[T any] struct {
	values []T
	empty  []bool
	// referred counts the bytes that the values refer to.
	referred int
}

func (c *cells[T]) resize(groups int) {
	if groups == 0 {
		clear(c.values)
		c.values, c.empty, c.referred = c.values[:0], c.empty[:0], 0
	}
	c.values = append(c.values, make([]T, groups-len(c.values))...)
	for len(c.empty) < groups {
		c.empty = append(c.empty, true)
	}
}

func (c *cells[T]) bytes() int {
	const largestValue = 24
	return largestValue*len(c.values) + c.referred
}

// mapCells returns f of each value of a run that is not NULL.
func mapCells[T, R any](c *cells[T], from, to int, f func(T) R) table.Vector {
	results := make([]R, to-from)
	for i, value := range c.values[from:to] {
		if !c.empty[from+i] {
			results[i] = f(value)
		}
	}
	return table.VectorOf(results, c.empty[from:to])
}

// A moment is a count, a mean and the squares about it. The mean is measured from an origin, which is one of the
// values. So unlike a plain sum of squares, it loses no digits where the values are large and close together.
type moment struct{ Count, Origin, Mean, Squares float64 }

type moments struct{ cells[moment] }

// with is the parallel variance of Chan, Golub and LeVeque. The mean moves toward the other's by the other's share
// of the count. The squares add up, with a term for the gap between the means. For one value it is Welford's update.
func (m moment) with(other moment) moment {
	if other.Count == 0 {
		return m
	}
	if m.Count == 0 {
		m.Origin = other.Origin
	}
	count := m.Count + other.Count
	gap := (other.Origin - m.Origin) + (other.Mean - m.Mean)
	return moment{
		Count:   count,
		Origin:  m.Origin,
		Mean:    m.Mean + gap*(other.Count/count),
		Squares: m.Squares + other.Squares + gap*(m.Count*other.Count/count)*gap,
	}
}

func (m *moments) combine(id int32, other moment) {
	m.values[id] = m.values[id].with(other)
	m.empty[id] = false
}

func (m *moments) add(_ *table.Arena, ids []int32, args []table.Vector) error {
	for row, f := range args[0].As[float64]() {
		if !args[0].IsNull(row) {
			m.combine(ids[row], moment{Count: 1, Origin: f})
		}
	}
	return nil
}

func (m *moments) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	for row, encoded := range state.As[string]() {
		if encoded == "" {
			continue
		}
		float := func(i int) float64 { return math.Float64frombits(binary.BigEndian.Uint64([]byte(encoded[8*i:]))) }
		m.combine(ids[row], moment{float(0), float(1), float(2), float(3)})
	}
	return nil
}

func (m *moments) state(_ *table.Arena, from, to int) table.Vector {
	return mapCells(&m.cells, from, to, func(value moment) string {
		encoded, _ := binary.Append(nil, binary.BigEndian, value)
		return string(encoded)
	})
}

func (m *moments) result(_ *table.Arena, from, to int) (table.Vector, error) {
	variance := func(value moment) float64 { return value.Squares / value.Count }
	return mapCells(&m.cells, from, to, variance), nil
}

// texts holds an entry for each text: the lengths of its sort key and of itself, and then both.
type texts struct {
	cells[[]byte]
	separator string
	order     table.Keys
}

func (t *texts) add(_ *table.Arena, ids []int32, args []table.Vector) error {
	keys := t.order.Of(args[2:], len(ids))
	var entry []byte
	for row, text := range args[0].As[string]() {
		if !args[0].IsNull(row) {
			entry = binary.BigEndian.AppendUint32(entry[:0], uint32(len(keys[row])))
			entry = binary.BigEndian.AppendUint32(entry, uint32(len(text)))
			entry = append(entry, keys[row]...)
			entry = append(entry, text...)
			if err := t.append(ids[row], codec.UnsafeString(entry)); err != nil {
				return err
			}
		}
	}
	return nil
}

// append refuses a group whose entries, which hold each text twice and its keys, would not fit in a row.
func (t *texts) append(id int32, entries string) error {
	if len(t.values[id])+len(entries) > table.MaxRowBytes*3/4 {
		return expr.ErrTextTooLong
	}
	t.values[id] = append(t.values[id], entries...)
	t.empty[id] = t.empty[id] && entries == ""
	t.referred += len(entries)
	return nil
}

func (t *texts) merge(_ *table.Arena, ids []int32, state table.Vector) error {
	for row, entries := range state.As[string]() {
		if err := t.append(ids[row], entries); err != nil {
			return err
		}
	}
	return nil
}

func (t *texts) state(_ *table.Arena, from, to int) table.Vector {
	return mapCells(&t.cells, from, to, codec.UnsafeString)
}

func (t *texts) result(_ *table.Arena, from, to int) (joined table.Vector, err error) {
	joined = mapCells(&t.cells, from, to, func(entries []byte) string {
		type keyed struct{ key, text string }
		var rows []keyed
		for len(entries) > 0 {
			middle := 8 + binary.BigEndian.Uint32(entries)
			end := middle + binary.BigEndian.Uint32(entries[4:])
			rows = append(rows, keyed{codec.UnsafeString(entries[8:middle]), codec.UnsafeString(entries[middle:end])})
			entries = entries[end:]
		}
		slices.SortFunc(rows, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
		parts := make([]string, len(rows))
		bytes := int64(len(t.separator)) * int64(len(rows)-1)
		for i, r := range rows {
			parts[i] = r.text
			bytes += int64(len(r.text))
		}
		err = cmp.Or(err, expr.CheckLength(bytes))
		if err != nil {
			return ""
		}
		return strings.Join(parts, t.separator)
	})
	return joined, err
}
