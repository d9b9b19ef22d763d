package columnar

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// quantiles holds the values of one argument for all the calls that pick from them. It finds each without sorting,
// by quickselect. A group that does not fit in memory goes to a store instead (quantiles_spilled.go).
type quantiles struct {
	collector
	arg   *expr.Expr
	picks []expr.Pick
	// picked has a vector for each pick, for the run of groups whose results are being made.
	picked []table.Vector

	task *step.Task
	// spilled has the earlier values of the one group, and spilledRows counts them.
	spilled     *step.Store
	spilledRows int64
}

// newPick returns the quantiles themselves for the first call of an argument. That is asked before any later one.
func (g *groups) newPick(c Call) accumulator {
	for _, q := range g.quantiles {
		if q.arg.Equal(c.Args[0]) {
			q.picks = append(q.picks, c.Pick)
			return laterPick{q, len(q.picks) - 1}
		}
	}
	q := &quantiles{collector: collector{element: c.Type}, arg: c.Args[0], picks: []expr.Pick{c.Pick}, task: g.task}
	g.quantiles, g.collectors = append(g.quantiles, q), append(g.collectors, &q.collector)
	return q
}

// A laterPick has no state of its own.
type laterPick struct {
	of    *quantiles
	index int
}

func (laterPick) resize(int)                                      {}
func (laterPick) bytes() int                                      { return 0 }
func (laterPick) add(*table.Arena, []int32, []table.Vector) error { return nil }
func (laterPick) merge(*table.Arena, []int32, table.Vector) error { return nil }

func (p laterPick) state(a *table.Arena, from, to int) table.Vector {
	return table.ListVector(a.Zeros[table.Span](to-from), table.NewVector(p.of.element, 0), nil)
}

func (p laterPick) result(*table.Arena, int, int) (table.Vector, error) {
	return p.of.picked[p.index], nil
}

func (q *quantiles) resize(groups int) {
	if groups == 0 && q.spilled != nil {
		q.spilled.Close()
		q.spilled, q.spilledRows = nil, 0
	}
	q.collector.resize(groups)
}

func (q *quantiles) result(a *table.Arena, from, to int) (table.Vector, error) {
	q.picked = make([]table.Vector, len(q.picks))
	if q.spilled != nil {
		err := q.pickFromStore()
		return q.picked[0], err
	}
	values, spans := q.arranged(a, from, to)
	var rows [][]int32
	if words, texts := ranksOf(a, values, q.element); texts == nil {
		rows = pickRows(words, spans, q.picks)
	} else {
		rows = pickRows(texts, spans, q.picks)
	}
	for i := range q.picked {
		q.picked[i] = values.TakeOrNull(rows[i])
	}
	return q.picked[0], nil
}

// ranksOf returns words, or else texts, that are in the order of some flat values, and are equal when those are.
func ranksOf(a *table.Arena, v table.Vector, t table.Type) (words []int64, texts []string) {
	if t.NeedsStandIn(true) {
		v = table.StandIns(v.Plain(a), t)
	}
	if words, areWords := v.Integers(); areWords {
		return words, nil
	}
	switch values := v.Values.(type) {
	case table.Slice[string]:
		return nil, values
	case table.Slice[float64]:
		words = a.Make[int64](len(values))
		for row, f := range values {
			words[row] = table.FloatRank(f)
		}
		return words, nil
	}
	return nil, new(table.Keys).Of([]table.Vector{v}, v.Len())
}
