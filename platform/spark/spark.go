// Package spark runs operators on Apache Spark, from 3.4 to 4.x.
//
// Spark is found by SPARK_HOME, or else by spark-submit on PATH, and is started
// only when a plan needs it. The key spark.master chooses the cluster, and every
// key that starts with "spark." goes to Spark as it is. The program must call dalang.Init.
package spark

import (
	_ "embed"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/engine/cluster"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/system/plugin"
)

//go:embed bridge.jar
var bridgeJar []byte

func init() {
	plugin.Register(plugin.Manifest{Kind: plugin.Platform, Name: name, IsCluster: true, Color: "#fbcfb0"})
}

// New returns the platform named "spark".
func New() platform.Platform { return sparkPlatform{} }

type sparkPlatform struct{ platform.Sealed }

const name = "spark"

func (sparkPlatform) Name() string { return name }

var localMaster = regexp.MustCompile(`^local(?:\[(\d+|\*)(\s*,\s*\d+)?\])?$`)

func (p sparkPlatform) Open(env platform.Env) platform.Engine {
	const masterForms = "local[N], local[*], spark://HOST:PORT, yarn or k8s://URL"
	l := launcher{
		given:        env.Settings.Foreign("spark."),
		workerMemory: cluster.WorkerMemory(env),
		master:       env.Settings.Get("spark.master", installedMaster(), masterForms, parseMaster),
	}
	system := cluster.System{
		Name:    p.Name(),
		Title:   "Spark",
		Jar:     bridgeJar,
		Command: l.command,
		Find:    l.describe,
		Advise:  advise,
		Reword:  reword,
		Cores:   runtime.GOMAXPROCS(0),
		Address: l.master,
		Costs: platform.CostModel{
			Startup:       5100 * time.Millisecond,
			PerStage:      82 * time.Millisecond,
			RowFactor:     platform.KernelRowFactor,
			ColumnFactor:  platform.KernelColumnFactor,
			StoragePerMB:  1800 * time.Microsecond,
			ExchangePerMB: 37 * time.Millisecond,
			TransferPerMB: 1900 * time.Microsecond,
		},
	}
	if match := localMaster.FindStringSubmatch(l.master); match != nil {
		system.Local = true
		if match[1] != "*" {
			threads, _ := strconv.Atoi(match[1])
			system.Cores = min(max(threads, 1), system.Cores)
		}
	} else {
		l.describeCluster(&system)
	}
	return newEngine(env, cluster.NewEngine(env, system))
}

// advise knows the ways in which Spark says that its heap is too small.
func advise(failure string) (advice string, fatal bool) {
	shutDown := strings.Contains(failure, "SparkContext was shut down")
	fatal = shutDown || strings.Contains(failure, "Spark has stopped the application")
	if shutDown || strings.Contains(failure, "OutOfMemoryError") || strings.Contains(failure, "TaskResultLost") {
		advice = "if Spark ran out of memory, raise spark.driver.memory, and on a cluster spark.executor.memory"
	}
	return advice, fatal || strings.Contains(failure, "OutOfMemoryError")
}

var clusterMaster = regexp.MustCompile(`^(yarn|(spark|k8s|mesos)://\S+)$`)

func parseMaster(text string) (string, bool) {
	return text, localMaster.MatchString(text) || clusterMaster.MatchString(text)
}
