package database_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/spark"
)

// onClusters is how many draws are tried where each takes a JVM's time.
func onClusters() int { return *draws / 10 }

// isWhole says that so many draws are asked for that clusters run whole suites too, and no samples.
func isWhole() bool { return *draws >= 500 }

func onCluster(t *testing.T, platforms ...dalang.Platform) *Harness {
	return NewHarness(t, SmallClusters(t), platforms...)
}

// testKernels has a cluster read a file and a table, and write a table.
func testKernels(t *testing.T, h *Harness) {
	s, c := start(t, "postgres"), tpch(t)
	Is(t, tryAll(t, trials(t)[:onClusters()], h, awkwardFile(t), awkwardRows(t)), 0)
	tryQueries(t, onClusters()/2, h, awkwardFile(t), awkwardRows(t))
	db := s.owner()
	c.run(t, h, c.sources(t, all(s, "customer"), map[string]dalang.Database{s.address: db}), 3, 13, 22)
	Must(t, h.Read[dalang.Record](db.Table("customer")).Where("c_custkey < 3").Select("c_custkey").Write(t.Context(), db.Table("from_cluster"), dalang.Overwrite))
	Is(t, s.rows(t, "SELECT * FROM from_cluster ORDER BY 1"), "[[1] [2]]")
}

func TestOnFlink(t *testing.T) { testKernels(t, onCluster(t, flink.New())) }

func TestOnSpark(t *testing.T) {
	h := onCluster(t, spark.New())
	t.Run("Kernels", func(t *testing.T) { testKernels(t, h) })
	t.Run("Datasets", func(t *testing.T) { testDatasets(t, h) })
	t.Run("Quotients", func(t *testing.T) { testDatasetQuotients(t, h) })
	t.Run("Parquet", func(t *testing.T) {
		RunParquet(t, h, "spark", func() bool { return strings.Contains(h.Report().String(), "as a Dataset") })
	})
	t.Run("Expressions", func(t *testing.T) {
		Is(t, tryAll(t, trials(t)[:onClusters()], h, awkwardFile(t, parquet.PreferDataset()), awkwardRows(t)) > 0, true)
	})
	t.Run("RandomQueries", func(t *testing.T) {
		tryQueries(t, onClusters(), h, awkwardFile(t, parquet.PreferDataset()), awkwardRows(t))
	})
	t.Run("TPCH", func(t *testing.T) {
		c := tpch(t)
		Is(t, c.run(t, h, c.sources(t, nil, nil, parquet.PreferDataset()), sample(len(c.queries), 6)...) > 0, true)
	})
	t.Run("SQLCases", func(t *testing.T) {
		suite, files := caseTables(t)
		if !isWhole() {
			suite = suite.Sample(24, seed(t))
		}
		Is(t, RunCases(t, h, suite.Cases, files.sources(t, nil, nil, parquet.PreferDataset())) > 0, true)
	})
}

// sample numbers every so many of some queries, or none, which stands for all.
func sample(count, step int) (numbers []int) {
	for i := 1; i <= count && !isWhole(); i += step {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestDatasetsOnOldSpark(t *testing.T) {
	t.Setenv("SPARK_HOME", os.Getenv("DALANG_TEST_OLD_SPARK"))
	h := onCluster(t, local.New(), spark.New())
	testDatasets(t, h)
	if isWhole() {
		testDatasetQuotients(t, h)
	}
}

func testDatasetQuotients(t *testing.T, h *Harness) {
	Is(t, tryQuotients(t, h, operandsFile(t, parquet.PreferDataset()), sample(len(quotients), 2)...) > 3, true)
}

func testDatasets(t *testing.T, h *Harness) {
	wantDataset := func() { t.Helper(); wantNote(t, h, "as a Dataset") }

	// Every type goes from Go blocks into a Dataset, and back.
	file := h.Read[dalang.Record](awkwardFile(t, parquet.PreferDataset()))
	want := Collect(t, beside(t).FromSlice(awkwardRows(t)).Select("*"))
	Is(t, fmt.Sprint(Collect(t, file)), fmt.Sprint(want))
	wantDataset()
	given := h.FromSlice(awkwardRows(t)).View("given")
	Is(t, fmt.Sprint(Collect(t, h.SQL("SELECT given.* FROM file JOIN given USING (id) ORDER BY id", file.View("file"), given))), fmt.Sprint(want))
	Is(t, strings.Contains(fmt.Sprint(statements(h.Report())), "JOIN"), true)
	WantError(t, ErrorOf(t, file.Select("id / (id - 3)")), "division by zero")
	WantText(t, file.Where("id = 3").Select("nullif(id, 3)::double / (id - 3) AS q"), `{"q":null}`)

	// Files keep their order, though the larger comes last, and Go functions take the rows.
	dir := t.TempDir()
	for i, rows := range [][]item{{{0, "a"}}, {{1, "it's"}, {2, strings.Repeat("c", 5000)}}} {
		Must(t, beside(t).FromSlice(rows).Write(t.Context(), parquet.File(fmt.Sprintf("%s/part=%d/a b.parquet", dir, i)), dalang.Create))
	}
	type parted struct{ ID, Part int }
	Want(t, h.Read[dalang.Record](parquet.File(dir, parquet.PreferDataset())).Where("name <> $1", "it's").As[parted]().Map(func(p parted) int { return 10*p.ID + p.Part }), 0, 21)
	wantDataset()

	// A small input is faster as kernels.
	WantText(t, h.SQL("SELECT count(*) FROM parts", h.Read[dalang.Record](parquet.File(dir)).View("parts")), `{"count":3}`)
	Is(t, len(statements(h.Report())), 0)
}
