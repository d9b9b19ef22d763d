package rel

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/dalang/dalang/internal/codec"
	"github.com/dalang/dalang/internal/columnar"
	"github.com/dalang/dalang/internal/expr"
	"github.com/dalang/dalang/internal/format"
	"github.com/dalang/dalang/internal/kernel"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/storage"
	"github.com/dalang/dalang/internal/table"
)

// An Op is a relational call of the API.
type Op interface {
	plan.Op
	// Relate returns its result. Each input may be used any number of times.
	Relate(b *Builder, inputs []*Shared) (Table, error)
}

// A Condition is an Op that keeps some elements of its one input.
type Condition interface {
	Op
	// Function, if not nil, is a Go operator that keeps the same elements.
	Function() plan.Op
}

// Options steer Expand.
type Options struct {
	// Prepare binds and estimates an operator that is not relational. Its inputs have estimates.
	Prepare      func(o *plan.Operator) error
	Catalogs     []format.Catalog
	SkipRewrites bool
}

// An exit is where a relational result leaves for a sink or for Go.
type exit struct {
	Table
	reader *plan.Operator
}

type expander struct {
	rewriter
	options Options
	// results has the table of each relational operator.
	results  map[*plan.Operator]*Shared
	elements map[*plan.Operator]*plan.Operator
	exits    []exit
	// recordLoops has the loops in whose turns Records become columns.
	recordLoops map[*plan.Operator]bool
}

// Expand binds every operator of g, and replaces the relational ones by those of their rewritten plans.
func Expand(ctx context.Context, g *plan.Graph, options Options) error {
	x := expander{
		rewriter: rewriter{Builder: &Builder{Context: ctx, Catalogs: options.Catalogs, facts: map[expr.ID]fact{}}, off: options.SkipRewrites}, options: options,
		results: map[*plan.Operator]*Shared{}, elements: map[*plan.Operator]*plan.Operator{}, recordLoops: map[*plan.Operator]bool{},
	}
	for _, o := range g.Operators {
		x.origin = o
		if err := x.visit(o); err != nil {
			return fmt.Errorf("%v: %w", o, x.withDoubts(err))
		}
	}
	rejected, err := x.writeRejects()
	if err != nil {
		return fmt.Errorf("%v: %w", x.origin, err)
	}
	g.Outputs = append(g.Outputs, rejected...)
	if len(x.exits) == 0 {
		return nil
	}
	for _, exit := range x.exits {
		x.prune(exit.Node, setOf(exit.Columns))
	}
	for _, s := range slices.Backward(x.kept) {
		x.prune(s.rewritten, s.needed)
	}
	e := emitter{rewriter: &x.rewriter, named: map[*plan.Operator]*plan.Operator{}}
	for _, exit := range x.exits {
		sides := exit.reader.Inputs[min(len(exit.reader.Inputs), 1):]
		exit.reader.Inputs = append([]*plan.Operator{e.exactly(exit.Node, exit.Columns).operator}, sides...)
	}
	for origin, o := range e.named {
		if o != nil && x.results[origin] != nil {
			o.Hints.Name, o.Hints.Cost = origin.Hints.Name, origin.Hints.Cost
		}
	}
	if e.err != nil {
		return e.err
	}
	return g.Relink()
}

func isRead(o *plan.Operator) bool {
	_, is := o.Op.(format.TableSource)
	return is
}

func (x *expander) visit(o *plan.Operator) error {
	t, err := x.relate(o)
	if err != nil {
		return err
	} else if t.Node != nil {
		return x.record(o, t)
	}
	if _, takesColumns := o.Op.(format.TableSink); takesColumns {
		in, err := x.shared(o.Inputs[0])
		if err != nil {
			return err
		}
		return x.write(in, o)
	}
	if reader, ok := o.Op.(format.ColumnReader); ok && o.Inputs[0].Type.Reflect() == table.RecordType {
		err = x.readColumns(o, reader)
	} else {
		for i, input := range o.Inputs {
			if x.results[input] != nil {
				o.Inputs[i] = x.elementsOf(input)
			}
		}
	}
	if err = cmp.Or(err, x.followRecords(o)); err != nil {
		return err
	}
	return x.options.Prepare(o)
}

func (x *expander) readColumns(o *plan.Operator, reader format.ColumnReader) error {
	in, err := x.shared(o.Inputs[0])
	if err != nil {
		return err
	}
	t := x.leave(in, o)
	if x.results[o.Inputs[0]] != nil {
		o.Inputs[0].Estimate = x.measure(t.Node).estimate(t.Schema())
	}
	o.SetOp(reader.Reading(t.Schema()))
	return nil
}

// write connects a table to an operator whose op is a TableSink.
func (x *expander) write(in *Shared, o *plan.Operator) error {
	schema := x.leave(in, o).Schema()
	op, err := o.Op.(format.TableSink).For(schema)
	if err == nil {
		o.SetOp(op)
		o.Type = schema.BatchType()
	}
	return err
}

