package rel

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Builder makes the nodes of one job.
type Builder struct {
	Context  context.Context
	Job      *step.Job
	Catalogs []format.Catalog
	// Functions has those that queries may call.
	Functions *expr.Registry
	// Zone is the session's time zone, or nil for UTC.
	Zone *time.Location
	// Origin is the call that is being bound.
	Origin *plan.Operator
	*Estimator

	// Scanned lists the sources that have been opened, and Rejects the rows that they cannot read.
	Scanned []format.Table
	Rejects []Rejects

	lastID  expr.ID
	nodes   int
	foreign foreignCheck
	err     error
	// shared lists all that Share has made.
	shared []*Shared
	// guarded has the shared tables whose gates may yet prove needless. See guard_shared.go.
	guarded map[*Shared]*guardedTable
	// keepsGuards says that none may lose them any more.
	keepsGuards bool
	tags        map[expr.ID]any
	lookups     map[Node]Lookup
}

// Rejects are the bad rows of a source, which become another output of the job.
type Rejects struct {
	Rows   Table
	Sink   format.Sink
	Origin *plan.Operator
}

// NewBuilder returns a Builder whose queries may name the tables of some catalogs.
func NewBuilder(ctx context.Context, job *step.Job, catalogs []format.Catalog) *Builder {
	return &Builder{Context: ctx, Job: job, Catalogs: catalogs, Functions: expr.Builtins(), Estimator: newEstimator()}
}

// Nodes counts the nodes made so far, by which a binder refuses a query that grows too large.
func (b *Builder) Nodes() int { return b.nodes }

// Err says why a node that was made cannot be computed, or is nil.
func (b *Builder) Err() error { return cmp.Or(b.foreign.err, b.err) }

// add completes a new node.
func (b *Builder) add(n Node) Node {
	b.nodes++
	n.base().Origin = b.Origin
	return b.foreign.check(n)
}

// NewColumn returns one with an ID of its own.
func (b *Builder) NewColumn(name string, t table.Type) *expr.Expr {
	b.lastID++
	return expr.Column(b.lastID, name, t)
}

// renew returns a new column that holds the same kind of values.
func (b *Builder) renew(column *expr.Expr) *expr.Expr {
	fresh := b.NewColumn(column.Name, column.Type)
	if source := b.sources[column.ID]; source != nil {
		b.sources[fresh.ID] = source
	}
	if tag := b.tags[column.ID]; tag != nil {
		b.Tag(fresh, tag)
	}
	return fresh
}

// Tag attaches a value to a column, and to all the copies that are made of it from now on.
func (b *Builder) Tag(column *expr.Expr, tag any) {
	if b.tags == nil {
		b.tags = map[expr.ID]any{}
	}
	b.tags[column.ID] = tag
}

// TagOf returns that of a column, or nil.
func (b *Builder) TagOf(column *expr.Expr) any { return b.tags[column.ID] }

// Renew returns a new column like each of some.
func (b *Builder) Renew(columns []*expr.Expr) []*expr.Expr { return exprMap(b.renew).all(columns) }

// IsRemote reports whether an expression is just a column of a database's table.
func (b *Builder) IsRemote(e *expr.Expr) bool {
	return e.IsColumn() && b.sources[e.ID] != nil && b.sources[e.ID].isRemote
}

// leaf makes a column for each of a schema. bounds may be nil.
func (b *Builder) leaf(schema table.Schema, rows plan.Estimate, bounds []format.Bounds) Leaf {
	leaf := Leaf{Base: Base{Size: new(SizeOf(rows))}}
	if bounds == nil {
		bounds = make([]format.Bounds, len(schema))
	}
	for i, c := range schema {
		column := b.NewColumn(c.Name, c.Type)
		b.sources[column.ID] = &sourceColumn{bounds: bounds[i], position: i, kind: c.Type.Kind, rows: leaf.Size.Rows}
		leaf.Own = append(leaf.Own, column)
		leaf.Positions = append(leaf.Positions, i)
	}
	return leaf
}

// Scan reads a source.
func (b *Builder) Scan(source format.Table) Table {
	b.Scanned = append(b.Scanned, source)
	leaf := b.leaf(source.Schema(), source.Profile().Rows(nil), source.Bounds())
	var describe func(position int) format.Distribution
	if describer, canDescribe := source.(format.Describer); canDescribe {
		describe = func(position int) format.Distribution { return describer.Describe(b.Context, position) }
	}
	_, isRemote := source.(format.Remote)
	for _, c := range leaf.Own {
		b.sources[c.ID].describe = describe
		b.sources[c.ID].isRemote = isRemote
	}
	t := Table{Node: b.add(&Scan{Leaf: leaf, Source: source}), Columns: leaf.Own}
	if rejecter, mayReject := source.(format.Rejecter); mayReject && rejecter.Rejects() != nil {
		return b.splitOffRejects(t, rejecter.Rejects())
	}
	return t
}

