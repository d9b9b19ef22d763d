package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

var types = func() map[string]table.Type {
	types := map[string]table.Type{}
	for names, t := range map[string]table.Type{
		"boolean bool":                  table.Of(table.Bool),
		"smallint int2":                 {Kind: table.Int, Bits: 16},
		"integer int int4":              {Kind: table.Int, Bits: 32},
		"bigint int8":                   table.Of(table.Int),
		"real float4":                   {Kind: table.Float, Bits: 32},
		"double float float8":           table.Of(table.Float),
		"numeric decimal":               table.AnyNumeric,
		"text varchar character string": table.Of(table.Text),
		"bytea blob":                    table.Of(table.Bytes),
		"date":                          table.Of(table.Date),
		"timestamp":                     table.Of(table.Timestamp),
		"timestamptz":                   table.Of(table.Instant),
		"timestamp_ns":                  table.Of(table.NanoTimestamp),
		"timestamptz_ns":                table.Of(table.NanoInstant),
		"time":                          table.Of(table.Time),
		"interval":                      table.Of(table.Interval),
		"uuid":                          table.Of(table.UUID),
		"json":                          table.Of(table.JSON),
		"jsonb":                         table.JSONB,
	} {
		for name := range strings.FieldsSeq(names) {
			types[name] = t
		}
	}
	return types
}()

// Types returns the names that a query may cast to.
func Types() []string { return slices.Sorted(maps.Keys(types)) }

// cast reads CAST(x AS type) or TRY_CAST.
func (p *parser) cast() *term {
	isTry := p.take().key == "try_cast"
	t := p.enclosed(func() *term {
		value := p.term()
		p.expect("as")
		return p.castOf(value)
	})
	if isTry {
		t.text = "try"
	}
	return t
}

// atTypedLiteral looks for one such as DATE '2026-01-31' or TIMESTAMP WITH TIME ZONE '2026-01-31 09:00Z'.
func (p *parser) atTypedLiteral() bool {
	_, isType := types[p.peek().key]
	hasZone := p.ahead(2).key == "time" && p.ahead(3).key == "zone" && p.ahead(1).key != "at"
	return isType && (p.ahead(1).kind == stringToken || hasZone)
}

func (p *parser) typedLiteral() *term {
	literal := newTerm(p.peek().place, stringTerm, "")
	cast := p.castOf(literal)
	if p.peek().kind != stringToken {
		p.unexpected("a text in quotes")
	}
	literal.text = p.take().text
	return cast
}

// castOf reads a type.
func (p *parser) castOf(value *term) *term {
	defer p.enter()()
	t := newTerm(p.peek().place, castTerm, "", value)
	switch {
	case p.accept("struct"):
		t.typ = table.Type{Kind: table.Struct, Fields: p.enclosedList(p.column)}
	case p.accept("map"):
		parts := p.enclosedList(func() table.Type { return p.castOf(value).typ })
		if len(parts) != 2 || parts[0].Kind != table.Text {
			t.fail("the type of a map is written as in map(text, bigint), and its keys are text")
		}
		t.typ = table.MapOf(parts[0], parts[1])
	case p.accept("enum"):
		t.typ = table.Type{Kind: table.Text, Enum: &table.Enum{Labels: p.enclosedList(p.fieldName)}}
	case p.ofClient && p.atCatalogType():
		p.catalogType(t)
	default:
		p.scalarType(t)
	}
	for p.accept("[", "]") {
		if t.length > 0 || t.places != nil {
			t.refuse("a list of varchar(n) or timestamp(p)")
		}
		t.typ = table.ListOf(t.typ)
	}
	return t
}

// column reads a name and a type.
func (p *parser) column() table.Column {
	name := p.label()
	return table.Column{Name: name.text, Type: p.castOf(&term{}).typ}
}

// scalarType gives a cast the type that comes next.
func (p *parser) scalarType(t *term) {
	name := p.label()
	if name.key == "char" || name.key == "character" && !p.at("varying") {
		name.fail("the type char, which pads with spaces, is not supported; use text or varchar")
	}
	named, known := types[strings.ToLower(name.text)]
	if !known {
		name.fail("%w", table.NoSuch("type", name.text, Types()))
	}
	t.typ = named
	if name.key == "character" {
		p.expect("varying")
	}
	kind := named.Kind
	if (kind == table.Timestamp || kind == table.Instant) && p.at("(") {
		t.places = new(int64(p.enclosed(func() int { return p.size(0, 6) })))
	}
	switch {
	case name.key == "double":
		p.accept("precision")
	case kind == table.Timestamp && p.accept("with", "time", "zone"):
		t.typ.Kind = table.Instant
	case kind == table.Time && p.at("with") && p.ahead(1).key == "time":
		name.refuse("time with time zone")
	case kind == table.Timestamp || kind == table.Time:
		p.accept("without", "time", "zone")
	case kind == table.Interval && p.at("year", "month", "day", "hour", "minute", "second"):
		name.refuse("a cast to an interval of some fields")
	case kind == table.Text && p.at("("):
		t.length = int64(p.enclosed(func() int { return p.size(1, 1<<30) }))
	case kind == table.Numeric && p.at("("):
		t.typ = p.enclosed(func() table.Type {
			precision := p.size(1, table.MaxPrecision)
			scale := 0
			if p.accept(",") {
				scale = p.size(0, precision)
			}
			return table.NumericOf(precision, scale)
		})
	}
	if p.at("(") && (kind.IsMoment() || kind == table.Time || kind == table.Interval) {
		name.refuse("a precision for " + name.key)
	}
}

func (p *parser) size(least, most int) int {
	n, err := strconv.Atoi(p.peek().text)
	if err != nil || n < least || n > most {
		p.unexpected("a number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most))
	}
	p.take()
	return n
}
