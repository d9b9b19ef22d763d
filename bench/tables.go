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

func tpchAlone(t *table) {
	tableJob("generating", "generate").runOnce()
	m := measureAgreeing(tableJob("dalang", "tpch-local"), sparkPeer("Spark SQL", "bench/peers/spark_sql_peer.py", *dataDir))
	t.fasterBy("tpch-local", m[0], "Spark SQL", m[1], 1)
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
