package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/engine/inspect"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/ship"
)

// InspectKey is the key of the configuration that can switch the inspection off.
const InspectKey = "dalang.worker.inspect"

// A Shipper prepares the user's functions of one job for workers, and refuses those that would give another answer
// there. It looks only at operators that are placed on such a platform, so a local job pays nothing.
type Shipper struct {
	// Trusts says that functions are neither inspected nor compared.
	Trusts bool
	// sharesFiles has an entry for each platform that uses workers.
	sharesFiles map[string]bool

	// scope is how long workers keep what was sent.
	scope     step.Scope
	findings  map[*plan.Operator]*inspect.Findings
	shipments map[*plan.Operator]*Shipment
	// Workers may object while the job runs. A job that is then run again has other operators, but the same identities.
	mu       sync.Mutex
	refusals map[refusalKey]error
	objected atomic.Bool
	// timeComparing is in nanoseconds.
	timeComparing atomic.Int64
}

// A refusalKey has no platform if all refuse.
type refusalKey struct {
	identity *plan.Identity
	platform string
}

// AddPlatform names one that uses workers.
func (s *Shipper) AddPlatform(name string, sharesFiles bool) {
	if s.sharesFiles == nil {
		s.sharesFiles = map[string]bool{}
	}
	s.sharesFiles[name] = sharesFiles
}

// Refusal says why an operator must not be placed on a platform, as far as that has been found.
func (s *Shipper) Refusal(o *plan.Operator, platform string) error {
	if _, usesWorkers := s.sharesFiles[platform]; !usesWorkers {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.refusals[refusalKey{o.Identity, ""}], s.refusals[refusalKey{o.Identity, platform}])
}

func (s *Shipper) refuse(key refusalKey, reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusals == nil {
		s.refusals = map[refusalKey]error{}
	}
	s.refusals[key] = reason
}

// ShipmentOf returns what is to be the Shipment of an operator's meter, or nil.
func (s *Shipper) ShipmentOf(o *plan.Operator) *Shipment { return s.shipments[o] }

// End lets workers forget what was sent. It reports whether one has found that a function gives another answer there.
// That function is refused from then on.
func (s *Shipper) End() (objected bool) {
	s.scope.Close()
	s.findings, s.shipments = nil, nil // a cache may keep the Shipper, and must not keep the plan
	return s.objected.Load()
}

// Again returns a Shipper for another attempt at the job, which knows the refusals of this one.
func (s *Shipper) Again() *Shipper {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Shipper{sharesFiles: s.sharesFiles, Trusts: s.Trusts, refusals: maps.Clone(s.refusals)}
}

func (s *Shipper) leaves(v *plan.View, o *plan.Operator) bool {
	_, usesWorkers := s.sharesFiles[v.Platform(o)]
	return usesWorkers && !o.Profile.InDriver
}

// Check prepares those operators of a placed plan that leave the driver. It reports false if it has refused any.
func (s *Shipper) Check(ctx context.Context, v *plan.View) (accepted bool) {
	if len(s.sharesFiles) == 0 {
		return true
	}
	if s.shipments == nil {
		s.findings, s.shipments = map[*plan.Operator]*inspect.Findings{}, map[*plan.Operator]*Shipment{}
	}
	r := round{Shipper: s, view: v, parcel: &codec.Parcel{Layout: inspect.Layout, Name: inspect.NameOfCaptured}}
	defer r.parcel.Close()
	for _, o := range v.Operators() {
		if s.leaves(v, o) {
			r.prepare(ctx, o)
		}
	}
	if !r.hasRefused && len(r.fresh) > 0 {
		r.refuseWhatTheDriverChanges()
		r.refuseCopiesOfVariables()
	}
	if !r.hasRefused {
		r.seal()
	}
	return !r.hasRefused
}

// Notes says what is sent with an operator that Check has accepted.
func (s *Shipper) Notes(v *plan.View, o *plan.Operator) []string {
	shipment := s.shipments[o]
	if shipment == nil || !s.leaves(v, o) {
		return nil
	}
	return shipment.notes()
}

// A round is one call of Check. The closures of its operators share a parcel, so that each value is sent once.
type round struct {
	*Shipper
	view       *plan.View
	parcel     *codec.Parcel
	fresh      []*Shipment
	hasRefused bool
}

func (r *round) refuse(o *plan.Operator, platform string, reason error) {
	r.Shipper.refuse(refusalKey{o.Identity, platform}, reason)
	r.hasRefused = true
}

func foreignCode(o *plan.Operator, deep bool) []ship.Callable {
	return slices.DeleteFunc(ship.Callables(o.Op, deep), func(c ship.Callable) bool { return !inspect.IsForeign(c) })
}

