package sqlgen

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
)

// A value is a SQL expression.
type value struct {
	text string
	typ  table.Type
	// bound is at least the size of any finite number that it gives, or the length of any text.
	bound float64
	// growth, if over 1, is how many times as long a text can be as the columns that it was made of.
	growth float64
	// simple says that it costs nothing to repeat, and is NULL where an outer join has no row.
	simple bool
	// The rest is as in a Column.
	seekable, notNull bool
	loose             *Loose
}

// boundOf is the bound of a value of which only the type is known.
func boundOf(t table.Type) float64 {
	switch {
	case t.Kind == table.Int:
		least, most := t.IntRange()
		return max(-float64(least), float64(most))
	case t.Kind == table.Numeric:
		return math.Pow10(t.Precision - t.Scale)
	case t.Bits > 0:
		return math.MaxFloat32
	}
	return math.MaxFloat64
}

func computed(t table.Type, format string, args ...any) value {
	return value{text: fmt.Sprintf(format, args...), typ: t, bound: boundOf(t)}
}

func (v value) String() string { return v.text }

func (v value) within(bound float64) value {
	v.bound = min(v.bound, bound)
	return v
}

// A clause is the latest of a SELECT that has been written.
type clause int

const (
	whereClause clause = iota
	groupClause
	orderClause
	limitClause
)

// A Relation is a SELECT that operators are added to. It never changes. As many
// as can be share one SELECT, since an engine orders only the joins within one.
type Relation struct {
	columns []value
	from    string
	where   []string
	tail    string
	clause  clause
	// sorted says that the order comes from an ORDER BY of this very SELECT.
	sorted bool
	// order has its keys, and unsortedTail is the tail before it.
	order        []sortKey
	unsortedTail string
	// hasTieOrder says that the rows had an order before, which the kernels keep among those that tie.
	hasTieOrder bool
	// isLeft says for each column which side it is from, if the last operator was an inner join.
	isLeft []bool
	// isCross says that this had no condition.
	isCross bool
	// Depth counts the operators on the longest path down.
	Depth int
	// Ordered says that the order of its rows matters.
	Ordered bool
}

var lastName atomic.Uint64

// NewName returns a name that no other table or alias has.
func NewName() string { return fmt.Sprint("t", lastName.Add(1)) }

// ColumnName is that of a column in any SELECT or table.
func ColumnName(position int) string { return fmt.Sprint("c", position) }

// ColumnNames lists those of so many columns.
func ColumnNames(n int) string {
	names := make([]string, max(n, 1))
	for i := range names {
		names[i] = ColumnName(i)
	}
	return strings.Join(names, ", ")
}

// StoredIn reads what is in a table that was made of r's Select.
func (r Relation) StoredIn(source string) Relation {
	alias := NewName()
	stored := Relation{from: source + " AS " + alias, Ordered: r.Ordered}
	for i, c := range r.columns {
		column := value{text: alias + "." + ColumnName(i), typ: c.typ, bound: c.bound, growth: c.growth, simple: true}
		stored.columns = append(stored.columns, column)
	}
	return stored
}

// nested makes r the subquery of a new SELECT, which can take any clause.
func (r Relation) nested() Relation {
	outer := r.StoredIn("(" + r.Select() + ")")
	outer.Depth = r.Depth
	return outer
}

// before returns r in a form to which a clause can be added, with columns that are simple. SQL applies its clauses
// in a fixed order, so one that comes too early for this SELECT, such as a WHERE after a LIMIT, needs another.
func (r Relation) before(next clause) Relation {
	isTooLate := r.clause > whereClause && r.clause >= next
	isComputed := func(c value) bool { return !c.simple }
	if isTooLate || slices.ContainsFunc(r.columns, isComputed) {
		return r.nested()
	}
	return r
}

// Select returns the text. Without columns it has one that means nothing.
func (r Relation) Select() string {
	items := []string{"true AS " + ColumnName(0)}
	for i, c := range r.columns {
		items = append(items[:i], c.text+" AS "+ColumnName(i))
	}
	text := "SELECT " + strings.Join(items, ", ") + " FROM " + r.from
	if len(r.where) > 0 {
		text += " WHERE " + strings.Join(r.where, " AND ")
	}
	return text + r.tail
}

// ConditionOf returns the WHERE of a relation that only filters its source.
func ConditionOf(r Relation) string { return cmp.Or(strings.Join(r.where, " AND "), "true") }

// Widened returns r with the types that a Dialect's WideType names.
func (r Relation) Widened(d *Dialect) Relation {
	if r.clause == groupClause {
		r = r.nested()
	}
	r.columns = slices.Clone(r.columns)
	for i, c := range r.columns {
		r.columns[i] = computed(c.typ, "CAST(%v AS %s)", c, d.WideType(c.typ))
	}
	return r
}

// Schema lists the types of the columns.
func (r Relation) Schema() (schema table.Schema) {
	for i, c := range r.columns {
		schema = append(schema, table.Column{Name: ColumnName(i), Type: c.typ})
	}
	return schema
}

func (r Relation) pick(positions []int) Relation {
	all := r.columns
	r.columns = nil
	for _, position := range positions {
		r.columns = append(r.columns, all[position])
	}
	return r
}

// A refusal is why the engine cannot take an operator. It travels as a panic, which never leaves this package.
type refusal struct{ error }

func decline(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func catch(err *error) {
	switch value := recover().(type) {
	case nil:
	case refusal:
		*err = value.error
	default:
		panic(value)
	}
}

func magnitude(constant any) (float64, bool) {
	switch n := constant.(type) {
	case int64:
		return math.Abs(float64(n)), true
	case float64:
		return min(math.Abs(n), math.MaxFloat64), !math.IsNaN(n)
	case table.Decimal:
		return math.Abs(n.Float64()), true
	}
	return 0, false
}

func (v value) between(bounds format.Bounds) value {
	least, hasLeast := magnitude(bounds.Least)
	most, hasMost := magnitude(bounds.Most)
	if hasLeast && hasMost {
		return v.within(max(least, most))
	}
	return v
}
