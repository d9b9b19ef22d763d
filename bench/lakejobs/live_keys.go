package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/parquet"
)

// A follower gets one file after another. Each row has a key of its own and comes a millisecond after the one before,
// so a window of 10,000 seconds has ten million keys.
const keyFiles, keysInFile = 100, 500_000

var liveKeyQueries = map[string]string{
	"duplicates": "SELECT key FROM deduplicate(parquet($1), t, '10000 s', key, lateness => '1 s')",
	"windows": "SELECT window_start, key, count(*) AS n " +
		"FROM tumble(parquet($1), t, '10000 s', lateness => '1 s', origin => '2026-01-01') GROUP BY ALL",
}

func keyFile(folder string, i int) string {
	return filepath.Join(folder, fmt.Sprintf("%03d.parquet", i))
}

// writeKeys takes a folder.
func writeKeys(arguments []string) {
	s := dalang.New()
	defer s.Close()
	for i := range keyFiles {
		rows := s.SQL(`SELECT 'user-' || (i * 2654435761 % 4294967291) AS key,
			TIMESTAMP '2026-01-01' + i * INTERVAL '1 ms' AS t FROM generate_series($1, $2) g(i)`,
			i*keysInFile, (i+1)*keysInFile-1)
		check(rows.Write(background, parquet.File(keyFile(arguments[0], i)), dalang.Overwrite))
	}
}

// followKeys takes that folder, and the name of a query. It tells the peak memory in each half of its run.
func followKeys(arguments []string) {
	work, err := os.MkdirTemp(filepath.Dir(arguments[0]), "following-")
	check(err)
	defer os.RemoveAll(work)
	in := filepath.Join(work, "in")
	check(os.Mkdir(in, 0o777))
	arrived := 0
	arrive := func() {
		check(os.Link(keyFile(arguments[0], arrived), keyFile(in, arrived)))
		arrived++
	}

	ctx, stop := context.WithCancel(background)
	defer stop()
	var peaks []float64
	var live int64
	next := func(r *dalang.Report) {
		peaks, live = append(peaks, takePeak()), max(live, r.Position.StateRows)
		if arrived == keyFiles {
			stop()
		} else if r.Error == "" {
			arrive()
		}
	}
	config := dalang.Config{"dalang.memory": "256MiB", "dalang.tmp": work, "dalang.state": "off"}
	s := dalang.New(dalang.WithConfig(config), dalang.OnReport(next))
	defer s.Close()
	out := parquet.File(work + "/out/")
	timed(func() any {
		arrive()
		rows := s.SQL(liveKeyQueries[arguments[1]], in+"/")
		check(rows.Write(ctx, out, dalang.Append, dalang.Follow("keys"), dalang.Every(1)))
		return arrived
	}, func() map[string]float64 {
		half := len(peaks) / 2
		first, second := slices.Max(peaks[:half]), slices.Max(peaks[half:])
		return map[string]float64{"first": first, "second": second, "live": float64(live)}
	})
}

// takePeak returns the most bytes that have been resident since it was last called. It needs Linux.
func takePeak() float64 {
	status, err := os.ReadFile("/proc/self/status")
	check(err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(err)
	const resetPeak = "5"
	check(os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0))
	return kibibytes * 1024
}
