package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Convertible reports whether some values of one type can become the other.
func Convertible(from, to Type) bool {
	a, b := from.Kind, to.Kind
	either := func(one, other Kind) bool { return a == one && b == other || a == other && b == one }
	switch {
	case a.IsNested() && b.IsNested():
		return (a == List) == (b == List) && rowsFit(from, to)
	case a == Null || a == Text || b == Text || a == JSON || b == JSON:
		return true
	case a.IsMoment():
		return b.IsMoment() || b == Time && a != Date
	case either(Int, Interval):
		// A time.Duration is also its nanoseconds, which is how tables without intervals hold it.
		return from.Equal(Duration) || to.Equal(Duration)
	}
	return a == b || a.IsNumber() && b.IsNumber() || either(Bool, Int) || either(Time, Interval) || either(UUID, Bytes)
}

// Widens reports whether converting never fails.
func Widens(from, to Type) bool {
	switch a, b := from.Kind, to.Kind; {
	case a == Null || from.Equal(to):
		return true
	case b == Text:
		return a != Bytes && to.Enum == nil
	case b == Numeric && (a == Int || a == Numeric):
		from = from.AsNumeric()
		return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
	case a == b && (b == Time || b == Interval):
		return to.Unit == time.Nanosecond && b == Time || to.Unit == 0 && b == Interval
	default:
		isAlike := a == b && !a.IsNested() || a.IsNumber() && b == Float || a.IsMoment() && b.IsMoment()
		return to.Bits == 0 && !to.Canonical && isAlike
	}
}

// convert returns the first row for which f has no value, or -1.
func convert[A, B any](v Vector, f func(A) (B, bool)) (_ Vector, failed int) {
	values := v.As[A]()
	converted := make([]B, len(values))
	for i, value := range values {
		if v.IsNull(i) {
			continue
		}
		var ok bool
		converted[i], ok = f(value)
		if !ok {
			return Vector{}, i
		}
	}
	return VectorOf(converted, v.Nulls), -1
}

// Convert changes the type of a vector, in UTC. It rounds as CAST does, unless it must be exact.
func Convert(v Vector, from, to Type, exact bool) (Vector, error) {
	return conversion{from: from, to: to, exact: exact}.run(v)
}

// Cast is CAST in a time zone.
func Cast(v Vector, from, to Type, zone *Zone) (Vector, error) {
	return conversion{from: from, to: to, zone: zone}.run(v)
}

// TryCast is Cast with NULL for each value that fails. A run of rows that has such a value is cut into shorter ones.
func TryCast(v Vector, from, to Type, zone *Zone) Vector {
	const runs = 16
	converted, failed := conversion{from: from, to: to, zone: zone}.apply(v)
	switch {
	case failed < 0:
		return converted
	case v.Len() == 1:
		return NullVector(to, 1)
	}
	var all Vector
	for start, length := 0, (v.Len()+runs-1)/runs; start < v.Len(); start += length {
		all.Append(TryCast(v.Slice(start, min(start+length, v.Len())), from, to, zone))
	}
	return all
}

type conversion struct {
	from, to Type
	exact    bool
	zone     *Zone
}

// between is the same conversion for the parts of nested values.
func (c conversion) between(from, to Type) conversion { return conversion{from, to, c.exact, c.zone} }

var numberedDate = regexp.MustCompile(`^\s*\d\d?[-/.]\d\d?[-/.]\d\d`)

func (c conversion) run(v Vector) (Vector, error) {
	converted, failed := c.apply(v)
	if failed < 0 {
		return converted, nil
	}
	value := Format(v, c.from, failed)
	switch {
	case c.from.Kind == Text && c.to.Kind.IsMoment() && numberedDate.MatchString(value):
		const message = "%s is not a valid %v; to_date and to_timestamp take the order of day, month and year"
		return Vector{}, fmt.Errorf(message, Quote(value), c.to)
	case c.from.Kind == Text || c.from.Kind == JSON:
		return Vector{}, fmt.Errorf("%s is not a valid %v", Quote(value), c.to)
	}
	return Vector{}, fmt.Errorf("%s does not fit in %v%s", strings.Trim(Quote(value), `"`), c.to, c.to.Advice())
}

