package expand

import (
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/relational/streaming"
)

func isRead(o *plan.Operator) bool {
	_, is := format.Unwrapped(o.Op).(format.TableSource)
	return is
}

// relate returns the tree of a call, or the zero Table for an operator that stays as it is.
func (x *expander) relate(o *plan.Operator) (rel.Table, error) {
	if isRead(o) {
		return x.read(o)
	}
	if filter, isFilter := o.Op.(rel.FilterOp); isFilter && x.results[o.Inputs[0]] == nil {
		return x.filterElements(o, filter)
	}
	op, isRelational := o.Op.(rel.Op)
	if !isRelational {
		return x.relateBuiltIn(o)
	}
	inputs, err := x.inputTables(o)
	if err != nil {
		return rel.Table{}, err
	}
	return op.Relate(x.Builder, inputs)
}

func (x *expander) inputTables(o *plan.Operator) (tables []*rel.Shared, _ error) {
	for _, input := range o.Inputs {
		t, err := x.tableOf(input)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// relateBuiltIn gives the operators that call no Go function their relational form, if their inputs are tables.
func (x *expander) relateBuiltIn(o *plan.Operator) (t rel.Table, _ error) {
	if !x.readsLikeTables(o) {
		return t, nil
	}
	use := func(i int) rel.Table { return x.Use(x.results[o.Inputs[i]]) }
	switch op := o.Op.(type) {
	case kernel.Limit:
		t = use(0)
		t.Node = x.Limit(t.Node, int64(op.N), 0)
	case kernel.Count:
		t.Node, _, t.Columns = x.Aggregate(use(0).Node, nil, []rel.Call{rel.CountRows})
	case kernel.Union:
		tables := make([]rel.Table, len(o.Inputs))
		for i := range tables {
			tables[i] = use(i)
		}
		t = x.Union(tables...)
	case kernel.Deduplicator:
		if len(o.Inputs) == 1 {
			return streaming.Distinct(x.Builder, use(0))
		}
	}
	return t, nil
}

// readsLikeTables reports whether an operator has inputs, and all are relational results with the same columns.
func (x *expander) readsLikeTables(o *plan.Operator) bool {
	for _, input := range o.Inputs {
		result := x.results[input]
		if result == nil || !result.Table.Schema().Equal(x.results[o.Inputs[0]].Table.Schema()) {
			return false
		}
	}
	return len(o.Inputs) > 0
}

// read opens a source. If it is read into structs, its columns are converted to their fields.
func (x *expander) read(o *plan.Operator) (rel.Table, error) {
	var fields table.Fields
	if t := o.Type.Reflect(); t != table.RecordType {
		fields, _, _ = table.FieldsOf(t) // the source has checked it
	}
	t, err := streaming.Scan(x.Builder, o.Op, fields)
	if err != nil {
		return rel.Table{}, err
	}
	t.Node, err = x.withHintedSize(o, t.Node)
	if err != nil || fields == nil {
		return t, err
	}
	return x.As(t, fields)
}

// record notes the result of a relational call.
func (x *expander) record(o *plan.Operator, t rel.Table) (err error) {
	if rel.HasHints(o) && !hasOperatorOf(t.Node, o) {
		t.Node = &rel.Compute{Base: rel.Base{Origin: o}, Input: t.Node} // something must carry the hints
	}
	if o.Hints.Rows != nil && !isRead(o) {
		// The hint is about these very rows, so no later condition may move into them.
		kept := x.rewriter.RewriteShared(rel.Keep(t))
		kept.Table.Node, err = x.withHintedSize(o, kept.Table.Node)
		x.results[o] = kept
		return err
	}
	x.results[o] = x.Share(t)
	// With several consumers, the plan of the first is settled before the others are known.
	x.results[o].IsKept = len(o.Consumers) > 1
	return nil
}

// hasOperatorOf reports whether the top of a tree will be an operator that belongs to a call.
func hasOperatorOf(tree rel.Node, call *plan.Operator) bool {
	_, isRef := tree.(*rel.Ref)
	_, isElements := tree.(*rel.Elements)
	return rel.OriginOf(tree) == call && !isRef && !isElements
}

// withHintedSize applies any Selectivity or Cardinality of a call to the size that its tree would have without.
func (x *expander) withHintedSize(o *plan.Operator, tree rel.Node) (rel.Node, error) {
	if o.Hints.Rows == nil {
		return tree, nil
	}
	inputs := x.inputEstimates(o)
	for i, input := range o.Inputs {
		// A relational call has no Estimate, but its tree has a size.
		if result := x.results[input]; result != nil {
			inputs[i] = x.Size(result.Table.Node).Estimate(nil)
		}
	}
	hinted, err := step.HintedRows(o.Hints, x.Size(tree).Estimate(nil), inputs)
	return rel.WithSize(tree, rel.SizeOf(hinted)), err
}
