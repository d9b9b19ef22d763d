package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// A templateField is a pattern of to_char, to_date and to_timestamp that stands for a number or a name.
type templateField struct {
	get func(time.Time) int
	// digits is how many a number is written with, and names lists those of the values from 0 on.
	digits int
	names  []string
	// set is nil for a field that is only written.
	set func(p *parsedTime, n int)
}

// A parsedTime is the fields that a text had.
type parsedTime struct {
	year, month, day, dayOfYear, hour, minute, second int
	halfDay, afternoon                                bool
}

// namesOf lists so many, cut to a length or padded to it as PostgreSQL does.
func namesOf(count, length int, name func(int) string) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%-*.*s", length, length, name(i)))
	}
	return names
}

var templateFields = func() map[string]templateField {
	const short, long = 3, 9
	month := func(i int) string { return time.Month(i + 1).String() }
	weekday := func(i int) string { return time.Weekday(i).String() }
	getMonth := func(t time.Time) int { return int(t.Month()) - 1 }
	setMonth := func(p *parsedTime, n int) { p.month = n + 1 }
	ignore := func(*parsedTime, int) {}
	hour12 := templateField{
		get: func(t time.Time) int { return (t.Hour()+11)%12 + 1 }, digits: 2,
		set: func(p *parsedTime, n int) { p.hour, p.halfDay = n, true },
	}
	meridiem := templateField{
		get: func(t time.Time) int { return t.Hour() / 12 }, names: []string{"AM", "PM"},
		set: func(p *parsedTime, n int) { p.afternoon, p.halfDay = n == 1, true },
	}
	secondOfDay := templateField{
		get: func(t time.Time) int { return t.Hour()*3600 + t.Minute()*60 + t.Second() }, digits: 1,
	}
	return map[string]templateField{
		"YYYY": {get: time.Time.Year, digits: 4, set: func(p *parsedTime, n int) { p.year = n }},
		"YY": {
			get: func(t time.Time) int { return t.Year() % 100 }, digits: 2,
			set: func(p *parsedTime, n int) { p.year = 1970 + (n+30)%100 },
		},
		"IYYY":  {get: isoYear, digits: 4},
		"Q":     {get: quarter, digits: 1},
		"MM":    {get: monthOfYear, digits: 2, set: func(p *parsedTime, n int) { p.month = n }},
		"MON":   {get: getMonth, names: namesOf(12, short, month), set: setMonth},
		"MONTH": {get: getMonth, names: namesOf(12, long, month), set: setMonth},
		"IW":    {get: isoWeek, digits: 2},
		"WW":    {get: func(t time.Time) int { return (t.YearDay() + 6) / 7 }, digits: 2},
		"DD":    {get: time.Time.Day, digits: 2, set: func(p *parsedTime, n int) { p.day = n }},
		"DDD":   {get: time.Time.YearDay, digits: 3, set: func(p *parsedTime, n int) { p.dayOfYear = n }},
		"DY":    {get: dayOfWeek, names: namesOf(7, short, weekday), set: ignore},
		"DAY":   {get: dayOfWeek, names: namesOf(7, long, weekday), set: ignore},
		"HH24":  {get: time.Time.Hour, digits: 2, set: func(p *parsedTime, n int) { p.hour = n }},
		"HH12":  hour12, "HH": hour12, "AM": meridiem, "PM": meridiem,
		"MI":   {get: time.Time.Minute, digits: 2, set: func(p *parsedTime, n int) { p.minute = n }},
		"SS":   {get: time.Time.Second, digits: 2, set: func(p *parsedTime, n int) { p.second = n }},
		"SSSS": secondOfDay, "SSSSS": secondOfDay,
	}
}()

// templatePart takes the longest pattern first, in the cases that PostgreSQL knows. Other letters make an unknown one,
// since PostgreSQL may have a meaning for them.
var templatePart = func() *regexp.Regexp {
	patterns := []string{"Month", "Mon", "Day", "Dy"}
	for name := range templateFields {
		patterns = append(patterns, name, strings.ToLower(name))
	}
	slices.SortFunc(patterns, func(a, b string) int { return len(b) - len(a) })
	return regexp.MustCompile(`(?s)"(?:[^"\\]|\\.?)*"?|\\"|(` + strings.Join(patterns, "|") + `)|([a-zA-Z]+)|.`)
}()

// quotedPart matches a character with its backslash, or a quote, which stands for nothing.
var quotedPart = regexp.MustCompile(`(?s)\\(.)|"`)

// A templatePiece is a field as it is spelled, or else plain text.
type templatePiece struct {
	text string
	templateField
}

