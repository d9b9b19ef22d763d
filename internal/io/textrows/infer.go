package textrows

import (
	"cmp"
	"fmt"

	"github.com/dalang/dalang/internal/data/table"
)

// agreed returns what the columns that are not text say, if they say one thing.
func agreed[V comparable](all []*Evidence, say func(*Evidence) V) (value V) {
	var none V
	for _, e := range all {
		if said := say(e); said != none && !e.IsText() {
			if value != none && said != value {
				return none
			}
			value = said
		}
	}
	return value
}

// A Style is how a file writes its numbers and dates, where a column itself does not show that.
type Style struct {
	Options
	mark  byte
	order string
	// pointed says that a lone 1.234 has a decimal point, as it has wherever semicolons do not separate fields.
	pointed bool
	// mayList says that nothing but values like 7,10 speaks for a decimal comma, though commas separate fields.
	mayList bool
	// whole says that the evidence is of all the rows.
	whole bool
}

// StyleOf weighs all the columns of a file, whose fields a delimiter separates.
func StyleOf(options Options, all []*Evidence, delimiter byte, whole bool) Style {
	pointed, commas := delimiter != ';', delimiter == ','
	return Style{
		Options: options,
		mark:    agreed(all, (*Evidence).mark),
		order:   agreed(all, (*Evidence).order),
		pointed: pointed,
		mayList: commas && options.DecimalMark == "" && !agreed(all, func(e *Evidence) bool { return e.unlikeList }),
		whole:   whole,
	}
}

func (s Style) markOf(e *Evidence) byte {
	switch {
	case s.DecimalMark != "":
		return s.DecimalMark[0]
	case e.mark() != 0:
		return e.mark()
	case s.pointed && s.mark == ',':
		return 0 // the other column's 1,2 may be a list
	case s.pointed && !e.comma:
		return '.'
	}
	return s.mark
}

// Column returns the column that the evidence points to.
func (s Style) Column(name string, e *Evidence) Column {
	c := Column{
		Column:   table.Column{Name: name, Type: table.Of(table.Text)},
		Inferred: true,
		Mark:     s.markOf(e),
		Order:    cmp.Or(s.DateOrder, e.order(), s.order),
	}
	c.frequencies, c.finer, c.Blank = e.Tally.Frequencies, e.finer, e.isBlank()
	c.PresumesMark = s.DecimalMark == "" && e.mark() == 0 && s.mark == 0
	c.Patterns.Time = s.Time
	if e.patterned > 0 || e.Values() == 0 {
		c.Patterns = s.Patterns
	}
	var why string
	switch {
	case e.patterned > 0 && e.patterned == e.Values() && e.texts == 0:
		c.Type = table.Of(e.patternKind)
		if e.finer {
			c.Type.Kind = table.TimestampKind(e.patternKind.IsZoned(), true)
		}
	case e.patterned > e.patternedNumbers && e.texts == 0:
		why = "only some of its values have the format that was given"
	case 2*e.amounts > e.texts:
		why = "its numbers have units, as in " + table.Quote(e.odd)
	case e.texts > 0 && e.Values() > e.texts:
		why = "it has values like " + table.Quote(e.odd) + ", though most are not"
	case e.texts == 0 && e.isMixed():
		why = "it has values of several types"
	case e.texts == 0 && e.isQuoted() && e.Values() > 0 && e.padded+e.plussed == 0:
		why = "its values are in quotes, which the file uses for text"
	case !e.IsText() && e.Values() == 0 && e.floatWords > 0:
		c.Type = table.Of(table.Float)
	case e.IsText() || e.Values() == 0 && e.words > 0 || e.onlyFloat && e.numbers == 0:
	case e.special && e.bools > 0:
	case e.Values() == 0 && s.whole:
		c.Type = table.Of(table.Null)
	case e.Values() == 0:
		why = "its first rows have no values"
	case e.bools > 0:
		c.Type = table.Of(table.Bool)
	case e.times > 0:
		c.Type, why = s.timeType(e)
		c.lacksOrder = e.ambiguous && c.Order == ""
	default:
		c.Type, why = s.numberType(e, c.Mark)
		c.decimal = e.decimalType(c.Mark)
		c.MayList = s.mayList && c.Mark == ',' && !e.unlikeList
		c.Signed = e.plussed > 0 || e.negative
	}
	return c.Doubted(why)
}

func (s Style) timeType(e *Evidence) (_ table.Type, doubt string) {
	switch text := table.Of(table.Text); {
	case len(e.unfit) == len(allOrders):
		return text, "its dates are not all in one order"
	case e.short > 0 && s.DateOrder == "":
		return text, "values like 23.04.25 are dates only with " + orderOption
	case e.finer:
		return table.Of(table.TimestampKind(e.timeKind.IsZoned(), true)), ""
	}
	return table.Of(e.timeKind), ""
}

