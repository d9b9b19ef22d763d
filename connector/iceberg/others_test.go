package iceberg_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/iceberg"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestRenamedColumns(t *testing.T) {
	l := sparkLake(t)
	l.spark("CREATE TABLE db.renamed (qty int, price float, s struct<a: int, b: string>, l array<struct<x: int>>) USING iceberg",
		"INSERT INTO db.renamed VALUES (4, 0.5, named_struct('a', 1, 'b', 'one'), array(named_struct('x', 1)))", "ALTER TABLE db.renamed CREATE TAG first",
		"ALTER TABLE db.renamed RENAME COLUMN qty TO amount", "ALTER TABLE db.renamed ADD COLUMN qty int AFTER amount", "ALTER TABLE db.renamed ALTER COLUMN amount TYPE bigint",
		"ALTER TABLE db.renamed ALTER COLUMN price TYPE double", "ALTER TABLE db.renamed RENAME COLUMN s.a TO c", "ALTER TABLE db.renamed DROP COLUMN s.b", "ALTER TABLE db.renamed ADD COLUMN s.a string",
		"ALTER TABLE db.renamed RENAME COLUMN l.element.x TO y", "INSERT INTO db.renamed VALUES (6, 9, 1.5, named_struct('c', 2, 'a', 'two'), array())")
	old := `{"amount":4,"qty":null,"price":0.5,"s":{"a":null,"c":1},"l":[{"y":1}]}`
	l.want("SELECT * FROM lake.db.renamed ORDER BY 1", old, `{"amount":6,"qty":9,"price":1.5,"s":{"a":"two","c":2},"l":[]}`)
	l.want("SELECT * FROM rest.db.renamed WHERE amount = 4", old)
	l.wantNote("reads 1 of 2 files")
	l.want("SELECT * FROM lake.db.renamed WHERE qty IS NULL", old)
	l.want("SELECT * FROM lake.db.renamed WHERE qty = 4")
	l.want("SELECT qty, s FROM iceberg('lake.db.renamed', ref => 'first')", `{"qty":4,"s":{"a":1,"b":"one"}}`)
}

func TestChangedPartitioningAndDeletes(t *testing.T) {
	l := sparkLake(t)
	for _, version := range []string{"2", "3"} {
		name := "changed" + version
		insert := func(from, to int) string {
			return fmt.Sprintf("INSERT INTO db.%s SELECT id, concat('k/', id %% 3), timestamp_seconds(id * 3600 - 86400) FROM range(%d, %d)", name, from, to)
		}
		l.spark("CREATE TABLE db."+name+" (id bigint, kind string, at timestamp) USING iceberg PARTITIONED BY (kind) TBLPROPERTIES ('format-version' = '2', "+
			"'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read', 'write.parquet.row-group-size-bytes' = '2000', 'write.delete.granularity' = 'partition')",
			insert(0, 3000), "DELETE FROM db."+name+" WHERE id % 7 = 0", "ALTER TABLE db."+name+" SET TBLPROPERTIES ('format-version' = '"+version+"')",
			"ALTER TABLE db."+name+" REPLACE PARTITION FIELD kind WITH months(at)", "ALTER TABLE db."+name+" ADD PARTITION FIELD bucket(2, id)", insert(3000, 4000),
			"UPDATE db."+name+" SET kind = 'moved' WHERE id % 11 = 0")
		check := func(conditions ...string) {
			t.Helper()
			for _, condition := range append(conditions, "true") {
				l.agree("SELECT kind, count(*) AS n, sum(id) AS total FROM %s." + name + " WHERE " + condition + " GROUP BY kind ORDER BY kind")
			}
		}
		check("kind = 'k/1'", "id IN (11, 14, 3003, 3500)", "at < '1970-01-01'", "at >= '1970-06-01' AND id > 3900")
		l.wantNote("delete files")
		rest := iceberg.REST("http://" + running.Address)
		Must(t, l.SQL("SELECT * FROM lake.db."+name+" WHERE id < 100").Write(t.Context(), iceberg.Table(rest, "db."+name), dalang.Append))
		check("at < '1970-01-01'")
		Must(t, l.write(name, dalang.Overwrite, "SELECT * FROM lake.db."+name+" WHERE id % 2 = 1"))
		l.spark(insert(4000, 4002), "CALL lake.system.expire_snapshots(table => 'db."+name+"', older_than => TIMESTAMP '2100-01-01')")
		check("id IN (11, 14, 3003, 3500)")
		Equal(t, l.spark("SELECT count(*) AS n FROM db."+name+".delete_files"), []string{`{"n":0}`})
	}
}

