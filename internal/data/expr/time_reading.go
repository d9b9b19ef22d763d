package expr

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// A timeReader takes the pieces of a pattern off a text in turn, and notes the number of each field in its slot.
type timeReader struct {
	rest   string
	values [slots]int
	has    [slots]bool
	// yearDigits is how many the pattern has for the year.
	yearDigits int
	isWest     bool
	zone       *table.Zone
	// isPercents says that the pattern is strptime's, in which a year has other defaults.
	isPercents bool
}

func (r *timeReader) skipSpaces() { r.rest = strings.TrimLeft(r.rest, " \t") }

// set refuses a second value that differs.
func (r *timeReader) set(s slot, n int) bool {
	agrees := !r.has[s] || r.values[s] == n || s == ignoredSlot
	r.values[s], r.has[s] = n, true
	return agrees
}

func (r *timeReader) valueOr(s slot, otherwise int) int {
	if r.has[s] {
		return r.values[s]
	}
	return otherwise
}

func isSeparator(c byte) bool { return c < 0x7f && !isLetter(c) && c-'0' > 9 }

// readLiteral is told of a signed field that follows, whose minus is no separator.
func (r *timeReader) readLiteral(p templatePiece, beforeSign bool) (ok bool) {
	switch {
	case p.text == " " && p.isStrict:
		r.skipSpaces()
		return true
	case len(p.text) != 1 || p.isStrict || !isSeparator(p.text[0]):
		r.rest, ok = strings.CutPrefix(r.rest, p.text)
		return ok
	}
	r.skipSpaces()
	isSign := beforeSign && (strings.HasPrefix(r.rest, "-") || strings.HasPrefix(r.rest, "+"))
	if r.rest != "" && isSeparator(r.rest[0]) && !isSign {
		r.rest = r.rest[1:]
	}
	return true
}

func (r *timeReader) readName(p templatePiece) bool {
	longest := -1
	for i, name := range p.names {
		matches := len(r.rest) >= len(name) && strings.EqualFold(r.rest[:len(name)], name)
		if matches && (longest < 0 || len(name) > len(p.names[longest])) {
			longest = i
		}
	}
	if longest < 0 {
		return false
	}
	r.rest = r.rest[len(p.names[longest]):]
	return r.set(p.slot, longest+p.first)
}

// readNumber takes all the digits that come next, unless another number is to follow at once.
func (r *timeReader) readNumber(p templatePiece, beforeNumber bool) bool {
	most := 9
	if beforeNumber && !p.isUnpadded && p.suffix == "" {
		most = max(p.digits, map[slot]int{secondOfDaySlot: 5, julianSlot: 7}[p.slot])
	}
	n, rest, ok := table.Digits(r.rest, most)
	digits := len(r.rest) - len(rest)
	r.rest = rest[min(len(p.suffix), len(rest)):]
	switch p.slot {
	case yearSlot, isoYearSlot:
		// A year must be whole, since 24 could be meant as either 0024 or 2024.
		r.yearDigits, ok = digits, ok && digits >= p.digits
	case fractionSlot:
		n, ok = n*int(powerOfTen(9-digits)), ok && digits <= max(p.digits, 6*int(table.IntOf(p.text[0]|0x20 == 'f')))
		if p.text[0]|0x20 == 'f' {
			unit := int(powerOfTen(9 - p.digits))
			n = (n + unit/2) / unit * unit
		}
	case weekdaySlot:
		n, ok = (n-p.first)%7, ok && n <= 7
	}
	return ok && r.set(p.slot, n)
}

var zoneInText = regexp.MustCompile(`^(?:[+-]\d\d?(?::?\d\d)?|[A-Za-z]+(?:/[\w-]+)*)`)

func (r *timeReader) readZone() bool {
	name := zoneInText.FindString(r.rest)
	r.rest = r.rest[len(name):]
	if m, isOffset := table.ParseClock(0, " 00:00 "+name); isOffset {
		r.zone = table.FixedZone(m.Offset / table.MicrosPerSecond)
		return name != ""
	}
	zone, err := table.LoadZone(name)
	r.zone = zone
	return err == nil
}

func (r *timeReader) read(p, next templatePiece) bool {
	if !p.isField {
		return r.readLiteral(p, next.slot == offsetSlot || next.slot == offsetHourSlot)
	}
	r.skipSpaces()
	switch {
	case p.slot == offsetSlot:
		return r.readZone()
	case p.slot == offsetHourSlot:
		r.rest, r.isWest = strings.CutPrefix(strings.TrimPrefix(r.rest, "+"), "-")
		p.digits = 2
	case p.names != nil:
		return r.readName(p)
	}
	return r.readNumber(p, next.isField && next.digits > 0 || next.text != "" && next.text[0]-'0' <= 9)
}

