package postgres

import (
	"encoding/json"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// spelledTypes has those that a statement gives as text.
var spelledTypes = map[string]table.Type{
	"text": table.Of(table.Text), "varchar": table.Of(table.Text), "name": table.Of(table.Text),
	"char": table.Of(table.Text),
	"time": table.Of(table.Time), "interval": table.Of(table.Interval), "uuid": table.Of(table.UUID),
	"json": table.Of(table.JSON), "jsonb": table.JSONB,
}

// spelledType returns that of a column which is read by its text. One that dalang lacks is foreign.
func (a attribute) spelledType() table.Type {
	if t, isKnown := spelledTypes[a.Builtin]; isKnown {
		return t
	}
	enum := &table.Enum{Name: a.Declared}
	if json.Unmarshal([]byte(a.Labels), &enum.Labels) == nil {
		return table.Type{Kind: table.Text, Enum: enum}
	}
	return table.Type{Kind: table.Text, Foreign: a.foreign()}
}

// listType returns that of an array, unless its elements are foreign or are not written as dalang reads them.
func (a attribute) listType(element, otherwise table.Type) table.Type {
	const placesOfQuotient = 20
	if element.Foreign != nil || a.Builtin == "money" {
		return otherwise
	}
	if element.Trimmed {
		element.Scale = placesOfQuotient
	}
	for range max(a.Dimensions, 1) {
		element = table.ListOf(element)
	}
	return element
}

// foreign says how the texts of a type compare.
func (a attribute) foreign() *table.Foreign {
	f := &table.Foreign{Name: a.Declared}
	switch a.Builtin {
	case "bpchar":
		f.Ordered, f.Spelling = true, table.Unpadded
	case "inet":
		f.Spelling = table.AsAddress
	case "numrange", "_numrange", "nummultirange", "_nummultirange":
		f.Ambiguous = true // 1.0 equals 1
	case "xml":
		f.Spelling = table.AsWritten // PostgreSQL keeps its text, and has no equality of its own
	case "":
		f.Ambiguous = strings.HasSuffix(a.Base, ".citext") || strings.HasSuffix(a.Base, "._citext")
	}
	return f
}
