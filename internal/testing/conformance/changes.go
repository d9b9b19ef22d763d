package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/testing/harness"
)

// A ChangeCase is a script that starts from the tables {t} and {s} of ChangeSetUp.
type ChangeCase struct {
	Script string
	// Want is the rows that {t} then has, in the order of its first column. With Fails it has those that it had.
	Want, Fails string
	// IsOwn says that PostgreSQL has no such statement, or does something else. It must agree with the others.
	IsOwn bool
	// NeedsDriver says that it has a part which not every database computes as dalang does.
	NeedsDriver bool
}

// ChangeSetUp is valid in PostgreSQL too.
const ChangeSetUp = `
CREATE TABLE {t} AS SELECT id::bigint, name, price::numeric(10,2), day::date FROM (VALUES
	(1, 'bolt', 1.50, '2026-01-01'), (2, 'nut', 0.25, '2026-01-01'), (3, 'pin', NULL, '2026-01-02')) v(id, name, price, day);
CREATE TABLE {s} AS SELECT id::bigint, name, price::numeric(10,2), day::date FROM (VALUES
	(2, 'it''s', 0.30, '2026-01-02'), (4, 'cog', 9, '2026-01-02')) v(id, name, price, day)`

const (
	bolt, nut, pin = "1 bolt 1.50 2026-01-01", "2 nut 0.25 2026-01-01", "3 pin - 2026-01-02"
	newNut, cog    = "2 it's 0.30 2026-01-02", "4 cog 9.00 2026-01-02"
	merge          = "MERGE INTO {t} AS t USING {s} AS s ON t.id = s.id "
	setAll         = "name = excluded.name, price = excluded.price, day = excluded.day"
)

func listed(rows ...string) string { return strings.Join(rows, "; ") }

