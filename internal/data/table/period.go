package table

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// These convert the units of times.
const (
	NanosPerMicro   = 1000
	MicrosPerSecond = 1_000_000
	NanosPerSecond  = NanosPerMicro * MicrosPerSecond
	NanosPerDay     = NanosPerMicro * MicrosPerDay
	// DaysPerMonth is for where a month must have one length, as when intervals are compared.
	DaysPerMonth = 30
)

// A Period is the value of an Interval. Its parts are kept apart, since months differ in length, and so do days where
// the clocks change.
type Period struct {
	Months, Days int64
	// The time is the sum of these. One that dalang gives has less than a microsecond in Nanos, with the sign of
	// Micros.
	Micros, Nanos int64
}

// ErrPeriodRange is the error of a Period that no Interval holds.
var ErrPeriodRange = errors.New("overflow: the interval is out of range")

// PeriodOf takes a plain duration.
func PeriodOf(d time.Duration) Period {
	return Period{Micros: int64(d) / NanosPerMicro, Nanos: int64(d) % NanosPerMicro}
}

// Duration takes a day for 24 hours. It reports false if there are months, or more than a Duration holds.
func (p Period) Duration() (time.Duration, bool) {
	nanos, fits := NanosOf(p).Int64()
	return time.Duration(nanos), fits && p.Months == 0
}

// NanosOf is the length by which periods are compared.
func NanosOf(p Period) Wide {
	ofDays, _ := WideOf(p.Months*DaysPerMonth + p.Days).Mul(WideOf(NanosPerDay))
	total, _ := ofDays.Add(joinNanos(p.Micros, p.Nanos))
	return total
}

func joinNanos(micros, nanos int64) Wide {
	ofMicros, _ := WideOf(micros).Mul(WideOf(NanosPerMicro))
	total, _ := ofMicros.Add(WideOf(nanos))
	return total
}

// splitNanos rounds towards zero.
func splitNanos(w Wide) (micros, nanos int64) {
	if n, isShort := w.Int64(); isShort {
		return n / NanosPerMicro, n % NanosPerMicro
	}
	quotient, remainder := w.QuoRem(WideOf(NanosPerMicro))
	return int64(quotient.Lo), int64(remainder.Lo)
}

// A packed Period is the sum of its nanoseconds, its days times 2^74, and its months times 2^106. So a plain duration
// is just its nanoseconds. These count the bits of the high word that lie below the days, and below the months.
const daysShift, monthsShift = 10, 42

// Pack returns the value of an Interval.
func Pack(p Period) (Wide, error) { return PackParts(p.Months, p.Days, joinNanos(p.Micros, p.Nanos)) }

// PackParts is Pack for a time in nanoseconds.
func PackParts(months, days int64, nanos Wide) (Wide, error) {
	const mostMonths = 1<<(63-monthsShift) - 2
	isTooLong := nanos.Abs().Hi < 0 || nanos.Abs().Compare(mostNanos) > 0
	if isTooLong || months < -mostMonths || months > mostMonths || days < -math.MaxInt32 || days > math.MaxInt32 {
		return Wide{}, ErrPeriodRange
	}
	nanos.Hi += days<<daysShift + months<<monthsShift
	return nanos, nil
}

var mostNanos = joinNanos(math.MaxInt64-1, 0)

// Unpack undoes Pack. It takes off each part from the lowest, which it reads with its sign.
func Unpack(w Wide) (p Period) {
	ofNanos := w.Hi << (64 - daysShift) >> (64 - daysShift)
	p.Micros, p.Nanos = splitNanos(Wide{w.Lo, ofNanos})
	rest := (w.Hi - ofNanos) >> daysShift
	p.Days = int64(int32(rest))
	p.Months = (rest - p.Days) >> (monthsShift - daysShift)
	return p
}

// String writes it as PostgreSQL does, as in "1 year 2 mons 3 days 04:05:06".
func (p Period) String() string {
	var words []string
	// After a part that is negative, one that is not shows its sign.
	plus := ""
	for _, part := range []struct {
		count int64
		unit  string
	}{{p.Months / 12, "year"}, {p.Months % 12, "mon"}, {p.Days, "day"}} {
		if part.count == 0 {
			continue
		}
		if part.count != 1 {
			part.unit += "s"
		}
		if part.count < 0 {
			words, plus = append(words, fmt.Sprint(part.count), part.unit), "+"
		} else {
			words, plus = append(words, fmt.Sprint(plus, part.count), part.unit), ""
		}
	}
	micros, nanos := splitNanos(joinNanos(p.Micros, p.Nanos))
	switch {
	case micros < 0 || nanos < 0:
		words = append(words, "-"+string(appendClock(nil, -micros, -nanos)))
	case micros > 0 || nanos > 0 || words == nil:
		words = append(words, plus+string(appendClock(nil, micros, nanos)))
	}
	return strings.Join(words, " ")
}

// appendClock writes hours, minutes and seconds, with as many places as those need.
func appendClock(buf []byte, micros, nanos int64) []byte {
	seconds, fraction := micros/MicrosPerSecond, micros%MicrosPerSecond*NanosPerMicro+nanos
	buf = fmt.Appendf(buf, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if fraction == 0 {
		return buf
	}
	return append(buf, strings.TrimRight(fmt.Sprintf(".%09d", fraction), "0")...)
}

// MarshalText is String.
func (p Period) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what a cast to an interval does.
func (p *Period) UnmarshalText(text []byte) error {
	packed, ok := ParsePeriod(string(text))
	if !ok {
		return fmt.Errorf("%s is not a valid interval", Quote(string(text)))
	}
	*p = Unpack(packed)
	return nil
}
