package spark

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

const isFinite = "(abs(%[1]v) < CAST('Infinity' AS DOUBLE))"

// The session is in UTC and in ANSI mode, in which an overflow is an error.
var dialect = &sqlgen.Dialect{
	WideType: func(t table.Type) string {
		t.Bits, t.Precision = 0, table.MaxPrecision
		return typeName(t)
	},
	Text: "CAST(%[1]v AS STRING)", Bytes: "%[1]v", Zone: "+00",
	Spellings: expr.Spark,
	Casts: sqlgen.Table(map[string]string{
		"bigint double,double double,decimal double,boolean bigint,bigint text,boolean text," +
			"timestamptz timestamp,timestamp timestamptz": "CAST(%[1]v AS %[2]s)",
		"date text,timestamp text": orInfinite("'infinity'", "'-infinity'"),
		"timestamp date":           orInfinite(bothSigns(table.Date, table.InfiniteDays)),
		"date timestamp":           orInfinite(bothSigns(table.Timestamp, table.InfiniteMicros)),
		"long double":              "CAST(CAST(%[1]v AS STRING) AS DOUBLE)", "bigint boolean": "(%[1]v <> 0)",
	}),
	Aggregates: map[string]string{
		"min":       "min(%[1]v)",
		"max":       "max(%[1]v)",
		"sum":       "sum(%[1]v)",
		"sum large": "CAST(sum(CAST(%[1]v AS DECIMAL(19,0))) AS %[2]s)",
		"sum double": "CASE WHEN NOT " + fmt.Sprintf(isFinite, "sum(%[1]v)") + " AND min(" + isFinite + ")" +
			" THEN raise_error('" + expr.ErrFloatOverflow.Error() + "') ELSE sum(%[1]v) END",
	},
	Fail:            "raise_error(%[1]s)",
	Raises:          sqlgen.IntDivisionByZero | sqlgen.DecimalOverflow,
	IntegerDivision: "DIV",
	IsFinite:        isFinite,
	FloatDivision:   "IF(isnan(%[1]v), %[1]v * %[2]v, %[1]v / %[2]v)",
	Same:            "(%[1]v <=> %[2]v)",
	LongestIn:       10_000,
	JoinsInOrder:    true,
	Quotient:        quotient,
	Joins: map[string]string{
		"inner": "JOIN", "left": "LEFT JOIN", "full": "FULL JOIN", "semi": "LEFT SEMI JOIN", "anti": "LEFT ANTI JOIN",
	},
}

// orInfinite is a cast of a date or timestamp. Spark has no infinity, and takes its number for a very far day.
func orInfinite(positive, negative string) string {
	const days = "unix_date(CAST(%[1]v AS DATE))"
	return "CASE WHEN " + days + " > 99999999 THEN " + positive + " WHEN " + days + " < -99999999 THEN " + negative +
		" ELSE CAST(%[1]v AS %[2]s) END"
}

func bothSigns(kind table.Kind, n int64) (positive, negative string) {
	return fmt.Sprintf(fromPlain[kind], fmt.Sprint(n)), fmt.Sprintf(fromPlain[kind], fmt.Sprint(-n))
}

// typeName is as a schema in JSON has it, which SQL takes too. An unsigned integer needs the next width.
func typeName(t table.Type) string {
	_, most := t.IntRange()
	switch {
	case t.Kind == table.Int && most < 1<<31:
		return "integer"
	case t.Kind == table.Float && t.Bits > 0:
		return "float"
	case t.Kind == table.Numeric:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return map[table.Kind]string{
		table.Null: "boolean", table.Bool: "boolean", table.Int: "long", table.Float: "double",
		table.Text: "string", table.Bytes: "binary",
		table.Date: "date", table.Timestamp: "timestamp_ntz", table.Instant: "timestamp",
	}[t.Kind]
}

// The bridge converts only a few types, so these turn a column into one of them, and back.
var (
	toPlain = map[table.Kind]string{
		table.Text:      "CAST(%s AS BINARY)",
		table.Date:      "CAST(unix_date(%s) AS BIGINT)",
		table.Timestamp: "unix_micros(CAST(%s AS TIMESTAMP))",
		table.Instant:   "unix_micros(%s)",
	}
	fromPlain = map[table.Kind]string{
		table.Text:      "CAST(%s AS STRING)",
		table.Date:      "date_from_unix_date(CAST(%s AS INT))",
		table.Timestamp: "CAST(timestamp_micros(%s) AS TIMESTAMP_NTZ)",
		table.Instant:   "timestamp_micros(%s)",
	}
)

func plainType(t table.Type) table.Type {
	switch {
	case t.Kind == table.Numeric:
		return t
	case t.Kind == table.Text:
		return table.Of(table.Bytes)
	case t.Kind.IsTime():
		return table.Of(table.Int)
	}
	return table.Of(t.Kind)
}

func conversions(templates map[table.Kind]string, schema table.Schema) []string {
	texts := make([]string, len(schema))
	for i, c := range schema {
		name := sqlgen.ColumnName(i)
		texts[i] = fmt.Sprintf("CAST(%s AS %s)", name, typeName(plainType(c.Type)))
		if template, converts := templates[c.Type.Kind]; converts {
			texts[i] = strings.Replace(template, "%s", name, 1)
		}
		texts[i] += " AS " + name
	}
	return texts
}
