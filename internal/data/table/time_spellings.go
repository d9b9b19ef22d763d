package table

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// A CAST reads dates and times in the ways that PostgreSQL does, such as "Jan 8, 1999 4:05 PM PST". It first takes the
// time of day out of the text. Each word that is left is then a zone, a part of the date, or means nothing.
//
// What PostgreSQL would settle by a setting is refused: a year of two digits, and 3/4/2024.

var (
	clockInText = regexp.MustCompile(
		`(?:^|[\s,t_])(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?\s*(?:([ap])m\b)?\s*([+-]\s*\d[\d:]*)?`)
	// compactClock has the same groups, for a time such as 040506 that follows a date.
	compactClock = regexp.MustCompile(`\d(?:t|\s+t?)(\d\d)(\d\d)(\d\d)(?:\.(\d*))?()([+-]\d[\d:]*)?(?:\s|z|$)`)
	offsetInText = regexp.MustCompile(`^([+-])\s*(\d\d?)(?::?(\d\d)(?::?(\d\d))?)?$`)
	datePieces   = regexp.MustCompile(`\d+|[a-z]+|[^-/.]`)
)

// A spelledMoment is the parts that a text has.
type spelledMoment struct {
	date     []string
	hasClock bool
	// nanos counts from midnight.
	nanos   int64
	hasZone bool
	zone    *Zone
}

// ReadMoment is ParseMoment for any spelling.
func ReadMoment(text string) (Moment, bool) {
	text = strings.TrimSpace(text)
	if m, isISO := ParseMoment(text); isISO {
		return m, true
	}
	if m, isWord := MomentOfWord(text); isWord {
		return m, true
	}
	s, ok := readParts(text)
	days, isDate := daysOfPieces(s.date)
	if !ok || !isDate {
		return Moment{}, false
	}
	m := Moment{Micros: days*MicrosPerDay + s.nanos/NanosPerMicro, Nanos: s.nanos % NanosPerMicro, Kind: Date}
	m.Finer = m.Nanos != 0
	if s.hasClock {
		m.Kind = Timestamp
	}
	if s.hasZone {
		instant := s.zone.Instant(m.Micros)
		m.Micros, m.Offset, m.Kind = instant, m.Micros-instant, Instant
	}
	return m, m.Micros < (LastDay+1)*MicrosPerDay
}

// MomentOfWord reads infinity, -infinity or epoch.
func MomentOfWord(text string) (Moment, bool) {
	switch strings.ToLower(text) {
	case "infinity", "+infinity":
		return Moment{Micros: InfiniteMicros, Kind: Date}, true
	case "-infinity":
		return Moment{Micros: -InfiniteMicros, Kind: Date}, true
	case "epoch":
		return Moment{Kind: Instant}, true
	}
	return Moment{}, false
}

// ReadTime returns the value of a Time. It passes over a date and a zone.
func ReadTime(text string) (nanos int64, ok bool) {
	if clock, isISO := ParseClock(0, " "+text); isISO {
		return (clock.Micros+clock.Offset)*NanosPerMicro + clock.Nanos, true
	}
	s, ok := readParts(strings.TrimSpace(text))
	if s.date != nil {
		_, isDate := daysOfPieces(s.date)
		ok = ok && isDate
	}
	return s.nanos, ok && s.hasClock
}

func readParts(text string) (s spelledMoment, ok bool) {
	const longest = 200
	if len(text) > longest {
		return s, false
	}
	text, ok = s.cutClock(strings.ToLower(text))
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		ok = ok && s.addWord(word)
	}
	return s, ok
}

