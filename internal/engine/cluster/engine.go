// Package cluster runs steps on an engine in the JVM, such as Spark or Flink.
//
// It cuts steps into a graph of a few kinds of node, and describes that to a
// bridge: a small Java program, in java/ and in each platform's folder, that
// builds the engine's job. The engine schedules, shuffles and retries; its tasks
// pipe opaque blocks through workers, which are copies of this binary.
//
// The engine never sees what a task is to do, since that may hold secrets. A task
// carries tickets, for which its worker gets the content from the driver's hub.
//
// A task gives the same blocks in every attempt, because an exchange orders its
// blocks by their source, and a worker's choices depend only on its input.
package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/engine/capacity"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

func init() { worker.Expect(true) }

// A System is what sets one engine apart from the others.
type System struct {
	// Name is the platform's name, and Title the engine's in a sentence.
	Name, Title string
	// Jar holds the bridge.
	Jar []byte
	// Command finds the engine and prepares to run the jar.
	Command func(ctx context.Context, launch Launch) (*exec.Cmd, error)
	// Find says which installation Command would use.
	Find func(ctx context.Context) (string, error)

	// Advise, if set, may add to the text of a failure, and say that the JVM is of no more use.
	Advise func(failure string) (advice string, fatal bool)
	// Reword, if set, returns the error in dalang's words if the engine's trace is about the data, and otherwise nil.
	Reword func(trace string) error
	// Local says that the tasks run on this machine.
	Local bool
	// Address tells apart the clusters that are not Local.
	Address string
	// Cores is the default of the key cores-per-machine.
	Cores int
	// Survey, if it can Ask, learns the size of a cluster that those keys do not describe.
	Survey capacity.Survey
	// Ramps says that the engine starts with one container, and doubles them each second while tasks wait.
	Ramps bool
	// Crowding is what each container after the first adds to the start, where they all share the driver's cores.
	Crowding time.Duration
	// Deploys says that starting creates something on the cluster, which a killed JVM would leave there.
	Deploys bool
	// Lazy puts off all work until a result is read, for an engine whose jobs are slow to start.
	Lazy bool
	// Costs holds what dalang calibrate has given on one machine, with storage and exchanges for one core.
	Costs platform.CostModel
}

// A Launch is what a System needs to start its JVM.
type Launch struct {
	// Jar is the path of the bridge, and Dir a folder that may take other files.
	Jar, Dir string
	// Slots is the size of the cluster, or 0 if that is not known.
	Slots int
}

// options are the keys that all systems share.
type options struct {
	host         string
	port         int
	sharesFiles  bool
	workerMemory int64
	architecture string
}

// DefaultWorkerMemory is the budget of each worker process.
const DefaultWorkerMemory = 256 << 20

// WorkerMemory reads the budget of each worker process.
func WorkerMemory(env platform.Env) int64 {
	return env.Settings.Bytes("dalang.worker.memory", DefaultWorkerMemory)
}

type engine struct {
	System
	options
	env      platform.Env
	costKeys costKeys

	surveying chan struct{} // holds a token while the cluster is asked
	belief    atomic.Pointer[belief]

	starting chan struct{} // holds a token while running is replaced
	running  atomic.Pointer[scheduler]
}

// An Engine runs steps in a JVM.
type Engine interface {
	platform.Engine
	platform.Fallible
	platform.Starter
	platform.Surveyor
	platform.Remote
	// Query returns the step of a statement's rows, which lasts as long as the scope.
	Query(ctx context.Context, scope *step.Scope, statement Statement) (*step.Step, error)
}

// NewEngine reads the keys that all systems share. It starts nothing.
func NewEngine(env platform.Env, system System) Engine {
	const lastPort = 65535
	e := &engine{System: system, env: env, starting: make(chan struct{}, 1), surveying: make(chan struct{}, 1)}
	e.options = options{
		host:         env.Settings.String("dalang.driver.host", "", "a host name or an address"),
		port:         env.Settings.Int("dalang."+system.Name+".driver.port", 0, lastPort),
		sharesFiles:  env.Settings.Bool("dalang.shared-disk", system.Local),
		workerMemory: WorkerMemory(env),
		architecture: env.Settings.String("dalang.testing.architecture", runtime.GOARCH, "an architecture"),
	}
	e.costKeys = readCostKeys(env, system.Name)
	e.believe(e.firstBelief())
	return e
}

func (*engine) Offer(_ *plan.View, o *plan.Operator) ([]string, error) { return worker.Offer(o) }

func (e *engine) Check(ctx context.Context) (string, error) {
	if err := worker.Supported(); err != nil {
		return "", err
	}
	found, err := e.Find(ctx)
	if err != nil {
		return found, err
	}
	e.Survey(ctx, startPatience)
	if size := e.Costs().Size; size != nil {
		found += fmt.Sprintf("; %s: %s", english.Plural(size.Slots, "slot", ""), size.Basis)
	}
	return found, nil
}

func (e *engine) Start(ctx context.Context) error {
	_, err := e.steps(ctx)
	return err
}

// steps starts the JVM, or starts it again if it has ended.
func (e *engine) steps(ctx context.Context) (platform.Steps, error) {
	select {
	case e.starting <- struct{}{}:
		defer func() { <-e.starting }()
	case <-ctx.Done():
		return platform.Steps{}, ctx.Err()
	}
	if s := e.running.Load(); s == nil || s.alive.Err() != nil {
		_ = e.Close()
		e.Survey(ctx, startPatience)
		s, err := e.start(ctx)
		if err != nil {
			return platform.Steps{}, fmt.Errorf("starting %s: %w", e.Title, err)
		}
		e.running.Store(s)
	}
	return platform.Steps{Scheduler: e.running.Load()}, nil
}

func (e *engine) Apply(ctx context.Context, call platform.Call) (platform.Channel, error) {
	steps, err := e.steps(ctx)
	if err != nil {
		return nil, err
	}
	return steps.Apply(ctx, call)
}

func (e *engine) Keep(
	ctx context.Context, scope *step.Scope, c platform.Channel, meter *step.Meter,
) (platform.Channel, error) {
	steps, err := e.steps(ctx)
	if err != nil {
		return nil, err
	}
	return steps.Keep(ctx, scope, c, meter)
}

func (*engine) Count(c platform.Channel, meter *step.Meter) platform.Channel {
	return platform.Steps{}.Count(c, meter)
}

func (e *engine) Export(ctx context.Context, scope *step.Scope, c platform.Channel) (step.Stream, error) {
	steps, err := e.steps(ctx)
	if err != nil {
		return step.Stream{}, err
	}
	return steps.Export(ctx, scope, c)
}

func (e *engine) Import(
	ctx context.Context, scope *step.Scope, s step.Stream, meter *step.Meter,
) (platform.Channel, error) {
	steps, err := e.steps(ctx)
	if err != nil {
		return nil, err
	}
	return steps.Import(ctx, scope, s, meter)
}

// Lost implements platform.Fallible.
func (*engine) Lost(c platform.Channel) bool {
	n, inJVM := c.(*step.Step).Data.(*node)
	return inJVM && n.owner.alive.Err() != nil
}

func (e *engine) Close() error {
	if s := e.running.Swap(nil); s != nil {
		s.bridge.close()
		s.hub.close()
	}
	return nil
}
