package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// liveKeys follows 50 million keys, of which 10 million are alive at a time, with a budget of 256 MiB.
func liveKeys(t *table) {
	const budget, most, flat = 256 << 20, 1.5, 1.1
	folder := filepath.Join(*dataDir, "keys")
	generate(filepath.Join(folder, "099.parquet"), exec.Command(*lake, "write-keys", folder).Run)
	for _, query := range []string{"duplicates", "windows"} {
		run := lakeJob("dalang", "follow-keys", folder, query).runOnce()
		first, second := run.Figures["first"]/budget, run.Figures["second"]/budget
		const text = "%.2f times the budget in the first half and %.2f in the second, with up to %.1fM rows of state"
		figure := fmt.Sprintf(text, first, second, run.Figures["live"]/1e6)
		isMet := max(first, second) <= most && second <= flat*first
		t.add("live-keys, "+query, run, "", figure, isMet, "at most 1.5, and flat")
	}
}
