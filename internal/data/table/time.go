package table

import (
	"math"
	"strings"
	"time"
)

// MicrosPerDay converts dates to timestamps.
const MicrosPerDay = 24 * 60 * 60 * 1e6

// The first and last days that a date or timestamp may fall on: years 1 to 9999.
const (
	FirstDay = -719162
	LastDay  = 2932896
)

// These stand for infinity, and their negatives for -infinity. DuckDB has the same in its files.
const (
	InfiniteDays   = math.MaxInt32
	InfiniteMicros = math.MaxInt64
)

// Infinity and NegativeInfinity are those of any date or timestamp, as a Record holds them.
var Infinity, NegativeInfinity = time.UnixMicro(InfiniteMicros).UTC(), time.UnixMicro(-InfiniteMicros).UTC()

// IsInfinite takes the value of a Date, Timestamp or Instant.
func IsInfinite(n int64, kind Kind) bool {
	if kind == Date {
		return n == InfiniteDays || n == -InfiniteDays
	}
	return n == InfiniteMicros || n == -InfiniteMicros
}

// MicrosOf returns the value of a Date, Timestamp or Instant as that of a timestamp.
func MicrosOf(n int64, kind Kind) int64 {
	switch {
	case kind != Date:
		return n
	case IsInfinite(n, Date):
		return n / InfiniteDays * InfiniteMicros
	}
	return n * MicrosPerDay
}

// TimeOf returns, in UTC, the value of a Date, Timestamp or Instant.
func TimeOf(n int64, kind Kind) time.Time {
	if kind == Date && !IsInfinite(n, Date) {
		return time.Unix(n*(MicrosPerDay/1e6), 0).UTC()
	}
	return time.UnixMicro(MicrosOf(n, kind)).UTC()
}

// FloorDiv divides, rounding down.
func FloorDiv(n, unit int64) int64 {
	if n%unit < 0 {
		return n/unit - 1
	}
	return n / unit
}

