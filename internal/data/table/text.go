package table

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
)

// Quote shows a value in an error, cut short if it is long.
func Quote(text string) string {
	const longest = 60
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "…"
	}
	return strconv.Quote(text)
}

// Formatter returns a function that appends the text of a row of v which is not NULL.
func Formatter(v Vector, t Type) func(buf []byte, row int) []byte { return formatter(v, t, nil) }

func formatter(v Vector, t Type, zone *Zone) func(buf []byte, row int) []byte {
	switch c := typedColumnOf(v); t.Kind {
	case Bool, Null:
		return func(buf []byte, row int) []byte { return strconv.AppendBool(buf, c.bools[row]) }
	case Int:
		return func(buf []byte, row int) []byte { return strconv.AppendInt(buf, c.ints[row], 10) }
	case Float:
		return func(buf []byte, row int) []byte { return appendFloat(buf, c.floats[row], t.Bits) }
	case Numeric:
		return func(buf []byte, row int) []byte { return t.DecimalOf(c.wides[row]).append(buf) }
	case Text, UUID, JSON:
		return func(buf []byte, row int) []byte { return append(buf, c.texts[row]...) }
	case Bytes:
		return func(buf []byte, row int) []byte { return appendBytes(buf, []byte(c.texts[row])) }
	case Date, Timestamp, Instant:
		return func(buf []byte, row int) []byte { return appendTime(buf, TimeOf(c.ints[row], t.Kind), t.Kind, zone) }
	case NanoTimestamp, NanoInstant:
		return func(buf []byte, row int) []byte {
			return appendTime(buf, MomentOfNanos(c.wides[row]).Time(), t.Kind, zone)
		}
	case Time:
		return func(buf []byte, row int) []byte { return appendTimeOfDay(buf, c.ints[row]) }
	case Interval:
		return func(buf []byte, row int) []byte { return append(buf, Unpack(c.wides[row]).String()...) }
	default:
		get := Getter(v, t)
		return func(buf []byte, row int) []byte { return AppendJSON(buf, get(row), t) }
	}
}

// Format returns the text of one row.
func Format(v Vector, t Type, row int) string {
	if v.IsNull(row) {
		return "NULL"
	}
	return string(Formatter(v, t)(nil, row))
}

