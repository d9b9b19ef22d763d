package expand

import (
	"cmp"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/system/storage"
)

// write connects a table to an operator whose op is a TableSink.
func (x *expander) write(in *rel.Shared, o *plan.Operator) error {
	schema := x.leave(in, o).Schema()
	op, err := o.Op.(format.TableSink).For(schema)
	if err != nil {
		return err
	}
	o.SetOp(op)
	o.Type = schema.BatchType()
	return nil
}

// change turns an operator into the sink that its op plans, with the rows of that plan as its only input.
func (x *expander) change(o *plan.Operator, op rel.WriteOp) error {
	inputs, err := x.inputTables(o)
	if err != nil {
		return err
	}
	planned, err := op.Write(x.Builder, inputs)
	if err := cmp.Or(err, x.Err()); err != nil {
		return err
	}
	o.Op, o.Inputs = planned.Sink, nil
	return x.write(x.Share(planned.Rows), o)
}

// addOutputs returns those that the job has besides the user's.
func (x *expander) addOutputs() (outputs []*plan.Operator, _ error) {
	if x.batch == nil {
		return x.writeRejects()
	}
	if err := x.batch.Finish(); err != nil {
		return nil, err
	}
	for _, own := range x.batch.Outputs {
		x.Origin = own.Origin
		o := derived(own.Origin, own.Sink, nil)
		if err := x.write(x.Share(own.Rows), o); err != nil {
			return nil, err
		}
		outputs = append(outputs, o)
	}
	return outputs, nil
}

// writeRejects returns an output for each place that sources send bad rows to.
func (x *expander) writeRejects() (outputs []*plan.Operator, _ error) {
	rowsByURL := map[string][]rel.Table{}
	for _, r := range x.Rejects {
		x.Origin = r.Origin
		op, err := r.Sink.WriteOp(codec.Of[table.Record](), storage.Overwrite)
		if err != nil {
			return nil, err
		}
		url := op.Profile().Detail
		if rowsByURL[url] == nil {
			o := derived(r.Origin, op, nil)
			o.Hints.Name, o.Rejects = "Rejects", true
			outputs = append(outputs, o)
		}
		rowsByURL[url] = append(rowsByURL[url], r.Rows)
	}
	for _, o := range outputs {
		tables := rowsByURL[o.Profile.Detail]
		rows := tables[0]
		if len(tables) > 1 {
			rows = x.Union(tables...)
		}
		if err := x.write(x.Share(rows), o); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