func TestEqualityDeletes(t *testing.T) {
	l := sparkLake(t)
	l.spark("CREATE TABLE db.equal (id int, v string) USING iceberg", "INSERT INTO db.equal VALUES (1, 'p'), (2, 'q'), (3, 'r'), (NULL, 's'), (5, 't')")
	Must(t, running.DeleteEqual("equal", "id", "3"))
	Must(t, running.DeleteEqual("equal", "id", "NULL"))
	Must(t, running.DeleteEqual("equal", "v", "t"))
	l.agree("SELECT * FROM %s.equal ORDER BY v")
	l.spark("ALTER TABLE db.equal ALTER COLUMN id TYPE bigint", "ALTER TABLE db.equal ADD PARTITION FIELD v", "INSERT INTO db.equal VALUES (3, 'later')", "ALTER TABLE db.equal DROP COLUMN id")
	l.want("SELECT * FROM lake.db.equal ORDER BY v", `{"v":"later"}`, `{"v":"p"}`, `{"v":"q"}`)
	l.want("SELECT count(*) FROM lake.db.equal", `{"count":3}`)
	for _, path := range l.files("equal", "????????-????-*.parquet") {
		Must(t, os.Truncate(path, 10))
	}
	WantError(t, ErrorOf(t, l.SQL("SELECT * FROM lake.db.equal")), "the deletes of", "cannot be applied")
}

const everyType = `SELECT id, id::int AS small, id % 2 = 0 AS flag, (id / 4.0)::real AS f, id / 8.0::float8 AS d, (id * 1.25)::numeric(7,2) AS price, (id * -1000.5)::numeric(30,4) AS wide,
	'é/' || id || ' = a text of more than sixteen letters' AS note, ('b' || id)::bytea AS blob, DATE '1969-12-30' + id::int AS day,
	TIMESTAMP '2026-03-01 10:00:00.000001' AS clock, TIMESTAMPTZ '2026-03-01 10:00:00+01' AS at FROM (VALUES (1), (2), (3), (NULL)) v(id)`

type nested struct {
	ID    int
	Tags  []string
	Sizes map[string]float64
	Place struct{ City string }
}

