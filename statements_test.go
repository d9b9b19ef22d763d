package dalang_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/sqlite"
)

// statements runs scripts in a session with a database db, and a folder that {dir} stands for.
type statements struct {
	*Harness
	t   *testing.T
	dir string
}

func newStatements(t *testing.T) statements {
	dir := t.TempDir()
	return statements{NewHarness(t, nil, local.New(), sqlite.New("db", dir+"/a.db")), t, dir}
}

func (s statements) run(script string, args ...any) (string, error) {
	rows, err := s.Exec(s.t.Context(), strings.ReplaceAll(script, "{dir}", s.dir), args...)
	return fmt.Sprint(rows), err
}

func (s statements) want(script, rows string, args ...any) {
	s.t.Helper()
	got, err := s.run(script, args...)
	Must(s.t, err)
	Is(s.t, got, "["+rows+"]")
}

func (s statements) wantError(script string, parts ...string) {
	s.t.Helper()
	_, err := s.run(script)
	WantError(s.t, err, parts...)
}

func TestSQLCannotWrite(t *testing.T) {
	s := newStatements(t)
	s.want("CREATE TABLE db.t AS SELECT 1 AS n", "")
	for _, text := range []string{
		"DELETE FROM db.t", "WITH a AS (SELECT 1) DELETE FROM db.t", "WITH a AS (DELETE FROM db.t) SELECT 1",
		"SELECT 1; DELETE FROM db.t", "EXPLAIN ANALYZE DELETE FROM db.t", "DROP TABLE db.t", "CREATE VIEW v AS SELECT 1",
	} {
		WantError(t, ErrorOf(t, s.SQL(text)), "line 1")
	}
	s.want("FROM db.t", `{"n":1}`)
}

func TestAScriptStopsAtItsFirstFailure(t *testing.T) {
	s := newStatements(t)
	s.wantError("CREATE TABLE db.t (n int);\nINSERT db.t VALUES (1)", "line 2, column 8: expected INTO")
	s.wantError("SHOW TABLES", "file does not exist")
	s.wantError("CREATE TABLE db.t (n int);; INSERT INTO db.t VALUES (1);\n-- ;\nINSERT INTO db.t SELECT 1 / (n - 1) FROM db.t; DELETE FROM db.t",
		"division by zero", "stopped at the statement in line 3")
	s.want("INSERT INTO db.t SELECT id + $1 FROM items; SELECT sum(n) * $2 AS n FROM db.t;", `{"n":26}`,
		10, s.FromSlice([]struct{ ID int }{{2}}).View("items"), 2)
	s.want("-- nothing", "")
}

func TestMistakesInStatements(t *testing.T) {
	s := newStatements(t)
	s.want("CREATE TABLE db.t (id int, name text); COPY db.t TO '{dir}/t.csv'", "")
	for script, message := range map[string]string{
		"BEGIN":                                                           "each statement is a transaction of its own",
		"ALTER TABLE db.t ADD x int":                                      "ALTER TABLE is not supported",
		"CREATE TABLE t AS SELECT 1":                                      "as in shop.t",
		"CREATE TABLE db.u (id int PRIMARY KEY)":                          "a constraint or a default is not supported",
		"INSERT INTO db.missing VALUES (1)":                               "there is no table db.missing",
		"INSERT INTO bd.t VALUES (1)":                                     `there is no database "bd"`,
		"INSERT INTO db.t VALUES (1, 'a', 2)":                             "3 values, but the table has 2 columns",
		"INSERT INTO db.t (id, id) VALUES (1, 2)":                         `"id" is given twice`,
		"INSERT INTO db.t VALUES (1) RETURNING id":                        "RETURNING is not supported",
		"UPDATE db.t SET names = 'a'":                                     `the nearest is "name"`,
		"UPDATE db.t SET t.id = 1":                                        "without its table",
		"UPDATE db.t SET id = max(id)":                                    "SET",
		"UPDATE db.t SET id = DEFAULT":                                    "DEFAULT is not supported",
		"UPDATE '{dir}/t.csv' SET id = 1":                                 "single rows can be changed in a database",
		"DELETE FROM db.t WHERE":                                          "the text ends",
		"DELETE FROM db.t t id = 1":                                       "expected a semicolon or the end",
		"DROP TABLE '{dir}/t.csv'":                                        "no plain files",
		"DROP TABLE db.missing":                                           `there is no table "missing"`,
		"COPY db.t TO '{dir}/new/'":                                       "no files that would show its format",
		"COPY db.t FROM 'a.csv'":                                          "write INSERT INTO",
		"INSERT INTO db.t REPLACE WHERE random() < 1 FROM db.t":           "a random value",
		"INSERT INTO db.t (id) REPLACE WHERE name = 'a' VALUES (1)":       `uses the column "name", which the rows to write lack`,
		"MERGE INTO db.t USING db.t ON true WHEN MATCHED THEN DELETE":     `two tables are called "t"`,
		"MERGE INTO db.t USING db.t s ON true WHEN MATCHED THEN INSERT *": "expected UPDATE, DELETE or DO NOTHING",
		"MERGE INTO db.t USING db.t s ON true WHEN NOT MATCHED THEN INSERT VALUES (t.id)": `there is no table "t"`,
	} {
		s.wantError(script, message)
	}
}

