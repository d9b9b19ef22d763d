package columnar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// A function is a call with its model, which gets the values of a group that are not NULL.
type function struct {
	call     columnar.Call
	position int
	model    func(values []any) any
}

func callOf(name string, argument *expr.Expr) columnar.Call {
	return columnar.Call{Function: name, Args: []*expr.Expr{argument}, Type: argument.Type}
}

func sum(values []any) (total int64) {
	for _, value := range values {
		total += value.(int64)
	}
	return total
}

func sumOfCents(values []any) any {
	var total table.Wide
	for _, value := range values {
		digits, _ := table.Parts(value.(table.Decimal))
		total, _ = total.Add(digits)
	}
	return table.NewDecimal(total, 2)
}

func variance(values []any) any {
	n := float64(len(values))
	mean, squares := float64(sum(values))/n, 0.0
	for _, value := range values {
		gap := float64(value.(int64)) - mean
		squares += gap * gap
	}
	return squares / n
}

func joinDescending(values []any) any {
	var texts []string
	for _, value := range values {
		texts = append(texts, value.(string))
	}
	slices.Sort(texts)
	slices.Reverse(texts)
	return strings.Join(texts, ",")
}

func functions() []function {
	floatAmount := expr.Must(expr.Cast(column(amount), table.Of(table.Float)))
	count := columnar.Call{Function: columnar.Count, Args: []*expr.Expr{column(text)}, Type: integer}
	joined := columnar.Call{
		Function:   columnar.JoinTexts,
		Args:       []*expr.Expr{column(text), expr.Constant(","), column(text)},
		Directions: []table.Direction{{Descending: true}},
		Type:       table.Of(table.Text),
	}
	all := []function{
		{count, text, func(values []any) any { return int64(len(values)) }},
		{callOf(columnar.Sum, column(amount)), amount, func(values []any) any { return sum(values) }},
		{callOf(columnar.Sum, floatAmount), amount, func(values []any) any { return float64(sum(values)) }},
		{callOf(columnar.Variance, floatAmount), amount, variance},
		{callOf(columnar.Sum, column(price)), price, sumOfCents},
		{joined, text, joinDescending},
	}
	least := func(values []any) any { return slices.MinFunc(values, compare) }
	most := func(values []any) any { return slices.MaxFunc(values, compare) }
	for _, position := range []int{number, text, float, price} {
		all = append(all, function{callOf(columnar.Min, column(position)), position, least})
		all = append(all, function{callOf(columnar.Max, column(position)), position, most})
		all = append(all, picks(position)...)
	}
	distinct := func(values []any) any { return int64(len(runsOf(values))) }
	sketch := columnar.Call{Function: expr.PrimitiveSketch, Args: []*expr.Expr{column(text)}, Type: integer}
	return append(all, function{sketch, text, distinct})
}

// runsOf sorts values, and cuts them where they change.
func runsOf(values []any) (runs [][]row) {
	var rows []row
	for _, value := range values {
		rows = append(rows, row{value})
	}
	return groupsOf(rows, []int{0})
}

func picks(position int) []function {
	pick := func(p expr.Pick, model func(values []any) any) function {
		call := callOf(expr.PrimitivePick, column(position))
		call.Pick = p
		return function{call, position, model}
	}
	median := func(values []any) any { return slices.SortedFunc(slices.Values(values), compare)[(len(values)-1)/2] }
	mode := func(values []any) any {
		return slices.MaxFunc(runsOf(values), func(a, b []row) int { return len(a) - len(b) })[0][0]
	}
	return []function{pick(expr.Pick{Fraction: 0.5}, median), pick(expr.Pick{Rule: expr.PickCommonest}, mode)}
}

func (f function) of(group []row) any {
	var values []any
	for _, r := range group {
		if r[f.position] != nil {
			values = append(values, r[f.position])
		}
	}
	if len(values) == 0 && f.call.Function != columnar.Count && f.call.Function != expr.PrimitiveSketch {
		return nil
	}
	return f.model(values)
}

var countRows = columnar.Call{Function: columnar.Count, Type: integer}

func aggregateOf(keys []int, calls ...columnar.Call) columnar.Aggregate {
	a := columnar.Aggregate{Keys: columns(keys), Calls: calls}
	a.Output = schema.Pick(keys)
	for _, call := range calls {
		a.Output = append(a.Output, table.Column{Name: call.Function, Type: call.Type})
	}
	return a
}

