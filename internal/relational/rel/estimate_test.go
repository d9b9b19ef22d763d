package rel_test

import (
	"math"
	"testing"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// Where values are spread evenly, as the estimator assumes, the true number of rows is known.
func TestEstimatesOfEvenlySpreadValues(t *testing.T) {
	b := newBuilder()
	days, customers := format.Bounds{Least: int64(1), Most: int64(1000)}, format.Bounds{Distinct: 200}
	orders := b.Scan(source{
		rows: 1e6, names: []string{"day", "customer", "unknown"}, bounds: []format.Bounds{days, customers, {}},
	})
	some := b.Scan(source{rows: 20, names: []string{"id"}})
	day, customer, unknown := orders.Columns[0], orders.Columns[1], orders.Columns[2]
	where := func(conditions ...*expr.Expr) rel.Node { return b.Filter(orders.Node, conditions...) }
	join := func(kind columnar.JoinKind) rel.Node {
		return b.Join(kind, orders.Node, some.Node, is(some.Columns[0], "=", customer))
	}
	early, late := is(day, "<=", number(250)), is(day, ">", number(900))
	shared := b.Share(rel.Table{Node: where(early), Columns: orders.Columns})
	b.Use(shared)
	again := b.Use(shared)

	for _, c := range []struct {
		name string
		node rel.Node
		rows float64
	}{
		{"one value between bounds", where(is(day, "=", number(7))), 1000},
		{"one of the counted values", where(is(customer, "=", number(7))), 5000},
		{"all values but one", where(is(customer, "<>", number(7))), 995_000},
		{"a list", where(expr.Must(expr.In(day, number(1), number(2), number(3)))), 3000},
		{"an upper bound", where(early), 250_000},
		{"a lower bound", where(late), 100_000},
		{"a range", where(is(day, ">", number(400)), is(day, "<=", number(500))), 100_000},
		{"two columns", where(early, is(customer, "=", number(7))), 1250},
		{"either of two columns", where(expr.Or(early, is(customer, "<>", number(7)))), 996_250},
		{"no statistics", where(is(unknown, "=", number(7))), 100_000},
		{"a second use", b.Filter(again.Node, is(again.Columns[1], "=", number(7))), 1250},
		{"a known size", b.Limit(rel.WithSize(where(early), rel.Size{Rows: 42, Spread: 1}), 100, 0), 42},
		{"a limit", b.Limit(orders.Node, 10, 0), 10},
		{"a union", b.Union(orders, again).Node, 1_250_000},
		{"a total", aggregate(b, orders.Node, nil, rel.CountRows).Node, 1},
		{"groups", aggregate(b, orders.Node, list(day, customer)).Node, 200_000},
		{"groups of few rows", aggregate(b, b.Limit(orders.Node, 10, 0), list(day)).Node, 10},
		{"an inner join", join(columnar.Inner), 100_000},
		{"a left join", join(columnar.Left), 1e6},
		{"a full join", join(columnar.Full), 1e6},
		{"a semi join", join(columnar.Semi), 100_000},
		{"an anti join", join(columnar.Anti), 900_000},
		{"a mark join", join(columnar.Mark), 1e6},
		{"a cross join", b.Join(columnar.Inner, orders.Node, some.Node), 2e7},
	} {
		const tolerance = 0.01
		got := b.Size(c.node)
		if isClose := math.Abs(got.Rows/c.rows-1) < tolerance; !isClose || got.Spread < 1 {
			t.Errorf("%s: got %+v, want about %v rows", c.name, got, c.rows)
		}
	}
}

func TestEstimatesOfAStarSchema(t *testing.T) {
	b := newBuilder()
	counted := func(rows float64, distinct ...float64) rel.Table {
		s := source{rows: rows}
		for _, count := range distinct {
			s.names = append(s.names, "c")
			s.bounds = append(s.bounds, format.Bounds{Distinct: count})
		}
		return b.Scan(s)
	}
	sales, days, items := counted(1e6, 1825, 1e4), counted(73_000, 73_000, 200), counted(1e4, 1e4, 100, 5000)
	ofYear := b.Filter(days.Node, is(days.Columns[1], "=", number(2000)))
	ofBrand := b.Filter(items.Node, is(items.Columns[1], "=", number(7)))
	onDay, onItem := is(sales.Columns[0], "=", days.Columns[0]), is(sales.Columns[1], "=", items.Columns[0])
	withItems := b.Join(columnar.Inner, sales.Node, ofBrand, onItem)
	padded := b.Join(columnar.Left, sales.Node, ofBrand, onItem)
	oneOfTwo := expr.Must(expr.In(days.Columns[1], number(2000), number(2001)))

	for _, c := range []struct {
		name string
		node rel.Node
		rows float64
	}{
		{"a key with more values than refer to it", b.Join(columnar.Inner, sales.Node, days.Node, onDay), 1e6},
		{"one year of five", b.Join(columnar.Inner, sales.Node, ofYear, onDay), 200_000},
		{"one brand", withItems, 10_000},
		{"a semi join", b.Join(columnar.Semi, sales.Node, ofYear, onDay), 200_000},
		{"an anti join", b.Join(columnar.Anti, sales.Node, ofYear, onDay), 800_000},
		{"padded rows", b.Filter(padded, expr.IsNull(items.Columns[0])), 990_000},
		{"groups by a joined key", aggregate(b, withItems, sales.Columns[1:]).Node, 100},
		{"groups by a key and what it decides", aggregate(b, withItems, items.Columns).Node, 100},
		{"one of the values that are left", b.Filter(b.Filter(days.Node, oneOfTwo), ofYear.Exprs()...), 365},
		{"a condition twice", b.Filter(days.Node, oneOfTwo, oneOfTwo), 730},
	} {
		if got := b.Size(c.node).Rows; math.Abs(got/c.rows-1) > 0.05 {
			t.Errorf("%s: got %v rows, want about %v", c.name, got, c.rows)
		}
	}
}

func TestEstimateOfARangeJoin(t *testing.T) {
	b := newBuilder()
	between := func(least, most int64) format.Bounds { return format.Bounds{Least: least, Most: most} }
	events := b.Scan(source{rows: 1e5, names: []string{"at"}, bounds: []format.Bounds{between(0, 1e6)}})
	spans := b.Scan(source{
		rows: 1e4, names: []string{"start", "stop"}, bounds: []format.Bounds{between(0, 1e6), between(500, 1e6+500)},
	})
	at, start, stop := events.Columns[0], spans.Columns[0], spans.Columns[1]
	for want, conditions := range map[float64][]*expr.Expr{
		5e8: {is(at, ">=", start)},
		5e5: {is(at, ">=", start), is(at, "<", stop)},
	} {
		got := b.Size(b.Join(columnar.Inner, events.Node, spans.Node, conditions...)).Rows
		if math.Abs(got/want-1) > 0.01 {
			t.Errorf("%v: got %v rows, want about %v", conditions, got, want)
		}
	}
}

// Plans are compared by sums and products of sizes, in which zero and infinity would hide every difference.
func TestEstimatesStayPositiveAndFinite(t *testing.T) {
	b := newBuilder()
	in := scan(b, "a")
	few, many := in.Node, in.Node
	for i := range int64(200) {
		few = b.Filter(few, is(in.Columns[0], "=", number(i)))
		many = b.Join(columnar.Inner, many, scan(b, "b").Node)
	}
	if got := b.Size(few); got.Rows != 1 || got.Spread > 1e3 {
		t.Errorf("many filters give %+v", got)
	}
	if got := b.Size(many); got.Rows != 1e18 || got.Spread > 1e3 {
		t.Errorf("many cross joins give %+v", got)
	}
}
