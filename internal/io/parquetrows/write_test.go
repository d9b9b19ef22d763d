package parquetrows

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// writtenTypes make a vector's value from an integer.
var writtenTypes = []struct {
	typ   table.Type
	value func(int64) any
}{
	{table.Of(table.Bool), func(n int64) any { return n&1 == 1 }},
	{table.Of(table.Int), func(n int64) any { return n }},
	{table.Type{Kind: table.Int, Bits: 32}, func(n int64) any { return int64(int32(n)) }},
	{table.Type{Kind: table.Int, Bits: 32, Unsigned: true}, func(n int64) any { return int64(uint32(n)) }},
	{table.Of(table.Float), func(n int64) any { return float64(n) }},
	{table.Type{Kind: table.Float, Bits: 32}, func(n int64) any { return float64(float32(n)) }},
	{table.NumericOf(9, 2), func(n int64) any { return table.WideOf(n % 1e9) }},
	{table.NumericOf(30, 2), func(n int64) any { return table.WideOf(n) }},
	{table.Of(table.Text), func(n int64) any { return sampleText(n) }},
	{table.Of(table.Text), func(n int64) any { return strings.Repeat("x", 90*int(n&3)) + fmt.Sprint(n) }},
}

func randomVector(random *rand.Rand, rows int) (table.Type, table.Vector) {
	kind := oneOf(random, writtenTypes...)
	v := table.NewVector(kind.typ, rows)
	values := reflect.ValueOf(v.Values)
	for row, seed := range randomSeeds(random, rows, random.IntN(2) == 0) {
		if seed == nil {
			v.SetNull(row)
		} else {
			values.Index(row).Set(reflect.ValueOf(kind.value(*seed)))
		}
	}
	return kind.typ, v
}

// writeOneColumn gives the writer flat, coded and short vectors, and returns the file of its second row group.
func writeOneColumn(t *testing.T, random *rand.Rand, typ table.Type, v table.Vector) (data []byte) {
	w := writer{stored: table.Schema{{Name: "c", Type: typ}}}
	w.codec = codecs[oneOf(random, slices.Sorted(maps.Keys(codecs))...)]
	g, err := w.newGroupWriter()
	must(t, err)
	dictionary := table.NewDictionary(v)
	for _, rows := range []int{min(v.Len(), oneOf(random, 1, 5000)), v.Len()} {
		for from, to := 0, 0; from < rows; from = to {
			to = min(from+1+random.IntN(table.MostBatchRows), rows)
			some := v.Slice(from, to)
			some = oneOf(random, some, some.Shortened(nil), table.Picked(dictionary, table.Every(to)[from:]))
			g.add(table.Lend(to-from, []table.Vector{some}))
		}
		data, err = w.finishFile(g)
		must(t, err)
	}
	return data
}

// countByLibrary reads every page of a file's only column chunk, and its page index.
func countByLibrary(t *testing.T, data []byte) (entries int, index metadata.ColumnIndex) {
	r, err := file.NewParquetReader(bytes.NewReader(data))
	must(t, err)
	pages, err := r.RowGroup(0).GetColumnPageReader(0)
	must(t, err)
	for pages.Next() {
		if _, isData := pages.Page().(file.DataPage); isData {
			entries += int(pages.Page().NumValues())
		}
	}
	must(t, pages.Err())
	indexes, err := r.GetPageIndexReader().RowGroup(0)
	must(t, err)
	index, err = indexes.GetColumnIndex(0)
	must(t, err)
	return entries, index
}

// The rows come back, and no condition loses one that it is true of, to the footer or to the page index.
func TestWrittenPagesAndTheirBoundsAreTrue(t *testing.T) {
	skipped := 0
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 2))
		typ, v := randomVector(random, 1+random.IntN(oneOf(random, 30, 3000, 60_000)))
		data := writeOneColumn(t, random, typ, v)
		if entries, index := countByLibrary(t, data); entries != v.Len() || index == nil {
			t.Fatalf("seed %d: the library finds %d of %d entries, and the index %v", seed, entries, v.Len(), index)
		}
		skipped += checkConditions(t, random, data, typ, v)
	}
	if skipped == 0 {
		t.Error("no page was ruled out")
	}
}

