package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// withService has the program of the jobs run a server, with the input of some jobs. It passes on what that prints once it is ready.
func withService(name string, measuring func(arguments ...string)) {
	command := exec.Command(*lake, name)
	command.Stderr = os.Stderr
	alive, inErr := command.StdinPipe()
	printed, outErr := command.StdoutPipe()
	check(cmp.Or(inErr, outErr, command.Start()))
	line, err := bufio.NewReader(printed).ReadString('\n')
	check(err)
	measuring(strings.Fields(line)...)
	check(cmp.Or(alive.Close(), command.Wait()))
}

func lakeJob(name, job string, arguments ...string) side {
	return side{name, append([]string{*lake, job}, arguments...)}
}

func storeLatency(t *table) {
	withService("serve-objects", func(server ...string) {
		// SeaweedFS is so slow on the same cores that it would hide any latency. Its answers from memory are not.
		for i, work := range []string{"store-latency", "store-latency, from memory"} {
			slow, quick := lakeJob("30 ms", "scan", server[3+2*i], server[1]), lakeJob("none", "scan", server[4+2*i], server[1])
			if i == 1 {
				quick.runOnce()
			}
			m := measureAgreeing(slow, quick)
			t.atMost(work, m[0], "without latency", m[1], 1.5)
		}
	})
}

func storeColumns(t *table) {
	withService("serve-wide", func(server ...string) {
		m := measure(lakeJob("dalang", "columns", server...))[0]
		t.add("store-columns", m, "", fmt.Sprintf("%.1f%% of the bytes", 100*m.Figures["moved"]), m.Figures["moved"] < 0.15, "under 15%")
	})
}

func icebergScan(t *table) {
	check(os.Setenv("BENCH_PYTHON", *python))
	withService("serve-table", func(server ...string) {
		m := measureAgreeing(lakeJob("dalang", "iceberg", server...), side{"pyiceberg", append([]string{*python, "bench/peers/pyiceberg_peer.py", "scan"}, server...)})
		t.atMost("iceberg-scan", m[0], "pyiceberg", m[1], 1)
		opened, needed := m[0].Figures["opened"], m[1].Figures["planned"]
		t.add("iceberg-scan, files", "", "", fmt.Sprintf("opens %.0f", opened), opened <= needed, fmt.Sprintf("the %.0f that can match", needed))
	})
}

func kafkaBounded(t *table) {
	withService("serve-kafka", func(server ...string) {
		for _, job := range []string{"kafka-read", "kafka-write"} {
			m := measureAgreeing(lakeJob("dalang", job, server...), lakeJob("franz-go", job+"-peer", server...))
			t.atMost(job, m[0], "a franz-go loop", m[1], 1.25)
		}
		m := measureAgreeing(lakeJob("dalang", "kafka-wordcount", server...), sparkPeer("Spark", "--jars", *sparkKafka, "bench/peers/spark_kafka_peer.py", server[0], *dataDir))
		t.fasterBy("kafka-wordcount", m[0], "Spark", m[1], 3)
	})
}

func kafkaFollow(t *table) {
	withService("serve-broker", func(server ...string) {
		o := lakeJob("dalang", "kafka-follow", server[0], following.String()).runOnce()
		t.add("kafka-follow, latency", o, "", fmt.Sprintf("%.0f ms at the median, %.0f at the 99th percentile", o.Figures["median"], o.Figures["p99"]), o.Figures["p99"] <= 250, "at most 250")
		early, late := o.Figures["early"], o.Figures["late"]
		t.add("kafka-follow, memory", o, "", fmt.Sprintf("a live heap of %.1f MB early, and %.1f at the end", early, late), late <= 1.1*early, "flat")
	})
}
