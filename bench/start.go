package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// commandStart times the whole process of each command, for a query that is no work.
func commandStart(t *table) {
	const starts, mostBytes = 21, 50e6
	commands := [][]string{{*command, "sql", "SELECT 1"}, {*duckDBCommand, "-c", "SELECT 1"}}
	all := make([][]outcome, len(commands))
	for range starts {
		for i, arguments := range commands {
			process := exec.Command(arguments[0], arguments[1:]...)
			began := time.Now()
			check(process.Run())
			all[i] = append(all[i], outcome{Seconds: time.Since(began).Seconds(), peakBytes: peakBytes(process.ProcessState)})
		}
	}
	for _, outcomes := range all {
		slices.SortFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.Seconds, b.Seconds) })
	}
	ours, peer := all[0][starts/2], all[1][starts/2]
	t.atMost("command-start", ours, "DuckDB", peer, 2)
	t.add("command-start, memory", ours, "", fmt.Sprint(ours.peakBytes/1e6, " MB"), ours.peakBytes <= mostBytes, "at most 50")
}
