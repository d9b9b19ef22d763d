package database_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

func execute(t *testing.T, h *Harness, script string, args ...any) error {
	_, err := h.Exec(t.Context(), script, args...)
	return err
}

func TestUpsert(t *testing.T) {
	type reading struct {
		Sensor  string
		Version int
		Value   *float64
	}
	each(t, func(t *testing.T, s system) {
		db := s.owner()
		h, readings := beside(t, db), db.Table("readings")
		upsert := func(rows []reading, options ...dalang.WriteOption) error {
			return h.FromSlice(rows).Select("sensor AS sensor", "version AS version").Write(t.Context(), readings, dalang.Upsert, options...)
		}
		want := func(rows string) { t.Helper(); Is(t, s.rows(t, "SELECT * FROM readings ORDER BY version"), rows) }

		WantError(t, upsert([]reading{{"a", 1, nil}}), "no primary key")
		first := []reading{{"a", 1, nil}, {"A", 2, nil}, {"a ", 3, nil}}
		Must(t, upsert(first, dalang.Key("sensor")))
		Must(t, upsert(first)) // the key has become the primary one
		want("[[a 1] [A 2] [a  3]]")

		twice := []reading{{"b", 4, nil}, {"A", 6, nil}, {"A", 5, nil}, {"A", 6, nil}}
		WantError(t, upsert(twice), "several rows to write have one key", "sensor = A")
		want("[[a 1] [A 2] [a  3]]")
		Must(t, upsert(twice, dalang.LatestBy("version")))
		want("[[a 1] [a  3] [b 4] [A 6]]")

		wider := h.FromSlice([]reading{{"b", 7, new(0.5)}})
		WantError(t, wider.Write(t.Context(), readings, dalang.Upsert), `there is no column "Value"`)
		Must(t, wider.Write(t.Context(), readings, dalang.Upsert, dalang.NewColumns()))
		Is(t, s.rows(t, "SELECT * FROM readings ORDER BY 2"), "[[a 1 <nil>] [a  3 <nil>] [A 6 <nil>] [b 7 0.5]]")
	})
}

func TestAKeyIsEqualAsItsUniqueIndexSays(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		s.exec(t, s.by("CREATE EXTENSION IF NOT EXISTS citext", "SELECT 1", "SELECT 1"))
		column := s.by("citext", "TEXT COLLATE NOCASE", "VARCHAR(9) COLLATE utf8mb4_general_ci")
		s.exec(t, "CREATE TABLE folded (k "+column+" UNIQUE, n int); INSERT INTO folded VALUES ('a', 1)")
		upsert := func(table, rows string) error {
			return h.SQL("FROM (VALUES "+rows+") v(k, n)").Write(t.Context(), s.owner().Table(table), dalang.Upsert, dalang.Key("k"))
		}
		Must(t, upsert("folded", "('A', 2)"))
		WantError(t, upsert("folded", "('b', 3), ('B', 4)"), "several rows to write have one key")
		Is(t, s.rows(t, "SELECT * FROM folded"), "[[a 2]]")

		s.exec(t, "CREATE TABLE unfolded (k "+column+", n int); INSERT INTO unfolded VALUES ('a', 1)")
		Must(t, upsert("unfolded", "('A', 2), ('b', 3), ('B', 4)"))
		Is(t, s.rows(t, "SELECT * FROM unfolded ORDER BY n"), "[[a 1] [A 2] [b 3] [B 4]]")
	})
}

func TestAnUpsertLeavesOtherColumnsAndOtherKeysAlone(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		s.exec(t, `CREATE TABLE members (id int PRIMARY KEY, mail varchar(9) UNIQUE, born int NOT NULL, level int DEFAULT 5);
			INSERT INTO members VALUES (1, 'a@x', 1990, 1)`)
		Must(t, execute(t, h, "INSERT INTO db.members (id, mail) VALUES (1, 'b@x') ON CONFLICT DO UPDATE SET mail = excluded.mail"))
		const whole = "INSERT INTO db.members VALUES (2, $1, 2000) ON CONFLICT DO UPDATE SET mail = excluded.mail, born = excluded.born"
		if execute(t, h, whole, "b@x") == nil {
			t.Error("a row has taken another's unique value")
		}
		Must(t, execute(t, h, whole, "c@x"))
		Is(t, s.rows(t, "SELECT * FROM members ORDER BY id"), "[[1 b@x 1990 1] [2 c@x 2000 5]]")
	})
}

