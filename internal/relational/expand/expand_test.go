package expand_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/expand"
	"github.com/dalang/dalang/internal/relational/rel"
	"github.com/dalang/dalang/internal/system/storage"
)

var records = codec.Of[table.Record]()

// A source has the integer columns a, b, c and d. It cannot be read, and only notes how it was narrowed.
type source struct {
	format.Table
	columns   []int
	condition *expr.Expr
	err       error
}

func (source) Bounds() []format.Bounds { return nil }
func (source) Rereadable() bool        { return true }
func (s source) Err() error            { return s.err }

func (source) Profile() plan.Profile {
	return plan.Profile{Kind: "Read", Rows: plan.Fixed(plan.Exactly(1000))}
}

func (s source) Open(context.Context, *step.Job, table.Fields) (format.Table, error) { return s, nil }

func (source) Schema() (schema table.Schema) {
	for _, name := range []string{"a", "b", "c", "d"} {
		schema = append(schema, table.Column{Name: name, Type: table.Of(table.Int)})
	}
	return schema
}

func (s source) Narrow(columns []int, condition *expr.Expr) format.Table {
	s.columns, s.condition = columns, condition
	return s
}

// A call is a relational call with one input.
type call func(b *rel.Builder, in rel.Table) (rel.Table, error)

func (call) Profile() plan.Profile { return plan.Profile{Kind: "Call"} }

func (c call) Relate(b *rel.Builder, inputs []*rel.Shared) (rel.Table, error) {
	return c(b, b.Use(inputs[0]))
}

type filterCall struct{ call }

func (filterCall) Function() plan.Op { return nil }

// goOp is an operator on Go's elements.
type goOp plan.Profile

func (g goOp) Profile() plan.Profile { return plan.Profile(g) }

func read() *plan.Node { return plan.NewNode(source{}, records, plan.SiteAt("read.go:1", "")) }

func then(in *plan.Node, op plan.Op) *plan.Node { return plan.NewNode(op, in.Type, plan.NoSite, in) }

func collect(in *plan.Node) *plan.Node { return then(in, goOp{Kind: "Collect"}) }

// where keeps the rows in which a column is positive.
func where(in *plan.Node, position int) *plan.Node {
	return then(in, filterCall{func(b *rel.Builder, t rel.Table) (rel.Table, error) {
		condition, err := expr.Compare(">", t.Columns[position], expr.Constant(int64(0)))
		t.Node = b.Filter(t.Node, condition)
		return t, err
	}})
}

func choose(in *plan.Node, positions ...int) *plan.Node {
	return then(in, call(func(_ *rel.Builder, t rel.Table) (rel.Table, error) {
		chosen := rel.Table{Node: t.Node}
		for _, position := range positions {
			chosen.Columns = append(chosen.Columns, t.Columns[position])
		}
		return chosen, nil
	}))
}

func tryExpand(t *testing.T, outputs ...*plan.Node) (*plan.Graph, error) {
	t.Helper()
	g, err := plan.Resolve(outputs, func(*plan.Node) plan.Op { return nil })
	if err != nil {
		t.Fatal(err)
	}
	job := step.NewJob(storage.DefaultSettings())
	defer job.Close()
	estimate := func(*plan.Operator, []plan.Estimate) (plan.Estimate, error) { return plan.Exactly(100), nil }
	_, err = expand.Expand(t.Context(), job, g, expand.Options{Estimate: estimate})
	return g, err
}

// wantPlan expands a job, and checks the kind and the columns of each operator, from the sources on.
func wantPlan(t *testing.T, want string, outputs ...*plan.Node) []*plan.Operator {
	t.Helper()
	g, err := tryExpand(t, outputs...)
	if err != nil {
		t.Fatal(err)
	}
	var operators []string
	for _, o := range g.Operators {
		operators = append(operators, fmt.Sprint(o.Profile.Kind, o.Columns.Names()))
	}
	if got := strings.ReplaceAll(strings.Join(operators, " "), "[]", ""); got != want {
		t.Fatalf("got the plan\n%s, want\n%s", got, want)
	}
	return g.Operators
}

func wantColumnAt(t *testing.T, condition *expr.Expr, position expr.ID) {
	t.Helper()
	if used := expr.Columns(condition); len(used) != 1 || used[0].ID != position {
		t.Errorf("%v does not test the column at %d", condition, position)
	}
}

