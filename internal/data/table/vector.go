package table

import (
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
)

// physical is how the values of a kind are held.
type physical byte

const (
	boolValues physical = iota
	intValues
	floatValues
	wideValues
	textValues
	listValues
	structValues
)

func (k Kind) physical() physical {
	return [...]physical{
		Null: boolValues, Bool: boolValues,
		Int: intValues, Date: intValues, Timestamp: intValues, Instant: intValues, Time: intValues,
		Float:   floatValues,
		Numeric: wideValues, NanoTimestamp: wideValues, NanoInstant: wideValues, Interval: wideValues,
		Text: textValues, Bytes: textValues, UUID: textValues, JSON: textValues,
		List: listValues, Map: listValues,
		Struct: structValues,
	}[k]
}

// A Short stands for a Wide, such as the digits of a decimal, where all those of a vector fit in 64 bits.
// Only a lent batch has them.
type Short int64

// Values is a Slice of bool, int64, float64, Wide, Short or string. Or it is *Lists or *Structs (nested.go).
type Values interface {
	len() int
	take(rows []int32) Values
	slice(from, to int) Values
	append(more Values) Values
	repeat(n int) Values
	// extended has n zero values more, and may use the memory of these.
	extended(n int) Values
	swap(i, j int)
	clear(from, to int)
	bytesIn(from, to int) int
}

// Slice is the values of a Vector.
type Slice[T any] []T

func (s Slice[T]) len() int                  { return len(s) }
func (s Slice[T]) slice(from, to int) Values { return s[from:to:to] }
func (s Slice[T]) append(more Values) Values { return append(s, more.(Slice[T])...) }
func (s Slice[T]) repeat(n int) Values       { return slices.Repeat(s[:1], n) }

func (s Slice[T]) extended(n int) Values { return append(s, make([]T, n)...) }
func (s Slice[T]) swap(i, j int)         { s[i], s[j] = s[j], s[i] }
func (s Slice[T]) clear(from, to int)    { clear(s[from:to]) }

func (s Slice[T]) bytesIn(from, to int) int {
	const word = 8
	switch values := any(&s).(type) {
	case *Slice[bool]:
		return to - from
	case *Slice[Wide]:
		return 2 * word * (to - from)
	case *Slice[string]:
		bytes := 2 * word * (to - from)
		for _, text := range (*values)[from:to] {
			bytes += len(text)
		}
		return bytes
	}
	return word * (to - from)
}

func (s Slice[T]) take(rows []int32) Values {
	taken := make(Slice[T], len(rows))
	for i, row := range rows {
		if row >= 0 {
			taken[i] = s[row]
		}
	}
	return taken
}

func newValues(t Type, n int) Values {
	switch t.Kind.physical() {
	case boolValues:
		return make(Slice[bool], n)
	case intValues:
		return make(Slice[int64], n)
	case floatValues:
		return make(Slice[float64], n)
	case wideValues:
		return make(Slice[Wide], n)
	case textValues:
		return make(Slice[string], n)
	case listValues:
		return &Lists{Spans: make([]Span, n), Elements: NewVector(t.Element(), 0), isGrowing: true}
	}
	return &Structs{Rows: n, Fields: NewBatch(t.Fields, n).Columns}
}

// A Vector is one column of a batch. Its receiver does not change it.
//
// A flat vector has its Values and Nulls. In a lent batch, one may instead pick its rows from a Source (picked.go).
// The methods in this file are for flat ones, but for Len, Slice and Bytes.
type Vector struct {
	// Values has the zero value for each NULL.
	Values Values
	// Nulls may be nil if there are none.
	Nulls []bool

	// If source is set, row i is its row picks[i].
	source Source
	picks  []int32
}

// NewVector returns n zero values.
func NewVector(t Type, n int) Vector { return Vector{Values: newValues(t, n)} }