// splitOffRejects returns the good rows of a scan whose last columns are set only for its bad ones.
func (b *Builder) splitOffRejects(scan Table, sink format.Sink) Table {
	width := len(scan.Columns) - len(format.RejectColumns)
	b.sources[scan.Columns[width].ID].describe = func(int) format.Distribution { return format.Distribution{Nulls: 1} }
	all := b.Share(scan)
	all.IsKept = true

	good := b.Use(all)
	good.Node = b.Filter(good.Node, expr.IsNull(good.Columns[width]))
	good.Columns = good.Columns[:width]

	bad := b.Use(all)
	bad.Node = b.Filter(bad.Node, expr.Not(expr.IsNull(bad.Columns[width])))
	bad.Columns = bad.Columns[width:]
	b.Rejects = append(b.Rejects, Rejects{bad, sink, b.Origin})
	return good
}

// Elements reads the result of a Go operator, which has the given columns.
func (b *Builder) Elements(o *plan.Operator, schema table.Schema, rows plan.Estimate) Table {
	leaf := b.leaf(schema, rows, nil)
	return Table{Node: b.add(&Elements{leaf, o}), Columns: leaf.Own}
}

// Values has the given rows of constants, whose types agree.
func (b *Builder) Values(rows [][]*expr.Expr) Table {
	var schema table.Schema
	for i, e := range rows[0] {
		schema = append(schema, table.Column{Name: fmt.Sprint("column", i+1), Type: e.Type})
	}
	leaf := b.leaf(schema, plan.Exactly(float64(len(rows))), nil)
	return Table{Node: b.add(&Values{leaf, rows}), Columns: leaf.Own}
}

// Empty has some columns, and no rows.
func (b *Builder) Empty(schema table.Schema) Table {
	var nulls []*expr.Expr
	for _, c := range schema {
		nulls = append(nulls, expr.Typed(nil, c.Type))
	}
	t := b.Values([][]*expr.Expr{nulls})
	return b.Compute(b.Limit(t.Node, 0, 0), t.Columns, schema.Names())
}

// Filter keeps the rows for which all the conditions are true.
func (b *Builder) Filter(n Node, conditions ...*expr.Expr) Node {
	terms := ConditionsOf(b.Origin, conditions...)
	if len(terms) == 0 {
		return n
	}
	return b.add(&Filter{Input: n, Conditions: terms})
}

// Compute returns a table with a column for each expression. One that is a column already stays that column.
func (b *Builder) Compute(n Node, exprs []*expr.Expr, names []string) Table {
	present := SetOf(n.Columns())
	t := Table{Node: n}
	var definitions Definitions
	for i, value := range exprs {
		if value.IsColumn() && present.Has(value) {
			t.Columns = append(t.Columns, Named(value, names[i]))
			continue
		}
		if value.Untyped {
			value = expr.Constant(value.Value)
		}
		column := b.NewColumn(names[i], value.Type)
		definitions = append(definitions, Definition{column, value})
		t.Columns = append(t.Columns, Named(column, names[i]))
	}
	if len(definitions) > 0 {
		t.Node = b.add(&Compute{Input: n, Definitions: definitions})
	}
	return t
}

// Join matches rows for which the conditions are true.
func (b *Builder) Join(kind columnar.JoinKind, left, right Node, conditions ...*expr.Expr) Node {
	join := &Join{Kind: kind, Left: left, Right: right, Conditions: ConditionsOf(b.Origin, conditions...)}
	if kind == columnar.Mark {
		join.Matched = b.NewColumn("matched", table.Of(table.Bool))
	}
	return b.add(join)
}

// Same gives the conditions that two lists of columns are equal, where NULL equals NULL.
func Same(left, right []*expr.Expr) (conditions []*expr.Expr) {
	for i := range left {
		conditions = append(conditions, expr.Must(expr.Compare(expr.OpSame, left[i], right[i])))
	}
	return conditions
}

// Sort orders the rows.
func (b *Builder) Sort(n Node, keys []*expr.Expr, directions []table.Direction) Node {
	if len(keys) == 0 {
		return n
	}
	return b.add(&Sort{Input: n, Keys: exprMap(expr.OrderKey).all(keys), Directions: directions})
}

// Limit skips some rows and keeps the next. With per, it does so for each run of equal values, by which n is sorted.
func (b *Builder) Limit(n Node, count, offset int64, per ...*expr.Expr) Node {
	if per != nil {
		per = exprMap(expr.EqualityKey).all(per)
	}
	return b.add(&Limit{Input: n, Count: min(count, columnar.NoLimit), Offset: min(offset, columnar.NoLimit), Per: per})
}

// As gives a table a column for each field, found by name and converted without loss.
func (b *Builder) As(t Table, fields table.Fields) (Table, error) {
	names := t.Schema().Names()
	values := make([]*expr.Expr, len(fields))
	for i, f := range fields {
		position, err := table.FindField(f.Name, names)
		if err == nil {
			column := t.Columns[position]
			values[i], err = expr.Convert(column, f.Accept(column.Type), column.Name)
		}
		if err != nil {
			return t, fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	t = b.Compute(t.Node, values, fields.Schema().Names())
	t.OfStructs = true
	return t, nil
}