// groupsOf sorts rows by their keys, and cuts them where those change. Without keys there is always one group.
func groupsOf(rows []row, keys []int) (groups [][]row) {
	if len(keys) == 0 {
		return [][]row{rows}
	}
	byKeys := func(a, b row) int { return compareRows(pick(a, keys), pick(b, keys)) }
	sorted := slices.SortedStableFunc(slices.Values(rows), byKeys)
	for i, r := range sorted {
		if i == 0 || byKeys(sorted[i-1], r) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

// aggregateCase returns an operator with every function, and the rows that it must give.
func aggregateCase(rows []row, keys []int) (_ columnar.Aggregate, want []row) {
	return caseOf(functions(), rows, keys)
}

func caseOf(all []function, rows []row, keys []int) (_ columnar.Aggregate, want []row) {
	calls := []columnar.Call{countRows}
	for _, f := range all {
		calls = append(calls, f.call)
	}
	for _, group := range groupsOf(rows, keys) {
		var result row
		if len(group) > 0 {
			result = pick(group[0], keys)
		}
		result = append(result, int64(len(group)))
		for _, f := range all {
			result = append(result, f.of(group))
		}
		want = append(want, result)
	}
	return aggregateOf(keys, calls...), want
}

func TestAggregatesAgreeWithSortedGroups(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows := drawRows(t)
		op, want := aggregateCase(rows, drawKeys(t, 0))
		got, _ := drawSetup(t, folder).collect(t, op, op.Output, rows)
		wantRowsInAnyOrder(t, got, want)
	})
}

func TestGroupsThatDoNotFitAreEachGivenOnce(t *testing.T) {
	rows := scatteredRows(900, 300)
	op, want := aggregateCase(rows, []int{text})
	s := setup{workers: 2, batchSize: 16, buckets: 1, memory: 64 << 10, folder: t.TempDir()}
	got, meter := s.collect(t, op, op.Output, rows)
	wantRowsInAnyOrder(t, got, want)
	wantSpills(t, meter)
}

// Most rows are of one group, whose values alone are more than the memory.
func TestAGroupThatDoesNotFitSpillsItsValues(t *testing.T) {
	rows := scatteredRows(6000, 300)
	for i := range rows {
		if i%10 > 0 {
			rows[i][text] = "hot"
		}
	}
	for _, keys := range [][]int{nil, {text}} {
		// Without a mode, only some of an argument's values are sorted.
		medians := []function{picks(float)[0], picks(price)[0], picks(text)[0]}
		op, want := caseOf(append(picks(number), medians...), rows, keys)
		s := setup{workers: 2, batchSize: 64, buckets: 1, memory: 256 << 10, folder: t.TempDir()}
		got, meter := s.collect(t, op, op.Output, rows)
		wantRowsInAnyOrder(t, got, want)
		wantSpills(t, meter)
	}
}

// The lanes of the packed keys are outgrown in both directions, until they need several words.
func TestKeysThatKeepWidening(t *testing.T) {
	var rows []row
	for i := range 3000 {
		n := int64(i%7-3) << (i / 50)
		rows = append(rows, row{n, fmt.Sprint(i % (i/20 + 1)), nil, cents(-n), int64(i / 100)})
	}
	for _, keys := range [][]int{{number}, {amount, text}, {number, price, text}} {
		op, want := aggregateCase(slices.Repeat(rows, 2), keys)
		s := setup{workers: 1, batchSize: 37, buckets: 2, memory: plenty}
		got, _ := s.collect(t, op, op.Output, slices.Repeat(rows, 2))
		wantRowsInAnyOrder(t, got, want)
	}
}

// The table fills before any key has repeated, so later rows bypass it.
func TestKeysThatHardlyRepeat(t *testing.T) {
	rows := scatteredRows(50_000, 40_000)
	op := aggregateOf([]int{number}, countRows, callOf(columnar.Sum, column(amount)), callOf(columnar.Max, column(text)))
	var want []row
	for _, group := range groupsOf(rows, []int{number}) {
		sum := function{position: amount, model: func(values []any) any { return sum(values) }}
		want = append(want, row{group[0][number], int64(len(group)), sum.of(group), group[0][text]})
	}
	s := setup{workers: 1, batchSize: 1024, memory: 8 << 20, folder: t.TempDir()}
	got, _ := s.collect(t, op, op.Output, rows)
	wantRowsInAnyOrder(t, got, want)
}
