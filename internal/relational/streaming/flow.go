package streaming

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A flow says how the rows that a tree gives in its batches add up to those that it would give for all the input.
type flow struct {
	kind flowKind
	// inputs has the positions of the followed ones that the rows come from.
	inputs []int
	// edges has the columns that are the start or the end of a window which is still open.
	edges map[expr.ID]edge
	// wholeBy has sets of columns. All the rows that agree in one of those come in one batch, as a closed window's do.
	wholeBy [][]*expr.Expr
	// For updated rows, origins says what each column is computed from, and keys lists those of their groups.
	origins map[expr.ID]origin
	keys    []groupKey
}

// An origin has a bit for each key of a group, and one for its aggregates, which a later batch may replace.
type origin uint64

const ofAggregate origin = 1

type groupKey struct {
	name string
	bit  origin
}

func (f flow) originOf(exprs ...*expr.Expr) (all origin) {
	for _, c := range expr.Columns(exprs...) {
		all |= f.origins[c.ID]
	}
	return all
}

type flowKind int

const (
	// fixed rows are of no followed source. Each batch has them all.
	fixed flowKind = iota
	// added rows each come in just one batch.
	added
	// updated rows are groups, each of which comes again whenever it changes.
	updated
)

// An edge of a window is so many microseconds before its end.
type edge struct {
	clock     *clock
	beforeEnd int64
}

func refuse(reason string, args ...any) error {
	return fmt.Errorf("this cannot run incrementally, since "+reason, args...)
}

