package pgwire

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestEveryWayToAsk(t *testing.T) {
	c := serve(t, setup{}).connect()
	const query = `SELECT p.full_name, sum(amount) FROM files.people p JOIN shop.orders ON shop.orders.person = p.id
		WHERE amount > $1 AND born < $2 AND p.id = ANY ($3) GROUP BY 1 ORDER BY 1 LIMIT $4`
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		c.want("Ann 6.5; Cé 0.5", query, mode, 0.25, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), []int{1, 3}, 5)
		c.want("Ann 4", query, mode, 3, "2000-01-01", []int{1, 3}, 5)
		c.want("1", "SELECT id FROM orders WHERE note = $1", mode, "it's")
		c.want("", "SELECT id FROM orders WHERE note = $1", mode, "' OR true --")
		c.want("2", "SELECT id FROM people WHERE full_name = ANY ($1)", mode, []string{"Bo", "x,y"})
	}
	var batch pgx.Batch
	batch.Queue("SELECT 1")
	batch.Queue("SELECT 1 / (id - 1) FROM people")
	batch.Queue("SET application_name = 'skipped'")
	Is(t, codeIn(c.SendBatch(t.Context(), &batch).Close()), "22012")
	c.want("", "SHOW application_name")

	results, err := c.PgConn().Exec(t.Context(), "SELECT ';' ; -- ;\n; FROM people WHERE false; SHOW TABLES").ReadAll()
	Must(t, err)
	Is(t, fmt.Sprint(results[0].CommandTag, results[1].CommandTag, results[2].CommandTag), "SELECT 1 SELECT 0 SELECT 2")
	Must(t, c.Ping(t.Context()))
	plan, err := c.ask("EXPLAIN SELECT count(*) FROM people")
	Must(t, err)
	WantParts(t, plan, "people.csv")
}

