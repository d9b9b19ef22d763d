// Package flink runs operators on Apache Flink 1.20 and 2.x, as bounded DataStreams in batch mode.
//
// Flink is found by FLINK_HOME, and is started only when a plan needs it. The key
// dalang.flink.mode.run chooses a mini cluster, a running one or YARN, and every key
// that starts with "flink." goes to Flink without that prefix. The program must call dalang.Init.
package flink

import (
	_ "embed"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/engine/cluster"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/system/config"
	"github.com/dalang/dalang/internal/system/plugin"
)

//go:embed bridge.jar
var bridgeJar []byte

func init() {
	plugin.Register(plugin.Manifest{Kind: plugin.Platform, Name: "flink", IsCluster: true, Color: "#f5c9dc"})
}

// New returns the platform named "flink".
func New() platform.Platform { return flinkPlatform{} }

type flinkPlatform struct{ platform.Sealed }

func (flinkPlatform) Name() string { return "flink" }

func (p flinkPlatform) Open(env platform.Env) platform.Engine {
	l := readKeys(env.Settings)
	l.workerMemory = cluster.WorkerMemory(env)
	system := cluster.System{
		Name: p.Name(), Title: "Flink", Jar: bridgeJar, Command: l.command, Find: l.describe,
		Lazy: true, Local: l.mode == mini, Cores: runtime.GOMAXPROCS(0),
		Address: l.master, Costs: platform.CostModel{
			Startup:        4200 * time.Millisecond,
			PerStage:       115 * time.Millisecond,
			RowFactor:      platform.KernelRowFactor,
			ColumnFactor:   platform.KernelColumnFactor,
			StoragePerMB:   2800 * time.Microsecond,
			ExchangePerMB:  31 * time.Millisecond,
			TransferPerMB:  3 * time.Millisecond,
			TransferPerRow: 11 * time.Nanosecond,
		},
	}
	if system.Local {
		system.Cores = min(system.Cores, l.parallelism)
	} else {
		l.describeCluster(&system)
	}
	return cluster.NewEngine(env, system)
}

func readKeys(settings *config.Settings) launcher {
	const prefix, mostSubtasks, lastPort, restPort = "dalang.flink.", 1 << 15, 65535, 8081
	oneOf := func(key string, values ...string) string {
		parse := func(text string) (string, bool) { return text, slices.Contains(values, text) }
		return settings.Get(prefix+key, values[0], "one of "+strings.Join(values, ", "), parse)
	}
	l := launcher{mode: mini, given: config.Under("flink.", settings.Foreign("flink."))}
	// Flink's own key, Wayang's older spelling and the right one: the last wins.
	for _, key := range []string{"flink.parallelism.default", prefix + "paralelism", prefix + "parallelism"} {
		l.parallelism = settings.Int(key, l.parallelism, mostSubtasks)
	}
	const hostForm = "a host name or an address, without the port"
	host := settings.Get(prefix+"master", "localhost", hostForm, func(text string) (string, bool) {
		return text, text != "" && (!strings.Contains(text, ":") || net.ParseIP(text) != nil)
	})
	port := settings.Int(prefix+"port", restPort, lastPort)
	switch oneOf("mode.run", "local", "collection", "distribution", "yarn") {
	case "collection":
		l.parallelism = 1
	case "distribution":
		l.mode, l.master = remote, net.JoinHostPort(host, strconv.Itoa(port))
	case "yarn":
		l.mode = onYARN
	default:
		if l.parallelism == 0 {
			l.parallelism = runtime.GOMAXPROCS(0)
		}
	}
	// Wayang's configurations have these, which change nothing here.
	oneOf("mode.execution", "batch_forced", "batch", "pipelined", "pipelined_forced")
	settings.Bool(prefix+"platforms.useDataStreams", true)
	settings.Float(prefix+"maxExpanded", 0, 0)
	return l
}
