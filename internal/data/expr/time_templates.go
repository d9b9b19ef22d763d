package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// to_char's patterns and strftime's both compile to a list of pieces, which are fields or plain text. This file has
// the fields, time_writing.go writes by them, and time_reading.go reads.

// A slot is what a number means in a text that is read.
type slot int

const (
	noSlot slot = iota // the field is only for writing
	ignoredSlot
	yearSlot
	isoYearSlot
	centurySlot
	eraSlot
	monthSlot
	isoWeekSlot
	weekSlot
	weekOfMonthSlot
	daySlot
	dayOfYearSlot
	isoDayOfYearSlot
	weekdaySlot
	julianSlot
	hourSlot
	halfDayHourSlot
	afternoonSlot
	minuteSlot
	secondSlot
	secondOfDaySlot
	fractionSlot
	offsetSlot
	offsetHourSlot
	offsetMinuteSlot
	slots
)

// A templateField stands for a number, or for its name.
type templateField struct {
	slot slot
	get  func(time.Time) int
	// digits is how many a number is written with. names lists those of the values from first on.
	digits, first int
	names         []string
	// ofPeriod is nil for a field that an interval lacks.
	ofPeriod func(table.Period) int64
	// write takes over for a field that is neither.
	write func(time.Time) string
}

// A templatePiece is a field as it is spelled, or else plain text.
type templatePiece struct {
	text string
	templateField
	isField bool
	// isUnpadded drops the zeros or spaces that give a field one width. suffix is "th" or "TH" for an ordinal.
	isUnpadded bool
	suffix     string
	// isStrict says that plain text must be read as it is. Otherwise any separator stands for any other.
	isStrict bool
}

func namesOf(count, length int, name func(int) string) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%.*s", length, name(i)))
	}
	return names
}

const julianDayOf1970 = 2440588

func lastDigits(slot slot, get func(time.Time) int, digits int) templateField {
	unit := int(powerOfTen(digits))
	return templateField{slot: slot, digits: digits, get: func(t time.Time) int { return get(t) % unit }}
}

func fractionField(digits int) templateField {
	unit := powerOfTen(9 - digits)
	return templateField{
		slot: fractionSlot, digits: digits, get: func(t time.Time) int { return t.Nanosecond() / int(unit) },
		ofPeriod: func(p table.Period) int64 {
			return (p.Micros%table.MicrosPerSecond*table.NanosPerMicro + p.Nanos) / unit
		},
	}
}

func offsetOf(t time.Time) string {
	_, seconds := t.Zone()
	return string(table.AppendOffset(nil, int64(seconds/60)*microsPerMinute))
}

