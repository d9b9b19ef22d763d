package database_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

// everywhere gives a test a way to query the tables of a system, under each placement.
func (s system) everywhere(t *testing.T, test func(t *testing.T, query func(string, ...any) dalang.Table)) {
	for name, h := range s.placements(t) {
		t.Run(name, func(t *testing.T) { test(t, h.SQL) })
	}
}

func TestCollationNeverCounts(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, s.by(`CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false); CREATE TABLE blind (v text COLLATE blind, own text)`,
			"CREATE TABLE blind (v TEXT COLLATE NOCASE, own TEXT COLLATE RTRIM)", "CREATE TABLE blind (v VARCHAR(9) CHARACTER SET latin1, own TEXT)")+
			`; CREATE INDEX blind_v ON blind (v); INSERT INTO blind VALUES ('a', 'a'), ('A', 'A'), ('a ', 'a '), ('B', 'B')`)
		s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
			for _, from := range []string{"(SELECT v FROM db.blind)", "(SELECT own AS v FROM db.blind)"} {
				for condition, n := range map[string]int{"v = 'a'": 1, "v <> 'a'": 3, "v IN ('a', 'b')": 1, "v < 'a'": 2, "v LIKE 'a%'": 2, "v LIKE 'a'": 1, "v = '東'": 0} {
					WantText(t, query("SELECT count(*) AS n FROM "+from+" WHERE "+condition), fmt.Sprintf(`{"n":%d}`, n))
				}
				WantText(t, query("SELECT count(DISTINCT v) AS n, min(v), max(v) FROM "+from), `{"n":4,"min":"A","max":"a "}`)
				WantText(t, query("SELECT v FROM "+from+" GROUP BY v ORDER BY v"), `{"v":"A"}`, `{"v":"B"}`, `{"v":"a"}`, `{"v":"a "}`)
				WantText(t, query("SELECT count(*) AS n FROM "+from+" a JOIN "+from+" b USING (v)"), `{"n":4}`)
				WantText(t, query("SELECT v FROM "+from+" WHERE v IN (SELECT * FROM (VALUES ('a'), ('b')))"), `{"v":"a"}`)
			}
		})
	})
}

func TestWideCharactersStayWhole(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE wide (v VARCHAR(2)); INSERT INTO wide VALUES ('日本'), ('日曜')")
		s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
			WantText(t, query("SELECT v FROM db.wide UNION SELECT left(v, 1) FROM db.wide UNION SELECT 'é%' FROM db.wide ORDER BY 1"), `{"v":"é%"}`, `{"v":"日"}`, `{"v":"日曜"}`, `{"v":"日本"}`)
		})
	})
}

func TestFloatKeys(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE floats (f DOUBLE PRECISION); INSERT INTO floats VALUES (0), "+s.by("('-0'), ('NaN'), ('-NaN')", "(-0.0), (9e999), (9e999)", "(-0e0), (1), (1)")+
			"; CREATE TABLE narrow_floats (f "+s.by("real", "REAL", "FLOAT")+"); INSERT INTO narrow_floats VALUES (0.10000000149011612)")
		type narrow struct{ F float32 }
		for _, h := range s.placements(t) {
			WantText(t, h.SQL("SELECT count(*) FROM db.narrow_floats JOIN given USING (f)", h.FromSlice([]narrow{{0.1}}).View("given")), `{"count":1}`)
		}
		s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
			WantText(t, query("SELECT count(*) AS n FROM db.floats GROUP BY f"), `{"n":2}`, `{"n":2}`)
			WantText(t, query("SELECT count(*) AS n FROM db.floats a JOIN db.floats b USING (f)"), `{"n":8}`)
		})
	})
}

