// Package calibrate measures the figures of a platform's cost model.
//
// It times small jobs, the probes. A plan's cost is linear in most figures, so it asks the optimizer what
// each probe would cost with one figure at 1 and the others at 0, and solves for the figures that give the times.
// The model itself is thus written only once.
package calibrate

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/system/config"
	"github.com/dalang/dalang/internal/system/storage"
	"github.com/dalang/dalang/platform/local"
)

// Figures has the values of some of platform.Figures.
type Figures map[string]float64

// A Calibrator measures platforms against the local engine.
type Calibrator struct {
	config      dalang.Config
	files       files
	local       Figures
	removeFiles func()
}

// New writes the probes' files under dalang.tmp, and measures the local engine.
func New(ctx context.Context, given map[string]string) (_ *Calibrator, err error) {
	c := &Calibrator{config: given}
	parent := config.Merge(given).String("dalang.tmp", os.TempDir(), "a folder")
	c.files.folder, c.removeFiles, err = storage.TempFolder(parent, "calibrate")
	if err != nil {
		return nil, fmt.Errorf("under dalang.tmp, %w", err)
	}
	s := c.session(local.New(), nil)
	defer s.Close()
	err = c.files.write(ctx, s)
	if err == nil {
		c.local, err = c.Measure(ctx, local.New())
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Doubt is a warning if the machine seemed busy.
func (c *Calibrator) Doubt() string {
	const leastPart = 0.6
	cores := min(config.Merge(c.config).Int("dalang.parallelism", math.MaxInt, math.MaxInt), runtime.GOMAXPROCS(0))
	if speed := c.local[platform.Speed]; speed < leastPart*float64(cores) {
		const text = "%d cores did the work of only %.1f; if other programs were running, calibrate again without them"
		return fmt.Sprintf(text, cores, speed)
	}
	return ""
}

// Close removes the files.
func (c *Calibrator) Close() { c.removeFiles() }

// session has p, and the local engine if p needs it. It prices p by these figures alone.
func (c *Calibrator) session(p dalang.Platform, figures Figures) *dalang.Session {
	platforms, prefix := []dalang.Platform{p}, "dalang."+p.Name()
	keys := dalang.Config{
		"dalang.state":           "off",
		"dalang.platforms":       p.Name(),
		prefix + ".stretch":      "1",
		prefix + ".costs.per-ms": "1",
		prefix + ".costs.fix":    "0",
	}
	if !runsGo(p) {
		platforms, keys["dalang.platforms"] = append(platforms, local.New()), p.Name()+",local"
	}
	for name, value := range c.local {
		keys[platform.FigureKey("local", name)] = fmt.Sprint(value)
	}
	if figures != nil {
		all := Figures{platform.ColumnFactor: 1}
		maps.Copy(all, figures)
		for _, name := range platform.Figures {
			keys[platform.FigureKey(p.Name(), name)] = fmt.Sprint(all[name])
		}
	}
	return dalang.New(dalang.WithPlatforms(platforms...), dalang.WithConfig(c.config), dalang.WithConfig(keys))
}

// Measure returns the figures of a platform. In a database, it makes nothing but temporary tables.
func (c *Calibrator) Measure(ctx context.Context, p dalang.Platform) (Figures, error) {
	if p.Name() == "local" && c.local != nil {
		return c.local, nil
	}
	s := c.session(p, nil)
	defer s.Close()
	unknowns, figures := c.method(p)
	cold, err := timeOnce(ctx, s, unknowns[0].probes[0])
	times := make([]float64, len(unknowns))
	// The large probes go first, since they warm an engine up.
	for i := len(unknowns) - 1; i >= 0 && err == nil; i-- {
		times[i], err = timeAll(ctx, s, unknowns[i].probes...)
	}
	if err == nil && runsGo(p) {
		figures[platform.Speed], err = speed(ctx, s)
	}
	if err == nil {
		err = c.fit(ctx, p, unknowns, times, figures)
	}
	if err == nil && p.Name() == "local" {
		figures[platform.ColumnFactor], err = c.columnFactor(ctx, s, p, figures)
	}
	if err != nil {
		return nil, err
	}
	if _, fitted := figures[platform.StartMS]; !fitted && p.Name() != "local" {
		figures[platform.StartMS] = max(cold-times[0], 0) * 1e3
	}
	plan, err := s.Explain(ctx, unknowns[0].probes[0](s)...)
	if err != nil {
		return nil, err
	}
	for _, size := range plan.Clusters {
		figures[platform.Slots] = float64(size.Slots - size.Busy)
	}
	return figures, nil
}

// columnFactor compares the time of queries with what the figures for Go values would have them cost.
func (c *Calibrator) columnFactor(
	ctx context.Context, s *dalang.Session, p dalang.Platform, figures Figures,
) (float64, error) {
	queries := unknown{probes: c.files.queries(p.Name())}
	seconds, err := timeAll(ctx, s, queries.probes...)
	if err != nil {
		return 0, err
	}
	costs, err := c.costs(ctx, p, []unknown{queries}, figures)
	if err != nil {
		return 0, err
	}
	return seconds / costs[0], nil
}

// fit adds the unknowns to the figures.
func (c *Calibrator) fit(
	ctx context.Context, p dalang.Platform, unknowns []unknown, times []float64, figures Figures,
) error {
	base, err := c.costs(ctx, p, unknowns, figures)
	raised := make([][]float64, len(unknowns))
	for i := 0; i < len(raised) && err == nil; i++ {
		with := maps.Clone(figures)
		maps.Copy(with, unknowns[i].units)
		raised[i], err = c.costs(ctx, p, unknowns, with)
	}
	if err != nil {
		return err
	}
	for i, factor := range solve(times, base, raised) {
		for name, unit := range unknowns[i].units {
			figures[name] = factor * unit
		}
	}
	return nil
}

// costs gives the optimizer's price of each unknown's probes, in seconds.
func (c *Calibrator) costs(
	ctx context.Context, p dalang.Platform, unknowns []unknown, figures Figures,
) ([]float64, error) {
	s, seconds := c.session(p, figures), make([]float64, len(unknowns))
	defer s.Close()
	for i, u := range unknowns {
		for _, probe := range u.probes {
			plan, err := s.Explain(ctx, probe(s)...)
			if err != nil {
				return nil, err
			}
			seconds[i] += plan.Cost.Seconds()
		}
	}
	return seconds, nil
}

// solve returns the factors at which the probes cost their times, or 0 for one that would be negative.
// raised[u][i] is what probes i cost with factor u at 1, and base[i] what they cost with all at 0.
// Each unknown weighs most in its own probes, so correcting one after another converges.
func solve(times, base []float64, raised [][]float64) []float64 {
	const sweeps = 1000
	factors := make([]float64, len(times))
	for range sweeps {
		for i := range factors {
			missing := times[i] - base[i]
			for u, factor := range factors {
				missing -= factor * (raised[u][i] - base[i])
			}
			if slope := raised[i][i] - base[i]; slope > 0 {
				factors[i] = max(factors[i]+missing/slope, 0)
			}
		}
	}
	return factors
}

func timeOnce(ctx context.Context, s *dalang.Session, p probe) (seconds float64, _ error) {
	outputs := p(s)
	began := time.Now()
	err := s.Run(ctx, outputs...)
	return time.Since(began).Seconds(), err
}

// timeAll adds up the median times of probes. Each runs three times, or more if it is short.
func timeAll(ctx context.Context, s *dalang.Session, probes ...probe) (total float64, _ error) {
	const fewest, most, enough = 3, 15, 300 * time.Millisecond
	for _, p := range probes {
		var times []float64
		for began := time.Now(); len(times) < fewest || len(times) < most && time.Since(began) < enough; {
			seconds, err := timeOnce(ctx, s, p)
			if err != nil {
				return 0, err
			}
			times = append(times, seconds)
		}
		slices.Sort(times)
		total += times[len(times)/2]
	}
	return total, nil
}
