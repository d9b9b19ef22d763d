package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/inspect"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/ship"
)

// A Shipment is what goes along with the user's functions of one operator.
type Shipment struct {
	shipper  *Shipper
	identity *plan.Identity
	operator *plan.Operator // until it is sealed
	job      context.Context

	findings     *inspect.Findings
	surroundings surroundings
	hasClosures  bool
	parcel       *parcel
	// isCompared says that the driver may repeat some calls, to compare their results with a worker's.
	isCompared bool
	// repeaters has the functions that the operator's SQL calls, if they are compared.
	repeaters map[string][]step.Repeater
	// compared says that it has done so once.
	compared atomic.Bool
	// ids names it to the workers of each engine.
	ids idsByCutter
}

func shipmentOf(meter *step.Meter) *Shipment {
	shipment, _ := meter.Shipment.(*Shipment)
	return shipment
}

// A parcel is closures, with the copy of what they had captured when the job started.
type parcel struct {
	closures []ship.Func
	data     []byte
	scope    *step.Scope
	ids      idsByCutter
}

type idsByCutter struct {
	mu  sync.Mutex
	ids map[*Cutter]uint64
}

func (m *idsByCutter) of(c *Cutter, scope *step.Scope) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ids == nil {
		m.ids = map[*Cutter]uint64{}
	}
	if m.ids[c] == 0 {
		m.ids[c] = c.NewID(scope)
	}
	return m.ids[c]
}

// An envelope is what a worker must have before it can unpack a program.
type envelope struct {
	// zone is the driver's time zone, packed, so that a worker can tell at once that it has not changed.
	zone    []byte
	parcels []parcelSpec
	program []byte
}

// A parcelSpec has a parcel's data, or else the ticket for which the driver gives it.
type parcelSpec struct {
	id           uint64
	data, ticket []byte
}

// A shipmentSpec is what travels of a Shipment.
type shipmentSpec struct {
	id           uint64
	meter        int
	surroundings surroundings
	expected     inspect.Expectations
	exposures    inspect.Exposures
}

// A Post makes bytes available to a fragment's workers, and returns the ticket for them.
type Post func(content []byte) (ticket []byte)

// nameClosure numbers the closures of the fragment's parcels in a row. Their operators' meters are known by then.
func (f *Fragment) nameClosure(closure ship.Func) (number int, found bool) {
	for _, p := range f.parcels() {
		if i := slices.Index(p.closures, closure); i >= 0 {
			return number + i, true
		}
		number += len(p.closures)
	}
	return 0, false
}

func (f *Fragment) parcels() (parcels []*parcel) {
	for _, meter := range f.meters {
		if shipment := shipmentOf(meter); shipment != nil && shipment.parcel != nil {
			position(&parcels, shipment.parcel)
		}
	}
	return parcels
}

// enclose packs a program with all that its shipments need. post may be nil.
func (c *Cutter) enclose(f *Fragment, p program, post Post) ([]byte, error) {
	// A program is sent for each stage, and unpacked for each task. A larger parcel is sent to each worker once.
	const largestEnclosed = 4 << 10
	zone, err := codec.Pack(localZone(), nil)
	if err != nil {
		return nil, err
	}
	e := envelope{zone: zone}
	for _, parcel := range f.parcels() {
		spec := parcelSpec{id: parcel.ids.of(c, parcel.scope), data: parcel.data}
		if post != nil && len(spec.data) > largestEnclosed {
			spec.data, spec.ticket = nil, post(spec.data)
		}
		e.parcels = append(e.parcels, spec)
	}
	for i, meter := range f.meters {
		if s := shipmentOf(meter); s != nil && slices.Contains(f.running, meter) {
			id := s.ids.of(c, &s.shipper.scope)
			spec := shipmentSpec{id, i, s.surroundings, s.findings.Expected, s.findings.Exposures}
			p.shipments = append(p.shipments, spec)
		}
	}
	p.live, p.newest = c.liveIDs()
	e.program, err = codec.Pack(p, f.nameClosure)
	if err != nil {
		return nil, err
	}
	return codec.Pack(e, nil)
}