func TestParametersTakeTheirTypesFromTheirUse(t *testing.T) {
	c := serve(t, setup{}).connect()
	for query, want := range map[string]string{
		"SELECT $1": "text",
		"SELECT $1::int2, $2::numeric(9,2), $3::uuid[]":                 "int8 numeric _uuid",
		"FROM people WHERE $1 <= born AND id IN ($2, $3) AND NOT $4":    "date int8 int8 bool",
		"FROM people WHERE born BETWEEN $1 AND $2 OFFSET $3":            "date date int8",
		"FROM orders WHERE id <> ALL ($1) AND note LIKE $2":             "_int8 text",
		"SELECT left(note, $1), coalesce(amount, $2) * $3 FROM orders":  "int8 float8 float8",
		"SELECT CASE WHEN $1 THEN $2 ELSE born END FROM people":         "bool date",
		"SELECT now() + $1, date_trunc($2, born) FROM people":           "interval text",
		"FROM generate_series($1, $2)":                                  "int8 int8",
		"SELECT round(1.25, $1), (SELECT max(id) FROM people) > $2 + 1": "int8 int8",
	} {
		described, err := c.Prepare(t.Context(), "", query)
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		var names []string
		for _, oid := range described.ParamOIDs {
			typ, _ := c.TypeMap().TypeForOID(oid)
			names = append(names, typ.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s takes %s, want %s", query, got, want)
		}
	}
}

// awkwardValues has some of each type, as PostgreSQL reads them.
var awkwardValues = map[string][]string{
	"bool": {"t", "f"}, "int2": {"-32768", "0"}, "int4": {"2147483647"}, "int8": {"-9223372036854775808", "7"},
	"float4":        {"0.1", "1e6", "-1.5e-10", "NaN", "Infinity"},
	"float8":        {"0.1", "1e15", "123456789012345", "1e-5", "-Infinity", "NaN", "5e-324"},
	"numeric(38,0)": {"0", "10000", "-99999999999999999999999999999999999999", "100000000"},
	"numeric(20,5)": {"0.00001", "-12345.6", "0.5", "10000.0001"},
	"numeric(9,2)":  {"0", "0.01", "-9999999.99", "10000"},
	"numeric(38,7)": {"0.0000001", "0.001", "-1234567890123456789012345678901.2345671"},
	"numeric(38,1)": {"9999999999999999999999999999999999999.9", "1844674407370955161.6"},
	"numeric(12,8)": {"0.00000001", "1.0001", "-9999.99999999"},
	"text":          {"", "NULL", `a "b" \ {c},`, "é\n😀"},
	"bytea":         {`\x`, `\x00ff5c`},
	"date":          {"0001-01-01", "1999-12-31", "9999-12-31", "infinity", "-infinity"},
	"time":          {"00:00", "23:59:59.999999"},
	"timestamp":     {"1969-12-31 23:59:59.5", "2026-03-01 12:00", "infinity", "-infinity"},
	"timestamptz":   {"2026-01-01 00:00Z", "2026-07-01 12:00:00.000001+05:30", "infinity"},
	"interval":      {"0", "1 year 2 months -3 days 04:05:06.7", "-1 microsecond", "100 hours"},
	"uuid":          {"0a1b2c3d-0000-4000-8000-00000000abcd"},
	"json":          {`{"b": 1.50,  "a": [null]}`, "12345678901234567890123"},
	"jsonb":         {`{"b": 1.50,  "a": [null, "é"]}`},
}

// Both servers must send the same bytes for a value, and take those bytes for the same value.
func TestValuesAreAsPostgresHasThem(t *testing.T) {
	oracle, err := pgconn.Connect(t.Context(), "postgres://admin@"+postgres(t).Address+"/test")
	Must(t, err)
	defer oracle.Close(t.Context())
	own := serve(t, setup{}).connect().PgConn()
	for _, zone := range []string{"UTC", "Asia/Kolkata"} {
		for _, conn := range []*pgconn.PgConn{own, oracle} {
			Must(t, conn.Exec(t.Context(), "SET TIME ZONE '"+zone+"'").Close())
		}
		Is(t, own.ParameterStatus("TimeZone"), zone)
		for typ, texts := range awkwardValues {
			var values []string
			for _, text := range texts {
				values = append(values, fmt.Sprintf("'%s'::%s", text, typ))
			}
			all := strings.Join(append(values, "NULL::"+typ), ", ")
			query := fmt.Sprintf("SELECT %s, ARRAY[%[1]s], '{}'::%s[]", all, typ)
			compareBytes(t, own, oracle, query, pgproto3.TextFormat)
			compareBytes(t, own, oracle, query, pgproto3.BinaryFormat)
		}
	}
}

func compareBytes(t *testing.T, own, oracle *pgconn.PgConn, query string, format int16) {
	formats := []int16{format}
	want := oracle.ExecParams(t.Context(), query, nil, nil, nil, formats).Read()
	got := own.ExecParams(t.Context(), query, nil, nil, nil, formats).Read()
	if err := errors.Join(want.Err, got.Err); err != nil {
		t.Errorf("%s: %v", query, err)
		return
	}
	describe := func(r *pgconn.Result, i int) string {
		field := r.FieldDescriptions[i]
		// A NaN may have any bits in its fraction.
		const nan = "\x7f\xf8\x00\x00\x00\x00\x00"
		value := strings.ReplaceAll(string(r.Rows[0][i]), nan+"\x01", nan+"\x00")
		return fmt.Sprintf("%q (%t) of %d (%d)", value, r.Rows[0][i] == nil, field.DataTypeOID, field.DataTypeSize)
	}
	for i, field := range want.FieldDescriptions {
		if describe(got, i) != describe(want, i) {
			t.Errorf("column %d of %s is %s, want %s", i+1, query, describe(got, i), describe(want, i))
		}
		value, oids := [][]byte{want.Rows[0][i]}, []uint32{field.DataTypeOID}
		echo := own.ExecParams(t.Context(), "SELECT $1", value, oids, formats, formats).Read()
		if echo.Err != nil || describe(echo, 0) != describe(want, i) {
			t.Errorf("the parameter %s came back as %q, %v", describe(want, i), echo.Rows, echo.Err)
		}
	}
}

func TestTypesThatPostgresLacks(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.want(`{"a":1} [[1],[2,3]] {"k":true} x`, "SELECT {a: 1}::text, [[1], [2, 3]]::text, MAP {'k': true}::text, 'x'")
	var nested [][]int
	Must(t, c.QueryRow(t.Context(), "SELECT [[1], [2, 3]]").Scan(&nested))
	Is(t, fmt.Sprint(nested), "[[1] [2 3]]")
	c.want("2026-01-01 00:00:00.000001 +0000 UTC", "SELECT '2026-01-01 00:00:00.000001'::timestamp_ns")
	c.wantCode(datetimeOverflow, "SELECT '2026-01-01 00:00:00.000000001'::timestamp_ns")
}

func TestErrorsHaveCodes(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.wantCode(notSupported, "COPY people TO STDOUT")
	c.write("files/bad.csv", "a,b\n1,2\nx,3\n")
	for query, code := range map[string]string{
		"SELEC 1": "42601", "SELECT 'a": "42601", "FROM nothing": "42P01", "FROM shop.nothing": "42P01",
		"FROM files.nothing": "42P01", "FROM nowhere.t": "3F000", "SELECT nme FROM people": "42703",
		"SELECT nope(1)": "42883", "SELECT 1::nope": "42704", "SELECT id FROM people, orders": "42702",
		"SELECT id, count(*) FROM people": "42803", "SELECT born + true FROM people": "42804",
		"SELECT 1 / (id - 1) FROM people": "22012", "SELECT full_name::int FROM people": "22P02",
		"SELECT 'division by zero'::int": "22P02", "SELECT 'x'::date": "22007",
		"SELECT id + 9223372036854775807 FROM people": "22003", "SELECT (SELECT id FROM people)": "21000",
		"FROM 'DIR/files/none.csv'": "58P01", "ALTER TABLE a ADD b int": "0A000", "SET nope = 1": "42704",
		"SET client_encoding = latin1": "0A000", "SET TIME ZONE 'Mars'": "22023", "SET server_version = 1": "55P02",
		"BEGIN ISOLATION LEVEL SERIALIZABLE": "0A000", "SELECT 1; SELECT 2": "42601", "FETCH 1 FROM c": "34000",
		"FROM csv('DIR/files/bad.csv', types => 'a bigint')": "22P02",
	} {
		c.wantCode(code, query)
		c.do("ROLLBACK")
	}
	err := c.PgConn().Exec(t.Context(), "SELECT 'é';\nSELECT nme FROM people").Close()
	failure, _ := errors.AsType[*pgconn.PgError](err)
	Is(t, failure.Position, 20)
	Is(t, failure.Message, `there is no column "nme"; there are id, Full Name, born`)
}

func TestTransactionsKeepTheStateOfTheConnection(t *testing.T) {
	f := serve(t, setup{})
	c := f.connect()
	c.do("CREATE VIEW v AS SELECT id FROM people", "BEGIN", "SET search_path = shop, public", "SAVEPOINT s", "DROP VIEW v")
	c.wantCode("42P01", "FROM people")
	Is(t, c.PgConn().TxStatus(), 'E')
	c.wantCode(failedTransaction, "SELECT 1")
	c.do("ROLLBACK TO s", "SET LOCAL TIME ZONE 'Europe/Berlin'")
	c.want("2026-01-01 00:00:00+01 shop", "SELECT '2026-01-01'::timestamptz::text, current_schema")
	c.do("COMMIT", "BEGIN", "RESET ALL", "ROLLBACK")
	c.want("UTC shop, public", "SELECT current_setting('TimeZone'), current_setting('search_path')")
	c.do("RESET search_path")
	c.want("3", "SELECT count(*) FROM dalang.public.v")
	c.wantCode(invalidQuery, "CREATE OR REPLACE VIEW v AS FROM public.v")
	f.connect().wantCode("42P01", "FROM v")
	c.do("DISCARD ALL")
	c.wantCode("42P01", "FROM v")
}

func TestCursors(t *testing.T) {
	c := serve(t, setup{slots: 1}).connect()
	const simply = pgx.QueryExecModeSimpleProtocol
	c.wantCode(noTransaction, "DECLARE a CURSOR FOR SELECT 1")
	// With one slot, the second starts only since the first lends it that.
	c.do("BEGIN", "DECLARE a NO SCROLL CURSOR FOR FROM range(1000000000000)")
	c.want("", "DECLARE b CURSOR WITH HOLD FOR FROM generate_series($1, 8)", 5)
	c.want("0; 1", "FETCH FORWARD 2 FROM a")
	c.do("MOVE 9998 IN a")
	c.want("10000", "FETCH a", simply)
	c.want("5", "FETCH NEXT FROM b")
	c.do("COMMIT")
	c.wantCode(noSuchCursor, "FETCH a", simply)
	c.want("6; 7; 8", "FETCH ALL b")
	c.want("", "FETCH ALL b")
	c.wantCode(notSupported, "FETCH BACKWARD 1 FROM b")
	c.do("CLOSE b")
}

func TestAPortalGivesRowsAsTheyAreAskedFor(t *testing.T) {
	c := serve(t, setup{}).connect()
	wire := c.PgConn().Frontend()
	wire.SendParse(&pgproto3.Parse{Query: "FROM range(3)"})
	wire.SendBind(&pgproto3.Bind{DestinationPortal: "p"})
	wire.SendExecute(&pgproto3.Execute{Portal: "p", MaxRows: 2})
	wire.SendExecute(&pgproto3.Execute{Portal: "p", MaxRows: 2})
	wire.SendBind(&pgproto3.Bind{ResultFormatCodes: []int16{0, 1}})
	wire.SendExecute(&pgproto3.Execute{})
	wire.SendExecute(&pgproto3.Execute{Portal: "p"})
	wire.SendSync(&pgproto3.Sync{})
	Must(t, wire.Flush())
	for want := range strings.FieldsSeq(`ParseComplete BindComplete DataRow DataRow PortalSuspended DataRow
		CommandComplete BindComplete ErrorResponse ReadyForQuery`) {
		got, err := wire.Receive()
		Must(t, err)
		Is(t, fmt.Sprintf("%T", got), "*pgproto3."+want)
	}
}

func TestAPreparedStatementNoticesThatItsFileHasChanged(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.write("files/a.csv", "n\n1\n")
	c.want("1", "FROM a")
	c.write("files/a.csv", "n\n1.5\n")
	c.wantCode(notSupported, "FROM a")
	c.want("1.5", "FROM a") // since the driver has prepared it again
}

func TestBadParametersAreRefused(t *testing.T) {
	conn := serve(t, setup{}).connect().PgConn()
	hugeArray := "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x14\x7f\xff\xff\xff\x00\x00\x00\x01"
	for _, bad := range []struct {
		oid         uint32
		format      int16
		value, code string
	}{
		{pgtype.Int8OID, 0, "x", invalidText}, {pgtype.Int8OID, 1, "x", invalidBinary}, {0, 0, "\xff", invalidEncoding},
		{pgtype.Int8ArrayOID, 1, hugeArray, invalidBinary}, {pgtype.Int8ArrayOID, 0, "{{1},{2}}", notSupported},
		{pgtype.NumericOID, 0, "NaN", invalidText}, {pgtype.PointOID, 0, "(1,2)", notSupported},
		{0, 7, "", protocolViolation},
	} {
		values := [][]byte{[]byte(bad.value)}
		result := conn.ExecParams(t.Context(), "SELECT $1", values, []uint32{bad.oid}, []int16{bad.format}, nil).Read()
		if codeIn(result.Err) != bad.code {
			t.Errorf("%+v gave %v", bad, result.Err)
		}
	}
}

func TestBrowsing(t *testing.T) {
	c := serve(t, setup{}).connect()
	for _, name := range []string{"orders.csv", "a.b.csv", "twin.csv", "twin/part.csv", "notes.doc", ".hidden.csv"} {
		c.write("files/"+name, "n\n7\n")
	}
	c.write("files/broken.parquet", "no")
	c.want("files a.b; files broken; files orders; files people; files twin; files twin.csv; shop orders",
		"SELECT table_schema, table_name FROM information_schema.tables ORDER BY 1, 2")
	c.want("id bigint YES; Full Name text YES; born date YES", `SELECT column_name, data_type, is_nullable
		FROM information_schema.columns WHERE table_name = $1 ORDER BY ordinal_position`, "people")
	c.want("shop orders id", "SELECT table_schema, table_name, column_name FROM information_schema.key_column_usage")
	c.want("files.orders false; orders true", `SELECT oid::regclass::text, pg_table_is_visible(oid) FROM pg_class
		WHERE relname = 'orders' ORDER BY 1`)
	c.want("7 7 3", `SELECT (FROM files."a.b"), (FROM files."twin.csv"), count(*) FROM orders`)
	for name := range strings.FieldsSeq(`pg_database pg_roles pg_user pg_settings pg_am pg_tables pg_views pg_proc
		information_schema.schemata information_schema.views information_schema.table_constraints
		information_schema.constraint_column_usage information_schema.character_sets information_schema.routines`) {
		_, err := c.ask("FROM " + name)
		Must(t, err)
	}
}

func TestANameFindsTheTableThatIsSpelledSo(t *testing.T) {
	c := serve(t, setup{}).connect()
	for name, content := range map[string]string{"Orders": "1", "day": "2"} {
		c.write("files/"+name+".csv", "n\n"+content+"\n")
	}
	c.want("Orders; orders",
		"SELECT relname FROM pg_class WHERE relname ILIKE 'orders' AND pg_table_is_visible(oid) ORDER BY 1")
	c.want("1", `SELECT count(*) FROM "Orders"`)
	c.want("3 3", "SELECT (SELECT count(*) FROM orders), count(*) FROM ORDERS")
	c.want("2", "FROM DAY")
	c.want("Orders", `SELECT relname FROM pg_class WHERE oid = '"Orders"'::regclass`)
	c.want("files.Orders; files.day; files.people; shop.orders", "SHOW TABLES")
}