func (c conversion) apply(v Vector) (_ Vector, failed int) {
	switch a, b := c.from.Kind, c.to.Kind; {
	case a == Null:
		return NullVector(c.to, v.Len()), -1
	case c.from.Equal(c.to):
		return v, -1
	case c.to.Enum != nil:
		return c.toLabels(v)
	case a == b && (b == Text || b <= Float && c.to.Bits == 0):
		return v, -1
	case b == Text && a == Bytes && c.exact:
		return convert(v, func(text string) (string, bool) { return text, utf8.ValidString(text) })
	case b == Text:
		return c.toText(v), -1
	case c.exact && a == Bytes && b == JSON:
		return c.between(Of(Text), c.to).toJSON(v)
	case c.exact && a == JSON && b == Bytes:
		return v, -1
	case b == JSON:
		return c.toJSON(v)
	case a == JSON:
		return c.fromJSON(v)
	case a == Text:
		return c.fromText(v)
	case b == Bool:
		return convert(v, func(n int64) (bool, bool) { return n != 0, !c.exact || n == 0 || n == 1 })
	case a == Bool:
		return convert(v, func(value bool) (int64, bool) { return IntOf(value), true })
	case a.IsMoment():
		return c.fromMoments(v)
	case a == Interval && b == Int:
		return convert(v, func(packed Wide) (int64, bool) {
			nanos, fits := packed.Int64()
			return nanos, fits && c.to.Holds(nanos)
		})
	case a == Time || a == Int && b == Interval:
		return toLengths(c, v, func(nanos int64) (Wide, bool) { return WideOf(nanos), true })
	case a == Interval:
		return toLengths(c, v, func(packed Wide) (Wide, bool) { return packed, true })
	case a == UUID:
		return convert(v, func(text string) (string, bool) {
			bytes, ok := BytesOfUUID(text)
			return string(bytes[:]), ok
		})
	case b == UUID:
		return convert(v, uuidOfBytes)
	case b.IsNested():
		return c.nested(v)
	case a == Int:
		return c.fromInt(v)
	case a == Float:
		return c.fromFloat(v)
	}
	return c.fromNumeric(v)
}

func uuidOfBytes(bytes string) (string, bool) {
	if len(bytes) != UUIDBytes {
		return "", false
	}
	return FormatUUID([]byte(bytes)), true
}

func (c conversion) toLabels(v Vector) (_ Vector, failed int) {
	positions := c.to.Enum.Positions()
	return convert(c.toText(v), func(label string) (string, bool) {
		_, isLabel := positions[label]
		return label, isLabel
	})
}

func (c conversion) toText(v Vector) Vector {
	if c.from.Kind == Text || c.from.Kind == UUID || c.from.Kind == JSON {
		return v
	}
	format, texts := formatter(v, c.from, c.zone), make([]string, v.Len())
	if c.from.Kind == Float && c.from.Bits > 0 {
		format = func(buf []byte, row int) []byte { return appendReal(buf, v.As[float64]()[row]) }
	}
	var buf []byte
	for i := range texts {
		if !v.IsNull(i) {
			buf = format(buf[:0], i)
			texts[i] = string(buf)
		}
	}
	return VectorOf(texts, v.Nulls)
}

func (c conversion) fromText(v Vector) (Vector, int) {
	if c.from.JSON && c.to.Kind != Bytes && !c.to.Kind.IsNested() {
		// The string "12" is that number too.
		v, _ = convert(v, func(text string) (string, bool) { return strings.Trim(text, `"`), true })
	}
	switch c.to.Kind {
	case Bytes:
		if c.exact {
			return v, -1
		}
		return convert(v, ParseBytes)
	case Bool:
		return convert(v, func(text string) (bool, bool) { return ParseBool(strings.TrimSpace(text)) })
	case Int:
		return convert(v, func(text string) (int64, bool) {
			n, ok := ParseInt(strings.TrimSpace(text))
			return n, ok && c.to.Holds(n)
		})
	case Float:
		return convert(v, func(text string) (float64, bool) {
			f, ok := ParseFloat(strings.TrimSpace(text))
			f, fits := c.to.NarrowFloat(f, c.exact)
			return f, ok && fits
		})
	case Numeric:
		return convert(v, func(text string) (Wide, bool) { return c.to.ParseNumeric(strings.TrimSpace(text), c.exact) })
	case Time:
		return toLengths(c, v, c.readTime)
	case Interval:
		return toLengths(c, v, c.readPeriod)
	case UUID:
		return convert(v, ParseUUID)
	case List, Map, Struct:
		return c.eachText(v, c.readNested)
	}
	return toMoments(c, v, c.readMoment)
}

