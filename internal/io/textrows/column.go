package textrows

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// A Column is one of a table, with how its values are written.
type Column struct {
	table.Column
	// Mark is the decimal mark, and Order that of a date's fields. Where one is
	// not known, only a value that has a single reading can be read.
	Mark  byte
	Order string
	// PresumesMark says that Mark is only the usual one, since nothing in the first rows shows it.
	PresumesMark bool
	// Inferred says that the type is a guess from the first rows.
	Inferred bool
	// Guessed says that the table has rows that were not looked at, so that a value which does not fit is a Misfit.
	Guessed bool
	// WantsOthers says that the job also wants any column that only those rows have.
	WantsOthers bool
	// WantedNames are those of such columns that it wants in any case.
	WantedNames []string
	// Blank says that the rows that were looked at have no value in it.
	Blank bool
	// BlankLeaves, if set, says so for each of the Leaves of a nested type.
	BlankLeaves []bool
	// RefusesValues says that a type of only NULL, at any depth, comes from other rows than those to be read.
	RefusesValues bool
	// Patterns, if set, are the only ways in which its dates and times are written.
	Patterns Patterns
	// Signed says that those had signs, so that +5 is a number.
	Signed bool
	// MayList says that a value such as 7,10 could as well be a list of codes.
	MayList bool
	// Doubt, if set, warns that the guess may surprise.
	Doubt string
	// ofField says that a field of a Go struct gives the type.
	ofField bool
	// isLine says that no file has it, since it numbers their lines.
	isLine bool
	// isKnown says that it is from the earlier batches of a named job.
	isKnown bool
	// lacksOrder says that it has a date of several readings, and that nothing in its file shows the order.
	lacksOrder bool
	// finer says that some time had nanoseconds.
	finer bool
	// decimal, if set, is the type that would hold the first numbers exactly.
	decimal table.Type
	// frequencies are those of the first rows of the first file.
	frequencies format.Frequencies
}

var nullWords = []string{"", "null", "na", "n/a", "#n/a", "none"}

// IsNullWord reports whether text stands for no value, where a column does not hold text.
func IsNullWord(text string) bool {
	return len(text) <= len("null") && (text == `\N` || slices.Contains(nullWords, strings.ToLower(text)))
}