func TestWiderTypes(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		s.exec(t, "CREATE TABLE slim (n int NOT NULL DEFAULT 7, d decimal(4,1)); INSERT INTO slim VALUES (1, 999.5)")
		rows := h.SQL("SELECT 5000000000 AS n, 0.125 AS d")
		WantError(t, rows.Write(t.Context(), s.owner().Table("slim"), dalang.Append), "column")
		Must(t, rows.Write(t.Context(), s.owner().Table("slim"), dalang.Append, dalang.NewColumns()))
		s.exec(t, "INSERT INTO slim (d) VALUES (1)")
		floats := h.SQL("SELECT 1.5::float8 AS n, 1.5::float8 AS d")
		WantError(t, floats.Write(t.Context(), s.owner().Table("slim"), dalang.Append, dalang.NewColumns()), `column "n"`)
		Is(t, s.rows(t, "SELECT * FROM slim ORDER BY n"), "[[1 999.500] [7 1.000] [5000000000 0.125]]")
	}, "postgres", "mysql", "mariadb")
}

func TestReplacingSparesWhatRefersToTheRows(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		s.exec(t, `CREATE TABLE days (id int PRIMARY KEY, v int); INSERT INTO days VALUES (1, 0);
			CREATE TABLE notes (day int, FOREIGN KEY (day) REFERENCES days (id) ON DELETE CASCADE); INSERT INTO notes VALUES (1)`)
		rows, days := h.SQL("SELECT 1 AS id, 1 AS v"), s.owner().Table("days")
		WantError(t, rows.Write(t.Context(), days, dalang.Overwrite, dalang.Where("id = $1", 1)), "a foreign key of notes")
		WantError(t, execute(t, h, "CREATE OR REPLACE TABLE db.days AS SELECT 1 AS id"), "a foreign key of notes")
		WantError(t, execute(t, h, "DROP TABLE db.days"), "a foreign key of notes")
		WantError(t, rows.Write(t.Context(), days, dalang.ReplacePartitions), "no partitions")
		Must(t, rows.Write(t.Context(), days, dalang.Upsert))
		Is(t, s.rows(t, "SELECT * FROM notes, days"), "[[1 1 1]]")
		Must(t, execute(t, h, "DELETE FROM db.days WHERE id = 1"))
		Is(t, s.rows(t, "SELECT * FROM notes"), "[]")
	})
}

func TestNothingIsRoundedOrCutInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db := s.owner()
		h := beside(t, db)
		moment := s.by("timestamp", "", "datetime")
		s.exec(t, fmt.Sprintf(`CREATE TABLE exacting (id int, s varchar(9), d decimal(9,3), at %[1]s(6), f double precision);
			INSERT INTO exacting VALUES (1, 'ab', 1.5, '2026-01-01 10:00:00', 0.5), (2, 'ab  ', 1.555, '2026-01-01 10:00:00.5', 0.1);
			CREATE TABLE rough (s varchar(2), d decimal(9,2), at %[1]s(0), f float4)`, moment))
		for _, column := range []string{"s", "d", "at"} {
			write := func(id int) error {
				return h.SQL("SELECT "+column+" FROM db.exacting WHERE id = $1", id).Write(t.Context(), db.Table("rough"), dalang.Append)
			}
			Must(t, write(1))
			wantNote(t, h, ranInside)
			WantError(t, write(2), fmt.Sprintf("column %q", column), "would not keep")
		}
		Is(t, s.rows(t, "SELECT count(*) FROM rough"), "[[3]]")

		// These convert as a load does.
		Must(t, h.SQL("SELECT f FROM db.exacting").Write(t.Context(), db.Table("rough"), dalang.Append))
		s.exec(t, "CREATE TABLE zoned (z "+s.by("timestamptz", "", "timestamp")+", t time); INSERT INTO zoned VALUES ('2026-01-01 10:00:00', '09:30')")
		Must(t, execute(t, h, "CREATE TABLE db.zoned_copy AS FROM db.zoned"))

		Must(t, execute(t, h, "INSERT INTO db.rough (s, at) VALUES ('up', '2026-01-01 10:00:00.75')"))
		WantText(t, h.SQL("SELECT at::text FROM db.rough WHERE s = 'up'"), `{"at":"2026-01-01 10:00:01"}`)
	}, "postgres", "mysql", "mariadb")
}

func TestEveryTypeIsCopiedInside(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db := s.owner()
		h := beside(t, db)
		s.awkward(t)
		rows := func(table string) [][]any { return oracle.Values(Collect(t, h.SQL("FROM db."+table))) }
		for _, script := range []string{
			"CREATE TABLE db.twin AS FROM db.awkward",
			"INSERT INTO db.twin REPLACE WHERE true FROM db.awkward",
			"MERGE INTO db.twin t USING db.awkward s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
		} {
			if strings.HasPrefix(script, "MERGE") && s.kind == "mysql" {
				WantError(t, execute(t, h, script), "no primary key")
				s.exec(t, "ALTER TABLE twin ADD PRIMARY KEY (id)")
			}
			Must(t, execute(t, h, script))
			wantNote(t, h, ranInside)
			Must(t, oracle.Differ(rows("twin"), rows("awkward"), false))
		}
		Must(t, h.SQL("FROM db.twin WHERE id >= 0").Write(t.Context(), db.Table("twin"), dalang.Overwrite))
		wantNote(t, h, ranInside)
		Must(t, oracle.Differ(rows("twin"), rows("awkward WHERE id >= 0"), false))
	})
}

