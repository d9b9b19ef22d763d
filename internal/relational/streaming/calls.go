package streaming

import (
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// This file follows flows through the calls of a job's graph, between its trees. Each method does nothing for a job that
// has no name.

// NoteResult checks the tree of a relational call, and gives its flow to the table that stands for it.
func (p *Planner) NoteResult(tree rel.Node, result *rel.Shared, o *plan.Operator) error {
	if p == nil {
		return nil
	}
	f, err := p.flowOf(tree)
	p.shared[result], p.operators[o] = f, f
	return err
}

// NoteOperator checks one that is not relational, before its inputs are replaced. A source is narrowed to its new rows.
func (p *Planner) NoteOperator(o *plan.Operator) error {
	in, err := p.follow(o.Op)
	switch {
	case err != nil:
		return err
	case in != nil:
		o.SetOp(o.Op.(format.Followable).Reading(in.News, nil))
		p.operators[o] = flow{kind: added, inputs: []int{len(p.inputs) - 1}}
		return nil
	}
	o.SetOp(format.Unwrapped(o.Op))
	if p == nil || p.PerBatch {
		return nil
	}
	var inputs []flow
	for _, input := range o.Inputs {
		inputs = append(inputs, p.operators[input])
	}
	if !all(inputs, flow.isFixed) {
		p.operators[o], err = flowOfOperator(o.Profile, inputs)
	}
	return err
}

func flowOfOperator(op plan.Profile, in []flow) (flow, error) {
	switch {
	case op.Unites:
		return flowOfUnion(in)
	case op.Flow == 0 && !op.ByElement:
		return flow{}, refuse("it needs the elements of other batches; SQL has groups, windows and deduplicate, " +
			"which keep state between those")
	case !all(in[1:], flow.isFixed):
		return flow{}, refuse("only its first input may be followed; say of a table that it is to be read whole")
	case in[0].kind == updated:
		return flow{}, refuse(ofUpdates, "a function on upserted groups, unless SQL calls it,")
	}
	return flow{kind: in[0].kind, inputs: in[0].inputs}, nil
}

// NoteTarget checks the write that has the job's name.
func (p *Planner) NoteTarget(write *plan.Operator) error {
	if p != nil && p.operators[write.Inputs[0]].isFixed() {
		return errNothingFollowed
	}
	return nil
}

// IsFollowed reports whether some rows come from a followed source.
func (p *Planner) IsFollowed(n rel.Node) bool {
	f, err := p.flowOf(n)
	return err != nil || !f.isFixed()
}
