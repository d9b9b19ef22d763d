package worker

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/spill"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/ship"
)

// No inspection sees all that a function depends on. So each worker sends the driver the first elements that it gives
// to a function, with a digest of the results. The driver calls its own copy of the function on those, and compares.
// The worker does no call twice, and waits for the verdict before it goes on.

const (
	mostCompared = 32
	// A worker stops adding elements after sampleTime, and sends none that took longer than slowestSample in all.
	sampleTime, slowestSample = 5 * time.Millisecond, 25 * time.Millisecond
	largestSample             = 1 << 20
	// comparingTime is what the driver spends on all the samples of one job.
	comparingTime = 50 * time.Millisecond
)

// A checkRequest asks the driver whether the functions of one operator may go on in a worker.
type checkRequest struct {
	Meter int
	// Objection says why they cannot run there. Otherwise there is a sample.
	Objection string
	Node      string
	// Function, if set, names one that SQL calls. The Elements are then its own record of the calls.
	Function string
	Elements []byte
	Rows     int
	Results  []byte
}

// A comparison is what the driver needs in order to repeat a step's first calls.
type comparison struct {
	kernel step.Kernel
	input  codec.Type
}

// isComparable reports whether the driver can repeat what a step does with one element. It lacks broadcasts.
func isComparable(s *step.Step) bool {
	shipment := shipmentOf(s.Meter)
	op, isOp := s.Kernel.(plan.Op)
	return shipment != nil && shipment.isCompared && isOp && op.Profile().Elementwise && len(s.Sides) == 0
}

func (t *task) requestCheck(ctx context.Context, found checkRequest) error {
	found.Node = step.Node()
	payload, err := json.Marshal(found)
	if err != nil {
		return err
	}
	if t.reporter != nil {
		return t.reporter.RequestCheck(ctx, payload)
	}
	return t.send(func(w *bufio.Writer) error { return writeFrame(w, frameCheck, nil, payload) })
}

// compareCalls has the functions that an operator's SQL calls send their samples.
func (t *task) compareCalls(spec shipmentSpec) {
	t.meters[spec.meter].CompareCalls = func(ctx context.Context, function string, calls, digest []byte) error {
		if err := t.checkEffects(ctx, spec); err != nil {
			return err
		}
		found := checkRequest{Meter: spec.meter, Function: function, Elements: calls, Results: digest}
		return t.requestCheck(ctx, found)
	}
}

// repeatersOf finds the functions that an op's SQL calls, by their names.
func repeatersOf(op plan.Op) map[string][]step.Repeater {
	found := map[string][]step.Repeater{}
	for _, c := range ship.Callables(op, true) {
		if r, isOne := c.Value().(step.Repeater); isOne {
			found[r.Name()] = append(found[r.Name()], r)
		}
	}
	return found
}

// A sampler is a kernel that gives its first elements to another one by one, and notes what comes out.
type sampler struct {
	step.Kernel
	task  *task
	spec  shipmentSpec
	input codec.Type

	hasSampled, isRecording bool
	results                 digest
}

// Run implements step.Kernel.
func (s *sampler) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	// The results wait for the verdict, so that no wrong one is seen.
	var held []codec.Batch
	record := func(b codec.Batch) error {
		if !s.isRecording {
			return emit(b)
		}
		rows := reflect.ValueOf(b)
		s.results.add(rows)
		held = append(held, reflect.AppendSlice(reflect.MakeSlice(rows.Type(), 0, rows.Len()), rows).Interface())
		return nil
	}
	input := func(process step.Emit) error {
		return in[0](func(b codec.Batch) error {
			if s.hasSampled {
				return process(b)
			}
			rows := reflect.ValueOf(b)
			sampled, err := s.sample(t.Context, rows, process)
			for i := 0; i < len(held) && err == nil; i++ {
				err = emit(held[i])
			}
			held = nil
			if err != nil || sampled == rows.Len() {
				return err
			}
			return process(rows.Slice(sampled, rows.Len()).Interface())
		})
	}
	return s.Kernel.Run(t, []step.Input{input}, record)
}

// sample processes the first of some rows, and has them compared. It returns how many those were.
func (s *sampler) sample(ctx context.Context, rows reflect.Value, process step.Emit) (count int, err error) {
	s.hasSampled, s.isRecording = true, true
	defer func() { s.isRecording = false }()
	var elements []byte
	start := time.Now()
	for ; count < min(rows.Len(), mostCompared) && time.Since(start) < sampleTime && err == nil; count++ {
		row := rows.Slice(count, count+1).Interface()
		var unencodable error
		elements, _, _, unencodable = s.input.AppendPortable(elements, row, 0, math.MaxInt)
		s.results.isBroken = s.results.isBroken || unencodable != nil
		err = process(row)
	}
	isWorthSending := time.Since(start) <= slowestSample && len(elements) <= largestSample && !s.results.isBroken
	if err == nil {
		err = s.task.checkEffects(ctx, s.spec)
	}
	if err == nil && isWorthSending {
		found := checkRequest{Meter: s.spec.meter, Elements: elements, Rows: count, Results: s.results.sum}
		err = s.task.requestCheck(ctx, found)
	}
	return count, err
}

