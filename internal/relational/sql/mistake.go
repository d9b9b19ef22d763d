package sql

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A place is a position in the text of a query.
type place struct {
	source string
	offset int
}

// outside is the place of what is wrong with a file, whose error has a place of its own.
var outside = place{offset: -1}

// A mistake is what is wrong at a place. It travels as a panic, which never leaves this package.
type mistake struct {
	place
	err error
}

func (m mistake) Unwrap() error { return m.err }

// secretPattern captures the value of an option named password, or the login in a URL.
var secretPattern = regexp.MustCompile(`(?i)password\s*=>?\s*'((?:[^']|'')*)|://([^/\s':]*:[^\s']*)@`)

// queryPattern captures the query of a URL, which may be a signature.
var queryPattern = regexp.MustCompile(`://[^\s'?]*\?((?:[^']|'')*)`)

// Error shows the line of the mistake, with a caret under its place.
func (m mistake) Error() string {
	const shownBefore, shownAfter = 60, 40
	if m.place == outside {
		return m.err.Error()
	}
	before, after := m.maskedHalves()
	line := strings.Count(before, "\n") + 1
	left := []rune(before[strings.LastIndexByte(before, '\n')+1:])
	column := len(left) + 1
	after, _, _ = strings.Cut(after, "\n")
	right := []rune(strings.TrimRight(after, "\r"))
	if len(left) > shownBefore {
		left = append([]rune("…"), left[len(left)-shownBefore:]...)
	}
	if len(right) > shownAfter {
		right = append(right[:shownAfter], '…')
	}
	shown := strings.Map(blankIfControl, string(left)+string(right))
	indent := strings.Repeat(" ", uniseg.StringWidth(strings.Map(blankIfControl, string(left))))
	return fmt.Sprintf("line %d, column %d: %v\n\t%s\n\t%s^", line, column, m.err, shown, indent)
}

// maskedHalves returns the text on either side of the place, with its secrets hidden.
func (p place) maskedHalves() (before, after string) {
	text := []byte(p.source)
	hide := func(start, end int) { copy(text[start:], strings.Repeat("*", end-start)) }
	for _, query := range queryPattern.FindAllStringSubmatchIndex(p.source, -1) {
		hide(query[2], query[3])
	}
	for _, secret := range secretPattern.FindAllStringSubmatchIndex(p.source, -1) {
		// Only one of the two groups has matched, and the other is at -1.
		hide(max(secret[2], secret[4]), max(secret[3], secret[5]))
	}
	return string(text[:p.offset]), string(text[p.offset:])
}

func blankIfControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func (p place) fail(format string, args ...any) { panic(mistake{p, fmt.Errorf(format, args...)}) }

// failOnType fails with an error that names the type which does not suit.
func (p place) failOnType(given table.Type, format string, args ...any) {
	panic(mistake{p, expr.TypeErrorf([]table.Type{given}, format, args...)})
}

func (p place) refuse(feature string) { p.fail("%s is not supported", feature) }

// check fails here if there is an error.
func (p place) check[T any](value T, err error) T {
	if err != nil {
		panic(mistake{p, err})
	}
	return value
}

// catch must be deferred directly.
func catch(err *error) {
	switch value := recover().(type) {
	case nil:
	case mistake:
		*err = value
	default:
		panic(value)
	}
}