// ChangeCases are those that every target passes.
var ChangeCases = []ChangeCase{
	{Script: "INSERT INTO {t} SELECT * FROM {s} WHERE id > 2", Want: listed(bolt, nut, pin, cog)},
	{Script: "INSERT INTO {t} (price, id) VALUES (1.005, 5), ($1, 6)", NeedsDriver: true, IsOwn: true,
		Want: listed(bolt, nut, pin, "5 - 1.01 -", "6 - 7.00 -")},
	{Script: "INSERT INTO {t} VALUES (5, 'x', 1.005, '2026-02-03')", NeedsDriver: true,
		Want: listed(bolt, nut, pin, "5 x 1.01 2026-02-03")},
	{Script: "INSERT INTO {t} BY NAME SELECT name, id FROM {s} WHERE id = 4", IsOwn: true,
		Want: listed(bolt, nut, pin, "4 cog - -")},
	{Script: "INSERT INTO {t} SELECT * FROM {s} ON CONFLICT (id) DO UPDATE SET " + setAll,
		Want: listed(bolt, newNut, pin, cog)},
	{Script: "INSERT INTO {t} (id, name) SELECT id, name FROM {s} ON CONFLICT (id) DO UPDATE SET name = excluded.name",
		Want: listed(bolt, "2 it's 0.25 2026-01-01", pin, "4 cog - -")},
	{Script: "INSERT INTO {t} SELECT * FROM {s} UNION ALL SELECT * FROM {s} ON CONFLICT (id) DO NOTHING",
		Want: listed(bolt, nut, pin, cog)},
	{Script: "INSERT INTO {t} AS t SELECT * FROM {s} ON CONFLICT (id) DO UPDATE SET price = t.price + excluded.price",
		Want: listed(bolt, "2 nut 0.55 2026-01-01", pin, cog)},
	{Script: "INSERT INTO {t} AS t SELECT * FROM {s} ON CONFLICT (id) DO UPDATE SET " + setAll + " WHERE t.price > 1",
		Want: listed(bolt, nut, pin, cog)},
	{Script: "INSERT INTO {t} SELECT 2, name, price, day FROM " +
		"(SELECT *, row_number() OVER (PARTITION BY day ORDER BY price DESC) AS n FROM {s}) s WHERE n = 1 " +
		"ON CONFLICT (id) DO UPDATE SET " + setAll, Want: listed(bolt, "2 cog 9.00 2026-01-02", pin)},
	{Script: "INSERT INTO {t} SELECT 7, name, price, day FROM {s} ON CONFLICT (id) DO UPDATE SET " + setAll,
		Fails: "id = 7"},
	{Script: "INSERT INTO {t} (id) SELECT nullif(id, 4) FROM {s} ON CONFLICT (id) DO UPDATE SET id = excluded.id",
		Fails: "has a NULL: id = NULL", IsOwn: true},

	{Script: "INSERT INTO {t} REPLACE WHERE day = '2026-01-02' SELECT * FROM {s} WHERE id = 4", IsOwn: true,
		Want: listed(bolt, nut, cog)},
	{Script: "INSERT INTO {t} REPLACE WHERE price < 1 SELECT * FROM {s} WHERE id < 0", IsOwn: true, Want: listed(bolt, pin)},
	{Script: "INSERT INTO {t} REPLACE WHERE id < 4 SELECT * FROM {s}", IsOwn: true,
		Fails: "outside the condition of those that it replaces: id = 4"},
	{Script: "INSERT INTO {t} REPLACE WHERE name ~ '^(.)(og|in)' SELECT * FROM {s} WHERE id = 4", IsOwn: true,
		NeedsDriver: true, Want: listed(bolt, nut, cog)},

	{Script: "UPDATE {t} SET price = price * 1.111 WHERE day = '2026-01-01'",
		Want: listed("1 bolt 1.67 2026-01-01", "2 nut 0.28 2026-01-01", pin)},
	{Script: "UPDATE {t} SET (id, name) = (id + 10, NULL) WHERE price IS NULL", Want: listed(bolt, nut, "13 - - 2026-01-02")},
	{Script: "UPDATE {t} t SET name = s.name FROM {s} s WHERE s.id = t.id", Want: listed(bolt, "2 it's 0.25 2026-01-01", pin)},
	{Script: "UPDATE {t} t SET name = s.name FROM {s} s WHERE s.day = t.day", IsOwn: true,
		Fails: "would change one row of the table: day = 2026-01-02"},
	{Script: "UPDATE {t} SET price = (SELECT max(price) FROM {t}) WHERE id NOT IN (SELECT id FROM {s})",
		Want: listed(bolt, nut, "3 pin 1.50 2026-01-02")},
	{Script: "UPDATE {t} SET id = 1 / (id - 2)", Fails: "division by zero"},
	{Script: "UPDATE {t} SET name = 'none' WHERE id > 9", Want: listed(bolt, nut, pin)},

	{Script: "DELETE FROM {t} WHERE price < 1", Want: listed(bolt, pin)},
	{Script: "DELETE FROM {t}"},
	{Script: "DELETE FROM {t} t USING {s} s WHERE s.day = t.day", Want: listed(bolt, nut)},
	{Script: "WITH gone AS (SELECT id FROM {s}) DELETE FROM {t} WHERE id IN (SELECT id FROM gone)", Want: listed(bolt, pin)},

	{Script: merge + "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", IsOwn: true,
		Want: listed(bolt, newNut, pin, cog)},
	{Script: merge + "WHEN MATCHED AND s.price > 1 THEN UPDATE SET price = 0 WHEN MATCHED THEN DELETE " +
		"WHEN NOT MATCHED THEN INSERT (id, day) VALUES (id, '2027-01-01')", Want: listed(bolt, pin, "4 - - 2027-01-01")},
	{Script: merge + "WHEN MATCHED THEN DO NOTHING WHEN NOT MATCHED BY SOURCE AND price IS NULL THEN DELETE " +
		"WHEN NOT MATCHED BY SOURCE THEN UPDATE SET name = 'old'", Want: listed("1 old 1.50 2026-01-01", nut)},
	{Script: merge + "WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.name, s.price, s.day) " +
		"WHEN NOT MATCHED BY SOURCE THEN DELETE", NeedsDriver: true, Want: listed(nut, cog)},
	{Script: merge + "AND t.day = '2026-01-02' WHEN MATCHED THEN DELETE " +
		"WHEN NOT MATCHED AND EXISTS (SELECT 1 FROM {t} o WHERE o.id = s.id) THEN INSERT (id) VALUES (-s.id)",
		Want: listed("-2 - - -", bolt, nut, pin)},
	{Script: merge + "WHEN MATCHED THEN UPDATE SET price = 8 / (s.id - 4) WHEN NOT MATCHED THEN DO NOTHING",
		Want: listed(bolt, "2 nut -4.00 2026-01-01", pin)},
	{Script: "MERGE INTO {t} t USING {s} s ON t.day = s.day WHEN MATCHED THEN DELETE", Fails: "day = 2026-01-02"},
	{Script: "MERGE INTO {t} t USING {s} s ON t.day = s.day WHEN MATCHED AND s.id = 4 THEN DELETE", Want: listed(bolt, nut)},

	{Script: "MERGE WITH SCHEMA EVOLUTION INTO {t} t USING (SELECT id, id * 2 AS twice FROM {s}) s ON t.id = s.id " +
		"WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *", IsOwn: true, NeedsDriver: true,
		Want: listed(bolt+" -", nut+" 4", pin+" -", "4 - - - 8")},
	{Script: "INSERT WITH SCHEMA EVOLUTION INTO {t} SELECT 'x' AS note, 5 AS id", IsOwn: true, NeedsDriver: true,
		Want: listed(bolt+" -", nut+" -", pin+" -", "5 - - - x")},
	{Script: "INSERT INTO {t} BY NAME SELECT 'x' AS note", IsOwn: true, Fails: `there is no column "note"`},
	{Script: "CREATE OR REPLACE TABLE {t} AS SELECT id, name AS part FROM {s}", IsOwn: true, Want: "2 it's; 4 cog"},
	{Script: "CREATE TABLE IF NOT EXISTS {t} AS SELECT * FROM {s}", NeedsDriver: true, Want: listed(bolt, nut, pin)},
	{Script: "CREATE TABLE {t} AS SELECT * FROM {s}", Fails: "exists"},
	{Script: "DROP TABLE {t}; DROP TABLE IF EXISTS {t}; CREATE TABLE {t} (n bigint); INSERT INTO {t} SELECT id FROM {s}",
		Want: "2; 4"},
}