var templateFields = func() map[string]templateField {
	const short, long = 3, 9
	month := func(i int) string { return time.Month(i + 1).String() }
	weekday := func(i int) string { return time.Weekday(i).String() }
	number := func(slot slot, digits int, get func(time.Time) int) templateField {
		return templateField{slot: slot, digits: digits, get: get}
	}
	extracted := func(slot slot, digits int, name string) templateField {
		return templateField{slot: slot, digits: digits, get: timeFields[name].get, ofPeriod: timeFields[name].ofPeriod}
	}
	named := func(slot slot, first int, get func(time.Time) int, names ...string) templateField {
		return templateField{slot: slot, first: first, get: get, names: names}
	}
	half, era := func(t time.Time) int { return t.Hour() / 12 }, func(time.Time) int { return 0 }
	fields := map[string]templateField{
		"YYYY": extracted(yearSlot, 4, "year"),
		"IYYY": number(isoYearSlot, 4, isoYear),
		"CC":   number(centurySlot, 2, timeFields["century"].get),
		"Q":    number(ignoredSlot, 1, quarter),
		"MM":   extracted(monthSlot, 2, "month"),
		"IW":   number(isoWeekSlot, 2, isoWeek),
		"WW":   number(weekSlot, 2, func(t time.Time) int { return (t.YearDay() + 6) / 7 }),
		"W":    number(weekOfMonthSlot, 1, func(t time.Time) int { return (t.Day() + 6) / 7 }),
		"DD":   extracted(daySlot, 2, "day"),
		"DDD":  number(dayOfYearSlot, 3, time.Time.YearDay),
		"IDDD": number(isoDayOfYearSlot, 3, func(t time.Time) int { return (isoWeek(t)-1)*7 + isoDayOfWeek(t) }),
		"D":    {slot: weekdaySlot, digits: 1, first: 1, get: func(t time.Time) int { return dayOfWeek(t) + 1 }},
		"ID":   number(weekdaySlot, 1, isoDayOfWeek),
		"J": number(julianSlot, 1, func(t time.Time) int {
			return int(timeUnits["day"].count(clockOf(t))) + julianDayOf1970
		}),
		"HH24": extracted(hourSlot, 2, "hour"),
		"MI":   extracted(minuteSlot, 2, "minute"),
		"SS": {
			slot: secondSlot, digits: 2, get: time.Time.Second,
			ofPeriod: func(p table.Period) int64 { return p.Micros / table.MicrosPerSecond % 60 },
		},
		"HH12": {
			slot: halfDayHourSlot, digits: 2, get: func(t time.Time) int { return (t.Hour()+11)%12 + 1 },
			ofPeriod: func(p table.Period) int64 { return (p.Micros/microsPerHour+11)%12 + 1 },
		},
		"SSSS": {
			slot: secondOfDaySlot, digits: 1, get: func(t time.Time) int {
				return t.Hour()*3600 + t.Minute()*60 + t.Second()
			},
			ofPeriod: func(p table.Period) int64 { return p.Micros / table.MicrosPerSecond },
		},
		"MS": fractionField(3), "US": fractionField(6),
		"MON":   named(monthSlot, 1, monthOfYear, namesOf(12, short, month)...),
		"MONTH": named(monthSlot, 1, monthOfYear, namesOf(12, long, month)...),
		"RM":    named(monthSlot, 1, monthOfYear, namesOf(12, long, func(i int) string { return roman(i + 1) })...),
		"DY":    named(weekdaySlot, 0, dayOfWeek, namesOf(7, short, weekday)...),
		"DAY":   named(weekdaySlot, 0, dayOfWeek, namesOf(7, long, weekday)...),
		"AM":    named(afternoonSlot, 0, half, "AM", "PM"),
		"A.M.":  named(afternoonSlot, 0, half, "A.M.", "P.M."),
		"AD":    named(eraSlot, 0, era, "AD", "BC"),
		"A.D.":  named(eraSlot, 0, era, "A.D.", "B.C."),
		"Y,YYY": {write: func(t time.Time) string { return fmt.Sprintf("%d,%03d", t.Year()/1000, t.Year()%1000) }},
		"OF":    {slot: offsetSlot, write: offsetOf},
		"TZ":    {slot: offsetSlot, write: func(t time.Time) string { return t.Format("MST") }},
		"TZH":   {slot: offsetHourSlot, write: func(t time.Time) string { return offsetOf(t)[:len("+00")] }},
		"TZM": {slot: offsetMinuteSlot, digits: 2, write: func(t time.Time) string {
			return t.Format("-0700")[len("+00"):]
		}},
	}
	for digits := 1; digits <= 3; digits++ {
		fields["YYY"[:digits]] = lastDigits(yearSlot, time.Time.Year, digits)
		fields["IYY"[:digits]] = lastDigits(isoYearSlot, isoYear, digits)
	}
	for digits := 1; digits <= 9; digits++ {
		fields[fmt.Sprint("FF", digits)] = fractionField(digits)
	}
	synonyms := map[string]string{"HH": "HH12", "SSSSS": "SSSS", "PM": "AM", "P.M.": "A.M.", "BC": "AD", "B.C.": "A.D."}
	for synonym, name := range synonyms {
		fields[synonym] = fields[name]
	}
	return fields
}()

// clockOf returns the timestamp that a time shows in its zone.
func clockOf(t time.Time) int64 {
	_, offset := t.Zone()
	return t.UnixMicro() + int64(offset)*table.MicrosPerSecond
}

const longestTemplate = 1000

var errLongTemplate = errors.New("the pattern is longer than the limit of 1,000 bytes")

// cutField takes the longest name of a field off a pattern, in one of the cases that PostgreSQL knows.
func cutField(pattern string) (name, rest string) {
	for size := min(len(pattern), len("MONTH")); size > 0; size-- {
		name, upper := pattern[:size], strings.ToUpper(pattern[:size])
		_, isField := templateFields[upper]
		isCapitalized := slices.Contains([]string{"Month", "Mon", "Day", "Dy"}, name)
		if isField && (name == upper || name == strings.ToLower(name) || isCapitalized) {
			return name, pattern[size:]
		}
	}
	return "", pattern
}

// cutAnyCase takes a modifier such as FM off a pattern.
func cutAnyCase(pattern, modifier string) (rest string, found bool) {
	if rest, found = strings.CutPrefix(pattern, modifier); found {
		return rest, true
	}
	return strings.CutPrefix(pattern, strings.ToLower(modifier))
}

