package rel

import (
	"github.com/dalang/dalang/internal/codec"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/storage"
	"github.com/dalang/dalang/internal/table"
)

// write connects a table to an operator whose op is a TableSink.
func (x *expander) write(in *Shared, o *plan.Operator) error {
	schema := x.leave(in, o).Schema()
	op, err := o.Op.(format.TableSink).For(schema)
	if err == nil {
		o.SetOp(op)
		o.Type = schema.BatchType()
	}
	return err
}

// writeRejects returns an output for each place that sources send bad rows to.
func (x *expander) writeRejects() (outputs []*plan.Operator, _ error) {
	rows := map[string][]Table{}
	for _, r := range x.rejects {
		x.origin = r.origin
		op, err := r.sink.WriteOp(codec.Of[table.Record](), storage.Overwrite)
		if err != nil {
			return nil, err
		}
		url := op.Profile().Detail
		if rows[url] = append(rows[url], r.rows); len(rows[url]) == 1 {
			o := derived(r.origin, op, nil)
			o.Hints.Name, o.Rejects, outputs = "Rejects", true, append(outputs, o)
		}
	}
	for _, o := range outputs {
		tables := rows[o.Profile.Detail]
		if len(tables) > 1 {
			tables[0] = x.Union(tables...)
		}
		if err := x.write(x.Share(tables[0]), o); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