// year completes one of fewer digits to that which is nearest to 2020, or to the century that the text has.
func (r *timeReader) year(s slot) int {
	year := r.values[s]
	switch {
	case r.has[centurySlot] && r.yearDigits <= 2:
		return (r.values[centurySlot]-1)*100 + (r.valueOr(s, 1)+99)%100 + 1
	case !r.has[s]:
		return 1900 * int(table.IntOf(r.isPercents)) // PostgreSQL's would be before the year 1
	case r.yearDigits >= 4:
		return year
	case year < 70-int(table.IntOf(r.isPercents)), 100 <= year && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year + 1000
}

// days counts from 1970 to the date that was read, if there is such a one.
func (r *timeReader) days() (_ int64, exists bool) {
	switch {
	case r.has[julianSlot]:
		return int64(r.values[julianSlot] - julianDayOf1970), true
	case r.has[isoYearSlot]:
		// The first week has the fourth of January.
		fourth, exists := table.Days(r.year(isoYearSlot), 1, 4)
		monday := timeUnits["week"].startOf(fourth*table.MicrosPerDay) / table.MicrosPerDay
		day := r.valueOr(isoDayOfYearSlot, (r.valueOr(isoWeekSlot, 1)-1)*7+(r.valueOr(weekdaySlot, 1)+6)%7+1)
		return monday + int64(day) - 1, exists && !r.has[monthSlot] && !r.has[daySlot] && 1 <= day && day <= 53*7
	case r.has[isoWeekSlot] || r.has[isoDayOfYearSlot]:
		return 0, false
	case r.has[dayOfYearSlot] || r.has[weekSlot]:
		first, exists := table.Days(r.year(yearSlot), 1, 1)
		last, _ := table.Days(r.year(yearSlot), 12, 31)
		day := first + int64(r.valueOr(dayOfYearSlot, r.values[weekSlot]*7-6)) - 1
		return day, exists && first <= day && day <= last
	}
	day := r.valueOr(daySlot, r.valueOr(weekOfMonthSlot, 1)*7-6)
	return table.Days(r.year(yearSlot), r.valueOr(monthSlot, 1), day)
}

// clock returns the timestamp that was read, if there is such a one.
func (r *timeReader) clock() (micros int64, exists bool) {
	days, exists := r.days()
	hour := r.valueOr(halfDayHourSlot, r.values[hourSlot])
	if r.has[halfDayHourSlot] || r.has[afternoonSlot] {
		exists = exists && 1 <= hour && hour <= 12
		hour = hour%12 + 12*r.values[afternoonSlot]
	}
	minute, second := r.values[minuteSlot], r.values[secondSlot]
	seconds := r.valueOr(secondOfDaySlot, hour*3600+minute*60+second)
	exists = exists && minute < 60 && second < 60 && seconds < 24*3600 && r.values[eraSlot] == 0
	sinceMidnight := time.Duration(seconds)*time.Second + time.Duration(r.values[fractionSlot])
	exists = exists && table.FirstDay <= days && days <= table.LastDay
	return days*table.MicrosPerDay + sinceMidnight.Microseconds(), exists
}

var unreadFraction = regexp.MustCompile(`^[.,]\d+$`)

// readAll refuses a text that goes on after the pattern, but like PostgreSQL it passes over the fraction of a second.
func (r *timeReader) readAll(pieces []templatePiece) bool {
	for i, piece := range pieces {
		var next templatePiece
		if i+1 < len(pieces) {
			next = pieces[i+1]
		}
		if !r.read(piece, next) {
			return false
		}
	}
	r.skipSpaces()
	if r.has[offsetHourSlot] || r.has[offsetMinuteSlot] {
		minutes := r.values[offsetHourSlot]*60 + r.values[offsetMinuteSlot]
		r.zone = table.FixedZone(int64(minutes) * 60 * (1 - 2*table.IntOf(r.isWest)))
	}
	return r.rest == "" || !r.isPercents && unreadFraction.MatchString(r.rest)
}

func parseTimes(call *Expr, compile templateCompiler, isLenient bool) Kernel {
	compileForReading := remembered(func(pattern string) ([]templatePiece, error) {
		pieces, err := compile(pattern)
		for _, piece := range pieces {
			if piece.isField && piece.slot == noSlot {
				return nil, fmt.Errorf("the pattern %s is only for writing", piece.text)
			}
		}
		return pieces, err
	})
	zone := zoneOf(call)
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return partial(a, args, func(row int) (int64, bool, error) {
			s, pattern := textAt(args, 0, row), textAt(args, 1, row)
			pieces, err := compileForReading(pattern)
			r := timeReader{rest: s, zone: zone, isPercents: call.Type.Kind == table.Timestamp}
			matches := r.readAll(pieces)
			micros, exists := r.clock()
			switch {
			case err != nil || isLenient && (!matches || !exists):
				return 0, false, err
			case !matches || !exists:
				return 0, false, fmt.Errorf("%s does not match the pattern %q", table.Quote(s), pattern)
			case call.Type.Kind == table.Date:
				return table.FloorDiv(micros, table.MicrosPerDay), true, nil
			}
			return r.zone.Instant(micros), true, nil
		})
	}
}
