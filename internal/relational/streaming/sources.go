package streaming

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/rel"
)

// The rows of a followed source get one more column, which no query sees: their lane. That is a number for the source
// and its partition. It marks the tree as one of new rows, and lets a watermark wait for the slowest partition. Like any
// column, it is dropped where nothing needs it.

// lanesPerInput is more than any source has partitions.
const lanesPerInput = 1 << 32

// A laneTag is that of such a column. It has the position of its input, unless it is of a union.
type laneTag struct{ input int }

// follow returns nil for a source that is read whole.
func (p *Planner) follow(op plan.Op) (*Input, error) {
	source, isFollowable := op.(format.Followable)
	if p == nil || !isFollowable {
		return nil, nil
	}
	in, err := p.batch.Follow(p.Context, p.Job, source)
	if in != nil {
		p.inputs = append(p.inputs, in)
	}
	return in, err
}

// Scan opens a source of columns. In a named job it reads the new rows, if it can be followed.
func Scan(b *rel.Builder, op plan.Op, fields table.Fields) (_ rel.Table, err error) {
	if undecided, isUndecided := op.(format.Undecided); isUndecided {
		op, err = undecided.Decide(b.Context, b.Job)
	}
	if err != nil {
		return rel.Table{}, err
	}
	p := Of(b)
	in, err := p.follow(op)
	if err != nil {
		return rel.Table{}, err
	}
	if in != nil {
		return p.scanNews(op.(format.Followable), in, fields)
	}
	opened, err := format.Unwrapped(op).(format.TableSource).Open(b.Context, b.Job, fields)
	if err != nil {
		return rel.Table{}, err
	}
	return b.Scan(opened), nil
}

func (p *Planner) scanNews(source format.Followable, in *Input, fields table.Fields) (rel.Table, error) {
	first := expr.Constant(int64(len(p.inputs)-1) * lanesPerInput)
	if in.News.IsEmpty && in.Columns != nil && fields != nil {
		return p.withLane(p.Empty(fields.Schema()), first), nil
	}
	if in.News.IsEmpty && in.Columns != nil {
		return p.withLane(p.Empty(in.Columns), first), nil
	}
	opened, err := source.Reading(in.News, in.Columns).(format.TableSource).Open(p.Context, p.Job, fields)
	if errors.Is(err, format.ErrNoColumns) && in.News.MayWait() {
		in.NoColumns = err
	}
	if err != nil {
		return rel.Table{}, err
	}
	partitioned, hasPartitions := opened.(format.Partitioned)
	if !hasPartitions || len(in.News.Partitions) == 0 {
		t := p.Scan(opened)
		return p.withLane(t, first), in.take(t.Schema())
	}
	t := p.Scan(partitioned.WithPartition())
	last := len(t.Columns) - 1
	partition := t.Columns[last]
	t.Columns = t.Columns[:last]
	return p.withLane(t, expr.Must(expr.Call("+", first, partition))), in.take(t.Schema())
}

// take sets the columns of a batch. One that has become text would change what the earlier ones meant: 007 is not 7.
func (in *Input) take(columns table.Schema) error {
	becomesText := func(was, is table.Type) bool {
		return is.Kind == table.Text && was.Kind != table.Text && was.Kind != table.Null && !was.Kind.IsNested()
	}
	for _, known := range in.Columns {
		position := slices.Index(columns.Names(), known.Name)
		if position >= 0 && table.AnyLeavesPaired(known.Type, columns[position].Type, becomesText) {
			const text = "the column %q of %s was %v in the earlier batches, and is now %v; " +
				"give its type and rejects to set such values aside, or reset the job to read it all anew"
			return fmt.Errorf(text, known.Name, in.Name, known.Type, columns[position].Type)
		}
	}
	in.Columns = columns
	return nil
}

func (p *Planner) withLane(t rel.Table, number *expr.Expr) rel.Table {
	computed := p.Compute(t.Node, []*expr.Expr{number}, []string{"lane"})
	p.Tag(computed.Columns[0], laneTag{len(p.inputs) - 1})
	t.Node = computed.Node
	return t
}

func (p *Planner) isLane(column *expr.Expr) bool {
	_, is := p.TagOf(column).(laneTag)
	return is
}

// laneOf returns a tree of new rows with their lane among its columns. That is nil if it has been lost on the way, as
// in a Go function or a group.
func (p *Planner) laneOf(n rel.Node) (_ rel.Node, lane *expr.Expr) {
	columns := n.Columns()
	if i := slices.IndexFunc(columns, p.isLane); i >= 0 {
		return n, columns[i]
	}
	switch n := n.(type) {
	case *rel.Ref:
		if n.Shared.IsKept {
			return n, nil
		}
		// A shared table has only the columns that queries see, so this use gets a tree of its own.
		if own, lane := p.laneOf(p.Copy(n)); lane != nil {
			return own, lane
		}
	case *rel.Union:
		return p.laneOfUnion(n)
	case *rel.Filter, *rel.Compute, *rel.Join, *rel.Unnest, *rel.Sample, *rel.Sort:
		inputs := n.Inputs()
		for i := 0; i < len(inputs) && lane == nil; i++ {
			inputs[i], lane = p.laneOf(inputs[i])
		}
		return n.WithInputs(inputs...), lane
	case *rel.Aggregate, *rel.Elements, *rel.Limit, *rel.Recursion, *rel.Replicate, *rel.Scan, *rel.State, *rel.Values,
		*rel.Window:
	}
	return n, nil
}

func (p *Planner) laneOfUnion(u *rel.Union) (rel.Node, *expr.Expr) {
	lane := p.NewColumn("lane", table.Of(table.Int))
	p.Tag(lane, laneTag{-1})
	wider := &rel.Union{Base: u.Base, Own: append(slices.Clip(u.Own), lane)}
	for _, branch := range u.Branches {
		n, own := p.laneOf(branch.Node)
		if own == nil {
			return u, nil
		}
		wider.Branches = append(wider.Branches, rel.Table{Node: n, Columns: append(slices.Clip(branch.Columns), own)})
	}
	return wider, lane
}