// appendFloat writes the fewest digits that read back the same.
func appendFloat(buf []byte, f float64, bits int) []byte {
	if bits == 0 {
		bits = 64
	}
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(buf, "Infinity"...)
	case math.IsInf(f, -1):
		return append(buf, "-Infinity"...)
	case size >= 1e15 || size < 1e-4 && f != 0:
		return strconv.AppendFloat(buf, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(buf, f, 'f', -1, bits)
}

// appendReal is for a CAST. PostgreSQL gives a real an exponent from a million on.
func appendReal(buf []byte, f float64) []byte {
	if math.Abs(f) >= 1e6 && !math.IsInf(f, 0) {
		return strconv.AppendFloat(buf, f, 'e', -1, 32)
	}
	return appendFloat(buf, f, 32)
}

func appendBytes(buf, value []byte) []byte { return hex.AppendEncode(append(buf, `\x`...), value) }

// infiniteWord returns how an infinite time is written, and "" for any other.
func infiniteWord(t time.Time) string {
	switch {
	case t.Equal(Infinity):
		return "infinity"
	case t.Equal(NegativeInfinity):
		return "-infinity"
	}
	return ""
}

func appendTime(buf []byte, t time.Time, kind Kind, zone *Zone) []byte {
	switch word := infiniteWord(t); {
	case word != "":
		return append(buf, word...)
	case kind == Date:
		return t.AppendFormat(buf, time.DateOnly)
	case !kind.IsZoned():
		return appendWithClock(buf, t)
	case zone == nil:
		return append(appendWithClock(buf, t), "+00"...)
	}
	offset := zone.Offset(t.UnixMicro())
	buf = appendWithClock(buf, t.Add(time.Duration(offset)*time.Microsecond))
	return AppendOffset(buf, offset)
}

// appendWithClock writes 2006-01-02 15:04:05.999999999. Package time has a fast path only for RFC 3339.
func appendWithClock(buf []byte, t time.Time) []byte {
	start := len(buf)
	buf = t.UTC().AppendFormat(buf, time.RFC3339Nano)
	buf[start+bytes.IndexByte(buf[start:], 'T')] = ' '
	return buf[:len(buf)-len("Z")]
}

func appendTimeOfDay(buf []byte, nanos int64) []byte {
	return appendClock(buf, nanos/NanosPerMicro, nanos%NanosPerMicro)
}

// AppendPointedFloat writes 2 as 2.0, so that a reader which infers types finds a float again.
func AppendPointedFloat(buf []byte, f float64, bits int) []byte {
	buf = appendFloat(buf, f, bits)
	if f == math.Trunc(f) && math.Abs(f) < 1e15 {
		buf = append(buf, ".0"...)
	}
	return buf
}

// AppendPointedDecimal does the same for a quotient, whose column may happen to hold only whole numbers.
func AppendPointedDecimal(buf []byte, d Decimal, t Type) []byte {
	buf = d.append(buf)
	if t.Rounded && d.scale == 0 {
		buf = append(buf, ".0"...)
	}
	return buf
}

// FieldType returns the type of a Struct's field, or of any value in a List or Map.
func (t Type) FieldType(name string) Type {
	for i, field := range t.Fields {
		if t.Kind == Struct && field.Name == name || t.Kind != Struct && i == len(t.Fields)-1 {
			return field.Type
		}
	}
	return Type{}
}

// ParseBool reads the words that PostgreSQL reads.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1":
		return true, true
	case "false", "f", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}

// ParseInt reads digits with an optional sign.
func ParseInt(text string) (n int64, ok bool) {
	const safeDigits = 18
	if len(text) > safeDigits || text == "" || text[0] < '0' {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, true
}

// ParseFloat reads a decimal number, NaN or an infinity.
func ParseFloat(text string) (float64, bool) {
	// Up to 15 digits and their power of ten are exact, so one division rounds correctly.
	const exactDigits = 15
	if len(text) <= exactDigits {
		n, point, i := int64(0), -1, 0
		for ; i < len(text); i++ {
			if digit := text[i] - '0'; digit <= 9 {
				n = n*10 + int64(digit)
			} else if text[i] == '.' && point < 0 && i > 0 {
				point = i
			} else {
				break
			}
		}
		if i == len(text) && point > 0 {
			return float64(n) / float64(int64(powersOfTen[i-point-1].Lo)), true
		}
		if i == len(text) {
			return float64(n), i > 0
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && !strings.ContainsAny(text, "xX_")
}

// ParseBytes reads \x and hex digits, or else a text with escapes.
func ParseBytes(text string) (string, bool) {
	digits, isHex := strings.CutPrefix(text, `\x`)
	if !isHex {
		return UnescapeBytes(text)
	}
	decoded, err := hex.DecodeString(strings.Join(strings.Fields(digits), ""))
	return string(decoded), err == nil
}

// UnescapeBytes takes two backslashes for one, and one with three octal digits for that byte.
func UnescapeBytes(text string) (_ string, ok bool) {
	var bytes []byte
	for {
		plain, rest, hasEscape := strings.Cut(text, `\`)
		switch {
		case !hasEscape:
			return string(bytes) + plain, true
		case strings.HasPrefix(rest, `\`):
			bytes, text = append(append(bytes, plain...), '\\'), rest[1:]
			continue
		case len(rest) < len("377"):
			return "", false
		}
		n, err := strconv.ParseUint(rest[:3], 8, 8)
		if err != nil {
			return "", false
		}
		bytes, text = append(append(bytes, plain...), byte(n)), rest[3:]
	}
}
