package parquetrows

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// writtenStatistics are those of a page or a column chunk. It has no bounds if it has only NULLs, or a NaN, which
// readers place in different ways, or a text so high that nothing short is above it.
type writtenStatistics struct {
	pageStatistics
	// isCut says of each bound that it has been shortened.
	isCut [2]bool
	// err is that of a text that is not UTF-8.
	err error
}

// statisticsOf takes plain values, with a byte for each boolean.
func (w *chunkWriter) statisticsOf(plain []byte, nulls int64) (s writtenStatistics) {
	s.nulls, s.onlyNulls = nulls, len(plain) == 0
	switch {
	case s.onlyNulls || w.typ.Kind == table.Interval: // which Parquet gives no order
	case w.size > 0:
		s.bounds = w.fixedBounds(plain)
	default:
		least, most, err := textBounds(plain, w.typ.Kind)
		lower, upper, bounded := ShortBounds(least, most, w.typ.Kind, boundLength)
		if bounded {
			s.bounds, s.isCut = boundPair{[]byte(lower), []byte(upper)}, [2]bool{lower != least, upper != most}
		}
		s.err = err
	}
	return s
}

// textBounds also checks that text is UTF-8.
func textBounds(plain []byte, kind table.Kind) (least, most string, _ error) {
	all := codec.UnsafeString(plain)
	least = all[lengthBytes:after(plain, 0)]
	for start, end := 0, 0; start < len(plain); start = end {
		end = after(plain, start)
		text := all[start+lengthBytes : end]
		if kind != table.Bytes && !utf8.ValidString(text) {
			return "", "", fmt.Errorf("%s is not UTF-8, as Parquet's text must be; write it as bytes", table.Quote(text))
		}
		// Mostly the first byte settles it.
		if text != "" && most != "" && text[0] < most[0] && (least == "" || least[0] < text[0]) {
			continue
		}
		least, most = min(least, text), max(most, text)
	}
	return least, most, nil
}

// fixedBounds takes plain values of one size.
func (w *chunkWriter) fixedBounds(plain []byte) boundPair {
	switch w.column.PhysicalType() {
	case pq.Types.Boolean:
		return integerBounds(plain)
	case pq.Types.Int32:
		if w.typ.Unsigned {
			return integerBounds(table.View[uint32](plain))
		}
		return integerBounds(table.View[int32](plain))
	case pq.Types.Int64:
		return integerBounds(table.View[int64](plain))
	case pq.Types.Float:
		return floatBounds(table.View[float32](plain))
	case pq.Types.Double:
		return floatBounds(table.View[float64](plain))
	}
	compare := bytes.Compare
	if w.typ.Kind == table.Numeric {
		compare = compareDecimals
	}
	least, most := plain[:w.size], plain[:w.size]
	for value := range slices.Chunk(plain, w.size) {
		if compare(value, least) < 0 {
			least = value
		} else if compare(value, most) > 0 {
			most = value
		}
	}
	return boundPair{bytes.Clone(least), bytes.Clone(most)}
}

// compareDecimals takes big-endian two's complement.
func compareDecimals(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

func pairOf[T table.Number](least, most T) boundPair {
	return boundPair{table.View[byte]([]T{least}), table.View[byte]([]T{most})}
}

func integerBounds[T byte | int32 | uint32 | int64](values []T) boundPair {
	least, most := values[0], values[0]
	for _, n := range values {
		least, most = min(least, n), max(most, n)
	}
	return pairOf(least, most)
}

// floatBounds gives a zero the sign that encloses both zeros, as the format asks.
func floatBounds[T float32 | float64](values []T) boundPair {
	least, most := values[0], values[0]
	for _, f := range values {
		switch {
		case least <= f && f <= most:
		case f < least:
			least = f
		case f > most:
			most = f
		default:
			return boundPair{}
		}
	}
	if least == 0 {
		least = T(math.Copysign(0, -1))
	}
	if most == 0 {
		most = 0
	}
	return pairOf(least, most)
}

// chunkStatistics merges those of the pages.
func (w *chunkWriter) chunkStatistics() (all writtenStatistics) {
	all.onlyNulls = true
	for _, page := range w.statistics {
		all.nulls, all.err = all.nulls+page.nulls, cmp.Or(all.err, page.err)
		switch {
		case page.onlyNulls:
		case all.onlyNulls:
			all.bounds, all.isCut, all.onlyNulls = page.bounds, page.isCut, false
		case all.bounds.isEmpty() || page.bounds.isEmpty():
			all.bounds = boundPair{}
		case w.size > 0:
			all.bounds = w.fixedBounds(slices.Concat(all.bounds[0], all.bounds[1], page.bounds[0], page.bounds[1]))
		default:
			for end, outward := range []int{-1, 1} {
				if bytes.Compare(page.bounds[end], all.bounds[end]) == outward {
					all.bounds[end], all.isCut[end] = page.bounds[end], page.isCut[end]
				}
			}
		}
	}
	return all
}
