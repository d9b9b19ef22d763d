package postgres

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
)

// Sessions are in UTC. Text is in the database's own collation, in which only equal bytes are equal, or else in C.
var dialect = &sqlgen.Dialect{
	WideType: func(t table.Type) string {
		if sqlgen.IsSpelled(t) {
			return "text"
		}
		t.Bits, t.Unsigned, t.Precision = 0, false, table.MaxPrecision
		return declare(t)
	},
	Text: "CAST(%[1]v AS text)", Bytes: "CAST(%[1]v AS bytea)", Zone: "+00", OthersAsText: true, HasInfinity: true,
	Holds: func(value any) bool {
		text, _ := value.(string)
		return !strings.Contains(text, "\x00")
	},
	Spellings: expr.Postgres,
	Casts: sqlgen.Table(map[string]string{
		"bigint double,double double,decimal double,long double,double bigint,decimal bigint," +
			"bigint text,boolean text,date text,timestamp text," +
			"date timestamp,timestamp date,timestamptz timestamp,timestamp timestamptz": "CAST(%[1]v AS %[2]s)",
		"timestamp timestamp_ns,timestamptz timestamptz_ns": "CAST(%[1]v AS text)",
		"timestamp_ns timestamp,timestamptz_ns timestamptz": "CAST(" + withoutNanos + " AS %[2]s)",

		"decimal text":   "CAST(CAST(%[1]v AS %[3]s) AS text)",
		"boolean bigint": "CAST(CAST(%[1]v AS integer) AS bigint)",
		"bigint boolean": "(%[1]v <> 0)",
	}),
	Aggregates: map[string]string{
		"min":         "min(%[1]v)%[3]s",
		"max":         "max(%[1]v)%[3]s",
		"min boolean": "bool_and(%[1]v)%[3]s",
		"max boolean": "bool_or(%[1]v)%[3]s",
		"min null":    "bool_and(%[1]v)%[3]s",
		"max null":    "bool_or(%[1]v)%[3]s",
		"min bytea":   `decode(min(encode(%[1]v, 'hex') COLLATE "C")%[3]s, 'hex')`,
		"max bytea":   `decode(max(encode(%[1]v, 'hex') COLLATE "C")%[3]s, 'hex')`,
		"sum":         "CAST(sum(%[1]v)%[3]s AS %[2]s)",
		"var_pop":     "var_pop(%[1]v)",
		"string_agg":  "string_agg(%v, %v%s)",
	},
	// Unlike a plain cast, this one waits for a row that needs it.
	Fail: "CASE WHEN CAST('" + failurePrefix + "' || %[1]s || left(CAST(random() AS text), 0) AS boolean)" +
		" THEN CAST(NULL AS %[2]s) END",
	Raises: sqlgen.IntDivisionByZero | sqlgen.FloatDivisionByZero |
		sqlgen.FloatOverflow | sqlgen.FloatUnderflow | sqlgen.DecimalOverflow,

	IntegerDivision: "/", Decimals: sqlgen.FreeDecimals, Bytewise: `(%v COLLATE "C")`, LongestIn: 20_000,
	Same: "(%[1]v IS NOT DISTINCT FROM %[2]v)", SameKey: "(ARRAY[CAST(%[1]v AS %[3]s)] = ARRAY[CAST(%[2]v AS %[3]s)])",
	Quotient: quotient,
	Windows:  &sqlgen.Windows{Groups: true},
	Joins: map[string]string{
		"inner": "CROSS JOIN", "left": "LEFT JOIN", "full": "FULL JOIN", "semi": sqlgen.Exists, "anti": sqlgen.Exists,
	},
}

const failurePrefix = "dalang: "

// quotient has div cut the result off one place further on, and a cast round that.
// PostgreSQL's own division would round at a place of its choice.
func quotient(d sqlgen.Division) string {
	a, b, scale := d.Dividend, d.Divisor, d.Scale
	return fmt.Sprintf("CAST(div(%[1]s * 1e%[3]d, %[2]s) * 1e-%[3]d AS numeric(%[4]d,%[5]d))",
		a.Text, b.Text, scale+1, table.MaxPrecision, scale)
}

// withoutNanos cuts the text of a timestamp, which PostgreSQL itself would round.
const withoutNanos = `regexp_replace(%[1]v COLLATE "C", '(?<=[.][0-9]{6})[0-9]+', '')`

func declare(t table.Type) string {
	_, most := t.IntRange()
	switch {
	case t.Kind == table.Int && most < 1<<15:
		return "smallint"
	case t.Kind == table.Int && most < 1<<31:
		return "integer"
	case t.Kind == table.Float && t.Bits > 0:
		return "real"
	case t.Kind == table.Float:
		return "double precision"
	case t.Kind == table.Numeric && (!t.Trimmed || t.Rounded):
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Kind == table.Null:
		return "boolean"
	case t.Kind.HasNanos():
		return table.TimestampKind(t.Kind.IsZoned(), false).String()
	case t.Kind == table.List && !t.Element().Kind.IsNested() && t.Element().Kind != table.Null && !t.Element().JSON:
		return declare(t.Element()) + "[]"
	case t.Kind.IsNested() || t.Canonical:
		return "jsonb"
	}
	return t.Kind.String()
}

// inline sends each column as one array.
func inline(b *table.Batch, schema table.Schema) string {
	arrays := make([]string, len(schema))
	for i, c := range schema {
		elements, format := make([]string, b.Rows), table.Formatter(b.Columns[i], c.Type)
		for row := range elements {
			elements[row] = "NULL"
			if !b.Columns[i].IsNull(row) {
				elements[row] = database.QuoteElement(string(format(nil, row)))
			}
		}
		literal := dialect.Quote("{" + strings.Join(elements, ",") + "}")
		arrays[i] = fmt.Sprintf("CAST(%s AS %s[])", literal, dialect.WideType(c.Type))
	}
	return fmt.Sprintf("SELECT * FROM unnest(%s) AS u(%s)", strings.Join(arrays, ", "), sqlgen.ColumnNames(len(schema)))
}