func (s Style) numberType(e *Evidence, mark byte) (_ table.Type, doubt string) {
	seen, codes := e.byMark[table.IntOf(mark == ',')], e.padded
	if !e.negative && !seen.fraction {
		codes += e.plussed
	}
	switch text := table.Of(table.Text); {
	case codes > 0 && codes < e.numbers && e.shortest < e.longest:
		return text, "some of its numbers start with 0 or +, as codes do"
	case codes > 0:
		return text, ""
	case seen.fails && e.usual:
		return text, "its numbers do not all have one decimal mark"
	case seen.fails || !e.usual && s.DecimalMark == "":
		return text, ""
	case (seen.long || seen.longWhole) && seen.fraction && e.decimalType(mark).Kind == table.Numeric:
		return e.decimalType(mark), ""
	case seen.longWhole && (seen.fraction || e.special):
		return text, "some of its whole numbers are too long for a double, and others are not written in full"
	case seen.fraction || e.special || mark == 0 && e.byMark[1].fraction:
		return table.Of(table.Float), ""
	case seen.large:
		return table.NumericOf(table.MaxPrecision, 0), ""
	}
	return table.Of(table.Int), ""
}

// Doubted returns the column with a warning of why it is text, if there is a reason.
func (c Column) Doubted(why string) Column {
	if why != "" {
		c.Doubt = fmt.Sprintf("column %q is text because %s; to settle its type, use %s", c.Name, why, TypesOption)
	}
	return c
}

// unorderedDates can be copied, but a query that would compare or sort them is refused.
var unorderedDates = &table.Foreign{Name: "date of unknown order", Ambiguous: true, Advice: "give " + orderOption}

// WithAmbiguousDatesAsText is for a table in which nothing shows the order of day, month and year.
func (c Column) WithAmbiguousDatesAsText() Column {
	// A column that earlier batches have given dates keeps them, so a value of two readings is an error there.
	if c.lacksOrder && c.Inferred && !c.isKnown && c.Type.Kind.IsMoment() {
		const text = "column %q is text because nothing shows the order of day, month and year; for dates, give %s"
		c.Type, c.Doubt = table.Type{Kind: table.Text, Foreign: unorderedDates}, fmt.Sprintf(text, c.Name, orderOption)
	}
	return c
}

// Merge returns the column that holds the values of two files.
func (c Column) Merge(other Column) Column {
	// A file that shows no value goes with any type.
	if other.Blank && c.Type.Kind != table.Null || c.takesAny() {
		return c
	}
	if c.Blank || other.takesAny() {
		other.Name, other.frequencies = c.Name, c.frequencies
		return other
	}
	if kept := keepingTexts(c.Type, other.Type); other.isKnown && !kept.Equal(c.Type) {
		c.Type, c.Inferred, c.BlankLeaves = kept, false, nil // so that those fields take values of any kind
	}
	c.isKnown = c.isKnown || other.isKnown
	c.finer, c.lacksOrder = c.finer || other.finer, c.lacksOrder || other.lacksOrder
	common, ok := table.Common(c.Type, other.Type)
	// Where one file has more digits than a float keeps, the fractions of the others are decimals too.
	decimal, _ := table.Common(c.decimal, other.decimal)
	isExact := func(c Column) bool { return c.Type.Kind != table.Float || c.decimal.Kind == table.Numeric }
	if !isExact(c) || !isExact(other) {
		decimal = table.Type{}
	} else if common.Kind == table.Float && (c.Type.Kind == table.Numeric || other.Type.Kind == table.Numeric) {
		common = decimal
	}
	c.decimal = decimal
	if !common.Equal(c.Type) {
		c.BlankLeaves = nil
	}
	c.Type, c.Doubt, c.Signed = common, cmp.Or(c.Doubt, other.Doubt), c.Signed || other.Signed
	if !ok {
		c.Type = table.Of(table.Text)
		return c.Doubted("its files give it different types")
	}
	return c
}

// Declared returns the column with a type that the user gave. That of a timestamp still widens to keep nanoseconds.
// Nothing is known of the times within a nested value, so those always have room for them.
func (c Column) Declared(t table.Type) Column {
	if c.isLine {
		return c
	}
	if c.finer && (t.Kind == table.Timestamp || t.Kind == table.Instant) {
		t.Kind = table.TimestampKind(t.Kind.IsZoned(), true)
	}
	if t.Kind.IsNested() {
		t = t.InNanos()
	}
	c.Type, c.Inferred, c.Doubt = t, false, ""
	return c
}

// ForField returns the column as a field takes it.
func (c Column) ForField(f table.Field) Column {
	c.Required, c.ofField = f.Required, true
	if f.Untyped() || f.Open && !c.Inferred && f.Accept(c.Type).Equal(c.Type) {
		return c
	}
	if f.Open && f.Type.Kind.IsTime() && c.Type.Kind.HasNanos() {
		return c.Declared(table.Of(table.NanoInstant))
	}
	return c.Declared(f.Type)
}
