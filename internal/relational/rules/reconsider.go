package rules

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// An order of joins rests on estimates, which a running job can check. OrderJoins gives each input of its joins the
// number of a checkpoint. Reconsider takes the rows that those have given, and prices the orders again. If another is
// far cheaper, the job may be planned anew with the Corrections.
//
// A count is only a lower bound: the input may not have ended, and a join may have had its scan skip rows.
// So only a count above the estimate says anything.

// A checkpoint is the join of some tables of a graph.
type checkpoint struct {
	graph  *joinGraph
	tables tableSet
}

// A Correction says that the join of some tables has at least so many rows.
type Correction struct {
	tables []tableKey
	rows   float64
}

// A tableKey finds a table again when the same job is planned anew, since binding numbers the columns in the same way.
// A false match would only spoil an estimate.
type tableKey struct {
	nodes   int
	columns expr.ID
}

func keyOf(table rel.Node) (key tableKey) {
	rel.Walk(table, func(n rel.Node) {
		key.nodes++
		if len(n.Inputs()) == 0 && len(n.Defined()) > 0 {
			key.columns += n.Defined()[0].ID
		}
	})
	return key
}

// A scaling multiplies the estimate of each set that has some tables.
type scaling struct {
	tables tableSet
	factor float64
}

// correct replaces the graph's scalings. Smaller sets come first, since they may explain the larger ones.
func (g *joinGraph) correct(corrections []Correction) {
	g.scalings = nil
	clear(g.rows)
	bySize := func(a, b Correction) int { return cmp.Compare(len(a.tables), len(b.tables)) }
	for _, c := range slices.SortedStableFunc(slices.Values(corrections), bySize) {
		var tables tableSet
		for i, t := range g.tables {
			if slices.Contains(c.tables, keyOf(t.node)) {
				tables |= 1 << i
			}
		}
		if bits.OnesCount64(uint64(tables)) != len(c.tables) || g.isAttached(tables) || c.rows <= g.estimate(tables) {
			continue
		}
		g.scalings = append(g.scalings, scaling{tables, c.rows / g.estimate(tables)})
		clear(g.rows)
	}
}

// watched returns a node with a checkpoint, if its graph has more than one order.
func (r *Rewriter) watched(n rel.Node, g *joinGraph, tables tableSet) rel.Node {
	if len(g.tables) < 3 || g.isAttached(tables) {
		return n
	}
	r.checkpoints = append(r.checkpoints, checkpoint{g, tables})
	return rel.WithCheckpoint(n, len(r.checkpoints))
}

// A Reconsideration is what some counts mean for the orders of joins.
type Reconsideration struct {
	// Surprises lists the checkpoints that are far above their estimates.
	Surprises []int
	// Corrections has those of the Options too.
	Corrections []Correction
	// Saving counts the rows that the joins would handle less in their best orders.
	Saving float64
}

// Reconsider takes the rows that have passed each checkpoint so far, by its number.
func (r *Rewriter) Reconsider(rows map[int]float64) Reconsideration {
	const farOff = 8
	found := Reconsideration{Corrections: slices.Clone(r.options.Corrections)}
	var graphs []*joinGraph
	for i, c := range r.checkpoints {
		if rows[i+1] < farOff*c.graph.estimate(c.tables) {
			continue
		}
		correction := Correction{rows: rows[i+1]}
		for rest := c.tables; rest != 0; rest &= rest - 1 {
			correction.tables = append(correction.tables, keyOf(c.graph.tables[rest.first()].node))
		}
		found.Surprises = append(found.Surprises, i+1)
		found.Corrections = append(found.Corrections, correction)
		if !slices.Contains(graphs, c.graph) {
			graphs = append(graphs, c.graph)
		}
	}
	for _, g := range graphs {
		g.correct(found.Corrections)
		found.Saving += max(g.repriced(g.chosen).cost-g.search().cost, 0)
		g.correct(r.options.Corrections)
	}
	return found
}

// repriced returns the same plan by the estimates that are now in force.
func (g *joinGraph) repriced(p *joinPlan) *joinPlan {
	if p.left == nil {
		return g.single(p.tables)
	}
	return new(g.join(g.repriced(p.left), g.repriced(p.right), crossProduct))
}
