package expr

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/table"
)

// ordinal returns what follows a number in 1st or 12th, in the case of a pattern's "th".
func ordinal(digits, pattern string) string {
	suffix := "th"
	if last := digits[len(digits)-1]; '1' <= last && last <= '3' && !strings.HasSuffix(digits[:len(digits)-1], "1") {
		suffix = [...]string{"st", "nd", "rd"}[last-'1']
	}
	return inCaseOf(pattern, suffix)
}

// inCaseOf changes a name that a pattern has all in one case.
func inCaseOf(pattern, name string) string {
	switch pattern {
	case strings.ToUpper(pattern):
		return strings.ToUpper(name)
	case strings.ToLower(pattern):
		return strings.ToLower(name)
	}
	return name
}

// roman takes a number from 1 to 3999.
func roman(n int) string {
	var numeral strings.Builder
	values := []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	for i, letters := range strings.Fields("M CM D CD C XC L XL X IX V IV I") {
		numeral.WriteString(strings.Repeat(letters, n/values[i]))
		n %= values[i]
	}
	return numeral.String()
}

func (p templatePiece) appendNumber(buf []byte, n int64) []byte {
	if n < 0 {
		buf, n = append(buf, '-'), -n
	}
	digits := strconv.FormatInt(n, 10)
	for width := len(digits); width < p.digits && (!p.isUnpadded || p.slot == fractionSlot); width++ {
		buf = append(buf, '0')
	}
	buf = append(buf, digits...)
	if p.suffix != "" {
		buf = append(buf, ordinal(digits, p.suffix)...)
	}
	return buf
}

func (p templatePiece) append(buf []byte, t time.Time, isZoned bool) []byte {
	switch {
	case !p.isField:
		return append(buf, p.text...)
	case !isZoned && strings.EqualFold(p.text, "TZ"):
		return buf
	case p.write != nil:
		return append(buf, inCaseOf(p.text, p.write(t))...)
	case p.names == nil:
		return p.appendNumber(buf, int64(p.get(t)))
	}
	width := 0
	for _, name := range p.names {
		if !p.isUnpadded {
			width = max(width, len(name))
		}
	}
	return fmt.Appendf(buf, "%-*s", width, inCaseOf(p.text, p.names[p.get(t)-p.first]))
}

// zoneOf loads the session's zone, if a call has that for its third argument. The session has checked it.
func zoneOf(call *Expr) (zone *table.Zone) {
	if len(call.Args) == 3 {
		name, _ := call.Args[2].Value.(string)
		zone, _ = table.LoadZone(name)
	}
	return zone
}

// formatTimes gives NULL for an infinite time, and for an empty pattern.
func formatTimes(call *Expr, compile templateCompiler) Kernel {
	compile = remembered(compile)
	location, kind := zoneOf(call).Location(), call.Args[0].Type.Kind
	var buf []byte
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return partial(a, args, func(row int) (string, bool, error) {
			pieces, err := compile(textAt(args, 1, row))
			var m table.Moment
			if kind.HasNanos() {
				m = table.MomentOfNanos(args[0].As[table.Wide]()[row])
			} else {
				m.Micros = args[0].As[int64]()[row]
			}
			t := m.Time().In(location)
			buf = buf[:0]
			for _, piece := range pieces {
				buf = piece.append(buf, t, kind.IsZoned())
			}
			return string(buf), pieces != nil && !table.IsInfinite(m.Micros, table.Timestamp), err
		})
	}
}

func formatPeriods(*Expr) Kernel {
	compile := remembered(compileTemplate)
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return partial(a, args, func(row int) (string, bool, error) {
			pieces, err := compile(textAt(args, 1, row))
			p := table.Unpack(args[0].As[table.Wide]()[row])
			var buf []byte
			for _, piece := range pieces {
				switch {
				case !piece.isField || piece.slot == afternoonSlot:
					buf = piece.append(buf, time.UnixMicro(p.Micros).UTC(), false)
				case piece.ofPeriod == nil:
					return "", false, fmt.Errorf("an interval has no field %s", piece.text)
				default:
					buf = piece.appendNumber(buf, piece.ofPeriod(p))
				}
			}
			return string(buf), pieces != nil, err
		})
	}
}
