package rel

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/columnar"
	"github.com/dalang/dalang/internal/expr"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/table"
)

// leaf gives a node all the columns of a schema.
func (b *Builder) leaf(n Node, schema table.Schema, e plan.Estimate, bounds []format.Bounds) Table {
	n.size = sizeOf(e)
	for i, c := range schema {
		n.own, n.positions = append(n.own, b.newColumn(c.Name, c.Type)), append(n.positions, i)
		f := fact{distinct: n.size.rows, rows: n.size.rows}
		if bounds != nil {
			f.bound(bounds[i], c.Type)
		}
		if _, isRemote := n.source.(format.Remote); isRemote {
			// To fetch a whole table for nothing costs more than to send a few rows in for nothing.
			f.atLeast = cmp.Or(f.atLeast, min(math.Sqrt(f.rows*usualGroup), f.rows))
		}
		b.facts[n.own[i].ID] = f
	}
	return Table{Node: b.add(n), Columns: n.own}
}

// Scan reads a source. The rows that it rejects become another output of the job.
func (b *Builder) Scan(source format.Table) Table {
	t := b.leaf(Node{kind: scanNode, source: source}, source.Schema(), source.Profile().Rows(nil), source.Bounds())
	b.scanned = append(b.scanned, source)
	rejecter, mayReject := source.(format.Rejecter)
	if !mayReject || rejecter.Rejects() == nil {
		return t
	}
	all, width := b.Share(t), len(t.Columns)-len(format.RejectColumns)
	all.whole, b.facts[t.Columns[width].ID] = true, fact{mostlyNull: true}
	good, bad := b.Use(all), b.Use(all)
	good.Node, good.Columns = b.Filter(good.Node, expr.IsNull(good.Columns[width])), good.Columns[:width]
	bad.Node, bad.Columns = b.Filter(bad.Node, expr.Not(expr.IsNull(bad.Columns[width]))), bad.Columns[width:]
	b.rejects = append(b.rejects, rejects{bad, rejecter.Rejects(), b.origin})
	return good
}

// withDoubts adds the warnings of the sources to an error about text, since one may say why a column is that.
func (b *Builder) withDoubts(err error) error {
	if !strings.Contains(err.Error(), table.Text.String()) {
		return err
	}
	for _, source := range b.scanned {
		if remarker, remarks := source.(format.Remarker); remarks {
			_, warnings := remarker.Remarks()
			for _, warning := range warnings {
				err = fmt.Errorf("%w\nnote: %s", err, warning)
			}
		}
	}
	return err
}

type rejects struct {
	rows   Table
	sink   format.Sink
	origin *plan.Operator
}

// Values has the given rows of constants, whose types agree.
func (b *Builder) Values(rows [][]*expr.Expr) Table {
	var schema table.Schema
	for i, e := range rows[0] {
		schema = append(schema, table.Column{Name: fmt.Sprint("column", i+1), Type: e.Type})
	}
	return b.leaf(Node{kind: valuesNode, exprs: slices.Concat(rows...), rowCount: len(rows)}, schema, plan.Exactly(float64(len(rows))), nil)
}

// Filter keeps the rows for which all the conditions are true.
func (b *Builder) Filter(n *Node, conditions ...*expr.Expr) *Node {
	condition := expr.And(conditions...)
	if condition.IsTrue() {
		return n
	}
	return b.add(Node{kind: filterNode, inputs: []*Node{n}, exprs: []*expr.Expr{condition}})
}

// Compute returns a table with a column for each expression. One that is a column already stays that column.
func (b *Builder) Compute(n *Node, exprs []*expr.Expr, names []string) Table {
	computed, present := Node{kind: computeNode, inputs: []*Node{n}}, setOf(n.columns())
	t := Table{Node: n}
	for i, e := range exprs {
		if !e.IsColumn() || !present.has(e) {
			if e.Untyped {
				e = expr.Constant(e.Value)
			}
			computed.exprs, e = append(computed.exprs, e), b.newColumn(names[i], e.Type)
			computed.own = append(computed.own, e)
		}
		t.Columns = append(t.Columns, Named(e, names[i]))
	}
	if computed.own != nil {
		t.Node = b.add(computed)
	}
	return t
}

