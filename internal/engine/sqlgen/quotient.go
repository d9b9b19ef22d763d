package sqlgen

import (
	"fmt"
	"math"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// An Operand is a decimal in a statement.
type Operand struct {
	Text  string
	Scale int
	// Bound is at least its size.
	Bound float64
}

func (v value) operand() Operand { return Operand{v.text, v.typ.Scale, v.bound} }

// A Division is one of decimals.
type Division struct {
	Dividend, Divisor Operand
	// Scale is the result's.
	Scale int
	// Least, unless it is 0, is the size below which a result is an error if it had to be rounded.
	Least float64
}

// longestOperands bounds the text of operands that are written several times, which would grow exponentially with
// the depth of an expression.
const longestOperands = 4000

func checkRepeatable(e *expr.Expr, a, b value) {
	if len(a.text)+len(b.text) > longestOperands {
		decline("it would be slow with %v", e)
	}
}

// leastRounded is the size below which a result has too few digits to have been rounded.
func leastRounded(t table.Type) float64 { return math.Pow10(expr.FewestDigits - 1 - t.Scale) }

// refusingUnderflow fails where a result has few digits, and a condition says that it was rounded.
func (d *Dialect) refusingUnderflow(result value, wasRounded string) value {
	failure := d.failure(expr.ErrDigitsUnderflow, result.typ)
	checked := computed(result.typ, "CASE WHEN %[2]s AND %[3]s THEN %[4]s ELSE %[1]v END",
		result, d.hasFewDigits(result), wasRounded, failure)
	return checked.within(result.bound)
}

func (d *Dialect) hasFewDigits(v value) string {
	return fmt.Sprintf("abs(%v) < %v", v, d.constant(expr.LeastRounded(v.typ), v.typ))
}

// shorten rounds a quotient to the fewer places of a type. It also returns the condition that this changed its value.
func (d *Dialect) shorten(v value, to table.Type) (rounded value, wasRounded string) {
	rounded = d.decimal(v, to)
	// At one scale, no engine rounds either side to compare them.
	return rounded, fmt.Sprintf("CAST(%v AS DECIMAL(%d,%d)) <> %v", rounded, table.MaxPrecision, v.typ.Scale, v)
}

// shortened is expr.OpShorten.
func (d *Dialect) shortened(e *expr.Expr, v value) value {
	checkRepeatable(e, v, value{})
	return d.refusingUnderflow(d.shorten(v, e.Type))
}

// roundedSum adds or subtracts decimals of which some have more places than the result.
func (d *Dialect) roundedSum(e *expr.Expr, a, b value, bound float64) value {
	checkRepeatable(e, a, b)
	operands := []value{a, b}
	var losses []string
	for i, operand := range operands {
		if operand.typ.Scale > e.Type.Scale {
			rounded, wasRounded := d.shorten(operand, e.Type)
			operands[i] = rounded
			losses = append(losses, d.hasFewDigits(rounded)+" AND "+wasRounded)
		}
	}
	result := d.decimalArithmetic(e, operands[0], operands[1], bound+1)
	return d.refusingUnderflow(result, "("+strings.Join(losses, " OR ")+")")
}

// quotient divides decimals.
func (d *Dialect) quotient(e *expr.Expr, a, b value) value {
	checkRepeatable(e, a, b)
	division := Division{Dividend: a.operand(), Divisor: b.operand(), Scale: e.Type.Scale}
	least := leastRounded(e.Type)
	if e.Op != expr.OpMean && math.Pow10(-a.typ.Scale) < least*b.bound*margin {
		division.Least = least
	}
	text := ""
	if d.Quotient != nil {
		text = d.Quotient(division)
	}
	if text == "" {
		declineToCompute(e)
	}
	result := computed(e.Type, "%s", text)
	if d.Raise != "" {
		result = d.checkedQuotient(e, text, a, b)
	}
	if division.Least == 0 || d.Raises&DecimalUnderflow != 0 {
		return result
	}
	if d.Decimals != FreeDecimals && e.Type.Scale+b.typ.Scale > table.MaxPrecision {
		decline("it cannot tell whether %v is rounded", e)
	}
	return d.refusingUnderflow(result, fmt.Sprintf("%v * %v <> %v", result, b, a))
}

// checkedQuotient is for an engine that gives NULL for a divisor of zero, and more digits than a type has.
func (d *Dialect) checkedQuotient(e *expr.Expr, quotient string, a, b value) value {
	bound := a.bound * math.Pow10(b.typ.Scale)
	if e.Op == expr.OpMean {
		bound = boundOf(e.Type) / 2 // a mean fits wherever its values do
	}
	result := d.decimal(value{text: quotient, typ: table.Of(table.Float), bound: bound}, e.Type)
	failure := d.failure(expr.ErrDivisionByZero, e.Type)
	const checked = "CASE WHEN %v = 0 AND %v IS NOT NULL THEN %s ELSE %v END"
	return computed(e.Type, checked, b, a, failure, result).within(bound)
}

// roundedProduct multiplies decimals whose product has more places than its type. Only an engine whose decimals
// have any length can hold that product until it is rounded.
func (d *Dialect) roundedProduct(e *expr.Expr, a, b value) value {
	if d.Decimals != FreeDecimals || d.MaxScale > 0 {
		declineToCompute(e)
	}
	checkRepeatable(e, a, b)
	result := computed(e.Type, "CAST(%v * %v AS DECIMAL(%d,%d))", a, b, table.MaxPrecision, e.Type.Scale)
	return d.refusingUnderflow(result, fmt.Sprintf("%v * %v <> %v", a, b, result))
}
