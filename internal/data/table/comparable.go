package table

import (
	"slices"

	"github.com/dalang/dalang/internal/data/jsondoc"
)

// Kernels compare, sort and hash values as they are held, and know no types. For three types that would be wrong:
// a day equals 24 hours, JSON's 1 equals 1.0, and an enum is not in the order of its letters. So wherever a query
// compares those, the binder has it compare a stand-in, as a collation does with its sort keys.

// NeedsStandIn reports whether values of a type must not be ordered, or else tested for equality, as they are held.
func (t Type) NeedsStandIn(forOrder bool) bool {
	return t.Has(func(part Type) bool {
		return part.Kind == Interval || part.Kind == JSON || forOrder && part.Enum != nil
	})
}

// StandInType is that of StandIns.
func (t Type) StandInType() Type {
	switch {
	case t.Kind == Interval:
		return NumericOf(MaxPrecision, 0)
	case t.Kind == JSON:
		return Of(Bytes)
	case t.Enum != nil:
		return Of(Int)
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type = field.Type.StandInType()
	}
	return t
}

// StandIns returns, for a plain vector, values that are equal when its own are, and in their order.
func StandIns(v Vector, t Type) Vector {
	switch {
	case t.Kind == Interval:
		v, _ = convert(v, func(packed Wide) (Wide, bool) { return NanosOf(Unpack(packed)), true })
	case t.Kind == JSON:
		v, _ = convert(v, func(text string) (string, bool) { return jsondoc.Parse(text).SortKey(), true })
	case t.Enum != nil:
		positions := t.Enum.Positions()
		v, _ = convert(v, func(label string) (int64, bool) { return positions[label], true })
	case t.Kind == Struct:
		fields := make([]Vector, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = StandIns(v.Field(i), field.Type)
		}
		return StructVector(v.Len(), fields, v.Nulls)
	case t.Kind.IsNested():
		lists := v.Lists().Flatten(nil)
		return ListVector(lists.Spans, StandIns(lists.Elements, t.Element()), v.Nulls)
	}
	return v
}
