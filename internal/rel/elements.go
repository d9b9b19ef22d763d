package rel

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/dalang/dalang/internal/columnar"
	"github.com/dalang/dalang/internal/expr"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/table"
)

// shared returns the table of any operator.
func (x *expander) shared(o *plan.Operator) (*Shared, error) {
	if s := x.results[o]; s != nil && o.Type.Reflect().Kind() == reflect.Struct {
		return s, nil
	}
	schema, ofStructs := o.Columns, o.Type.Reflect() != table.RecordType
	if ofStructs {
		fields, _, err := table.FieldsOf(o.Type.Reflect())
		if err != nil {
			return nil, err
		} else if i := slices.IndexFunc(fields, table.Field.Untyped); i >= 0 {
			return nil, fmt.Errorf("field %s of %v holds an interface, so its column has no type; give it a concrete one", fields[i].Name, o.Type.Reflect())
		}
		schema = fields.Schema()
	} else if schema == nil && o.Profile.Selects && len(o.Inputs) > 1 && o.Inputs[0].Columns != nil && o.Inputs[1].Columns != nil {
		return nil, fmt.Errorf("the tables of %v do not all have the columns (%v), in that order; Select them first", o, o.Inputs[0].Columns)
	} else if schema == nil {
		return nil, fmt.Errorf("the Records of %v have no columns that are known before the job runs; make a struct there instead", o)
	}
	x.recordLoops[o.Loop] = x.recordLoops[o.Loop] || !ofStructs
	t := x.leaf(Node{kind: inputNode, operator: o}, schema, o.Estimate, nil)
	t.OfStructs = ofStructs
	return x.Share(t), nil
}

// filterElements tests elements that Go made where they are, unless the condition or a pin may need columns.
func (x *expander) filterElements(o *plan.Operator, condition Condition, inputs []*Shared, noColumns error) (Table, error) {
	function, survives := condition.Function(), survivesColumns(o.Type.Reflect())
	if noColumns != nil && function != nil {
		o.SetOp(function)
		return Table{}, nil
	} else if noColumns != nil {
		return Table{}, noColumns
	}
	t, err := condition.Relate(x.Builder, inputs)
	in, test := inputs[0].table, expr.True
	switch {
	case err != nil || survives && o.Hints.Platforms != nil:
		return t, err
	case function != nil:
		o.SetOp(function)
		return Table{}, nil
	case t.Node.kind == filterNode && t.Node.inputs[0] == in.Node:
		test = t.Node.exprs[0]
	case t.Node != in.Node && survives:
		return t, nil
	case t.Node != in.Node:
		return t, fmt.Errorf("a subquery needs columns, which would not give back each %v as it is; use Session.SQL", o.Type.Reflect())
	}
	used := expr.Columns(test)
	info := columnar.Info{Detail: describe([]*expr.Expr{test}), Output: schemaOf(used), Estimate: x.measure(t.Node).estimate(in.Schema())}
	o.SetOp(columnar.FilterElements{Fields: columnar.ToColumns{Info: info, Positions: positionsOf(used, in.Columns)}, Condition: test.Substitute(positionsIn(used))})
	return Table{}, nil
}

// survivesColumns reports whether any element is the same after it has been columns.
func survivesColumns(t reflect.Type) bool {
	if t == table.RecordType {
		return true
	}
	fields, whole, _ := table.FieldsOf(t)
	return whole && !slices.ContainsFunc(fields, func(f table.Field) bool { return f.Type.Kind >= table.Bytes || f.Type.Kind == table.Numeric })
}

// elementsOf returns the operator that gives a relational result to Go.
func (x *expander) elementsOf(o *plan.Operator) *plan.Operator {
	if x.elements[o] == nil {
		elements := &plan.Operator{Identity: o.Identity, Type: o.Type, Site: o.Site, Loop: o.Loop}
		t := x.leave(x.results[o], elements)
		elements.Columns = t.Schema()
		elements.Estimate = x.measure(t.Node).estimate(elements.Columns)
		elements.SetOp(columnar.FromColumns{Info: columnar.Info{Detail: o.Type.Reflect().Name(), Output: elements.Columns, Estimate: elements.Estimate}, Type: o.Type})
		x.elements[o] = elements
	}
	return x.elements[o]
}

func (x *expander) readColumns(o *plan.Operator, reader format.ColumnReader) error {
	in, err := x.shared(o.Inputs[0])
	if err != nil {
		return err
	}
	t := x.leave(in, o)
	if x.results[o.Inputs[0]] != nil {
		o.Inputs[0].Estimate = x.measure(t.Node).estimate(t.Schema())
	}
	o.SetOp(reader.Reading(t.Schema()))
	return nil
}

// followRecords gives an operator that passes Records on the columns that they have.
func (x *expander) followRecords(o *plan.Operator) error {
	if o.Type.Reflect() != table.RecordType {
		return nil
	}
	inputs := o.Inputs[:len(o.Inputs)-o.Profile.Sides]
	switch op := o.Op.(type) {
	case plan.Cached:
		o.Columns = op.Columns
		return nil
	case format.RecordMaker:
		o.Columns = op.Makes()
		return nil
	case plan.Loop:
		if inputs = inputs[:plan.LoopNextInput+1]; x.recordLoops[o] && !inputs[0].Columns.Alike(inputs[1].Columns) {
			return fmt.Errorf("each turn must give the columns that it is given (%v), but gives (%v)", inputs[0].Columns, inputs[1].Columns)
		}
	default:
		if !o.Profile.Selects {
			return nil
		}
	}
	if !slices.ContainsFunc(inputs, func(input *plan.Operator) bool { return !input.Columns.Alike(inputs[0].Columns) }) {
		o.Columns = inputs[0].Columns
	}
	return nil
}
