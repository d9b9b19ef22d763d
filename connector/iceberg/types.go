package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/parquetrows"
)

type field = parquetrows.Field

func columnNames(schema *ice.Schema) (names []string) {
	for _, c := range schema.Fields() {
		names = append(names, c.Name)
	}
	return names
}

// exact pairs the types that are the same on both sides.
var exact = []struct {
	ours   table.Type
	theirs ice.Type
}{
	{table.Of(table.Bool), ice.BooleanType{}},
	{table.Type{Kind: table.Int, Bits: 32}, ice.Int32Type{}},
	{table.Of(table.Int), ice.Int64Type{}},
	{table.Type{Kind: table.Float, Bits: 32}, ice.Float32Type{}},
	{table.Of(table.Float), ice.Float64Type{}},
	{table.Of(table.Text), ice.StringType{}},
	{table.Of(table.Bytes), ice.BinaryType{}},
	{table.Of(table.Date), ice.DateType{}},
	{table.Of(table.Timestamp), ice.TimestampType{}},
	{table.Of(table.Instant), ice.TimestampTzType{}},
	{table.Of(table.NanoTimestamp), ice.TimestampNsType{}},
	{table.Of(table.NanoInstant), ice.TimestampTzNsType{}},
	{table.Of(table.Time), ice.TimeType{}},
	{table.Of(table.UUID), ice.UUIDType{}},
}

// exactType returns ours for a type that is not nested, if its values are the same in both.
func exactType(t ice.Type) (table.Type, bool) {
	if decimal, isDecimal := t.(ice.DecimalType); isDecimal {
		return table.NumericOf(decimal.Precision(), decimal.Scale()), true
	}
	for _, pair := range exact {
		if pair.theirs.Equals(t) {
			return pair.ours, true
		}
	}
	return table.Type{}, false
}

// fieldOf returns how a column is read, and why it cannot be. mapping has its names in files without IDs,
// and undeclared the IDs of the decimals whose scale nobody chose.
func fieldOf(c ice.NestedField, mapping ice.NameMapping, undeclared []int) (f field, err error) {
	f = field{Column: table.Column{Name: c.Name}, ID: c.ID}
	var within ice.NameMapping
	hasID := func(m ice.MappedField) bool { return m.FieldID != nil && *m.FieldID == c.ID }
	if i := slices.IndexFunc(mapping, hasID); i >= 0 {
		f.Aliases, within = mapping[i].Names, mapping[i].Fields
	} else if mapping != nil {
		f.Aliases = []string{""} // no column has this name
	}
	switch t := c.Type.(type) {
	case ice.NestedType:
		for _, part := range t.Fields() {
			read, partErr := fieldOf(part, within, undeclared)
			f.Parts = append(f.Parts, read)
			f.Type.Fields = append(f.Type.Fields, read.Column)
			err = errors.Join(err, partErr)
		}
		f.Type.Kind = table.Struct
		switch t.(type) {
		case *ice.ListType:
			f.Type = table.ListOf(f.Parts[0].Type)
		case *ice.MapType:
			f.Type = table.MapOf(table.Of(table.Text), f.Parts[1].Type)
		}
	case ice.FixedType:
		f.Type = table.Of(table.Bytes)
	case ice.UnknownType:
	default:
		var known bool
		f.Type, known = exactType(t)
		if !known {
			return f, unsupported("the type %v, in column %q", t, c.Name)
		}
		if f.Type.HasUndeclaredDigits() && slices.Contains(undeclared, c.ID) {
			f.Type = table.AnyNumeric
		}
	}
	if err == nil {
		f.Default, err = defaultOf(c.InitialDefault, f)
	}
	return f, err
}

func hasNanos(t table.Type) bool { return t.Kind.HasNanos() }

// inMicros returns the field with its timestamps cut to microseconds.
func inMicros(f field) field {
	f.Type, f.Parts = f.Type.InMicros(), slices.Clone(f.Parts)
	for i, part := range f.Parts {
		f.Parts[i] = inMicros(part)
	}
	return f
}

