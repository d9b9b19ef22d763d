package database_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	"github.com/dalang/dalang/connector/jsonl"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/platform/duckdb"
)

type operands struct {
	ID int             `dalang:"id"`
	A  *dalang.Decimal `dalang:"a,decimal(15,2)"`
	B  dalang.Decimal  `dalang:"b,decimal(15,4)"`
	N  int64           `dalang:"n"`
}

// operandRows has numbers of every length and sign, a NULL, and quotients that are ties at the 20th place.
func operandRows(t *testing.T) []operands {
	random := rand.New(rand.NewPCG(seed(t), 3))
	decimal := func(text string) dalang.Decimal {
		d, _ := dalang.ParseDecimal(text)
		return d
	}
	draw := func(mostBits, scale int) dalang.Decimal {
		digits := 1 + random.Int64N(1<<(1+random.IntN(mostBits)))
		return decimal(fmt.Sprint(digits*int64(1-2*random.IntN(2)), "e-", scale))
	}
	rows := []operands{
		{0, new(decimal("0.01")), decimal("419.4304"), 1<<63 - 1},
		{1, new(decimal("-0.05")), decimal("419.4304"), 1<<63 - 2},
		{2, nil, decimal("3"), 1 << 18},
		{3, new(decimal("-0.01")), decimal("-3"), 1 << 18},
		{4, new(decimal("155555552833.34")), decimal("7000000000.0003"), 7}, // a 4 and twelve 9s follow the 19th place
	}
	for len(rows) < 200 {
		n := 1 + random.Int64N(1<<random.IntN(62))
		rows = append(rows, operands{len(rows), new(draw(46, 2)), draw(46, 4), n})
	}
	return rows
}

// quotients pairs dalang's queries with PostgreSQL's, in which a dividend of 60 places has it keep as many.
var quotients = [][2]string{
	{"a / b FROM t", "round(a::numeric(99,60) / b, 19) FROM t"},
	{"b / a FROM t", "round(b::numeric(99,60) / a, 19) FROM t"},
	{"a / n FROM t WHERE n < 1e13", "round(a::numeric(99,60) / n, 19) FROM t WHERE n < 1e13"},
	{"n / 7.0 FROM t", "round(n::numeric(99,60) / 7, 19) FROM t"},
	{"a / b / 3 FROM t", "round(round(a::numeric(99,60) / b, 19)::numeric(99,60) / 3, 19) FROM t"},
	{"a / (1 + abs(b) / 7) FROM t", "round(a::numeric(99,60) / (1 + round(abs(b)::numeric(99,60) / 7, 19)), 19) FROM t"},
	{"a / 7 * 0.25 FROM t", "round(a::numeric(99,60) / 7, 19) * 0.25 FROM t"},
	{"a / 7 * 1.0825 FROM t", "round(round(a::numeric(99,60) / 7, 19) * 1.0825, 18) FROM t"},
	{"a / 7 + b / 7 FROM t", "round(a::numeric(99,60) / 7, 19) + round(b::numeric(99,60) / 7, 19) FROM t"},
	{"avg(a) FROM t GROUP BY id / 7", "round(avg(a::numeric(99,60)), 19) FROM t GROUP BY id / 7"},
	{"avg(n) FROM t GROUP BY id / 2", "round(avg(n::numeric(99,60)), 19) FROM t GROUP BY id / 2"},
	{"sum(b) / sum(a) FROM t", "round(sum(b)::numeric(99,60) / sum(a), 19) FROM t"},
	{"id FROM t WHERE n > (SELECT avg(n) FROM t)", "id FROM t WHERE n > (SELECT avg(n) FROM t)"},
	{"1.0 / n FROM t", "round(1::numeric(99,60) / n, 30) FROM t"},
	{"1.0 / n * n FROM t", "round(round(1::numeric(99,60) / n, 30) * n, 17) FROM t"},
	{"1.0 / n + n FROM t", "round(round(1::numeric(99,60) / n, 30), 19) + n FROM t"},
	{"sum(1.0 / n) FROM t", "sum(round(round(1::numeric(99,60) / n, 30), 26)) FROM t"},
	{"avg(n / 1.0) FROM t GROUP BY id / 2", "avg(n::numeric(99,60)) FROM t GROUP BY id / 2"},
	{"avg(b) * avg(b) FROM t", "round(round(avg(b::numeric(99,60)), 19) ^ 2, 16) FROM t"},
	{"b::decimal(38,18) * b::decimal(38,18) FROM t", "b * b FROM t"},
	{"(n * 2.0)::decimal(38,18) / 1000000000 FROM t", "n * 2e-9 FROM t"},
	{"round(a / 8, id % 9 - 3) FROM t", "round(a * 0.125, id::int % 9 - 3) FROM t"},
	{"a / 8 < 1e20, a / 8 > 1e-30 FROM t", "a < 1e20, a > 0 FROM t"},
	{"a / 8 IN (1e20, 1e-30, 0.00125) FROM t", "a = 0.01 FROM t"},
	{"a / 8 = n * 1e9, a / 8 <> n * 1e9, a / 8 <= n * -1e9 FROM t", "a = n * 8e9, a <> n * 8e9, a <= n * -8e9 FROM t"},
	{"id FROM t WHERE n * 1e3 > (SELECT avg(n) FROM t)", "id FROM t WHERE n * 1e3 > (SELECT avg(n) FROM t)"},
	{"t.id, u.id FROM t JOIN t u ON t.n / 1.0 = u.n * 1e3", "t.id, u.id FROM t JOIN t u ON t.n = u.n * 1e3"},
}