// The library's files have other pages and encodings, and Bloom filters.
func TestPruningLosesNoRow(t *testing.T) {
	skipped := 0
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 3))
		data, _ := randomFile(t, random)
		group := wholeGroup(t, data)
		var all table.Vector
		must(t, group.read(lazily(1000), bytes.NewReader(data), func(_ int64, b *table.Batch) error {
			all.Append(b.Columns[0].Plain(nil).Detached())
			return nil
		}))
		skipped += checkConditions(t, random, data, group.output[0].Type, all)
	}
	if skipped == 0 {
		t.Error("no page was ruled out")
	}
}

// checkConditions reads parts of a file whose first column is v. It returns how many rows were left out.
func checkConditions(t *testing.T, random *rand.Rand, data []byte, typ table.Type, v table.Vector) (skipped int) {
	column, group := expr.Column(0, "c", typ), wholeGroup(t, data)
	known := statisticsOf(group.footer.FileMetaData, 0, group.footer.nodes[0]).Range
	for _, op := range []string{"", "=", "=", "<", ">=", "null"} {
		group.condition, group.rows = expr.True, rowRange{0, int64(v.Len())}
		if op == "null" {
			group.condition = expr.IsNull(column)
		} else if op != "" {
			constant := expr.Typed(table.Getter(v, typ)(random.IntN(v.Len())), typ)
			group.condition = expr.Must(expr.Compare(op, column, constant))
		}
		if op != "" && random.IntN(2) == 0 {
			group.rows.from = random.Int64N(group.rows.to)
			group.rows.to -= random.Int64N(group.rows.to - group.rows.from)
		}
		read := make([]bool, v.Len())
		must(t, group.read(lazily(4000), bytes.NewReader(data), func(first int64, b *table.Batch) error {
			got, want := b.Plain(nil).Columns[0], v.Slice(int(first), int(first)+b.Rows)
			for row := range b.Rows {
				read[int(first)+row] = got.IsNull(row) == want.IsNull(row)
			}
			if !reflect.DeepEqual(got.Values, want.Values) {
				t.Fatalf("%v: the batch at row %d differs", typ, first)
			}
			return nil
		}))
		all := &table.Batch{Rows: v.Len(), Columns: []table.Vector{v}}
		for from := group.rows.from; from < group.rows.to; from += table.MostBatchRows {
			some := all.Slice(int(from), int(min(from+table.MostBatchRows, group.rows.to)))
			passed, err := expr.CompileCondition(new(table.Arena), group.condition, math.MaxInt64)(some.Borrow())
			must(t, err)
			isLost := func(row int32) bool { return !read[from+int64(row)] }
			mayHold := expr.MayHold(group.condition, func(expr.ID) expr.Range { return known })
			if slices.ContainsFunc(passed, isLost) || len(passed) > 0 && !mayHold {
				t.Fatalf("%v loses a row from %d on", group.condition, from)
			}
		}
		skipped += len(table.Keep(nil, table.Every(v.Len())[group.rows.from:group.rows.to], read[group.rows.from:], false))
	}
	return skipped
}

func TestBoundsOfFloats(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	for _, c := range []struct {
		values []float64
		want   boundPair
	}{
		{[]float64{0, 2}, pairOf(minusZero, 2)}, {[]float64{minusZero, -1}, pairOf(-1.0, 0)},
		{[]float64{math.NaN(), 1}, boundPair{}}, {[]float64{1, math.NaN()}, boundPair{}},
	} {
		if got := floatBounds(c.values); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %x, want %x", c.values, got, c.want)
		}
	}
}
