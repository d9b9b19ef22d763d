package rules

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// ComputeCommonOnce computes a part that several expressions of a node share only once, below that node.
// This is common subexpression elimination.
//
//	Aggregate sum(p * (1 - d)), sum(p * (1 - d) * t)     =>     Aggregate sum(c), sum(c * t)
//	                                                              Compute c = p * (1 - d)
//
// A part must be computed for every row in at least one place. The operands of CASE, coalesce, AND and OR are not, nor
// are a filter's conditions after the first, and they may fail for the other rows. Only a filter is sure to keep
// that one place: a column or an aggregate that nobody reads is dropped later. So there, a conditional that can fail
// shares none of its parts.
var computeCommonOnce = newRule("ComputeCommonOnce", func(r *Rewriter, n rel.Node) rel.Node {
	_, isCompute := n.(*rel.Compute)
	_, isAggregate := n.(*rel.Aggregate)
	_, isFilter := n.(*rel.Filter)
	// A database may have an index that fits a condition as it is written.
	if !isCompute && !isAggregate && (!isFilter || databaseOf(n) != "") {
		return nil
	}
	c := commonParts{Rewriter: r, isFilter: isFilter, columns: map[int]*expr.Expr{}}
	for i, e := range n.Exprs() {
		if isFilter && i > 0 {
			c.conditional = append(c.conditional, e)
		} else {
			c.count(e)
		}
	}
	for _, e := range c.conditional {
		c.countAgain(e)
	}
	rewritten := rel.MapExprs(n, func(e *expr.Expr) *expr.Expr { return e.Replace(c.replacement) })
	if len(c.definitions) == 0 {
		return nil
	}
	return rewritten.WithInputs(&rel.Compute{Base: rel.Like(n), Input: n.Inputs()[0], Definitions: c.definitions})
})

type commonParts struct {
	*Rewriter
	isFilter bool
	// parts numbers those that have been met. uses and columns go by that number.
	parts       expr.Index
	uses        []int
	columns     map[int]*expr.Expr
	definitions rel.Definitions
	// conditional has the expressions that are computed only for some rows.
	conditional []*expr.Expr
}

// isWorthSharing leaves out a single operation, which costs about as much as another operator would.
func isWorthSharing(e *expr.Expr) bool { return e.Depth() > 1 || e.CallsExternal() }

func isConditional(e *expr.Expr) bool {
	return e.Op == expr.OpCase || e.Op == expr.OpCoalesce || e.Op == expr.OpAnd || e.Op == expr.OpOr
}

// isClosed holds for a conditional that shares none of its parts.
func (c *commonParts) isClosed(e *expr.Expr) bool {
	return !c.isFilter && isConditional(e) && e.CanFail()
}

// count does not look into a part that it has met before, so only the largest common parts count twice.
func (c *commonParts) count(e *expr.Expr) {
	if !isWorthSharing(e) {
		return
	}
	if found := c.parts.Find(e); len(found) > 0 && !e.IsVolatile() {
		c.uses[found[0]]++
		return
	}
	c.parts.Add(e)
	c.uses = append(c.uses, 1)
	if c.isClosed(e) {
		return
	}
	if isConditional(e) {
		c.conditional = append(c.conditional, e.Args...)
		return
	}
	for _, arg := range e.Args {
		c.count(arg)
	}
}

// countAgain counts only the parts that have been met.
func (c *commonParts) countAgain(e *expr.Expr) {
	if !isWorthSharing(e) {
		return
	}
	if found := c.parts.Find(e); len(found) > 0 && !e.IsVolatile() {
		c.uses[found[0]]++
		return
	}
	for _, arg := range e.Args {
		c.countAgain(arg)
	}
}

// replacement returns the column of a common part, or nil to look into e.
func (c *commonParts) replacement(e *expr.Expr) *expr.Expr {
	if found := c.parts.Find(e); len(found) > 0 && c.uses[found[0]] > 1 {
		return c.columnOf(found[0], e)
	}
	if c.isClosed(e) {
		return e
	}
	return nil
}

func (c *commonParts) columnOf(number int, part *expr.Expr) *expr.Expr {
	if c.columns[number] == nil {
		c.columns[number] = c.NewColumn(part.String(), part.Type)
		c.definitions = append(c.definitions, rel.Definition{Column: c.columns[number], Value: part})
	}
	return c.columns[number]
}
