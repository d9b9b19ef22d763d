package sqlgen

import (
	"fmt"
	"math"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// decimal casts to the scale of a type, and to fewer digits than it has if the value is known to fit.
func (d *Dialect) decimal(v value, to table.Type) value {
	digits := to.Precision
	if isShort(v.bound+1, to.Scale) {
		digits = min(digits, shortDigits)
	}
	cast := computed(to, "CAST(%v AS DECIMAL(%d,%d))", v, digits, to.Scale)
	if d.Raises&DecimalOverflow != 0 || fits(v.bound+1, to) || table.Widens(v.typ, to) {
		return cast.within(v.bound + 1)
	}
	if d.Raise == "" || len(v.text) > longestOperands {
		decline("it would cut a number that does not fit in %v", to)
	}
	// The cast would give the largest number of the type.
	limit := "1" + strings.Repeat("0", to.Precision-to.Scale)
	failure := d.failure(fmt.Errorf("overflow: a number does not fit in decimal(%d,%d)", to.Precision, to.Scale), to)
	const checked = "CASE WHEN abs(round(%v, %d)) >= %s THEN %s ELSE %v END"
	return computed(to, checked, v, to.Scale, limit, failure, cast).within(v.bound + 1)
}

// isSame reports whether a cast leaves the engine's value as it is.
func (d *Dialect) isSame(from, to table.Type) bool {
	if to.Equal(table.Of(table.Text)) && (from.Kind == table.UUID || from.Kind == table.JSON) {
		return true
	}
	if to.Equal(table.Of(table.Text)) && from.Kind.HasNanos() {
		return d.OthersAsText
	}
	if from.Kind != to.Kind || from.Kind == table.Float {
		return false
	}
	if from.Kind == table.Numeric && d.Decimals == FreeDecimals {
		// Where nobody chose the scale the column may have more places, which a CAST would hide.
		return table.Widens(from, to) || from.Trimmed && to.Trimmed && from.Scale <= to.Scale
	}
	return table.Widens(from, to) && from.Scale == to.Scale
}

// cast writes those that need a check or several steps itself, and takes the others from the dialect's Casts.
func (d *Dialect) cast(v value, to table.Type) value {
	from := v.typ
	signature := from.Kind.String() + " " + to.Kind.String()
	a, b := from.Kind, to.Kind
	switch {
	case a == table.Null:
		return d.constant(nil, to)
	case d.isSame(from, to):
		v.typ = to
		return v
	case b == table.Int && to.Bits > 0 && (a.IsNumber() || a == table.Bool):
		return d.narrow(d.cast(v, table.Of(table.Int)), v, to, "")
	case b == table.Numeric && (a == table.Int || a == table.Numeric):
		return d.decimal(v, to)
	case b.HasNanos() && a.IsTime() && a != to.InMicros().Kind:
		return d.cast(d.cast(v, to.InMicros()), to)
	case a.HasNanos() && b.IsTime() && b != from.InMicros().Kind:
		return d.cast(d.cast(v, from.InMicros()), to)
	case a == table.Instant && b == table.Text:
		inUTC := d.cast(d.cast(v, table.Of(table.Timestamp)), to)
		zoned := d.concatenated(inUTC, d.constant("+00", to))
		if d.HasInfinity {
			zoned.text = fmt.Sprintf("CASE WHEN isfinite(%v) THEN %v ELSE %v END", v, zoned, inUTC)
		}
		return zoned
	case a == table.Instant && b == table.Date, a == table.Date && b == table.Instant:
		return d.cast(d.cast(v, table.Of(table.Timestamp)), to)
	case to.Bits > 0, b == table.Text && (from.Trimmed || from.Scale == table.MaxPrecision):
		signature = "" // no engine rounds to a real, or writes such a decimal, as the kernels do
	case a == table.Numeric && b == table.Float && isLongForFloat(v):
		signature = "long double"
	}
	template, known := d.Casts[signature]
	if !known {
		decline("it does not cast %v to %v as dalang does", from, to)
	}
	cast := computed(to, "%s", fill(template, v, d.WideType(to), d.WideType(from)))
	if b.HasNanos() && !a.HasNanos() && d.OthersAsText {
		// No index serves the text. But what equals that also equals the value, once it is cut to microseconds.
		cut := func(text string) string { return d.cast(computed(to, "%s", text), to.InMicros()).text }
		cast.loose, cast.seekable = &Loose{Column: v.text, Operand: cut}, v.seekable
	}
	if from.Kind.IsNumber() && to.Kind.IsNumber() {
		return cast.within(v.bound*margin + 1)
	}
	return cast
}

// isLongForFloat reports whether the digits of a decimal, or its power of ten, may not be exact as a float.
func isLongForFloat(v value) bool {
	return v.bound*math.Pow10(v.typ.Scale)*margin >= exactFloats || v.typ.Scale > shortDigits
}

// fill is Sprintf for a template that numbers its arguments, and need not use them all.
func fill(template string, args ...any) string { return fmt.Sprintf(template+"%.0[1]s", args...) }

// narrow checks that an integer, which was made of another value, is in the range of a type.
func (d *Dialect) narrow(n, original value, to table.Type, column string) value {
	least, most := to.IntRange()
	failure := d.misfit(original, to, column)
	checked := computed(to, "CASE WHEN %[1]v NOT BETWEEN %[2]d AND %[3]d THEN %[4]s ELSE %[1]v END",
		n, least, most, failure)
	checked.loose = n.loose
	return checked.within(n.bound)
}

func (d *Dialect) misfit(v value, to table.Type, column string) string {
	if column != "" {
		column = fmt.Sprintf("column %q: ", column)
	}
	text := table.Of(table.Text)
	prefix := d.constant(column, text)
	message := fmt.Sprintf("%v || CAST(%v AS %s) || ' does not fit in %v'", prefix, v, d.WideType(text), to)
	return d.fail(message, to)
}

// isLossless reports whether a cast is known to need no check.
func isLossless(v value, to table.Type) bool {
	from := v.typ.Kind
	switch {
	case from == table.Null:
		return true
	case to.Kind == table.Text:
		return from != table.Bytes
	case to.Kind == table.Numeric:
		return table.Widens(v.typ, to)
	case to.Kind == table.Float:
		return from == table.Int && v.bound < exactFloats || from == table.Numeric && boundOf(v.typ) < exactFloats
	}
	return from.IsTime() && to.Kind.IsTimestamp()
}

// convert is a cast that fails if casting back gives another value.
func (d *Dialect) convert(v value, to table.Type, column string) value {
	a, b := v.typ.Kind, to.Kind
	switch {
	case isLossless(v, to):
		return d.cast(v, to)
	case a == table.Int && b == table.Int:
		return d.narrow(v, v, to, column)
	case a == table.Int && b == table.Float:
		// A float that is written as a decimal may lose digits, so it goes back to an integer where it can.
		f := d.cast(v, to)
		const differs = "CASE WHEN %[1]v < %[4]v THEN CAST(%[1]v AS BIGINT) <> %[2]v ELSE %[2]v IS NOT NULL END"
		failure := d.misfit(v, to, column)
		pastInts := d.constant(float64(1<<63), to)
		return computed(to, "CASE WHEN "+differs+" THEN %[3]s ELSE %[1]v END", f, v, failure, pastInts)
	}
	decline("it does not convert %v to %v as dalang does", v.typ, to)
	return v
}
