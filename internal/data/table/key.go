package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
)

// A Direction says how a sort treats one key.
type Direction struct{ Descending, NullsFirst bool }

// Keys turns rows into strings that are equal when the rows are, and sort as
// they do. NULL equals NULL, NaN equals NaN and follows all numbers, and -0 is 0.
// Small values make short keys, which hash tables need not compare.
type Keys struct {
	// Directions, if set, has one for each column.
	Directions []Direction

	buf  []byte
	ends []int
	keys []string
}

// No value's first byte is one of these, even when it is complemented.
const firstKey, lastKey = 0x00, 0xff

// Of returns a key for each row. They are valid until the next call.
func (k *Keys) Of(vectors []Vector, rows int) []string {
	if slices.ContainsFunc(vectors, Vector.repeatsElements) {
		return k.ofRepeats(vectors, rows)
	}
	return k.encode(vectors, rows)
}

// ofRepeats encodes a row only once, however often a join has repeated it. It tells repeats by their spans.
func (k *Keys) ofRepeats(vectors []Vector, rows int) []string {
	shallow := make([]Vector, len(vectors))
	for i, v := range vectors {
		shallow[i] = v.withSpansAsNumbers()
	}
	var firsts []int32
	numbers, places := map[string]int32{}, make([]int32, rows)
	for row, identity := range new(Keys).encode(shallow, rows) {
		if _, isRepeat := numbers[identity]; !isRepeat {
			numbers[identity] = int32(len(firsts))
			firsts = append(firsts, int32(row))
		}
		places[row] = numbers[identity]
	}
	distinct := make([]Vector, len(vectors))
	for i, v := range vectors {
		distinct[i] = v.Take(firsts)
	}
	return Gather(nil, k.encode(distinct, len(firsts)), places)
}

func (k *Keys) encode(vectors []Vector, rows int) []string {
	columns, buf := make([]typedColumn, len(vectors)), k.buf[:0]
	for i, v := range vectors {
		columns[i] = typedColumnOf(v)
	}
	k.ends, k.keys = slices.Grow(k.ends[:0], rows)[:rows], slices.Grow(k.keys[:0], rows)[:rows]
	for row := range rows {
		for i := range columns {
			c, start := &columns[i], len(buf)
			switch {
			case c.nulls != nil && c.nulls[row]:
				buf = append(buf, lastKey)
				if k.Directions != nil && k.Directions[i].NullsFirst {
					buf[start] = firstKey
				}
				continue
			case c.physical == intValues:
				buf = appendIntKey(buf, c.ints[row])
			case c.physical == textValues:
				buf = appendTextKey(buf, c.texts[row])
			default:
				buf = c.appendKey(buf, row)
			}
			if k.Directions != nil && k.Directions[i].Descending {
				for j := start; j < len(buf); j++ {
					buf[j] = ^buf[j]
				}
			}
		}
		k.ends[row] = len(buf)
	}
	k.buf = buf
	all, start := codec.UnsafeString(buf), 0
	for row, end := range k.ends {
		k.keys[row], start = all[start:end], end
	}
	return k.keys
}

// appendIntKey writes the length of n, so that longer numbers sort further from zero, and then its bytes.
func appendIntKey(buf []byte, n int64) []byte {
	const zero = 0x80
	size := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	buf = binary.BigEndian.AppendUint64(append(buf, byte(zero+size)^byte(n>>63)), uint64(n)<<(64-8*size))
	return buf[:len(buf)-8+size]
}

func appendWideKey(buf []byte, w Wide) []byte {
	const beyondInt64 = 0xc0
	if n, small := w.Int64(); small {
		return appendIntKey(buf, n)
	}
	buf = append(buf, beyondInt64^byte(w.Hi>>63))
	buf = binary.BigEndian.AppendUint64(buf, uint64(w.Hi))
	return binary.BigEndian.AppendUint64(buf, w.Lo)
}

// FloatRank maps floats to integers in SQL's order.
func FloatRank(f float64) int64 {
	switch {
	case math.IsNaN(f):
		return math.MaxInt64
	case f < 0:
		return -int64(math.Float64bits(-f))
	case f == 0:
		return 0
	}
	return int64(math.Float64bits(f))
}

// appendTextKey ends text with a zero. Zeros and ones within it take two bytes.
func appendTextKey(buf []byte, text string) []byte {
	const present = 1
	buf = append(buf, present)
	if len(text) > 16 && strings.IndexByte(text, 0) < 0 && strings.IndexByte(text, 1) < 0 {
		return append(append(buf, text...), 0)
	}
	for i := range len(text) {
		if c := text[i]; c <= 1 {
			buf = append(buf, 1, c+1)
		} else {
			buf = append(buf, c)
		}
	}
	return append(buf, 0)
}

// appendKey orders lists as a dictionary does words, and structs by their fields in turn. Within both, NULL is last.
func (c *typedColumn) appendKey(buf []byte, row int) []byte {
	const present, more, end = 1, 1, 0
	if c.nulls != nil && c.nulls[row] {
		return append(buf, lastKey)
	}
	switch c.physical {
	case boolValues:
		return appendIntKey(buf, IntOf(c.bools[row]))
	case intValues:
		return appendIntKey(buf, c.ints[row])
	case floatValues:
		return appendIntKey(buf, FloatRank(c.floats[row]))
	case wideValues:
		return appendWideKey(buf, c.wides[row])
	case textValues:
		return appendTextKey(buf, c.texts[row])
	case listValues:
		buf = append(buf, present)
		for element := c.spans[row].From; element < c.spans[row].To; element++ {
			buf = c.parts[0].appendKey(append(buf, more), int(element))
		}
		return append(buf, end)
	}
	buf = append(buf, present)
	for i := range c.parts {
		buf = c.parts[i].appendKey(buf, row)
	}
	return buf
}