// Join matches rows for which the conditions are true.
func (b *Builder) Join(kind columnar.JoinKind, left, right *Node, conditions ...*expr.Expr) *Node {
	n := Node{kind: joinNode, join: kind, inputs: []*Node{left, right}, exprs: []*expr.Expr{expr.And(conditions...)}}
	if kind == columnar.Mark {
		n.own = []*expr.Expr{b.newColumn("matched", table.Of(table.Bool))}
	}
	return b.add(n)
}

// same gives the conditions that two lists of columns are equal, where NULL equals NULL.
func same(left, right []*expr.Expr) (conditions []*expr.Expr) {
	for i := range left {
		conditions = append(conditions, expr.Must(expr.Compare(expr.OpSame, left[i], right[i])))
	}
	return conditions
}

// Sort orders the rows.
func (b *Builder) Sort(n *Node, keys []*expr.Expr, directions []table.Direction) *Node {
	if len(keys) == 0 {
		return n
	}
	return b.add(Node{kind: sortNode, inputs: []*Node{n}, exprs: keys, directions: directions})
}

// Limit skips some rows and keeps the next. With per, it does so for each run of equal values, by which n is sorted.
func (b *Builder) Limit(n *Node, count, offset int64, per ...*expr.Expr) *Node {
	return b.add(Node{kind: limitNode, inputs: []*Node{n}, count: min(count, columnar.NoLimit), offset: min(offset, columnar.NoLimit), exprs: per})
}

// Union puts tables together, whose columns have the same types.
func (b *Builder) Union(tables ...Table) Table {
	n := Node{kind: unionNode}
	for _, c := range tables[0].Columns {
		n.own = append(n.own, b.newColumn(c.Name, c.Type))
	}
	for _, t := range tables {
		n.inputs, n.exprs = append(n.inputs, t.Node), append(n.exprs, t.Columns...)
	}
	return Table{Node: b.add(n), Columns: n.own, OfStructs: tables[0].OfStructs}
}

// Distinct keeps one of each row.
func (b *Builder) Distinct(t Table) Table {
	t.Node, _, _ = b.Aggregate(t.Node, expr.Columns(t.Columns...), nil)
	return t
}

// Overlap is INTERSECT, or else EXCEPT. It counts each row on both sides.
func (b *Builder) Overlap(left, right Table, intersect, all bool) Table {
	width, sides := len(left.Columns), []Table{left, right}
	for i, t := range sides {
		tags := []*expr.Expr{expr.Constant(int64(1 - i)), expr.Constant(int64(i))}
		sides[i] = b.Compute(t.Node, slices.Concat(t.Columns, tags), append(t.Schema().Names(), "left", "right"))
	}
	both := b.Union(sides...)
	var calls []Call
	for _, tag := range both.Columns[width:] {
		calls = append(calls, Call{Call: columnar.Call{Function: columnar.Sum, Args: []*expr.Expr{tag}, Type: tag.Type}})
	}
	n, keys, counts := b.Aggregate(both.Node, both.Columns[:width], calls)
	if !all {
		counts = []*expr.Expr{expr.Must(expr.Call("sign", counts[0])), expr.Must(expr.Call("sign", counts[1]))}
	}
	copies := expr.Must(expr.Call(map[bool]string{true: "least", false: "-"}[intersect], counts...))
	if n = b.Filter(n, expr.Must(expr.Compare(">", copies, expr.Constant(int64(0))))); all {
		counted := b.Compute(n, []*expr.Expr{copies}, []string{"copies"})
		n = b.add(Node{kind: replicateNode, inputs: []*Node{counted.Node}, exprs: counted.Columns})
	}
	return Table{Node: n, Columns: keys}
}

// A Call is an aggregate function, perhaps of the distinct values of its first argument.
type Call struct {
	columnar.Call
	Distinct bool
}