func TestEachOperatorCountsTheColumnsOfItsOwnInput(t *testing.T) {
	operators := wantPlan(t, "Read[b c d] Where[d b] FromColumns[d b] Collect", collect(choose(where(read(), 2), 3, 1)))
	scan, filter := operators[0].Op.(source), operators[1].Op.(columnar.Filter)
	if !slices.Equal(scan.columns, []int{1, 2, 3}) || !slices.Equal(filter.Columns, []int{2, 0}) {
		t.Errorf("the scan gives the columns %v, and the filter %v", scan.columns, filter.Columns)
	}
	wantColumnAt(t, scan.condition, 2)
	wantColumnAt(t, filter.Condition, 1)
}

func TestAResultWithTwoReadersIsComputedOnce(t *testing.T) {
	shared := where(read(), 0)
	const want = "Read[a b d] Where[b d] Select[b] FromColumns[b] Collect Select[d] FromColumns[d] Collect"
	wantPlan(t, want, collect(choose(shared, 1)), collect(choose(shared, 3)))
}

func TestASourceIsReadAgainForEachUse(t *testing.T) {
	shared := read()
	const want = "Read[b] FromColumns[b] Collect Read[d] FromColumns[d] Collect"
	wantPlan(t, want, collect(choose(shared, 1)), collect(choose(shared, 3)))
}

func TestMergedFiltersKeepTheLinesAndHintsOfTheirCalls(t *testing.T) {
	first := where(choose(read(), 0, 1), 0)
	first.Site = plan.SiteAt("first.go:2", "")
	second := where(first, 1)
	second.Site = plan.SiteAt("second.go:3", "")
	second.Hints = plan.Hints{Name: "late", Platforms: []string{"duckdb"}}
	operators := wantPlan(t, "Read[a b] Where[a b] Where[a b] FromColumns[a b] Collect", collect(second))
	var got []string
	for _, o := range operators[:3] {
		got = append(got, fmt.Sprint(o, o.Hints.Platforms))
	}
	want := []string{"Read at read.go:1 []", "Where at first.go:2 []", `Where "late" at second.go:3 [duckdb]`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoConditionMovesBelowAHintOfRows(t *testing.T) {
	hinted := where(choose(read(), 0, 1), 0)
	hinted.Hints.Rows = plan.Fixed(plan.Exactly(7))
	operators := wantPlan(t, "Read[a b] Where[a b] Where[a b] FromColumns[a b] Collect", collect(where(hinted, 1)))
	wantColumnAt(t, operators[0].Op.(source).condition, 0)
	if rows := operators[1].Profile.Rows(nil).Rows(); rows != 7 {
		t.Errorf("the hinted filter expects %v rows", rows)
	}
}

func TestALimitOfATableStaysInColumns(t *testing.T) {
	limited := then(read(), kernel.Limit{N: 5, Type: records})
	wantPlan(t, "Read[c] Limit[c] FromColumns[c] Collect", collect(choose(limited, 2)))
}

func TestRecordsKeepTheirColumnsThroughAGoFilter(t *testing.T) {
	filtered := then(choose(read(), 0, 1), goOp{Kind: "Filter", Selects: true})
	const want = "Read[a b] FromColumns[a b] Filter[a b] ToColumns[b] FromColumns[b] Collect"
	wantPlan(t, want, collect(choose(filtered, 1)))
}

func TestStructsAreFilteredWhereTheyAre(t *testing.T) {
	type point struct{ X, Y int64 }
	points := plan.NewNode(goOp{Kind: "Points"}, codec.Of[point](), plan.NoSite)
	filter := wantPlan(t, "Points Where Collect", collect(where(points, 1)))[1].Op.(columnar.FilterElements)
	if !slices.Equal(filter.Fields.Positions, []int{1}) {
		t.Errorf("it converts the fields %v", filter.Fields.Positions)
	}
	wantColumnAt(t, filter.Condition, 0)
}

func TestAnErrorNamesItsCall(t *testing.T) {
	failure := errors.New("it failed")
	site := plan.SiteAt("job.go:9", "")
	failing := call(func(*rel.Builder, rel.Table) (rel.Table, error) { return rel.Table{}, failure })
	type loose struct{ Value any }
	untyped := plan.NewNode(goOp{Kind: "Make"}, codec.Of[loose](), plan.NoSite)
	mapped := then(read(), goOp{Kind: "Map"})
	for want, n := range map[string]*plan.Node{
		"Call at job.go:9: it failed":          plan.NewNode(failing, records, site, read()),
		"Read at job.go:9: it failed":          plan.NewNode(source{err: failure}, records, site),
		"Call at job.go:9: the Records of Map": plan.NewNode(failing, records, site, mapped),
		"Call at job.go:9: field Value of":     plan.NewNode(failing, records, site, untyped),
	} {
		if _, err := tryExpand(t, collect(n)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
