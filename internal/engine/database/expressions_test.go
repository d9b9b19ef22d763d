package database_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/platform/duckdb"
)

var draws = flag.Int("draws", 100, "how many random expressions and queries to try")

var sharedSeed struct {
	sync.Once
	value uint64
}

// seed is the same for all tests, since they share the tables that are drawn from it.
func seed(t *testing.T) uint64 {
	sharedSeed.Do(func() { sharedSeed.value = Seed(t) })
	return sharedSeed.value
}

// A trial is an expression, with PostgreSQL's value for each row of awkward for which it has one.
type trial struct {
	oracle.Expression
	values map[int]any
	// refusals has the rows that PostgreSQL shows to be past a limit of dalang's, each with a part of the error.
	refusals map[int]string
}

func awkwardRows(t *testing.T) (rows []oracle.Awkward) {
	pick := oracle.Picker(rand.New(rand.NewPCG(seed(t), 0)).IntN)
	for len(rows) < 40 {
		row := pick.Row()
		if row.S == nil || !strings.Contains(*row.S, "\x00") {
			row.ID = len(rows)
			rows = append(rows, row)
		}
	}
	return rows
}

// holds leaves out what SQLite and MySQL have no value for.
func (s system) holds(row oracle.Awkward) bool {
	switch {
	case s.kind != "postgres" && row.F != nil && fmt.Sprint(*row.F) == "-0":
		return false
	case s.kind == "sqlite":
		return (row.F == nil || !math.IsNaN(*row.F)) && (row.W == nil || math.Abs(row.W.Float64()) < 10)
	case s.kind == "mysql":
		return row.F == nil || math.Abs(*row.F) <= math.MaxFloat64
	}
	return true
}

// awkward returns the rows that the system's table of that name has.
func (s system) awkward(t *testing.T) []oracle.Awkward {
	rows := slices.DeleteFunc(slices.Clone(awkwardRows(t)), func(row oracle.Awkward) bool { return !s.holds(row) })
	if !copied[s.address+"awkward"] {
		Must(t, NewHarness(t, nil).FromSlice(rows).Write(t.Context(), s.owner().Table("awkward"), dalang.Create))
		copied[s.address+"awkward"] = true
		s.exec(t, s.by(`ALTER TABLE awkward ALTER "S" TYPE text COLLATE "de-x-icu"`, "ANALYZE awkward", "ALTER TABLE awkward MODIFY S VARCHAR(37)"))
		for _, column := range "IFDSA" {
			s.exec(t, fmt.Sprintf(s.by(`CREATE INDEX ON awkward ("%c")`, "CREATE INDEX awkward_%[1]c ON awkward (%[1]c)", "ALTER TABLE awkward ADD INDEX (%c)"), column))
		}
	}
	return rows
}

func awkwardFile(t *testing.T, options ...parquet.Option) dalang.Source {
	file := parquet.File(t.TempDir()+"/awkward.parquet", options...)
	Must(t, NewHarness(t, nil).FromSlice(awkwardRows(t)).Write(t.Context(), file, dalang.Create))
	return file
}

// readAwkward gives the instants their zone back, which a new table in MySQL lacks.
func readAwkward(h *Harness, source dalang.Source) dalang.Table {
	return h.Read[dalang.Record](source).Select("id", "i", "n", "f", "r", "d", "w", "s", "b", "a", "t", "z::timestamptz AS z")
}

func idIn(ids []int) string {
	return "id IN " + strings.NewReplacer("[", "(", "]", ")", " ", ",").Replace(fmt.Sprint(ids))
}

// asPostgresNames lets a query's text name the columns in any case, as dalang does.
const asPostgresNames = `(SELECT * FROM awkward) AS awkward(id, i, n, f, r, d, w, s, b, a, t, z)`

var drawn []trial

func trials(t *testing.T) []trial {
	if drawn != nil {
		return drawn
	}
	s, pick := start(t, "postgres"), oracle.Picker(rand.New(rand.NewPCG(seed(t), 1)).IntN)
	rows, o := s.awkward(t), s.oracle(t, "test")
	for range *draws {
		c := trial{Expression: pick.Expression(pick.Kind(), 1+pick(3)), refusals: map[int]string{}}
		c.values = o.valuesOf(t, c.Postgres, len(rows))
		for _, limit := range c.Limits {
			for id, isPast := range o.valuesOf(t, limit.IsPast, len(rows)) {
				if isPast == true {
					c.refusals[id] = limit.Error
				}
			}
		}
		drawn = append(drawn, c)
	}
	return drawn
}

