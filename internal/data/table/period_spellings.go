package table

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A periodUnit is so many months, or else days, or else nanoseconds.
type periodUnit struct{ months, days, nanos int64 }

// periodUnits has each under all its names, of which the first is the usual one.
var periodUnits = []struct {
	names string
	periodUnit
}{
	{"millennium millennia millenniums mil mils", periodUnit{months: 12000}},
	{"century centuries c cent", periodUnit{months: 1200}},
	{"decade decades dec decs", periodUnit{months: 120}},
	{"year years y yr yrs", periodUnit{months: 12}},
	{"quarter quarters qtr", periodUnit{months: 3}},
	{"month months mon mons", periodUnit{months: 1}},
	{"week weeks w", periodUnit{days: 7}},
	{"day days d", periodUnit{days: 1}},
	{"hour hours h hr hrs", periodUnit{nanos: int64(time.Hour)}},
	{"minute minutes m min mins", periodUnit{nanos: int64(time.Minute)}},
	{"second seconds s sec secs", periodUnit{nanos: int64(time.Second)}},
	{"millisecond milliseconds ms msec msecs msecond mseconds", periodUnit{nanos: int64(time.Millisecond)}},
	{"microsecond microseconds us usec usecs usecond useconds", periodUnit{nanos: int64(time.Microsecond)}},
	{"nanosecond nanoseconds ns", periodUnit{nanos: 1}},
}

func findUnit(name string) (usual string, unit periodUnit) {
	for _, u := range periodUnits {
		for other := range strings.SplitSeq(u.names, " ") {
			if other == name {
				usual, _, _ = strings.Cut(u.names, " ")
				return usual, u.periodUnit
			}
		}
	}
	return "", unit
}

// UnitName returns the usual name of a unit of time that is spelled in lower case, or "" if there is no such unit.
func UnitName(spelling string) string {
	usual, _ := findUnit(spelling)
	return usual
}

var (
	periodWords   = regexp.MustCompile(`[+-]?\s*[\d.]+(?:[:-][\d.]+)*|[a-z]+|[^\s,@]`)
	periodClock   = regexp.MustCompile(`^(\d+):([0-5]?\d)(?::([0-5]?\d|60))?(\.\d*)?$`)
	yearsAndMonth = regexp.MustCompile(`^(\d+)-(0?\d|1[01])$`)
	isoPeriod     = regexp.MustCompile(`^p((?:-?[\d.]+[ymwd])*)(?:t((?:-?[\d.]+[hms])+))?$`)
)

// A periodSum adds up the parts of a text.
type periodSum struct {
	months, days int64
	nanos        Wide
	// units lists those that it has had, since none may come twice.
	units     []string
	isInvalid bool
}

// ParsePeriod reads an Interval as PostgreSQL does: "1 day 2 hours ago", "3 04:05:06", "1-6" or "P1Y2DT3H".
func ParsePeriod(text string) (Wide, bool) {
	const longest = 400
	text = strings.ToLower(strings.TrimSpace(text))
	if len(text) > longest {
		return Wide{}, false
	}
	if iso := isoPeriod.FindStringSubmatch(text); iso != nil {
		text = strings.ReplaceAll(iso[1], "m", "mon") + iso[2]
	}
	words := periodWords.FindAllString(text, -1)
	isAgo := len(words) > 1 && words[len(words)-1] == "ago"
	if isAgo {
		words = words[:len(words)-1]
	}
	var sum periodSum
	for len(words) > 0 {
		words = sum.take(words)
	}
	if isAgo {
		sum.months, sum.days, sum.nanos = -sum.months, -sum.days, sum.nanos.Neg()
	}
	packed, err := PackParts(sum.months, sum.days, sum.nanos)
	return packed, err == nil && !sum.isInvalid && sum.units != nil
}

// take adds the first part of some words, and returns the others.
func (s *periodSum) take(words []string) (rest []string) {
	sign := int64(1)
	if words[0][0] == '-' {
		sign = -1
	}
	number := strings.TrimLeft(words[0], "+- \t")
	if parts := periodClock.FindStringSubmatch(number); parts != nil {
		if parts[3] == "" && parts[4] != "" {
			parts[1], parts[2], parts[3] = "0", parts[1], parts[2] // only seconds have a fraction
		}
		s.add(sign, parts[1], "hour")
		s.add(sign, parts[2], "minute")
		s.add(sign, "0"+parts[3]+parts[4], "second")
		return words[1:]
	}
	if parts := yearsAndMonth.FindStringSubmatch(number); parts != nil {
		s.add(sign, parts[1], "year")
		s.add(sign, parts[2], "month")
		return words[1:]
	}
	switch {
	case len(words) == 1:
		s.add(sign, number, "second")
	case strings.Contains(words[1], ":"):
		s.add(sign, number, "day")
	default:
		s.add(sign, number, words[1])
		return words[2:]
	}
	return words[1:]
}

// add lets the fraction of a unit run over into the next finer part. That of a year is rounded to months.
func (s *periodSum) add(sign int64, number, unitName string) {
	name, unit := findUnit(unitName)
	wholeDigits, places, _ := strings.Cut(number, ".")
	whole, isWhole := ParseInt("0" + wholeDigits)
	fraction, isFraction := ParseFloat("0." + places + "0")
	isTooLarge := whole > math.MaxInt32 && unit.nanos == 0
	if name == "" || !isWhole || !isFraction || number == "." || isTooLarge || slices.Contains(s.units, name) {
		s.isInvalid = true
		return
	}
	s.units = append(s.units, name)
	days := fraction * float64(unit.days)
	if unit.months == 1 {
		days = fraction * DaysPerMonth
	} else {
		s.months += sign * int64(math.RoundToEven(fraction*float64(unit.months)))
	}
	wholeDays, partOfDay := math.Modf(days)
	s.months += sign * whole * unit.months
	s.days += sign * (whole*unit.days + int64(wholeDays))

	ofWhole, _ := WideOf(sign * whole).Mul(WideOf(unit.nanos))
	ofFraction := math.RoundToEven(partOfDay*MicrosPerDay)*NanosPerMicro +
		math.RoundToEven(fraction*float64(unit.nanos))
	s.nanos, _ = s.nanos.Add(ofWhole)
	s.nanos, _ = s.nanos.Add(WideOf(sign * int64(ofFraction)))
}