func compileTemplate(template string) (pieces []templatePiece, _ error) {
	const longestTemplate = 1000
	if len(template) > longestTemplate {
		return nil, errors.New("the pattern is longer than the limit of 1,000 bytes")
	}
	for _, match := range templatePart.FindAllStringSubmatch(template, -1) {
		part, field, letters := match[0], match[1], match[2]
		switch {
		case field != "":
			pieces = append(pieces, templatePiece{field, templateFields[strings.ToUpper(field)]})
		case letters != "" && letters != "T":
			return nil, table.NoSuch("pattern", letters, slices.Sorted(maps.Keys(templateFields)))
		default:
			pieces = append(pieces, templatePiece{text: quotedPart.ReplaceAllString(part, "$1")})
		}
	}
	return pieces, nil
}

// templated checks a constant template while the query is bound.
func templated(t table.Type) func([]*Expr) (table.Type, error) {
	return func(args []*Expr) (table.Type, error) {
		template, _ := args[1].Value.(string)
		_, err := compileTemplate(template)
		return t, err
	}
}

func (p templatePiece) format(t time.Time) string {
	switch {
	case p.get == nil:
		return p.text
	case p.names == nil:
		return fmt.Sprintf("%0*d", p.digits, p.get(t))
	case p.text == strings.ToUpper(p.text):
		return strings.ToUpper(p.names[p.get(t)])
	case p.text == strings.ToLower(p.text):
		return strings.ToLower(p.names[p.get(t)])
	}
	return p.names[p.get(t)]
}

func formatTimes(e *Expr) Kernel {
	compile := remembered(compileTemplate)
	format := binary(func(n int64, template string) (string, error) {
		pieces, err := compile(template)
		t := table.TimeOf(n, e.Args[0].Type.Kind)
		var out strings.Builder
		for _, piece := range pieces {
			out.WriteString(piece.format(t))
		}
		return out.String(), err
	})
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		// An empty template gives NULL.
		empty := mapped(args[1].As[string](), func(template string) bool { return template == "" })
		return format(a, []table.Vector{args[0], {Values: args[1].Values, Nulls: empty}})
	}
}

// parse takes a piece off the start of a text. A space stands for any number of them.
func (p templatePiece) parse(text string, into *parsedTime) (rest string, ok bool) {
	switch {
	case p.text == " ":
		return strings.TrimLeft(text, " "), true
	case p.get == nil:
		return strings.CutPrefix(text, p.text)
	case p.names == nil:
		n, rest, ok := table.Digits(text, p.digits)
		p.set(into, n)
		// A year must be whole, since 24 could be meant as either 0024 or 2024.
		return rest, ok && (p.text[0]|0x20 != 'y' || len(text)-len(rest) == p.digits)
	}
	for n, name := range p.names {
		name = strings.TrimRight(name, " ")
		if len(text) >= len(name) && strings.EqualFold(text[:len(name)], name) {
			p.set(into, n)
			return text[len(name):], true
		}
	}
	return text, false
}

// micros returns the time, if there is such a one.
func (p parsedTime) micros() (int64, bool) {
	date := time.Date(p.year, time.Month(p.month), p.day, 0, 0, 0, 0, time.UTC)
	ok := int(date.Month()) == p.month && date.Day() == p.day
	if p.dayOfYear >= 0 {
		date = time.Date(p.year, time.January, p.dayOfYear, 0, 0, 0, 0, time.UTC)
		ok = date.Year() == p.year
	}
	if p.halfDay {
		ok = ok && 1 <= p.hour && p.hour <= 12
		p.hour = p.hour%12 + 12*int(table.IntOf(p.afternoon))
	}
	seconds := int64(p.hour*3600 + p.minute*60 + p.second)
	return date.UnixMicro() + seconds*1e6, ok && p.hour < 24 && p.minute < 60 && p.second < 60
}

func parseTimes(e *Expr) Kernel {
	compile := remembered(func(template string) ([]templatePiece, error) {
		pieces, err := compileTemplate(template)
		for _, piece := range pieces {
			if piece.get != nil && piece.set == nil {
				err = cmp.Or(err, fmt.Errorf("the pattern %s is only for to_char", piece.text))
			}
		}
		return pieces, err
	})
	return binary(func(s, template string) (int64, error) {
		pieces, err := compile(template)
		if err != nil {
			return 0, err
		}
		parsed := parsedTime{month: 1, day: 1, dayOfYear: -1}
		rest, ok := s, true
		for i := 0; i < len(pieces) && ok; i++ {
			rest, ok = pieces[i].parse(rest, &parsed)
		}
		micros, exists := parsed.micros()
		// Like PostgreSQL, it passes over the fraction of a second.
		if !ok || !exists || rest != "" && !fraction.MatchString(rest) {
			return 0, fmt.Errorf("%s does not match the pattern %q", table.Quote(s), template)
		}
		n, _ := table.Moment{Micros: micros}.In(e.Type.Kind)
		return n, nil
	})
}

var fraction = regexp.MustCompile(`^[.,]\d+$`)