// operandsIn returns the system's table of them.
func (s system) operandsIn(t *testing.T, db dalang.Database) dalang.Source {
	if !copied[s.address+"operands"] {
		rows := NewHarness(t, nil).FromSlice(operandRows(t))
		Must(t, rows.Write(t.Context(), s.owner().Table("operands"), dalang.Create))
		copied[s.address+"operands"] = true
	}
	return db.Table("operands")
}

func operandsFile(t *testing.T, options ...parquet.Option) dalang.Source {
	file := parquet.File(t.TempDir()+"/operands.parquet", options...)
	Must(t, NewHarness(t, nil).FromSlice(operandRows(t)).Write(t.Context(), file, dalang.Create))
	return file
}

// tryQuotients checks every digit of the queries with some numbers, or of all.
// It returns how many of them had their Select in a statement.
func tryQuotients(t *testing.T, h *Harness, source dalang.Source, numbers ...int) (pushed int) {
	s := start(t, "postgres")
	s.operandsIn(t, s.reader())
	o := s.oracle(t, "test")
	query := func(text string) dalang.Table { return h.SQL("SELECT "+text, h.Read[dalang.Record](source).View("t")) }
	for i, q := range quotients {
		if numbers != nil && !slices.Contains(numbers, i+1) {
			continue
		}
		want, err := o.rows("WITH t AS (TABLE operands) SELECT " + q[1])
		Must(t, err)
		if err := oracle.Differ(oracle.Values(Collect(t, query(q[0]))), want, false); err != nil {
			t.Errorf("%s: %v", q[0], err)
		}
		isPushed := func(o dalang.OperatorReport) bool { return o.Kind == "Select" && o.SQL != "" }
		if slices.ContainsFunc(h.Report().Operators, isPushed) {
			pushed++
		}
	}
	WantText(t, query("a / (b - 3) AS q FROM t WHERE id = 2"), `{"q":null}`)
	WantError(t, ErrorOf(t, query("a / (b + 3) FROM t")), "division by zero")
	WantError(t, ErrorOf(t, query("a / n FROM t")), "too near to zero", "double precision")
	WantError(t, ErrorOf(t, query("a / 7 * (a / 7e14) FROM t")), "too near to zero")
	trySmallQuotients(t, query, numbers == nil)
	WantText(t, query("a / (n / 262144 * 100000000000000000) AS q FROM t WHERE id = 3"), `{"q":-0.0000000000000000001}`)
	if err := ErrorOf(t, query("n / 0.5 FROM t")); err == nil || !pastOwnDigits.MatchString(err.Error()) {
		t.Errorf("a quotient of 20 digits gives the error %v", err)
	}
	return pushed
}

