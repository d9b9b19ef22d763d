package pgwire

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
)

// PostgreSQL counts its dates and times from the year 2000.
const epochDays, epochMicros = 10_957, 10_957 * 86_400_000_000

const jsonbVersion = "\x01"

var bigEndian = binary.BigEndian

var errNanos = errorf(datetimeOverflow, "a value has nanoseconds, which the protocol's binary form cannot hold; "+
	"cast it to a type of microseconds, or to text")

func inBinary(v table.Vector, t table.Type, zone *table.Zone) (appender, error) {
	switch t.Kind {
	case table.Null, table.Bool:
		values := v.As[bool]()
		return func(buf []byte, row int) []byte { return append(buf, byte(table.IntOf(values[row]))) }, nil
	case table.Int:
		return integers(v.As[int64](), pgcatalog.Size(t)), nil
	case table.Float:
		return floats(v.As[float64](), t.Bits), nil
	case table.Numeric:
		return numerics(v.As[table.Wide](), t), nil
	case table.Date:
		return moments(v.As[int64](), t.Kind, epochDays, math.MaxInt32, pgcatalog.Size(t)), nil
	case table.Timestamp, table.Instant:
		return moments(v.As[int64](), t.Kind, epochMicros, math.MaxInt64, pgcatalog.Size(t)), nil
	case table.NanoTimestamp, table.NanoInstant:
		micros, err := table.Convert(v, t, t.InMicros(), true)
		if err != nil {
			return nil, errNanos
		}
		return inBinary(micros, t.InMicros(), zone)
	case table.Time:
		return timesOfDay(v.As[int64]())
	case table.Interval:
		return intervals(v.As[table.Wide]())
	case table.UUID:
		texts := v.As[string]()
		return func(buf []byte, row int) []byte {
			id, _ := table.BytesOfUUID(texts[row])
			return append(buf, id[:]...)
		}, nil
	case table.Text, table.Bytes, table.JSON:
		texts, prefix := v.As[string](), ""
		if t.Canonical {
			prefix = jsonbVersion
		}
		return func(buf []byte, row int) []byte { return append(append(buf, prefix...), texts[row]...) }, nil
	case table.List, table.Map, table.Struct:
	}
	return inText(v, t, zone) // as JSON
}

func integers(values []int64, size int16) appender {
	switch size {
	case 2:
		return func(buf []byte, row int) []byte { return bigEndian.AppendUint16(buf, uint16(values[row])) }
	case 4:
		return func(buf []byte, row int) []byte { return bigEndian.AppendUint32(buf, uint32(values[row])) }
	}
	return func(buf []byte, row int) []byte { return bigEndian.AppendUint64(buf, uint64(values[row])) }
}

func floats(values []float64, bits int) appender {
	if bits > 0 {
		return func(buf []byte, row int) []byte {
			return bigEndian.AppendUint32(buf, math.Float32bits(float32(values[row])))
		}
	}
	return func(buf []byte, row int) []byte { return bigEndian.AppendUint64(buf, math.Float64bits(values[row])) }
}

// moments moves the epoch. The infinities are the greatest and the least number of the size.
func moments(values []int64, kind table.Kind, epoch, greatest int64, size int16) appender {
	moved := make([]int64, len(values))
	for i, n := range values {
		switch {
		case !table.IsInfinite(n, kind):
			moved[i] = n - epoch
		case n > 0:
			moved[i] = greatest
		default:
			moved[i] = -greatest - 1
		}
	}
	return integers(moved, size)
}

func timesOfDay(nanos []int64) (appender, error) {
	if slices.ContainsFunc(nanos, func(n int64) bool { return n%table.NanosPerMicro != 0 }) {
		return nil, errNanos
	}
	return func(buf []byte, row int) []byte {
		return bigEndian.AppendUint64(buf, uint64(nanos[row]/table.NanosPerMicro))
	}, nil
}

func intervals(packed []table.Wide) (appender, error) {
	for _, w := range packed {
		p := table.Unpack(w)
		if p.Nanos != 0 {
			return nil, errNanos
		}
		if p.Days != int64(int32(p.Days)) {
			return nil, errorf(datetimeOverflow, "the interval %v has more days than the protocol can hold", p)
		}
	}
	return func(buf []byte, row int) []byte {
		p := table.Unpack(packed[row])
		buf = bigEndian.AppendUint64(buf, uint64(p.Micros))
		return bigEndian.AppendUint32(bigEndian.AppendUint32(buf, uint32(p.Days)), uint32(p.Months))
	}, nil
}

func numerics(values []table.Wide, t table.Type) appender {
	return func(buf []byte, row int) []byte { return appendNumeric(buf, t.DecimalOf(values[row])) }
}

// appendNumeric cuts a decimal into digits of base 10,000, from its point outwards. Before those come their count, the
// power of the first, the sign and the places. So -12345.6 is 3, 1, negative, 1, and then 1, 2345, 6000.
func appendNumeric(buf []byte, d table.Decimal) []byte {
	const groupDigits, mostGroups, negative = 4, 11, 0x4000
	// A fraction is filled up with zeros to whole groups. This has the factor for that, by the places of its last.
	fillers := [groupDigits]uint64{1, 1000, 100, 10}
	digits, scale := table.Parts(d)
	groups := appendGroups(make([]uint16, 0, mostGroups), digits.Abs(), fillers[scale%groupDigits])
	power := len(groups) - 1 - (scale+groupDigits-1)/groupDigits
	if len(groups) == 0 {
		power = 0
	}
	for len(groups) > 0 && groups[0] == 0 {
		groups = groups[1:]
	}
	for _, n := range [...]int{len(groups), power, negative * int(table.IntOf(digits.Hi < 0)), scale} {
		buf = bigEndian.AppendUint16(buf, uint16(n))
	}
	for _, group := range slices.Backward(groups) {
		buf = bigEndian.AppendUint16(buf, group)
	}
	return buf
}

// appendGroups writes the product of n and a small factor in base 10,000, from its last digit to its first.
func appendGroups(groups []uint16, n table.Wide, factor uint64) []uint16 {
	const base = 10_000
	carry, low := bits.Mul64(n.Lo, factor)
	top, high := bits.Mul64(uint64(n.Hi), factor)
	high, carry = bits.Add64(high, carry, 0)
	// This is long division, while the number has several words.
	for top += carry; top != 0 || high != 0; top = 0 {
		var rest uint64
		high, rest = bits.Div64(top, high, base)
		low, rest = bits.Div64(rest, low, base)
		groups = append(groups, uint16(rest))
	}
	for ; low != 0; low /= base {
		groups = append(groups, uint16(low%base))
	}
	return groups
}

// arrayInBinary writes the number of dimensions, whether there is a NULL and the elements' type. Unless the array is
// empty there follow its length, its first index and its elements.
func arrayInBinary(spans []table.Span, elements encoder, elementOID uint32) appender {
	return func(buf []byte, row int) []byte {
		span := spans[row]
		hasNull := elements.nulls != nil && slices.Contains(elements.nulls[span.From:span.To], true)
		buf = bigEndian.AppendUint32(buf, uint32(min(span.Len(), 1)))
		buf = bigEndian.AppendUint32(bigEndian.AppendUint32(buf, uint32(table.IntOf(hasNull))), elementOID)
		if span.Len() > 0 {
			buf = bigEndian.AppendUint32(bigEndian.AppendUint32(buf, uint32(span.Len())), 1)
		}
		for i := span.From; i < span.To; i++ {
			buf = elements.appendSized(buf, int(i))
		}
		return buf
	}
}
