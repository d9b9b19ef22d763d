// Lakejobs runs one side of a benchmark on a store or Kafka, and prints its time and answer as JSON.
// A job whose name starts with serve runs the server instead, until its input is closed.
//
//	lakejobs [-cpuprofile FILE] JOB [ARGUMENT...]
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/dalang/dalang"
)

var profile = flag.String("cpuprofile", "", "write a CPU profile to this file")

var jobs = map[string]func(arguments []string){
	"serve-objects": serveObjects, "serve-wide": serveWide, "serve-table": serveTable, "scan": scanObjects, "columns": twoColumns, "iceberg": scanTable,
	"serve-kafka": serveLines, "serve-broker": serveBroker, "kafka-read": readTopic, "kafka-read-peer": readByHand, "kafka-write": writeTopic, "kafka-write-peer": writeByHand,
	"kafka-wordcount": countWords, "kafka-follow": follow,
	"serve-views": serveViews, "kafka-windows": countViews, "kafka-postgres": followIntoPostgres,
	"delta-merge": mergeIntoDelta, "delta-scan": scanDelta, "iceberg-merge": mergeIntoIceberg,
	"write-keys": writeKeys, "follow-keys": followKeys,
}

var background = context.Background()

func main() {
	log.SetFlags(0)
	dalang.Init()
	flag.Parse()
	if jobs[flag.Arg(0)] == nil {
		log.Fatalf("no job is named %q", flag.Arg(0))
	}
	jobs[flag.Arg(0)](flag.Args()[1:])
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func collect[T any](d dalang.Data[T]) []T {
	all, err := d.Collect(background)
	check(err)
	return all
}

// ready tells the sides how to reach a server, and waits until they are done.
func ready(arguments ...any) {
	fmt.Println(arguments...)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// timed prints the outcome of some work, whose answer is spelled off the clock. figures may be nil.
func timed(work func() any, figures func() map[string]float64) {
	if *profile != "" {
		file, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(file))
	}
	began := time.Now()
	used := processorTime()
	answer := work()
	outcome := map[string]any{"seconds": time.Since(began).Seconds()}
	all := map[string]float64{"processor": (processorTime() - used).Seconds()}
	pprof.StopCPUProfile()
	if figures != nil {
		maps.Copy(all, figures())
	}
	outcome["answer"], outcome["figures"] = fmt.Sprint(answer), all
	check(json.NewEncoder(os.Stdout).Encode(outcome))
}
