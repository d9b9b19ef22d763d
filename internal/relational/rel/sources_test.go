package rel_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	"github.com/dalang/dalang/connector/jsonl"
	"github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/testing/harness"
)

func TestFilesTellTheirDistinctValuesAndNulls(t *testing.T) {
	type line struct {
		ID, Batch int
		Colour    string
		Note      *string
	}
	const rows = 20_000
	lines := make([]line, rows)
	for i := range lines {
		lines[i] = line{ID: 7 * i, Batch: i / 4 * 1000, Colour: fmt.Sprint("colour ", i%50)}
		if i%4 == 0 {
			lines[i].Note = new("late")
		}
	}
	h, folder := harness.NewHarness(t, nil), t.TempDir()
	for name, file := range map[string]dalang.Location{
		"Parquet": parquet.File(folder + "/t.parquet"),
		"CSV":     csv.File(folder + "/t.csv"),
		"JSON":    jsonl.File(folder + "/t.jsonl"),
	} {
		harness.Must(t, h.FromSlice(lines).Write(t.Context(), file, dalang.Create))
		for query, want := range map[string]float64{
			"SELECT id FROM t WHERE colour = 'colour 7'":      rows / 50,
			"SELECT id FROM t WHERE note IS NULL":             rows * 3 / 4,
			"SELECT DISTINCT batch FROM t":                    rows / 4,
			"SELECT DISTINCT id FROM t":                       rows,
			"SELECT a.id FROM t a JOIN t b USING (batch)":     rows * 4,
			"SELECT DISTINCT colour FROM t WHERE id % 3 <> 1": 50,
		} {
			plan, err := h.SQL(query, h.Read[dalang.Record](file).View("t")).Explain(t.Context())
			harness.Must(t, err)
			last := plan.Operators[len(plan.Operators)-1]
			got := math.Sqrt(float64(last.RowsLow * last.RowsHigh))
			if got < 0.8*want || got > 1.25*want {
				t.Errorf("%s: %s is estimated at %.0f rows, but has %v", name, query, got, want)
			}
		}
	}
}
