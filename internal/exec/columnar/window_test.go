package columnar_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

func windowOf(partition, order []int, directions []table.Direction, calls ...columnar.WindowCall) columnar.Window {
	output := slices.Clone(schema)
	for _, c := range calls {
		output = append(output, table.Column{Name: c.Function, Type: c.Type})
	}
	return columnar.Window{
		Info: columnar.Info{Output: output}, Partition: columns(partition), Order: columns(order),
		Directions: directions, Calls: calls, Columns: allColumns,
	}
}

func framed(function string, position int, frame columnar.Frame) columnar.WindowCall {
	return columnar.WindowCall{
		Function: function, Args: columns([]int{position}), Frame: frame, Type: schema[position].Type,
	}
}

func drawFrame(t *rapid.T) columnar.Frame {
	bound := rapid.Custom(func(t *rapid.T) columnar.FrameBound {
		offset := rapid.Int64Range(-4, 5).Draw(t, "offset")
		return columnar.FrameBound{Unbounded: offset == 5, Offset: offset}
	})
	return columnar.Frame{
		ByGroups: rapid.Bool().Draw(t, "by groups"), Start: bound.Draw(t, "start"), End: bound.Draw(t, "end"),
		Exclusion: columnar.Exclusion(rapid.IntRange(0, 3).Draw(t, "exclusion")),
	}
}

// frameOf is the model of a frame. groups numbers the peers of a sorted partition.
func frameOf(f columnar.Frame, partition []row, groups []int64, own int) (rows []row) {
	for i, r := range partition {
		distance, isPeer := int64(i-own), groups[i] == groups[own]
		if f.ByGroups {
			distance = groups[i] - groups[own]
		}
		isWithin := (f.Start.Unbounded || distance >= f.Start.Offset) && (f.End.Unbounded || distance <= f.End.Offset)
		isExcluded := []bool{false, i == own, isPeer, isPeer && i != own}[f.Exclusion]
		if isWithin && !isExcluded {
			rows = append(rows, r)
		}
	}
	return rows
}

// resultIn is the model of the calls that look at a frame, which all pass over NULLs here.
func resultIn(c columnar.WindowCall, frame []row) any {
	var values []any
	var sum int64
	for _, r := range frame {
		if value := r[c.Args[0].ID]; value != nil {
			values = append(values, value)
			term, _ := value.(int64)
			sum += term
		}
	}
	switch {
	case c.Function == columnar.Count:
		return int64(len(values))
	case len(values) == 0:
		return nil
	}
	return map[string]any{
		columnar.Sum: sum, columnar.Min: slices.MinFunc(values, compare), columnar.Max: slices.MaxFunc(values, compare),
		expr.FirstValue: values[0], expr.LastValue: values[len(values)-1],
	}[c.Function]
}

// modelWindow gives each row with the results of some calls.
func modelWindow(rows []row, keys []int, order func(a, b row) int, calls []columnar.WindowCall) (results []row) {
	for rows = slices.SortedFunc(slices.Values(rows), order); len(rows) > 0; {
		first := pick(rows[0], keys)
		isOther := func(r row) bool { return compareRows(pick(r, keys), first) != 0 }
		partition := slices.DeleteFunc(slices.Clone(rows), isOther)
		rows = slices.DeleteFunc(rows, func(r row) bool { return !isOther(r) })
		groups := make([]int64, len(partition))
		for i := 1; i < len(partition); i++ {
			groups[i] = groups[i-1] + table.IntOf(order(partition[i-1], partition[i]) != 0)
		}
		for i, r := range partition {
			r = slices.Clone(r)
			for _, c := range calls {
				switch c.Function {
				case expr.Rank:
					r = append(r, int64(slices.Index(groups, groups[i])+1))
				case expr.DenseRank:
					r = append(r, groups[i]+1)
				default:
					r = append(r, resultIn(c, frameOf(c.Frame, partition, groups, i)))
				}
			}
			results = append(results, r)
		}
	}
	return results
}

var ranks = []columnar.WindowCall{{Function: expr.Rank, Type: integer}, {Function: expr.DenseRank, Type: integer}}

