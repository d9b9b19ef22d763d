package expand

import (
	"fmt"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

func (e *emitter) emitScan(n *rel.Scan) emitted {
	// A source knows its columns by their positions in it.
	toSource, fromSource := rel.Substitution{}, rel.Substitution{}
	for i, c := range n.Own {
		position := expr.ID(n.Positions[i])
		toSource[c.ID] = expr.Column(position, c.Name, c.Type)
		fromSource[position] = c
	}
	source := n.Source.Narrow(n.Positions, expr.And(toSource.ApplyAll(n.Conditions)...))
	if failer, mayFail := source.(format.Failer); mayFail && e.err == nil && failer.Err() != nil {
		e.err = fmt.Errorf("%v: %w", n.Origin, failer.Err())
	}
	scan := e.operator(n, source, n.Own)
	o := scan.operator
	if reader, canRead := n.Source.(format.PartReader); canRead && reader.HasParts() && len(n.Own) > 0 {
		o.Notes = append(o.Notes, "reads only: "+describe(n.Own))
	} else if all := len(n.Source.Schema()); len(n.Own) < all {
		note := fmt.Sprintf("reads %d of %d columns: %s", len(n.Own), all, describe(n.Own))
		o.Notes = append(o.Notes, strings.TrimSuffix(note, ": "))
	}
	if diagnoser, hasDiagnostics := source.(format.Diagnoser); hasDiagnostics {
		notes, warnings := diagnoser.Diagnostics()
		o.Notes = append(o.Notes, notes...)
		o.Warnings = warnings
	}
	if isRead(n.Origin) {
		o.Hints.Rows = n.Origin.Hints.Rows
	}
	if remote, isRemote := source.(format.Remote); isRemote && !remote.Tested().IsTrue() {
		tested := fromSource.Apply(remote.Tested())
		o.Hints.Rows = plan.Fixed(e.Size(n).Reduced(e.Selectivity(tested, n)).Estimate(nil))
		o.Notes = append(o.Notes, "reads only where "+describeOne(tested))
	}
	return scan
}

// emitElements makes a conversion, which takes neither the name nor the pin of a call.
func (e *emitter) emitElements(n *rel.Elements) emitted {
	op := columnar.ToColumns{Info: e.info(n, describe(n.Own), n.Own), Positions: n.Positions}
	return emitted{derived(n.Origin, op, op.Output, n.Operator), n.Own}
}

func (e *emitter) emitValues(n *rel.Values) emitted {
	info := e.info(n, "", n.Own)
	batch := table.NewBatch(info.Output, len(n.Rows))
	for i, c := range n.Own {
		set := table.Setter(&batch.Columns[i], c.Type)
		for row, values := range n.Rows {
			set(row, values[n.Positions[i]].Value)
		}
	}
	return e.operator(n, columnar.Values{Info: info, Rows: batch}, n.Own)
}

// emitRef gives the shared operator's columns the IDs that this use has for them.
func (e *emitter) emitRef(n *rel.Ref) emitted {
	shared, isEmitted := e.emittedShared[n.Shared]
	if !isEmitted {
		t := e.shared[n.Shared]
		shared = e.emit(t.Node, t.Columns)
		e.emittedShared[n.Shared] = shared
	}
	// Those that only other uses need get IDs that nothing here refers to.
	columns := e.Renew(shared.columns)
	for i, position := range rel.PositionsOf(n.Sources(), shared.columns) {
		columns[position] = n.Own[i]
	}
	return emitted{shared.operator, columns}
}