// A digest stands for a sequence of elements, however that is cut into batches.
type digest struct {
	sum   []byte
	count int
	// isBroken says that there were too many, or that one could not be encoded.
	isBroken bool
}

func (d *digest) add(rows reflect.Value) {
	const mostElements = 4096
	d.count += rows.Len()
	d.isBroken = d.isBroken || d.count > mostElements
	for i := 0; i < rows.Len() && !d.isBroken; i++ {
		encoded, err := codec.AppendKeys(d.sum, rows.Slice(i, i+1))
		sum := sha256.Sum256(encoded)
		d.sum, d.isBroken = sum[:], err != nil
	}
}

// Check takes a worker's checkRequest, and fails if the operator must not run there. Its Shipper then refuses it.
func (f *Fragment) Check(payload []byte) error {
	var found checkRequest
	if err := json.Unmarshal(payload, &found); err != nil {
		return err
	}
	meter := f.meters[found.Meter]
	shipment := shipmentOf(meter)
	if found.Objection != "" {
		shipment.object(errors.New(found.Objection))
	} else if shipment.objection() == nil && shipment.differs(f.comparisons[found.Meter], found) {
		const text = "its function%s gives other results on %s than in the driver, for the same elements; " +
			"it must depend on something that is not sent to workers"
		shipment.object(fmt.Errorf(text, strings.TrimRight(" "+found.Function, " "), found.Node))
	}
	return shipment.objection()
}

// Objection returns an earlier verdict against any of the fragment's operators. A task that is tried again
// may send no sample, and must not pass for that.
func (f *Fragment) Objection() error {
	for _, meter := range f.running {
		if shipment := shipmentOf(meter); shipment != nil && shipment.objection() != nil {
			return shipment.objection()
		}
	}
	return nil
}

func (s *Shipment) objection() error {
	s.shipper.mu.Lock()
	defer s.shipper.mu.Unlock()
	return s.shipper.refusals[refusalKey{s.identity, ""}]
}

func (s *Shipment) object(reason error) {
	s.shipper.refuse(refusalKey{s.identity, ""}, reason)
	s.shipper.objected.Store(true)
}

// differs reports whether the driver's results are steadily other ones. If they differ among themselves,
// the function is meant to vary.
func (s *Shipment) differs(c comparison, found checkRequest) bool {
	const repeats = 3
	if s.compared.Swap(true) && s.shipper.timeComparing.Load() > int64(comparingTime) {
		return false
	}
	start := time.Now()
	defer func() { s.shipper.timeComparing.Add(int64(time.Since(start))) }()
	var first []byte
	for i := range repeats {
		results, isKnown := s.repeat(c, found)
		if i == 0 {
			first = results
		}
		if !isKnown || bytes.Equal(results, found.Results) || !bytes.Equal(results, first) {
			return false
		}
	}
	return true
}

// repeat returns the digest of the driver's results. A failure counts as a result, since the worker had none.
func (s *Shipment) repeat(c comparison, found checkRequest) (sum []byte, isKnown bool) {
	if found.Function != "" {
		return s.repeatCalls(found)
	}
	ctx, cancel := context.WithTimeout(s.job, comparingTime)
	defer cancel()
	input := func(emit step.Emit) error {
		return c.input.NewPortableReader(mostCompared)(codec.Block{Data: found.Elements, Rows: found.Rows}, emit)
	}
	var results digest
	process := &step.Process{Budget: spill.NewBudget(largestSample, 1, ""), Workers: 1, BatchSize: step.DefaultBatchSize}
	// A meter of its own keeps these calls out of the job's figures and counters.
	meter := &step.Meter{Label: func() string { return "a comparison" }}
	err := process.Parallel(ctx, 1, func(ctx context.Context, _ func() (int, bool)) error {
		return c.kernel.Run(process.NewTask(ctx, meter), []step.Input{input}, func(b codec.Batch) error {
			results.add(reflect.ValueOf(b))
			return nil
		})
	})
	if err != nil {
		return []byte("failed"), ctx.Err() == nil
	}
	return results.sum, !results.isBroken
}

// repeatCalls tries each function of the name, since one may have been registered anew between two calls of the API.
func (s *Shipment) repeatCalls(found checkRequest) (sum []byte, isKnown bool) {
	for _, r := range s.repeaters[found.Function] {
		var err error
		sum, err = r.Repeat(found.Elements)
		if err != nil {
			sum = []byte("failed")
		}
		if bytes.Equal(sum, found.Results) {
			break
		}
	}
	return sum, sum != nil
}
