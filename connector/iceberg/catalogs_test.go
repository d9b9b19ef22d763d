package iceberg_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testdb"
	"github.com/dalang/dalang/internal/testing/teststore"
	_ "github.com/dalang/dalang/platform/mysql"
	_ "github.com/dalang/dalang/platform/postgres"
	_ "github.com/dalang/dalang/store/s3"
)

func TestConcurrentAppendsInEveryCatalog(t *testing.T) {
	l := sparkLake(t)
	raceToAppend(t, l.Harness, iceberg.REST("http://"+running.Address), "db.race")
	Equal(t, l.spark("SELECT count(*) AS n FROM db.race.snapshots"), []string{`{"n":6}`})
	for scheme, start := range map[string]func() (*testdb.Server, error){"postgres": func() (*testdb.Server, error) { return testdb.Postgres() }, "mysql": testdb.MariaDB} {
		server, err := start()
		Must(t, err)
		t.Cleanup(server.Stop)
		uri, warehouse := scheme+"://admin@"+server.Address+"/test", t.TempDir()
		catalog := iceberg.SQL("c", uri, iceberg.Warehouse(warehouse))
		raceToAppend(t, l.Harness, catalog, "db.it's")
		l.Harness = NewHarness(t, dalang.Config{"dalang.iceberg.c.uri": uri, "dalang.iceberg.c.warehouse": warehouse})
		testNamedJob(l, catalog)
	}
}

// A write outlasts a rival's transaction at each step where it can wait for one, whatever the server's isolation level.
func TestWaitingForARivalInPostgreSQL(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a server")
	}
	server, err := testdb.Postgres("--default_transaction_isolation=serializable")
	Must(t, err)
	defer server.Stop()
	h := NewHarness(t, nil)
	const (
		namespaces = "CREATE TABLE iceberg_namespace_properties (catalog_name text, namespace text, property_key text, property_value text)"
		tables     = "CREATE TABLE iceberg_tables (catalog_name text, table_namespace text, table_name text, metadata_location text, previous_metadata_location text)"
	)
	for name, c := range map[string]struct {
		earlier int
		// The rival runs first before the write, and then once the write waits.
		first, then string
	}{
		"namespaces": {first: namespaces}, "tables": {first: tables}, "both": {first: namespaces, then: tables}, "reversed": {first: tables, then: namespaces},
		"row": {earlier: 1, first: "UPDATE iceberg_tables SET previous_metadata_location = NULL"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := server.Admin.Exec("DROP TABLE IF EXISTS iceberg_tables, iceberg_namespace_properties")
			Must(t, err)
			table := iceberg.Table(iceberg.SQL("lake", "postgres://admin@"+server.Address+"/test", iceberg.Warehouse(t.TempDir())), "db.t")
			write := func() error { return h.SQL("SELECT 1 AS id").Write(t.Context(), table, dalang.Append) }
			for range c.earlier {
				Must(t, write())
			}
			rival, err := server.Admin.BeginTx(t.Context(), nil)
			Must(t, err)
			_, err = rival.Exec(c.first)
			Must(t, err)
			written := make(chan error, 1)
			go func() { written <- write() }()
			for waits := false; !waits; time.Sleep(5 * time.Millisecond) {
				if len(written) > 0 {
					t.Fatalf("the write did not wait, and gave %v", <-written)
				}
				Must(t, server.Admin.QueryRow("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted").Scan(&waits))
			}
			_, err = rival.Exec(strings.Replace(c.then, "TABLE", "TABLE IF NOT EXISTS", 1))
			Must(t, err)
			Must(t, rival.Commit())
			Must(t, <-written)
			Is(t, len(Collect(t, h.Read[dalang.Record](table))), c.earlier+1)
		})
	}
}

type spy func(sent []byte)

func (s spy) Write(sent []byte) (int, error) {
	s(sent)
	return len(sent), nil
}

