package database

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
)

// These go between the columns of a plan and those of a statement, in which some types are text (sqlgen.IsSpelled).

// inStatement returns a schema as a statement has it.
func (s *System) inStatement(schema table.Schema) table.Schema {
	schema = slices.Clone(schema)
	for i, c := range schema {
		if s.Dialect.OthersAsText && sqlgen.IsSpelled(c.Type) {
			schema[i].Type = table.Of(table.Text)
		}
	}
	return schema
}

// converting passes each batch on with the types of another schema.
func converting(from, to table.Schema, emit step.Emit) step.Emit {
	if from.Equal(to) {
		return emit
	}
	return func(batch codec.Batch) (err error) {
		b := *batch.(*table.Batch)
		b.Columns = slices.Clone(b.Columns)
		for i, c := range to {
			// An exact conversion would take the text of a bytea for its bytes.
			hasBytes := c.Type.Has(func(part table.Type) bool { return part.Kind == table.Bytes })
			b.Columns[i], err = table.Convert(b.Columns[i], from[i].Type, c.Type, !hasBytes)
			if err != nil {
				return fmt.Errorf("column %q: %w", c.Name, err)
			}
		}
		return emit(&b)
	}
}

// textsForStrings has each column that a string field reads give the database's own text, if that is another.
func (t *Table) textsForStrings(fields table.Fields) {
	for i, c := range t.Columns {
		field, isRead := t.Field(c.Name, fields)
		if isRead && field.Type.Kind == table.Text && (c.Type.Kind == table.List || c.Type.Kind == table.Interval) {
			t.Columns[i].Type = table.Type{Kind: table.Text, Foreign: &table.Foreign{Name: c.Declared, Ambiguous: true}}
		}
	}
}