// The client is in Tokyo, and the servers in New York.
func TestTheSignOfZeroSurvives(t *testing.T) {
	const signed = "SELECT (id % 2 - 0.5::float8) * 0 AS k FROM numbers"
	const counted = "SELECT k::text, count(*) FROM signed JOIN wanted ON k = id GROUP BY 1 ORDER BY 1"
	want := []string{`{"k":"-0","count":1500}`, `{"k":"0","count":1500}`}
	type number struct {
		ID int
		K  float64
	}
	numbers := make([]number, 3000)
	for id := range numbers {
		numbers[id] = number{id, math.Copysign(0, float64(id%2)-0.5)}
	}
	each(t, func(t *testing.T, s system) {
		Must(t, beside(t).FromSlice(numbers).Select("id").Write(t.Context(),
			s.owner().Table("ids_of_zeros"), dalang.Create))
		isMariaDB := s.kind == "mysql" && strings.Contains(s.rows(t, "SELECT version()"), "MariaDB")
		for name, h := range s.placements(t) {
			given, stored := h.FromSlice(numbers), h.Read[dalang.Record](s.reader().Table("ids_of_zeros"))
			t.Run(name, func(t *testing.T) {
				WantText(t, h.SQL(counted, given.Select("k").View("signed"), stored.View("wanted")), want...)
				if isMariaDB {
					return // which sends a -0 that it has computed as 0
				}
				// PreaggregateJoin must not group by k in the database, which would make one of the two zeros.
				computed := h.SQL(signed, stored.View("numbers"))
				WantText(t, h.SQL(counted, computed.View("signed"), given.Select("id").View("wanted")), want...)
			})
		}
	})
}

func TestTimeZonesNeverCount(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, "CREATE TABLE moments (at "+s.by("timestamptz", "TIMESTAMPTZ", "TIMESTAMP")+"); INSERT INTO moments VALUES "+
			s.by("('2024-03-01 23:30Z'), ('2024-03-02 00:30Z')", "('2024-03-02T08:30:00+09:00'), ('2024-03-01 19:30:00-05:00')", "('2024-03-01 23:30'), ('2024-03-02 00:30')"))
		midnight := time.Date(2024, 3, 2, 0, 0, 0, 0, time.UTC)
		s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
			kept := Collect(t, query("SELECT at FROM db.moments WHERE at >= $1", midnight.Local()).As[struct{ At time.Time }]())
			Is(t, len(kept) == 1 && kept[0].At.Equal(midnight.Add(30*time.Minute)), true)
			WantText(t, query("SELECT at::date::text AS day FROM db.moments ORDER BY at"), `{"day":"2024-03-01"}`, `{"day":"2024-03-02"}`)
		})
	})
}

func TestPostgresTypes(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, `CREATE TABLE unscaled (n numeric); INSERT INTO unscaled VALUES (5), (0.125), (2.75);
		CREATE TABLE late (n numeric); INSERT INTO late SELECT generate_series(1, 2000) UNION ALL SELECT 1e-12;
		CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN small AS int2;
		CREATE TABLE odd (u uuid PRIMARY KEY, j jsonb, m mood, a int[], c char(3), d small, cash money, ip inet DEFAULT '10.0.0.1');
		INSERT INTO odd VALUES ('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '{"a":1}', 'glad', '{1,2}', 'x', 3, 1.5);
		CREATE TABLE never AS SELECT date '0044-03-15 BC' AS never; CREATE TABLE nan AS SELECT 'NaN'::numeric(5,2) AS nan`)
	s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
		WantText(t, query("SELECT n FROM db.unscaled ORDER BY n"), `{"n":0.125}`, `{"n":2.75}`, `{"n":5}`)
		WantText(t, query("SELECT sum(n) FROM db.unscaled"), `{"sum":7.875}`)
		WantError(t, ErrorOf(t, query("SELECT n FROM db.late")), `column "n"`, "0.000000000001")
		WantText(t, query("SELECT j, m, a, c, d, cash FROM db.odd WHERE u = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AND m::text < 'sad' AND ip = '10.0.0.1'"),
			`{"j":"{\"a\": 1}","m":"glad","a":[1,2],"c":"x","d":3,"cash":1.50}`)
		WantError(t, ErrorOf(t, query("SELECT d FROM db.odd WHERE u = 'no uuid'")), "not a valid uuid")
		WantError(t, ErrorOf(t, query("SELECT * FROM db.never")), `column "never"`, "years 1 to 9999")
		WantError(t, ErrorOf(t, query("SELECT * FROM db.nan")), `column "nan"`, "NaN")
	})
	type precise struct {
		N dalang.Decimal `dalang:",decimal(20,12)"`
	}
	Want(t, beside(t).Read[precise](s.reader().Table("late")).Where("n < 1").Map(func(p precise) string { return p.N.String() }), "0.000000000001")
}

