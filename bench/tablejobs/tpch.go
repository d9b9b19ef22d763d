package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/platform/duckdb"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/spark"
)

// warmUpScale is that of a first pass, which is not timed.
const warmUpScale = 0.1

// A runner fetches all the rows of a query, and counts them.
type runner func(o oracle.Oracle, files oracle.Files, query string) int

func inDalang(s *dalang.Session) runner {
	return func(_ oracle.Oracle, files oracle.Files, query string) int {
		return len(must(s.SQL(query, files.Views(s, query)...).Collect(context.Background())))
	}
}

// chosenSession has the engines that the flag -on names. Kernels and Datasets are the two ways to run on Spark.
func chosenSession() *dalang.Session {
	switch *on {
	case "local":
		return newSession(nil, local.New())
	case "duckdb":
		return newSession(nil, duckdb.New())
	case "both":
		return newSession(nil, local.New(), duckdb.New())
	case "kernels":
		return onSpark("never")
	case "datasets":
		return onSpark("always")
	}
	log.Fatalf("no engines are named %q", *on)
	return nil
}

// onSpark has the heap and the serializer of Spark SQL's own run.
func onSpark(datasets string) *dalang.Session {
	config := dalang.Config{
		"dalang.spark.datasets": datasets,
		"spark.driver.memory":   "8g",
		"spark.serializer":      "org.apache.spark.serializer.KryoSerializer",
	}
	return newSession(config, spark.New())
}

func inDuckDB(o oracle.Oracle, _ oracle.Files, query string) int { return len(must(o.Rows(query))) }

// A suite is the tables and the queries of a benchmark.
type suite struct {
	oracle  oracle.Oracle
	files   oracle.Files
	queries []string
	// numbers lists the queries to run, counting from 1.
	numbers []int
}

// newSuite runs the queries with some numbers, or else all.
func newSuite(o oracle.Oracle, files oracle.Files, queries, numbers []string) suite {
	s := suite{oracle: o, files: files, queries: queries}
	for i := range queries {
		if len(numbers) == 0 || slices.Contains(numbers, strconv.Itoa(i+1)) {
			s.numbers = append(s.numbers, i+1)
		}
	}
	return s
}

// run gives the count of rows of each query as its answer.
func (s suite) run(run runner, printsTimes bool) string {
	var counts []int
	for _, number := range s.numbers {
		began, used := time.Now(), processorTime()
		counts = append(counts, run(s.oracle, s.files, s.queries[number-1]))
		seconds := time.Since(began).Seconds()
		figures[fmt.Sprint("Q", number)] = seconds
		if printsTimes {
			log.Printf("%d %.3f, of the processor %.3f", number, seconds, (processorTime() - used).Seconds())
		}
	}
	return fmt.Sprint(counts)
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// check compares the rows of each query with DuckDB's. The timed jobs compare only their counts.
func (s suite) check() string {
	session, differing := chosenSession(), 0
	for _, number := range s.numbers {
		query := s.queries[number-1]
		got := must(session.SQL(query, s.files.Views(session, query)...).Collect(context.Background()))
		err := differ(oracle.Values(got), must(s.oracle.Rows(query)))
		if err != nil {
			log.Printf("%d: %v", number, err)
			differing++
		}
	}
	if differing > 0 {
		log.Fatalf("%d answers differ from DuckDB's", differing)
	}
	return fmt.Sprint(len(s.numbers), " answers agree")
}

// limited gives DuckDB the budget that dalang has.
func limited(o oracle.Oracle) oracle.Oracle {
	if *memory != "" {
		must(o.Exec("SET memory_limit = ?", *memory))
		must(o.Exec("SET temp_directory = ?", dataPath("duckdb-spills")))
	}
	return o
}

func tpchAt(scale float64) suite {
	o, files, queries := openTPCH(scale)
	return newSuite(limited(o), files, queries, flag.Args()[2:])
}

func tpch(run runner) func() string {
	tpchAt(warmUpScale).run(run, false)
	full := tpchAt(*scale)
	return func() string { return full.run(run, *each) }
}
