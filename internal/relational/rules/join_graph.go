package rules

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A tableSet has a bit for each table of a joinGraph.
type tableSet uint64

func (s tableSet) has(other tableSet) bool { return s&other == other }
func (s tableSet) isSingle() bool          { return bits.OnesCount64(uint64(s)) == 1 }
func (s tableSet) first() int              { return bits.TrailingZeros64(uint64(s)) }

// A joinGraph estimates the join of any set of its tables, whatever order that is made in: it is the product of their
// sizes, and of the selectivities of the conditions among them.
type joinGraph struct {
	*rel.Estimator
	joinPieces
	// owners has the table of each column.
	owners map[expr.ID]tableSet
	// factors has what each table multiplies the rows by, and needs the tables that an attached one must come after.
	factors []float64
	needs   []tableSet

	links []*joinLink
	edges []joinEdge
	// equal numbers the columns of the transitive links, and applied has those that the joins built so far make equal.
	equal   map[expr.ID]int
	applied partition

	// scalings correct the estimates, and rows has those that have been made.
	scalings []scaling
	rows     map[tableSet]float64
	chosen   *joinPlan
}

// A joinLink is a condition with the tables that it uses.
type joinLink struct {
	rel.Condition
	tables tableSet
	// sides has the tables of each side of an equality.
	sides [2]tableSet
	// A transitive link makes two columns equal, whose numbers are its ends. Other links may imply it.
	isTransitive bool
	ends         [2]int
	selectivity  float64
}

// isKey reports whether a link is an equality of one table with another.
func (l *joinLink) isKey() bool {
	return l.sides[0].isSingle() && l.sides[1].isSingle() && l.sides[0] != l.sides[1]
}

// A joinEdge is all the keys between two tables, or all the other conditions on some. Those are not independent.
type joinEdge struct {
	tables      tableSet
	links       []*joinLink
	selectivity float64
}

func newJoinGraph(e *rel.Estimator, pieces joinPieces) *joinGraph {
	g := &joinGraph{
		Estimator: e, joinPieces: pieces,
		owners: map[expr.ID]tableSet{}, equal: map[expr.ID]int{}, rows: map[tableSet]float64{},
	}
	for i, t := range g.tables {
		for _, c := range t.columns() {
			g.owners[c.ID] = 1 << i
		}
	}
	for i, t := range g.tables {
		factor, needs := max(g.Size(t.node).Rows, 1), tableSet(0)
		if t.attached != nil {
			factor = max(g.Size(t.attached).Rows, 1) / max(g.Size(t.attached.Left).Rows, 1)
			needs = g.tablesOf(t.attached.Conditions.And()) &^ (1 << i)
		}
		g.factors = append(g.factors, factor)
		g.needs = append(g.needs, needs)
	}
	for _, c := range g.conditions {
		g.addLink(c)
	}
	if len(g.tables) <= mostWithAttached {
		g.addImpliedLinks()
	}
	g.findEdges()
	g.applied = newPartition(len(g.equal))
	return g
}

func (g *joinGraph) tablesOf(e *expr.Expr) (tables tableSet) {
	for _, c := range expr.Columns(e) {
		tables |= g.owners[c.ID]
	}
	return tables
}

func (g *joinGraph) isAttached(s tableSet) bool {
	return s.isSingle() && g.tables[s.first()].attached != nil
}

func (g *joinGraph) addLink(c rel.Condition) {
	l := &joinLink{Condition: c, tables: g.tablesOf(c.Expr)}
	g.links = append(g.links, l)
	if !rel.IsEquality(c.Expr) {
		return
	}
	a, b := c.Args[0], c.Args[1]
	l.sides = [2]tableSet{g.tablesOf(a), g.tablesOf(b)}
	l.isTransitive = l.isKey() && equatesColumns(c.Expr) && !g.isAttached(l.sides[0]) && !g.isAttached(l.sides[1])
	if l.isTransitive {
		l.ends = [2]int{g.number(a), g.number(b)}
	}
}

// equatesColumns holds for a = b, if either column can stand for the other in a comparison.
func equatesColumns(e *expr.Expr) bool {
	return e.Op == "=" && e.Args[0].IsColumn() && e.Args[1].IsColumn() && e.Args[0].Type.Equal(e.Args[1].Type)
}

func (g *joinGraph) number(column *expr.Expr) int {
	if _, isNumbered := g.equal[column.ID]; !isNumbered {
		g.equal[column.ID] = len(g.equal)
	}
	return g.equal[column.ID]
}