// Each query either agrees with PostgreSQL or is refused.
func TestTypesThatAreReadAsText(t *testing.T) {
	s := start(t, "postgres")
	s.exec(t, `CREATE EXTENSION citext; CREATE TABLE spelled (id int, ip inet, ips inet[], ci citext, c char(4));
		INSERT INTO spelled VALUES (1, '10.0.0.9', '{10.0.0.9}', 'Red', 'ab'), (2, '::0:1', '{}', 'RED', 'b');
		CREATE TABLE respelled (LIKE spelled)`)
	answered := []string{
		"c = 'ab  '", "c > 'ab '", "coalesce(c, 'x') = 'ab '", "ip = '10.0.0.9/32'", "ip = '0::1'", "ci::text = 'RED'",
		"ip = (SELECT ip FROM db.spelled WHERE id = 2)",
		"id = (SELECT cardinality(array_agg(s ORDER BY id)) FROM db.spelled s)",
		"ip = (SELECT (array_agg(ip ORDER BY id DESC))[1] FROM db.spelled)",
	}
	refused := map[string]string{
		"SELECT array_sort(array_agg(ip)) FROM db.spelled": "inet",
		"SELECT id FROM db.spelled ORDER BY {a: ip}":       "inet",
		"SELECT [ci] = ['red'] FROM db.spelled":            "citext", "SELECT [ci] && ['red'] FROM db.spelled": "citext",
		"SELECT DISTINCT [ci] FROM db.spelled":                "citext",
		"SELECT list_distinct(array_agg(ci)) FROM db.spelled": "citext",
		"SELECT max(ip) FROM db.spelled":                      "inet", "SELECT id FROM db.spelled ORDER BY ips": "inet[]",
		"SELECT id FROM db.spelled WHERE ip > '10.0.0.1'": "inet", "SELECT id FROM db.spelled WHERE ci = 'RED'": "citext",
		"SELECT id FROM db.spelled WHERE ci LIKE 'r%'": "citext", "SELECT count(DISTINCT ci), count(*) FROM db.spelled": "citext",
		"SELECT 1 FROM db.spelled a JOIN db.spelled b USING (ci)":                                           "citext",
		"SELECT greatest(ip, '::1') FROM db.spelled":                                                        "inet",
		"SELECT string_agg(c, ',' ORDER BY ip) FROM db.spelled":                                             "inet",
		"WITH w AS (SELECT ip AS x FROM db.spelled UNION ALL SELECT '::2') SELECT x FROM w WHERE x < '::1'": "inet",
	}
	s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
		for _, condition := range answered {
			text := "SELECT id FROM db.spelled WHERE " + condition
			got := fmt.Sprint(oracle.Values(Collect(t, query(text))))
			Is(t, condition+got, condition+s.rows(t, strings.ReplaceAll(text, "db.", "")))
		}
		for text, declared := range refused {
			WantError(t, ErrorOf(t, query(text)), "has the type "+declared, "::text")
		}
		WantText(t, query("SELECT count(DISTINCT ci::text) AS n, count(DISTINCT ip) AS m, max(upper(ci)) FROM db.spelled"), `{"n":2,"m":2,"max":"RED"}`)
	})
	db := s.owner()
	Must(t, beside(t, db).SQL("SELECT * FROM db.spelled").Write(t.Context(), db.Table("respelled"), dalang.Append))
	Is(t, s.rows(t, "SELECT count(*) FROM (TABLE spelled INTERSECT TABLE respelled) both_"), "[[2]]")
}

