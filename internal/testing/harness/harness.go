package harness

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/testing/testserver"
)

// A Harness is a session whose only platform is the one under test.
type Harness struct {
	*dalang.Session

	mu      sync.Mutex
	last    *dalang.Report
	printed []Printed
}

// Printed is a line that a function has printed in a worker.
type Printed struct{ Text, Operator, Node string }

// printRecorder is the handler of a harness's logger.
type printRecorder struct {
	slog.Handler
	harness *Harness
}

func (printRecorder) Enabled(context.Context, slog.Level) bool { return true }

func (p printRecorder) Handle(_ context.Context, record slog.Record) error {
	attributes := map[string]string{}
	for attribute := range record.Attrs {
		attributes[attribute.Key] = attribute.Value.String()
	}
	if attributes["node"] == "" {
		return nil
	}
	p.harness.mu.Lock()
	defer p.harness.mu.Unlock()
	p.harness.printed = append(p.harness.printed, Printed{record.Message, attributes["operator"], attributes["node"]})
	return nil
}

// TakePrinted returns the lines since it was last called.
func (h *Harness) TakePrinted() []Printed {
	h.mu.Lock()
	defer h.mu.Unlock()
	taken := h.printed
	h.printed = nil
	return taken
}

// NewHarness returns a harness that is closed when the test ends.
func NewHarness(t testing.TB, config dalang.Config, platforms ...dalang.Platform) *Harness {
	h := new(Harness)
	usual := dalang.Config{"dalang.state": "off", "dalang.testing.validate": "true"}
	options := []dalang.Option{dalang.WithConfig(usual), dalang.WithConfig(config), dalang.OnReport(func(r *dalang.Report) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.last = r
	})}
	options = append(options, dalang.WithLogger(slog.New(printRecorder{slog.DiscardHandler, h})))
	if len(platforms) > 0 {
		options = append(options, dalang.WithPlatforms(platforms...))
	}
	h.Session = dalang.New(options...)
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

// Report returns the report of the latest job.
func (h *Harness) Report() *dalang.Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// Operator returns the report of the latest job's operator of this name.
func (h *Harness) Operator(t testing.TB, name string) dalang.OperatorReport {
	t.Helper()
	for _, o := range h.Report().Operators {
		if o.Name == name {
			return o
		}
	}
	t.Fatalf("no operator is named %q in\n%v", name, h.Report())
	return dalang.OperatorReport{}
}

// QuickJVM has the options of every JVM that a test starts.
const QuickJVM = testserver.QuickJVM

// SmallClusters configures a Spark and a Flink that start quickly on this machine. It skips a short test.
func SmallClusters(t testing.TB) dalang.Config {
	if testing.Short() {
		t.Skip("needs a JVM")
	}
	return dalang.Config{"dalang.tmp": t.TempDir(), "spark.master": "local[2]", "spark.driver.extraJavaOptions": QuickJVM, "flink.env.java.opts.client": QuickJVM}
}

// Configured returns a harness of the local engine with some keys set.
func Configured(t testing.TB, keysAndValues ...string) *Harness {
	config := dalang.Config{}
	for i := 0; i < len(keysAndValues); i += 2 {
		config[keysAndValues[i]] = keysAndValues[i+1]
	}
	return NewHarness(t, config)
}

// Spilled counts what the latest job has spilled.
func (h *Harness) Spilled() (bytes int64) {
	for _, o := range h.Report().Operators {
		bytes += o.SpilledBytes
	}
	return bytes
}
