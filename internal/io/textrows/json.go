package textrows

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// MostNestedValues is how many one list, map or struct may hold, at all its depths. So many take about as much memory
// as the longest row.
const MostNestedValues = 8_000_000

var errTooManyValues = errors.New("it holds more than 8,000,000 values, which is the limit; " +
	"to read it as JSON text, make it text with " + TypesOption)

// parts are the fillers, of one row each, for what a nested value holds.
type parts struct {
	// byName has one for each field of a struct, or under "" the one for all the values of a list or map.
	byName map[string]*part
	names  []string
}

type part struct {
	*Filler
	get func(row int) any
}

// ReadJSON stores the next value of a decoder. A column of text takes any value, as it is written.
func (f *Filler) ReadJSON(row int, d *jsontext.Decoder) error {
	left := MostNestedValues
	return f.readJSON(row, d, &left)
}

// readJSON counts down the values that may still be read.
func (f *Filler) readJSON(row int, d *jsontext.Decoder, left *int) error {
	kind := d.PeekKind()
	if f.Type.Kind.IsNested() && (kind == '[' || kind == '{') {
		value, err := f.readNested(d, left)
		f.Vector.As[any]()[row] = value
		return err
	}
	if kind == '"' {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		return f.setJSONString(row, token.String())
	}
	value, err := d.ReadValue()
	if err != nil {
		return err
	}
	return f.setJSONBare(row, string(value))
}

// SetJSONScalar is ReadJSON for the valid text of a number, a word, or a string without escapes.
func (f *Filler) SetJSONScalar(row int, value string) error {
	if value[0] == '"' {
		return f.setJSONString(row, value[1:len(value)-1])
	}
	return f.setJSONBare(row, value)
}

func (f *Filler) setJSONString(row int, text string) error {
	if f.Inferred && !f.takesString(text) {
		return errOtherKind(table.Quote(text) + " is a string")
	}
	if f.Type.JSON && jsontext.Value(text).IsValid() {
		text = string(table.AppendJSONText(nil, text)) // or "12" would be 12
	}
	return f.Set(row, text)
}

// setJSONBare takes any value but a string, as it is written.
func (f *Filler) setJSONBare(row int, value string) error {
	if value == "null" {
		return f.SetNull(row)
	}
	if f.Inferred && f.Type.Kind == table.Text && !f.Type.JSON && !f.Type.Mixed {
		return errOtherKind(strings.Trim(table.Quote(value), `"`) + " is no string")
	}
	return f.Set(row, value)
}

// takesString reports whether a string stays one in the column. Floats that are not finite are written as strings.
func (f *Filler) takesString(text string) bool {
	if f.Type.Kind == table.Float {
		return !strings.ContainsAny(text, "0123456789") && !IsNullWord(text)
	}
	return f.Type.Kind != table.Bool && !f.Type.Kind.IsNumber()
}

// errOtherKind refuses a value after the sample that would not be written back as it was read.
func errOtherKind(what string) error {
	return fmt.Errorf("%s, unlike the values in the first rows; give the column's type with %s", what, TypesOption)
}

// nested reads a list, map or struct that is written as JSON within a text.
func (f *Filler) nested(text string) (any, error) {
	d, left := jsontext.NewDecoder(strings.NewReader(text)), MostNestedValues
	value, err := f.readNested(d, &left)
	if _, end := d.ReadToken(); err == nil && !errors.Is(end, io.EOF) {
		err = f.invalid(text)
	}
	return value, err
}

func (f *Filler) readNested(d *jsontext.Decoder, left *int) (any, error) {
	if kind := d.PeekKind(); kind != '[' && kind != '{' || (kind == '[') != (f.Type.Kind == table.List) {
		value, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		return nil, f.invalid(string(value))
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	if f.parts.byName == nil {
		f.parts = parts{byName: map[string]*part{}, names: f.Type.Fields.Names()}
	}
	if f.Type.Kind == table.List {
		return f.readList(d, left)
	}
	return f.readEntries(d, left)
}

func (f *Filler) readList(d *jsontext.Decoder, left *int) (any, error) {
	list, element := []any{}, f.part("")
	for d.PeekKind() != ']' {
		value, err := element.read(d, left)
		if err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	_, err := d.ReadToken()
	return list, err
}

func (f *Filler) readEntries(d *jsontext.Decoder, left *int) (any, error) {
	entries := map[string]any{}
	if f.Type.Kind == table.Struct {
		for _, name := range f.parts.names {
			entries[name] = nil
		}
		*left -= len(entries)
	}
	for d.PeekKind() != '}' {
		name, part, err := f.readName(d)
		if err == nil && part != nil {
			entries[name], err = part.read(d, left)
		} else if err == nil {
			err = d.SkipValue()
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := d.ReadToken()
	return entries, err
}

// readName reads a key of a map or struct. It gives the name to store the value under, and nil if that is not wanted.
func (f *Filler) readName(d *jsontext.Decoder) (name string, _ *part, _ error) {
	token, err := d.ReadToken()
	if err != nil {
		return "", nil, err
	}
	key := token.String()
	if f.Type.Kind == table.Map {
		return key, f.part(""), nil
	}
	found := table.MatchField(key, f.parts.names)
	if len(found) == 1 && (!f.Inferred || f.parts.names[found[0]] == key) {
		name = f.parts.names[found[0]]
		return name, f.part(name), nil
	}
	if f.Inferred {
		return "", nil, fmt.Errorf("the key %q is not in the first rows; read into a struct, or make the column text with %s",
			key, TypesOption)
	}
	return "", nil, nil
}

func (f *Filler) part(name string) *part {
	if f.parts.byName[name] == nil {
		c := f.Column
		c.Type, c.Required = f.Type.FieldType(name), false
		filler := c.NewFiller(1)
		filler.Vector.Nulls = []bool{false}
		f.parts.byName[name] = &part{filler, table.Getter(filler.Vector, c.Type)}
	}
	return f.parts.byName[name]
}

func (p *part) read(d *jsontext.Decoder, left *int) (any, error) {
	*left--
	if *left < 0 {
		return nil, errTooManyValues
	}
	p.Vector.Nulls[0] = false
	err := p.readJSON(0, d, left)
	return p.get(0), err
}
