package main

import "fmt"

func kafkaWindows(t *table) {
	withService("serve-views", func(server ...string) {
		spark := sparkPeer("Spark", "--jars", *sparkKafka, "bench/peers/spark_windows_peer.py", server[0], *dataDir)
		m := measureAgreeing(lakeJob("dalang", "kafka-windows", server[0], *dataDir), spark)
		t.fasterBy("kafka-windows", m[0], "Structured Streaming", m[1], 3)
	})
}

func kafkaToPostgres(t *table) {
	withService("serve-broker", func(server ...string) {
		o := lakeJob("dalang", "kafka-postgres", server[0], "1m").runOnce()
		median, p99 := o.Figures["median"], o.Figures["p99"]
		figure := fmt.Sprintf("%.0f ms at the median, %.0f at the 99th percentile", median, p99)
		t.add("kafka-postgres", o, "", figure, p99 < 250, "under 250")
	})
}
