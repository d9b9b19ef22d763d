package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// OrderJoins chooses the order of a tree of joins, and puts the smaller input of each inner join on the right.
//
//	Join on a.k = c.k AND b.k = c.k          Join on a.k = c.k
//	  Join                             =>      a
//	    a                                      Join on b.k = c.k
//	    b                                        b
//	  c                                          c
//
// The tree is taken apart into its tables and its conditions. Those make a graph, which estimates the join of any set
// of tables (join_graph.go). The cheapest tree is then searched for (join_search.go).
//
// A left, semi, anti or mark join treats each left row by itself. So it may come at any point after the tables that
// its conditions use, and its right input is a table that is attached there.
//
// A chain of calls, such as a query over the view of another, is one tree. Each call's joins are ordered at the topmost
// of them, together with those of earlier calls where takeApart allows.
var orderJoins = newRule("OrderJoins", func(r *Rewriter, top *rel.Join) rel.Node {
	if r.isPartOfParent(top) {
		return nil
	}
	return r.ordered(top)
})

// isPartOfParent reports whether a join will be taken apart together with the one that reads it.
func (r *Rewriter) isPartOfParent(join *rel.Join) bool {
	parent, isUnderInner := innerJoin(r.parent)
	return join.Kind == columnar.Inner && isUnderInner && parent.Origin == join.Origin
}

const (
	// mostOrdered is as many tables as one FROM may have. Subqueries and DISTINCT aggregates can make more.
	mostOrdered = 64
	// These are lower, since each call of a chain, and each attached table, orders again all the joins below it.
	mostAcrossCalls, mostWithAttached = 16, 24
)

// ordered returns nil if there is nothing to choose.
func (r *Rewriter) ordered(top *rel.Join) rel.Node {
	pieces := takeApart(top)
	if pieces.joins >= mostOrdered {
		return rel.MapInputs(top, func(input rel.Node) rel.Node {
			if below, isInner := innerJoin(input); isInner && below.Origin == top.Origin {
				return r.ordered(below)
			}
			return input
		})
	}
	if top.Kind != columnar.Inner && pieces.joins < 2 {
		return nil
	}
	last := pieces.takeLast()
	g := newJoinGraph(r.Estimator, pieces)
	g.correct(r.options.Corrections)
	g.chosen = g.search()
	return rel.Filtered(r.build(g, g.chosen), last)
}

func innerJoin(n rel.Node) (*rel.Join, bool) {
	join, isJoin := n.(*rel.Join)
	return join, isJoin && join.Kind == columnar.Inner
}

// joinPieces are a tree of joins that has been taken apart.
type joinPieces struct {
	crossesCalls, attaches bool

	tables []joinTable
	// conditions are those of the inner joins, and of any filters between the joins.
	conditions rel.Conditions
	joins      int
	// inner is the topmost inner join, whose call the new ones get.
	inner *rel.Join
}

// A joinTable is an input of the tree.
type joinTable struct {
	node rel.Node
	// attached, if set, is the join whose right input it is, and which is no inner join.
	attached *rel.Join
}

// columns lists those that the table adds to a join.
func (t joinTable) columns() []*expr.Expr {
	if t.attached != nil && !t.attached.Kind.Pairs() {
		return t.attached.Defined()
	}
	return t.node.Columns()
}

// takeApart goes as far as it may. A condition that can fail may count on an earlier call or on a semi join to have
// dropped some rows, so with one of those it takes only the inner joins of top's own call.
func takeApart(top *rel.Join) joinPieces {
	if !rel.HasHints(top.Origin) {
		all := joinPieces{crossesCalls: true, attaches: true}
		all.add(top, top)
		if all.joins < mostAcrossCalls && areMovable(all.conditions) {
			return all
		}
	}
	ofCall := joinPieces{attaches: true}
	ofCall.add(top, top)
	if ofCall.joins < mostWithAttached && areMovable(ofCall.conditions) {
		return ofCall
	}
	var inner joinPieces
	inner.add(top, top)
	return inner
}

func areMovable(conditions rel.Conditions) bool {
	return !slices.ContainsFunc(conditions, func(c rel.Condition) bool { return c.CanFail() || c.IsVolatile() })
}

// add takes apart a node that a join reads.
func (p *joinPieces) add(n rel.Node, reader *rel.Join) {
	join, between := joinBelowFilter(n)
	if join == nil || p.joins >= mostOrdered || !p.opens(join, reader) || slices.ContainsFunc(between, isHinted) {
		p.tables = append(p.tables, joinTable{node: n})
		return
	}
	p.joins++
	if join.Kind == columnar.Inner && p.inner == nil {
		p.inner = join
	}
	p.add(join.Left, join)
	if join.Kind == columnar.Inner {
		p.add(join.Right, join)
		p.conditions = append(p.conditions, join.Conditions...)
	} else {
		p.tables = append(p.tables, joinTable{join.Right, join})
	}
	p.conditions = append(p.conditions, between...)
}

// joinBelowFilter returns a node that is a join. It also looks through a filter of what a left or mark join adds.
func joinBelowFilter(n rel.Node) (join *rel.Join, between rel.Conditions) {
	filter, isFilter := n.(*rel.Filter)
	if !isFilter {
		join, _ = n.(*rel.Join)
		return join, nil
	}
	join, _ = filter.Input.(*rel.Join)
	if join == nil || join.Kind == columnar.Inner || !areMovable(filter.Conditions) {
		return nil, nil
	}
	return join, filter.Conditions
}

// opens reports whether a join is taken apart. A call with hints keeps its joins to itself.
func (p *joinPieces) opens(join, reader *rel.Join) bool {
	if join.Origin != reader.Origin && (!p.crossesCalls || rel.HasHints(join.Origin)) {
		return false
	}
	return join.Kind == columnar.Inner || p.attaches && join.Kind != columnar.Full && areMovable(join.Conditions)
}

// takeLast removes the conditions that are tested after all the joins. Those are the ones on a single table, which are
// still here because they can fail, and any later one that they may guard. A key stays, or its join would try all
// pairs.
func (p *joinPieces) takeLast() (last rel.Conditions) {
	var ofTables []rel.ColumnSet
	for _, t := range p.tables {
		if t.attached == nil {
			ofTables = append(ofTables, rel.SetOf(t.columns()))
		}
	}
	var between rel.Conditions
	for _, c := range p.conditions {
		isOfTable := func(columns rel.ColumnSet) bool { return columns.Covers(c.Expr) }
		mayBeGuarded := len(last) > 0 && c.CanFail() && !rel.IsEquality(c.Expr)
		if mayBeGuarded || slices.ContainsFunc(ofTables, isOfTable) {
			last = append(last, c)
		} else {
			between = append(between, c)
		}
	}
	p.conditions = between
	return last
}
