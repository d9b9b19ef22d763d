package executor_test

import (
	"strings"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/local"
)

func savedAs[T any](t *testing.T, h *Harness, name string, rows int, row func(i int) T) any {
	all := make([]T, rows)
	for i := range all {
		all[i] = row(i)
	}
	file := parquet.File(t.TempDir() + "/" + name + ".parquet")
	Must(t, h.FromSlice(all).Write(t.Context(), file, dalang.Create))
	return h.Read[dalang.Record](file).View(name)
}

// A car's five codes are equal, so a condition on all of them keeps a tenth of the cars, where one car is expected.
// The plan pairs that car with the drivers of its city, and only then looks for the few drivers who have a fine.
// With 10,000 cars that would make 200 million pairs.
func TestJoinsAreOrderedAgainAfterACorrelatedFilter(t *testing.T) {
	type car struct{ A, B, C, D, E, City int }
	type driver struct{ ID, City int }
	type fine struct{ Driver int }
	const rows, cities, fined = 100_000, 5, 10
	h := NewHarness(t, nil, local.New())
	cars := savedAs(t, h, "cars", rows, func(i int) car {
		return car{i % 10, i % 10, i % 10, i % 10, i % 10, i / 10 % cities}
	})
	drivers := savedAs(t, h, "drivers", rows, func(i int) driver { return driver{i, i % cities} })
	fines := savedAs(t, h, "fines", rows, func(i int) fine { return fine{rows - fined + i} })
	query := func(codes string) dalang.Data[dalang.Record] {
		const joins = "SELECT count(*) AS n FROM cars JOIN drivers USING (city) JOIN fines ON id + 1 = driver + 1"
		return h.SQL(joins+" WHERE "+codes, cars, drivers, fines)
	}

	WantText(t, query("a = 1 AND b = 1 AND c = 1 AND d = 1 AND e = 1"), `{"n":20000}`)
	report := h.Report()
	if !strings.Contains(report.String(), "to order its joins anew: Where") {
		t.Errorf("the report does not tell of a new order:\n%v", report)
	}
	for _, o := range report.Operators {
		if o.Rows > rows {
			t.Errorf("%s %s still gives %d rows", o.Kind, o.Detail, o.Rows)
		}
	}

	// The same rows are no surprise by one code.
	WantText(t, query("a = 1"), `{"n":20000}`)
	Is(t, len(h.Report().Revisions), 0)
}