// A transaction's snapshot hides a table that is newer, though information_schema lists it.
func TestARivalSetsUpTheCatalogMeanwhile(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a server")
	}
	for name, start := range map[string]func() (*testdb.Server, error){"mariadb": testdb.MariaDB, "mysql": testdb.MySQL} {
		t.Run(name, func(t *testing.T) {
			server, err := start()
			Must(t, err)
			defer server.Stop()
			h, warehouse := NewHarness(t, nil), iceberg.Warehouse(t.TempDir())
			at := func(address string) dalang.Location {
				return iceberg.Table(iceberg.SQL("lake", "mysql://admin@"+address+"/test?tls=false", warehouse), "db.t")
			}
			write := func(h *Harness, address string) error {
				return h.SQL("SELECT 1 AS id").Write(t.Context(), at(address), dalang.Append)
			}
			rival := sync.OnceValue(func() error { return write(h, server.Address) })
			var asked atomic.Bool
			Must(t, write(NewHarness(t, nil), testdb.Relay(t, server.Address, func(sent io.Reader) io.Reader {
				return io.TeeReader(sent, spy(func(sent []byte) {
					if bytes.Contains(sent, []byte("information_schema.tables")) {
						asked.Store(true)
						_ = rival() // checked below
					}
				}))
			})))
			Is(t, asked.Load(), true)
			Must(t, rival())
			Is(t, len(Collect(t, h.Read[dalang.Record](at(server.Address)))), 2)
		})
	}
}

func TestUnknownOutcome(t *testing.T) {
	l := sparkLake(t)
	Must(t, l.write("unsure", dalang.Create, "SELECT 1 AS id"))
	appendThrough := func(fault teststore.Fault) error {
		var commits, others atomic.Int64
		proxy := teststore.NewProxy(running.Address, func(r *http.Request) teststore.Fault {
			if r.Method == http.MethodPost {
				commits.Add(1)
				return fault
			} else if others.Add(1)%2 == 1 {
				return teststore.Unavailable
			}
			return teststore.Pass
		})
		defer proxy.Close()
		defer func() { Is(t, commits.Load(), 1) }()
		return l.SQL("SELECT 1 AS id").Write(t.Context(), iceberg.Table(iceberg.REST("http://"+proxy.Address), "db.unsure"), dalang.Append)
	}
	Must(t, appendThrough(teststore.Lose))
	Must(t, appendThrough(teststore.Cut))
	WantError(t, appendThrough(teststore.Unavailable), "it is not known whether the commit was made", "nothing was retried or deleted")
	l.want("SELECT count(*) FROM rest.db.unsure", `{"count":3}`)
	for _, pattern := range []string{"*.parquet", "snap-*", "*-m0.avro"} {
		Is(t, len(l.files("unsure", pattern)), 4)
	}
}

func TestGatewaysBeforeACatalog(t *testing.T) {
	l := sparkLake(t)
	Must(t, l.write("gated", dalang.Create, "SELECT 1 AS id"))
	appendThrough := func(gateway http.HandlerFunc) error {
		server := httptest.NewServer(gateway)
		defer server.Close()
		return l.SQL("SELECT 1 AS id").Write(t.Context(), iceberg.Table(iceberg.REST(server.URL), "db.gated"), dalang.Append)
	}
	WantError(t, appendThrough(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+running.Address+r.RequestURI, http.StatusMovedPermanently)
	}), "redirected to http://"+running.Address)
	// This one sends a commit twice, and so has it conflict with itself.
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: running.Address})
	Must(t, appendThrough(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, to := range []http.ResponseWriter{httptest.NewRecorder(), w} {
			r.Body = io.NopCloser(bytes.NewReader(body))
			forward.ServeHTTP(to, r)
		}
	}))
	l.want("SELECT sum(id) FROM lake.db.gated", `{"sum":2}`)
}

