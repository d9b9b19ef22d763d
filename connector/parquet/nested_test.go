package parquet_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// The pages are tiny, so that rows cross them, and the leaves end theirs at different rows.
const writeNested = `
import random, sys, pyarrow as pa, pyarrow.parquet as pq
r = random.Random(1)
def maybe(value): return None if r.random() < 0.15 else value
def some(make): return maybe([make() for _ in range(r.choice([0, 1, 2, 9]))])
def item(): return maybe({"sku": maybe("s" * r.randrange(40)), "sizes": some(lambda: maybe(r.randrange(5)))})
item_type = pa.struct([("sku", pa.string()), ("sizes", pa.list_(pa.int32()))])
rows = range(6000)
pq.write_table(pa.table({
    "id": pa.array(rows),
    "items": pa.array([some(item) for _ in rows], pa.list_(item_type)),
    "best": pa.array([item() for _ in rows], item_type),
    "stock": pa.array([maybe([(k, item()) for k in r.sample("abcd", r.randrange(4))]) for _ in rows], pa.map_(pa.string(), item_type)),
}), sys.argv[1], data_page_size=300, write_batch_size=50, row_group_size=5000)
`

func TestNestedColumnsPassThroughOperators(t *testing.T) {
	h, folder := NewHarness(t, dalang.Config{"dalang.memory": "4MiB", "dalang.testing.batch-size": "300"}), t.TempDir()
	path := filepath.Join(folder, "nested.parquet")
	Python(t, "-c", writeNested, path)
	wantAsArrow(t, h, path)
	want := joinLines(Collect(t, h.SQL("SELECT * FROM $1 ORDER BY id", path)))

	for i, query := range []string{
		"SELECT * FROM (SELECT * FROM $1 ORDER BY items DESC, best, stock OFFSET 0) t",
		"SELECT DISTINCT * FROM (SELECT * FROM $1 UNION ALL SELECT * FROM $1) t",
		"SELECT id, min(items) AS items, max(best) AS best, min(stock) AS stock FROM $1 GROUP BY id",
		"SELECT a.id, a.items, b.best, b.stock FROM $1 a JOIN $1 b ON a.id = b.id AND " +
			"a.items IS NOT DISTINCT FROM b.items",
		"SELECT id, CASE WHEN id % 3 = 0 THEN items ELSE coalesce(items, items) END AS items, best, stock FROM $1",
	} {
		written := filepath.Join(folder, fmt.Sprint(i, ".parquet"))
		Must(t, h.SQL(query, path).Write(t.Context(), parquet.File(written), dalang.Create))
		if joinLines(Collect(t, h.SQL("SELECT * FROM $1 ORDER BY id", written))) != want {
			t.Errorf("the rows were changed by %s", query)
		}
		if i == 0 {
			wantAsArrow(t, h, written)
		}
	}
}

func TestStructsAreOrderedByTheirFieldsInTurn(t *testing.T) {
	type version struct{ Major, Build int }
	h := NewHarness(t, nil)
	releases := h.FromSlice([]struct{ V version }{{version{2, 1}}, {version{1, 9}}})
	WantText(t, h.SQL("SELECT max(v) AS v FROM releases", releases.View("releases")), `{"v":{"Build":1,"Major":2}}`)
}
