package pgwire

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
)

// trap returns an address, and fails the test if anything connects to it.
func trap(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	var isSprung atomic.Bool
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			isSprung.Store(true)
			_ = conn.Close()
		}
	}()
	t.Cleanup(func() {
		Must(t, listener.Close())
		Is(t, isSprung.Load(), false)
	})
	return listener.Addr().String()
}

func TestNoQueryLeavesItsFolders(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.write("secret/hidden-name.csv", "a\n42\n")
	c.write("files-too/a.csv", "a\n42\n")
	c.write("files/deep/own.csv", "a\n1\n")
	c.write("files/keys", "")
	for link, target := range map[string]string{
		"link.csv": c.dir + "/secret/hidden-name.csv", "deep/door": "../../secret", "same.csv": c.dir + "/files/people.csv",
	} {
		Must(t, os.Symlink(target, c.dir+"/files/"+link))
	}
	c.want("3 3 3 1", `SELECT (SELECT count(*) FROM 'DIR/files/people.csv'),
		(SELECT count(*) FROM 'file://DIR/files/p*.csv'), (SELECT count(*) FROM same), (FROM csv('DIR/files/deep/own.csv', header => true))`)
	address := trap(t)
	for _, source := range []string{
		"'DIR/secret/hidden-name.csv'", "'DIR/secret/missing.csv'", "'DIR/secret/'", "text('DIR/shop.db')",
		"'DIR/files-too/a.csv'", "'DIR/files/../secret/hidden-name.csv'", "'file://DIR/files/%2e%2e/files-too/a.csv'",
		"'DIR/files*/a.csv'", "'DIR/*/a.csv'", "'DIR/{files,files-too}/a.csv'", "'main_test.csv'", "text('-')",
		"'DIR/secret/a.zip/b.csv'", "delta('DIR/secret')", "iceberg('DIR/secret/v1.metadata.json')",
		"files.link", "'DIR/files/link.csv'", "files.deep", "'DIR/files/deep/door/'", "'DIR/files/*/*/*.csv'",
		"'DIR/files/deep/**/*.csv'", "'DIR/files/deep/doo[r]/missing*.csv'", "'DIR/files/deep/doo[r]/missing.csv'",
		"'DIR/files/{deep/door,x}/missing*.csv'",
		"'http://" + address + "/a.csv'", "'kafka://" + address + "/topic'",
		"kafka('kafka://" + address + "/topic', messages => 'avro')",
		"csv('DIR/files/people.csv', rejects => 'DIR/files/rejects.csv')",
		"csv('DIR/files/people.csv', credentials => 'DIR/files/keys')",
		"shop.query('SELECT 1')",
		"tumble(people, born::timestamp, '1 day', late => 'DIR/files/late.csv')",
		"tumble(people, born::timestamp, '1 day', late => shop.late)",
	} {
		for _, form := range []string{"FROM %s", "DESCRIBE %s", "EXPLAIN FROM %s", "CREATE VIEW v AS FROM %s"} {
			query := fmt.Sprintf(form, source)
			got, err := c.ask(query)
			isTold := err != nil && !strings.Contains(source, "hidden-name") && strings.Contains(err.Error(), "hidden-name")
			if codeIn(err) != notAllowed || isTold {
				t.Errorf("%s gave %q, %v", query, got, err)
			}
		}
	}
	c.want("", "FROM information_schema.columns WHERE table_name IN ('link', 'deep')")
	// A pattern may not spell a step upwards in parts.
	_, err := c.ask("FROM 'DIR/files/{.,x}{.,y}/files-too/a.csv'")
	WantError(t, err)
}

func TestNoFolderMayHoldASecretOfTheServer(t *testing.T) {
	f := serve(t, setup{})
	f.write("files/deep/token", password)
	Must(t, os.Symlink(f.dir+"/files/deep/token", f.dir+"/link"))
	other := Server{options: f.server.options, session: f.server.session}
	for _, secret := range []string{"/files/deep/token", "/files/../files/deep/token", "/link"} {
		other.options.Secrets = []string{f.dir + secret}
		WantError(t, other.confine(), "SQL clients could read")
	}
	other.options.Secrets = []string{f.dir + "/shop.db", ""}
	Must(t, other.confine())
}

func TestNothingIsWritten(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.do("SET default_transaction_read_only = off")
	for _, statement := range []string{
		"DELETE FROM shop.orders", "EXPLAIN ANALYZE DELETE FROM shop.orders", "WITH a AS (SELECT 1) DELETE FROM shop.orders",
		"UPDATE shop.orders SET note = ''", "DROP TABLE shop.orders", "CREATE TABLE shop.more AS SELECT 1 AS a",
		"COPY people TO 'DIR/files/copy.csv'", "INSERT INTO 'DIR/files/people.csv' FROM people",
	} {
		c.wantCode(readOnly, statement)
		Is(t, codeIn(c.PgConn().Exec(t.Context(), strings.ReplaceAll(statement, "DIR", c.dir)).Close()), readOnly)
	}
	c.want("3 3", "SELECT (SELECT count(*) FROM orders), count(*) FROM people")
}