// ChangeTables are the names of two tables that do not exist yet, as a statement writes them.
type ChangeTables struct{ T, S string }

// Fill puts them into a script.
func (names ChangeTables) Fill(script string) string {
	return strings.NewReplacer("{t}", names.T, "{s}", names.S).Replace(script)
}

// RunChanges runs each case on new tables. prepare and then, which may be nil, are called before and after its script.
func RunChanges(
	t *testing.T, h *harness.Harness, newTables func(number int) ChangeTables,
	prepare, then func(*testing.T, ChangeCase, ChangeTables),
) {
	for number, c := range ChangeCases {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Log(c.Script)
			names := newTables(number)
			_, err := h.Exec(t.Context(), names.Fill(ChangeSetUp))
			harness.Must(t, err)
			if prepare != nil {
				prepare(t, c, names)
			}
			var values []any
			if strings.Contains(c.Script, "$1") {
				values = []any{7}
			}
			_, err = h.Exec(t.Context(), names.Fill(c.Script), values...)
			if c.Fails != "" {
				harness.WantError(t, err, c.Fails)
			} else {
				harness.Must(t, err)
			}
			if then != nil {
				then(t, c, names)
			}
			c.Check(t, h, names)
		})
	}
}

// Check compares the rows of the table with those that it should have after the script.
func (c ChangeCase) Check(t *testing.T, h *harness.Harness, names ChangeTables) {
	t.Helper()
	want := c.Want
	if c.Fails != "" {
		want = listed(bolt, nut, pin)
	}
	harness.Is(t, Listing(t, h.SQL(names.Fill("SELECT * FROM {t} ORDER BY 1"))), want)
}

// Listing spells rows as the cases do.
func Listing(t *testing.T, rows dalang.Table) string {
	t.Helper()
	var lines []string
	for _, row := range harness.Collect(t, rows) {
		var values []string
		for i := range row.Columns() {
			text := strings.TrimSuffix(fmt.Sprint(row.At(i)), " 00:00:00 +0000 UTC")
			values = append(values, strings.Replace(text, "<nil>", "-", 1))
		}
		lines = append(lines, strings.Join(values, " "))
	}
	return listed(lines...)
}