// CountRows is count(*).
var CountRows = Call{Call: columnar.Call{Function: columnar.Count, Type: table.Of(table.Int)}}

// Aggregate groups rows, and returns the columns of the keys, which differ, and of the calls.
// A key that is a column of n stays that column.
func (b *Builder) Aggregate(n *Node, keys []*expr.Expr, calls []Call) (_ *Node, keyColumns, results []*expr.Expr) {
	present := setOf(n.columns())
	for _, key := range keys {
		if !key.IsColumn() || !present.has(key) {
			key = b.newColumn(key.String(), key.Type)
		}
		keyColumns = append(keyColumns, key)
	}
	// The calls of each distinct argument are an aggregate of their own, and all are joined by their keys.
	var parts [][]int
	for i, c := range calls {
		results = append(results, b.newColumn(describeCall(c.Call), c.Type))
		part := slices.IndexFunc(parts, func(part []int) bool {
			other := calls[part[0]]
			return other.Distinct == c.Distinct && (!c.Distinct || other.Args[0].Equal(c.Args[0]))
		})
		if part < 0 {
			part, parts = len(parts), append(parts, nil)
		}
		parts[part] = append(parts[part], i)
	}
	if len(parts) <= 1 {
		return b.aggregate(n, keys, calls, slices.Concat(keyColumns, results)), keyColumns, results
	}
	shared := b.Share(Table{Node: n, Columns: n.columns()})
	var joined *Node
	for _, part := range parts {
		in, own := b.Use(shared), slices.Clone(keyColumns)
		if joined != nil {
			own = b.renewed(own)
		}
		var some []Call
		renamed := pairing(shared.table.Columns, in.Columns)
		for _, i := range part {
			c := calls[i]
			c.Args = substitute(c.Args, renamed)
			some, own = append(some, c), append(own, results[i])
		}
		if next := b.aggregate(in.Node, substitute(keys, renamed), some, own); joined == nil {
			joined = next
		} else {
			joined = b.Join(columnar.Inner, joined, next, same(keyColumns, own)...)
		}
	}
	return joined, keyColumns, results
}

// aggregate takes calls that are all plain, or all of one distinct argument.
func (b *Builder) aggregate(n *Node, keys []*expr.Expr, calls []Call, own []*expr.Expr) *Node {
	grouped := Node{kind: aggregateNode, inputs: []*Node{n}, exprs: keys, own: own}
	for _, c := range calls {
		grouped.calls = append(grouped.calls, c.Call)
	}
	if len(calls) > 0 && calls[0].Distinct {
		arg := calls[0].Args[0]
		distinct := append(b.renewed(own[:len(keys)]), b.newColumn(arg.String(), arg.Type))
		grouped.inputs[0] = b.add(Node{kind: aggregateNode, inputs: []*Node{n}, exprs: append(slices.Clip(keys), arg), own: distinct})
		grouped.exprs = distinct[:len(keys)]
		for i, c := range grouped.calls {
			grouped.calls[i].Args = slices.Clone(c.Args)
			for j := range c.Args {
				if c.Args[j].Equal(arg) {
					grouped.calls[i].Args[j] = distinct[len(keys)]
				}
			}
		}
	}
	return b.add(grouped)
}

func describeCall(c columnar.Call) string {
	if len(c.Args) == 0 {
		return c.Function + "(*)"
	}
	return fmt.Sprintf("%s(%v)", c.Function, c.Args[0])
}

// As gives a table a column for each field, found by name and converted without loss.
func (b *Builder) As(t Table, fields table.Fields) (Table, error) {
	exprs, names := make([]*expr.Expr, len(fields)), t.Schema().Names()
	for i, f := range fields {
		position, err := table.FindField(f.Name, names)
		if err == nil {
			exprs[i], err = expr.Convert(t.Columns[position], f.Accept(t.Columns[position].Type), names[position])
		}
		if err != nil {
			return t, fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	t = b.Compute(t.Node, exprs, fields.Schema().Names())
	t.OfStructs = true
	return t, nil
}