func TestAnUnrestrictedServerWritesOutsideTransactions(t *testing.T) {
	c := serve(t, setup{Options: Options{Unrestricted: true}}).connect()
	c.want("", "DELETE FROM shop.orders WHERE id = $1", 2)
	c.do("COPY orders TO 'DIR/copy.csv'", "BEGIN")
	c.wantCode(activeTransaction, "DELETE FROM shop.orders")
	c.do("ROLLBACK", "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
	c.wantCode(readOnly, "DROP TABLE shop.orders")
	c.want("2 2", "SELECT count(*), (FROM shop.query('SELECT count(*) FROM orders')) FROM 'DIR/copy.csv'")
}

func TestNoTablesMetadataLeadsOutside(t *testing.T) {
	lake := t.TempDir()
	config := map[string]string{
		"dalang.iceberg.lake.uri": "sqlite:" + lake + "/catalog.db", "dalang.iceberg.lake.warehouse": lake,
	}
	c := serve(t, setup{config: config}).connect()
	owner := serve(t, setup{config: config, Options: Options{Unrestricted: true}}).connect()
	for _, target := range []string{"lake.db.t", "lake.db.other", "delta('" + c.dir + "/files/d/')"} {
		owner.do("CREATE TABLE " + target + " AS SELECT 42 AS a")
	}
	c.want("42 42 42", `SELECT (FROM lake.db.t), (FROM "lake.db".t), (FROM d)`)
	c.want("a", "SELECT column_name FROM information_schema.columns WHERE table_schema = 'lake.db' AND table_name = 't'")

	latest := func(table string) (name string, metadata map[string]any) {
		names, _ := filepath.Glob(lake + "/db*/" + table + "*/metadata/*.metadata.json")
		text, err := os.ReadFile(names[len(names)-1])
		Must(t, err)
		Must(t, json.Unmarshal(text, &metadata))
		return names[len(names)-1], metadata
	}
	name, metadata := latest("t")
	c.wantCode(notAllowed, "FROM '"+name+"'")
	text, _ := json.Marshal(metadata)
	c.write("files/copy.metadata.json", string(text))
	c.wantCode(notAllowed, "FROM 'DIR/files/copy.metadata.json'")
	// A table of the catalog has its own folder, and not its neighbor's.
	name, other := latest("other")
	metadata["properties"] = map[string]any{"write.data.path": lake, "write.metadata.path": lake}
	for _, location := range []any{other["location"], metadata["location"], lake} {
		metadata["location"], metadata["table-uuid"] = location, other["table-uuid"]
		text, _ = json.Marshal(metadata)
		Must(t, os.WriteFile(name, text, 0o666))
		c.wantCode(notAllowed, "FROM lake.db.other")
	}

	const commit = "files/d/_delta_log/00000000000000000000.json"
	log, err := os.ReadFile(c.dir + "/" + commit)
	Must(t, err)
	parts, _ := filepath.Glob(c.dir + "/files/d/*.parquet")
	Must(t, os.Rename(parts[0], c.dir+"/secret.parquet"))
	Must(t, os.Symlink(c.dir+"/secret.parquet", c.dir+"/files/d/link.parquet"))
	for _, path := range []string{
		c.dir + "/secret.parquet", "file://" + c.dir + "/secret.parquet", "../../secret.parquet",
		"%2E%2E/%2E%2E/secret.parquet", "link.parquet",
	} {
		c.write(commit, regexp.MustCompile(`"path":"[^"]*"`).ReplaceAllString(string(log), `"path":"`+path+`"`))
		owner.want("42", "FROM delta('"+c.dir+"/files/d/')")
		c.wantCode(notAllowed, "FROM d")
	}
}

func TestADatabaseShowsOnlyItsUsersTables(t *testing.T) {
	url := "postgres://admin@" + postgres(t).Address + "/test"
	c := serve(t, setup{databases: map[string]string{"pg": url}}).connect()
	c.wantCode("42P01", `FROM "pg.pg_catalog".pg_authid`)
	c.wantCode("42P01", "FROM pg.pg_authid")
	c.wantCode(notAllowed, "FROM pg.query('SELECT 1')")
}

func TestAFolderInAStore(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a store")
	}
	store, err := teststore.S3()
	Must(t, err)
	defer store.Stop()
	for _, key := range []string{"open/a.csv", "open/parts/b.csv", "open-too/a.csv"} {
		Must(t, store.Put(key, "n\n1\n"))
	}
	folders := []pgcatalog.Folder{{Name: "far", URL: store.Root + "open"}}
	c := serve(t, setup{config: store.Config(store.Address), Options: Options{Folders: folders}}).connect()
	c.want("1 1 1", "SELECT (FROM far.a), (FROM far.parts), (FROM '"+store.Root+"open/*.csv')")
	for _, key := range []string{"open-too/a.csv", "open*/a.csv", "open/../open-too/a.csv", ""} {
		c.wantCode(notAllowed, "FROM csv('"+store.Root+key+"')")
	}
}
