package pgwire

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dalang/dalang"
	_ "github.com/dalang/dalang/connector/csv"
	_ "github.com/dalang/dalang/connector/delta"
	_ "github.com/dalang/dalang/connector/iceberg"
	_ "github.com/dalang/dalang/connector/kafka"
	_ "github.com/dalang/dalang/connector/parquet"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/job/executor"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testdb"
	"github.com/dalang/dalang/platform/local"
	_ "github.com/dalang/dalang/platform/postgres"
	_ "github.com/dalang/dalang/platform/sqlite"
	_ "github.com/dalang/dalang/store/s3"
	_ "github.com/dalang/dalang/store/web"
)

func TestMain(m *testing.M) {
	dalang.Init()
	code := m.Run()
	if startedPostgres != nil {
		startedPostgres.Stop()
	}
	os.Exit(code)
}

var startedPostgres *testdb.Server

// postgres returns the real server, which is both a source and the oracle.
func postgres(t *testing.T) *testdb.Server {
	if testing.Short() {
		t.Skip("it needs PostgreSQL")
	}
	if startedPostgres == nil {
		started, err := testdb.Postgres()
		Must(t, err)
		startedPostgres = started
	}
	return startedPostgres
}

const password = "sésame"

// A setup has what differs from the usual server. That has the database shop, and the folder files.
type setup struct {
	Options
	slots     int
	config    map[string]string
	databases map[string]string
}

type fixture struct {
	*testing.T
	server *Server
	// dir has the folder files, and things that no client may reach.
	dir, address string
}

func serve(t *testing.T, s setup) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	Must(t, os.Mkdir(f.dir+"/files", 0o777))
	f.write("files/people.csv", "id,Full Name,born\n1,Ann,1990-01-31\n2,Bo,\n3,Cé,2001-02-03\n")
	shop, err := sql.Open("sqlite", f.dir+"/shop.db")
	Must(t, err)
	_, err = shop.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, person INTEGER NOT NULL, amount REAL, note TEXT);
		INSERT INTO orders VALUES (1, 1, 2.5, 'it''s'), (2, 1, 4, NULL), (3, 3, 0.5, 'c')`)
	Must(t, errors.Join(err, shop.Close()))

	urls, platforms := map[string]string{"shop": "sqlite:" + f.dir + "/shop.db"}, []platform.Platform{local.New()}
	maps.Copy(urls, s.databases)
	for name, url := range urls {
		db, err := database.Open(name, url)
		Must(t, err)
		platforms = append(platforms, db)
	}
	usual := map[string]string{
		"dalang.state": "off", "dalang.memory": "1GiB", "dalang.parallelism": "2", "dalang.tmp": t.TempDir(),
	}
	session := executor.NewSession(executor.Options{Platforms: platforms, Config: []map[string]string{usual, s.config}})
	jobs := server.New(session, server.Options{Jobs: cmp.Or(s.slots, 8), Queue: 100, Stall: s.Stall, Token: password})

	s.Passwords = append(s.Passwords, password)
	s.Folders = append(s.Folders, pgcatalog.Folder{Name: "files", URL: f.dir + "/files"})
	s.Connections, s.MessageBytes = cmp.Or(s.Connections, 100), cmp.Or(s.MessageBytes, 1<<20)
	s.Timeout = cmp.Or(s.Timeout, 5*time.Minute)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	f.address = listener.Addr().String()
	f.server, err = Start(listener, session, jobs, s.Options)
	Must(t, err)
	t.Cleanup(func() {
		f.server.Close()
		Must(t, session.Close())
	})
	return f
}

func (f *fixture) write(name, content string) {
	Must(f, os.MkdirAll(filepath.Dir(f.dir+"/"+name), 0o777))
	Must(f, os.WriteFile(f.dir+"/"+name, []byte(content), 0o666))
}

func (f *fixture) url() string { return "postgres://ann@" + f.address + "/dalang" }

func (f *fixture) dial(password, options string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(f.url() + "?" + options)
	Must(f, err)
	config.Password = password
	conn, err := pgx.ConnectConfig(f.Context(), config)
	if err == nil {
		f.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	}
	return conn, err
}

type client struct {
	*fixture
	*pgx.Conn
}

func (f *fixture) connect() client {
	conn, err := f.dial(password, "")
	Must(f, err)
	return client{f, conn}
}

// ask returns the rows of a query as text. DIR stands for the fixture's folder.
func (c client) ask(query string, args ...any) (string, error) {
	rows, _ := c.Query(c.Context(), strings.ReplaceAll(query, "DIR", c.dir), args...)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		return strings.Trim(fmt.Sprint(values), "[]"), err
	})
	return strings.Join(lines, "; "), err
}

func (c client) want(want, query string, args ...any) {
	c.Helper()
	if got, err := c.ask(query, args...); got != want || err != nil {
		c.Errorf("%s gave %q, %v; want %q", query, got, err, want)
	}
}

func (c client) do(statements ...string) {
	c.Helper()
	for _, statement := range statements {
		c.want("", statement)
	}
}

func (c client) wantCode(code, query string, args ...any) {
	c.Helper()
	if got, err := c.ask(query, args...); codeIn(err) != code {
		c.Errorf("%s gave %q, %v; want the code %s", query, got, err, code)
	}
}

func codeIn(err error) string {
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		return failure.Code
	}
	return ""
}

type listedJob struct {
	ID, Name, State string
	Rows            int64
}

func (f *fixture) request(method, path string) []byte {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+password)
	f.server.jobs.ServeHTTP(answer, request)
	return answer.Body.Bytes()
}

// awaitJob waits until the latest job of the server's page is in a state.
func (f *fixture) awaitJob(state string) listedJob {
	f.Helper()
	var page struct{ Jobs []listedJob }
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		Must(f, json.Unmarshal(f.request("GET", "/v1/jobs"), &page))
		if len(page.Jobs) > 0 && page.Jobs[0].State == state {
			return page.Jobs[0]
		}
	}
	f.Fatalf("no job is %s: %v", state, page.Jobs)
	return listedJob{}
}