// addImpliedLinks adds a = c for a = b AND b = c, so that a and c may be joined first.
func (g *joinGraph) addImpliedLinks() {
	classes := newPartition(len(g.equal))
	columns := make([]*expr.Expr, len(g.equal))
	isLinked := map[[2]int]bool{}
	for _, l := range g.links {
		if l.isTransitive {
			a, b := l.ends[0], l.ends[1]
			classes.unite(a, b)
			columns[a], columns[b] = l.Args[0], l.Args[1]
			isLinked[[2]int{min(a, b), max(a, b)}] = true
		}
	}
	for b := range columns {
		for a := range b {
			isApart := g.owners[columns[a].ID] != g.owners[columns[b].ID]
			if isApart && !isLinked[[2]int{a, b}] && classes.find(a) == classes.find(b) {
				implied := expr.Must(expr.Compare("=", columns[a], columns[b]))
				g.addLink(rel.Condition{Expr: implied, Origin: g.inner.Origin})
			}
		}
	}
}

// findEdges estimates the links. It sorts the edges in the order in which estimate prefers them: keys of several
// columns first, which say more than their parts, and then the least selective.
func (g *joinGraph) findEdges() {
	type kind struct {
		tables tableSet
		isKey  bool
	}
	positions := map[kind]int{}
	for _, l := range g.links {
		i, isKnown := positions[kind{l.tables, l.isKey()}]
		if !isKnown {
			i = len(g.edges)
			positions[kind{l.tables, l.isKey()}] = i
			g.edges = append(g.edges, joinEdge{tables: l.tables})
		}
		g.edges[i].links = append(g.edges[i].links, l)
		l.selectivity = g.selectivity(l)
	}
	for i, edge := range g.edges {
		g.edges[i].selectivity = g.selectivity(edge.links...)
	}
	slices.SortStableFunc(g.edges, func(a, b joinEdge) int {
		return cmp.Or(cmp.Compare(len(b.links), len(a.links)), cmp.Compare(b.selectivity, a.selectivity))
	})
}

// selectivity is that of the links of one edge.
func (g *joinGraph) selectivity(links ...*joinLink) float64 {
	var inputs []rel.Node
	for rest := links[0].tables; rest != 0; rest &= rest - 1 {
		t := g.tables[rest.first()]
		if t.attached != nil {
			t.node = t.attached // which knows how many rows it pads
		}
		inputs = append(inputs, t.node)
	}
	if !links[0].isKey() {
		var conditions rel.Conditions
		for _, l := range links {
			conditions = append(conditions, l.Condition)
		}
		return g.Selectivity(conditions.And(), inputs...)
	}
	var keys rel.JoinKeys
	for _, l := range links {
		if l.sides[0] < l.sides[1] {
			keys.Add(l.Args[0], l.Args[1], l.Op)
		} else {
			keys.Add(l.Args[1], l.Args[0], l.Op)
		}
	}
	return g.KeySelectivity(keys, inputs[0], inputs[1])
}

// estimate returns the rows of the join of some tables. It leaves out the links that earlier ones imply.
func (g *joinGraph) estimate(tables tableSet) float64 {
	if rows, isCached := g.rows[tables]; isCached {
		return rows
	}
	var logRows float64 // since the product of the sizes alone could overflow
	for rest := tables; rest != 0; rest &= rest - 1 {
		logRows += math.Log(g.factors[rest.first()])
	}
	equal := newPartition(len(g.equal))
	for _, edge := range g.edges {
		if tables.has(edge.tables) {
			logRows += math.Log(edge.selectivityAfter(equal))
		}
	}
	for _, s := range g.scalings {
		if tables.has(s.tables) {
			logRows += math.Log(s.factor)
		}
	}
	const mostRows = 1e18
	g.rows[tables] = min(max(math.Exp(logRows), 1), mostRows)
	return g.rows[tables]
}

// selectivityAfter is the edge's where some columns are equal already. It adds its own to those.
func (e joinEdge) selectivityAfter(equal partition) float64 {
	ofNew, isWhole := 1.0, true
	for _, l := range e.links {
		if l.addsTo(equal) {
			ofNew *= l.selectivity
		} else {
			isWhole = false
		}
	}
	if isWhole {
		return e.selectivity
	}
	return max(ofNew, e.selectivity)
}

// addsTo notes a link among the equal columns, and reports whether they did not imply it.
func (l *joinLink) addsTo(equal partition) bool {
	return !l.isTransitive || equal.unite(l.ends[0], l.ends[1])
}

// A partition is a union-find structure: each number leads to another of its class, and at last to the same one.
type partition []int

func newPartition(size int) partition {
	p := make(partition, size)
	for i := range p {
		p[i] = i
	}
	return p
}

func (p partition) find(i int) int {
	for p[i] != i {
		p[i] = p[p[i]]
		i = p[i]
	}
	return i
}

// unite reports whether the two were in different classes.
func (p partition) unite(a, b int) bool {
	a, b = p.find(a), p.find(b)
	p[b] = a
	return a != b
}
