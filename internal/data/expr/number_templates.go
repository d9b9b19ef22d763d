package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// A numberTemplate is a pattern of to_char or to_number, such as FM9G999D00.
type numberTemplate struct {
	// marks has the fields in capitals, and plain text after a double quote.
	marks []string
	// whole and places count the digits on either side of the point. shifted counts those after a V, which are whole.
	whole, places, shifted int
	// Zeros are written from the digit firstZero on, and in spite of FM up to lastZero. Digits are counted from 0.
	firstZero, lastZero int
	isUnpadded          bool
	lowerCase           map[string]bool
}

var numberMarks = strings.Fields("EEEE FM MI PL PR RN SG TH 0 9 . , D G L S V")

func (t numberTemplate) has(marks ...string) bool {
	return slices.ContainsFunc(t.marks, func(mark string) bool { return slices.Contains(marks, mark) })
}

func compileNumberTemplate(pattern string) (t numberTemplate, _ error) {
	if len(pattern) > longestTemplate {
		return t, errLongTemplate
	}
	t.firstZero, t.lastZero, t.lowerCase = math.MaxInt, -1, map[string]bool{}
	for pattern != "" {
		i := slices.IndexFunc(numberMarks, func(mark string) bool {
			_, found := cutAnyCase(pattern, mark)
			return found
		})
		if i < 0 {
			var literal string
			literal, pattern = cutLiteral(pattern)
			t.marks = append(t.marks, `"`+literal)
			continue
		}
		mark := numberMarks[i]
		t.lowerCase[mark] = pattern[0] != mark[0]
		pattern = pattern[len(mark):]
		if err := t.add(mark); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (t *numberTemplate) add(mark string) error {
	mark = cmp.Or(map[string]string{"D": ".", "G": ","}[mark], mark)
	switch mark {
	case "FM":
		t.isUnpadded = true
		return nil
	case "0", "9":
		t.addDigit(mark == "0")
	case ".", "V":
		if t.has(".", "V") {
			return errors.New("a pattern has at most one point or V")
		}
	case "S", "PR", "MI", "PL", "SG":
		if t.has("S", "PR") || (mark == "S" || mark == "PR") && t.has("MI", "PL", "SG") {
			return errors.New("a pattern with S or PR has no other sign")
		}
	}
	t.marks = append(t.marks, mark)
	return nil
}

func (t *numberTemplate) addDigit(isZero bool) {
	if position := t.whole + t.places; isZero {
		t.firstZero, t.lastZero = min(t.firstZero, position), position
	}
	switch {
	case t.has("."):
		t.places++
	case t.has("V"):
		t.whole, t.shifted = t.whole+1, t.shifted+1
	default:
		t.whole++
	}
}

func numberWriting() []Signature {
	return mapped(kinds(table.Numeric, table.Float), func(kind table.Kind) Signature {
		result := checking(compileNumberTemplate, text)
		return Signature{Params: kinds(kind, table.Text), Result: result, Kernel: formatNumbers, SQL: nowhere}
	})
}

func formatNumbers(call *Expr) Kernel {
	compile := remembered(compileNumberTemplate)
	from := call.Args[0].Type
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		return rowwise(a, args, func(row int) (string, error) {
			t, err := compile(textAt(args, 1, row))
			if err != nil {
				return "", err
			}
			if from.Kind == table.Numeric {
				return t.format(from.DecimalOf(args[0].As[table.Wide]()[row]).Rat()), nil
			}
			return t.formatFloat(args[0].As[float64]()[row], from)
		})
	}
}

// formatFloat writes no places past the digits that a float has.
func (t numberTemplate) formatFloat(f float64, from table.Type) (string, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return "", fmt.Errorf("to_char takes a finite number, not %v", f)
	}
	significant := 15
	if from.Bits > 0 {
		significant = 6
	}
	if kept := max(significant-len(strconv.FormatFloat(math.Abs(f), 'f', 0, 64)), 0); t.places > kept &&
		!t.has("EEEE") {
		return "", fmt.Errorf("%v has no more than %d places; cast it to a decimal", f, kept)
	}
	places := t.places + t.shifted
	if t.has("EEEE") {
		return t.scientific(new(big.Float).SetFloat64(f)), nil
	}
	rounded, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'f', places, 64))
	return t.format(rounded), nil
}

func (t numberTemplate) scientific(f *big.Float) string { return fmt.Sprintf("% .*e", t.places, f) }

func (t numberTemplate) inCase(mark, s string) string {
	if t.lowerCase[mark] {
		return strings.ToLower(s)
	}
	return strings.ToUpper(s)
}

// padding is a space, but nothing under FM.
func (t numberTemplate) padding() string {
	if t.isUnpadded {
		return ""
	}
	return " "
}

func (t numberTemplate) format(n *big.Rat) string {
	const longestNumeral, precision = 15, 256
	if t.has("EEEE") {
		// A hair more, so that a half goes away from zero.
		hair := new(big.Rat).SetFrac(big.NewInt(1), bigPowerOfTen(60))
		return t.scientific(new(big.Float).SetPrec(precision).SetRat(n.Add(n, hair.Mul(hair, n))))
	}
	written := n.Mul(n, new(big.Rat).SetInt(bigPowerOfTen(t.shifted))).FloatString(t.places)
	if t.has("RN") {
		numeral := strings.Repeat("#", longestNumeral)
		if value, err := strconv.Atoi(written); err == nil && 1 <= value && value <= 3999 {
			numeral = roman(value)
		}
		return strings.Repeat(t.padding(), longestNumeral-len(numeral)) + t.inCase("RN", numeral)
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(written, "-"), ".")
	w := numberWriter{numberTemplate: t, isNegative: written[0] == '-' && strings.Trim(whole+fraction, "0") != ""}
	w.layOut(whole, fraction)
	for _, mark := range t.marks {
		w.write(mark)
	}
	return w.out.String()
}

