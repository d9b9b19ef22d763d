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
	nestedValues
)

func (k Kind) physical() physical {
	return [...]physical{
		Null: boolValues, Bool: boolValues,
		Int: intValues, Date: intValues, Timestamp: intValues, Instant: intValues,
		Float:   floatValues,
		Numeric: wideValues,
		Text:    textValues, Bytes: textValues,
		List: nestedValues, Map: nestedValues, Struct: nestedValues,
	}[k]
}

// A Short is the digits of a decimal, where all those of a vector fit in 64 bits. Only a lent batch has them.
type Short int64

// Values is a Slice of bool, int64, float64, Wide, Short, string, or for nested values any.
type Values interface {
	len() int
	take(rows []int32) Values
	slice(from, to int) Values
	append(more Values) Values
	repeat(n int) Values
	clear()
}

// Slice is the values of a Vector.
type Slice[T any] []T

func (s Slice[T]) len() int                  { return len(s) }
func (s Slice[T]) slice(from, to int) Values { return s[from:to:to] }
func (s Slice[T]) append(more Values) Values { return append(s, more.(Slice[T])...) }
func (s Slice[T]) repeat(n int) Values       { return slices.Repeat(s[:1], n) }

func (s Slice[T]) clear() { clear(s) }

func (s Slice[T]) take(rows []int32) Values {
	taken := make(Slice[T], len(rows))
	for i, row := range rows {
		if row >= 0 {
			taken[i] = s[row]
		}
	}
	return taken
}

func (p physical) make(n int) Values {
	switch p {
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
	}
	return make(Slice[any], n)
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
func NewVector(t Type, n int) Vector { return Vector{Values: t.Kind.physical().make(n)} }

// NullVector returns n NULLs.
func NullVector(t Type, n int) Vector {
	return Vector{Values: t.Kind.physical().make(n), Nulls: slices.Repeat([]bool{true}, n)}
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
func (v Vector) Clear() { v.Values.clear() }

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

// Detached returns v with its text copied, so that it keeps no larger buffer alive.
func (v Vector) Detached() Vector {
	texts, isText := v.Values.(Slice[string])
	if !isText {
		return v
	}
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
	const word = 8
	if dictionary, codes := v.Coded(); dictionary != nil {
		return dictionary.bytesOf(codes)
	}
	bytes := len(v.Nulls)
	switch values := v.Values.(type) {
	case Slice[bool]:
		return bytes + len(values)
	case Slice[Wide]:
		return bytes + 2*word*len(values)
	case Slice[string]:
		for _, text := range values {
			bytes += 2*word + len(text)
		}
		return bytes
	case Slice[any]:
		for _, value := range values {
			bytes += nestedBytes(value)
		}
		return bytes
	}
	return bytes + word*v.Len()
}

// TextBytes adds up the lengths of the values, if they are text or bytes.
func (v Vector) TextBytes() (bytes int64) {
	texts, _ := v.Values.(Slice[string])
	for _, text := range texts {
		bytes += int64(len(text))
	}
	return bytes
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
	nested   []any
}

func typedColumnOf(v Vector) (c typedColumn) {
	v = v.Plain(nil)
	c.nulls = v.Nulls
	switch values := v.Values.(type) {
	case Slice[bool]:
		c.physical, c.bools = boolValues, values
	case Slice[int64]:
		c.physical, c.ints = intValues, values
	case Slice[float64]:
		c.physical, c.floats = floatValues, values
	case Slice[Wide]:
		c.physical, c.wides = wideValues, values
	case Slice[string]:
		c.physical, c.texts = textValues, values
	case Slice[any]:
		c.physical, c.nested = nestedValues, values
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
