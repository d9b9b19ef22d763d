package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/platform/duckdb"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/spark"
)

// A regretJob is run under the optimizer, and under each of its placements. A placement is a platform, which
// then has the session to itself, or else a platform for each of the job's parts, joined by +.
type regretJob struct {
	Name       string
	Placements []string
	config     dalang.Config
	build      func(b builder) answer
}

// An answer runs a job.
type answer func(context.Context) (any, error)

type builder struct {
	*dalang.Session
	shop dalang.Database
	// pins has a platform for each part, or nothing.
	pins []string
}

// part pins the last call of d, if the placement is forced.
func (b builder) part(n int, d dalang.Table) dalang.Table {
	if b.pins == nil {
		return d
	}
	return d.On(b.pins[min(n, len(b.pins)-1)])
}

// listJobs writes their inputs too.
func listJobs() string {
	for _, scale := range []float64{warmUpScale, 1} {
		o, _, _ := openTPCH(scale)
		for path, statement := range map[string]string{
			comments(scale):  "COPY (SELECT l_comment FROM lineitem) TO $1 (FORMAT csv, HEADER false, QUOTE '', DELIMITER '|')",
			ordersCSV(scale): "COPY orders TO $1 (FORMAT csv)",
		} {
			if _, err := os.Stat(path); err != nil {
				must(o.Exec(statement, path))
			}
		}
		check(o.Close())
	}
	return string(must(json.Marshal(regretJobs)))
}

// placeJob takes a job, a placement or "optimizer", dalang.state and a time limit. Its answer is the
// platforms and the job's own, or nothing past the limit.
func placeJob() func() string {
	all := slices.Concat(regretJobs, clusterJobs)
	job := all[slices.IndexFunc(all, func(j regretJob) bool { return j.Name == flag.Arg(2) })]
	placement, b := flag.Arg(3), builder{shop: shop()}
	config := dalang.Config{"dalang.tmp": flag.Arg(0), "dalang.state": flag.Arg(4)}
	if placement != "optimizer" {
		b.pins = strings.Split(placement, "+")
		config["dalang.platforms"] = strings.Join(b.pins, ",")
	}
	var platforms []string
	b.Session = dalang.New(dalang.WithPlatforms(local.New(), duckdb.New(), spark.New(), flink.New(), b.shop), dalang.WithConfig(config), dalang.WithConfig(job.config),
		dalang.OnReport(func(r *dalang.Report) {
			platforms = r.Platforms
			if *explain {
				log.Print(r)
			}
		}))
	sessions = append(sessions, b.Session)
	return func() string {
		ctx, cancel := context.WithTimeout(context.Background(), must(time.ParseDuration(flag.Arg(5))))
		defer cancel()
		result, err := job.build(b)(ctx)
		if ctx.Err() != nil {
			return ""
		}
		return fmt.Sprint(strings.Join(platforms, "+"), " ", must(result, err))
	}
}