func TestMistakesInWriteOptions(t *testing.T) {
	s := newStatements(t)
	rows, table := s.SQL("SELECT 1 AS id"), sqlite.New("db", s.dir+"/a.db").Table("t")
	Must(t, rows.Write(t.Context(), table, dalang.Create))
	WantError(t, rows.Write(t.Context(), table, dalang.Overwrite, dalang.Key("id")), "a key is for the mode upsert")
	WantError(t, rows.Write(t.Context(), table, dalang.Append, dalang.Where("true")), "a condition is for the mode overwrite")
	WantError(t, rows.Write(t.Context(), table, dalang.Overwrite, dalang.Where("")), "the text ends")
	WantError(t, rows.Write(t.Context(), table, dalang.Upsert, dalang.Key("di")), `there is no column "di"`)
	WantError(t, rows.Write(t.Context(), csv.File(s.dir+"/a.csv"), dalang.Upsert, dalang.Key("id")), "single rows")
	WantError(t, s.FromSlice([]string{"a"}).Write(t.Context(), dalang.TextFile(s.dir+"/a.txt"), dalang.Upsert), "rows with columns")
}

func TestViews(t *testing.T) {
	s := newStatements(t)
	s.want("CREATE TABLE db.t (n int); DROP TABLE db.t; SHOW TABLES", "")
	s.want("CREATE VIEW inner_one (n) AS VALUES (1), (2); CREATE VIEW outer_one AS SELECT sum(n) AS total FROM inner_one", "")
	WantText(t, s.SQL("WITH inner_one AS (SELECT 100 AS n) SELECT * FROM Outer_One"), `{"total":3}`)
	s.want("CREATE OR REPLACE VIEW inner_one AS SELECT 5 AS n; FROM outer_one", `{"total":5}`)
	s.wantError("CREATE VIEW inner_one AS SELECT 1", "exists")
	s.wantError("CREATE OR REPLACE VIEW inner_one AS SELECT total AS n FROM outer_one", "uses itself")
	s.wantError("CREATE VIEW wrong AS SELECT x FROM inner_one", `there is no column "x"`)
	s.wantError("CREATE VIEW db.v AS SELECT 1", "belongs to the session")
	s.want("SHOW TABLES", `{"name":"inner_one"} {"name":"outer_one"}`)
	s.wantError("DROP VIEW inner_one; DROP VIEW IF EXISTS inner_one; FROM outer_one", `in the view "outer_one"`, `no table "inner_one"`)
	WantError(t, ErrorOf(t, NewHarness(t, nil).SQL("FROM outer_one")), "there is no table")
}

func TestCopy(t *testing.T) {
	s := newStatements(t)
	const rows = "(VALUES (1, 'a'), (2, 'b')) v(n, k)"
	for range 2 {
		s.want("COPY (FROM "+rows+") TO '{dir}/a.txt' (FORMAT csv, DELIMITER ';', HEADER)", "")
	}
	s.want("INSERT INTO csv('{dir}/a.txt', delimiter => ';') VALUES (2.5, 'c')", "")
	text, err := os.ReadFile(s.dir + "/a.txt")
	Must(t, err)
	Is(t, string(text), "n;k\n1;a\n2;b\n2.5;c\n")

	const toFolder = "COPY (FROM " + rows + ") TO '{dir}/by/' WITH (FORMAT parquet, PARTITION_BY (k)"
	s.want(toFolder+")", "")
	s.wantError(toFolder+")", "exists")
	s.want(toFolder+", MODE append); SELECT sum(n) FROM '{dir}/by/k=b/*.parquet'", `{"sum":4}`)
}

func TestDescribeAndExplain(t *testing.T) {
	s := newStatements(t)
	const columns = `{"column_name":"n","column_type":"bigint"} {"column_name":"day","column_type":"date"}`
	s.want("CREATE TABLE db.t AS SELECT 1::bigint AS n, DATE '2026-01-01' AS day; DESCRIBE db.t", columns)
	s.want("DESCRIBE SELECT * FROM db.t", columns)
	for script, part := range map[string]string{
		"EXPLAIN DELETE FROM db.t WHERE n = 1": "db.t where n = 1", "EXPLAIN DROP TABLE db.t": "Drop", "EXPLAIN ANALYZE FROM db.t": ", ran ",
		"EXPLAIN ANALYZE INSERT INTO db.t VALUES (2)": ", ran ",
	} {
		plan, err := s.run(script)
		Must(t, err)
		WantParts(t, plan, `{"plan":"job on `, part)
	}
	s.want("SELECT sum(n) FROM db.t", `{"sum":3}`)
}
