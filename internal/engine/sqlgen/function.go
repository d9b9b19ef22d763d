package sqlgen

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// function writes a call of a function as its signature spells it in this dialect.
func (d *Dialect) function(e *expr.Expr, args []value) value {
	signature := e.Signature()
	spelling := signature.SQL.In(d.Spellings)
	switch {
	case spelling.Declined != "":
		decline("it does not compute %v as dalang does: %s", e, spelling.Declined)
	case spelling.Suits != nil && !spelling.Suits(e.Args):
		declineToCompute(e)
	case spelling.Generated:
		return d.generated(e, args)
	case signature.Variadic:
		return d.variadicCall(e, spelling, args)
	}
	return d.plainCall(e, spelling, args)
}

func declineToCompute(e *expr.Expr) { decline("it does not compute %v as dalang does", e) }

// generated writes the functions for which no template will do. Arithmetic on floats does not come this far, since
// render takes a whole tree of it at once.
func (d *Dialect) generated(e *expr.Expr, args []value) value {
	switch e.Op {
	case expr.OpAtMostOne:
		failure := d.failure(expr.ErrManyRows, e.Type)
		return computed(e.Type, "CASE WHEN %v > 1 THEN %s ELSE true END", args[0], failure)
	case expr.OpShorten:
		return d.shortened(e, args[0])
	case expr.OpMean:
		return d.quotient(e, args[0], args[1])
	case "+", "-", "*", "/", "%":
		return d.exactArithmetic(e, args[0], args[1])
	}
	declineToCompute(e)
	return value{}
}

func (d *Dialect) variadicCall(e *expr.Expr, spelling expr.Spelling, args []value) value {
	if e.Function().Comparison == expr.Ordering {
		args = slices.Clone(args)
		for i, arg := range args {
			args[i] = d.ordered(arg)
		}
	}
	return computed(e.Type, spelling.Template, list(args))
}

// plainCall gives a template its arguments in the types that it expects, and brings the result to the type of e.
// Instants go through it as timestamps in UTC, so that no time zone of the engine's applies.
func (d *Dialect) plainCall(e *expr.Expr, spelling expr.Spelling, args []value) value {
	timestamp := table.Of(table.Timestamp)
	operands := make([]any, len(args))
	for i, arg := range args {
		switch arg.typ.Kind {
		case table.Instant:
			arg = d.cast(arg, timestamp)
		case table.Int, table.Float:
			arg = d.wide(arg)
		}
		operands[i] = arg
	}
	v := computed(e.Type, spelling.Template, operands...)
	if e.Type.Kind == table.Instant {
		v.typ = timestamp
	}
	if spelling.Overflows {
		if d.Fail == "" {
			declineToCompute(e)
		}
		const checked = "CASE WHEN (%[1]v < DATE '0001-01-01' OR %[1]v >= DATE '10000-01-01') AND isfinite(%[1]v) " +
			"THEN %[2]s ELSE %[1]v END"
		v = computed(v.typ, checked, v, d.failure(expr.ErrTimeRange, v.typ))
	}
	switch e.Type.Kind {
	case table.Instant:
		return d.cast(v, e.Type)
	case table.Numeric:
		if d.Decimals == FreeDecimals && e.Type.Trimmed {
			return v
		}
		// Each function of a decimal changes its size by at most 1, as rounding does.
		return d.decimal(v.within(args[0].bound+1), e.Type)
	}
	return v
}

// concatenated is a || b.
func (d *Dialect) concatenated(a, b value) value {
	text := table.Of(table.Text)
	e := expr.Must(expr.Call("||", expr.Column(0, "a text", text), expr.Column(1, "its ending", text)))
	return d.operation(e, []value{a, b})
}
