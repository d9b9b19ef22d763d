package database_test

import (
	"fmt"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestANativeQueryIsATable(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE natives (id int PRIMARY KEY, name varchar(9), price decimal(6,2), born date)")
		s.exec(t, "INSERT INTO natives VALUES (1, 'b', 1.5, '2020-01-02'), (2, 'B', NULL, NULL), (3, 'a;', 4, NULL)")
		own := s.by("initcap(name)", "printf('%s', name)", "elt(1, name)")
		native := "SELECT id, name, price, born, length(" + own + ") + id AS n FROM natives WHERE name <> ';' -- all\n;"
		for name, h := range s.placements(t) {
			t.Run(name, func(t *testing.T) {
				const all = "SELECT concat_ws(' ', name, price * 2, born + 1, n) AS v FROM db.query($1) ORDER BY name"
				WantText(t, h.SQL(all, native), `{"v":"B 3"}`, `{"v":"a; 8.00 5"}`, `{"v":"b 3.00 2020-01-03 2"}`)
				const joined = "SELECT q.id FROM db.query($1) q JOIN db.natives t USING (name) " +
					"JOIN (VALUES ('b'), ('c')) v(name) USING (name)"
				WantText(t, h.SQL(joined, native), `{"id":1}`)
			})
		}
		h := beside(t, s.owner())
		WantError(t, ErrorOf(t, h.SQL("FROM db.query('SELECT nope FROM natives')")), "db.query", "nope")
		WantError(t, ErrorOf(t, h.SQL("FROM bd.query('SELECT 1')")), `no database "bd"`)
	})
}

func TestANativeQueryHasTheValuesOfItsTable(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE sundry "+s.by(
			`(a uuid, b int[], c interval, d jsonb, e numeric, f text COLLATE "POSIX", g bytea, h inet, i real)`,
			"(a blob, b boolean, c datetime, d, e decimal(5,1), f text, g real, h int, i date)",
			"(a blob, b bigint unsigned, c time(3), d datetime(6), e decimal(5,1), f enum('z', 'y'), g float, "+
				"h year, i bit(3))",
		))
		s.exec(t, "INSERT INTO sundry VALUES "+s.by(
			"(gen_random_uuid(), '{1,NULL}', '1 mon 2 s', '[1.0]', 1.25, 'é', 'x', '10.0.0.1', 0.1)",
			"(x'00ff', true, '2020-01-02 03:04:05', 7, 1.5, 'é', 0.1, 3, '2020-01-02')",
			"(x'00ff', 7, '-30:00:00.5', '2020-01-02 03:04:05.678', -9999.5, 'y', 0.1, 2020, 5)",
		))
		h := beside(t, s.reader())
		want := fmt.Sprint(Collect(t, h.SQL("FROM db.sundry")))
		Is(t, fmt.Sprint(Collect(t, h.SQL("FROM db.query('SELECT * FROM sundry')"))), want)
	})
}

func TestANativeQueryChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE untouched (n int)"+s.by("", "", " ENGINE = MyISAM"))
		s.exec(t, "INSERT INTO untouched VALUES (1)")
		writes := []string{
			"DELETE FROM untouched", "DELETE FROM untouched RETURNING n", "DROP TABLE untouched", "",
			"SELECT 1 AS n; DELETE FROM untouched",
			"SELECT 1 AS n) AS t; COMMIT; DELETE FROM untouched; COMMIT; SELECT * FROM (SELECT 1 AS n",
			"WITH gone AS (DELETE FROM untouched RETURNING n) SELECT n FROM gone",
		}
		// No rollback would undo what these do.
		switch s.kind {
		case "postgres":
			s.exec(t, "CREATE SEQUENCE guarded_ids")
			writes = append(writes, "SELECT nextval('guarded_ids')")
		case "mysql":
			s.exec(t, "CREATE FUNCTION wipe() RETURNS int DETERMINISTIC BEGIN DELETE FROM untouched; RETURN 1; END")
			writes = append(writes, "SELECT wipe() AS n")
		}
		for _, write := range writes {
			_, err := beside(t, s.owner()).SQL("SELECT * FROM db.query($1), db.untouched", write).Collect(t.Context())
			if rows := s.rows(t, "SELECT n FROM untouched"); err == nil || rows != "[[1]]" {
				t.Errorf("%s gives the error %v, and leaves %s", write, err, rows)
			}
			err = execute(t, beside(t, s.owner()), "CREATE TABLE db.unmade AS FROM db.query($1)", write)
			if rows := s.rows(t, "SELECT n FROM untouched"); err == nil || rows != "[[1]]" {
				t.Errorf("inside, %s gives the error %v, and leaves %s", write, err, rows)
			}
		}
	})
}

func TestATableIsOverwrittenFromANativeQueryOfIt(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE redone (n int)")
		s.exec(t, "INSERT INTO redone VALUES (1), (2)")
		db := s.owner()
		doubled := beside(t, db).SQL("FROM db.query('SELECT n * 2 AS n FROM redone')")
		Must(t, doubled.Write(t.Context(), db.Table("redone"), dalang.Overwrite))
		Is(t, s.rows(t, "SELECT n FROM redone ORDER BY n"), "[[2] [4]]")
	})
}

func TestAPrimaryKeyStandsForItsTablesColumns(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE paired (a int, b int, name varchar(9), code int UNIQUE, PRIMARY KEY (b, a))")
		s.exec(t, "INSERT INTO paired VALUES (1, 1, 'x', 7), (1, 2, NULL, 8)")
		const from = " FROM db.paired k JOIN (VALUES (1), (1), (2)) v(n) ON n = k.b GROUP BY "
		for name, h := range s.placements(t) {
			t.Run(name, func(t *testing.T) {
				WantText(t, h.SQL("SELECT k.*, count(*)"+from+"a, b ORDER BY code"),
					`{"a":1,"b":1,"name":"x","code":7,"count":2}`, `{"a":1,"b":2,"name":null,"code":8,"count":1}`)
				WantText(t, h.SQL("SELECT (SELECT upper(name)) AS u, n"+from+"a, b, ROLLUP (n) HAVING code = 7 ORDER BY n"),
					`{"u":"X","n":1}`, `{"u":"X","n":null}`)
				WantText(t, h.SQL("SELECT k"+from+"a, b HAVING b = 1"), `{"k":{"a":1,"b":1,"code":7,"name":"x"}}`)
				const padded = " FROM (VALUES (1), (3)) v(n) LEFT JOIN db.paired k ON n = k.b GROUP BY a, b ORDER BY a"
				WantText(t, h.SQL("SELECT k"+padded), `{"k":{"a":1,"b":1,"code":7,"name":"x"}}`, `{"k":null}`)
			})
		}
		for _, keys := range []string{"a", "code", "a, ROLLUP (b)", "a, b + 1"} {
			query := fmt.Sprint("SELECT name", from, keys)
			WantError(t, ErrorOf(t, beside(t, s.reader()).SQL(query)), `"name" must be in GROUP BY`)
		}
		const other = "SELECT o.name FROM db.paired k, db.paired o GROUP BY k.a, k.b"
		WantError(t, ErrorOf(t, beside(t, s.reader()).SQL(other)), `"name" must be in GROUP BY`)
	})
}
