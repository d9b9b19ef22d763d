package rel

import (
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A Window adds columns that are computed from the other rows of each row's partition.
type Window struct {
	Base
	Input Node
	Over
	Results []WindowResult
	// Top, if it is not 0, says that no row will be read whose rank is above it. TopIsDense says which rank.
	Top        int
	TopIsDense bool
}

// Over says how rows are divided into partitions, and ordered in those.
type Over struct {
	Partition, Order []*expr.Expr
	Directions       []table.Direction
}

// Equal reports whether two arrange the rows in the same way.
func (o Over) Equal(other Over) bool {
	return slices.EqualFunc(o.Partition, other.Partition, (*expr.Expr).Equal) &&
		slices.EqualFunc(o.Order, other.Order, (*expr.Expr).Equal) && slices.Equal(o.Directions, other.Directions)
}

// A WindowResult is the column that a call gives.
type WindowResult struct {
	Column *expr.Expr
	Call   columnar.WindowCall
}

// Window adds a column for a call. If a window on top of n arranges the rows in the same way, it computes that too.
func (b *Builder) Window(n Node, over Over, call columnar.WindowCall) (Node, *expr.Expr) {
	name := call.Function + "()"
	if len(call.Args) > 0 {
		name = fmt.Sprintf("%s(%v)", call.Function, call.Args[0])
	}
	column := b.NewColumn(name, call.Type)
	over.Partition, over.Order = exprMap(expr.EqualityKey).all(over.Partition), exprMap(expr.OrderKey).all(over.Order)
	added := b.add(&Window{Input: n, Over: over, Results: []WindowResult{{column, call}}}).(*Window)
	if merged := mergeWindow(n, added); merged != nil {
		return merged, column
	}
	return added, column
}

// mergeWindow returns nil if none of the windows on top of n can take over the results of another.
func mergeWindow(n Node, added *Window) Node {
	w, isWindow := n.(*Window)
	if !isWindow || w.Origin != added.Origin || slices.ContainsFunc(added.Exprs(), SetOf(w.Defined()).Touches) {
		return nil
	}
	if w.Equal(added.Over) {
		return &Window{Base: Like(w), Input: w.Input, Over: w.Over, Results: slices.Concat(w.Results, added.Results)}
	}
	if below := mergeWindow(w.Input, added); below != nil {
		return w.WithInputs(below)
	}
	return nil
}

func (w *Window) Inputs() []Node        { return []Node{w.Input} }
func (w *Window) Columns() []*expr.Expr { return append(w.Input.Columns(), w.Defined()...) }

func (w *Window) WithInputs(inputs ...Node) Node {
	changed := *w
	changed.Input = inputs[0]
	return &changed
}

func (w *Window) Defined() (columns []*expr.Expr) {
	for _, r := range w.Results {
		columns = append(columns, r.Column)
	}
	return columns
}

func (w *Window) Exprs() []*expr.Expr {
	exprs := slices.Concat(w.Partition, w.Order)
	for _, r := range w.Results {
		exprs = append(exprs, r.Call.Exprs()...)
	}
	return exprs
}

func (w *Window) mapExprs(change exprMap) Node {
	changed := w.mapResults(func(r WindowResult) WindowResult { return WindowResult{r.Column, r.Call.Map(change)} })
	changed.Over = Over{change.all(w.Partition), change.all(w.Order), w.Directions}
	return changed
}

func (w *Window) mapDefined(change exprMap) Node {
	return w.mapResults(func(r WindowResult) WindowResult { return WindowResult{change(r.Column), r.Call} })
}

func (w *Window) mapResults(change func(WindowResult) WindowResult) *Window {
	changed := *w
	changed.Results = nil
	for _, r := range w.Results {
		changed.Results = append(changed.Results, change(r))
	}
	return &changed
}

// prune leaves a window of which nothing is needed without keys too, so that it only passes the rows on.
func (w *Window) prune(needed ColumnSet) Node {
	pruned := *w
	pruned.Results = at(w.Results, needed.indexesIn(w.Defined()))
	if len(pruned.Results) == 0 {
		pruned.Over = Over{}
	}
	return &pruned
}

func (w *Window) estimate(e *Estimator) Size { return e.Size(w.Input) }
