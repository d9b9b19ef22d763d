// Package rel is the relational algebra into which SQL and the table API are bound. Start at Node.
//
// A plan is a tree of nodes, with a type and a file for each operator. A column is not known by its position or its
// name, but by an ID that is unique in the job. So an operator can move in the tree without renumbering anything.
//
// A Builder makes the trees, and turns subqueries into joins on the way. An Estimator guesses their sizes. Package
// rules rewrites them, and package expand turns them into operators that engines can run.
package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/plan"
)

// A Node is a relational operator. Once in a tree it never changes: a rewrite makes new nodes,
// and shares those that it leaves alone.
//
// To add an operator, write a type with these methods, and a case for it in package expand. The compiler and the
// linter name what is missing.
//
//sumtype:decl
type Node interface {
	base() *Base

	// Inputs are the nodes that it reads, in order.
	Inputs() []Node
	// WithInputs returns a copy over as many other inputs. It keeps the Base, and so any known Size.
	WithInputs(inputs ...Node) Node

	// Columns lists all that it can give, in a slice that is the caller's. A reader takes those that it needs.
	Columns() []*expr.Expr
	// Defined lists those of them that it makes itself.
	Defined() []*expr.Expr
	// Exprs lists what it computes from the columns of its inputs.
	Exprs() []*expr.Expr

	// mapExprs returns a copy with each of its Exprs changed, and mapDefined one with each of its Defined columns.
	mapExprs(change exprMap) Node
	mapDefined(change exprMap) Node
	// prune returns a copy that defines no column in vain.
	prune(needed ColumnSet) Node
	// estimate guesses its number of rows from those of its inputs.
	estimate(e *Estimator) Size
}

type exprMap func(*expr.Expr) *expr.Expr

func (change exprMap) all(exprs []*expr.Expr) []*expr.Expr {
	changed := make([]*expr.Expr, len(exprs))
	for i, e := range exprs {
		changed[i] = change(e)
	}
	return changed
}

// Base is what every node has.
type Base struct {
	// Origin is the call of the API that the node comes from, whose line and hints it has.
	Origin *plan.Operator
	// Size, if set, is known from a source or a hint, and is not estimated.
	Size *Size
	// Checkpoint, if not 0, is the number under which a rule wants to know the rows that the node really gives.
	Checkpoint int
}

func (b *Base) base() *Base { return b }

// OriginOf returns the call that a node comes from.
func OriginOf(n Node) *plan.Operator { return n.base().Origin }

// Like returns the Base for a new node that does a part of n's work.
func Like(n Node) Base { return Base{Origin: OriginOf(n)} }

// WithSize returns a copy of a node whose size is known.
func WithSize(n Node, size Size) Node {
	sized := n.WithInputs(n.Inputs()...)
	sized.base().Size = &size
	return sized
}

// CheckpointOf returns that of a node, or 0.
func CheckpointOf(n Node) int { return n.base().Checkpoint }

// WithCheckpoint returns a copy of a node that has one.
func WithCheckpoint(n Node, number int) Node {
	watched := n.WithInputs(n.Inputs()...)
	watched.base().Checkpoint = number
	return watched
}

// HasHints reports whether the user has said something about a call. Rewrites then leave it an operator of its own.
func HasHints(call *plan.Operator) bool {
	h := call.Hints
	return h.Name != "" || h.Platforms != nil || h.Rows != nil || h.Cost > 0
}

// MapExprs returns a copy of a node with each of its Exprs changed.
func MapExprs(n Node, change func(*expr.Expr) *expr.Expr) Node { return n.mapExprs(change) }

// Substitute returns a copy of a node in whose own expressions some columns are replaced.
func Substitute(n Node, columns Substitution) Node { return n.mapExprs(columns.Apply) }

// MapInputs returns the node over its changed inputs, or n itself if none has changed.
func MapInputs(n Node, change func(Node) Node) Node {
	inputs := n.Inputs()
	changed := make([]Node, len(inputs))
	for i, input := range inputs {
		changed[i] = change(input)
	}
	if slices.Equal(changed, inputs) {
		return n
	}
	return n.WithInputs(changed...)
}

// Walk visits each node of a tree after its inputs. It does not enter shared tables.
func Walk(n Node, visit func(Node)) {
	for _, input := range n.Inputs() {
		Walk(input, visit)
	}
	visit(n)
}

// outerColumns lists the columns that a tree uses and does not make: those of an outer query.
func outerColumns(tree Node) []*expr.Expr {
	var made, used []*expr.Expr
	Walk(tree, func(n Node) {
		made = append(made, n.Defined()...)
		used = append(used, n.Exprs()...)
	})
	return slices.DeleteFunc(expr.Columns(used...), SetOf(made).Has)
}
