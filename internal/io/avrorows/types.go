package avrorows

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/dalang/dalang/internal/data/table"
)

// A carrier is how the values of one of Avro's types come from the library.
type carrier struct {
	typ    table.Type
	goType reflect.Type
}

var carriers = map[string]carrier{
	"null":    {table.Of(table.Null), reflect.TypeFor[any]()},
	"boolean": {table.Of(table.Bool), reflect.TypeFor[bool]()},
	"int":     {table.Type{Kind: table.Int, Bits: 32}, reflect.TypeFor[int64]()},
	"long":    {table.Of(table.Int), reflect.TypeFor[int64]()},
	"float":   {table.Type{Kind: table.Float, Bits: 32}, reflect.TypeFor[float64]()},
	"double":  {table.Of(table.Float), reflect.TypeFor[float64]()},
	"string":  {table.Of(table.Text), reflect.TypeFor[string]()},
	"enum":    {table.Of(table.Text), reflect.TypeFor[string]()},
	"bytes":   {table.Of(table.Bytes), reflect.TypeFor[[]byte]()},
	"fixed":   {table.Of(table.Bytes), reflect.TypeFor[[]byte]()},
}

// A leaf says what the values that a carrier brings stand for.
type leaf struct {
	typ     table.Type
	carrier table.Kind
	// unit is set if they count some time.
	unit time.Duration
}

// These properties keep what Avro cannot say. Other programs pass over them, and read the stored values.
const (
	// typeKey names one of ownTypes.
	typeKey = "dalang.type.v1"
	// labelsKey lists those of an enum which are not all names.
	labelsKey = "dalang.labels.v1"
	// nameKey has the name of a field that is no name to Avro.
	nameKey = "dalang.name.v1"
)

// An annotation gives a meaning to one of Avro's primitive types.
type annotation struct {
	name, primitive string
	typ             table.Type
	unit            time.Duration
}

// Of several for one of our types, the first is written.
var logicalTypes = []annotation{
	{"date", "int", table.Of(table.Date), 0},
	{"time-micros", "long", table.Of(table.Time), time.Microsecond},
	{"time-millis", "int", table.Of(table.Time), time.Millisecond},
	{"timestamp-micros", "long", table.Of(table.Instant), time.Microsecond},
	{"timestamp-millis", "long", table.Of(table.Instant), time.Millisecond},
	{"timestamp-nanos", "long", table.Of(table.NanoInstant), time.Nanosecond},
	{"local-timestamp-micros", "long", table.Of(table.Timestamp), time.Microsecond},
	{"local-timestamp-millis", "long", table.Of(table.Timestamp), time.Millisecond},
	{"local-timestamp-nanos", "long", table.Of(table.NanoTimestamp), time.Nanosecond},
	{"uuid", "string", table.Of(table.UUID), 0},
}

// Avro's own duration has no sign and stops at milliseconds, so it is read but not written.
var ownTypes = []annotation{
	{"int8", "int", table.Type{Kind: table.Int, Bits: 8}, 0},
	{"int16", "int", table.Type{Kind: table.Int, Bits: 16}, 0},
	{"uint8", "int", table.Type{Kind: table.Int, Bits: 8, Unsigned: true}, 0},
	{"uint16", "int", table.Type{Kind: table.Int, Bits: 16, Unsigned: true}, 0},
	{"uint32", "long", table.Type{Kind: table.Int, Bits: 32, Unsigned: true}, 0},
	{"json", "string", table.Of(table.JSON), 0},
	{"jsonb", "string", table.JSONB, 0},
	{"interval", "string", table.Of(table.Interval), 0},
	{"time-nanos", "long", table.Type{Kind: table.Time, Unit: time.Nanosecond}, time.Nanosecond},
	{"duration-seconds", "long", table.Type{Kind: table.Interval, Unit: time.Second}, time.Second},
	{"duration-millis", "long", table.Type{Kind: table.Interval, Unit: time.Millisecond}, time.Millisecond},
	{"duration-micros", "long", table.Type{Kind: table.Interval, Unit: time.Microsecond}, time.Microsecond},
	{"duration-nanos", "long", table.Duration, time.Nanosecond},
}

// anyDecimal is the name for a decimal whose scale nobody chose.
const anyDecimal = "decimal"

const durationBytes = 12

