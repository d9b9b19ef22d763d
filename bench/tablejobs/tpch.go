package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/testing/oracle"
	"github.com/dalang/dalang/platform/spark"
)

// The first scale warms each side up.
var scales = []float64{0.1, 1}

// A runner fetches all the rows of a query, and counts them.
type runner func(o oracle.Oracle, files oracle.Files, query string) int

func inDalang(s *dalang.Session) runner {
	return func(_ oracle.Oracle, files oracle.Files, query string) int {
		return len(must(s.SQL(query, files.Views(s, query)...).Collect(context.Background())))
	}
}

// onSpark has the heap and the serializer of Spark SQL's own run.
func onSpark(datasets string) *dalang.Session {
	return newSession(dalang.Config{"dalang.spark.datasets": datasets, "spark.driver.memory": "8g", "spark.serializer": "org.apache.spark.serializer.KryoSerializer"}, spark.New())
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

// newSuite runs the queries that the job's arguments name, or else all.
func newSuite(o oracle.Oracle, files oracle.Files, queries []string) suite {
	s := suite{oracle: o, files: files, queries: queries}
	for i := range queries {
		if flag.NArg() == 2 || slices.Contains(flag.Args()[2:], strconv.Itoa(i+1)) {
			s.numbers = append(s.numbers, i+1)
		}
	}
	return s
}

// run gives the count of rows of each query as its answer.
func (s suite) run(run runner, printsTimes bool) string {
	var counts []int
	for _, number := range s.numbers {
		began := time.Now()
		counts = append(counts, run(s.oracle, s.files, s.queries[number-1]))
		seconds := time.Since(began).Seconds()
		figures[fmt.Sprint("Q", number)] = seconds
		if printsTimes {
			log.Printf("%d %.3f", number, seconds)
		}
	}
	return fmt.Sprint(counts)
}

func tpch(run runner) func() string {
	newSuite(openTPCH(scales[0])).run(run, false)
	full := newSuite(openTPCH(scales[1]))
	return func() string { return full.run(run, *each) }
}