// NullVector returns n NULLs.
func NullVector(t Type, n int) Vector {
	return Vector{Values: newValues(t, n), Nulls: slices.Repeat([]bool{true}, n)}
}

// VectorOf wraps values.
func VectorOf[T any](values []T, nulls []bool) Vector {
	return Vector{Values: Slice[T](values), Nulls: nulls}
}

// As returns the values, which are of type T.
func (v Vector) As[T any]() []T { return v.Values.(Slice[T]) }

// Len counts the rows.
func (v Vector) Len() int {
	if v.source != nil {
		return len(v.picks)
	}
	return v.Values.len()
}

// Integers returns the values if they are int64 or Short.
func (v Vector) Integers() (_ []int64, are bool) {
	switch values := v.Values.(type) {
	case Slice[int64]:
		return values, true
	case Slice[Short]:
		return View[int64](values), true
	}
	return nil, false
}

// ShortVector wraps the digits of decimals.
func ShortVector(digits []int64, nulls []bool) Vector { return VectorOf(View[Short](digits), nulls) }

// IsNull reports whether row i is NULL.
func (v Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// SetNull marks row i, whose value is zero.
func (v *Vector) SetNull(i int) {
	if v.Nulls == nil {
		v.Nulls = make([]bool, v.Len())
	}
	v.Nulls[i] = true
}

// Clear gives every row of a vector that nothing else holds the zero value.
func (v Vector) Clear() { v.Values.clear(0, v.Len()) }

// Reset does so for one row, and makes it not NULL.
func (v Vector) Reset(row int) {
	v.Values.clear(row, row+1)
	if v.Nulls != nil {
		v.Nulls[row] = false
	}
}

// SetRow copies a row that is not nested into a vector that nothing else holds.
func (v *Vector) SetRow(row int, from Vector, fromRow int) {
	if from.IsNull(fromRow) {
		v.SetNull(row)
		return
	}
	switch values := v.Values.(type) {
	case Slice[bool]:
		values[row] = from.As[bool]()[fromRow]
	case Slice[int64]:
		values[row] = from.As[int64]()[fromRow]
	case Slice[float64]:
		values[row] = from.As[float64]()[fromRow]
	case Slice[Wide]:
		values[row] = from.As[Wide]()[fromRow]
	case Slice[string]:
		values[row] = from.As[string]()[fromRow]
	}
}

func (v Vector) extended(n int) Vector {
	v.Values = v.Values.extended(n)
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, make([]bool, n)...)
	}
	return v
}

func (v Vector) swap(i, j int) {
	v.Values.swap(i, j)
	if v.Nulls != nil {
		Slice[bool](v.Nulls).swap(i, j)
	}
}

// Take returns the given rows.
func (v Vector) Take(rows []int32) Vector {
	taken := Vector{Values: v.Values.take(rows)}
	if v.Nulls != nil {
		taken.Nulls = Slice[bool](v.Nulls).take(rows).(Slice[bool])
	}
	return taken
}

// TakeOrNull is Take, with NULL for each negative row.
func (v Vector) TakeOrNull(rows []int32) Vector {
	taken := v.Take(rows)
	for i, row := range rows {
		if row < 0 {
			taken.SetNull(i)
		}
	}
	return taken
}

// Slice returns a run of rows.
func (v Vector) Slice(from, to int) Vector {
	if v.source != nil {
		v.picks = v.picks[from:to:to]
		return v
	}
	v.Values = v.Values.slice(from, to)
	if v.Nulls != nil {
		v.Nulls = v.Nulls[from:to:to]
	}
	return v
}

// Repeat returns the first row n times.
func (v Vector) Repeat(n int) Vector {
	if v.IsNull(0) {
		return Vector{Values: v.Values.repeat(n), Nulls: slices.Repeat([]bool{true}, n)}
	}
	return Vector{Values: v.Values.repeat(n)}
}