// A numberWriter goes through the marks of a template. A sign that has no place of its own goes before the first digit.
type numberWriter struct {
	numberTemplate
	out        strings.Builder
	isNegative bool
	// digits has a character for each of the template's: a space for a zero that is not written at the start, and
	// nothing for one at the end.
	digits     string
	next       int
	hasStarted bool
}

func (w *numberWriter) layOut(whole, fraction string) {
	if w.isUnpadded {
		kept := max(len(strings.TrimRight(fraction, "0")), w.lastZero+1-w.whole)
		fraction = fraction[:kept]
	}
	if whole == "0" && (fraction != "" || w.whole == 0) {
		whole = ""
	}
	if len(whole) > w.whole {
		w.digits = strings.Repeat("#", w.whole+w.places)
		return
	}
	missing := w.whole - len(whole)
	blanks := min(missing, w.firstZero)
	w.digits = strings.Repeat(" ", blanks) + strings.Repeat("0", missing-blanks) + whole + fraction
}

func (w *numberWriter) choose(ifNegative, otherwise string) {
	if w.isNegative {
		otherwise = ifNegative
	}
	w.out.WriteString(otherwise)
}

// signIsFirst reports whether an S comes before the last digit.
func (w *numberWriter) signIsFirst() bool {
	after := numberTemplate{marks: w.marks[slices.Index(w.marks, "S")+1:]}
	return w.has("S") && after.has("0", "9")
}

func (w *numberWriter) start() {
	switch {
	case w.hasStarted:
	case w.signIsFirst():
		w.choose("-", "+")
	case w.has("PR"):
		w.choose("<", w.padding())
	case !w.has("S", "MI", "SG"):
		w.choose("-", w.padding())
	}
	w.hasStarted = true
}

func (w *numberWriter) writeDigit() {
	switch {
	case w.next >= len(w.digits):
	case w.digits[w.next] == ' ':
		w.out.WriteString(w.padding())
	default:
		w.start()
		w.out.WriteByte(w.digits[w.next])
	}
	w.next++
	if w.next == w.whole+w.places && w.has("S") && !w.signIsFirst() {
		w.choose("-", "+")
	}
	if w.next == w.whole+w.places && w.has("PR") {
		w.choose(">", w.padding())
	}
}

func (w *numberWriter) write(mark string) {
	switch mark {
	case "0", "9":
		w.writeDigit()
	case ".":
		w.start()
		if w.places > 0 || !w.isUnpadded {
			w.out.WriteString(mark)
		}
	case ",":
		w.out.WriteString(map[bool]string{true: mark, false: w.padding()}[w.hasStarted])
	case "MI":
		w.choose("-", w.padding())
	case "PL":
		w.choose(w.padding(), "+")
	case "SG":
		w.choose("-", "+")
	case "L":
		w.out.WriteString(" ") // the currency of the locale C
	case "TH":
		if !w.isNegative && !w.has(".") && w.whole > 0 && w.digits[0] != '#' {
			w.out.WriteString(w.inCase(mark, ordinal(w.digits, mark)))
		}
	default:
		if literal, isLiteral := strings.CutPrefix(mark, `"`); isLiteral {
			w.out.WriteString(literal)
		}
	}
}

func readNumberType(args []*Expr) (table.Type, error) {
	pattern, isConstant := args[1].Value.(string)
	t, err := compileNumberTemplate(pattern)
	if !isConstant || t.has("EEEE", "RN") || t.whole+t.places == 0 || t.whole+t.places > table.MaxPrecision {
		err = errors.New("to_number takes a constant pattern of 1 to 38 digits, without EEEE or RN")
	}
	result := table.NumericOf(t.whole+t.places, t.places+t.shifted)
	result.Trimmed = true
	return result, err
}

// readNumbers takes out of a text whatever the pattern allows beside digits. Where PostgreSQL would then drop digits
// that the pattern has no room for, it fails.
func readNumbers(call *Expr) Kernel {
	t, _ := compileNumberTemplate(call.Args[1].Value.(string))
	passed := " +-"
	for _, mark := range t.marks {
		passed += map[string]string{",": ",", "PR": "<>", "L": "$€£¥", "TH": "stndrhSTNDRH"}[mark]
		if literal, isLiteral := strings.CutPrefix(mark, `"`); isLiteral {
			passed += literal
		}
	}
	written := table.NumericOf(t.whole+t.places, t.places)
	return binary(func(s, pattern string) (table.Wide, error) {
		number := strings.Map(func(r rune) rune {
			if strings.ContainsRune(passed, r) {
				return -1
			}
			return r
		}, s)
		digits, fits := written.ParseNumeric(number, true)
		signs := strings.Count(s, "-") + strings.Count(s, "<") - strings.Count(pattern, "-")
		if !fits || signs > 1 || strings.ContainsAny(number, "eE") {
			return digits, fmt.Errorf("%s does not match the pattern %q", table.Quote(s), pattern)
		}
		if signs == 1 {
			digits = digits.Neg()
		}
		return digits, nil
	})
}
