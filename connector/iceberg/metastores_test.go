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
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testserver"
	"github.com/dalang/dalang/internal/testing/teststore"
)

// testMetastore takes a session that knows the catalog as c, and a way to run pyiceberg with it.
func testMetastore(l lake, catalog iceberg.Catalog, script func(string) []string) {
	t := l.t
	raceToAppend(t, l.Harness, catalog, "db.Appended")
	raceWithPyiceberg(l, "c", script)
	script(`
rows = pa.table({"id": [1, 2], "s": [{"a": 1}, None]})
catalog.create_table("db.theirs", rows.schema, properties={"owner": "ann"}).append(rows)`)
	l.exec("MERGE WITH SCHEMA EVOLUTION INTO c.db.theirs t USING (SELECT 2 AS id, {'a': 2, 'b': 'x'} AS s, 1.5 AS more) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *")
	WantParts(t, l.maintain(iceberg.Table(catalog, "db.appended"), keepNothing), "compact: 6 files", "expire: ")
	l.exec("CREATE OR REPLACE TABLE c.db.race AS SELECT now() AS at, [1] AS list")
	Equal(t, script(`
print(catalog.load_table("db.theirs").scan().to_arrow().sort_by("id")["s"].to_pylist())
print(len(catalog.load_table("db.appended").scan().to_arrow()), catalog.load_table("db.race").scan().to_arrow().column_names)`),
		[]string{"[{'a': 1, 'b': None}, {'a': 2, 'b': 'x'}]", "6 ['at', 'list']"})

	// The caller has made db.plain, which is no Iceberg table.
	for _, statement := range []string{"SELECT * FROM c.db.plain", "CREATE OR REPLACE TABLE c.db.plain AS SELECT 1 AS n", "DROP TABLE c.db.plain"} {
		_, err := l.Exec(t.Context(), statement)
		WantError(t, err, "no Iceberg table")
	}
	WantError(t, ErrorOf(t, l.SQL("SELECT * FROM c.db.none")), "no such table")
	WantError(t, ErrorOf(t, l.SQL("SELECT * FROM c.a.b.t")), "no namespaces within others")
	wantCopiesSpared(l, catalog, script)
	testNamedJob(l, catalog)
	l.exec("DROP TABLE c.db.race; CREATE TABLE c.other.t AS SELECT 1 AS n")
	l.wantTables("c.", "db.appended", "db.theirs", "other.t")
}

const pythonImports = "import sys, pyarrow as pa\nfrom pyiceberg.catalog import load_catalog\n"

func TestHive(t *testing.T) {
	l := sparkLake(t)
	uri, err := running.StartHive()
	Must(t, err)
	// Nothing listens at the first address.
	both := "thrift://127.0.0.1:" + testserver.FreePort() + "," + uri
	l.Harness = NewHarness(t, dalang.Config{"dalang.iceberg.c.uri": both})
	script := func(script string) []string {
		const start = `catalog = load_catalog("c", uri=sys.argv[1], **{"hive.hive2-compatible": "true", "lock-check-retries": "50"})`
		return python(t, pythonImports+start+script, uri)
	}
	script(`
from hive_metastore import ttypes as hive
catalog.create_namespace("db")
with catalog._client as client:
    stored = hive.StorageDescriptor(cols=[hive.FieldSchema("n", "int")], serdeInfo=hive.SerDeInfo())
    client.create_table(hive.Table("plain", "db", sd=stored, parameters={}, tableType="MANAGED_TABLE"))`)
	testMetastore(l, iceberg.Hive(uri), script)

	l.spark("INSERT INTO hive.other.t VALUES (2)")
	l.exec("UPDATE c.other.t SET n = n * 10")
	Equal(t, l.spark("SELECT sum(n) AS n FROM hive.other.t"), []string{`{"n":30}`})

	// A commit waits for another's lock, and leaves none of its own.
	lock := script(`
with catalog._client as client:
    print(client.get_table("db", "theirs").parameters["owner"])
    print(client.lock(catalog._create_lock_request("other", "t")).lockid)`)
	Is(t, lock[0], "ann")
	impatient := NewHarness(t, dalang.Config{"dalang.iceberg.c.uri": uri, "dalang.store.patience": "100ms"})
	_, err = impatient.Exec(t.Context(), "DELETE FROM c.other.t")
	WantError(t, err, "still locked")
	Equal(t, script(`
from hive_metastore import ttypes as hive
with catalog._client as client:
    client.unlock(hive.UnlockRequest(`+lock[1]+`))
    print(client.show_locks(hive.ShowLocksRequest()).locks, len(catalog.load_table("other.t").scan().to_arrow()))`), []string{"[] 2"})
}

// useAWSKeys gives the tests' keys to dalang and to Python, and hides any others.
func useAWSKeys(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": teststore.AccessKey, "AWS_SECRET_ACCESS_KEY": teststore.SecretKey, "AWS_SESSION_TOKEN": "a-session",
		"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "eu-west-1", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
}

// A signedRequest is one as a server has received it.
type signedRequest struct {
	Method, URL, Body string
	Header            http.Header
}

