// Package jsonrows reads JSON objects as rows, for files and for messages.
package jsonrows

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/textrows"
)

// Past so many keys, an object is a map with data for its keys. Within a row it then stays JSON text.
const mostKeys, mostNestedKeys = 10_000, 256

// A shape is what the first values at one place in the rows were like.
type shape struct {
	scalars textrows.Evidence
	// element is set if some were lists, and fields if some were objects.
	element *shape
	keys    []string
	fields  map[string]*shape
	// irregular says that they were too deep, or had too many keys.
	irregular, scalar bool
	// unquoted says that some were numbers or booleans, and quotedJSON that some were strings like "12".
	unquoted, quotedJSON bool
	// count is of the values.
	count int
}

// add notes the next value. It counts down the values of the row that are still worth a look.
func (s *shape) add(d *jsontext.Decoder, left *int) error {
	s.count++
	*left--
	s.irregular = s.irregular || d.StackDepth() >= table.MaxDepth
	if s.irregular || *left < 0 && d.StackDepth() > 1 {
		return d.SkipValue()
	}
	token, err := d.ReadToken()
	switch kind := token.Kind(); {
	case err != nil:
		return err
	case kind == 'n':
		s.scalars.Tally.AddNull()
		return nil
	case kind == '[':
		if s.element == nil {
			s.element = new(shape)
		}
		for err == nil && d.PeekKind() != ']' {
			err = s.element.add(d, left)
		}
	case kind == '{':
		if s.fields == nil {
			s.fields = map[string]*shape{}
		}
		for err == nil && d.PeekKind() != '}' {
			err = s.addField(d, left)
		}
	default:
		s.addScalar(token, d)
		return nil
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

func (s *shape) addScalar(token jsontext.Token, d *jsontext.Decoder) {
	s.scalar = true
	text := token.String()
	s.scalars.Tally.Add(text)
	if token.Kind() != '"' {
		s.unquoted = true
		s.scalars.AddBare(text)
		return
	}
	s.quotedJSON = s.quotedJSON || mayBeJSON(text) && jsontext.Value(text).IsValid()
	if bytes.HasPrefix(d.UnreadBuffer(), []byte{'\t'}) {
		s.scalars.MarkText() // as textrows.JSONLines does it
	} else if !s.scalars.Settled() {
		s.scalars.AddText(text)
	}
}

// mayBeJSON spares most strings the work of being parsed.
func mayBeJSON(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" {
		return false
	}
	number := strings.Trim(text, "0123456789.eE+-") == ""
	return number || strings.IndexByte(`{["`, text[0]) >= 0 || text == "true" || text == "false" || text == "null"
}

func (s *shape) addField(d *jsontext.Decoder, left *int) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	if s.fields[key] == nil {
		if len(s.keys) == mostKeys || len(s.keys) == mostNestedKeys && d.StackDepth() > 1 {
			s.irregular = true
			return d.SkipValue()
		}
		s.keys, s.fields[key] = append(s.keys, key), new(shape)
	}
	return s.fields[key].add(d, left)
}

// column makes JSON text of values that are not all alike.
func (s *shape) column(name string, style textrows.Style) textrows.Column {
	c := style.Column(name, &s.scalars)
	if !s.scalar && (s.element != nil || s.fields != nil) {
		c.Doubt = ""
	}
	switch kinds := table.IntOf(s.scalar) + table.IntOf(s.element != nil) + table.IntOf(s.fields != nil); {
	case kinds > 1 || s.irregular || s.fields != nil && len(s.keys) == 0:
		c.Type = table.Type{Kind: table.Text, JSON: true}
	case c.Type.Kind == table.Text && s.unquoted && s.quotedJSON:
		c.Type.Mixed = true
		c = c.Doubted(`it has values both with and without quotes, which are taken to be the same`)
	case c.Type.Kind == table.Text && s.unquoted:
		c.Type.JSON = true
	case s.element != nil:
		c.Type = table.ListOf(s.element.column("", style).Type)
	case len(s.keys) > 0:
		c.Type = table.Of(table.Struct)
		for _, key := range s.keys {
			c.Type.Fields = append(c.Type.Fields, s.fields[key].column(key, style).Column)
		}
	}
	// No cast reaches into a list or an object, so one with such values stays as it was written.
	if slices.ContainsFunc(c.Type.Fields, func(f table.Column) bool { return f.Type.Mixed }) {
		c.Type = table.Type{Kind: table.Text, JSON: true}
	}
	return c
}