func TestCommitsThatHadNoEffect(t *testing.T) {
	l := sparkLake(t)
	l.spark("CREATE TABLE db.refused USING iceberg AS SELECT 1 AS id", "ALTER TABLE db.refused CREATE BRANCH side")
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: running.Address})
	var status, refusals atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && refusals.Load() > 0 {
			refusals.Add(-1)
			refuse(w, int(status.Load()), "not now")
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer server.Close()
	h := NewHarness(t, dalang.Config{"dalang.store.patience": "500ms", "dalang.store.attempts": "2"})
	// meanwhile runs between the job's last look at the table and its commit.
	write := func(code, times int64, meanwhile func()) error {
		status.Store(code)
		refusals.Store(times)
		once := sync.OnceFunc(meanwhile)
		return storage.WithFaults(strings.TrimPrefix(l.warehouse, "file://"), func(op, path string) error {
			if op == "create" && strings.Contains(path, "/snap-") {
				once()
			}
			return nil
		}, func() error {
			return h.SQL("SELECT 1 AS id").Write(t.Context(), iceberg.Table(iceberg.REST(server.URL), "db.refused"), dalang.Append)
		})
	}
	Must(t, write(http.StatusTooManyRequests, 1, func() {}))
	Must(t, write(http.StatusBadRequest, 1, func() { l.spark("INSERT INTO db.refused.branch_side VALUES (9)") }))
	files := l.files("refused", "*")
	WantError(t, write(http.StatusBadRequest, 1, func() {}), "not now")
	WantError(t, write(http.StatusTooManyRequests, 1000, func() {}), "still throttled")
	WantError(t, write(0, 0, server.Close), "no success in 2 attempts", "connection refused")
	Equal(t, l.files("refused", "*"), files)
	l.wantList("SELECT count(*) FROM lake.db.refused", "3")
}

// A catalog that needs a login hands out the keys of a table in S3.
func TestLoginAndVendedCredentials(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a server")
	}
	store, err := teststore.S3()
	Must(t, err)
	defer store.Stop()
	l := lakeAt(t, t.TempDir()+"/catalog.db", store.Root+"warehouse", store.Config(store.Address))
	for range 2 {
		Must(t, l.FromSlice(Range(100)).Map(eventOf).Write(t.Context(), l.table("t", iceberg.PartitionBy("kind")), dalang.Overwrite))
	}
	l.want("SELECT sum(id) FROM lake.db.t", `{"sum":4950}`)
	keys := map[string]string{"s3.endpoint": "http://" + store.Address, "s3.access-key-id": teststore.AccessKey, "s3.secret-access-key": teststore.SecretKey, "client.region": "us-east-1"}
	vended, _ := json.Marshal(keys)
	Equal(t, l.python(fmt.Sprintf(`catalog.properties.update(%s); print(len(catalog.load_table("db.t").scan().to_arrow()))`, vended)), []string{"100"})

	metadata := Collect(t, l.ReadText(store.Root+"warehouse/db/t/metadata/00001-*.json"))[0]
	more := ""
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); {
		case r.URL.Path == "/v1/oauth/tokens" && r.FormValue("client_id") == "me" && r.FormValue("client_secret") == "hunter2":
			fmt.Fprint(w, `{"access_token": "granted", "token_type": "bearer"}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			http.Error(w, `{"error": {"type": "NotAuthorizedException", "message": "who?"}}`, http.StatusUnauthorized)
		case r.URL.Path == "/v1/config" && r.FormValue("warehouse") == "a b":
			fmt.Fprint(w, `{"overrides": {"prefix": "p"}}`)
		case r.URL.Path == "/v1/p/namespaces/db/tables/t":
			fmt.Fprintf(w, `{"metadata": %s, "storage-credentials": [{"prefix": "s3://", "config": %s}]%s}`, metadata, vended, more)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	count := func(key, value string) dalang.Table {
		return NewHarness(t, dalang.Config{"dalang.iceberg.c.uri": server.URL, "dalang.iceberg.c.warehouse": "a b", "dalang.iceberg.c." + key: value}).SQL("SELECT count(id) FROM c.db.t")
	}
	for key, value := range map[string]string{"credential": "me:hunter2", "token": "granted", "header.Authorization": "Bearer granted"} {
		WantText(t, count(key, value), `{"count":100}`)
		err := ErrorOf(t, count(key, "me:hunter3"))
		if WantError(t, err, "refused access"); strings.Contains(err.Error(), "hunter") {
			t.Errorf("the secret shows in %v", err)
		}
	}
	more = `, "read-restrictions": {"required-row-filter": false}`
	WantError(t, ErrorOf(t, count("token", "granted")), "read restrictions")

	l.Harness = NewHarness(t, l.knownAsC(store.Config(store.Address)))
	testNamedJob(l, l.catalog)

	t.Run("RemoteSigning", func(t *testing.T) { testRemoteSigning(t, store, metadata) })
}