// leafOf passes over a logical type that it does not know, as the specification asks.
func leafOf(s *avro.SchemaNode) (leaf, error) {
	l := leaf{typ: carriers[s.Type].typ, carrier: carriers[s.Type].typ.Kind}
	own, _ := s.Props[typeKey].(string)
	labels, hasLabels := s.Props[labelsKey].([]any)
	switch {
	case s.Type == "enum":
		l.typ.Enum = &table.Enum{Labels: s.Symbols}
	case s.Type == "string" && hasLabels:
		l.typ.Enum = new(table.Enum)
		for _, label := range labels {
			l.typ.Enum.Labels = append(l.typ.Enum.Labels, fmt.Sprint(label))
		}
	case s.LogicalType == "decimal" && l.carrier == table.Bytes && s.Precision > 0:
		if s.Scale > table.MaxPrecision {
			return l, fmt.Errorf("it has %d places, and a decimal at most %d", s.Scale, table.MaxPrecision)
		}
		l.typ = table.NumericOf(s.Precision, s.Scale)
		l.typ.Trimmed = own == anyDecimal
	case s.LogicalType == "uuid" && s.Size == table.UUIDBytes:
		l.typ = table.Of(table.UUID)
	case s.LogicalType == "duration" && s.Size == durationBytes:
		l.typ = table.Of(table.Interval)
	}
	l.annotate(ownTypes, own, s.Type)
	l.annotate(logicalTypes, s.LogicalType, s.Type)
	return l, nil
}

func (l *leaf) annotate(annotations []annotation, name, primitive string) {
	for _, a := range annotations {
		if a.name == name && a.primitive == primitive {
			l.typ, l.unit = a.typ, a.unit
		}
	}
}

// asName puts an underscore for each character that a name of Avro cannot have, and before a first digit.
func asName(text string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, text)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// nameOf passes over the property if another program has renamed the field since.
func nameOf(f avro.SchemaField) string {
	if own, has := f.Props[nameKey].(string); has && strings.HasPrefix(f.Name, asName(own)) {
		return own
	}
	return f.Name
}

// SchemaFor returns the schema with which columns are written. Every value may be null.
func SchemaFor(columns table.Schema) (string, error) {
	var w schemaWriter
	text, _ := json.Marshal(w.record(columns)) // it is maps, lists, text and numbers
	rows, err := Parse(string(text))
	for i := 0; err == nil && i < len(columns); i++ {
		if rows.nodes[i].err != nil {
			err = fmt.Errorf("column %q: %w", columns[i].Name, rows.nodes[i].err)
		}
	}
	return string(text), err
}

type schemaWriter struct{ names int }

func (w *schemaWriter) newName(kind string) string {
	w.names++
	if w.names == 1 {
		return "Row"
	}
	return fmt.Sprint(kind, w.names)
}

func (w *schemaWriter) record(columns table.Schema) any {
	name := w.newName("Record")
	return plainRecord(name, w.fields(columns)...)
}

func (w *schemaWriter) fields(columns table.Schema) []any {
	fields := []any{}
	// The names that are Avro's already keep their places.
	taken := map[string]bool{}
	for _, c := range columns {
		taken[c.Name] = true
	}
	for _, c := range columns {
		field := map[string]any{"name": c.Name, "type": w.nullable(c.Type), "default": nil}
		if name := asName(c.Name); name != c.Name {
			for n := 2; taken[name]; n++ {
				name = fmt.Sprint(asName(c.Name), "_", n)
			}
			field["name"], field[nameKey], taken[name] = name, c.Name, true
		}
		fields = append(fields, field)
	}
	return fields
}

func (w *schemaWriter) nullable(t table.Type) any {
	if t.Kind == table.Null {
		return "null"
	}
	return []any{"null", w.of(t)}
}

func (w *schemaWriter) of(t table.Type) any {
	isNoName := func(label string) bool { return asName(label) != label }
	switch {
	case t.Kind == table.List:
		return map[string]any{"type": "array", "items": w.nullable(t.Element())}
	case t.Kind == table.Map:
		return map[string]any{"type": "map", "values": w.nullable(t.Fields[1].Type)}
	case t.Kind == table.Struct:
		return w.record(t.Fields)
	case t.Enum != nil && (len(t.Enum.Labels) == 0 || slices.ContainsFunc(t.Enum.Labels, isNoName)):
		return map[string]any{"type": "string", labelsKey: append([]string{}, t.Enum.Labels...)}
	case t.Enum != nil:
		return map[string]any{"type": "enum", "name": w.newName("Enum"), "symbols": t.Enum.Labels}
	case t.Kind == table.Numeric:
		decimal := map[string]any{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
		if t.Trimmed {
			decimal[typeKey] = anyDecimal
		}
		return decimal
	}
	for key, annotations := range map[string][]annotation{"logicalType": logicalTypes, typeKey: ownTypes} {
		if i := slices.IndexFunc(annotations, func(a annotation) bool { return a.typ.Equal(t) }); i >= 0 {
			return map[string]any{"type": annotations[i].primitive, key: annotations[i].name}
		}
	}
	for _, primitive := range []string{"boolean", "int", "long", "float", "double", "string", "bytes"} {
		if carriers[primitive].typ.Equal(t) {
			return primitive
		}
	}
	return w.of(table.Of(t.Kind))
}
