package rules

import (
	"slices"

	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A joinPlan is one table, or the join of two plans.
type joinPlan struct {
	tables      tableSet
	left, right *joinPlan
	// cost counts the rows that its joins handle.
	rows, cost float64
	bond       bond
}

// A bond is what there is between the two inputs of a join. A stronger one is greater.
type bond int

const (
	// impossible is that of an attached table with anything but the tables that it needs.
	impossible bond = iota
	crossProduct
	anyCondition
	equalKeys
)

// mostExhaustive bounds the plans that are combined in all ways, which takes up to 3 to that power steps.
const mostExhaustive = 10

// search returns the cheapest plan that it finds for all the tables. If there are too many to try all, it first makes
// the smallest joins, one by one. That is greedy operator ordering (Fegaras, 1998).
func (g *joinGraph) search() *joinPlan {
	var plans []*joinPlan
	for i := range g.tables {
		plans = append(plans, g.single(1<<i))
	}
	for len(plans) > mostExhaustive {
		plans = g.joinSmallest(plans)
	}
	// A cross product is a disaster if an estimate is too low, so it is made only where there is no other way.
	if best := g.cheapest(plans, anyCondition); best != nil {
		return best
	}
	return g.cheapest(plans, crossProduct)
}

// single returns the plan of one table.
func (g *joinGraph) single(table tableSet) *joinPlan {
	p := &joinPlan{tables: table, rows: g.Size(g.tables[table.first()].node).Rows}
	if slices.ContainsFunc(g.scalings, func(s scaling) bool { return s.tables == table }) {
		p.rows = g.estimate(table)
	}
	return p
}

// joinSmallest replaces two plans by their join.
func (g *joinGraph) joinSmallest(plans []*joinPlan) []*joinPlan {
	var best joinPlan
	for i, b := range plans {
		for _, a := range plans[:i] {
			next := g.join(a, b, max(best.bond, crossProduct))
			if next.bond > best.bond || next.bond == best.bond && next.rows < best.rows {
				best = next
			}
		}
	}
	plans[slices.Index(plans, best.left)] = &best
	return slices.DeleteFunc(plans, func(p *joinPlan) bool { return p == best.right })
}

// cheapest is dynamic programming: the best join of a set of plans is that of the best joins of two parts of it.
// It makes only joins with at least some bond, and returns nil if those cannot join all.
func (g *joinGraph) cheapest(plans []*joinPlan, least bond) *joinPlan {
	best := make([]*joinPlan, 1<<len(plans))
	for i, p := range plans {
		best[1<<i] = p
	}
	for set := range best {
		var found joinPlan
		for part := (set - 1) & set; part > set^part; part = (part - 1) & set {
			a, b := best[set^part], best[part]
			if a == nil || b == nil {
				continue
			}
			next := g.join(a, b, least)
			if next.bond != impossible && (found.bond == impossible || next.cost < found.cost) {
				found = next
			}
		}
		if found.bond != impossible {
			best[set] = new(found)
		}
	}
	return best[len(best)-1]
}

// join prices the join of two plans. It is impossible if they have less than some bond.
func (g *joinGraph) join(left, right *joinPlan, least bond) joinPlan {
	if g.isAttached(left.tables) || left.rows < right.rows && !g.isAttached(right.tables) {
		left, right = right, left
	}
	p := joinPlan{tables: left.tables | right.tables, left: left, right: right}
	p.bond = g.bond(left.tables, right.tables)
	if p.bond < least {
		return joinPlan{}
	}
	p.rows = g.estimate(p.tables)
	// To look a row up costs the same wherever it comes from, and so is counted where the row is made.
	// Putting one of the smaller input into a hash table costs more.
	const buildCost = 2
	work := buildCost * min(left.rows, right.rows)
	if p.bond != equalKeys {
		work = left.rows * right.rows
	}
	p.cost = left.cost + right.cost + work + p.rows
	return p
}

func (g *joinGraph) bond(left, right tableSet) bond {
	if g.isAttached(right) {
		switch table := right.first(); {
		case g.isAttached(left) || !left.has(g.needs[table]):
			return impossible
		case slices.ContainsFunc(g.tables[table].attached.Conditions, isEquality):
			return equalKeys
		}
		return anyCondition
	}
	found := crossProduct
	for _, l := range g.links {
		if !l.connects(left, right) {
			continue
		}
		a, b := l.sides[0], l.sides[1]
		if a != 0 && b != 0 && (left.has(a) && right.has(b) || left.has(b) && right.has(a)) {
			return equalKeys
		}
		found = anyCondition
	}
	return found
}

func isEquality(c rel.Condition) bool { return rel.IsEquality(c.Expr) }

// connects reports whether a link uses both sets, and no other table.
func (l *joinLink) connects(a, b tableSet) bool {
	return (a | b).has(l.tables) && !a.has(l.tables) && !b.has(l.tables)
}

// build makes the nodes of a plan. Each condition is tested as soon as its tables are there, unless others imply it.
func (r *Rewriter) build(g *joinGraph, p *joinPlan) rel.Node {
	if p.left == nil {
		table := g.tables[p.tables.first()].node
		if size := g.Size(table); size.Rows != p.rows {
			return rel.WithSize(table, rel.Size{Rows: p.rows, Spread: size.Spread})
		}
		return table
	}
	left := r.watched(r.build(g, p.left), g, p.left.tables)
	right := r.watched(r.build(g, p.right), g, p.right.tables)
	isAttached := g.isAttached(p.right.tables)
	var conditions rel.Conditions
	for _, l := range g.links {
		isDue := l.connects(p.left.tables, p.right.tables) || isAttached && l.tables == p.right.tables
		if isDue && l.addsTo(g.applied) {
			conditions = append(conditions, l.Condition)
		}
	}
	if isAttached {
		join := g.tables[p.right.tables.first()].attached
		return rel.Filtered(join.With(left, right, join.Conditions), conditions)
	}
	join := &rel.Join{Base: rel.Like(g.inner), Kind: columnar.Inner, Left: left, Right: right, Conditions: conditions}
	size := g.Size(left).Paired(g.Size(right), 1)
	size.Rows = min(size.Rows, p.rows)
	join.Size = &size
	return join
}
