// Package subprocess is a platform for tests. It runs every kernel in worker
// processes and holds only encoded blocks itself, as a cluster does, so it shows
// within a second whatever would break on one.
package subprocess

import (
	"context"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

func init() { worker.Expect(true) }

// Name is the platform's name.
const Name = "subprocess"

// New returns the platform.
func New() platform.Platform { return subprocessPlatform{} }

type subprocessPlatform struct{ platform.Sealed }

func (subprocessPlatform) Name() string { return Name }

func (subprocessPlatform) Open(env platform.Env) platform.Engine {
	s := &scheduler{blocks: step.Local{Process: env.Driver}, env: env, sharesFiles: env.Settings.Bool("dalang.shared-disk", true)}
	return engine{platform.Steps{Scheduler: s}, s, env.Costs(Name, platform.CostModel{
		Setup: Name, Startup: 50 * time.Millisecond, PerStage: time.Millisecond, Speed: float64(env.Driver.Workers), RowFactor: 1,
		StoragePerMB: time.Millisecond, ExchangePerMB: 4 * time.Millisecond, TransferPerMB: 2 * time.Millisecond,
	})}
}

type engine struct {
	platform.Steps
	scheduler *scheduler
	costs     platform.CostModel
}

// SharesFiles implements platform.Remote.
func (e engine) SharesFiles() bool { return e.scheduler.sharesFiles }

func (engine) Offer(_ *plan.View, o *plan.Operator) ([]string, error) { return worker.Offer(o) }

func (e engine) Costs() platform.CostModel { return e.costs }

func (engine) Check(context.Context) (string, error) {
	return "copies of this program", worker.Supported()
}

func (e engine) Close() error {
	for _, idle := range e.scheduler.idle {
		_ = idle.Stop()
	}
	return nil
}

// The scheduler leaves storing and moving blocks to the local one. It only
// replaces each chain of kernels by a step that talks to a worker.
type scheduler struct {
	blocks      step.Local
	env         platform.Env
	cutter      worker.Cutter
	sharesFiles bool

	mu   sync.Mutex
	idle []*worker.Process
}

func (s *scheduler) Shape() step.Shape {
	// Each bucket is a round trip to a worker. An odd number shows any reliance on a power of two.
	const buckets = 5
	shape := s.blocks.Shape()
	shape.Buckets, shape.SharesMemory = buckets, false
	return shape
}

// remote returns a step that gives the blocks of st.
func (s *scheduler) remote(st *step.Step) (*step.Step, error) {
	blocks := st.With(func(blocks *step.Step) { blocks.Type, blocks.Inputs = codec.Opaque, nil })
	inputs := st.Inputs
	switch st.Kind {
	case step.Feed:
		blocks.Stream = worker.Encoded(st.Stream, s.blocks.Budget.BlockSize(1))
	case step.Scan, step.Pipe:
		fragment, err := s.cutter.Cut(st, nil, nil)
		if err != nil {
			return nil, err
		}
		p := proxy{s, fragment}
		blocks.KeepsCount = false
		// The worker does the counting and timing.
		blocks.Kernel, blocks.Sides, blocks.Tally, blocks.Meter = p, nil, nil, &step.Meter{Label: st.Meter.Label}
		inputs = fragment.Inlets
		if len(inputs) == 0 {
			blocks.Kind, blocks.Splits = step.Scan, nil
			for range fragment.Splits {
				blocks.Splits = append(blocks.Splits, p)
			}
		}
	}
	for _, input := range inputs {
		remote, err := s.remote(input)
		if err != nil {
			return nil, err
		}
		blocks.Inputs = append(blocks.Inputs, remote)
	}
	return blocks, nil
}

// store runs st and gives what it stored the type of st again.
func (s *scheduler) store(st *step.Step, run func(blocks *step.Step) (*step.Step, error)) (*step.Step, error) {
	blocks, err := s.remote(st)
	if err == nil {
		blocks, err = run(blocks)
	}
	if err != nil {
		return nil, err
	}
	return blocks.With(func(held *step.Step) { held.Type = st.Type }), nil
}

func (s *scheduler) Keep(ctx context.Context, scope *step.Scope, st *step.Step) (*step.Step, error) {
	return s.store(st, func(blocks *step.Step) (*step.Step, error) { return s.blocks.Keep(ctx, scope, blocks) })
}

func (s *scheduler) Exchange(ctx context.Context, scope *step.Scope, router *step.Step) (*step.Step, error) {
	return s.store(router, func(blocks *step.Step) (*step.Step, error) {
		return s.blocks.Exchange(ctx, scope, &step.Step{
			Kind: step.Pipe, Type: codec.Opaque, Meter: router.Meter, Inputs: []*step.Step{blocks}, Kernel: step.Pass{}, Buckets: router.Buckets,
		})
	})
}

func (s *scheduler) Coalesce(exchanged []*step.Step) []*step.Step { return exchanged }

func (s *scheduler) Broadcast(ctx context.Context, scope *step.Scope, st *step.Step, build step.SideBuilder, meter *step.Meter) (*step.Side, error) {
	blocks, err := s.remote(st)
	if err != nil {
		return nil, err
	}
	stored, err := s.blocks.Broadcast(ctx, scope, blocks, step.StoreBuilder{Type: codec.Opaque}, meter)
	if err != nil {
		return nil, err
	}
	return s.cutter.NewSide(scope, build, st.Type, meter, stored.Value), nil
}

func (s *scheduler) Open(_ context.Context, _ *step.Scope, st *step.Step) (step.Stream, error) {
	blocks, err := s.remote(st)
	if err != nil {
		return step.Stream{}, err
	}
	return worker.Decoded(s.blocks.Stream(blocks), st.Type, s.blocks.BatchSize), nil
}

func (s *scheduler) Import(ctx context.Context, scope *step.Scope, stream step.Stream, meter *step.Meter) (*step.Step, error) {
	return s.blocks.Import(ctx, scope, stream, meter)
}

// acquire never waits: a task may need a second worker to feed its own.
func (s *scheduler) acquire() (*worker.Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		p := s.idle[last]
		s.idle = s.idle[:last]
		return p, nil
	}
	hello, err := worker.NewHello(s.blocks.Budget.Limit(), s.env.TempDir, s.blocks.BatchSize)
	if err != nil {
		return nil, err
	}
	return worker.Start(hello)
}

// A proxy is a kernel, or a split, that has a worker run a fragment.
type proxy struct {
	scheduler *scheduler
	fragment  *worker.Fragment
}

func (p proxy) Read(t *step.Task, emit step.Emit) error { return p.Run(t, nil, emit) }

func (p proxy) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	in = in[:len(in):len(in)]
	for _, side := range p.fragment.Sides {
		in = append(in, side.Blocks.(*step.Store).Input(t.Context, 0, false))
	}
	process, err := p.scheduler.acquire()
	if err != nil {
		return err
	}
	if err := process.Run(t.Context, p.fragment, t.Partition, in, emit); err != nil {
		return err
	}
	p.scheduler.mu.Lock()
	defer p.scheduler.mu.Unlock()
	p.scheduler.idle = append(p.scheduler.idle, process)
	return nil
}
