package database_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

const ranInside = "so no row left it"

// wantPushed checks that the database computes all of each query, and gives the answer of the kernels.
func (s system) wantPushed(t *testing.T, queries ...string) {
	t.Helper()
	pushed, pulled := NewHarness(t, nil, s.owner()), s.pulling(t)
	for _, query := range queries {
		want := oracle.Values(Collect(t, pulled.SQL(query)))
		check(t, pushed, pushed.SQL(query), query, want, false)
		// Only the making of records is left.
		if r := pushed.Report(); len(statements(r)) != 1 || strings.Count(r.String(), "in dalang") > 1 {
			t.Errorf("%s is not one statement:\n%v", query, r)
		}
	}
}

func TestWindowsAreComputedInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.awkward(t)
		var queries []string
		over := func(calls, window string) {
			list := strings.ReplaceAll(calls, ";", " OVER w,")
			queries = append(queries, "SELECT id, "+list+" OVER w FROM db.awkward WINDOW w AS ("+window+")")
		}
		for _, window := range []string{"PARTITION BY b, a ORDER BY s DESC", "PARTITION BY i % 3 ORDER BY d NULLS FIRST, t", "ORDER BY f"} {
			over("rank(); dense_rank(); percent_rank(); cume_dist(); count(*); count(s); sum(d); avg(d)", window)
		}
		over("row_number(); ntile(3); lag(s); lead(d, 2); lag(t, 0); lag(i, 2, -id); lead(s, 3, 'none'); lag(f); lead(b)", "PARTITION BY b ORDER BY id DESC")
		over("min(s); max(s); min(f); max(d); max(t); min(b); count(*)", "PARTITION BY i % 3")
		frames := []string{"ROWS 2 PRECEDING", "ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING", "ROWS BETWEEN 1 FOLLOWING AND 4 FOLLOWING"}
		if s.kind != "mysql" {
			frames = append(frames, "ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW", "ROWS UNBOUNDED PRECEDING")
			over("count(*); sum(d)", "ORDER BY a GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING")
		}
		const ofFrames = "first_value(s); last_value(d); nth_value(t, 2); count(s); sum(d); sum(id)"
		for _, frame := range frames {
			over(ofFrames+"; min(s); max(d)", "PARTITION BY b ORDER BY id "+frame)
		}
		over(ofFrames, "PARTITION BY b ORDER BY id")
		over(ofFrames, "ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING")
		s.wantPushed(t, append(queries, "SELECT id FROM db.awkward QUALIFY row_number() OVER (PARTITION BY s ORDER BY id) <= 2")...)
	})
}

func TestGroupsAreLimitedAndSubqueriesTestedInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.awkward(t)
		s.wantPushed(t,
			"SELECT DISTINCT ON (s) s, id FROM db.awkward ORDER BY s, id DESC",
			"SELECT DISTINCT ON (b, a) id + 1 FROM db.awkward ORDER BY b DESC, a, d NULLS FIRST, id",
			"SELECT id FROM db.awkward WHERE id < 3 OR s IN (SELECT s FROM db.awkward WHERE id % 5 = 0)",
			"SELECT id FROM db.awkward x WHERE NOT EXISTS (FROM db.awkward y WHERE y.s = x.s AND y.id > x.id)",
			"SELECT id, d NOT IN (SELECT d FROM db.awkward WHERE id % 5 = 0) FROM db.awkward",
			"SELECT id, EXISTS (FROM db.awkward y WHERE y.s = x.s AND y.id > x.id) FROM db.awkward x",
			"SELECT id FROM db.awkward x WHERE b OR NOT EXISTS (FROM db.awkward y WHERE y.id > x.id + 3 AND y.b)",
		)
	})
}

func TestADivisionRunsInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		s.exec(t, `CREATE TABLE shares (id int PRIMARY KEY, n bigint, d decimal(9,2), f double precision);
			INSERT INTO shares VALUES (1, 3, 0.05, 1.5), (2, -7, 1000, 4), (3, NULL, NULL, NULL)`)
		Must(t, execute(t, h, "UPDATE db.shares SET n = 100 / n, d = d / (id + 1), f = 3 / f"))
		wantNote(t, h, ranInside)
		const want = `{"v":"33 0.03 2 / -14 333.33 0.75 / "}`
		all := h.SQL("SELECT string_agg(concat_ws(' ', n, d, f), ' / ' ORDER BY id) AS v FROM db.shares")
		WantText(t, all, want)
		for _, column := range []string{"n", "d", "f"} {
			WantError(t, execute(t, h, fmt.Sprintf("UPDATE db.shares SET %[1]s = %[1]s / (id - 2)", column)), "division by zero")
			Must(t, execute(t, h, fmt.Sprintf("UPDATE db.shares SET %[1]s = %[1]s / (id - 3) WHERE id > 2", column)))
		}
		if execute(t, h, "UPDATE db.shares SET d = d / 0.000001") == nil {
			t.Error("a quotient was cut to fit its column")
		}
		WantText(t, all, want)
	})
}

func TestRowsAreNumberedInTheirOrderInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db := s.owner()
		h := beside(t, db)
		s.exec(t, `CREATE TABLE runners (name varchar(9), seconds int); INSERT INTO runners VALUES ('b', 3), ('c', NULL), ('a', 5), ('D', 1);
			CREATE TABLE places (place `+s.serial()+`, name varchar(5) UNIQUE, seconds int)`)
		for script, want := range map[string]string{
			"INSERT INTO db.places (name) SELECT name FROM db.runners ORDER BY seconds DESC":                                     "[[c] [a] [b] [D]]",
			"INSERT INTO db.places (name) SELECT name FROM db.runners ORDER BY name LIMIT 3":                                     "[[D] [a] [b]]",
			"INSERT INTO db.places (name) SELECT name FROM db.query('SELECT * FROM runners') ORDER BY seconds":                   "[[D] [b] [a] [c]]",
			"INSERT INTO db.places (name) SELECT DISTINCT ON (seconds > 2) name FROM db.runners ORDER BY seconds > 2 DESC, name": "[[c] [a] [D]]",
		} {
			Must(t, execute(t, h, "DELETE FROM db.places; "+script))
			wantNote(t, h, ranInside)
			Is(t, s.rows(t, "SELECT name FROM places ORDER BY place"), want)
		}
		s.exec(t, "DELETE FROM places")
		Must(t, execute(t, h, "INSERT INTO db.places (seconds) SELECT seconds FROM db.runners ORDER BY name DESC"))
		wantNote(t, h, ranInside)
		Is(t, s.rows(t, "SELECT seconds FROM places ORDER BY place"), "[[<nil>] [3] [5] [1]]")

		s.exec(t, "DELETE FROM places")
		slowest := h.SQL("SELECT name FROM db.query('SELECT * FROM runners') ORDER BY seconds DESC")
		Must(t, slowest.Write(t.Context(), db.Table("places"), dalang.Upsert, dalang.Key("name")))
		wantNote(t, h, ranInside)
		Is(t, s.rows(t, "SELECT name FROM places ORDER BY place"), "[[c] [a] [b] [D]]")
	})
}