func TestOthersReadOurs(t *testing.T) {
	l := sparkLake(t)
	rest := iceberg.REST("http://" + running.Address + "/")
	Must(t, l.write("plain", dalang.Create, everyType))
	parts := iceberg.PartitionBy("flag", "note", "price", "blob", "day", "at", "clock", "f", "small", "bucket(4, wide)", "truncate(2, note)", "month(day)", "day(at)")
	for _, mode := range []dalang.Mode{dalang.Create, dalang.Overwrite} {
		Must(t, l.SQL(everyType).Write(t.Context(), iceberg.Table(rest, "db.parted", parts), mode))
	}
	Must(t, l.write("spaced", dalang.Create, `SELECT 1 AS "my id", -1.25 AS "2é"`, iceberg.PartitionBy("my id", "truncate(10, 2é)")))
	Must(t, l.write("spaced", dalang.Overwrite, `SELECT * FROM lake.db.spaced WHERE "my id" = 1`))
	Equal(t, l.spark("SELECT * FROM db.spaced WHERE `my id` = 1 AND `2é` = -1.25"), []string{`{"my id":1,"2é":-1.25}`})
	l.spark("INSERT INTO db.spaced VALUES (2, 0)")
	l.want(`SELECT * FROM lake.db.spaced WHERE "my id" = 2`, `{"my id":2,"2é":0.00}`)
	l.wantNote("reads 1 of 2 files")
	value := nested{1, []string{"a", "b"}, map[string]float64{"w": 1.5}, struct{ City string }{"Yogyakarta"}}
	Must(t, l.FromSlice([]nested{value}).Write(t.Context(), iceberg.Table(rest, "new.space.nested"), dalang.Append))
	Want(t, l.Read[nested](iceberg.Table(l.catalog, "new.space.nested")), value)
	Equal(t, l.spark("SELECT * FROM new.space.nested"), []string{`{"ID":1,"Tags":["a","b"],"Sizes":{"w":1.5},"Place":{"City":"Yogyakarta"}}`})
	for _, name := range []string{"plain", "parted"} {
		Equal(t, Collect(t, l.SQL("SELECT * FROM lake.db."+name+" ORDER BY id").Map(dalang.Record.String)), Collect(t, l.SQL(everyType+" ORDER BY id").Map(dalang.Record.String)))
		// Each of these would lose the row if a bound or a partition were wrong.
		Equal(t, l.spark("SELECT * FROM db."+name+" WHERE id = 2 AND small = 2 AND flag AND f = 0.5 AND d = 0.25 AND price = 2.5 AND wide = -2001 AND note = 'é/2 = a text of more than sixteen letters' "+
			"AND blob = binary('b2') AND day = '1970-01-01' AND at = '2026-03-01 09:00:00' AND clock > TIMESTAMP_NTZ '2026-03-01 10:00:00'"), []string{
			`{"id":2,"small":2,"flag":true,"f":0.5,"d":0.25,"price":2.50,"wide":-2001.0000,"note":"é/2 = a text of more than sixteen letters","blob":"YjI=","day":"1970-01-01","clock":"2026-03-01T10:00:00.000","at":"2026-03-01T09:00:00.000Z"}`,
		})
		Equal(t, l.spark("SELECT count(*) AS n FROM db."+name+" WHERE note IS NULL"), []string{`{"n":1}`})
	}
	const row = "4 3 3.75 -3001.5000 b'b3' 1970-01-02 2026-03-01 09:00:00+00:00"
	Equal(t, l.python(`
for name in "plain", "parted":
    table = catalog.load_table("db." + name)
    [r] = table.scan(row_filter="price > 3 AND note >= 'é/3 = a text of more than s' AND day = '1970-01-02'").to_arrow().to_pylist()
    print(len(table.scan().to_arrow()), r["id"], r["price"], r["wide"], r["blob"], r["day"], r["at"])
print(catalog.load_table("new.space.nested").scan().to_arrow().to_pylist())
print([s.summary.operation.value + " " + s.summary["total-records"] for s in table.snapshots()])
`), []string{row, row, "[{'ID': 1, 'Tags': ['a', 'b'], 'Sizes': [('w', 1.5)], 'Place': {'City': 'Yogyakarta'}}]", "['append 4', 'overwrite 4']"})
}

