package textrows

import (
	"context"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// KnownColumns returns those that earlier batches of a named job have had, for the columns of the files to be merged
// into. The fields of a struct settle the columns by themselves.
func (o Options) KnownColumns(ctx context.Context, fields table.Fields) (columns []Column) {
	if fields != nil {
		return nil
	}
	for _, c := range format.KnownColumns(ctx, o.LineColumn) {
		columns = append(columns, Column{Column: c, Inferred: true, Blank: c.Type.Kind == table.Null, isKnown: true})
	}
	return columns
}

// takesAny reports whether earlier batches have given a column a type that holds every value.
func (c Column) takesAny() bool {
	return c.isKnown && c.Type.Kind == table.Text && c.Type.Foreign == nil
}

// keepingTexts returns a nested type with text in each field that has had text.
func keepingTexts(found, known table.Type) table.Type {
	if !found.Kind.IsNested() || found.Kind != known.Kind {
		return found
	}
	found.Fields = slices.Clone(found.Fields)
	for i, field := range found.Fields {
		position := slices.Index(known.Fields.Names(), field.Name)
		if position < 0 || field.Type.Kind == table.Null {
			continue
		}
		old := known.Fields[position].Type
		if old.Kind != table.Text {
			old = keepingTexts(field.Type, old)
		}
		found.Fields[i].Type = old
	}
	return found
}

// KnownFirst moves the known columns to the places that they had.
func KnownFirst(columns, known []Column) {
	places := map[string]int{}
	for i, c := range known {
		places[c.Name] = i - len(known)
	}
	slices.SortStableFunc(columns, func(a, b Column) int { return places[a.Name] - places[b.Name] })
}