func TestWindowsAgreeWithLookingAtEachFrame(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows, partition, frame := drawRows(t), drawKeys(t, 0), drawFrame(t)
		partition = partition[:min(len(partition), 1)]
		count := framed(columnar.Count, text, frame)
		count.Type = integer
		calls := append(slices.Clone(ranks), count, framed(columnar.Sum, amount, frame))
		for _, position := range allColumns {
			calls = append(calls, framed(columnar.Min, position, frame), framed(columnar.Max, position, frame))
		}
		// Where the order among peers matters, only rows that are equal may be peers.
		keys := drawKeys(t, 0)
		if !frame.ByGroups || rapid.Bool().Draw(t, "picks") {
			keys = rapid.Permutation(allColumns).Draw(t, "order")
			for _, function := range []string{expr.FirstValue, expr.LastValue} {
				picking := framed(function, text, frame)
				picking.Counted = column(text)
				calls = append(calls, picking)
			}
		}
		directions := rapid.SliceOfN(rapid.Make[table.Direction](), len(keys), len(keys)).Draw(t, "directions")
		op := windowOf(partition, keys, directions, calls...)
		got, _ := drawSetup(t, folder).collect(t, op, op.Output, rows)
		wantRowsInAnyOrder(t, got, modelWindow(rows, partition, orderOf(keys, directions), calls))
	})
}

func TestTheTopOfEachPartitionIsKept(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows, partition, keys := drawRows(t), drawKeys(t, 0), drawKeys(t, 1)
		directions := rapid.SliceOfN(rapid.Make[table.Direction](), len(keys), len(keys)).Draw(t, "directions")
		op := windowOf(partition, keys, directions, ranks...)
		op.Top, op.TopIsDense = rapid.IntRange(1, 3).Draw(t, "top"), rapid.Bool().Draw(t, "dense")
		got, _ := drawSetup(t, folder).collect(t, op, op.Output, rows)
		want := modelWindow(rows, partition, orderOf(keys, directions), ranks)
		isBelow := func(r row) bool { return r[width+table.IntOf(op.TopIsDense)].(int64) > int64(op.Top) }
		wantRowsInAnyOrder(t, slices.DeleteFunc(got, isBelow), slices.DeleteFunc(want, isBelow))
	})
}

func TestFewRowsAreSortedForTheTop(t *testing.T) {
	const rows, partitions = 50_000, 10
	op := windowOf([]int{number}, []int{amount}, []table.Direction{{Descending: true}}, ranks...)
	op.Top = 1
	s := setup{workers: 2, batchSize: 1024, memory: plenty, folder: t.TempDir()}
	got, _ := s.collect(t, op, op.Output, scatteredRows(rows, partitions))
	first := slices.DeleteFunc(slices.Clone(got), func(r row) bool { return r[width] != int64(1) })
	isEarly := func(r row) bool { return r[amount].(int64) < rows-partitions }
	if len(got) > 10*partitions || len(first) != partitions || slices.ContainsFunc(first, isEarly) {
		t.Errorf("%d rows were sorted, of which these came first: %v", len(got), first)
	}
}

// To add up each of these frames anew would take billions of steps.
func TestAPartitionLargerThanMemory(t *testing.T) {
	const rows, reach = 100_000, 30_000
	frame := columnar.Frame{Start: columnar.FrameBound{Offset: -reach}}
	calls := []columnar.WindowCall{framed(columnar.Sum, amount, frame), framed(columnar.Min, text, frame)}
	input := scatteredRows(rows, 1)
	for i, r := range input {
		r[text] = strings.Repeat("a", 1+i/1000)
	}
	op := windowOf(nil, []int{amount}, make([]table.Direction, 1), calls...)
	s := setup{workers: 2, batchSize: 1024, memory: 1 << 20, folder: t.TempDir()}
	got, meter := s.collect(t, op, op.Output, input)
	wantSpills(t, meter)
	var want []row
	for last, r := range input {
		first := max(last-reach, 0)
		want = append(want, append(r, int64(first+last)*int64(last-first+1)/2, input[first][text]))
	}
	wantRowsInAnyOrder(t, got, want)
}

func TestTheGreatestOfLongTextsThatStartAlike(t *testing.T) {
	input := scatteredRows(60, 60)
	for _, r := range input {
		r[text] = strings.Repeat("a", 5000) + r[text].(string)
	}
	frame := columnar.Frame{Start: columnar.FrameBound{Offset: -9}}
	calls := []columnar.WindowCall{framed(columnar.Max, text, frame), framed(columnar.Min, text, frame)}
	keys, directions := []int{amount}, make([]table.Direction, 1)
	op := windowOf(nil, keys, directions, calls...)
	got, _ := setup{workers: 1, batchSize: 2, memory: 64 << 10, folder: t.TempDir()}.collect(t, op, op.Output, input)
	wantRowsInAnyOrder(t, got, modelWindow(input, nil, orderOf(keys, directions), calls))
}
