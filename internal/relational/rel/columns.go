package rel

import (
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// A Table is a node with some of its columns: usually those that a query sees, under their names.
type Table struct {
	Node    Node
	Columns []*expr.Expr
	// OfStructs says that the names are those of Go fields, so that order_id also finds OrderID.
	OfStructs bool
}

// Schema lists the table's columns.
func (t Table) Schema() table.Schema { return SchemaOf(t.Columns) }

// SchemaOf gives the names and the types of columns.
func SchemaOf(columns []*expr.Expr) table.Schema {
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

// A ColumnSet has columns by their IDs.
type ColumnSet map[expr.ID]bool

// SetOf returns the set of some columns.
func SetOf(columns []*expr.Expr) ColumnSet {
	set := make(ColumnSet, len(columns))
	set.Add(columns)
	return set
}

// Add puts columns in the set.
func (s ColumnSet) Add(columns []*expr.Expr) {
	for _, c := range columns {
		s[c.ID] = true
	}
}

// Has reports whether a column is in the set.
func (s ColumnSet) Has(column *expr.Expr) bool { return s[column.ID] }

// Covers reports whether e uses no other columns.
func (s ColumnSet) Covers(e *expr.Expr) bool {
	return !e.Any(func(part *expr.Expr) bool { return part.IsColumn() && !s.Has(part) })
}

// Touches reports whether e uses any of the columns.
func (s ColumnSet) Touches(e *expr.Expr) bool {
	return e.Any(func(part *expr.Expr) bool { return part.IsColumn() && s.Has(part) })
}

// Supplies reports whether e uses some of the columns, and no others.
func (s ColumnSet) Supplies(e *expr.Expr) bool { return s.Covers(e) && s.Touches(e) }

// Pick returns those of some columns that are in the set, in their order.
func (s ColumnSet) Pick(columns []*expr.Expr) []*expr.Expr {
	return at(columns, s.indexesIn(columns))
}

func (s ColumnSet) indexesIn(columns []*expr.Expr) (indexes []int) {
	for i, c := range columns {
		if s.Has(c) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func at[T any](items []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = items[index]
	}
	return picked
}

// A Substitution says what is to stand in place of some columns.
type Substitution map[expr.ID]*expr.Expr

// Pair substitutes for each column the expression at its position.
func Pair(columns, exprs []*expr.Expr) Substitution {
	paired := make(Substitution, len(columns))
	for i, c := range columns {
		paired[c.ID] = exprs[i]
	}
	return paired
}

// ByPosition numbers columns by their place in a list, which is how an operator knows those of its input.
func ByPosition(columns []*expr.Expr) Substitution {
	numbered := make(Substitution, len(columns))
	for i, c := range columns {
		numbered[c.ID] = expr.Column(expr.ID(i), c.Name, c.Type)
	}
	return numbered
}

// PositionsOf finds some columns in a list.
func PositionsOf(wanted, columns []*expr.Expr) []int {
	numbered := ByPosition(columns)
	positions := make([]int, len(wanted))
	for i, c := range wanted {
		positions[i] = int(numbered[c.ID].ID)
	}
	return positions
}

// Apply makes the substitution in an expression.
func (s Substitution) Apply(e *expr.Expr) *expr.Expr { return e.Substitute(s) }

// ApplyAll makes it in each of some.
func (s Substitution) ApplyAll(exprs []*expr.Expr) []*expr.Expr { return exprMap(s.Apply).all(exprs) }

// A Definition gives a column its value.
type Definition struct{ Column, Value *expr.Expr }

// Definitions are those of one node.
type Definitions []Definition

// Define pairs each column with the value at its position.
func Define(columns, values []*expr.Expr) Definitions {
	all := make(Definitions, len(columns))
	for i, c := range columns {
		all[i] = Definition{c, values[i]}
	}
	return all
}

// Columns lists what is defined.
func (all Definitions) Columns() []*expr.Expr {
	columns := make([]*expr.Expr, len(all))
	for i, d := range all {
		columns[i] = d.Column
	}
	return columns
}

// Values lists what those are.
func (all Definitions) Values() []*expr.Expr {
	values := make([]*expr.Expr, len(all))
	for i, d := range all {
		values[i] = d.Value
	}
	return values
}

// Substitution replaces each column by its value.
func (all Definitions) Substitution() Substitution { return Pair(all.Columns(), all.Values()) }
