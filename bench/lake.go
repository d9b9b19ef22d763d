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