// writeRejects returns an output for each place that sources send bad rows to.
func (x *expander) writeRejects() (outputs []*plan.Operator, _ error) {
	rows := map[string][]Table{}
	for _, r := range x.rejects {
		x.origin = r.origin
		op, err := r.sink.WriteOp(codec.Of[table.Record](), storage.Overwrite)
		if err != nil {
			return nil, err
		}
		url := op.Profile().Detail
		if rows[url] = append(rows[url], r.rows); len(rows[url]) == 1 {
			o := derived(r.origin, op, nil)
			o.Hints.Name, o.Rejects, outputs = "Rejects", true, append(outputs, o)
		}
	}
	for _, o := range outputs {
		tables := rows[o.Profile.Detail]
		if len(tables) > 1 {
			tables[0] = x.Union(tables...)
		}
		if err := x.write(x.Share(tables[0]), o); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// relate returns the zero Table for an operator that stays as it is.
func (x *expander) relate(o *plan.Operator) (t Table, err error) {
	switch op := o.Op.(type) {
	case format.TableSource:
		return x.read(o, op)
	case Op:
		inputs := make([]*Shared, len(o.Inputs))
		for i := 0; i < len(inputs) && err == nil; i++ {
			inputs[i], err = x.shared(o.Inputs[i])
		}
		if condition, filters := op.(Condition); filters && x.results[o.Inputs[0]] == nil {
			return x.filterElements(o, condition, inputs, err)
		} else if err != nil {
			return t, err
		}
		return op.Relate(x.Builder, inputs)
	}
	if len(o.Inputs) == 0 || slices.ContainsFunc(o.Inputs, func(input *plan.Operator) bool {
		return x.results[input] == nil || !x.results[input].table.Schema().Equal(x.results[o.Inputs[0]].table.Schema())
	}) {
		return t, nil
	}
	return x.relateBuiltIn(o), nil
}

// relateBuiltIn gives the operators that call no Go function their relational form.
func (x *expander) relateBuiltIn(o *plan.Operator) (t Table) {
	use := func(i int) Table { return x.Use(x.results[o.Inputs[i]]) }
	switch op := o.Op.(type) {
	case kernel.Limit:
		t = use(0)
		t.Node = x.Limit(t.Node, int64(op.N), 0)
	case kernel.Count:
		t.Node, _, t.Columns = x.Aggregate(use(0).Node, nil, []Call{CountRows})
	case kernel.Union:
		tables := make([]Table, len(o.Inputs))
		for i := range tables {
			tables[i] = use(i)
		}
		t = x.Union(tables...)
	case kernel.Deduplicator:
		if len(o.Inputs) == 1 {
			t = x.Distinct(use(0))
		}
	}
	return t
}

func (x *expander) read(o *plan.Operator, source format.TableSource) (Table, error) {
	var fields table.Fields
	if t := o.Type.Reflect(); t != table.RecordType {
		fields, _, _ = table.FieldsOf(t) // the source has checked it
	}
	opened, err := source.Open(x.Context, fields)
	if err != nil {
		return Table{}, err
	}
	t := x.Scan(opened)
	if t.Node.size, err = x.hintedSize(o, x.measure(t.Node)); err != nil || fields == nil {
		return t, err
	}
	return x.As(t, fields)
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

// hintedSize applies a call's Selectivity or Cardinality to the size that it would have without.
func (x *expander) hintedSize(o *plan.Operator, s size) (*size, error) {
	if o.Hints.Rows == nil {
		return &s, nil
	}
	standIn := *o
	standIn.SetOp(plan.Cached{Estimate: s.estimate(nil)})
	for _, input := range o.Inputs {
		if result := x.results[input]; result != nil {
			input.Estimate = x.measure(result.table.Node).estimate(nil)
		}
	}
	err := x.options.Prepare(&standIn)
	return sizeOf(standIn.Estimate), err
}

func (x *expander) record(o *plan.Operator, t Table) (err error) {
	if hinted(o) && (t.Node.origin != o || t.Node.kind == refNode || t.Node.kind == inputNode) {
		t.Node = x.add(Node{kind: computeNode, inputs: []*Node{t.Node}}) // something must carry the hints
	}
	s := x.Share(t)
	x.results[o] = s
	// With several consumers, the plan of the first is settled before the others are known.
	s.whole = len(o.Consumers) > 1
	if o.Hints.Rows != nil && !isRead(o) {
		s.whole, s.copied = true, false
		x.keep(s)
		s.rewritten.size, err = x.hintedSize(o, x.measure(s.rewritten))
	}
	return err
}

// shared returns the table of any operator.
func (x *expander) shared(o *plan.Operator) (*Shared, error) {
	if s := x.results[o]; s != nil && o.Type.Reflect().Kind() == reflect.Struct {
		return s, nil
	}
	schema, ofStructs := o.Columns, o.Type.Reflect() != table.RecordType
	if ofStructs {
		fields, _, err := table.FieldsOf(o.Type.Reflect())
		if err != nil {
			return nil, err
		} else if i := slices.IndexFunc(fields, table.Field.Untyped); i >= 0 {
			return nil, fmt.Errorf("field %s of %v holds an interface, so its column has no type; give it a concrete one", fields[i].Name, o.Type.Reflect())
		}
		schema = fields.Schema()
	} else if schema == nil && o.Profile.Selects && len(o.Inputs) > 1 && o.Inputs[0].Columns != nil && o.Inputs[1].Columns != nil {
		return nil, fmt.Errorf("the tables of %v do not all have the columns (%v), in that order; Select them first", o, o.Inputs[0].Columns)
	} else if schema == nil {
		return nil, fmt.Errorf("the Records of %v have no columns that are known before the job runs; make a struct there instead", o)
	}
	x.recordLoops[o.Loop] = x.recordLoops[o.Loop] || !ofStructs
	t := x.leaf(Node{kind: inputNode, operator: o}, schema, o.Estimate, nil)
	t.OfStructs = ofStructs
	return x.Share(t), nil
}

// filterElements tests elements that Go made where they are, unless the condition or a pin may need columns.
func (x *expander) filterElements(o *plan.Operator, condition Condition, inputs []*Shared, noColumns error) (Table, error) {
	function, survives := condition.Function(), survivesColumns(o.Type.Reflect())
	if noColumns != nil && function != nil {
		o.SetOp(function)
		return Table{}, nil
	} else if noColumns != nil {
		return Table{}, noColumns
	}
	t, err := condition.Relate(x.Builder, inputs)
	in, test := inputs[0].table, expr.True
	switch {
	case err != nil || survives && o.Hints.Platforms != nil:
		return t, err
	case function != nil:
		o.SetOp(function)
		return Table{}, nil
	case t.Node.kind == filterNode && t.Node.inputs[0] == in.Node:
		test = t.Node.exprs[0]
	case t.Node != in.Node && survives:
		return t, nil
	case t.Node != in.Node:
		return t, fmt.Errorf("a subquery needs columns, which would not give back each %v as it is; use Session.SQL", o.Type.Reflect())
	}
	used := expr.Columns(test)
	info := columnar.Info{Detail: describe([]*expr.Expr{test}), Output: schemaOf(used), Estimate: x.measure(t.Node).estimate(in.Schema())}
	o.SetOp(columnar.FilterElements{Fields: columnar.ToColumns{Info: info, Positions: positionsOf(used, in.Columns)}, Condition: test.Substitute(positionsIn(used))})
	return Table{}, nil
}

// survivesColumns reports whether any element is the same after it has been columns.
func survivesColumns(t reflect.Type) bool {
	if t == table.RecordType {
		return true
	}
	fields, whole, _ := table.FieldsOf(t)
	return whole && !slices.ContainsFunc(fields, func(f table.Field) bool { return f.Type.Kind >= table.Bytes || f.Type.Kind == table.Numeric })
}

// leave rewrites the plan of a table for an operator to read.
func (x *expander) leave(s *Shared, reader *plan.Operator) Table {
	t := x.Use(s)
	t.Node = x.push(t.Node, nil)
	x.exits = append(x.exits, exit{t, reader})
	return t
}

// elementsOf returns the operator that gives a relational result to Go.
func (x *expander) elementsOf(o *plan.Operator) *plan.Operator {
	if x.elements[o] == nil {
		elements := &plan.Operator{Identity: o.Identity, Type: o.Type, Site: o.Site, Loop: o.Loop}
		t := x.leave(x.results[o], elements)
		elements.Columns = t.Schema()
		elements.Estimate = x.measure(t.Node).estimate(elements.Columns)
		elements.SetOp(columnar.FromColumns{Info: columnar.Info{Detail: o.Type.Reflect().Name(), Output: elements.Columns, Estimate: elements.Estimate}, Type: o.Type})
		x.elements[o] = elements
	}
	return x.elements[o]
}

// followRecords gives an operator that passes Records on the columns that they have.
func (x *expander) followRecords(o *plan.Operator) error {
	if o.Type.Reflect() != table.RecordType {
		return nil
	}
	inputs := o.Inputs[:len(o.Inputs)-o.Profile.Sides]
	switch op := o.Op.(type) {
	case plan.Cached:
		o.Columns = op.Columns
		return nil
	case format.RecordMaker:
		o.Columns = op.Makes()
		return nil
	case plan.Loop:
		if inputs = inputs[:plan.LoopNextInput+1]; x.recordLoops[o] && !inputs[0].Columns.Alike(inputs[1].Columns) {
			return fmt.Errorf("each turn must give the columns that it is given (%v), but gives (%v)", inputs[0].Columns, inputs[1].Columns)
		}
	default:
		if !o.Profile.Selects {
			return nil
		}
	}
	if !slices.ContainsFunc(inputs, func(input *plan.Operator) bool { return !input.Columns.Alike(inputs[0].Columns) }) {
		o.Columns = inputs[0].Columns
	}
	return nil
}