// cutLiteral takes a quoted text or one character off a pattern.
func cutLiteral(pattern string) (literal, rest string) {
	if rest, isQuote := strings.CutPrefix(pattern, `\"`); isQuote {
		return `"`, rest
	}
	if pattern[0] != '"' {
		size := offset(pattern, 1)
		return pattern[:size], pattern[size:]
	}
	for rest = pattern[1:]; rest != "" && rest[0] != '"'; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		literal += rest[:1]
	}
	return literal, strings.TrimPrefix(rest, `"`)
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// compileTemplate reads a pattern of to_char. Unlike PostgreSQL, it refuses a letter that is no field, as a likely
// slip.
func compileTemplate(pattern string) (pieces []templatePiece, _ error) {
	if len(pattern) > longestTemplate {
		return nil, errLongTemplate
	}
	pattern, isStrict := cutAnyCase(pattern, "FX")
	for pattern != "" {
		piece := templatePiece{isStrict: isStrict}
		pattern, piece.isUnpadded = cutAnyCase(pattern, "FM")
		if rest, isTranslated := cutAnyCase(pattern, "TM"); isTranslated {
			pattern, piece.isUnpadded = rest, true
		}
		piece.text, pattern = cutField(pattern)
		piece.templateField, piece.isField = templateFields[strings.ToUpper(piece.text)]
		_, isOrdinal := cutAnyCase(pattern, "TH")
		switch {
		case piece.isField && isOrdinal && !strings.HasPrefix(pattern, "THH"): // which is the T of ISO 8601
			piece.suffix, pattern = pattern[:2], pattern[2:]
		case piece.isField || pattern == "":
		case isLetter(pattern[0]) && pattern[0] != 'T':
			rest := strings.TrimLeftFunc(pattern, func(r rune) bool { return isLetter(byte(r)) })
			word := strings.TrimSuffix(pattern, rest)
			return nil, table.NoSuch("pattern", word, slices.Sorted(maps.Keys(templateFields)))
		default:
			piece.text, pattern = cutLiteral(pattern)
		}
		pieces = append(pieces, piece)
	}
	return pieces, nil
}

// percentFields has the pattern of to_char for each letter of strftime.
var percentFields = map[byte]string{
	'Y': "YYYY", 'y': "YY", 'G': "IYYY", 'm': "MM", 'b': "Mon", 'h': "Mon", 'B': "FMMonth", 'V': "IW", 'd': "DD",
	'j': "DDD", 'a': "Dy", 'A': "FMDay", 'u': "ID", 'H': "HH24", 'I': "HH12",
	'p': "AM", 'M': "MI", 'S': "SS", 'f': "US",
	'g': "MS", 'n': "FF9", 'z': "OF", 'Z': "TZ", '%': "%", 'F': "YYYY-MM-DD", 'x': "YYYY-MM-DD", 'T': "HH24:MI:SS",
	'X': "HH24:MI:SS", 'c': "YYYY-MM-DD HH24:MI:SS",
}

// countingFrom is the week of the year, where the first starts on the first of some weekday.
func countingFrom(first time.Weekday) func(time.Time) int {
	return func(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday()-first+7)%7) / 7 }
}

// onlyInPercents has the fields that to_char lacks.
var onlyInPercents = map[byte]templateField{
	'w': {slot: weekdaySlot, digits: 1, get: dayOfWeek},
	'U': {digits: 2, get: countingFrom(time.Sunday)},
	'W': {digits: 2, get: countingFrom(time.Monday)},
}

// compilePercents reads a pattern of strftime, as DuckDB does.
func compilePercents(pattern string) (pieces []templatePiece, _ error) {
	if len(pattern) > longestTemplate {
		return nil, errLongTemplate
	}
	for pattern != "" {
		rest, isField := strings.CutPrefix(pattern, "%")
		if !isField {
			size := offset(pattern, 1)
			pieces, pattern = append(pieces, templatePiece{text: pattern[:size], isStrict: true}), pattern[size:]
			continue
		}
		rest, isUnpadded := strings.CutPrefix(rest, "-")
		letter := (rest + " ")[0]
		more, _ := compileTemplate("FX" + percentFields[letter])
		if field, isKnown := onlyInPercents[letter]; isKnown {
			more = []templatePiece{{text: "%" + rest[:1], templateField: field, isField: true}}
		}
		if more == nil {
			return nil, fmt.Errorf("the pattern has %%%c, which stands for no field", letter)
		}
		more[0].isUnpadded = more[0].isUnpadded || isUnpadded
		pieces, pattern = append(pieces, more...), rest[1:]
	}
	return pieces, nil
}
