package table

import (
	"github.com/dalang/dalang/internal/data/codec"
)

// A Buffer keeps copies of any number of rows, as a hash table or a sort must. Its texts are offsets into one array of
// bytes, so it has nothing for the garbage collector to scan. The zero value is empty.
//
// What it gives out is lent until it next changes. Goroutines may read it together.
type Buffer struct {
	Rows    int
	columns []*bufferColumn
}

type bufferColumn struct {
	// flat has the values, unless they are text, and the NULLs.
	flat Vector
	// Text i is text[ends[i]:ends[i+1]].
	text []byte
	ends []int64
	// nestedBytes counts what nested values refer to.
	nestedBytes int
}

// Append copies some vectors of so many rows.
func (b *Buffer) Append(a *Arena, rows int, columns []Vector) {
	for len(b.columns) < len(columns) {
		b.columns = append(b.columns, new(bufferColumn))
	}
	for i, v := range columns {
		b.columns[i].append(a, v.Flat(a), b.Rows)
	}
	b.Rows += rows
}

func (c *bufferColumn) append(a *Arena, v Vector, before int) {
	if v.Nulls != nil {
		c.flat.Nulls = append(c.flat.Nulls, make([]bool, before-len(c.flat.Nulls))...)
		c.flat.Nulls = append(c.flat.Nulls, v.Nulls...)
	} else if c.flat.Nulls != nil {
		c.flat.Nulls = append(c.flat.Nulls, make([]bool, v.Len())...)
	}
	switch values := c.agree(a, v).Values.(type) {
	case Slice[bool]:
		appendValues(c, values)
	case Slice[int64]:
		appendValues(c, values)
	case Slice[Short]:
		appendValues(c, values)
	case Slice[float64]:
		appendValues(c, values)
	case Slice[Wide]:
		appendValues(c, values)
	case Slice[string]:
		c.appendTexts(values)
	default:
		if c.flat.Values == nil {
			c.flat.Values = values.slice(0, 0)
		}
		c.flat.Values = c.flat.Values.append(values)
		c.nestedBytes += v.Bytes()
	}
}

// agree gives new decimals the width of those before. They are all Shorts until one does not fit.
func (c *bufferColumn) agree(a *Arena, v Vector) Vector {
	if _, areWide := c.flat.Values.(Slice[Wide]); areWide {
		return v.Plain(a)
	}
	v = v.Shortened(a)
	if _, isWide := v.Values.(Slice[Wide]); isWide && c.flat.Values != nil {
		c.flat = c.flat.Plain(nil)
	}
	return v
}

func appendValues[T Number](c *bufferColumn, more Slice[T]) {
	values, _ := c.flat.Values.(Slice[T])
	c.flat.Values = Slice[T](append(Grow(values, len(more)), more...))
}

func (c *bufferColumn) appendTexts(texts []string) {
	if len(c.ends) == 0 {
		c.ends = append(c.ends, 0)
	}
	first := len(c.ends)
	c.ends = Grow(c.ends, len(texts))[:first+len(texts)]
	ends, end := c.ends[first:], len(c.text)
	for i, text := range texts {
		end += len(text)
		ends[i] = int64(end)
	}
	start := len(c.text)
	c.text = Grow(c.text, end-start+textSlack)[:end]
	copyTexts(c.text[start:end+textSlack], texts)
}

// Gather implements Source.
func (c *bufferColumn) Gather(a *Arena, rows []int32) Vector {
	if c.ends == nil {
		return c.flat.Gather(a, rows)
	}
	texts, all, ends := a.Make[string](len(rows)), codec.UnsafeString(c.text), c.ends
	for i, row := range rows {
		texts[i] = all[ends[row]:ends[row+1]]
	}
	return VectorOf(texts, gatherNulls(a, c.flat.Nulls, rows))
}

// Column returns the rows of one column. The buffer has had some.
func (b *Buffer) Column(i int) Source { return b.columns[i] }

// Select returns a batch of some rows, and copies no value.
func (b *Buffer) Select(rows []int32) *Batch {
	selected := Lend(len(rows), make([]Vector, len(b.columns)))
	for i, c := range b.columns {
		selected.Columns[i] = Picked(c, rows)
	}
	return selected
}

// Slice returns a batch of a run of rows.
func (b *Buffer) Slice(a *Arena, from, to int) *Batch {
	rows := a.Make[int32](to - from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	sliced := b.Select(rows)
	for i, c := range b.columns {
		if c.ends == nil {
			sliced.Columns[i] = c.flat.Slice(from, to)
		}
	}
	return sliced
}

// EachSlice calls f with all the rows in order, so many at a time. It resets the arena for each slice.
func (b *Buffer) EachSlice(a *Arena, size int, f func(first int, slice *Batch) error) error {
	for first := 0; first < b.Rows; first += size {
		a.Reset()
		if err := f(first, b.Slice(a, first, min(first+size, b.Rows))); err != nil {
			return err
		}
	}
	return nil
}

// Bytes is about the memory that the rows take.
func (b *Buffer) Bytes() (bytes int64) {
	const word = 8
	for _, c := range b.columns {
		bytes += int64(len(c.text) + word*len(c.ends) + len(c.flat.Nulls) + c.nestedBytes)
		if c.flat.Values != nil && c.nestedBytes == 0 {
			bytes += int64(Vector{Values: c.flat.Values}.Bytes())
		}
	}
	return bytes
}

// Reset empties the buffer, and keeps its memory for more rows of the same columns.
func (b *Buffer) Reset() {
	b.Rows = 0
	for _, c := range b.columns {
		Poison(c.text)
		c.text, c.ends = c.text[:0], c.ends[:0]
		c.flat.Nulls, c.nestedBytes = nil, 0
		switch values := c.flat.Values.(type) {
		case Slice[bool]:
			c.flat.Values = values[:0]
		case Slice[int64]:
			c.flat.Values = values[:0]
		case Slice[Short]:
			c.flat.Values = values[:0]
		case Slice[float64]:
			c.flat.Values = values[:0]
		default:
			c.flat.Values = nil
		}
	}
}

// Free is Reset for a buffer that will hardly be used again. Others may then have its memory.
func (b *Buffer) Free() {
	for _, c := range b.columns {
		Free(c.text)
		Free(c.ends)
		switch values := c.flat.Values.(type) {
		case Slice[int64]:
			Free(values)
		case Slice[Short]:
			Free(values)
		case Slice[float64]:
			Free(values)
		}
	}
	*b = Buffer{}
}