func TestTablesOfPyiceberg(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Python")
	}
	dir := t.TempDir()
	l := lakeAt(t, dir+"/catalog.db", "file://"+dir, dalang.Config{})
	// It must take a catalog that we have made.
	Must(t, l.write("ours", dalang.Create, "SELECT 1 AS id"))
	Must(t, l.write("floats", dalang.Create, "SELECT f::double AS f FROM (VALUES ('1'), ('NaN')) v(f)"))
	l.python(`
import uuid
from pyiceberg.transforms import DayTransform
from pyiceberg.types import StringType
catalog.load_table("db.ours").append(pa.table({"id": [2]}))
catalog.load_table("db.floats").delete("f <= 1.0")
catalog.create_namespace_if_not_exists("db")
def rows(ids, **more):
    return pa.table({"id": ids, "at": [dt.datetime(2026, 1, i) for i in ids], **more})
for version in "1", "2":
    t = catalog.create_table("db.v" + version, rows([1], qty=[1]).schema, properties={"format-version": version})
    t.append(rows([1, 2, 3], qty=[4, 5, 6]))
    with t.update_schema() as change:
        change.rename_column("qty", "amount")
    with t.update_schema() as change:
        change.add_column("qty", StringType())
    with t.update_spec() as change:
        change.add_field("at", DayTransform())
    t.append(rows([4, 5], amount=[7, 8], qty=["x", "y"]))
    t.delete("id = 2 OR id = 5")

imported = pa.table({"id": [1, 2], "s": [{"a": 1}, None]})
pq.write_table(imported, sys.argv[2][7:] + "/imported.parquet")
t = catalog.create_table("db.imported", imported.schema)
t.add_files([sys.argv[2] + "/imported.parquet"])
with t.update_schema() as change:
    change.rename_column("id", "key")
    change.rename_column("s.a", "b")

odd = pa.table({"u": pa.array([uuid.UUID(int=255).bytes], pa.uuid()), "t": [dt.time(1, 2, 3)], "f": pa.array([b"ab"], pa.binary(2)),
                "m": pa.array([[(1, "one")]], pa.map_(pa.int32(), pa.string())), "n": [1]})
catalog.create_table("db.odd", odd.schema.set(4, pa.field("n", pa.int64(), False))).append(odd.cast(odd.schema.set(4, pa.field("n", pa.int64(), False))))
`)
	l.want("SELECT f::text FROM lake.db.floats", `{"f":"NaN"}`)
	l.want("SELECT sum(id) FROM lake.db.ours", `{"sum":3}`)
	for _, name := range []string{"v1", "v2"} {
		Must(t, l.write(name, dalang.Append, "SELECT 6 AS id, TIMESTAMP '2026-01-06' AS at, 9 AS amount"))
		l.want("SELECT id, amount, qty FROM lake.db."+name+" ORDER BY id", `{"id":1,"amount":4,"qty":null}`, `{"id":3,"amount":6,"qty":null}`, `{"id":4,"amount":7,"qty":"x"}`, `{"id":6,"amount":9,"qty":null}`)
		l.want("SELECT id FROM lake.db."+name+" WHERE at = '2026-01-04'", `{"id":4}`)
		l.wantNote("reads 1 of 4 files")
		Must(t, l.write(name, dalang.Overwrite, "SELECT * FROM lake.db."+name+" WHERE id > 1"))
	}
	l.want("SELECT * FROM lake.db.imported", `{"key":1,"s":{"b":1}}`, `{"key":2,"s":null}`)
	l.want("SELECT u, t, f::text, m FROM lake.db.odd", `{"u":"00000000-0000-0000-0000-0000000000ff","t":"01:02:03","f":"\\x6162","m":{"1":"one"}}`)
	WantError(t, l.write("odd", dalang.Append, "SELECT f, n FROM lake.db.odd"), `cannot write column "f"`)
	WantError(t, l.write("odd", dalang.Append, "SELECT NULL::bigint AS n"), `"n" is NULL`)
	Must(t, l.write("odd", dalang.Append, "SELECT 2 AS n"))
	Equal(t, l.python(`
for name, column in ("v1", "id"), ("v2", "id"), ("odd", "n"):
    print(sorted(catalog.load_table("db." + name).scan(selected_fields=(column,)).to_arrow()[column].to_pylist()))`), []string{"[3, 4, 6]", "[3, 4, 6]", "[1, 2]"})
}

func TestDefaultsAndRefusals(t *testing.T) {
	l := sparkLake(t)
	l.spark("CREATE TABLE db.orc (id int) USING iceberg TBLPROPERTIES ('write.format.default' = 'orc')", "INSERT INTO db.orc VALUES (1)",
		"CREATE TABLE db.zipped (id int) USING iceberg TBLPROPERTIES ('write.metadata.compression-codec' = 'gzip', 'format-version' = '3')", "INSERT INTO db.zipped VALUES (1)")
	WantError(t, ErrorOf(t, l.SQL("SELECT * FROM lake.db.orc")), "db.orc", "ORC files")
	l.agree("SELECT * FROM %s.zipped")
	Must(t, l.write("zipped", dalang.Append, "SELECT 2 AS id"))
	Equal(t, l.spark("SELECT id, _row_id FROM db.zipped ORDER BY id"), []string{`{"id":1,"_row_id":0}`, `{"id":2,"_row_id":1}`})
	files := l.files("zipped", "*.metadata.json")
	text, err := os.ReadFile(files[len(files)-1])
	Must(t, err)
	added := strings.Replace(string(text), `"type":"int"}`, `"type":"int"},{"id":2,"name":"day","required":true,"type":"date","initial-default":"2026-01-02"},{"id":3,"name":"n","required":false,"type":"long","initial-default":7}`, 1)
	WantText(t, l.SQL("SELECT * FROM $1 WHERE id = 1", TempFile(t, "v9.metadata.json", added)), `{"id":1,"day":"2026-01-02T00:00:00Z","n":7}`)
}