// isWholeBy reports whether a batch has all the rows that agree in some keys.
func (f flow) isWholeBy(keys []*expr.Expr) bool {
	isKey := func(c *expr.Expr) bool { return slices.ContainsFunc(keys, c.Equal) }
	return slices.ContainsFunc(f.wholeBy, func(set []*expr.Expr) bool { return all(set, isKey) })
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// renamed returns the flow of a node that has new columns for some values, and no others.
func (f flow) renamed(values, columns []*expr.Expr) flow {
	next := flow{kind: f.kind, inputs: f.inputs, edges: map[expr.ID]edge{}, origins: map[expr.ID]origin{}, keys: f.keys}
	names := rel.Substitution{}
	for i, value := range values {
		next.origins[columns[i].ID] = f.originOf(value)
		if !value.IsColumn() {
			continue
		}
		names[value.ID] = columns[i]
		if e, isEdge := f.edges[value.ID]; isEdge {
			next.edges[columns[i].ID] = e
		}
	}
	for _, set := range f.wholeBy {
		if all(set, func(c *expr.Expr) bool { return names[c.ID] != nil }) {
			next.wholeBy = append(next.wholeBy, names.ApplyAll(set))
		}
	}
	return next
}

// seal returns a table whose flow is known, so that nothing looks into its tree.
func (p *Planner) seal(t rel.Table, f flow) rel.Table {
	shared := rel.Keep(t)
	p.shared[shared] = f
	return p.Use(shared)
}

// flowOf refuses a tree whose batches would not add up.
func (p *Planner) flowOf(n rel.Node) (flow, error) {
	if p == nil || p.PerBatch {
		return flow{}, nil
	}
	if compute, isCompute := n.(*rel.Compute); isCompute && len(compute.Definitions) == 1 {
		if tag, isSource := p.TagOf(compute.Definitions[0].Column).(laneTag); isSource {
			return flow{kind: added, inputs: []int{tag.input}}, nil
		}
	}
	if lookup, isLookup := p.LookupOf(n); isLookup && !p.IsFollowed(lookup.Table) {
		f, err := p.flowOf(lookup.Rows)
		if f.kind == updated {
			return f, refuse(ofUpdates, "a subquery or an ASOF join after GROUP BY")
		}
		return f, err
	}
	var inputs []flow
	for _, input := range n.Inputs() {
		f, err := p.flowOf(input)
		if err != nil {
			return f, err
		}
		inputs = append(inputs, f)
	}
	if len(inputs) > 0 && all(inputs, flow.isFixed) {
		return flow{}, nil
	}
	return p.flowOver(n, inputs)
}

func (f flow) isFixed() bool { return f.kind == fixed }

const (
	ofAllRows = "%s needs rows of other batches; it works only among the rows of a closed window"
	ofUpdates = "%s could take back a row that an earlier batch has written; " +
		"with windows and the mode append, each group is written once, when it is final"
)

func (p *Planner) flowOver(n rel.Node, in []flow) (flow, error) {
	switch n := n.(type) {
	case *rel.Scan, *rel.Values, *rel.State:
		return flow{}, nil
	case *rel.Elements:
		f := p.operators[n.Operator]
		return flow{kind: f.kind, inputs: f.inputs}, nil
	case *rel.Ref:
		return p.flowOfUse(n)
	case *rel.Sort:
		return in[0], nil
	case *rel.Compute:
		return in[0].computed(n.Definitions), nil
	case *rel.Filter, *rel.Unnest, *rel.Replicate:
		return in[0], in[0].checkLasting("a condition on an aggregate, such as HAVING,", n.Exprs())
	case *rel.Sample:
		if in[0].kind == updated {
			return flow{}, refuse(ofUpdates, "a sample of groups")
		}
		return in[0], nil
	case *rel.Join:
		return flowOfJoin(n, in[0], in[1])
	case *rel.Union:
		return flowOfUnion(in)
	case *rel.Aggregate:
		const what = "an operator that groups rows, such as Count, ROLLUP or a UNION without ALL,"
		return in[0].renamed(n.Keys.Values(), n.Keys.Columns()), in[0].checkWhole(what, n.Keys.Values())
	case *rel.Window:
		return in[0], in[0].checkWhole("a function with OVER", n.Partition)
	case *rel.Limit:
		return in[0], in[0].checkWhole("LIMIT, OFFSET or DISTINCT ON", n.Per)
	case *rel.Recursion:
	}
	return flow{}, refuse("a recursive query needs the rows of other batches")
}

func (p *Planner) flowOfUse(use *rel.Ref) (_ flow, err error) {
	f, isKnown := p.shared[use.Shared]
	if !isKnown {
		f, err = p.flowOf(use.Shared.Table.Node)
	}
	if err != nil {
		return f, err
	}
	p.shared[use.Shared] = f
	return f.renamed(use.Sources(), use.Own), nil
}

func (f flow) computed(definitions rel.Definitions) flow {
	if f.kind != updated {
		return f
	}
	f.origins = maps.Clone(f.origins)
	for _, d := range definitions {
		f.origins[d.Column.ID] = f.originOf(d.Value)
	}
	return f
}

// checkLasting refuses expressions that decide which rows there are, if their values may change.
func (f flow) checkLasting(what string, deciding []*expr.Expr) error {
	if f.originOf(deciding...)&ofAggregate != 0 {
		return refuse(ofUpdates, what)
	}
	return nil
}

// checkWhole refuses an operator that needs all the rows which agree in some keys, unless each batch has those.
func (f flow) checkWhole(what string, keys []*expr.Expr) error {
	switch {
	case f.kind == updated:
		return refuse(ofUpdates, what)
	case !f.isWholeBy(keys):
		return refuse(ofAllRows, what)
	}
	return nil
}

const readWhole = "; to read a table whole in each batch, write whole(…) around it"

func flowOfJoin(join *rel.Join, left, right flow) (flow, error) {
	switch {
	case !left.isFixed() && !right.isFixed():
		return flow{}, refuse("both sides of a join or a subquery are followed, " +
			"and a new row of one may match an old row of the other" + readWhole)
	case join.Kind == columnar.Full || left.isFixed() && join.Kind != columnar.Inner:
		return flow{}, refuse("an outer join or a subquery asks whether a row has any match among the followed rows, " +
			"which one batch cannot tell" + readWhole)
	case left.isFixed():
		left = right
	}
	return left, left.checkLasting("a join on an aggregate", join.Exprs())
}

func flowOfUnion(branches []flow) (flow, error) {
	united := flow{kind: added}
	for _, f := range branches {
		switch f.kind {
		case fixed:
			return f, refuse("a part of a set operation is not followed, so each batch would add its rows again")
		case updated:
			return f, refuse(ofUpdates, "a UNION of groups")
		case added:
			united.inputs = append(united.inputs, f.inputs...)
		}
	}
	return united, nil
}

var errNothingFollowed = errors.New("the job has nothing to follow: that takes a topic, a folder, " +
	"a table of Iceberg or Delta, or a table of a database with a cursor, and no cache between it and the target, " +
	"such as the one with which Python finds the types that to_table is not given")

// CheckKey refuses an upsert whose key is not that of the groups.
func (p *Planner) CheckKey(rows rel.Table, key []string) error {
	f, err := p.flowOf(rows.Node)
	if err != nil {
		return err
	}
	var covered origin
	for _, name := range key {
		position, err := table.FindField(name, rows.Schema().Names())
		if err != nil {
			return nil // the upsert reports that
		}
		covered |= f.originOf(rows.Columns[position])
		if covered&ofAggregate != 0 {
			return refuse("the key has the aggregate %q, so a group's earlier rows would stay; use the keys of GROUP BY", name)
		}
	}
	for _, k := range f.keys {
		if covered&k.bit == 0 {
			return refuse("the key lacks %s of GROUP BY, so groups would overwrite each other; "+
				"add it to the key, or if it follows from the others take its max", k.name)
		}
	}
	return nil
}
