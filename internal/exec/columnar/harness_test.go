package columnar_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/testing/testvectors"
)

// A row has values as a Record holds them, and nil for NULL.
type row = []any

// The positions of the columns in every input.
const (
	number = iota
	text
	float
	price
	amount
	width
)

var (
	integer = table.Of(table.Int)
	schema  = table.Schema{
		{Name: "number", Type: integer},
		{Name: "text", Type: table.Of(table.Text)},
		{Name: "float", Type: table.Of(table.Float)},
		{Name: "price", Type: table.NumericOf(30, 2)},
		{Name: "amount", Type: integer},
	}
	allColumns = []int{number, text, float, price, amount}
)

// column refers to one of an input. Positions from width on are those of a join's right input.
func column(position int) *expr.Expr {
	c := schema[position%width]
	return expr.Column(expr.ID(position), c.Name, c.Type)
}

func columns(positions []int) (exprs []*expr.Expr) {
	for _, position := range positions {
		exprs = append(exprs, column(position))
	}
	return exprs
}

func pick(r row, positions []int) (picked row) {
	for _, position := range positions {
		picked = append(picked, r[position])
	}
	return picked
}

// drawRows has few different values in each column, so that keys meet, and those that an encoding may confuse.
func drawRows(t *rapid.T) []row {
	values := [width][]any{
		number: {int64(0), nil, int64(-1), int64(256), int64(math.MinInt64), int64(math.MaxInt64)},
		text:   {"", nil, "a", "a\x00", "\x00", "longer than a short key: a", "longer than a short key: b"},
		float:  {0.0, nil, math.Copysign(0, -1), -1.5, math.Inf(1), math.NaN()},
		price:  {cents(0), nil, cents(-1), cents(math.MaxInt64), table.NewDecimal(table.Wide{Lo: 1 << 63}, 2)},
		amount: {int64(0), nil, int64(1), int64(-2), int64(7)},
	}
	one := rapid.Custom(func(t *rapid.T) (r row) {
		for position, choices := range values {
			r = append(r, rapid.SampledFrom(choices).Draw(t, schema[position].Name))
		}
		return r
	})
	fewest := rapid.SampledFrom([]int{0, 15}).Draw(t, "fewest rows")
	return rapid.SliceOfN(one, fewest, 30).Draw(t, "rows")
}

func cents(n int64) table.Decimal { return table.NewDecimal(table.WideOf(n), 2) }

// drawKeys returns the positions of some different columns.
func drawKeys(t *rapid.T, fewest int) []int {
	return rapid.SliceOfNDistinct(rapid.IntRange(number, amount), fewest, 3, rapid.ID).Draw(t, "keys")
}

// A setup is how an operator is run, which must make no difference to its rows.
type setup struct {
	workers, batchSize, buckets int
	memory, broadcastBytes      int64
	folder                      string
	encoding                    testvectors.Encoding
	// misjudged has each input estimated at one row.
	misjudged bool
}

const plenty, never = 1 << 30, -1

func drawSetup(t *rapid.T, folder string) setup {
	return setup{
		workers:        rapid.IntRange(1, 3).Draw(t, "workers"),
		batchSize:      rapid.SampledFrom([]int{step.DefaultBatchSize, 1, 3}).Draw(t, "batch size"),
		buckets:        rapid.SampledFrom([]int{1, 4}).Draw(t, "buckets"),
		memory:         rapid.SampledFrom([]int64{plenty, 4 << 10, 1 << 10}).Draw(t, "memory"),
		broadcastBytes: rapid.SampledFrom([]int64{never, plenty}).Draw(t, "broadcast bytes"),
		folder:         folder,
		encoding:       testvectors.Draw(t),
		misjudged:      rapid.Bool().Draw(t, "misjudged"),
	}
}

func batchOf(rows []row) *table.Batch {
	b := table.NewBatch(schema, len(rows))
	for position, c := range schema {
		set := table.Setter(&b.Columns[position], c.Type)
		for i, r := range rows {
			set(i, r[position])
		}
	}
	return b
}

