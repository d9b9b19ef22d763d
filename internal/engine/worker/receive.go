package worker

import (
	"bytes"
	"context"
	"maps"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/inspect"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/ship"
)

// This is the worker's end of a Shipment.

// unpack opens an envelope in the worker.
func (t *task) unpack(ctx context.Context, packed, split []byte) (program, error) {
	e, err := codec.Unpack[envelope](packed, nil)
	if err == nil {
		err = t.adoptZone(e.zone)
	}
	if err != nil {
		return program{}, err
	}
	var closures []ship.Func
	for _, spec := range e.parcels {
		if t.parcels[spec.id] == nil {
			t.parcels[spec.id], err = t.openParcel(ctx, spec)
		}
		if err != nil {
			return program{}, err
		}
		closures = append(closures, t.parcels[spec.id]...)
	}
	p, err := codec.Unpack[program](e.program, closures)
	if err == nil && len(split) > 0 {
		t.split, err = codec.Unpack[step.Split](split, closures)
	}
	maps.DeleteFunc(t.parcels, func(id uint64, _ []ship.Func) bool { return p.ended(id) })
	maps.DeleteFunc(t.watches, func(id uint64, _ *inspect.Watch) bool { return p.ended(id) })
	return p, err
}

func (s *server) adoptZone(packed []byte) error {
	if bytes.Equal(packed, s.zone) {
		return nil
	}
	z, err := codec.Unpack[zone](packed, nil)
	if err != nil {
		return err
	}
	z.makeLocal()
	s.zone = bytes.Clone(packed)
	return nil
}

func (t *task) openParcel(ctx context.Context, spec parcelSpec) (_ []ship.Func, err error) {
	if spec.ticket != nil {
		spec.data, err = t.driver.redeem(ctx, spec.ticket, 0)
	}
	if err != nil {
		return nil, err
	}
	return codec.OpenParcel(spec.data)
}

// receive gives a task the surroundings of its functions, until leave is called. The first task of a job
// in this worker also checks the package variables, and has the first results compared.
func (t *task) receive(parent context.Context, p program) (ctx context.Context, leave func(), err error) {
	ctx = parent
	var scope step.Scope
	for _, spec := range p.shipments {
		ctx, err = spec.surroundings.enter(ctx, &scope)
		if err == nil && t.watches[spec.id] == nil {
			t.firstRuns = append(t.firstRuns, spec)
			t.compareCalls(spec)
			err = spec.expected.Check(false)
		}
		if err != nil {
			return ctx, scope.Close, t.object(ctx, spec, err)
		}
		t.watches[spec.id] = spec.exposures.Watch(t.codeOf(p, spec), t.watches[spec.id])
	}
	return ctx, scope.Close, nil
}

// codeOf finds the task's copies of an operator's functions, if they have anything to be watched.
func (t *task) codeOf(p program, spec shipmentSpec) []ship.Callable {
	if spec.exposures.IsEmpty() {
		return nil
	}
	var holders []any
	for nodes := []*node{p.root}; len(nodes) > 0; nodes = nodes[1:] {
		n := nodes[0]
		nodes = append(nodes, n.inputs...)
		if n.meter == spec.meter && n.kind == step.Scan {
			holders = append(holders, t.split)
		} else if n.meter == spec.meter {
			holders = append(holders, n.kernel)
		}
	}
	for _, side := range p.sides {
		if side.meter == spec.meter {
			holders = append(holders, side.build)
		}
	}
	return ship.Callables(holders, true)
}

// checkEffects looks at what the functions have done by now. What they have set up in sync.Once must equal the
// driver's, and they must have written to nothing else that they share with it.
func (t *task) checkEffects(ctx context.Context, specs ...shipmentSpec) error {
	for _, spec := range specs {
		err := spec.expected.Check(true)
		if err == nil {
			err = t.watches[spec.id].Check()
		}
		if err != nil {
			return t.object(ctx, spec, err)
		}
	}
	return nil
}

// object tells the driver why an operator must not run here, and returns the error of the task.
func (t *task) object(ctx context.Context, spec shipmentSpec, reason error) error {
	_ = t.requestCheck(ctx, checkRequest{Meter: spec.meter, Objection: reason.Error()})
	return t.meters[spec.meter].Blame(reason)
}