// cutClock returns the text without its time of day, if it has one.
func (s *spelledMoment) cutClock(text string) (rest string, ok bool) {
	found := clockInText.FindStringSubmatchIndex(text)
	if found == nil {
		found = compactClock.FindStringSubmatchIndex(text)
		if found == nil {
			return text, true
		}
		found[0]++ // past the last digit of the date
	}
	group := func(i int) string { return text[max(found[2*i], 0):max(found[2*i+1], 0)] }
	number := func(i int) int64 {
		n, _ := ParseInt(group(i))
		return n
	}
	hour, minute, second := number(1), number(2), number(3)
	// PostgreSQL takes 12:34.5 for minutes and seconds, and the rest of such a text is then no date.
	ok = minute < 60 && second <= 60
	if half := group(5); half != "" {
		ok = ok && hour <= 12
		hour = hour%12 + 12*IntOf(half == "p")
	}
	s.hasClock = true
	s.nanos = (hour*3600+minute*60+second)*NanosPerSecond + nanosOfFraction(group(4))
	rest = text[:found[0]] + " " + text[found[1]:] + " " + strings.ReplaceAll(group(6), " ", "")
	if strings.HasSuffix(group(0), "z") {
		rest += " z"
	}
	return rest, ok && s.nanos <= NanosPerDay && !strings.HasPrefix(text[found[1]:], ".")
}

func (s *spelledMoment) addWord(word string) (ok bool) {
	switch {
	case slices.Contains([]string{"ad", "at", "on", "t"}, word), isNameOf(word, time.Sunday, time.Saturday) >= 0:
		return true
	case word[0] == '+' || word[0] == '-':
		return s.setOffset(word)
	case word[0] <= '9' || isNameOf(datePieces.FindString(word), time.January, time.December) >= 0:
		s.date = append(s.date, datePieces.FindAllString(word, -1)...)
		return true
	}
	zone, err := LoadZone(word)
	ok = err == nil && !s.hasZone
	s.zone, s.hasZone = zone, true
	return ok
}

func (s *spelledMoment) setOffset(word string) (ok bool) {
	match := offsetInText.FindStringSubmatch(word)
	if match == nil || s.hasZone {
		return false
	}
	hours, _ := ParseInt(match[2])
	minutes, _ := ParseInt(match[3])
	seconds, _ := ParseInt(match[4])
	east := hours*3600 + minutes*60 + seconds
	if match[1] == "-" {
		east = -east
	}
	s.zone, s.hasZone = FixedZone(east), true
	return hours < 16 && minutes < 60 && seconds < 60
}

// isNameOf returns the month or the weekday that a word of three or more letters starts, or else -1.
func isNameOf[T interface {
	~int
	String() string
}](word string, first, last T) int {
	for value := first; value <= last && len(word) >= 3; value++ {
		if strings.HasPrefix(strings.ToLower(value.String()), word) {
			return int(value)
		}
	}
	return -1
}

// daysOfPieces takes the numbers of a date, and perhaps the name of its month.
func daysOfPieces(pieces []string) (int64, bool) {
	month := -1
	var numbers, widths []int
	for _, piece := range pieces {
		n, rest, isNumber := Digits(piece, len("20060102"))
		switch {
		case isNumber && rest == "":
			numbers, widths = append(numbers, n), append(widths, len(piece))
		case month < 0 && isNameOf(piece, time.January, time.December) >= 0:
			month = isNameOf(piece, time.January, time.December)
		default:
			return 0, false
		}
	}
	if month < 0 {
		return daysOfNumbers(numbers, widths)
	}
	year := slices.Index(widths, len("2006"))
	if len(numbers) != 2 || year < 0 {
		return 0, false
	}
	return Days(numbers[year], month, numbers[1-year])
}

func daysOfNumbers(n, widths []int) (int64, bool) {
	switch {
	case slices.Equal(widths, []int{len("20060102")}):
		return Days(n[0]/10000, n[0]/100%100, n[0]%100)
	case slices.Equal(widths, []int{len("2006"), len("002")}):
		first, exists := Days(n[0], 1, 1)
		last, _ := Days(n[0], 12, 31)
		day := first + int64(n[1]) - 1
		return day, exists && first <= day && day <= last
	case len(n) != 3:
		return 0, false
	case widths[0] == len("2006"):
		return Days(n[0], n[1], n[2])
	case widths[2] == len("2006") && (n[1] > 12 || n[0] == n[1]):
		return Days(n[2], n[0], n[1])
	}
	return 0, false
}