func TestPostgreSQLsOwnTypesAreChangedInside(t *testing.T) {
	s := start(t, "postgres")
	h := beside(t, s.owner())
	s.exec(t, `CREATE TYPE size AS ENUM ('small', 'large');
		CREATE TABLE unusual (id uuid PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, e size, j jsonb, a int[], i inet, p interval, x numeric);
		CREATE TABLE "unusual ""2""" (LIKE unusual INCLUDING ALL);
		INSERT INTO unusual OVERRIDING SYSTEM VALUE
			VALUES ('0a1b2c3d-0000-4000-8000-00000000abcd', 50, 'large', '{"a": "''"}', '{1,NULL}', '10.0.0.1', '1 day', 1.5)`)
	Must(t, execute(t, h, `INSERT INTO db."unusual ""2""" FROM db.unusual`))
	Must(t, execute(t, h, `UPDATE db."unusual ""2""" SET e = 'small', j = '[1]' WHERE n = 50`))
	Must(t, execute(t, h, `MERGE INTO db."unusual ""2""" t USING db.unusual s ON t.id = s.id WHEN MATCHED THEN UPDATE SET e = s.e, j = s.j`))
	wantNote(t, h, ranInside)
	const asText = `SELECT id::text, n, e::text, j::text, a::text, i::text, p::text, x::float8 FROM `
	Is(t, s.rows(t, asText+`"unusual ""2"""`), s.rows(t, asText+"unusual"))
	Is(t, s.rows(t, `INSERT INTO "unusual ""2""" (id) VALUES (gen_random_uuid()) RETURNING n`), "[[51]]")
}

func together(n int, job func(i int) error) error {
	errs := make([]error, n)
	var jobs sync.WaitGroup
	for i := range n {
		jobs.Go(func() { errs[i] = job(i) })
	}
	jobs.Wait()
	return errors.Join(errs...)
}

func TestJobsThatCreateOneTableAtOnce(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		const jobs = 3
		h := beside(t, s.owner())
		write := func(table string, mode dalang.Mode, options ...dalang.WriteOption) error {
			var ready sync.WaitGroup
			ready.Add(jobs)
			return together(jobs, func(i int) error {
				// No job has a row before all have found the table missing.
				meet := sync.OnceFunc(func() { ready.Done(); ready.Wait() })
				if s.kind == "postgres" {
					meet() // its first creator holds the others up before they read
				}
				rows := h.FromSlice([]item{{i, "a"}, {9, "b"}}).Map(func(i item) item { meet(); return i })
				return rows.Write(t.Context(), s.owner().Table(table), mode, options...)
			})
		}
		Must(t, write("appended", dalang.Append))
		Must(t, write("upserted", dalang.Upsert, dalang.Key("id")))
		Must(t, write("overwritten", dalang.Overwrite))
		Is(t, errors.Is(write("created", dalang.Create), fs.ErrExist), true)
		Must(t, together(jobs, func(int) error { return execute(t, h, "CREATE TABLE IF NOT EXISTS db.made AS SELECT 1 AS n") }))
		for table, rows := range map[string]int{"appended": 6, "upserted": 4, "overwritten": 2, "created": 2, "made": 1} {
			Is(t, s.rows(t, "SELECT count(*) FROM "+table), fmt.Sprintf("[[%d]]", rows))
		}
	})
}

func TestRivalWritersLoseNothing(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		const rounds = 4
		inside, pulling := beside(t, s.owner()), s.pulling(t)
		s.exec(t, "CREATE TABLE tally (id int PRIMARY KEY, n int); INSERT INTO tally VALUES (0, 0); CREATE TABLE daily (day int, n int)")
		const increment = "UPDATE db.tally SET n = n + 1 WHERE id = 0"
		writers := []func(round int) error{
			func(int) error { return execute(t, inside, increment) },
			func(int) error { return execute(t, pulling, increment) },
			func(int) error {
				return pulling.SQL("SELECT id, n + 1 AS n FROM db.tally WHERE id = 0").Write(t.Context(), s.owner().Table("tally"), dalang.Upsert)
			},
			func(round int) error {
				_, err := s.admin.Exec(s.by("", "PRAGMA busy_timeout = 30000; ", "") + fmt.Sprintf("UPDATE tally SET n = n + 1 WHERE id = 0; INSERT INTO tally VALUES (%d, 0)", round+1))
				return err
			},
			func(round int) error {
				return together(2, func(int) error {
					return execute(t, inside, "INSERT INTO db.daily REPLACE WHERE day = $1 VALUES ($1, 1)", round)
				})
			},
		}
		Must(t, together(len(writers), func(i int) (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				err = writers[i](round)
			}
			return err
		}))
		Is(t, s.rows(t, "SELECT count(*), max(n) FROM tally"), fmt.Sprintf("[[%d %d]]", rounds+1, 4*rounds))
		Is(t, s.rows(t, "SELECT count(*) FROM daily"), fmt.Sprintf("[[%d]]", rounds))
	})
}

