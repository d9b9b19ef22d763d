package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

func quotingFunctions() []Function {
	ofAnyValue := func(s Site) (*Expr, error) { return s.Function.Resolve(mapped(s.Args, asText)...) }
	return []Function{
		{
			Name: "format", Usage: "format(pattern, a, ...)", Bind: bindConcatWithSeparator,
			Doc: "The pattern with a value for each `%s`, or quoted for `%L` or `%I`. " +
				"`%2$-10s` has a position and a width.",
			Signatures: []Signature{
				{Variadic: true, Kernel: stateless(formatValues), CanFail: always, SQL: nowhere, size: formattedSize},
			},
		},
		{
			Name: "quote_literal", Usage: "quote_literal(x)", Bind: ofAnyValue,
			Doc:        "The value as a quoted constant of PostgreSQL.",
			Signatures: []Signature{kernelOnly(text, total(quoteLiteral), table.Text)},
		},
		{
			Name: "quote_nullable", Usage: "quote_nullable(x)",
			Doc: "The same, but the word NULL for NULL.",
			Bind: standingFor(1, func(args []*Expr) (*Expr, error) {
				return Coalesce(Must(Call("quote_literal", args...)), Constant("NULL"))
			}),
		},
		{
			Name: "quote_ident", Usage: "quote_ident(s)",
			Doc:        "The text as a name of PostgreSQL, in double quotes if it needs them.",
			Signatures: []Signature{kernelOnly(text, total(quoteName), table.Text)},
		},
	}
}

func quoteLiteral(s string) string {
	if strings.Contains(s, `\`) {
		return "E" + quoted(strings.ReplaceAll(s, `\`, `\\`))
	}
	return quoted(s)
}

var needsNoQuotes = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// keywords are those that PostgreSQL does not take for a name everywhere.
const keywords = ` all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both
	case cast char character check coalesce collate collation column concurrently constraint create cross current_catalog
	current_date current_role current_schema current_time current_timestamp current_user dec decimal default deferrable
	desc distinct do else end except exists extract false fetch float for foreign freeze from full grant greatest group
	grouping having ilike in initially inner inout int integer intersect interval into is isnull join json json_array
	json_arrayagg json_exists json_object json_objectagg json_query json_scalar json_serialize json_table json_value
	lateral leading least left like limit localtime localtimestamp merge_action national natural nchar none normalize not
	notnull null nullif numeric offset on only or order out outer overlaps overlay placing position precision primary real
	references returning right row select session_user setof similar smallint some substring symmetric system_user table
	tablesample then time timestamp to trailing treat trim true union unique user using values varchar variadic verbose
	when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot
	xmlserialize xmltable`

var sortedKeywords = strings.Fields(keywords)

func quoteName(s string) string {
	if _, isKeyword := slices.BinarySearch(sortedKeywords, s); needsNoQuotes.MatchString(s) && !isKeyword {
		return s
	}
	return `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
}

// specifier has a position, a minus, a width or else the position of one after a star, and the type.
var specifier = regexp.MustCompile(`(?s)%(?:(\d+)\$)?(-*)(?:(\d+)|(\*)(?:(\d+)\$)?)?(.?)`)

// mostWidth bounds the spaces that one specifier adds.
const mostWidth = 1000

func formattedSize() sizer {
	return sumOverRows(func(args []table.Vector, row int) int64 {
		longest := int64(mostWidth)
		for i := range args {
			longest = max(longest, 2*bytesAt(args, i, row))
		}
		return longest * int64(strings.Count(textAt(args, 0, row), "%")+1)
	})
}

func formatValues(a *table.Arena, args []table.Vector) (table.Vector, error) {
	return rowwise(a, args[:1], func(row int) (string, error) {
		f := formatting{args: args, row: row}
		filled := specifier.ReplaceAllStringFunc(textAt(args, 0, row), f.fill)
		return filled, f.err
	})
}

// A formatting takes the arguments of one row in turn.
type formatting struct {
	args      []table.Vector
	row, last int
	err       error
}

// take returns the argument at a position, or without one the next.
func (f *formatting) take(position string) optional {
	f.last++
	if position != "" {
		f.last, _, _ = table.Digits(position, 9)
	}
	if f.last < 1 || f.last >= len(f.args) {
		f.err = errors.New("format has too few arguments for its pattern")
		return optional{}
	}
	return optional{textAt(f.args, f.last, f.row), !f.args[f.last].IsNull(f.row)}
}

func (f *formatting) fill(written string) string {
	if written == "%%" {
		return "%"
	}
	parts := specifier.FindStringSubmatch(written)
	if parts[4] != "" {
		parts[3] = f.take(parts[5]).text
	}
	width, isNumber := table.ParseInt(parts[3])
	if !isNumber && parts[3] != "" || width < -mostWidth || width > mostWidth {
		f.err = fmt.Errorf("the width of %s must be a number up to %d", written, mostWidth)
		return ""
	}
	if parts[2] != "" {
		width = -max(width, -width)
	}
	value := f.take(parts[1])
	switch {
	case parts[6] == "s":
	case parts[6] == "L" && !value.exists:
		value.text = "NULL"
	case parts[6] == "L":
		value.text = quoteLiteral(value.text)
	case parts[6] == "I" && value.exists:
		value.text = quoteName(value.text)
	default:
		f.err = fmt.Errorf("format takes %%s, %%L, and %%I of a name that is not NULL, but not %s", written)
	}
	return fmt.Sprintf("%*s", int(width), value.text)
}
