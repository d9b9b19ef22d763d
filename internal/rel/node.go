// Package rel is relational plans while they are built and rewritten. Each
// column has an ID of its own, so that operators can move. Expand replaces the
// relational calls of a job's graph by operators of package columnar.
package rel

import (
	"context"
	"slices"

	"github.com/dalang/dalang/internal/columnar"
	"github.com/dalang/dalang/internal/expr"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/table"
)

type kind int

const (
	// These give only their own columns.
	scanNode  kind = iota
	inputNode      // the elements of a Go operator
	valuesNode
	refNode // one use of a Shared
	aggregateNode
	unionNode

	// These pass their input's columns on, with any of their own.
	filterNode
	computeNode
	joinNode
	sortNode
	limitNode
	replicateNode
)

// A Node is a relational operator. Until its columns are pruned, it never changes.
type Node struct {
	kind kind
	// origin is the call that made it, whose line and hints it has.
	origin *plan.Operator
	inputs []*Node
	own    []*expr.Expr
	// exprs is a condition, the keys, or what each own column is: for a union
	// or for values, a run of them for each input or row.
	exprs []*expr.Expr

	// positions says where each own column is in the source, the operator or the shared table.
	positions []int
	source    format.Table
	operator  *plan.Operator
	shared    *Shared

	rowCount      int // of values
	calls         []columnar.Call
	join          columnar.JoinKind
	directions    []table.Direction
	count, offset int64

	size *size
	// needed is the columns that pruning left it to give.
	needed []*expr.Expr
}

// A Table is a node with the columns of it that a query sees, under their names.
type Table struct {
	Node    *Node
	Columns []*expr.Expr
	// OfStructs says that the names are those of Go fields, so that order_id also finds OrderID.
	OfStructs bool
}

// Schema lists the table's columns.
func (t Table) Schema() table.Schema { return schemaOf(t.Columns) }

func schemaOf(columns []*expr.Expr) table.Schema {
	schema := make(table.Schema, len(columns))
	for i, c := range columns {
		schema[i] = table.Column{Name: c.Name, Type: c.Type}
	}
	return schema
}

// Named returns a column under another name.
func Named(column *expr.Expr, name string) *expr.Expr {
	return expr.Column(column.ID, name, column.Type)
}

// with returns a changed copy.
func (n *Node) with(change func(*Node)) *Node {
	changed := *n
	changed.size = nil
	change(&changed)
	return &changed
}

func (n *Node) over(inputs ...*Node) *Node { return n.with(func(n *Node) { n.inputs = inputs }) }

// columns lists all that the node could give.
func (n *Node) columns() (columns []*expr.Expr) {
	if n.kind >= filterNode {
		if columns = n.inputs[0].columns(); n.kind == joinNode && n.join.Pairs() {
			columns = append(columns, n.inputs[1].columns()...)
		}
	}
	return append(columns, n.own...)
}

// used lists the node's expressions.
func (n *Node) used() []*expr.Expr {
	exprs := slices.Clone(n.exprs)
	for _, c := range n.calls {
		exprs = append(exprs, c.Args...)
	}
	return exprs
}

// substituted returns the node with columns replaced in its own expressions.
func (n *Node) substituted(columns map[expr.ID]*expr.Expr) *Node {
	return n.with(func(n *Node) {
		n.exprs, n.calls = substitute(n.exprs, columns), slices.Clone(n.calls)
		for i, c := range n.calls {
			n.calls[i].Args = substitute(c.Args, columns)
		}
	})
}

func substitute(exprs []*expr.Expr, columns map[expr.ID]*expr.Expr) []*expr.Expr {
	changed := make([]*expr.Expr, len(exprs))
	for i, e := range exprs {
		changed[i] = e.Substitute(columns)
	}
	return changed
}

// pairing maps each column to the expression at its position.
func pairing(columns, exprs []*expr.Expr) map[expr.ID]*expr.Expr {
	paired := make(map[expr.ID]*expr.Expr, len(columns))
	for i, c := range columns {
		paired[c.ID] = exprs[i]
	}
	return paired
}

func (n *Node) walk(visit func(*Node)) {
	for _, input := range n.inputs {
		input.walk(visit)
	}
	visit(n)
}

// free lists the columns that the tree uses and does not make: those of an outer query.
func (n *Node) free() []*expr.Expr {
	var made, used []*expr.Expr
	n.walk(func(n *Node) { made, used = append(made, n.own...), append(used, n.used()...) })
	return slices.DeleteFunc(expr.Columns(used...), setOf(made).has)
}

type columnSet map[expr.ID]bool

func setOf(columns []*expr.Expr) columnSet {
	set := make(columnSet, len(columns))
	for _, c := range columns {
		set[c.ID] = true
	}
	return set
}

func (s columnSet) has(column *expr.Expr) bool { return s[column.ID] }

// covers reports whether e uses no other columns.
func (s columnSet) covers(e *expr.Expr) bool {
	return !e.Any(func(part *expr.Expr) bool { return part.IsColumn() && !s[part.ID] })
}

// touches reports whether e uses any of the columns.
func (s columnSet) touches(e *expr.Expr) bool {
	return e.Any(func(part *expr.Expr) bool { return part.IsColumn() && s[part.ID] })
}

func (s columnSet) pick(columns []*expr.Expr) []*expr.Expr {
	return slices.DeleteFunc(slices.Clone(columns), func(c *expr.Expr) bool { return !s[c.ID] })
}

// A Builder makes the nodes of one job.
type Builder struct {
	Context  context.Context
	Catalogs []format.Catalog
	origin   *plan.Operator
	lastID   expr.ID
	nodes    int
	facts    map[expr.ID]fact
	rejects  []rejects
	scanned  []format.Table
}

// Nodes counts the nodes made so far.
func (b *Builder) Nodes() int { return b.nodes }

func (b *Builder) add(n Node) *Node {
	b.nodes++
	n.origin = b.origin
	return &n
}

func (b *Builder) newColumn(name string, t table.Type) *expr.Expr {
	b.lastID++
	return expr.Column(b.lastID, name, t)
}

// renewed returns new columns that hold the same kind of values.
func (b *Builder) renewed(columns []*expr.Expr) []*expr.Expr {
	fresh := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		fresh[i] = b.newColumn(c.Name, c.Type)
		if f, known := b.facts[c.ID]; known {
			b.facts[fresh[i].ID] = f
		}
	}
	return fresh
}