// Append adds rows to a vector that nothing else has seen, or to the zero Vector.
func (v *Vector) Append(more Vector) {
	if v.Values == nil {
		v.Values = more.Values.slice(0, 0)
	}
	if more.Nulls != nil {
		v.Nulls = append(append(v.Nulls, make([]bool, v.Len()-len(v.Nulls))...), more.Nulls...)
	} else if v.Nulls != nil {
		v.Nulls = append(v.Nulls, make([]bool, more.Len())...)
	}
	v.Values = v.Values.append(more.Values)
}

// Detached returns v with its text and its nested values copied, so that it keeps no larger buffer alive.
func (v Vector) Detached() Vector {
	switch values := v.Values.(type) {
	case *Lists:
		flat := values.Flatten(nil)
		return ListVector(flat.Spans, flat.Elements.copied(), v.Nulls)
	case *Structs:
		return Vector{Values: values.each(values.Rows, Vector.copied), Nulls: v.Nulls}
	case Slice[string]:
		return v.detachedTexts(values)
	}
	return v
}

// copied returns a plain vector in memory of its own.
func (v Vector) copied() Vector {
	v.Nulls = slices.Clone(v.Nulls)
	switch v.Values.(type) {
	case Slice[string], *Lists, *Structs:
		return v.Detached()
	}
	v.Values = v.Values.slice(0, 0).append(v.Values)
	return v
}

func (v Vector) detachedTexts(texts []string) Vector {
	bytes := make([]byte, v.TextBytes()+textSlack)
	copyTexts(bytes, texts)
	all, copies := codec.UnsafeString(bytes), make(Slice[string], len(texts))
	for i, text := range texts {
		copies[i], all = all[:len(text)], all[len(text):]
	}
	return Vector{Values: copies, Nulls: v.Nulls}
}

// Bytes is about the memory that a copy of v would take. It has been loaded.
func (v Vector) Bytes() int {
	if dictionary, codes := v.Coded(); dictionary != nil {
		return dictionary.bytesOf(codes)
	}
	return v.bytesIn(0, v.Len())
}

func (v Vector) bytesIn(from, to int) int {
	bytes := v.Values.bytesIn(from, to)
	if v.Nulls != nil {
		bytes += to - from
	}
	return bytes
}

// TextBytes adds up the lengths of the values, if they are text or bytes.
func (v Vector) TextBytes() (bytes int64) {
	texts, _ := v.Values.(Slice[string])
	for _, text := range texts {
		bytes += int64(len(text))
	}
	return bytes
}

// physical says how the values of a plain vector are held.
func (v Vector) physical() physical {
	switch v.Values.(type) {
	case Slice[bool]:
		return boolValues
	case Slice[int64]:
		return intValues
	case Slice[float64]:
		return floatValues
	case Slice[Wide]:
		return wideValues
	case Slice[string]:
		return textValues
	case *Lists:
		return listValues
	}
	return structValues
}

// typedColumn spares a loop over rows from asking each vector for its type.
type typedColumn struct {
	physical physical
	nulls    []bool
	bools    []bool
	ints     []int64
	floats   []float64
	wides    []Wide
	texts    []string
	spans    []Span
	// parts has the elements of lists, or the fields of structs.
	parts []typedColumn
}

func typedColumnOf(v Vector) (c typedColumn) {
	v = v.Plain(nil)
	c.physical, c.nulls = v.physical(), v.Nulls
	switch values := v.Values.(type) {
	case Slice[bool]:
		c.bools = values
	case Slice[int64]:
		c.ints = values
	case Slice[float64]:
		c.floats = values
	case Slice[Wide]:
		c.wides = values
	case Slice[string]:
		c.texts = values
	case *Lists:
		c.spans = values.Spans
		c.parts = []typedColumn{typedColumnOf(values.Elements)}
	case *Structs:
		for _, field := range values.Fields {
			c.parts = append(c.parts, typedColumnOf(field))
		}
	}
	return c
}

// IntOf returns 1 for true and 0 for false.
func IntOf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
