package duckdb

import (
	"fmt"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

const plainCast = "CAST(%[1]v AS %[2]s)"

// unlessInfinite is for a cast by the count of microseconds, which infinity lacks.
func unlessInfinite(cast string) string {
	return "CASE WHEN isinf(%[1]v) THEN CAST(CAST(%[1]v AS VARCHAR) AS %[2]s) ELSE " + cast + " END"
}

var dialect = &sqlgen.Dialect{
	WideType: func(t table.Type) string {
		if t.Kind == table.Numeric {
			return fmt.Sprintf("DECIMAL(%d,%d)", table.MaxPrecision, t.Scale)
		}
		return kinds[t.Kind].name
	},
	Text: "decode(CAST(%v AS BLOB))", Bytes: "CAST(%v AS BLOB)", Zone: "+00", HasInfinity: true,
	Spellings: expr.DuckDB,
	Casts: sqlgen.Table(map[string]string{
		"bigint double,double double,decimal double":                 plainCast,
		"double bigint,decimal bigint,boolean bigint,bigint boolean": plainCast,
		"bigint text,boolean text,date text,timestamp text":          plainCast,
		"date timestamp,timestamp date":                              plainCast,

		"decimal text": "CAST(CAST(%[1]v AS %[3]s) AS VARCHAR)",
		"long double":  "CAST(CAST(%[1]v AS VARCHAR) AS DOUBLE)", // its own cast would round twice
		// These go by the count of microseconds, which no time zone changes.
		"timestamptz timestamp": unlessInfinite("make_timestamp(epoch_us(%[1]v))"),
		"timestamp timestamptz": unlessInfinite("make_timestamptz(epoch_us(%[1]v))"),
	}),
	Aggregates: map[string]string{
		// Those of a bare column would be answered from a file's statistics, which are only bounds: the least
		// float is stored as -0 when it is 0, and DuckDB takes the most to be NaN.
		"min": "min(least(%[1]v))", "max": "max(greatest(%[1]v))",
		"sum": "CAST(sum(%[1]v) AS %[2]s)", "string_agg": "string_agg(%v, %v%s)",
		"sum double": "CASE WHEN NOT isfinite(sum(%[1]v)) AND bool_and(isfinite(%[1]v)) " +
			"THEN error('" + expr.ErrFloatOverflow.Error() + "') ELSE sum(%[1]v) END",
		"var_pop": "CASE WHEN NOT bool_and(isfinite(%[1]v)) THEN CAST('NaN' AS DOUBLE) " +
			"ELSE var_pop(CASE WHEN isfinite(%[1]v) THEN %[1]v END) END",
	},
	Fail: "error(%[1]s)", Raises: sqlgen.DecimalOverflow | sqlgen.DecimalUnderflow,
	IntegerDivision: "//", IsFinite: "isfinite(%v)", Decimals: sqlgen.ShortDecimals,
	Same: "(%[1]v IS NOT DISTINCT FROM %[2]v)", KeepsOrder: true, Quotient: quotient,
	Joins: map[string]string{
		"inner": "CROSS JOIN", "left": "LEFT JOIN", "full": "FULL JOIN",
		"semi": "SEMI JOIN", "anti": "ANTI JOIN", "mark": sqlgen.Exists,
	},
	// A longer IN would become a join, which does not keep the order of rows.
	LongestIn: 4,
}