// valuesOf computes an expression for each of the rows of awkward, by their ID. It leaves out those for which it fails.
func (o postgresOracle) valuesOf(t *testing.T, expression string, rows int) map[int]any {
	const dataException = "SQLSTATE 22"
	query := "SELECT id, " + expression + " FROM " + asPostgresNames
	answers, err := o.rows(query)
	if err != nil {
		answers = nil
		for id := range rows {
			answer, err := o.rows(fmt.Sprint(query, " WHERE id = ", id))
			if err != nil && !strings.Contains(err.Error(), dataException) {
				t.Fatalf("%s: %v", query, err)
			}
			answers = append(answers, answer...)
		}
	}
	values := map[int]any{}
	for _, answer := range answers {
		values[int(answer[0].(int64))] = answer[1]
	}
	return values
}

// pastOwnDigits matches what dalang and the engines say of a decimal of more than 38 digits. Whether one needs so many
// depends on its type and not only on its value, so PostgreSQL cannot tell, as it does for the other limits.
var pastOwnDigits = regexp.MustCompile(`(?i)38 digits|precision 38|decimal\(38`)

// pastOwnPlaces is said of a quotient that its places would round to 0. Their number depends on the types too.
const pastOwnPlaces = "too near to zero for its decimal places"

// try checks the values of the rows that have one, and that a row which has none fails.
// It reports whether it saw a statement.
func (c trial) try(t *testing.T, h *Harness, source dalang.Source, rows []oracle.Awkward) (pushed bool) {
	var sound, pastLimits, failing []int
	for _, row := range rows {
		_, hasValue := c.values[row.ID]
		switch {
		case !hasValue:
			failing = append(failing, row.ID)
		case c.refusals[row.ID] != "":
			pastLimits = append(pastLimits, row.ID)
		default:
			sound = append(sound, row.ID)
		}
	}
	run := func(ids ...int) ([]dalang.Record, error) {
		return readAwkward(h, source).Where(idIn(ids)).Select("id", c.Own+" AS x").Collect(t.Context())
	}
	compare := func(refusal string, ids ...int) {
		got, err := run(ids...)
		if err == nil {
			var want [][]any
			for _, id := range ids {
				want = append(want, []any{int64(id), c.values[id]})
			}
			err = oracle.Differ(oracle.Values(got), want, false)
		} else if c.HasDecimals && pastOwnDigits.MatchString(err.Error()) {
			return
		} else if strings.Contains(c.Own, "/") && strings.Contains(err.Error(), pastOwnPlaces) {
			return
		} else if refusal != "" && strings.Contains(err.Error(), refusal) {
			return
		}
		if err != nil {
			t.Errorf("%s\n%s\n%v\n%.1500s", c.Own, c.Postgres, err, statements(h.Report()))
		}
	}
	if len(sound) > 0 {
		compare("", sound...)
		isPushed := func(o dalang.OperatorReport) bool { return o.SQL != "" && o.Kind == "Select" }
		pushed = slices.ContainsFunc(h.Report().Operators, isPushed)
	}
	// Such a row has its value if the part that is past the limit is not reached.
	if len(pastLimits) > 0 {
		compare(c.refusals[pastLimits[0]], pastLimits[0])
	}
	// An engine may skip a part that fails where another settles the value, so only a lone operation must fail.
	if len(failing) > 0 && strings.Count(c.Own, "(") <= 2 && c.Kind != "B" {
		got, err := run(failing[0])
		if err == nil && got[0].At(1) != nil {
			const message = "%s gives %v, where PostgreSQL fails with\n%s\n%.1500s"
			t.Errorf(message, c.Own, got, c.Postgres, statements(h.Report()))
		}
	}
	return pushed
}

func tryAll(t *testing.T, some []trial, h *Harness, source dalang.Source, rows []oracle.Awkward) (pushed int) {
	for _, c := range some {
		if c.try(t, h, source, rows) {
			pushed++
		}
	}
	t.Log(pushed, "of", len(some), "ran as SQL")
	return pushed
}

func TestRandomExpressions(t *testing.T) {
	all, file := trials(t), awkwardFile(t)
	t.Run("local", func(t *testing.T) { tryAll(t, all, NewHarness(t, nil), file, awkwardRows(t)) })
	t.Run("duckdb", func(t *testing.T) { tryAll(t, all, NewHarness(t, nil, duckdb.New()), file, awkwardRows(t)) })
	each(t, func(t *testing.T, s system) {
		db := s.reader()
		Is(t, tryAll(t, all, NewHarness(t, nil, db), db.Table("awkward"), s.awkward(t)) > len(all)/4, true)
	})
}
