package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/format"
)

// ScanPart returns a scan that also gives a part of one of its columns, and the column of that.
// Both are nil if the source cannot read it alone.
func (b *Builder) ScanPart(scan *Scan, whole *expr.Expr, part format.Part) (*Scan, *expr.Expr) {
	reader, canRead := scan.Source.(format.PartReader)
	if !canRead {
		return nil, nil
	}
	for _, c := range scan.Own {
		known := b.sources[c.ID]
		if part.IsField && known != nil && known.parent == b.sources[whole.ID] && known.field == part.Field {
			return scan, c
		}
	}
	own := PositionsOf([]*expr.Expr{whole}, scan.Own)[0]
	source := reader.WithPart(scan.Positions[own], part)
	if source == nil {
		return nil, nil
	}
	column, position := b.NewColumn(part.Name, part.Type), len(source.Schema())-1
	known := &sourceColumn{position: position, kind: part.Type.Kind, rows: scan.Size.Rows}
	if part.IsField {
		known.parent, known.field = b.sources[whole.ID], part.Field
	}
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
