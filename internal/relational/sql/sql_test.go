package sql_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

type person struct {
	ID, Team int
	Name     string
	Age      *int
	Born     time.Time `dalang:",date"`
}

type team struct {
	ID    int
	Title string
	Tags  []string
}

func query(s *dalang.Session, people int, text string) dalang.Table {
	teams := []team{{1, "red", []string{"a"}}, {2, "blue", nil}}
	return s.SQL(text, s.FromSlice(make([]person, people)).View("people"), s.FromSlice(teams).View("teams"))
}

func outline(r *dalang.Report, i int, indent string) string {
	o := r.Operators[i]
	text := strings.TrimSpace(fmt.Sprint(o.Kind, " ", o.Detail, " ", strings.Join(o.Notes, "; "))) + "\n"
	for _, input := range o.Inputs {
		if r.Operators[input].Kind != "FromSlice" {
			text += indent + "  " + outline(r, input, indent+"  ")
		}
	}
	return text
}

// Run with -rewrite to accept new results.
func TestGolden(t *testing.T) {
	h := NewHarness(t, nil)
	datadriven.Walk(t, "testdata/golden", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "plan" {
				r, err := query(h.Session, 1000, d.Input).Explain(t.Context())
				Must(t, err)
				return outline(r, len(r.Operators)-3, "")
			}
			var out strings.Builder
			for text := range strings.Lines(d.Input) {
				rows, err := query(h.Session, 2, strings.TrimSpace(text)).Collect(t.Context())
				if err != nil {
					_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "dalang: "), ": ")
					fmt.Fprintln(&out, cause)
				}
				for _, row := range rows {
					fmt.Fprintln(&out, row)
				}
			}
			return out.String()
		})
	})
}

// The two rows are equal, so a subquery would be computed once for both if nothing kept them apart.
func TestASubqueryTellsNestedZerosApart(t *testing.T) {
	type point struct{ X float64 }
	type row struct {
		List   []float32
		Point  point
		Points map[string][]point
	}
	rowOf := func(zero float64) row {
		return row{[]float32{float32(zero)}, point{zero}, map[string][]point{"k": {{zero}}}}
	}
	h := NewHarness(t, nil)
	zeros := h.FromSlice([]row{rowOf(0), rowOf(math.Copysign(0, -1))}).View("zeros")
	const text = "SELECT (SELECT %s::text || s FROM (VALUES ('!')) v(s)) LIKE '%%-0%%' " +
		"AS negative FROM zeros ORDER BY 1"
	for _, column := range []string{"list", "point", "points"} {
		WantText(t, h.SQL(fmt.Sprintf(text, column), zeros), `{"negative":false}`, `{"negative":true}`)
	}
}

func TestLimitsRefuseQuickly(t *testing.T) {
	const many = 20_000
	h := NewHarness(t, nil)
	nest := func(n int, before, inside, after string) string {
		return strings.Repeat(before, n) + inside + strings.Repeat(after, n)
	}
	for _, text := range []string{
		"SELECT " + nest(many, "(", "1", ")"),
		"SELECT " + nest(many, "(SELECT ", "1", ")"),
		"SELECT " + nest(many, "NOT ", "true", ""),
		"SELECT " + nest(many, "- ", "1", ""),
		"SELECT " + nest(many, "CASE WHEN true THEN ", "1", " END"),
		"SELECT " + nest(many, "", "1", " + 1"),
		"SELECT " + nest(many, "", "1", "::int"),
		nest(many, "(", "SELECT 1", ")"),
		nest(many, "", "SELECT 1", " EXCEPT SELECT 1"),
		"SELECT 1 FROM " + nest(many, "", "teams", ", teams"),
		"SELECT 1 FROM " + nest(many, "(", "teams", ")"),
		"SELECT " + nest(60, "nullif(", "id", ", 1)") + " FROM teams",
		"SELECT " + nest(60, "(", "(id > 1)", " BETWEEN false AND true)") + " FROM teams",
		"SELECT " + nest(40, "(SELECT t.id NOT IN (SELECT ", "1", "::int FROM people))") + " FROM teams t",
	} {
		_, err := query(h.Session, 1, text).Explain(t.Context())
		WantError(t, err, "limit")
	}
	longIn := "id IN (" + nest(many, "0, ", "1", "") + ")"
	longOr := nest(many/10, "id = 7 OR ", "false", "")
	text := "SELECT " + nest(150, "(", "1", ")") + " AS n FROM teams WHERE " + longIn + " OR " + longOr
	WantText(t, query(h.Session, 1, text), `{"n":1}`)
}
