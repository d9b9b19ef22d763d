package columnar_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

var joinKinds = []columnar.JoinKind{
	columnar.Inner, columnar.Left, columnar.Full, columnar.Semi, columnar.Anti, columnar.Mark,
}

// A joinCase says what a join is, for both the operator and the model.
type joinCase struct {
	kind       columnar.JoinKind
	keys       []int
	nullsMatch []bool
	residual   []comparison
}

// A comparison is between a column of the left input and one of the right.
type comparison struct {
	left  int
	op    string
	right int
}

var leftIsLess = []comparison{{amount, "<", amount}}

func (c comparison) holds(left, right row) bool {
	a, b := left[c.left], right[c.right]
	order := compare(a, b)
	results := map[string]bool{"<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0, "<>": order != 0}
	return a != nil && b != nil && results[c.op]
}

func drawComparison(t *rapid.T) comparison {
	pairs := [][2]int{{amount, amount}, {amount, number}, {number, amount}, {text, text}, {float, float}, {price, price}}
	pair := rapid.SampledFrom(pairs).Draw(t, "columns")
	return comparison{pair[0], rapid.SampledFrom([]string{"<", "<=", ">", ">=", "<>"}).Draw(t, "op"), pair[1]}
}

func (c joinCase) operator() columnar.Join {
	j := columnar.Join{
		Kind:       c.kind,
		Inputs:     [2]table.Schema{schema, schema},
		Keys:       [2][]*expr.Expr{columns(c.keys), columns(c.keys)},
		NullsMatch: c.nullsMatch,
		Residual:   expr.True,
	}
	for _, term := range c.residual {
		j.Residual = expr.And(j.Residual, expr.Must(expr.Compare(term.op, column(term.left), column(width+term.right))))
	}
	j.Output = slices.Clone(schema)
	if c.kind.Pairs() {
		j.Output = append(j.Output, schema...)
	} else if c.kind == columnar.Mark {
		j.Output = append(j.Output, table.Column{Name: "matched", Type: table.Of(table.Bool)})
	}
	for position := range j.Output {
		j.Columns = append(j.Columns, position)
	}
	return j
}

func (c joinCase) matches(left, right row) bool {
	for i, key := range c.keys {
		if compare(left[key], right[key]) != 0 || left[key] == nil && !c.nullsMatch[i] {
			return false
		}
	}
	return !slices.ContainsFunc(c.residual, func(term comparison) bool { return !term.holds(left, right) })
}

// model is a nested loop join.
func (c joinCase) model(left, right []row) (joined []row) {
	nulls := make(row, width)
	rightMatched := make([]bool, len(right))
	for _, l := range left {
		matched := false
		for i, r := range right {
			if !c.matches(l, r) {
				continue
			}
			matched, rightMatched[i] = true, true
			if c.kind.Pairs() {
				joined = append(joined, slices.Concat(l, r))
			}
		}
		switch {
		case c.kind == columnar.Mark:
			joined = append(joined, slices.Concat(l, row{matched}))
		case c.kind == columnar.Semi && matched, c.kind == columnar.Anti && !matched:
			joined = append(joined, l)
		case (c.kind == columnar.Left || c.kind == columnar.Full) && !matched:
			joined = append(joined, slices.Concat(l, nulls))
		}
	}
	for i, r := range right {
		if c.kind == columnar.Full && !rightMatched[i] {
			joined = append(joined, slices.Concat(nulls, r))
		}
	}
	return joined
}

func TestJoinsAgreeWithANestedLoop(t *testing.T) {
	for _, kind := range joinKinds {
		folder := t.TempDir()
		t.Run(string(kind), rapid.MakeCheck(func(t *rapid.T) {
			c := joinCase{kind: kind, keys: drawKeys(t, 0)}
			c.residual = rapid.SliceOfN(rapid.Custom(drawComparison), 0, 3).Draw(t, "residual")
			c.nullsMatch = rapid.SliceOfN(rapid.Bool(), len(c.keys), len(c.keys)).Draw(t, "NULLs match")
			// Either side may be much the larger.
			left := slices.Repeat(drawRows(t), rapid.SampledFrom([]int{1, 3}).Draw(t, "copies of the left"))
			right := slices.Repeat(drawRows(t), rapid.SampledFrom([]int{1, 5}).Draw(t, "copies of the right"))

			// It gives only some of its columns, in any order.
			op := c.operator()
			shuffled := rapid.Permutation(op.Columns).Draw(t, "columns")
			op.Columns = shuffled[rapid.IntRange(0, len(shuffled)-1).Draw(t, "left out"):]
			op.Output = op.Output.Pick(op.Columns)
			want := c.model(left, right)
			for i, r := range want {
				want[i] = pick(r, op.Columns)
			}
			got, _ := drawSetup(t, folder).collect(t, op, op.Output, left, right)
			wantRowsInAnyOrder(t, got, want)
		}))
	}
}

// No exchange can split one key, so its right rows are taken in parts. A left row may match in only one of them.
func TestJoinsOfOneKeyThatDoesNotFit(t *testing.T) {
	var left, right []row
	for _, n := range slices.Repeat([]int64{-1, 0, 150, 298, 299}, 40) {
		left = append(left, row{int64(1), "left", nil, nil, n})
	}
	for i := range int64(300) {
		right = append(right, row{int64(1), "right", nil, nil, (i+150)%300 - 1})
	}
	s := setup{workers: 1, batchSize: 16, buckets: 2, memory: 8 << 10, broadcastBytes: never, folder: t.TempDir()}
	for _, kind := range joinKinds {
		t.Run(string(kind), func(t *testing.T) {
			c := joinCase{kind: kind, keys: []int{number}, nullsMatch: []bool{false}, residual: leftIsLess}
			op := c.operator()
			got, meter := s.collect(t, op, op.Output, left, right)
			wantRowsInAnyOrder(t, got, c.model(left, right))
			wantSpills(t, meter)
		})
	}
}

// byKey is the model of an inner join for inputs that are too large for a nested loop.
func byKey(left, right []row, key int) (joined []row) {
	rights := map[any][]row{}
	for _, r := range right {
		rights[r[key]] = append(rights[r[key]], r)
	}
	for _, l := range left {
		for _, r := range rights[l[key]] {
			joined = append(joined, slices.Concat(l, r))
		}
	}
	return joined
}

// Were the probe side read again for each piece of the build side, the bytes read would grow with the square.
func TestAJoinThatOverflowsIsSplitAgain(t *testing.T) {
	for _, key := range []int{number, text} {
		left, right := scatteredRows(12_000, 9000), scatteredRows(8000, 6000)
		s := setup{workers: 1, batchSize: 32, buckets: 1, memory: 128 << 10, broadcastBytes: never, folder: t.TempDir()}
		op := joinCase{kind: columnar.Inner, keys: []int{key}, nullsMatch: []bool{false}}.operator()
		got, meter := s.collect(t, op, op.Output, left, right)
		wantRowsInAnyOrder(t, got, byKey(left, right, key))
		wantSpills(t, meter)
	}
}

func TestTheSmallerSideIsBuilt(t *testing.T) {
	small, large := scatteredRows(10, 10), scatteredRows(1000, 100)
	for _, kind := range joinKinds {
		for side, inputs := range map[string][2][]row{"left": {small, large}, "right": {large, small}} {
			s := setup{workers: 2, batchSize: 64, memory: plenty, broadcastBytes: plenty, misjudged: true}
			c := joinCase{kind: kind, keys: []int{number}, nullsMatch: []bool{false}}
			got, meter := s.collect(t, c.operator(), c.operator().Output, inputs[0], inputs[1])
			wantRowsInAnyOrder(t, got, c.model(inputs[0], inputs[1]))
			if want := "built one table of the " + side + " input"; !slices.Contains(meter.Notes(), want) {
				t.Errorf("%s: the notes are %q, want %q", kind, meter.Notes(), want)
			}
		}
	}
}

// These have ten billion pairs, which would take minutes.
func TestJoinsThatMustNotTryAllPairs(t *testing.T) {
	const n = 100_000
	var points, intervals []row
	for i := range int64(n) {
		points = append(points, row{int64(1), "", nil, nil, 10 * i})
		intervals = append(intervals, row{10 * i, "", nil, nil, 10*i + 15})
	}
	// These make the mean number of rows for each key small, though one key has most of them.
	for i := range int64(n / 2) {
		intervals = append(intervals, row{nil, fmt.Sprint(i), nil, nil, nil})
	}
	within := []comparison{{amount, ">=", number}, {amount, "<", amount}}
	differs := []comparison{{amount, "<>", amount}}
	for _, c := range []struct {
		joinCase
		left []row
		want int
	}{
		{joinCase{kind: columnar.Inner, residual: within}, points, 2*n - 1},
		{joinCase{kind: columnar.Left, keys: []int{text}, nullsMatch: []bool{false}, residual: within}, points, 2*n - 1},
		{joinCase{kind: columnar.Semi, residual: leftIsLess}, points, n},
		{joinCase{kind: columnar.Semi, keys: []int{text}, nullsMatch: []bool{false}, residual: leftIsLess}, points[:n/3], n / 3},
		{joinCase{kind: columnar.Semi, residual: differs}, points, n},
		{joinCase{kind: columnar.Anti, residual: differs}, points[:n/3], 0},
	} {
		s := setup{workers: 2, batchSize: 1024, memory: plenty, broadcastBytes: plenty}
		got := 0
		count := func(b any) error {
			got += b.(*table.Batch).Rows
			return nil
		}
		s.run(t, c.operator(), c.operator().Output, count, batchOf(c.left), batchOf(intervals))
		if got != c.want {
			t.Errorf("%+v gave %d rows, want %d", c.joinCase, got, c.want)
		}
	}
}

// The greatest integer stands for no end, and the first term keeps it from the sum.
func TestARangeJoinRespectsAGuardAgainstOverflow(t *testing.T) {
	var open, closed []row
	for i := range int64(40) {
		open = append(open, row{int64(1), "", nil, nil, int64(math.MaxInt64)}, row{int64(1), "", nil, nil, i})
		closed = append(closed, row{int64(1), "", nil, nil, i})
	}
	for guarded, inputs := range map[int][2][]row{amount: {open, closed}, width + amount: {closed, open}} {
		for _, copies := range []int{1, 8} { // so that either side is built
			inputs[1] = slices.Repeat(inputs[1], copies)
			op := joinCase{kind: columnar.Inner, keys: []int{number}, nullsMatch: []bool{false}}.operator()
			next := expr.Must(expr.Call("+", column(guarded), expr.Constant(int64(1))))
			op.Residual = expr.And(
				expr.Must(expr.Compare("<", column(guarded), expr.Constant(int64(math.MaxInt64)))),
				expr.Must(expr.Compare("<", column((guarded+width)%(2*width)), next)))
			s := setup{workers: 1, batchSize: 1024, memory: plenty, broadcastBytes: plenty}
			got, _ := s.collect(t, op, op.Output, inputs[0], inputs[1])
			if want := copies * 40 * 41 / 2; len(got) != want {
				t.Errorf("got %d rows, want %d", len(got), want)
			}
		}
	}
}

// The keys are too large for one table, and with the least memory even their hashes are.
func TestAnExchangedJoinSiftsByLongKeys(t *testing.T) {
	left, right := scatteredRows(3000, 1500), scatteredRows(300, 300)
	for _, r := range slices.Concat(left, right) {
		r[text] = strings.Repeat("long ", 100) + r[text].(string)
	}
	for _, key := range []int{text, number} {
		for _, memory := range []int64{plenty, 8 << 10} {
			s := setup{workers: 2, batchSize: 64, memory: memory, broadcastBytes: 16 << 10, folder: t.TempDir()}
			op := joinCase{kind: columnar.Inner, keys: []int{key}, nullsMatch: []bool{false}}.operator()
			got, _ := s.collect(t, op, op.Output, left, right)
			wantRowsInAnyOrder(t, got, byKey(left, right, key))
		}
	}
}