// received leaves the body to be read again.
func received(r *http.Request) signedRequest {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return signedRequest{r.Method, "http://" + r.Host + r.RequestURI, string(body), r.Header.Clone()}
}

// wantSigned has botocore sign each request anew.
func wantSigned(t *testing.T, requests []signedRequest, service, region string) {
	t.Helper()
	text, err := json.Marshal(requests)
	Must(t, err)
	Equal(t, python(t, `
import hashlib, json, re, sys, botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
auth, agreeing = SigV4Auth(botocore.session.Session().get_credentials(), sys.argv[2], sys.argv[3]), 0
for r in json.load(open(sys.argv[1])):
    headers = {name.lower(): values[0] for name, values in r["Header"].items()}
    names, signature = re.search("SignedHeaders=(.*), Signature=(.*)", headers["authorization"]).groups()
    signed = AWSRequest(r["Method"], r["URL"], {n: headers[n] for n in names.split(";") if n != "host"}, r["Body"].encode())
    signed.context["timestamp"] = headers["x-amz-date"]
    is_whole = hashlib.sha256(signed.data).hexdigest() == headers["x-amz-content-sha256"] and "x-amz-security-token" in names
    agreeing += is_whole and auth.signature(auth.string_to_sign(signed, auth.canonical_request(signed)), signed) == signature
print(agreeing)`, TempFile(t, "requests.json", string(text)), service, region), []string{fmt.Sprint(max(len(requests), 1))})
}

func TestGlue(t *testing.T) {
	l := pythonLake(t)
	useAWSKeys(t)
	moto, err := teststore.Glue()
	Must(t, err)
	defer moto.Stop()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: moto.Address})
	var mu sync.Mutex
	var ours []signedRequest
	// versions counts the updates of each table, since moto takes any version ID.
	versions := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		request := received(r)
		if strings.HasPrefix(r.UserAgent(), "Go") {
			ours = append(ours, request)
		}
		if r.Header.Get("X-Amz-Target") == "AWSGlue.UpdateTable" {
			var update struct {
				VersionID  string
				TableInput struct{ Name string }
			}
			_ = json.Unmarshal([]byte(request.Body), &update)
			if update.VersionID != fmt.Sprint(versions[update.TableInput.Name]+1) {
				http.Error(w, `{"__type": "ConcurrentModificationException", "Message": "Update table failed"}`, http.StatusBadRequest)
				return
			}
			versions[update.TableInput.Name]++
		}
		if strings.Contains(request.Body, `"Name":"twice"`) && strings.Contains(request.Body, "TableInput") {
			// A gateway has sent it twice, and passes on the second answer.
			forward.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, `{"__type": "ConcurrentModificationException"}`, http.StatusBadRequest)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer server.Close()
	l.Harness = NewHarness(t, dalang.Config{"dalang.iceberg.c.type": "glue", "dalang.iceberg.c.glue.endpoint": server.URL, "dalang.iceberg.c.warehouse": l.warehouse})
	script := func(script string) []string {
		const start = `catalog = load_catalog("c", type="glue", warehouse=sys.argv[2], **{"glue.endpoint": sys.argv[1]})`
		return python(t, pythonImports+start+script, server.URL, l.warehouse)
	}
	script(`
catalog.create_namespace("db")
catalog.glue.create_table(DatabaseName="db", TableInput={"Name": "plain"})`)
	testMetastore(l, iceberg.Glue(iceberg.Property("glue.endpoint", server.URL), iceberg.Warehouse(l.warehouse)), script)
	Equal(t, script(`
table = catalog.glue.get_table(DatabaseName="db", Name="theirs")["Table"]
print(table["Parameters"]["owner"], *[c["Type"] for c in table["StorageDescriptor"]["Columns"]][:2])`), []string{"ann bigint struct<a:bigint,b:string>"})

	l.exec("CREATE TABLE c.db.twice AS SELECT 1 AS n; INSERT INTO c.db.twice VALUES (2)")
	l.wantList("SELECT n FROM c.db.twice ORDER BY n", "1; 2")

	script(`
t = catalog.glue.get_table(DatabaseName="db", Name="theirs")["Table"]
t["StorageDescriptor"]["Columns"][0]["Comment"], t["StorageDescriptor"]["AdditionalLocations"] = "the key", ["elsewhere"]
t["Parameters"].update({"numRows": "2", "COLUMN_STATS_ACCURATE": "true"})
catalog.glue.update_table(DatabaseName="db", VersionId=t["VersionId"], TableInput={k: t[k] for k in ["Name", "Parameters", "StorageDescriptor"]})`)
	l.exec("CREATE OR REPLACE TABLE c.db.theirs AS SELECT 1::bigint AS id, 2 AS other")
	Equal(t, script(`
t = catalog.glue.get_table(DatabaseName="db", Name="theirs")["Table"]
stored = t["StorageDescriptor"]
print([c.get("Comment") for c in stored["Columns"]], stored["AdditionalLocations"], {"numRows", "COLUMN_STATS_ACCURATE"} & set(t["Parameters"]))`),
		[]string{"['the key', None] ['elsewhere'] set()"})
	wantSigned(t, ours, "glue", "eu-west-1")
}