func TestShowTables(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE shown (n int)")
		rows, err := beside(t, s.owner()).Exec(t.Context(), "CREATE VIEW v AS FROM db.shown; SHOW TABLES")
		Must(t, err)
		WantParts(t, fmt.Sprint(rows), `{"name":"db.shown"}`, `{"name":"v"}`)
		Is(t, strings.Contains(fmt.Sprint(rows), "information_schema"), false)
	})
}

func TestAnOverwriteOfItsOwnInputThatIsPartlyFetched(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		db := s.owner()
		h := beside(t, db)
		s.exec(t, "CREATE TABLE ranked (id int, parent int); INSERT INTO ranked VALUES (1, 2), (2, 3), (3, 3)")
		rows := h.SQL(`WITH top AS (SELECT id FROM db.ranked ORDER BY id DESC LIMIT 2)
			SELECT t.* FROM db.ranked t JOIN top a ON t.id = a.id JOIN top b ON t.parent = b.id`)
		Must(t, rows.Write(t.Context(), db.Table("ranked"), dalang.Overwrite))
		Is(t, s.rows(t, "SELECT * FROM ranked ORDER BY id"), "[[2 3] [3 3]]")
	})
}

func TestTablesWithMoreThanColumns(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner(), s.open("other", "admin", ""))
		s.exec(t, "CREATE TABLE doubled (n int, twice int GENERATED ALWAYS AS (2 * n) STORED); INSERT INTO doubled (n) VALUES (1), (2)")
		Must(t, execute(t, h, "DELETE FROM db.doubled WHERE twice = 2"))
		Must(t, execute(t, h, "INSERT WITH SCHEMA EVOLUTION INTO db.doubled SELECT (n + 1)::int AS n, 1 AS more FROM other.doubled"))
		Is(t, s.rows(t, "SELECT * FROM doubled ORDER BY n"), "[[2 4 <nil>] [3 6 1]]")

		s.exec(t, `CREATE TABLE employees (id int PRIMARY KEY, manager int, FOREIGN KEY (manager) REFERENCES employees (id));
			CREATE TABLE payslips (employee int, FOREIGN KEY (employee) REFERENCES employees (id) ON DELETE CASCADE)`)
		WantError(t, execute(t, h, "DROP TABLE db.employees"), s.by("payslips", "payslips", ""))
	})
}

func TestChildrenAndTriggersOfPostgreSQL(t *testing.T) {
	s := start(t, "postgres")
	h := beside(t, s.owner())
	s.exec(t, `CREATE TABLE regions (id int PRIMARY KEY, region text, n int);
		CREATE TABLE north () INHERITS (regions); CREATE TABLE south () INHERITS (regions);
		INSERT INTO north VALUES (1, 'n', 1); INSERT INTO south VALUES (1, 's', 1);
		CREATE FUNCTION spare() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER spare BEFORE DELETE ON south FOR EACH ROW EXECUTE FUNCTION spare()`)
	Must(t, execute(t, h, "UPDATE db.regions SET n = 0 WHERE region = 'n'"))
	for _, condition := range []string{"region = 's'", "region ~ 's'"} {
		WantError(t, execute(t, h, "INSERT INTO db.south REPLACE WHERE "+condition+" VALUES (1, 's', 2)"), "a trigger or a rule keeps")
	}
	Is(t, s.rows(t, "SELECT * FROM regions ORDER BY region"), "[[1 n 0] [1 s 1]]")
}

func TestAJobInsideMySQLLocksNoRowOfItsSource(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		h := beside(t, s.owner())
		s.exec(t, "CREATE TABLE busy (id int PRIMARY KEY, n int); INSERT INTO busy VALUES (1, 1); CREATE TABLE calm LIKE busy")
		rival, err := s.admin.Begin()
		Must(t, err)
		defer func() { Must(t, rival.Rollback()) }()
		_, err = rival.Exec("UPDATE busy SET n = 2")
		Must(t, err)
		Must(t, execute(t, h, "INSERT INTO db.calm FROM db.busy; INSERT INTO db.calm FROM db.busy ON CONFLICT DO UPDATE SET n = excluded.n"))
		wantNote(t, h, ranInside)
		Is(t, s.rows(t, "SELECT * FROM calm"), "[[1 1]]")
	}, "mysql", "mariadb")
}
