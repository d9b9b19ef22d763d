package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/plan"
)

// A Leaf is the part that all nodes without inputs share. Each gives some columns of something else.
type Leaf struct {
	Base
	Own []*expr.Expr
	// Positions says where each is in that source.
	Positions []int
}

func (*Leaf) Inputs() []Node          { return nil }
func (l *Leaf) Columns() []*expr.Expr { return slices.Clone(l.Own) }
func (l *Leaf) Defined() []*expr.Expr { return l.Own }
func (*Leaf) Exprs() []*expr.Expr     { return nil }

func (l *Leaf) estimate(*Estimator) Size { return *l.Size }

func (l Leaf) renamed(change exprMap) Leaf { return Leaf{l.Base, change.all(l.Own), l.Positions} }

func (l Leaf) pruned(needed ColumnSet) Leaf {
	kept := needed.indexesIn(l.Own)
	return Leaf{l.Base, at(l.Own, kept), at(l.Positions, kept)}
}

// A Scan reads a file or a table.
type Scan struct {
	Leaf
	Source format.Table
	// Conditions let the source skip rows that fail them. It need not, so a Filter above still tests them.
	Conditions []*expr.Expr
}

func (s *Scan) WithInputs(...Node) Node { return new(*s) }
func (s *Scan) mapExprs(exprMap) Node   { return s }
func (s *Scan) mapDefined(change exprMap) Node {
	leaf := s.renamed(change)
	return &Scan{leaf, s.Source, Pair(s.Own, leaf.Own).ApplyAll(s.Conditions)}
}
func (s *Scan) prune(needed ColumnSet) Node { return &Scan{s.pruned(needed), s.Source, s.Conditions} }

// Elements are the structs or the Records of a Go operator, as columns.
type Elements struct {
	Leaf
	Operator *plan.Operator
}

func (e *Elements) WithInputs(...Node) Node        { return new(*e) }
func (e *Elements) mapExprs(exprMap) Node          { return e }
func (e *Elements) mapDefined(change exprMap) Node { return &Elements{e.renamed(change), e.Operator} }
func (e *Elements) prune(needed ColumnSet) Node    { return &Elements{e.pruned(needed), e.Operator} }

// Values are rows of constants.
type Values struct {
	Leaf
	Rows [][]*expr.Expr
}

func (v *Values) WithInputs(...Node) Node        { return new(*v) }
func (v *Values) mapExprs(exprMap) Node          { return v }
func (v *Values) mapDefined(change exprMap) Node { return &Values{v.renamed(change), v.Rows} }
func (v *Values) prune(needed ColumnSet) Node    { return &Values{v.pruned(needed), v.Rows} }

// A Ref is one use of a shared table. Its positions are in the columns of that.
type Ref struct {
	Leaf
	Shared *Shared
}

func (r *Ref) WithInputs(...Node) Node        { return new(*r) }
func (r *Ref) mapExprs(exprMap) Node          { return r }
func (r *Ref) mapDefined(change exprMap) Node { return &Ref{r.renamed(change), r.Shared} }
func (r *Ref) prune(needed ColumnSet) Node    { return &Ref{r.pruned(needed), r.Shared} }
func (r *Ref) estimate(e *Estimator) Size     { return e.Size(r.Shared.Table.Node) }

// Sources lists the shared table's own columns that this use takes.
func (r *Ref) Sources() []*expr.Expr { return at(r.Shared.Table.Columns, r.Positions) }
