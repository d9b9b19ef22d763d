package expand

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// This file is the border between tables and the elements of Go operators.

// tableOf returns the table of any operator.
func (x *expander) tableOf(o *plan.Operator) (*rel.Shared, error) {
	if s := x.results[o]; s != nil && o.Type.Reflect().Kind() == reflect.Struct {
		return s, nil
	}
	schema, err := x.columnsOf(o)
	if err != nil {
		return nil, err
	}
	t := x.Elements(o, schema, x.estimates[o])
	t.OfStructs = o.Type.Reflect() != table.RecordType
	if !t.OfStructs {
		x.recordLoops[o.Loop] = true
	}
	return x.Share(t), nil
}

// columnsOf returns those that the elements of a Go operator would have.
func (x *expander) columnsOf(o *plan.Operator) (table.Schema, error) {
	element := o.Type.Reflect()
	if element == table.RecordType {
		return columnsOfRecords(o)
	}
	fields, _, err := table.FieldsOf(element)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(fields, table.Field.Untyped); i >= 0 {
		const text = "field %s of %v holds an interface, so its column has no type; give it a concrete one"
		return nil, fmt.Errorf(text, fields[i].Name, element)
	}
	if x.pinnedToMicros[x.Origin] {
		return fields.Schema(), nil
	}
	return columnsOfStructs(o, fields), nil
}

func columnsOfRecords(o *plan.Operator) (table.Schema, error) {
	switch {
	case o.Columns != nil:
		return o.Columns, nil
	case o.Profile.Selects && len(o.Inputs) > 1 && o.Inputs[0].Columns != nil && o.Inputs[1].Columns != nil:
		const text = "the tables of %v do not all have the columns (%v), in that order; select them first"
		return nil, fmt.Errorf(text, o, o.Inputs[0].Columns)
	}
	const text = "the Records of %v have no columns that are known before the job runs; make a struct there instead"
	return nil, fmt.Errorf(text, o)
}

// filterElements is for a condition on elements that Go has made. Those are tested where they are, by changing
// the operator's op, and the zero Table is returned. They become columns only if a subquery or a pin may need that.
func (x *expander) filterElements(o *plan.Operator, op rel.FilterOp) (rel.Table, error) {
	function := op.Function()
	in, err := x.tableOf(o.Inputs[0])
	if err != nil && function != nil {
		o.SetOp(function) // which needs no columns
		return rel.Table{}, nil
	}
	if err != nil {
		return rel.Table{}, err
	}
	t, err := op.Relate(x.Builder, []*rel.Shared{in})
	if err != nil {
		return rel.Table{}, err
	}
	survives := survivesColumns(o.Type.Reflect())
	condition, isPlain := conditionOver(in.Table.Node, t.Node)
	switch {
	case survives && o.Hints.Platforms != nil:
		return t, nil
	case function != nil:
		o.SetOp(function)
	case isPlain:
		o.SetOp(x.filterByFields(in.Table, condition, x.Size(t.Node)))
	case survives:
		return t, nil
	default:
		const text = "a subquery needs columns, which would not give back each %v as it is; use Session.SQL"
		return t, fmt.Errorf(text, o.Type.Reflect())
	}
	return rel.Table{}, nil
}

// conditionOver returns the condition of a tree that is nothing but a filter of an input.
func conditionOver(input, tree rel.Node) (_ *expr.Expr, isPlain bool) {
	if filter, isFilter := tree.(*rel.Filter); isFilter && filter.Input == input {
		return filter.Conditions.And(), true
	}
	return expr.True, tree == input
}

// filterByFields returns the op that makes columns of only the fields that a condition uses, and keeps whole elements.
func (x *expander) filterByFields(in rel.Table, condition *expr.Expr, kept rel.Size) plan.Op {
	used := expr.Columns(condition)
	info := columnar.Info{
		Detail:   describeOne(condition),
		Output:   rel.SchemaOf(used),
		Estimate: kept.Estimate(in.Schema()),
	}
	return columnar.FilterElements{
		Fields:    columnar.ToColumns{Info: info, Positions: rel.PositionsOf(used, in.Columns)},
		Condition: rel.ByPosition(used).Apply(condition),
	}
}

// survivesColumns reports whether any element is the same after it has been columns.
func survivesColumns(t reflect.Type) bool {
	if t == table.RecordType {
		return true
	}
	fields, isWhole, _ := table.FieldsOf(t)
	mayChange := func(f table.Field) bool {
		return f.Type.Kind >= table.Bytes && !f.Type.IsDuration() || f.Type.Kind == table.Numeric
	}
	return isWhole && !slices.ContainsFunc(fields, mayChange)
}

// connectGoOperator gives an operator that is not relational those of its inputs that are.
func (x *expander) connectGoOperator(o *plan.Operator) error {
	reader, readsColumns := o.Op.(format.ColumnReader)
	if readsColumns && o.Inputs[0].Type.Reflect() == table.RecordType {
		err := x.readColumns(o, reader)
		return cmp.Or(err, x.followRecords(o))
	}
	for i, input := range o.Inputs {
		if x.results[input] != nil {
			o.Inputs[i] = x.elementsOf(input)
		}
	}
	return x.followRecords(o)
}

// elementsOf returns the operator that gives a relational result to Go.
func (x *expander) elementsOf(o *plan.Operator) *plan.Operator {
	if x.elements[o] != nil {
		return x.elements[o]
	}
	elements := &plan.Operator{Identity: o.Identity, Type: o.Type, Site: o.Site, Loop: o.Loop}
	t := x.leave(x.results[o], elements)
	elements.Columns = t.Schema()
	x.estimates[elements] = x.Size(t.Node).Estimate(elements.Columns)
	info := columnar.Info{Detail: o.Type.Reflect().Name(), Output: elements.Columns, Estimate: x.estimates[elements]}
	elements.SetOp(columnar.FromColumns{Info: info, Type: o.Type})
	x.elements[o] = elements
	return elements
}

// readColumns is for an operator that takes batches of columns in place of Records.
func (x *expander) readColumns(o *plan.Operator, reader format.ColumnReader) error {
	in, err := x.tableOf(o.Inputs[0])
	if err != nil {
		return err
	}
	t := x.leave(in, o)
	if x.results[o.Inputs[0]] != nil {
		x.estimates[o.Inputs[0]] = x.Size(t.Node).Estimate(t.Schema())
	}
	o.SetOp(reader.Reading(t.Schema()))
	return nil
}

// followRecords gives an operator that passes Records on the columns that they have.
func (x *expander) followRecords(o *plan.Operator) error {
	if o.Type.Reflect() != table.RecordType {
		return nil
	}
	switch op := o.Op.(type) {
	case plan.Cached:
		o.Columns = op.Columns
	case format.RecordMaker:
		o.Columns = op.Makes()
	case plan.Loop:
		given, next := o.Inputs[plan.LoopStateInput], o.Inputs[plan.LoopNextInput]
		if x.recordLoops[o] && !given.Columns.Alike(next.Columns) {
			const text = "each turn must give the columns that it is given (%v), but gives (%v)"
			return fmt.Errorf(text, given.Columns, next.Columns)
		}
		o.Columns = commonColumns(given, next)
	default:
		if o.Profile.Selects {
			o.Columns = commonColumns(o.Inputs[:len(o.Inputs)-o.Profile.Sides]...)
		}
	}
	return nil
}

// commonColumns returns nil if the operators' columns differ.
func commonColumns(operators ...*plan.Operator) table.Schema {
	for _, o := range operators[1:] {
		if !o.Columns.Alike(operators[0].Columns) {
			return nil
		}
	}
	return operators[0].Columns
}