// defaultOf reads a value in the JSON of metadata.
func defaultOf(value any, f field) (any, error) {
	if value == nil {
		return nil, nil
	}
	if f.Type.Kind.IsNested() {
		return nil, unsupported("a default for the nested column %q", f.Name)
	}
	// The library has read a number as a float.
	if n, isNumber := value.(float64); isNumber && f.Type.Kind == table.Int && math.Abs(n) >= 1<<53 {
		return nil, unsupported("a default of more than 53 bits, in column %q", f.Name)
	}
	text, isText := value.(string)
	if !isText {
		written, _ := json.Marshal(value) // it was JSON
		text = string(written)
	} else if f.Type.Kind == table.Bytes {
		return hex.DecodeString(text)
	}
	v, from := table.Scalar(text)
	v, err := table.Convert(v, from, f.Type, false)
	if err != nil {
		return nil, fmt.Errorf("the default of column %q: %w", f.Name, err)
	}
	return table.Getter(v, f.Type)(0), nil
}

// checkWritable refuses a column whose values our files would not hold as its type demands.
func checkWritable(c ice.NestedField) error {
	nested, isNested := c.Type.(ice.NestedType)
	if m, isMap := c.Type.(*ice.MapType); isMap && !m.KeyType.Equals(ice.StringType{}) {
		return fmt.Errorf("dalang cannot write column %q, a map whose keys are %v", c.Name, m.KeyType)
	}
	if _, same := exactType(c.Type); !same && !isNested {
		return fmt.Errorf("dalang cannot write column %q, whose type is %v", c.Name, c.Type)
	}
	if isNested {
		for _, part := range nested.Fields() {
			if err := checkWritable(part); err != nil {
				return fmt.Errorf("in column %q: %w", c.Name, err)
			}
		}
	}
	return nil
}

// newFields returns the columns of a new table. Each level is numbered before those below it, as Iceberg does.
func newFields(columns table.Schema, lastID *int) ([]ice.NestedField, error) {
	fields := make([]ice.NestedField, len(columns))
	for i, c := range columns {
		*lastID++
		fields[i] = ice.NestedField{ID: *lastID, Name: c.Name}
	}
	for i, c := range columns {
		parts, err := newFields(c.Type.Fields, lastID)
		if err != nil {
			return nil, fmt.Errorf("in column %q: %w", c.Name, err)
		}
		fields[i].Type = newType(c.Type, parts)
		if fields[i].Type == nil {
			return nil, fmt.Errorf("column %q has no type, since it holds only NULL; cast it to one", c.Name)
		}
	}
	return fields, nil
}

func newType(t table.Type, parts []ice.NestedField) ice.Type {
	switch {
	case t.Kind == table.List:
		return &ice.ListType{ElementID: parts[0].ID, Element: parts[0].Type}
	case t.Kind == table.Map:
		return &ice.MapType{KeyID: parts[0].ID, KeyType: ice.StringType{}, ValueID: parts[1].ID, ValueType: parts[1].Type}
	case t.Kind == table.Struct:
		return &ice.StructType{FieldList: parts}
	case t.Kind == table.Numeric:
		return ice.DecimalTypeOf(t.Precision, t.Scale)
	case t.Equal(table.Duration):
		return ice.Int64Type{}
	case t.Kind == table.Interval || t.Kind == table.JSON:
		return ice.StringType{}
	case t.Kind.HasNanos():
		t = t.InMicros() // a new table has version 2 of the format, which has no nanoseconds
	case t.Bits == 32 && t.Unsigned:
		t.Bits = 0
	case t.Bits > 0:
		t.Bits = 32
	}
	for _, pair := range exact {
		if pair.ours.Kind == t.Kind && pair.ours.Bits == t.Bits {
			return pair.theirs
		}
	}
	return nil
}
