package expr

import (
	"fmt"
	"testing"

	"github.com/dalang/dalang/internal/data/table"
)

func BenchmarkKernels(b *testing.B) {
	const rows = 1024
	batch := &table.Batch{Rows: rows}
	column := func(t table.Type, values table.Vector) *Expr {
		batch.Columns = append(batch.Columns, values)
		return Column(ID(len(batch.Columns)-1), "c", t)
	}
	numbers := mapped(table.Every(rows), func(row int32) int64 { return int64(row)*7919%rows + 1 })
	n := column(integer, table.VectorOf(numbers, nil))
	day := column(date, table.VectorOf(numbers, nil))
	x := column(float, table.VectorOf(mapped(numbers, func(n int64) float64 { return float64(n) / 8 }), nil))
	price := column(table.NumericOf(12, 2), table.VectorOf(mapped(numbers, table.WideOf), nil))
	s := column(text, table.VectorOf(mapped(numbers, func(n int64) string { return fmt.Sprint("Order ", n) }), nil))
	three := Constant(int64(3))
	isLow := Must(Compare("<", n, Constant(int64(rows/2))))

	for _, c := range []struct {
		name string
		e    *Expr
	}{
		{"AddIntegers", Must(Call("+", n, n))},
		{"MultiplyFloats", Must(Call("*", x, x))},
		{"MultiplyDecimals", Must(Call("*", price, price))},
		{"DivideDecimals", Must(Call("/", price, price))},
		{"FloorDecimals", Must(Call("floor", price))},
		{"AddDays", Must(Call("+", day, n))},
		{"Year", Must(Call("year", day))},
		{"Compare", isLow},
		{"In", Must(In(n, three, Constant(int64(5)), Constant(int64(8))))},
		{"Or", Or(isLow, Must(Compare("=", n, three)))},
		{"Case", Must(Case([]*Expr{isLow}, []*Expr{n, three}))},
		{"Lower", Must(Call("lower", s))},
		{"Substring", Must(Call("substring", s, three, three))},
		{"Pad", Must(Call("lpad", s, Constant(int64(12))))},
		{"Like", Must(Call("like", s, Constant("%er%1")))},
	} {
		b.Run(c.name, func(b *testing.B) {
			compute := Compile(c.e)
			for b.Loop() {
				if _, err := compute(batch); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

// Rewrites bind and rebuild expressions many times for each query.
func BenchmarkBindAndSubstitute(b *testing.B) {
	price, n := Column(0, "price", table.NumericOf(12, 2)), Column(1, "n", integer)
	constants := map[ID]*Expr{n.ID: Constant(int64(3))}
	for b.Loop() {
		total := Must(Call("round", Must(Call("*", price, Must(Call("+", n, n))))))
		if total.Substitute(constants).CanFail() {
			b.Fatal("a product cannot fail for ordinary values")
		}
	}
}
