// Bench measures dalang against its peers, and prints each ratio beside its
// target. Run it with make bench; docs/performance.md explains the method.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/spark"
)

var (
	dataDir       = flag.String("data", ".tools/bench", "the folder for generated inputs")
	python        = flag.String("python", "python3", "a Python that has the peers' packages")
	peers         = flag.String("peers", ".tools/peers.jar", "the jar of the peers in Java")
	tables        = flag.String("tables", ".tools/bin/tablejobs", "the program of the jobs on tables")
	lake          = flag.String("lake", ".tools/bin/lakejobs", "the program of the jobs on stores")
	command       = flag.String("command", ".tools/bin/dalang", "dalang's command")
	duckDBCommand = flag.String("duckdb", "duckdb", "DuckDB's command")
	wayangJars    = flag.String("wayang", ".tools/jars/wayang", "the folder of Wayang's jars and its peer's")
	prose         = flag.String("prose", ".tools/jargon-text/usr/share/doc/jargon-text/jargon.txt.gz", "English text, gzipped")
	jdbc          = flag.String("jdbc", "", "the jar of PostgreSQL's JDBC driver")
	only          = flag.String("only", "", "run only the benchmarks whose names match this pattern")
	sparkKafka    = flag.String("spark-kafka", "", "the jars of Spark's Kafka source, separated by commas")
	following     = flag.Duration("follow", 10*time.Minute, "how long a topic is followed")
	some          = flag.String("regret", "", "of the regret benchmarks, run only the jobs that match this pattern")
	runs          = flag.Int("runs", 3, "how often each side runs; the median counts")

	job     = flag.String("job", "", "run this one job in this process, and print its result")
	tenths  = flag.Int("tenths", 10, "with -job: the input's size, in tenths of the full one")
	memory  = flag.String("memory", "", "with -job: dalang.memory")
	engine  = flag.String("platform", "local", "with -job: the one platform to run on")
	cold    = flag.Bool("cold", false, "with -job: do not warm a cluster up")
	jvmHeap = flag.String("heap", heap, "with -job: the heap of a cluster's JVM")
	profile = flag.String("cpuprofile", "", "with -job: write a CPU profile to this file")
	explain = flag.Bool("report", false, "with -job: print the job's report")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	dalang.Init()
	if *job != "" {
		runJob(*job)
		return
	}
	pattern, err := regexp.Compile(*only)
	check(err)
	check(os.MkdirAll(*dataDir, 0o777))
	check(os.Setenv("PYTHONWARNINGS", "ignore")) // spark-submit would mix them into a peer's outcome
	var results table
	for _, b := range benchmarks {
		if pattern.MatchString(b.name) {
			log.Println("measuring", b.name)
			b.run(&results)
		}
	}
	fmt.Println()
	results.print()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An outcome is what one run of one side prints.
type outcome struct {
	Seconds float64 `json:"seconds"`
	// Answer sums up the result, so that the sides can be compared.
	Answer string `json:"answer"`

	// Figures has what else a side has measured.
	Figures map[string]float64 `json:"figures,omitempty"`

	peakBytes int64
	// wallSeconds runs from the start of the process to its answer.
	wallSeconds float64
}

// A jobFunc prepares its input, and returns the work to time. That in turn returns how to get its answer.
type jobFunc func(s *dalang.Session, tenths int) (work func() (answer func() string))

// warmUps is how often each side runs a tenth of a job on a cluster before the clock starts.
const warmUps = 3

func runJob(name string) {
	config := dalang.Config{"dalang.tmp": *dataDir, "dalang.state": "off", "dalang.platforms": *engine, "spark.driver.memory": *jvmHeap, "spark.serializer": kryo, "flink.rest.bind-port": flinkPort}
	if *memory != "" {
		config["dalang.memory"] = *memory
	}
	options := []dalang.Option{dalang.WithConfig(config), dalang.WithPlatforms(local.New(), spark.New(), flink.New())}
	if *explain {
		options = append(options, dalang.OnReport(func(r *dalang.Report) { log.Print(r) }))
	}
	s := dalang.New(options...)
	defer s.Close()
	if jobs[name] == nil {
		log.Fatalf("no job is named %q", name)
	}
	if *engine != "local" && !*cold {
		small := jobs[name](s, 1)
		for range warmUps {
			small()
		}
	}
	work := jobs[name](s, *tenths)
	if *profile != "" {
		file, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(file))
	}
	began := time.Now()
	answer := work()
	seconds := time.Since(began).Seconds()
	pprof.StopCPUProfile()
	check(json.NewEncoder(os.Stdout).Encode(outcome{Seconds: seconds, Answer: answer()}))
}
