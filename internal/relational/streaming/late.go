package streaming

import (
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/state"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/system/storage"
)

// A job has one commit, so it cannot write a second output exactly once. Rejects and late rows go into its state
// instead, as a parcel, and are delivered from there after the commit.

// A Parcel is the rows that one batch has for a second output.
type Parcel struct {
	*state.Writer
	Sink format.Sink
	// To names the sink, with no secret.
	To string
	// AreLate is false for rejects.
	AreLate bool
}

// send has the batch keep some rows for a second output.
func (p *Planner) send(rows rel.Table, sink format.Sink, areLate bool) error {
	op, err := sink.WriteOp(codec.Of[table.Record](), storage.Append)
	if err != nil {
		return err
	}
	to := op.Profile().Detail
	if err := format.CheckNames(rows.Schema()); err != nil {
		return fmt.Errorf("the rows for %s: %w", to, err)
	}
	parcel := Parcel{p.Folder.NewWriter("for "+to, p.batch.NewFile(), false), sink, to, areLate}
	p.Parcels = append(p.Parcels, parcel)
	p.addOutput(rows, parcel.Writer)
	return nil
}

// isLate is true if a time is NULL, or no later than one that a clock has closed.
func (c *clock) isLate(t *expr.Expr) *expr.Expr {
	return expr.Or(expr.IsNull(t), expr.Not(isAfter(t, c.before)))
}

// setAside counts late rows, and sends them to any second output.
func (p *Planner) setAside(late rel.Table, c *clock, sink format.Sink) error {
	if sink != nil {
		return p.send(late, sink, true)
	}
	n, _, counts := p.Aggregate(late.Node, nil, []rel.Call{rel.CountRows})
	p.addOutput(rel.Table{Node: n, Columns: counts}, state.Watching("CountLate", c.of, func(b *table.Batch) {
		for _, count := range b.Columns[0].As[int64]() {
			p.late += count
		}
	}))
	return nil
}

// onTime sets aside the rows from before the watermark, with so many of their columns, and returns the others.
func (p *Planner) onTime(rows timed, width int, sink format.Sink) (timed, error) {
	use := p.share(rows)
	late, kept := use(), use()
	late.Node = p.Filter(late.Node, rows.clock.isLate(plus(late.time, 1)))
	kept.Node = p.Filter(kept.Node, isAfter(plus(kept.time, 1), rows.clock.before))
	late.Columns = late.Columns[:width]
	return kept, p.setAside(late.Table, rows.clock, sink)
}