func (r *round) prepare(ctx context.Context, o *plan.Operator) {
	shipment := r.shipments[o]
	if shipment == nil {
		code := foreignCode(o, true)
		if len(code) == 0 {
			return
		}
		var err error
		shipment, err = r.newShipment(ctx, o, code)
		if err != nil {
			r.refuse(o, "", err)
			return
		}
		r.fresh = append(r.fresh, shipment)
	}
	platform := r.view.Platform(o)
	if files := shipment.findings.Files; files != "" && !r.sharesFiles[platform] {
		const text = "%s uses files, and the workers do not see the driver's disk; " +
			"read them before the job, or set dalang.shared-disk if every node has the same"
		r.refuse(o, platform, fmt.Errorf(text, files))
	}
}

func (r *round) newShipment(ctx context.Context, o *plan.Operator, code []ship.Callable) (*Shipment, error) {
	closures := slices.DeleteFunc(slices.Clone(code), func(c ship.Callable) bool {
		return c.Concrete != nil || !c.Func.IsClosure()
	})
	if !r.Trusts || len(closures) > 0 {
		if err := inspect.Works(); err != nil {
			return nil, fmt.Errorf("%w; with %s=false, functions that capture nothing travel unchecked", err, InspectKey)
		}
	}
	findings := new(inspect.Findings)
	if !r.Trusts {
		findings = r.inspect(o, code)
	}
	var avoidsMaps string
	if findings.LocksVariable {
		avoidsMaps = "is a map, and so cannot be copied while a package variable's lock may be guarding it"
	}
	for _, closure := range closures {
		if err := r.parcel.Add(closure.Func, o, avoidsMaps); err != nil {
			return nil, err
		}
	}
	if findings.Objection != nil {
		return nil, findings.Objection
	}
	around, err := surroundingsFor(ctx, findings)
	if err != nil {
		return nil, err
	}
	shipment := &Shipment{
		shipper: r.Shipper, identity: o.Identity, operator: o, job: ctx, findings: findings, surroundings: around,
		hasClosures: len(closures) > 0, isCompared: !r.Trusts && !findings.Varies,
	}
	if shipment.isCompared {
		shipment.repeaters = repeatersOf(o.Op)
	}
	return shipment, nil
}

func (s *Shipper) inspect(o *plan.Operator, code []ship.Callable) *inspect.Findings {
	if s.findings[o] == nil {
		s.findings[o] = inspect.Inspect(code, atInit)
	}
	return s.findings[o]
}

// refuseWhatTheDriverChanges is for a function that would miss what another writes while the job runs,
// as when a loop's done sets a variable for the next turn.
func (r *round) refuseWhatTheDriverChanges() {
	for _, writer := range r.view.Operators() {
		if r.leaves(r.view, writer) || r.Trusts {
			continue
		}
		for _, write := range r.inspect(writer, foreignCode(writer, false)).Writes {
			reason := fmt.Errorf("it uses a value that %v changes in the driver while the job runs", write)
			owner := r.parcel.OwnerOf(write.Address)
			for _, shipment := range r.fresh {
				if owner == shipment.operator || shipment.findings.Reads(write) {
					r.refuse(shipment.operator, "", reason)
				}
			}
		}
	}
}

// refuseCopiesOfVariables is for a captured pointer to what a package variable holds too. Its copy would not equal
// the worker's own, which matters if the function meets both, or if it is an error that another function may return.
func (r *round) refuseCopiesOfVariables() {
	for pointer, t := range r.parcel.Pointees() {
		reaches := func(s *Shipment) bool { return s.findings.Reaches(pointer) }
		matters := !r.Trusts && (t.Implements(reflect.TypeFor[error]()) || slices.ContainsFunc(r.fresh, reaches))
		if matters && atInit.Has(pointer.Object) {
			const text = "it has captured a %v that a package variable holds too, and a copy would not equal that; " +
				"use the variable itself"
			r.refuse(r.parcel.OwnerOf(pointer.Address).(*plan.Operator), "", fmt.Errorf(text, t))
			return
		}
	}
}

// seal copies what the closures have captured.
func (r *round) seal() {
	sealed := &parcel{closures: r.parcel.Closures(), scope: &r.scope}
	var err error
	if len(sealed.closures) > 0 {
		sealed.data, err = r.parcel.Seal()
	}
	for _, shipment := range r.fresh {
		if shipment.hasClosures && err != nil {
			r.refuse(shipment.operator, "", err)
		} else if shipment.hasClosures {
			shipment.parcel = sealed
		}
	}
	for _, shipment := range r.fresh {
		if err == nil {
			r.shipments[shipment.operator] = shipment
		}
		shipment.operator = nil // a cache keeps the shipment, and must not keep the plan
	}
}

func (s *Shipment) notes() (notes []string) {
	if s.parcel != nil {
		notes = append(notes, "the job's captured values take "+humanize.IBytes(uint64(len(s.parcel.data))))
	}
	if names := s.findings.Environment; len(names) > 0 {
		notes = append(notes, "sends the driver's value of "+strings.Join(names, ", "))
	}
	return notes
}
