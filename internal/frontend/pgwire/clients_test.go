package pgwire

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	. "github.com/dalang/dalang/internal/testing/harness"
)

func certificate() *tls.Certificate {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	return &lender.TLS.Certificates[0]
}

func TestLogin(t *testing.T) {
	f := serve(t, setup{Options: Options{Passwords: []string{"second"}, Certificate: certificate(), NeedsTLS: true}})
	for _, try := range []struct{ password, options, code string }{
		{password, "sslmode=require", ""},
		{"second", "sslmode=require&channel_binding=require&max_protocol_version=3.2", ""},
		{"second", "sslmode=require&channel_binding=disable&options=-c%20search_path%3Dshop", ""},
		{"wrong", "sslmode=require", invalidPassword},
		{"", "sslmode=require", invalidPassword},
		{password, "sslmode=disable", invalidAuthorization},
		{password, "sslmode=require&client_encoding=latin1", notSupported},
	} {
		conn, err := f.dial(try.password, try.options)
		if codeIn(err) != try.code || err != nil && try.code == "" {
			t.Errorf("%+v gave %v", try, err)
		} else if err == nil {
			client{f, conn}.want("ann 3", "SELECT current_user, count(*) FROM orders")
		}
	}
}

func TestNoQueryComesBeforeThePassword(t *testing.T) {
	socket, err := net.Dial("tcp", serve(t, setup{}).address)
	Must(t, err)
	defer socket.Close()
	wire := pgproto3.NewFrontend(socket, socket)
	user := map[string]string{"user": "ann"}
	wire.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: user})
	wire.Send(&pgproto3.Query{String: "SELECT 1"})
	Must(t, wire.Flush())
	_, err = wire.Receive()
	Must(t, err)
	answer, err := wire.Receive()
	Must(t, err)
	Is(t, answer.(*pgproto3.ErrorResponse).Severity, "FATAL")
	_, err = wire.Receive()
	WantError(t, err)
}

// withPostgres serves one more database, which has a schema, a key of two columns and more types.
func withPostgres(t *testing.T) *fixture {
	real := postgres(t)
	_, err := real.Admin.Exec(`CREATE SCHEMA IF NOT EXISTS sales; CREATE TABLE IF NOT EXISTS sales.lines AS
		SELECT 1 AS "Order", 2::int2 AS line, 9.5::numeric(9,2) AS price, '2026-01-01Z'::timestamptz AS at,
			'{a,b}'::text[] AS tags;
		ALTER TABLE sales.lines DROP CONSTRAINT IF EXISTS lines_pkey, ADD PRIMARY KEY (line, "Order")`)
	Must(t, err)
	databases := map[string]string{"pg": "postgres://admin@" + real.Address + "/test"}
	return serve(t, setup{databases: databases, Options: Options{Certificate: certificate()}})
}

func (f *fixture) run(program string, args ...string) string {
	f.Helper()
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), "PGPASSWORD="+password)
	output, err := command.CombinedOutput()
	if err != nil {
		f.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}

func TestPsql(t *testing.T) {
	f := withPostgres(t)
	args := []string{"-X", "-A", "-v", "ON_ERROR_STOP=1", f.url() + "?channel_binding=require"}
	for _, line := range []string{
		`CREATE VIEW v AS SELECT id FROM people`, `\dt`, `\dt shop.*`, `\d`, `\d people`, `\d lines`, `\d+ shop.orders`,
		`\d+ v`, `\dn`, `\l`, `\du`, `\df`, `\di`, `\dt+`, `\dv`, `SELECT * FROM "pg.sales".lines`,
	} {
		args = append(args, "-c", line)
	}
	output := f.run(postgres(t).Home+"/bin/psql", args...)
	WantParts(t, output,
		"files|people|table|ann\npg.sales|lines|table|ann\nshop|orders|table|ann\n(3 rows)", "public|v|view|ann",
		"id|bigint|||\nFull Name|text|||\nborn|date|||", "line|smallint||not null|\nprice|numeric(9,2)|||",
		"tags|text[]|||", `"lines_pkey" PRIMARY KEY, btree (line, "Order")`, "SELECT id FROM people",
		"1|2|9.50|2026-01-01 00:00:00+00|{a,b}")
	if strings.Contains(output, "ERROR") {
		t.Error(output)
	}
}

func TestPythonsClients(t *testing.T) {
	f := withPostgres(t)
	Is(t, f.run(os.Getenv("DALANG_TEST_PYTHON"), "testdata/clients.py", f.url()), "done\n")
}

func TestJDBC(t *testing.T) {
	f := withPostgres(t)
	drivers, _ := filepath.Glob(os.Getenv("DALANG_TEST_JARS") + "/bench/org.postgresql+postgresql+*.jar")
	if drivers == nil {
		t.Fatal("DALANG_TEST_JARS has no JDBC driver; make test installs it")
	}
	args := append(strings.Fields(QuickJVM), "-Dfile.encoding=UTF-8", "-Duser.timezone=America/New_York")
	output := f.run("java", append(args, "-cp", drivers[0], "testdata/Browse.java", f.address, f.dir+"/files")...)
	WantParts(t, output,
		"catalogs: dalang\n", "schemas: files, information_schema, pg, pg.sales, pg_catalog, public, shop\n",
		"tables: files people TABLE, pg.sales lines TABLE, shop orders TABLE\n",
		"columns: Order int4 10 NO, line int2 5 NO, price numeric 9 YES, at timestamptz 35 YES, tags _text",
		"key: line 1, Order 2\n", "index: lines_pkey line, lines_pkey Order\n", "foreign keys: \n",
		"prepared: 7 times 9.50 2026-01-01T00:00Z [a, b]\n", "changed: 0A000\n", "fetched: 250\n",
		"timeout: 57014\n", "done\n")
}

func TestADatabaseWorksInTheZoneOfTheConnection(t *testing.T) {
	c := withPostgres(t).connect()
	const query = `SELECT at::date::text, extract(hour FROM at)::int, count(*) FROM lines
		WHERE date_trunc('day', at) <= at AND at >= '2025-12-31 19:00' GROUP BY 1, 2`
	for zone, want := range map[string]string{
		"America/New_York": "2025-12-31 19 1", "Asia/Tokyo": "2026-01-01 9 1", "UTC": "2026-01-01 0 1", "America/Denver": "",
	} {
		c.do("SET TIME ZONE '" + zone + "'")
		c.want(want, query)
	}
}
