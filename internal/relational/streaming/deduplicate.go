package streaming

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// Deduplicate keeps the first row of each run.
//
// Followed rows do not wait for their run to close. One is given at once, unless a row of its key that came before it is
// less than a gap away, in either direction. So the state has the key and the time of each row, for a gap.
func Deduplicate(b *rel.Builder, t rel.Table, r Run) (rel.Table, error) {
	rows, err := r.withKeys(b, t, "duplicates")
	if err != nil {
		return t, err
	}
	if rows.clock == nil {
		rows.Node = b.Filter(r.starts(b, rows))
		return rows.Table, nil
	}
	p, gap, width := Of(b), r.Gap.Microseconds(), len(rows.Columns)
	carried := slices.Concat(rows.Columns, rows.keys, []*expr.Expr{rows.time})
	if rows.lane != nil {
		carried = append(carried, rows.lane)
	}
	shared := rel.Keep(rel.Table{Node: rows.Node, Columns: carried})
	rows.Node = p.Use(shared).Node

	again := p.Use(shared)
	seen := slices.Clone(again.Columns[width : width+len(rows.keys)+1])
	seen = append(seen, plus(seen[len(rows.keys)], gap))
	names := append(numbered("key", len(rows.keys)), "time", "expiry")
	k, err := p.keep(rows.clock.of, rows.clock, false, p.Compute(again.Node, seen, names))
	if err != nil {
		return t, err
	}
	k.add(k.own(), nil)

	old := k.stored(k.Segments)
	isNear := append(rel.Same(rows.keys, old.Columns[:len(rows.keys)]),
		expr.Must(expr.Compare("<", rows.time, expiryOf(old))),
		expr.Must(expr.Compare("<", old.Columns[len(rows.keys)], plus(rows.time, gap))),
	)
	firsts := p.Join(columnar.Anti, p.Filter(r.starts(b, rows)), k.matching(old, len(rows.keys)), isNear...)
	result := rel.Table{Node: firsts, Columns: carried, OfStructs: t.OfStructs}
	result = p.seal(result, flow{kind: added, inputs: rows.flow.inputs})
	result.Columns = result.Columns[:width]
	return result, nil
}