var sheetErrors = []string{"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}

// isSheetError reports whether text is what a spreadsheet saves for a formula that has no result.
func isSheetError(text string) bool {
	if code, isNumbered := strings.CutPrefix(text, "Err:5"); isNumbered {
		return len(code) == 2 && allDigits(code)
	}
	return strings.HasPrefix(text, "#") && slices.Contains(sheetErrors, text)
}

// A Filler stores values in one vector.
type Filler struct {
	Column
	Vector table.Vector
	// Set reads text. An empty one is NULL, but in a column of text.
	Set func(row int, text string) error
	// SheetErrors counts the errors of a spreadsheet that it has read as NULL.
	SheetErrors int64
	// room is all the values that Set reaches, of which Vector is the first.
	room table.Vector
	// parts read the values within a list, map or struct.
	parts *parts
}

var errRequired = errors.New("there is no value, which the field cannot hold; make it a pointer")

// SetNull marks a row, if the column may be NULL.
func (f *Filler) SetNull(row int) error { return f.setNull(&f.Vector, row) }

func (f *Filler) setNull(v *table.Vector, row int) error {
	v.SetNull(row)
	if f.Required {
		return errRequired
	}
	return nil
}

// NewFiller returns a filler of so many rows.
func (c Column) NewFiller(rows int) *Filler {
	f := &Filler{Column: c, Vector: table.NewVector(c.Type, rows)}
	f.room = f.Vector
	isISO, takesZones := !c.Patterns.hasMoments(), !c.mayWiden() || c.Type.Kind.IsZoned()
	switch t := c.Type; t.Kind {
	case table.Text:
		texts := f.Vector.As[string]()
		f.Set = func(row int, text string) error {
			texts[row] = text
			return nil
		}
		if t.Enum != nil {
			f.use(labelReader(t.Enum), nil)
		}
	case table.Time:
		f.use(timeReader(t, c.Patterns.Time), nil)
	case table.Interval:
		f.use(intervalReader(t), nil)
	case table.UUID:
		f.use(readUUID, nil)
	case table.JSON:
		f.use(jsonReader(t, c.ofField), nil)
	case table.NanoTimestamp, table.NanoInstant:
		f.use(func(text string) (table.Wide, bool) {
			m, ok := table.ParseMoment(text)
			return m.InNanos(), ok && isISO && (takesZones || !m.Kind.IsZoned())
		}, func(text string) (table.Wide, error) {
			m, err := c.moment(text)
			return m.InNanos(), err
		})
	case table.Null:
		f.Set = func(row int, text string) error {
			if c.RefusesValues {
				return errFirstValue(text)
			}
			return f.SetNull(row) // the sample has shown that there is nothing else
		}
	case table.Bytes:
		f.use(table.ParseBytes, nil)
	case table.Bool:
		if c.mayWiden() {
			f.use(parseTrueOrFalse, nil)
		} else {
			f.use(table.ParseBool, nil)
		}
	case table.Int:
		usual := table.ParseInt
		if t.Bits > 0 {
			usual = func(text string) (int64, bool) {
				n, ok := table.ParseInt(text)
				return n, ok && f.Type.Holds(n)
			}
		}
		f.use(usual, numberReader(c, c.wholeNumber))
	case table.Float:
		parse := parseFloat
		if c.mayWiden() {
			parse = parseShortFloat
		} else if t.Bits > 0 {
			parse = func(text string) (float64, bool) {
				wide, ok := parseFloat(text)
				narrow, fits := f.Type.NarrowFloat(wide, true)
				return narrow, ok && fits
			}
		}
		f.use(plainly(c, parse), numberReader(c, parse))
	case table.Numeric:
		exact := func(text string) (table.Wide, bool) { return t.ParseNumeric(text, true) }
		f.use(plainly(c, exact), numberReader(c, exact))
	case table.Date, table.Timestamp, table.Instant:
		kind, widest := t.Kind, table.Instant
		if c.mayWiden() {
			widest = kind
		}
		f.use(func(text string) (int64, bool) {
			m, ok := table.ParseMoment(text)
			n, exact := m.In(kind)
			return n, ok && exact && isISO && m.Kind <= widest
		}, c.microsOrDays)
	default:
		f.Set = func(row int, text string) error { return f.setNested(&f.Vector, row, text) }
	}
	if set := f.Set; c.Inferred && c.Type.Kind.IsNumber() {
		f.Set = func(row int, text string) error {
			if text != "" && text[0] <= '0' {
				trimmed := strings.TrimSpace(text)
				if isPadded(trimmed) || !f.Signed && f.Type.Kind != table.Float && isPlussed(trimmed) {
					const message = "%s looks like a code, though the first rows have numbers; give the column's type with %s"
					return fmt.Errorf(message, table.Quote(text), TypesOption)
				}
			}
			if f.MayList && strings.Contains(text, ",") {
				return fmt.Errorf("%s is ambiguous: it could be a number or a list; settle it with %s, or make it text with %s",
					table.Quote(text), markOption, TypesOption)
			}
			return set(row, text)
		}
	}
	return f
}

// use sets values by the usual reader, and where that fails by the careful one, which may be nil.
func (f *Filler) use[T any](usual func(string) (T, bool), careful func(string) (T, error)) {
	values := f.Vector.As[T]()
	f.Set = func(row int, text string) error {
		value, ok := usual(text)
		if !ok {
			var err error
			text = strings.TrimSpace(text)
			if IsNullWord(text) {
				return f.SetNull(row)
			}
			if f.Inferred && isSheetError(text) {
				f.SheetErrors++
				return f.SetNull(row)
			}
			value, ok = usual(text)
			if !ok && careful == nil {
				return f.invalid(text)
			}
			if !ok {
				value, err = careful(text)
				if err != nil {
					return err
				}
			}
		}
		values[row] = value
		return nil
	}
}

func (c Column) invalid(text string) error {
	if c.Inferred {
		const message = "%s is not a %v, as the values in the first rows are; give the column's type with %s"
		return fmt.Errorf(message, table.Quote(text), c.Type, TypesOption)
	}
	return fmt.Errorf("%s is not a valid %v", table.Quote(text), c.Type)
}

func (c Column) wholeNumber(plain string) (int64, bool) {
	digits, exact := table.NumericOf(table.MaxPrecision, 0).ParseNumeric(plain, true)
	n, fits := digits.Int64()
	wouldWiden := c.mayWiden() && strings.ContainsAny(plain, ".eE")
	return n, exact && fits && c.Type.Holds(n) && !wouldWiden
}

func parseFloat(plain string) (float64, bool) {
	f, ok := table.ParseFloat(plain)
	// So long a whole number is more likely an identifier than a measurement, and must not be rounded.
	if len(plain) > len("999999999999999") && allDigits(strings.TrimPrefix(plain, "-")) {
		digits, err := table.ParseDecimal(plain)
		_, exact := digits.Rat().Float64()
		return f, ok && exact && err == nil
	}
	return f, ok
}

// plainly is for a reader of numbers with a decimal point.
func plainly[T any](c Column, parse func(string) (T, bool)) func(string) (T, bool) {
	if c.Mark == '.' {
		return parse
	}
	return func(text string) (value T, ok bool) {
		point := strings.IndexByte(strings.TrimPrefix(text, "-"), '.')
		if point >= 0 && (c.Mark == ',' || couldBeThousands(text, point)) {
			return value, false
		}
		return parse(strings.Replace(text, ",", ".", int(table.IntOf(c.Mark == ','))))
	}
}

func numberReader[T any](c Column, parse func(plain string) (T, bool)) func(string) (T, error) {
	return func(text string) (value T, _ error) {
		pointed, asPointed := spell(text, '.')
		commaed, asCommaed := spell(text, ',')
		isMarkOpen := c.Mark == 0 || c.PresumesMark && c.mayWiden() && strings.Contains(text, ",")
		switch {
		case isMarkOpen && asPointed && asCommaed && pointed.plain != commaed.plain:
			const message = "%s is ambiguous: it could be %s or %s; settle it with %s"
			return value, fmt.Errorf(message, table.Quote(text), pointed.plain, commaed.plain, markOption)
		case c.Mark == ',' || c.Mark == 0 && asCommaed:
			pointed, asPointed, asCommaed = commaed, asCommaed, asPointed
		}
		value, ok := parse(pointed.plain)
		if !asPointed && asCommaed {
			const message = "%s does not have the column's decimal mark, %q; if it is another, give %s"
			return value, fmt.Errorf(message, table.Quote(text), c.Mark, markOption)
		}
		if !asPointed || !ok && c.Inferred {
			return value, c.invalid(text)
		}
		if !ok {
			return value, fmt.Errorf("%s does not fit in %v%s", table.Quote(text), c.Type, c.Type.Advice())
		}
		return value, nil
	}
}

func (c Column) microsOrDays(text string) (int64, error) {
	m, err := c.moment(text)
	n, exact := m.In(c.Type.Kind)
	switch {
	case err != nil || exact:
		return n, err
	case c.Type.Kind == table.Date:
		return 0, c.invalid(text)
	}
	const message = "%s is finer than the microseconds of the first rows; make the column a %v with %s"
	finer := table.TimestampKind(c.Type.Kind.IsZoned(), true)
	return 0, c.Misfit(fmt.Errorf(message, table.Quote(text), finer, TypesOption))
}

func isInfiniteTime(text string) bool {
	return strings.EqualFold(strings.TrimPrefix(text, "-"), "infinity")
}

func (c Column) moment(text string) (m table.Moment, err error) {
	switch {
	case isInfiniteTime(text):
		m, _ = table.MomentOfWord(text)
		return m, nil
	case c.Patterns.hasMoments():
		m, err = c.Patterns.moment(text)
	default:
		m, err = c.momentByLooks(text)
	}
	needsWider := m.Kind.IsZoned() && !c.Type.Kind.IsZoned() || m.Kind != table.Date && c.Type.Kind == table.Date
	if err == nil && needsWider && c.mayWiden() {
		return m, c.invalid(text)
	}
	return m, err
}

func (c Column) momentByLooks(text string) (none table.Moment, _ error) {
	if m, isISO := table.ParseMoment(text); isISO {
		return m, nil
	}
	d, ok := splitDate(text)
	if serial, isNumber := table.ParseFloat(text); isNumber && 0 < serial && serial < 1e5 {
		const message = "%s is not a date, though it may be a spreadsheet's serial number for one; " +
			"format the column as dates there, and save again"
		return none, fmt.Errorf(message, text)
	}
	if !ok {
		return none, c.invalid(text)
	}
	orders := d.orders()
	if len(orders) > 1 && c.Order != "" {
		orders = []string{c.Order}
	}
	var readings []table.Moment
	for _, order := range orders {
		if m, ok := d.in(order); ok && !slices.Contains(readings, m) {
			readings = append(readings, m)
		}
	}
	day := func(i int) string { return table.TimeOf(readings[i].Micros, table.Timestamp).Format("2 January 2006") }
	switch {
	case len(readings) > 1:
		const message = "%s is ambiguous: it could be %s or %s; settle it with %s"
		return none, fmt.Errorf(message, table.Quote(text), day(0), day(1), orderOption)
	case len(readings) == 0 && len(orders) < len(d.orders()):
		const message = "%s is not a date in the column's order, %s; if that is another, give %s"
		return none, fmt.Errorf(message, table.Quote(text), c.Order, orderOption)
	case len(readings) == 0:
		return none, c.invalid(text)
	}
	return readings[0], nil
}
