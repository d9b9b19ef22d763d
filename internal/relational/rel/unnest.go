package rel

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// An Unnest gives each row once for each value of some sets, which go side by side.
type Unnest struct {
	Base
	Input Node
	Sets  []columnar.Set
	// Own has a column for each set, and then the ordinality, which counts the values of each row from 1.
	Own []*expr.Expr
	// KeepsEmpty says that a row without values is given once, with NULL in all of those.
	KeepsEmpty bool
	// twins, if set, has a number for each set. Those with the same number are always equally long.
	twins []int
}

// Unnest takes a new column for each set. It returns a table of those, and of the ordinality.
func (b *Builder) Unnest(n Node, sets []columnar.Set, columns []*expr.Expr) Table {
	unnest := &Unnest{Input: n, Sets: sets, Own: slices.Clone(columns)}
	unnest.Own = append(unnest.Own, b.NewColumn("ordinality", table.Of(table.Int)))
	return Table{Node: b.add(unnest), Columns: slices.Clone(unnest.Own)}
}

// OneRow is the table of a SELECT without FROM, which has no columns.
func (b *Builder) OneRow() Table { return b.Values([][]*expr.Expr{nil}) }

// IsOneRow reports whether a node is that.
func IsOneRow(n Node) bool {
	values, areValues := n.(*Values)
	return areValues && len(values.Rows) == 1 && len(values.Own) == 0
}

// Ordinality is the last of its own columns.
func (u *Unnest) Ordinality() *expr.Expr { return u.Own[len(u.Sets)] }

// Length returns the number of values of each row, if all the sets are constants.
func (u *Unnest) Length() (longest int64, isKnown bool) {
	for _, set := range u.Sets {
		length, isKnown := set.Length()
		if !isKnown {
			return 0, false
		}
		longest = max(longest, length)
	}
	return longest, true
}

func (u *Unnest) Inputs() []Node        { return []Node{u.Input} }
func (u *Unnest) Columns() []*expr.Expr { return append(u.Input.Columns(), u.Own...) }
func (u *Unnest) Defined() []*expr.Expr { return u.Own }
func (u *Unnest) Exprs() []*expr.Expr   { return slices.Concat(u.Sets...) }

func (u *Unnest) WithInputs(inputs ...Node) Node {
	return &Unnest{u.Base, inputs[0], u.Sets, u.Own, u.KeepsEmpty, u.twins}
}

func (u *Unnest) mapExprs(change exprMap) Node {
	sets := make([]columnar.Set, len(u.Sets))
	for i, set := range u.Sets {
		sets[i] = change.all(set)
	}
	return &Unnest{u.Base, u.Input, sets, u.Own, u.KeepsEmpty, u.twins}
}

func (u *Unnest) mapDefined(change exprMap) Node {
	return &Unnest{u.Base, u.Input, u.Sets, change.all(u.Own), u.KeepsEmpty, u.twins}
}

// WithTwin returns a copy with one more list, which is as long as the set at a position, and a column for its elements.
func (u *Unnest) WithTwin(position int, list, column *expr.Expr) *Unnest {
	twins := slices.Clone(u.twins)
	for len(twins) < len(u.Sets) {
		twins = append(twins, len(twins))
	}
	sets := append(slices.Clip(u.Sets), columnar.Set{list})
	own := slices.Insert(slices.Clone(u.Own), len(u.Sets), column)
	return &Unnest{u.Base, u.Input, sets, own, u.KeepsEmpty, append(twins, twins[position])}
}

// prune drops only a set that has a twin, since any other may be the longest. The operator makes only the columns that
// are read.
func (u *Unnest) prune(needed ColumnSet) Node {
	pruned := &Unnest{u.Base, u.Input, slices.Clone(u.Sets), slices.Clone(u.Own), u.KeepsEmpty, slices.Clone(u.twins)}
	for i := 0; i < len(pruned.twins); {
		twin := pruned.twins[i]
		hasTwin := slices.Contains(pruned.twins[:i], twin) || slices.Contains(pruned.twins[i+1:], twin)
		if needed.Has(pruned.Own[i]) || !hasTwin {
			i++
			continue
		}
		pruned.Sets = slices.Delete(pruned.Sets, i, i+1)
		pruned.Own = slices.Delete(pruned.Own, i, i+1)
		pruned.twins = slices.Delete(pruned.twins, i, i+1)
	}
	return pruned
}

func (u *Unnest) estimate(e *Estimator) Size {
	const usualLength, vagueness = 5, 4
	in := e.Size(u.Input)
	if length, isKnown := u.Length(); isKnown {
		return Size{in.Rows * float64(length), in.Spread}
	}
	return Size{in.Rows * usualLength, in.Spread * vagueness}
}