// Holds reports whether n is in the range of an Int.
func (t Type) Holds(n int64) bool {
	least, most := t.IntRange()
	return least <= n && n <= most
}

// NarrowFloat fits f to a Float. To be exact, the narrower number must be equal or be written the same.
func (t Type) NarrowFloat(f float64, exact bool) (float64, bool) {
	narrow := float64(float32(f))
	switch {
	case t.Bits == 0 || narrow == f || math.IsNaN(f):
		return f, true
	case exact:
		return narrow, strconv.FormatFloat(narrow, 'e', -1, 32) == strconv.FormatFloat(f, 'e', -1, 64)
	}
	return narrow, narrow != 0 && !math.IsInf(narrow, 0)
}

// ParseNumeric reads a value of a Numeric.
func (t Type) ParseNumeric(text string, exact bool) (Wide, bool) {
	d, ok := parseDecimal(text)
	digits, fits := t.rescale(d, exact)
	return digits, ok && fits
}

func (t Type) rescale(d Decimal, mustBeExact bool) (Wide, bool) {
	digits, exact, fits := d.digits.Shift(t.Scale - int(d.scale))
	return digits, fits && digits.Fits(t.Precision) && (exact || !mustBeExact)
}

// exactFloats is the size up to which every integer is a float.
const exactFloats = 1 << 53

func (c conversion) fromInt(v Vector) (Vector, int) {
	switch c.to.Kind {
	case Int:
		return convert(v, func(n int64) (int64, bool) { return n, c.to.Holds(n) })
	case Float:
		return convert(v, func(n int64) (float64, bool) {
			f, fits := c.to.NarrowFloat(float64(n), false)
			return f, fits && (!c.exact || f < 1<<63 && int64(f) == n)
		})
	}
	return convert(v, func(n int64) (Wide, bool) { return c.to.rescale(Decimal{digits: WideOf(n)}, true) })
}

func (c conversion) fromFloat(v Vector) (Vector, int) {
	switch c.to.Kind {
	case Int:
		return convert(v, func(f float64) (int64, bool) {
			whole := math.RoundToEven(f)
			return int64(whole), -1<<63 <= whole && whole < 1<<63 && c.to.Holds(int64(whole)) && (whole == f || !c.exact)
		})
	case Float:
		return convert(v, func(f float64) (float64, bool) { return c.to.NarrowFloat(f, c.exact) })
	}
	return convert(v, func(f float64) (Wide, bool) {
		if !c.exact && math.Abs(f) < math.Pow10(-c.to.Scale)/4 {
			return Wide{}, true
		}
		return c.to.ParseNumeric(string(appendFloat(nil, f, c.from.Bits)), c.exact)
	})
}

func (c conversion) fromNumeric(v Vector) (Vector, int) {
	switch c.to.Kind {
	case Int:
		return convert(v, func(digits Wide) (int64, bool) {
			whole, exact, _ := digits.Shift(-c.from.Scale)
			n, fits := whole.Int64()
			return n, fits && c.to.Holds(n) && (exact || !c.exact)
		})
	case Float:
		// Few fractions are floats, so a fraction may be rounded. The whole part may not.
		return convert(v, func(digits Wide) (float64, bool) {
			d := NewDecimal(digits, c.from.Scale)
			f, fits := c.to.NarrowFloat(d.Float64(), c.exact)
			if !c.exact || math.Abs(f) < exactFloats {
				return f, fits
			}
			_, exact := d.Rat().Float64()
			return f, fits && exact
		})
	}
	return convert(v, func(digits Wide) (Wide, bool) { return c.to.rescale(NewDecimal(digits, c.from.Scale), c.exact) })
}
