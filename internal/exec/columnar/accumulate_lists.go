package columnar

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// A collector keeps all the values of each group, for an aggregate that no summary will do for. It only appends them
// as they come, and sorts them by group when they are asked for. The state of a group is the list of its values.
type collector struct {
	element table.Type
	values  table.Buffer
	// ids has the group of each value.
	ids    []int32
	groups int
	// Once they are arranged, the values of group i are at order[starts[i]:starts[i+1]].
	order, starts []int32
}

func (c *collector) resize(groups int) {
	if groups == 0 {
		c.values.Reset()
		c.ids = c.ids[:0]
	}
	c.groups, c.starts = groups, nil
}

// bytes allows for the copies that arranging and choosing make.
func (c *collector) bytes() int { return 2*int(c.values.Bytes()) + 16*len(c.ids) + 4*c.groups }

func (c *collector) add(a *table.Arena, ids []int32, args []table.Vector) error {
	v := args[0]
	if v.Nulls != nil {
		rows := table.Keep(a, table.Every(len(ids)), v.Nulls, false)
		v, ids = v.Gather(a, rows), table.Gather(a, ids, rows)
	}
	c.ids = append(table.Grow(c.ids, len(ids)), ids...)
	c.keep(a, v)
	return nil
}

func (c *collector) merge(a *table.Arena, ids []int32, state table.Vector) error {
	flattened := state.Lists().Flatten(a)
	c.ids = table.Grow(c.ids, flattened.Elements.Len())
	for row, span := range flattened.Spans {
		for range span.Len() {
			c.ids = append(c.ids, ids[row])
		}
	}
	c.keep(a, flattened.Elements)
	return nil
}

func (c *collector) keep(a *table.Arena, values table.Vector) {
	c.values.Append(a, values.Len(), []table.Vector{values})
	c.starts = nil
}

// arranged returns the values of a run of groups, one group after the other, and the span of each group among them.
func (c *collector) arranged(a *table.Arena, from, to int) (table.Vector, []table.Span) {
	spans := a.Zeros[table.Span](to - from)
	switch {
	case len(c.ids) == 0:
		return table.NewVector(c.element, 0), spans
	case c.groups == 1:
		spans[0].To = int32(len(c.ids))
		return c.values.Slice(a, 0, len(c.ids)).Columns[0].Flat(a), spans
	case c.starts == nil:
		c.order = resized(c.order, len(c.ids))
		c.starts = table.SortByNumber(nil, c.ids, c.groups, c.order)
	}
	first := c.starts[from]
	for i := range spans {
		spans[i] = table.Span{From: c.starts[from+i] - first, To: c.starts[from+i+1] - first}
	}
	return c.values.Column(0).Gather(a, c.order[first:c.starts[to]]), spans
}

func (c *collector) state(a *table.Arena, from, to int) table.Vector {
	values, spans := c.arranged(a, from, to)
	return table.ListVector(spans, values.Plain(a), nil)
}

// lists is array_agg. Values without a key, or with equal ones, stay in the order in which they came.
type lists struct{ collector }

// merge refuses early a group that no row could hold, since nothing else would stop its growth.
func (l *lists) merge(a *table.Arena, ids []int32, state table.Vector) error {
	if l.groups == 1 && l.values.Bytes() > table.MaxRowBytes {
		return table.ErrRowTooLarge
	}
	return l.collector.merge(a, ids, state)
}

func (l *lists) result(a *table.Arena, from, to int) (table.Vector, error) {
	rows, spans := l.arranged(a, from, to)
	nulls := a.Make[bool](len(spans))
	for i, span := range spans {
		nulls[i] = span.Len() == 0
	}
	fields := rows.Plain(a).Structs().Fields
	if len(fields) == 1 {
		return table.ListVector(spans, fields[0], nulls), nil
	}
	keys, order := fields[1].As[string](), a.Make[int32](rows.Len())
	for i := range order {
		order[i] = int32(i)
	}
	byKey := func(i, j int32) int { return cmp.Or(strings.Compare(keys[i], keys[j]), cmp.Compare(i, j)) }
	for _, span := range spans {
		slices.SortFunc(order[span.From:span.To], byKey)
	}
	return table.ListVector(spans, fields[0].Gather(a, order), nulls), nil
}
