package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
)

var tpcdsPython = flag.String("tpcds-python", "python3", "a Python that has the package duckdb-extension-tpcds")

func tableJob(name string, jobAndArguments ...string) side {
	return side{name, append([]string{*tables, *dataDir}, jobAndArguments...)}
}

func tpchWithDuckDB(t *table) {
	tableJob("generating", "generate").runOnce()
	m := measureAgreeing(tableJob("dalang", "tpch-both"), tableJob("DuckDB", "tpch-peer"))
	t.atMost("tpch-duckdb", m[0], "DuckDB", m[1], 1.1)
}

// tableJobWith is tableJob with some flags.
func tableJobWith(flags []string, name string, jobAndArguments ...string) side {
	return side{name, slices.Concat([]string{*tables}, flags, []string{*dataDir}, jobAndArguments)}
}

func polars(arguments ...string) side {
	return side{"Polars", append([]string{*python, "bench/peers/polars_peer.py", *dataDir}, arguments...)}
}

func tpchAlone(t *table) {
	tableJob("checking", "tpch-check").runOnce()
	m := measureAgreeing(tableJob("dalang", "tpch-local"), tableJob("DuckDB", "tpch-peer"))
	t.atMost("tpch-local", m[0], "DuckDB", m[1], 1.2)
	t.eachAtMost("tpch-local", m[0], "DuckDB", m[1], 2.5)
}

func tpchAtTen(t *table) {
	flags := []string{"-scale", "10", "-memory", "2GiB"}
	tableJobWith([]string{"-scale", "10"}, "generating", "generate").runOnce()
	m := measure(tableJobWith(flags, "dalang", "tpch-local"), tableJobWith(flags, "DuckDB", "tpch-peer"),
		tableJob("dalang", "tpch-local"))
	mustAgree(m[:2]...)
	t.atMost("tpch-10", m[0], "DuckDB", m[1], 1.5)
	t.atMost("tpch-10, growth", m[0], "scale 1", m[2], 12)
}

func sparkKernels(t *table) {
	tableJob("generating", "generate").runOnce()
	peer := sparkPeer("Spark SQL", "bench/peers/spark_sql_peer.py", *dataDir)
	m := measureAgreeing(tableJob("dalang", "tpch-kernels"), peer)
	t.fasterBy("spark-kernels", m[0], "Spark SQL", m[1], 5)
}

func groupsAndJoins(t *table) {
	tableJob("checking", "operators-check", "h2o").runOnce()
	m := measureAgreeing(tableJob("dalang", "operators", "h2o"), tableJob("DuckDB", "operators-peer", "h2o"), polars("h2o"))
	for i := range m {
		m[i].Seconds = geometricMean(slices.Collect(maps.Values(m[i].Figures)))
	}
	t.atMost("h2o, geometric mean", m[0], "DuckDB", m[1], 1.2)
	t.beside("h2o, geometric mean", m[0], "Polars", m[2])
}

func oneQuery(suite string) func(*table) {
	return func(t *table) {
		tableJob("checking", "operators-check", suite).runOnce()
		m := measureAgreeing(tableJob("dalang", "operators", suite), tableJob("DuckDB", "operators-peer", suite))
		t.beside(suite, m[0], "DuckDB", m[1])
	}
}

func nestedData(t *table) {
	tableJob("checking", "operators-check", "nested").runOnce()
	m := measureAgreeing(tableJob("dalang", "operators", "nested"), tableJob("DuckDB", "operators-peer", "nested"))
	t.atMost("nested", m[0], "DuckDB", m[1], 1.5)
}

func toParquet(source string) func(*table) {
	return func(t *table) {
		peer := tableJob("DuckDB", "to-parquet-peer", source)
		peer.runOnce() // which generates the input
		m := measureAgreeing(tableJob("dalang", "to-parquet", source), peer, polars("to-parquet", source))
		t.atMost(source+"-to-parquet", m[0], "DuckDB", m[1], 1)
		t.beside(source+"-to-parquet", m[0], "Polars", m[2])
	}
}

// pastBudget runs each query alone, since a peak is that of a whole process.
func pastBudget(t *table) {
	const budget = 256 << 20
	tableJob("checking", "operators-check", "past-budget").runOnce()
	for i, name := range []string{"sort", "group", "join", "distinct"} {
		within := func(memory string) side {
			return tableJobWith([]string{"-memory", memory}, "dalang", "operators", "past-budget", fmt.Sprint(i+1))
		}
		m := measureAgreeing(within("256MiB"), within("64GiB"))
		t.atMost("past-budget, "+name, m[0], "in memory", m[1], 2)
		ratio := float64(m[0].peakBytes) / budget
		figure := fmt.Sprintf("%.2f times the budget", ratio)
		t.add("past-budget, "+name+", memory", m[0], "", figure, ratio <= 1.3, "at most 1.3")
	}
}

func tpcdsAlone(t *table) {
	folder := filepath.Join(*dataDir, "tpcds-1")
	generate(filepath.Join(folder, "queries.json"), exec.Command(*tpcdsPython, "bench/tpcds.py", folder, "1").Run)
	tableJob("checking", "tpcds-check").runOnce()
	m := measureAgreeing(tableJob("dalang", "tpcds-local"), tableJob("DuckDB", "tpcds-peer"))
	t.atMost("tpcds-local", m[0], "DuckDB", m[1], 1.5)
	t.eachAtMost("tpcds-local", m[0], "DuckDB", m[1], 5)
}

// eachAtMost adds a row for the query whose time is the most times the peer's.
func (t *table) eachAtMost(work string, ours outcome, peerName string, peer outcome, most float64) {
	ratio := func(query string) float64 { return ours.Figures[query] / peer.Figures[query] }
	byRatio := func(a, b string) int { return cmp.Compare(ratio(a), ratio(b)) }
	worst := slices.MaxFunc(slices.Collect(maps.Keys(ours.Figures)), byRatio)
	ours.Seconds, peer.Seconds = ours.Figures[worst], peer.Figures[worst]
	t.atMost(work+", its worst query, "+worst, ours, peerName, peer, most)
}

func sparkDatasets(t *table) {
	tableJob("generating", "generate").runOnce()
	m := measureAgreeing(tableJob("dalang", "tpch-datasets"), sparkPeer("Spark SQL", "bench/peers/spark_sql_peer.py", *dataDir))
	t.atMost("spark-datasets", m[0], "Spark SQL", m[1], 1.15)
}

func csvToStructs(t *table) {
	tableJob("generating", "generate").runOnce()
	m := measureAgreeing(tableJob("dalang", "csv"), tableJob("DuckDB", "csv-peer"), tableJob("Go", "csv-by-hand"))
	t.atMost("csv-structs", m[0], "DuckDB", m[1], 1.5)
	t.fasterBy("csv-structs", m[0], "encoding/csv", m[2], 3)
}

func csvToParquet(t *table) {
	const budget = 256 << 20
	tableJob("generating", "generate").runOnce()
	o := measure(tableJob("dalang", "csv-parquet"))[0]
	ratio := float64(o.peakBytes) / budget
	t.add("csv-parquet", o, "", fmt.Sprintf("%.2f times the budget", ratio), ratio <= 1, "at most 1")
}
