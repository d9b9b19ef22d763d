package sqlgen

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A sortKey is one term of an ORDER BY.
type sortKey struct {
	value
	table.Direction
}

func (d *Dialect) sort(op columnar.Sort, r Relation) Relation {
	r = r.before(orderClause)
	r.hasTieOrder = r.Ordered
	return d.sorted(r, d.sortKeys(op.Keys, op.Directions, r.columns)).pick(op.Columns)
}

func (d *Dialect) sorted(r Relation, keys []sortKey) Relation {
	r.order, r.unsortedTail = keys, r.tail
	r.tail += d.orderBy(keys)
	r.clause = orderClause
	r.Ordered, r.sorted = true, true
	return r
}

func (d *Dialect) isTooLongToSort(v value) bool {
	return d.LongestSorted > 0 && v.bound > d.LongestSorted && (v.typ.Kind == table.Text || v.typ.Kind == table.Bytes)
}

func (d *Dialect) sortKeys(keys []*expr.Expr, directions []table.Direction, columns []value) (sortKeys []sortKey) {
	for i, key := range d.renderAll(keys, columns) {
		if keys[i].IsConstant() {
			continue // it would stand for a position
		}
		if d.isTooLongToSort(key) {
			decline("it orders a long text by its start alone")
		}
		sortKeys = append(sortKeys, sortKey{key, directions[i]})
	}
	return sortKeys
}

func (d *Dialect) orderBy(keys []sortKey) string {
	if keys == nil {
		return ""
	}
	terms := make([]string, len(keys))
	for i, key := range keys {
		terms[i] = d.sortTerm(key)
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// sortTerm says where NULLs go, since the engines do not agree on that.
func (d *Dialect) sortTerm(key sortKey) string {
	term := d.ordered(key.value).text + sortOrder(key.Descending)
	switch {
	case key.notNull:
		return term // which an index can serve
	case d.NoNullOrder:
		return fmt.Sprintf("(%v IS NULL)%s, %s", key.value, sortOrder(key.NullsFirst), term)
	case key.NullsFirst:
		return term + " NULLS FIRST"
	}
	return term + " NULLS LAST"
}

func sortOrder(descending bool) string {
	if descending {
		return " DESC"
	}
	return " ASC"
}

// unsorted makes a sorted relation a subquery, which has no order, and returns the keys that would restore that.
func (r Relation) unsorted() (_ Relation, keys []sortKey) {
	width := len(r.columns)
	keys = slices.Clone(r.order)
	r.columns = slices.Clone(r.columns)
	for _, key := range keys {
		r.columns = append(r.columns, key.value)
	}
	if r.clause == orderClause {
		r.tail = r.unsortedTail
	}
	r = r.nested()
	for i := range keys {
		keys[i].value = r.columns[width+i]
	}
	r.columns, r.Ordered = r.columns[:width], false
	return r, keys
}

// numbered adds the number of each row within a window, as the last column.
func (r Relation) numbered(window string) Relation {
	r.columns = append(slices.Clip(r.columns), computed(table.Of(table.Int), "row_number() OVER (%s)", window))
	return r
}

// Numbered returns an Ordered relation without its order, and with the place of each row as a further column.
func (d *Dialect) Numbered(r Relation) Relation {
	r, keys := r.unsorted()
	return r.numbered(d.orderBy(keys))
}

func (d *Dialect) limit(op columnar.Limit, r Relation) Relation {
	if op.Offset > math.MaxInt32/2 || op.Count > math.MaxInt32/2 && op.Count != columnar.NoLimit {
		decline("the limit is too large")
	}
	if len(op.Per) > 0 {
		return d.limitEach(op, r).pick(op.Columns)
	}
	if r.clause == limitClause {
		r = r.nested()
	}
	r.clause = limitClause
	if op.Count != columnar.NoLimit {
		r.tail += fmt.Sprint(" LIMIT ", op.Count)
	} else {
		r.tail += d.NoLimit
	}
	if op.Offset > 0 {
		r.tail += fmt.Sprint(" OFFSET ", op.Offset)
	}
	return r.pick(op.Columns)
}

// limitEach keeps some rows of each group, as DISTINCT ON does. It numbers them in the order of the sort below it:
//
//	SELECT ... FROM (SELECT ..., row_number() OVER (PARTITION BY k ORDER BY k, t) AS n ...) WHERE n <= 1 ORDER BY k, t
func (d *Dialect) limitEach(op columnar.Limit, r Relation) Relation {
	if d.Windows == nil || !r.sorted {
		decline("it does not limit each group")
	}
	if r.hasTieOrder {
		decline("it would not break ties by the order of the rows")
	}
	r, keys := r.unsorted()
	r = r.numbered(d.partitionBy(op.Per, r.columns) + d.orderBy(keys))
	r.order = keys
	r, keys = r.unsorted()
	number := r.columns[len(r.columns)-1]
	r.where = []string{fmt.Sprintf("%v BETWEEN %d AND %d", number, op.Offset+1, op.Offset+op.Count)}
	return d.sorted(r, keys)
}
