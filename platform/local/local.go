// Package local is dalang's own engine. It runs every operator on the
// goroutines of the calling process, within one memory budget. A session that is
// given no platforms uses it, so a program imports it only to list it beside others.
package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
)

func init() {
	plugin.Register(plugin.Manifest{Kind: plugin.Platform, Name: "local", Color: "#cfe3f7"})
}

// New returns the platform named "local". The keys dalang.memory,
// dalang.parallelism and dalang.tmp configure it.
func New() platform.Platform { return localPlatform{} }

type localPlatform struct{ platform.Sealed }

func (localPlatform) Name() string { return "local" }

func (localPlatform) Open(env platform.Env) platform.Engine {
	workers := time.Duration(env.Driver.Workers)
	costs := env.Costs("local", platform.CostModel{
		Setup:         fmt.Sprintf("the local engine on %d cores", workers),
		Speed:         float64(workers),
		RowFactor:     platform.KernelRowFactor,
		ColumnFactor:  platform.KernelColumnFactor,
		StoragePerMB:  500 * time.Microsecond / workers,
		ExchangePerMB: 4300 * time.Microsecond / workers,
		SpillPerMB:    3 * time.Millisecond,
	})
	return engine{platform.Steps{Scheduler: step.Local{Process: env.Driver}}, env.Driver, costs}
}

type engine struct {
	platform.Steps
	process *step.Process
	costs   platform.CostModel
}

// IsHome implements platform.Home.
func (engine) IsHome() {}

func (engine) Offer(_ *plan.View, o *plan.Operator) ([]string, error) {
	if _, lowers := o.Op.(step.Operator); !lowers && !o.Profile.InDriver {
		return nil, errors.New("it has no kernel")
	}
	return nil, nil
}

func (e engine) Costs() platform.CostModel {
	e.costs.Memory = float64(e.process.Budget.Free())
	return e.costs
}

func (e engine) Check(context.Context) (string, error) {
	workers := english.Plural(e.process.Workers, "worker", "")
	memory := humanize.IBytes(uint64(e.process.Budget.Limit()))
	return fmt.Sprintf("%s, with %s of memory", workers, memory), nil
}

func (engine) Close() error { return nil }