var longestMonths = [...]uint8{1: 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// Days counts from 1970 to a date, and reports whether there is such a date.
func Days(year, month, day int) (int64, bool) {
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > int(longestMonths[month]) ||
		day == 29 && month == 2 && (year%4 != 0 || year%100 == 0 && year%400 != 0) {
		return 0, false
	}
	// With years that start in March, the leap day comes last.
	early := (month - 3) >> 8
	y, m := uint32(year+early), uint32(month-3-12*early)
	const daysTo1970 = 719469
	return int64(365*y+y/4-y/100+y/400+(153*m+2)/5) + int64(day) - daysTo1970, true
}

// A Moment is a parsed date or timestamp.
type Moment struct {
	Micros int64
	// Offset is that of the zone, which has been taken off Micros.
	Offset int64
	// Kind says whether the text had a time of day, and a zone.
	Kind Kind
	// Finer says that there were digits below a microsecond, and Nanos has the first three of those.
	Finer bool
	Nanos int64
}

// MomentOf takes a time as a Record holds it.
func MomentOf(at time.Time) Moment {
	nanos := int64(at.Nanosecond() % NanosPerMicro)
	return Moment{Micros: at.UnixMicro(), Nanos: nanos, Finer: nanos != 0, Kind: Instant}
}

// MomentOfNanos takes the value of a NanoTimestamp or NanoInstant.
func MomentOfNanos(w Wide) Moment {
	micros, nanos := splitNanos(w)
	if nanos < 0 {
		micros, nanos = micros-1, nanos+NanosPerMicro
	}
	return Moment{Micros: micros, Nanos: nanos, Finer: nanos != 0}
}

// InNanos returns the value for a NanoTimestamp or NanoInstant.
func (m Moment) InNanos() Wide { return joinNanos(m.Micros, m.Nanos) }

// Time returns the moment as a Record holds it.
func (m Moment) Time() time.Time { return time.UnixMicro(m.Micros).Add(time.Duration(m.Nanos)).UTC() }

// In returns the value for a Date, Timestamp or Instant, and whether nothing is lost.
func (m Moment) In(kind Kind) (_ int64, exact bool) {
	switch {
	case kind != Date:
		return m.Micros, !m.Finer
	case IsInfinite(m.Micros, Timestamp):
		return m.Micros / InfiniteMicros * InfiniteDays, true
	}
	return FloorDiv(m.Micros, MicrosPerDay), m.Micros%MicrosPerDay == 0 && !m.Finer
}

// Digits reads a number of one up to most digits from the start of text.
func Digits(text string, most int) (n int, rest string, ok bool) {
	i := 0
	for ; i < len(text) && i < most && text[i]-'0' <= 9; i++ {
		n = n*10 + int(text[i]-'0')
	}
	return n, text[i:], i > 0
}

// ParseMoment reads ISO 8601: a date, perhaps with a time of day, perhaps with a zone.
func ParseMoment(text string) (Moment, bool) {
	if len(text) < len("2006-1-2") || text[4] != '-' {
		return Moment{}, false
	}
	// The usual form has its digits in known places.
	if len(text) >= len(time.DateOnly) && text[7] == '-' {
		digit := func(i int) int { return int(text[i] - '0') }
		if max(digit(0), digit(1), digit(2), digit(3), digit(5), digit(6), digit(8), digit(9)) <= 9 {
			days, ok := Days(digit(0)*1000+digit(1)*100+digit(2)*10+digit(3), digit(5)*10+digit(6), digit(8)*10+digit(9))
			if len(text) == len(time.DateOnly) || !ok {
				return Moment{Micros: days * MicrosPerDay, Kind: Date}, ok
			}
			return ParseClock(days, text[len(time.DateOnly):])
		}
	}
	year, rest, _ := Digits(text, 4)
	month, rest, _ := Digits(rest[1:], 2)
	rest, dashed := strings.CutPrefix(rest, "-")
	day, rest, _ := Digits(rest, 2)
	days, ok := Days(year, month, day)
	if !ok || !dashed || text[3]-'0' > 9 {
		return Moment{}, false
	}
	return ParseClock(days, rest)
}

// ParseClock reads what follows a date.
func ParseClock(days int64, text string) (m Moment, ok bool) {
	m = (Moment{Micros: days * MicrosPerDay, Kind: Date})
	if text == "" {
		return m, true
	}
	if text[0] != ' ' && text[0] != 'T' && text[0] != ',' {
		return m, false
	}
	hour, text, _ := Digits(strings.TrimLeft(text[1:], " "), 2)
	text, colon := strings.CutPrefix(text, ":")
	minute, text, ok := Digits(text, 2)
	second, micros := 0, 0
	if rest, found := strings.CutPrefix(text, ":"); found && ok {
		second, text, ok = Digits(rest, 2)
	}
	if rest, found := strings.CutPrefix(text, "."); found {
		text = rest
		for text != "" && text[0]-'0' <= 9 {
			text = text[1:]
		}
		fraction := rest[:len(rest)-len(text)]
		nanos := nanosOfFraction(fraction)
		micros, m.Nanos = int(nanos/NanosPerMicro), nanos%NanosPerMicro
		m.Finer = len(fraction) > 6 && len(strings.TrimRight(fraction, "0")) > 6
	}
	if text != "Z" { // trimming by a set of runes is slow
		text = strings.TrimLeft(text, " \u202f")
	}
	if len(text) >= 2 && text[1]|0x20 == 'm' && 1 <= hour && hour <= 12 {
		if half := text[0] | 0x20; half == 'a' || half == 'p' {
			hour, text = hour%12+12*int(IntOf(half == 'p')), strings.TrimLeft(text[2:], " ")
		}
	}
	offset, zoned, known := parseZone(text)
	m.Kind = Timestamp
	if zoned {
		m.Kind = Instant
	}
	m.Offset = int64(offset) * 1e6
	m.Micros += int64(hour*3600+minute*60+second-offset)*1e6 + int64(micros)
	return m, ok && colon && known && hour < 24 && minute < 60 && second < 60
}

// nanosOfFraction takes the digits after the point of a second.
func nanosOfFraction(digits string) int64 {
	const places = 9
	nanos, _, _ := Digits(digits, places)
	return int64(nanos) * int64(powersOfTen[max(places-len(digits), 0)].Lo)
}

func parseZone(text string) (seconds int, zoned, ok bool) {
	switch text {
	case "":
		return 0, false, true
	case "Z", "z", "UTC", "GMT":
		return 0, true, true
	}
	hours, rest, ok := Digits(text[1:], 2)
	minutes, rest, _ := Digits(strings.TrimPrefix(rest, ":"), 2)
	seconds = hours*3600 + minutes*60
	if text[0] == '-' {
		seconds = -seconds
	}
	return seconds, true, ok && rest == "" && hours < 24 && minutes < 60 && (text[0] == '+' || text[0] == '-')
}