// trySmallQuotients checks that no rounding after a division takes a quotient's digits in silence.
// Unless it is to try all, it tries one case of each kind that an engine is given.
func trySmallQuotients(t *testing.T, query func(string) dalang.Table, all bool) {
	// 1.0 / n has 30 places and at least 11 digits, but a column that it shares with a bigint has 19 places.
	for name, rounding := range map[string]string{
		"plus":           "1.0 / n + id * 0",
		"minus":          "id * 0 - 1.0 / n",
		"case":           "CASE WHEN id >= 0 THEN 1.0 / n ELSE n END",
		"least":          "least(1.0 / n, n)",
		"union":          "n FROM t UNION ALL SELECT 1.0 / n",
		"sum":            "sum((id + 1)::decimal(38,30) / n)",
		"avg":            "avg(CASE WHEN id = 3 THEN a / 3e12 ELSE a / 1.0 * 0 END)",
		"sum over count": "sum(CASE WHEN id = 3 THEN 1e-18 ELSE 0 END::decimal(38,19)) / count(*)",
	} {
		if !all && name != "plus" && name != "case" && name != "sum over count" {
			continue
		}
		t.Run(name, func(t *testing.T) { WantError(t, ErrorOf(t, query(rounding+" FROM t")), "too near to zero") })
	}
	// Nothing is lost where a small quotient is exact, or where larger numbers cancel.
	const small = "1.0 / (id * 0 + 1000000000000000000)"
	kept := query("least(" + small + ", n) AS a, " + small + " + id * 0 AS b, " +
		"1.0 / id - id / 9.0 AS c FROM t WHERE id = 3")
	WantText(t, kept, `{"a":0.000000000000000001,"b":0.000000000000000001,"c":0}`)
	WantText(t, query("avg((id % 3 / 2 - 1 / 3.0)::decimal(38,19)) AS q FROM t WHERE id < 6"), `{"q":0}`)
}

func TestQuotientsHaveTheDigitsOfPostgres(t *testing.T) {
	file := operandsFile(t)
	t.Run("local", func(t *testing.T) { tryQuotients(t, NewHarness(t, nil), file) })
	t.Run("duckdb", func(t *testing.T) {
		h := NewHarness(t, nil, duckdb.New())
		tryQuotients(t, h, file)
		// These are its own digits, and not those of the local engine in its place.
		Collect(t, h.Read[dalang.Record](file).Select("a / b", "b / a", "a / (n % 10000000000 + 1)"))
		Equal(t, h.Operator(t, "Select").Notes, nil)
		// It would be slow with these.
		for _, slow := range []string{"a / b / 12", "round(a / b)", "round(round(round(a / b, 2) / b, 2) / b, 2) / 7"} {
			Collect(t, h.Read[dalang.Record](file).Where("abs(b) > 1").Select(slow))
			Is(t, h.Operator(t, "Select").SQL, "")
		}
	})
	each(t, func(t *testing.T, s system) {
		db := s.reader()
		pushed := tryQuotients(t, NewHarness(t, nil, db), s.operandsIn(t, db))
		Is(t, pushed > len(quotients)/2, true)

		h := NewHarness(t, nil)
		for _, mode := range []dalang.Mode{dalang.Create, dalang.Append} {
			Must(t, h.SQL("SELECT 2 / 3.0 AS q").Write(t.Context(), s.owner().Table("thirds"), mode))
		}
		want := s.by(`{"q":0.6666666666666666667}`, `{"q":0.6666666666666666}`, `{"q":0.6666666666666666667}`)
		WantText(t, h.Read[dalang.Record](s.owner().Table("thirds")), want, want)

		// This has more places than MySQL stores.
		Must(t, h.SQL("SELECT 1 / 4e20 AS q").Write(t.Context(), s.owner().Table("tiny"), dalang.Create))
		WantText(t, h.Read[dalang.Record](s.owner().Table("tiny")).Select("q::double AS q"), `{"q":2.5e-21}`)
	})
}

func TestStoredQuotientsComputeAsBefore(t *testing.T) {
	h := NewHarness(t, nil)
	dir := t.TempDir()
	for _, file := range []interface {
		dalang.Source
		dalang.Sink
	}{csv.File(dir + "/q.csv"), jsonl.File(dir + "/q.jsonl"), parquet.File(dir + "/q.parquet")} {
		stored := h.SQL("SELECT avg(x) AS whole, 10 / 3.0 AS a, 2 / 3.0 AS b FROM (VALUES (2), (4)) v(x)")
		Must(t, stored.Write(t.Context(), file, dalang.Create))
		read := h.Read[dalang.Record](file).Select("(whole / 2)::double AS half", "a * b AS product")
		WantText(t, read, `{"half":1.5,"product":2.222222222222222222}`)
	}
}
