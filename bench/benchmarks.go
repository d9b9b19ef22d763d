package main

import (
	"fmt"
	"os"
	"strconv"
)

const (
	fullRows      = 20_000_000
	budgetBytes   = 128 << 20
	mostGrowth    = 15
	tinyJobRepeat = 10_000
)

func duckDB(job string, args ...string) side {
	return side{"DuckDB", append([]string{*python, "bench/peers/duckdb_peer.py", job}, args...)}
}

// wayang is warmed up as a cluster is, since the JVM compiles as it runs.
func wayang(job string) side {
	// Its Java engine needs Hadoop's classes, which Spark has.
	classPath := *wayangJars + "/*:" + os.Getenv("SPARK_HOME") + "/jars/*"
	return side{"Wayang", []string{"java", "-Xmx" + heap, "-cp", classPath, "WayangPeer", job, *dataDir}}
}

// versus measures a job, its peers and the job at a tenth of its size, and adds the row for the last.
func versus(t *table, job string, others ...side) []outcome {
	measured := measure(append([]side{ownJob("dalang", job, 1), ownJob("dalang", job, 10)}, others...)...)
	mustAgree(measured[1:]...)
	t.atMost(job+", growth", measured[1], "a tenth of it", measured[0], mostGrowth)
	return measured[1:]
}

func spilling(job string) func(*table) {
	return func(t *table) {
		prepare(job, 10)
		measured := measureAgreeing(ownJob("dalang", job, 10, "-memory", strconv.Itoa(budgetBytes)), ownJob("dalang", job, 10, "-memory", "64GiB"))
		t.atMost(job, measured[0], "in memory", measured[1], 3)
		ratio := float64(measured[0].peakBytes) / budgetBytes
		t.add(job+", memory", measured[0], "", fmt.Sprintf("%.2f times the budget", ratio), ratio < 2, "under 2")
	}
}

// prepare has a job generate its files, in a run that does not count.
func prepare(job string, tenths int) { ownJob("dalang", job, tenths).runOnce() }

var benchmarks = []struct {
	name string
	run  func(*table)
}{
	{"wordcount", func(t *table) {
		prepare("wordcount", 1)
		prepare("wordcount", 10)
		text := textPath(10)
		m := versus(t, "wordcount", duckDB("wordcount", text), side{"Java", []string{"java", "-cp", *peers, "StreamsWordCount", text}},
			wayang("wordcount"))
		t.atMost("wordcount", m[0], "DuckDB", m[1], 1)
		t.beside("wordcount", m[0], "Wayang", m[3])
		t.fasterBy("wordcount", m[0], "Java streams", m[2], 4)
		t.add("wordcount, memory", m[0], "", fmt.Sprint(m[0].peakBytes/1e6, " MB"), m[0].peakBytes < 150e6, "under 150")
	}},
	{"prose", func(t *table) {
		m := measureAgreeing(ownJob("dalang", "prose", 10), duckDB("wordcount", proseFile()))
		t.atMost("prose", m[0], "DuckDB", m[1], 1)
	}},
	{"reduce", func(t *table) {
		m := versus(t, "reduce", duckDB("reduce", strconv.Itoa(fullRows)))
		t.fasterBy("reduce", m[0], "DuckDB", m[1], 1.5)
	}},
	{"sort", func(t *table) {
		m := versus(t, "sort", duckDB("sort", strconv.Itoa(fullRows)))
		t.atMost("sort", m[0], "DuckDB", m[1], 0.9)
	}},
	{"join", func(t *table) {
		m := versus(t, "join", duckDB("join", strconv.Itoa(fullRows)))
		t.atMost("join", m[0], "DuckDB", m[1], 0.9)
	}},
	{"kmeans", func(t *table) {
		m := versus(t, "kmeans", ownJob("Go", "kmeans-by-hand", 10), wayang("kmeans"))
		t.atMost("kmeans", m[0], "a Go loop", m[1], 1.5)
		t.beside("kmeans", m[0], "Wayang", m[2])
	}},
	{"spill-sort", spilling("spill-sort")},
	{"spill-reduce", spilling("spill-reduce")},
	{"spill-join", spilling("spill-join")},
	{"tiny", func(t *table) {
		each := measure(ownJob("dalang", "tiny", 10))[0].Seconds / tinyJobRepeat
		t.add("tiny", "", "", fmt.Sprintf("%.0f µs a job", each*1e6), each < 1e-3, "under 1000")
	}},
	{"command-start", commandStart},
	{"tpch-duckdb", tpchWithDuckDB},
	{"tpch-local", tpchAlone},
	{"tpcds-answers", tpcdsAnswers},
	{"tpcds-local", tpcdsAlone},
	{"tpcds-regret", tpcdsRegret},
	{"tpch-regret", tpchRegret},
	{"tpch-10", tpchAtTen},
	{"h2o", groupsAndJoins},
	{"sums", besideDuckDB("sums")},
	{"windows", nearDuckDB("windows")},
	{"nested", nearDuckDB("nested")},
	{"range-join", besideDuckDB("range-join")},
	{"past-budget", pastBudget},
	{"csv-to-parquet", toParquet("csv")},
	{"jsonl-to-parquet", toParquet("jsonl")},
	{"json-to-parquet", toParquet("json")},
	{"join-to-parquet", toParquet("join")},
	{"csv-structs", csvToStructs},
	{"csv-parquet", csvToParquet},
	{"postgres-join", postgresJoin},
	{"postgres-copy", postgresCopy},
	{"postgres-upsert", postgresUpsert},
	{"sql-clients", sqlClients},
	{"idle-folder", idleFolder},
	{"store-latency", storeLatency},
	{"store-columns", storeColumns},
	{"iceberg-scan", icebergScan},
	{"iceberg-merge", icebergMerge},
	{"delta-merge", deltaMerge},
	{"delta-scan", deltaScan},
	{"live-keys", liveKeys},
	{"kafka-bounded", kafkaBounded},
	{"kafka-follow", kafkaFollow},
	{"kafka-windows", kafkaWindows},
	{"kafka-postgres", kafkaToPostgres},
	{"regret", regret},
	{"cluster-regret", clusterRegret},
	{"planning", planning},
	{"flips", flips},
	{"spark-datasets", sparkDatasets},
	{"spark-kernels", sparkKernels},
	{"spark-wordcount", sparkWordCount},
	{"spark-kmeans", sparkKMeans},
	{"spark-join", sparkJoin},
	{"spark-shuffle", sparkShuffle},
	{"spark-start", sparkStart},
	{"ml-kmeans", training("KMeans")},
	{"ml-linear", training("LinearRegression")},
	{"ml-logistic", training("LogisticRegression")},
	{"ml-svc", training("LinearSVC")},
	{"ml-tree-classes", training("DecisionTreeClassification")},
	{"ml-tree-values", training("DecisionTreeRegression")},
	{"pagerank", pageRanks},
	{"flink-wordcount", flinkWordCount},
	{"flink-repeat", flinkRepeat},
	{"python-wordcount", pythonWordCount},
	{"python-start", pythonStart},
	{"python-rows", pythonRows},
}
