package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// ExpectedTurns is the guess at those of a recursion. Most go down a hierarchy, which is seldom deep.
const ExpectedTurns = 10

// A Recursion is a loop over a working table, which starts as First. Each turn gives the rows of Given, and then
// replaces the working table by Next. It ends when Given has no row. Those two read the table through State leaves.
type Recursion struct {
	Base
	Working *WorkingTable
	// Own has a column for each of Given.
	Own                []*expr.Expr
	First, Next, Given Table
	// Top, if it is not 0, says that only so many of the first rows will be read.
	Top int64
}

// A WorkingTable ties a Recursion to its States. It is known by its address.
type WorkingTable struct{ Name string }

// A State is one use of a working table, as it is in a turn.
type State struct {
	Leaf
	Working *WorkingTable
}

func (s *State) WithInputs(...Node) Node        { return new(*s) }
func (s *State) mapExprs(exprMap) Node          { return s }
func (s *State) mapDefined(change exprMap) Node { return &State{s.renamed(change), s.Working} }
func (s *State) prune(needed ColumnSet) Node    { return &State{s.pruned(needed), s.Working} }

// ReadsState reports whether a tree has a State whose Recursion is further up, so that its rows differ in each turn.
func ReadsState(tree Node) bool { return len(freeStates(tree)) > 0 }

func freeStates(n Node) (free []*WorkingTable) {
	if state, isState := n.(*State); isState {
		return []*WorkingTable{state.Working}
	}
	for _, input := range n.Inputs() {
		free = append(free, freeStates(input)...)
	}
	if recursion, isRecursion := n.(*Recursion); isRecursion {
		free = slices.DeleteFunc(free, func(w *WorkingTable) bool { return w == recursion.Working })
	}
	return free
}

// state returns a use of a working table whose first columns are like some.
func (b *Builder) state(working *WorkingTable, like []*expr.Expr, size Size) Table {
	leaf := Leaf{Base: Base{Size: &size}}
	for i, c := range like {
		leaf.Own = append(leaf.Own, b.NewColumn(c.Name, c.Type))
		leaf.Positions = append(leaf.Positions, i)
	}
	return Table{Node: b.add(&State{leaf, working}), Columns: slices.Clone(leaf.Own)}
}

// A RecursiveQuery is being bound: the union of First, and of what a step makes of the rows that were added last.
//
// For UNION ALL, the working table is just those rows. For UNION a row counts only if it is new, which is semi-naive
// evaluation. The working table then has all the rows so far, and a last column that marks the latest:
//
//	Next = Union
//	  State, marked false
//	  Join anti, marked true
//	    Distinct (the step of the marked rows)
//	    State
type RecursiveQuery struct {
	*Builder
	Working  *WorkingTable
	First    Table
	Distinct bool
}

// marked adds the column that says whether a row is one of the latest.
func (q RecursiveQuery) marked(t Table, isLatest bool) Table {
	columns := append(slices.Clone(t.Columns), expr.Constant(isLatest))
	return q.Compute(t.Node, columns, append(t.Schema().Names(), "latest"))
}

// all returns a use of every row so far, for UNION, and the column that marks the latest.
func (q RecursiveQuery) all() (_ Table, isLatest *expr.Expr) {
	width := len(q.First.Columns)
	size := q.Size(q.First.Node)
	size.Rows *= ExpectedTurns / 2
	t := q.state(q.Working, append(slices.Clone(q.First.Columns), expr.Column(0, "latest", expr.True.Type)), size)
	return Table{Node: t.Node, Columns: t.Columns[:width]}, t.Columns[width]
}

// Latest returns a use of the rows that the last turn has added.
func (q RecursiveQuery) Latest() Table {
	if !q.Distinct {
		return q.state(q.Working, q.First.Columns, q.Size(q.First.Node))
	}
	t, isLatest := q.all()
	t.Node = q.Filter(t.Node, isLatest)
	return t
}

// With returns the result of the query, given its step, whose columns have the types of First.
func (q RecursiveQuery) With(step Table) Table {
	r := &Recursion{Working: q.Working, First: q.First, Next: step, Given: q.Latest()}
	if q.Distinct {
		fresh := q.Builder.Distinct(step)
		seen, _ := q.all()
		fresh.Node = q.Join(columnar.Anti, fresh.Node, seen.Node, same(fresh.Columns, seen.Columns)...)
		earlier, _ := q.all()
		r.First = q.marked(q.Builder.Distinct(q.First), true)
		r.Next = q.Union(q.marked(earlier, false), q.marked(fresh, true))
	}
	r.Own = q.Renew(r.Given.Columns)
	return Table{Node: q.add(r), Columns: slices.Clone(r.Own)}
}

func (r *Recursion) Inputs() []Node        { return []Node{r.First.Node, r.Next.Node, r.Given.Node} }
func (r *Recursion) Columns() []*expr.Expr { return slices.Clone(r.Own) }
func (r *Recursion) Defined() []*expr.Expr { return r.Own }

func (r *Recursion) Exprs() []*expr.Expr {
	return slices.Concat(r.First.Columns, r.Next.Columns, r.Given.Columns)
}

func (r *Recursion) WithInputs(inputs ...Node) Node {
	changed := *r
	changed.First.Node, changed.Next.Node, changed.Given.Node = inputs[0], inputs[1], inputs[2]
	return &changed
}

func (r *Recursion) mapExprs(change exprMap) Node {
	changed := *r
	for _, t := range []*Table{&changed.First, &changed.Next, &changed.Given} {
		t.Columns = change.all(t.Columns)
	}
	return &changed
}

func (r *Recursion) mapDefined(change exprMap) Node {
	changed := *r
	changed.Own = change.all(r.Own)
	return &changed
}

// prune leaves the working table whole.
func (r *Recursion) prune(needed ColumnSet) Node {
	kept := needed.indexesIn(r.Own)
	pruned := *r
	pruned.Own, pruned.Given.Columns = at(r.Own, kept), at(r.Given.Columns, kept)
	return &pruned
}

func (r *Recursion) estimate(e *Estimator) Size {
	first, next := e.Size(r.First.Node), e.Size(r.Next.Node)
	return Size{first.Rows + ExpectedTurns*next.Rows, max(first.Spread, next.Spread) * ExpectedTurns}
}
