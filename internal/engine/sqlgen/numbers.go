package sqlgen

import (
	"cmp"
	"fmt"
	"math"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

const (
	// A decimal of so many digits is one machine word, and much faster than a longer one.
	shortDigits = 18
	// Up to this size every integer is a float.
	exactFloats = 1 << 53
	// margin covers the rounding of bounds.
	margin = 1.001
)

func isShort(bound float64, scale int) bool {
	return scale < shortDigits && bound*margin < math.Pow10(shortDigits-scale)
}

func fits(bound float64, t table.Type) bool { return bound*margin < math.Pow10(t.Precision-t.Scale) }

// exactArithmetic is that of integers and of decimals.
func (d *Dialect) exactArithmetic(e *expr.Expr, a, b value) value {
	bound := a.bound // of an integer quotient, and of a remainder
	switch e.Op {
	case "+", "-":
		bound = a.bound + b.bound
	case "*":
		bound = a.bound * b.bound
	}
	if e.Type.Kind == table.Numeric {
		return d.decimalArithmetic(e, a, b, bound)
	}
	return d.intArithmetic(e, a, b, bound)
}

// intArithmetic computes in 64 bits, where every engine fails on overflow. Not all do for a divisor of zero.
func (d *Dialect) intArithmetic(e *expr.Expr, a, b value, bound float64) value {
	divides := e.Op == "/" || e.Op == "%"
	// An engine may combine the constants of a sum first, and overflow where the sum does not.
	startsLarge := e.Args[0].IsConstant() && a.bound > math.MaxInt32
	endsLarge := e.Args[1].IsConstant() && b.bound > math.MaxInt32
	if startsLarge || endsLarge && !divides {
		decline("it may reorder %v, and overflow", e)
	}
	operator := e.Op
	if operator == "/" {
		operator = d.IntegerDivision
	}
	a, b = d.wide(a), d.wide(b)
	v := computed(e.Type, "(%v %s %v)", a, operator, b).within(bound)
	divisor, isConstant := e.Args[1].Value.(int64)
	if !divides || isConstant && divisor > 0 || d.Raises&IntDivisionByZero != 0 {
		return v
	}
	if e.Op == "%" {
		// The least bigint over -1 overflows, though its remainder is 0.
		v = computed(e.Type, "CASE WHEN %v = -1 THEN %v * 0 ELSE %v END", b, a, v)
	}
	failure := d.failure(expr.ErrDivisionByZero, e.Type)
	return computed(e.Type, "CASE WHEN %v = 0 AND %v IS NOT NULL THEN %s ELSE %v END", b, a, failure, v).within(bound)
}

func (d *Dialect) decimalArithmetic(e *expr.Expr, a, b value, bound float64) value {
	dropsPlaces := e.Op == "*" && e.Type.Scale != a.typ.Scale+b.typ.Scale
	switch {
	case e.Op == "/":
		return d.quotient(e, a, b)
	case dropsPlaces && e.Type.Rounded:
		return d.roundedProduct(e, a, b)
	case dropsPlaces:
		declineToCompute(e)
	case e.Type.Scale < max(a.typ.Scale, b.typ.Scale):
		return d.roundedSum(e, a, b, bound)
	case d.Decimals == ShortDecimals && !isShort(max(bound, a.bound, b.bound), e.Type.Scale):
		a = computed(a.typ, "CAST(%v AS DECIMAL(%d,%d))", a, table.MaxPrecision, a.typ.Scale)
	}
	v := computed(e.Type, "(%v %s %v)", a, e.Op, b)
	mayOverflow := e.Type.Precision == table.MaxPrecision && !fits(bound, e.Type)
	mayKeepLength := e.Type.Trimmed && !e.Type.Rounded && d.Raises&DecimalOverflow != 0
	if d.Decimals == FreeDecimals && mayOverflow && !mayKeepLength {
		v.typ, v.bound = table.Of(table.Float), bound // it is not known to be of its type
		return d.decimal(v, e.Type)
	}
	return v.within(bound)
}

func isFloatArithmetic(e *expr.Expr) bool {
	isOperator := e.Op == "+" || e.Op == "-" || e.Op == "*" || e.Op == "/"
	return isOperator && e.Type.Kind == table.Float
}

// smallest bounds the size of an operand that is not zero, from below.
func smallest(e *expr.Expr) float64 {
	if constant, isConstant := e.Value.(float64); isConstant {
		return cmp.Or(math.Abs(constant), 1)
	}
	if e.Op == expr.OpCast || e.Op == expr.OpConvert {
		e = e.Args[0]
	}
	switch {
	case e.Type.Kind == table.Int || e.Type.Kind == table.Numeric:
		return math.Pow10(-e.Type.Scale)
	case e.Type.Bits > 0:
		return math.SmallestNonzeroFloat32
	}
	return math.SmallestNonzeroFloat64
}

// floatArithmetic computes a whole tree of +, -, * and / plainly. An engine that follows IEEE 754 gives an infinity,
// NaN or zero where the kernels fail. The first two reach the result, so only if that is not finite, or a product is
// zero, does the SQL ask which operation failed:
//
//	CASE WHEN isfinite(a * b) AND a * b <> 0 THEN a * b
//	     WHEN NOT isfinite(a * b) AND isfinite(a) AND isfinite(b) THEN error('overflow')
//	     WHEN a * b = 0 AND a <> 0 AND b <> 0 AND isfinite(b) THEN error('underflow')
//	     ELSE a * b END
func (d *Dialect) floatArithmetic(e *expr.Expr, columns []value) value {
	tree := floatTree{dialect: d, columns: columns}
	v := tree.plain(e)
	if tree.checks != "" {
		const checked = "CASE WHEN %[1]s%[2]s THEN %[3]v%[4]s ELSE %[3]v END"
		v.text = bounded(fmt.Sprintf(checked, tree.finite(v), tree.nonZero, v, tree.checks))
	}
	return v
}

// A floatTree collects the checks of the operations in one tree.
type floatTree struct {
	dialect *Dialect
	columns []value
	// checks has a WHEN for each fault that the engine does not raise itself, and nonZero an AND for each product.
	checks, nonZero string
}

func (t *floatTree) finite(v value) string { return fmt.Sprintf(t.dialect.IsFinite, v) }

func (t *floatTree) misses(fault Faults) bool { return t.dialect.Raises&fault == 0 }

func (t *floatTree) failWhen(condition string, err error) {
	failure := t.dialect.failure(err, table.Of(table.Float))
	t.checks = bounded(t.checks + " WHEN " + condition + " THEN " + failure)
}

// checked writes an operand with checks of its own.
func (t *floatTree) checked(e *expr.Expr) value {
	return t.dialect.wide(t.dialect.render(e, t.columns))
}

// plain writes an operation without checks, and collects those that the bounds of its operands do not rule out.
func (t *floatTree) plain(e *expr.Expr) value {
	if !isFloatArithmetic(e) {
		return t.checked(e)
	}
	left, right := e.Args[0], e.Args[1]
	template := "(%v " + e.Op + " %v)"
	a := t.plain(left)
	var b value
	// A result that is not zero is between these in size.
	least, most := 1.0, math.Inf(1)
	divisor, isConstant := right.Value.(float64)
	switch {
	case e.Op == "*":
		b = t.plain(right)
		least, most = smallest(left)*smallest(right), a.bound*b.bound
	case e.Op != "/":
		b = t.plain(right)
		most = a.bound + b.bound
	case isConstant && math.Abs(divisor) >= 1:
		b = t.plain(right)
		least, most = smallest(left)/b.bound, a.bound/margin
	default:
		b = t.checked(right) // an infinite divisor would vanish from the result
		template = cmp.Or(t.dialect.FloatDivision, template)
		least = smallest(left) / b.bound
		if (!isConstant || divisor == 0) && t.misses(FloatDivisionByZero) {
			isNaN := fill(cmp.Or(t.dialect.IsNaN, "isnan(%[1]v)"), a)
			t.failWhen(fmt.Sprintf("%v = 0 AND %v IS NOT NULL AND NOT %s", b, a, isNaN), expr.ErrDivisionByZero)
		}
	}
	v := computed(e.Type, template, a, b).within(most)
	// Either bound may be NaN, which rules nothing out.
	cannotOverflow, cannotUnderflow := most*margin <= math.MaxFloat64, least > 0
	if !cannotOverflow && t.misses(FloatOverflow) {
		t.failWhen(fmt.Sprintf("NOT %s AND %s AND %s", t.finite(v), t.finite(a), t.finite(b)), expr.ErrFloatOverflow)
	}
	if !cannotUnderflow && t.misses(FloatUnderflow) {
		t.nonZero += fmt.Sprintf(" AND %v <> 0", v)
		t.failWhen(fmt.Sprintf("%v = 0 AND %v <> 0 AND %v <> 0 AND %s", v, a, b, t.finite(b)), expr.ErrFloatUnderflow)
	}
	return v
}
