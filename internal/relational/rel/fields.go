package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// fieldKey names a field of a source's column.
type fieldKey struct {
	parent *sourceColumn
	name   string
}

// ScanField returns a scan that also gives a field of one of its structs, and the column of that. For a list of structs,
// the column is the list of that field. Both are nil if the source cannot read it alone.
func (b *Builder) ScanField(scan *Scan, parent *expr.Expr, name string) (*Scan, *expr.Expr) {
	reader, canRead := scan.Source.(format.FieldReader)
	if !canRead {
		return nil, nil
	}
	own := PositionsOf([]*expr.Expr{parent}, scan.Own)[0]
	key := fieldKey{b.sources[parent.ID], name}
	for _, c := range scan.Own {
		if source := b.sources[c.ID]; source != nil && source.field == key {
			return scan, c
		}
	}
	field := table.Column{Name: scan.Own[own].Name + "." + name, Type: parent.Type.FieldType(name)}
	if parent.Type.Kind == table.List {
		field.Type = table.ListOf(parent.Type.Element().FieldType(name))
	}
	source := reader.WithField(scan.Positions[own], field, name)
	if source == nil {
		return nil, nil
	}
	column, position := b.NewColumn(field.Name, field.Type), len(source.Schema())-1
	known := &sourceColumn{position: position, kind: field.Type.Kind, rows: scan.Size.Rows, field: key}
	if describer, canDescribe := source.(format.Describer); canDescribe {
		known.describe = func(position int) format.Distribution { return describer.Describe(b.Context, position) }
	}
	if bounds := source.Bounds(); bounds != nil {
		known.bounds = bounds[position]
	}
	b.sources[column.ID] = known
	leaf := Leaf{scan.Base, append(slices.Clip(scan.Own), column), append(slices.Clip(scan.Positions), position)}
	return &Scan{leaf, source, scan.Conditions}, column
}