func TestMySQLTypes(t *testing.T) {
	each(t, func(t *testing.T, s system) {
		s.exec(t, `CREATE TABLE odd (flag BOOLEAN, tiny TINYINT(1), n INT UNSIGNED, e ENUM('z', 'a'), y YEAR, b BIT(3), span TIME);
			INSERT INTO odd VALUES (true, 5, 1, 'z', 2024, 5, '100:00:00'), (false, 1, 2, 'a', NULL, NULL, NULL);
			CREATE TABLE huge (u BIGINT UNSIGNED); INSERT INTO huge VALUES (18446744073709551615); CREATE TABLE never (never DATE); INSERT IGNORE INTO never VALUES ('0000-00-00')`)
		s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
			WantText(t, query("SELECT flag, tiny, n - 2 AS n, e, y, b, span FROM db.odd ORDER BY e::text"),
				`{"flag":false,"tiny":1,"n":0,"e":"a","y":null,"b":null,"span":null}`, `{"flag":true,"tiny":5,"n":-1,"e":"z","y":2024,"b":5,"span":"100:00:00"}`)
			WantText(t, query("SELECT e FROM db.odd ORDER BY e"), `{"e":"z"}`, `{"e":"a"}`)
			WantText(t, query("SELECT n FROM db.odd WHERE span > '99:00'"), `{"n":1}`)
			WantError(t, ErrorOf(t, query("SELECT * FROM db.huge")), "overflow", `column "u"`)
			WantError(t, ErrorOf(t, query("SELECT * FROM db.never")), `column "never"`, "0000-00-00")
		})
	}, "mariadb", "mysql")
}

func TestLooseTypesOfSQLite(t *testing.T) {
	s := start(t, "sqlite")
	s.exec(t, `CREATE TABLE loose (id INTEGER PRIMARY KEY, n INTEGER, word TEXT, anything, price DECIMAL(6,2), day DATE, flag BOOLEAN); CREATE INDEX loose_n ON loose (n);
		INSERT INTO loose VALUES (1, '10', 10, 1, 0.1 + 0.2, '2024-03-01', 'true'), (2, 9.0, 9, 2.5, '7', '2024-02-01 00:00:00', 0);
		CREATE TABLE dirty (n INTEGER, half INTEGER, price DECIMAL(6,2), day DATE); INSERT INTO dirty VALUES (1, 1, 1, NULL), ('n/a', 1.5, 1.005, 'soon')`)
	s.exec(t, `CREATE VIEW mixed AS SELECT n FROM loose UNION ALL SELECT word FROM loose; CREATE TABLE untyped (a);
		CREATE TABLE phone (name TEXT COLLATE NOCASE, note TEXT); CREATE INDEX phone_name ON phone (name); INSERT INTO phone VALUES ('a', ''), ('A', '');
		PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'NOCASE', 'LOCALIZED') WHERE name = 'phone'; PRAGMA writable_schema = OFF`)
	s.everywhere(t, func(t *testing.T, query func(string, ...any) dalang.Table) {
		WantText(t, query("SELECT count(*) FROM db.mixed WHERE n = '10'"), `{"count":2}`)
		WantText(t, query("SELECT count(*), max(a) FROM db.untyped WHERE a = 1"), `{"count":0,"max":null}`)
		WantText(t, query("SELECT name, (SELECT count(*) FROM db.phone) AS n FROM db.phone WHERE name = 'a'"), `{"name":"a","n":2}`)
		WantText(t, query("SELECT n, word, anything, price, day::text, flag FROM db.loose ORDER BY n"),
			`{"n":9,"word":"9","anything":2.5,"price":7.00,"day":"2024-02-01","flag":false}`, `{"n":10,"word":"10","anything":1.0,"price":0.30,"day":"2024-03-01","flag":true}`)
		WantText(t, query("SELECT min(word), sum(price), max(day)::text AS max FROM db.loose WHERE n > 2"), `{"min":"10","sum":7.30,"max":"2024-03-01"}`)
		WantText(t, query("SELECT id FROM db.loose WHERE price = 0.3 AND flag"), `{"id":1}`)
	})
	for column, value := range map[string]string{"n": "n/a", "half": "1.5", "price": "1.005", "day": "soon"} {
		WantError(t, ErrorOf(t, NewHarness(t, nil, s.reader()).SQL("SELECT max("+column+") FROM db.dirty")), `column "`+column+`"`, value)
		WantError(t, ErrorOf(t, beside(t).Read[dalang.Record](s.reader().Table("dirty", column))), `column "`+column+`"`, value)
	}
}