// run lowers an operator over some inputs, each of which it cuts into partitions, and sends the result to emit.
func (s setup) run(t rapid.TB, op step.Operator, output table.Schema, emit step.Emit, in ...*table.Batch) *step.Meter {
	t.Helper()
	ctx, stop := step.WithStop(context.Background())
	defer stop(nil)
	budget := spill.NewBudget(s.memory, s.workers, s.folder)
	local := step.Local{Process: &step.Process{Budget: budget, Workers: s.workers, BatchSize: s.batchSize}}
	scope := step.NewScope(nil)
	defer scope.Close()
	meter := step.NewMeter(func() string { return op.Profile().Kind })

	var args []step.Arg
	for _, rows := range in {
		partitions := 2 * s.workers
		var splits []step.Split
		for i := range partitions {
			part := rows.Slice(rows.Rows*i/partitions, rows.Rows*(i+1)/partitions)
			splits = append(splits, step.SplitFunc(func(t *step.Task, emit step.Emit) error {
				return s.encoding.Lend(part, t.LentBatchSize(), emit)
			}))
		}
		scan := step.NewBuilder(ctx, local, scope, meter, schema.BatchType()).Scan(splits)
		estimate := plan.Exactly(float64(rows.Rows))
		if s.misjudged {
			estimate = plan.Exactly(1)
		}
		args = append(args, step.Arg{Step: scan, Estimate: estimate, Memo: &step.Memo{Scope: scope}})
	}
	b := step.NewBuilder(ctx, local, scope, meter, output.BatchType())
	b.Buckets = cmp.Or(s.buckets, b.Buckets)
	b.BroadcastBytes = s.broadcastBytes
	b.Fetch(op.Lower(b, args), emit)
	if b.Err() != nil {
		t.Fatal(b.Err())
	}
	scope.Close()
	if budget.Used() != 0 {
		t.Fatalf("%d bytes of the budget were not given back", budget.Used())
	}
	return meter
}

// collect is run for rows.
func (s setup) collect(t rapid.TB, op step.Operator, output table.Schema, in ...[]row) ([]row, *step.Meter) {
	t.Helper()
	var batches []*table.Batch
	for _, rows := range in {
		batches = append(batches, batchOf(rows))
	}
	var got []row
	keep := func(batch codec.Batch) error {
		for _, record := range table.Records(batch.(*table.Batch), output, output.Names()) {
			r := make(row, len(output))
			for i := range r {
				r[i] = record.At(i)
			}
			got = append(got, r)
		}
		return nil
	}
	meter := s.run(t, op, output, keep, batches...)
	return got, meter
}

// compare is SQL's ascending order, in which NaN follows the numbers and NULL comes last.
func compare(a, b any) int {
	if a == nil || b == nil {
		return cmp.Compare(table.IntOf(a == nil), table.IntOf(b == nil))
	}
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(-b.(float64), -a) // Go puts NaN first
	case table.Decimal:
		return a.Compare(b.(table.Decimal))
	case bool:
		return cmp.Compare(table.IntOf(a), table.IntOf(b.(bool)))
	}
	return cmp.Compare(a.(string), b.(string))
}

func compareRows(a, b row) int { return slices.CompareFunc(a, b, compare) }

// isClose lets floats differ by what the order of a sum can change.
func isClose(a, b any) bool {
	x, isFloat := a.(float64)
	y, isAlsoFloat := b.(float64)
	return compare(a, b) == 0 || isFloat && isAlsoFloat && math.Abs(x-y) < 1e-9
}

func wantRows(t rapid.TB, got, want []row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !slices.EqualFunc(got[i], want[i], isClose) {
			t.Fatalf("row %d is %#v, want %#v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func wantRowsInAnyOrder(t rapid.TB, got, want []row) {
	t.Helper()
	slices.SortFunc(got, compareRows)
	slices.SortFunc(want, compareRows)
	wantRows(t, got, want)
}

func wantSpills(t rapid.TB, meter *step.Meter) {
	t.Helper()
	if meter.Spilled.Load() == 0 {
		t.Error("nothing was spilled, so the input is too small for this test")
	}
}

// scatteredRows returns n rows, whose numbers and texts go through so many values in no order. The amounts count up.
func scatteredRows(n, values int) []row {
	const prime = 1_000_003
	rows := make([]row, n)
	for i := range rows {
		value := int64(i) * prime % int64(values)
		rows[i] = row{value, fmt.Sprintf("customer#%09d", value), float64(value) / 4, cents(value), int64(i)}
	}
	return rows
}
