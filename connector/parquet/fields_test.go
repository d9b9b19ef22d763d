package parquet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/oracle"
)

// nestedRows has NULL at each level, and empty lists. The second file lacks some fields, and has a narrower one.
const nestedRows = `COPY (SELECT i AS id,
	CASE WHEN i %% 7 > 0 THEN {n: %s, pad: md5(i::text), core: CASE WHEN i %% 5 > 0 THEN {x: nullif(i %% 3, 0) %s} END}
		END AS s,
	CASE WHEN i %% 11 > 0 THEN [CASE WHEN j <> 2 THEN {price: nullif(j, 1), tags: [j, i], info: {day: i + j}} END
		FOR j IN range(i %% 4)] END AS items
	FROM range(%d, %d) AS r(i)) TO '%s' (ROW_GROUP_SIZE 2048)`

func TestOnlyUsedFieldsAreRead(t *testing.T) {
	h, dir := NewHarness(t, nil), t.TempDir()
	duck, err := oracle.Open()
	Must(t, err)
	defer duck.Close()
	_, err = duck.Exec(fmt.Sprintf(nestedRows, "i", ", y: 'y' || i", 0, 8192, dir+"/a.parquet"))
	Must(t, err)
	_, err = duck.Exec(fmt.Sprintf(nestedRows, "i::int", "", 9000, 9100, dir+"/b.parquet"))
	Must(t, err)
	_, err = duck.Exec("CREATE VIEW t AS FROM read_parquet('" + dir + "/*.parquet', union_by_name = true)")
	Must(t, err)

	const unnested = "(SELECT unnest(items) AS i FROM t) AS u"
	for _, c := range []struct{ query, read string }{
		{"SELECT sum(s.n), count(s.core.x), max(s.core.y) FROM t", ": s.n, s.core.x, s.core.y"},
		{"SELECT id, s.core.y FROM t WHERE s.n BETWEEN 10 AND 40", "reads 1 of 5 row groups"},
		{"SELECT count(*) FROM t WHERE s.n IS NULL", ": s.n"},
		{"SELECT count(s.core), count(s) FROM t", ": s, s.core"},
		{"SELECT sum(len(items)), sum(items[2].info.day) FROM t", ": items.price, items.info.day"},
		{"SELECT count(*), sum(b.s.n) FROM t AS a LEFT JOIN t AS b ON a.s.core.x = b.id + 1", ": id, s.n"},
		{"SELECT count(*), sum(i.price), sum(i.info.day) FROM " + unnested, ": items.price, items.info.day"},
		{"SELECT count(*), sum(n) FROM (SELECT unnest(i.tags) AS n FROM " + unnested + ") AS v", ": items.tags"},
		{"SELECT count(*), sum(u.price) FROM t LEFT JOIN unnest(items) AS u ON true", ": items.price"},
	} {
		query := c.query
		want, err := duck.Rows(strings.Replace(query, "AS u ON", "AS e(u) ON", 1))
		Must(t, err)
		got := Collect(t, h.SQL(query, h.SQL("SELECT * FROM $1", dir).View("t")))
		if err := oracle.Differ(oracle.Values(got), want, false); err != nil {
			t.Errorf("%s: %v", query, err)
		}
		WantParts(t, h.Report().String(), c.read)
	}
}

func TestAGoStructReadsOnlyItsOwnFields(t *testing.T) {
	h, path := NewHarness(t, nil), t.TempDir()+"/t.parquet"
	// No column holds the field huge, so reading it would fail.
	Python(t, "-c", `import sys, pyarrow as pa, pyarrow.parquet as pq
s = pa.struct({"huge": pa.decimal256(50, 0), "the_age": pa.int32(), "gap": pa.decimal256(50, 0), "city": pa.string()})
rows = [{"huge": 1, "the_age": 70, "city": "Oslo"}, None, {"the_age": 7, "city": "Rome"}]
pq.write_table(pa.table({"s": pa.array(rows, s), "l": pa.array([rows, None, []], pa.list_(s))}), sys.argv[1])`, path)
	type visitor struct {
		City   string
		TheAge int
	}
	type row struct {
		S *visitor
		L []*visitor
	}
	oslo, rome := &visitor{"Oslo", 70}, &visitor{"Rome", 7}
	rows := h.Read[row](parquet.File(path))
	Want(t, rows, row{oslo, []*visitor{oslo, nil, rome}}, row{}, row{rome, []*visitor{}})
	WantText(t, rows.Where("s.theage > 60").Select("s.city AS city"), `{"city":"Oslo"}`)
	WantParts(t, h.Report().String(), "reads only: s.city, s.the_age")
	WantError(t, ErrorOf(t, h.SQL("SELECT s FROM $1", path)), "50 digits")
}