// A Survey finds the columns of some objects.
type Survey struct {
	rows   shape
	reader lineReader
	// Folders has the columns that the rows get from elsewhere.
	Folders []textrows.Column
}

// Add takes the text of one, which is not blank, unless it has a problem.
func (s *Survey) Add(text string) *textrows.Problem {
	if problem := s.reader.object(text, (*jsontext.Decoder).SkipValue); problem != nil {
		return problem
	}
	return s.reader.object(text, func(d *jsontext.Decoder) error { return s.rows.add(d, new(textrows.MostNestedValues)) })
}

// Count says how many of the objects had a key.
func (s *Survey) Count(key string) (count int) {
	for _, i := range table.MatchField(key, s.rows.keys) {
		count += s.rows.fields[s.rows.keys[i]].count
	}
	return count
}

// Empty reports whether no object has been added.
func (s *Survey) Empty() bool { return s.rows.fields == nil }

// NeedsFewRows reports whether the fields of a struct, which are nil for Records, give every type.
func NeedsFewRows(fields table.Fields) bool {
	return fields != nil && !slices.ContainsFunc(fields, table.Field.Untyped)
}

// Columns returns those of the fields, or all for nil. whole says that there are no other objects.
func (s *Survey) Columns(
	options textrows.Options, fields table.Fields, whole bool,
) (columns []textrows.Column, _ error) {
	rows := &s.rows
	var evidence []*textrows.Evidence
	for _, key := range rows.keys {
		evidence = append(evidence, &rows.fields[key].scalars)
	}
	options.DecimalMark = "."
	style, keys := textrows.StyleOf(options, evidence, 0, whole), slices.Clone(rows.keys)
	var all []textrows.Column
	for _, key := range keys {
		all = append(all, rows.fields[key].column(key, style))
	}
	for _, c := range s.Folders {
		if found := table.MatchField(c.Name, keys); found != nil {
			merged := all[found[0]].Merge(c)
			if merged.Type.Kind == table.Text {
				merged.Inferred = false // it takes values of any kind
			}
			all[found[0]] = merged
		} else {
			keys, all = append(keys, c.Name), append(all, c)
		}
	}
	// find adds a key that the first rows do not have.
	find := func(name string) (int, error) {
		if table.MatchField(name, keys) == nil {
			keys, all = append(keys, name), append(all, new(shape).column(name, style))
		}
		return table.FindField(name, keys)
	}
	declared, _ := options.Check()
	for _, c := range declared {
		i, err := find(c.Name)
		if err != nil {
			return nil, err
		}
		all[i] = all[i].Declared(c.Type)
	}
	switch {
	case fields == nil && all == nil:
		const text = "it has no keys, so its columns are not known; read into a struct, or name them with "
		return nil, errors.New(text + textrows.TypesOption)
	case fields == nil && rows.irregular:
		return nil, fmt.Errorf("its rows have more than %d keys, which is the limit; read into a struct", mostKeys)
	case fields == nil:
		return all, nil
	}
	for _, f := range fields {
		if f.Required && rows.keys != nil && table.MatchField(f.Name, keys) == nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, table.NoSuch("key", f.Name, rows.keys))
		}
		i, err := find(f.Name)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		columns = append(columns, all[i].ForField(f))
		columns[len(columns)-1].Name = f.Name
	}
	return columns, nil
}
