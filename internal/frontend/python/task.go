package python

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dalang/dalang/internal/data/codec"
	workers "github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/child"
)

// A Step is one operator, or a half of one, as a worker runs it. The modules fuse and steps have the kinds.
type Step struct {
	Kind string `json:"kind"`
	// Label names it in errors.
	Label string `json:"label"`
	Tag   int    `json:"tag,omitempty"`
	// Part names it in the report, if it is fused with others.
	Part step.Part `json:"-"`
	// Call is the number that the client has given its call.
	Call int64 `json:"call,omitempty"`
	// Functions are pickles in base64. An empty one is the identity.
	Functions []string `json:"functions,omitempty"`
	// Seeds is what the worker seeds its global random generators from, if the client has given it.
	Seeds string `json:"seeds,omitempty"`
	// Name is that of the broadcast which it builds.
	Name string `json:"name,omitempty"`
	// Schema is an Arrow stream with the type of the result, for a function that SQL calls.
	Schema []byte `json:"schema,omitempty"`
}

// A Program is what a worker does with a partition.
type Program struct {
	// id lets a worker load the functions once.
	id     string
	Steps  []Step `json:"steps,omitempty"`
	Sides  []Step `json:"sides,omitempty"`
	Output Output `json:"output"`
	// Schema is an Arrow stream, for Rows.
	Schema []byte `json:"schema,omitempty"`
}

// NewProgram returns one that no worker knows yet.
func NewProgram(steps, sides []Step, output Output) Program {
	return Program{id: rand.Text(), Steps: steps, Sides: sides, Output: output}
}

// A side is all of a broadcast input, as the pickle of a list.
type side struct {
	key    string
	pickle []byte
}

// A task is one run of a program. It takes a worker once it has input.
type task struct {
	ctx         context.Context
	environment Environment
	program     Program
	sides       []any
	memory      int64
	// place tells its partition from all others of the program, and chooses its stream of random numbers.
	place   string
	receive func(payload []byte) error
	// meter takes what the functions count and print.
	meter *step.Meter

	worker *worker
	detach func() bool
	// outputStart marks where the task's part of the worker's output starts.
	outputStart   int64
	stopFollowing func()
	done          bool
	// exhausted says that the program has been told of the end of its input.
	exhausted bool
}

var errDone = errors.New("the program wants no more input")

func (t *task) run(in step.Input, frames Framer) (err error) {
	defer func() {
		if t.worker == nil {
			return
		}
		t.stopFollowing()
		t.worker.output.Flush(t.print)
		if t.detach() && t.done {
			t.worker.release()
		} else {
			t.worker.end(0)
		}
	}()
	frames.Send = t.answer
	err = in.While(func(b codec.Batch) (bool, error) {
		if err := frames.Add(b); !t.done {
			return true, err
		}
		return false, nil
	})
	if err == nil {
		err = frames.Flush()
	}
	for err == nil && t.worker != nil && !t.done {
		err = t.answer(EndFrame, nil)
	}
	if t.done {
		return nil
	}
	return err
}

// answer passes on the worker's output until it asks for input, and then sends it a frame.
func (t *task) answer(kind byte, payload []byte) error {
	if t.worker == nil {
		if err := t.begin(); err != nil {
			return err
		}
	}
	for {
		got, content, err := readFrame(t.worker.r)
		switch {
		case err != nil:
			return cmp.Or(t.ctx.Err(), t.death(err))
		case got == pullFrame:
			t.worker.send(kind, payload)
			t.exhausted = kind == EndFrame
			return nil
		case got == EndFrame:
			if err := t.record(content); err != nil {
				return err
			}
			t.done = true
			return errDone
		case got == failedFrame:
			return errors.New(string(content))
		case got == workFrame:
			err = t.recordWork(content)
		case got == SampleFrame:
			err = t.compare(content)
		default:
			err = t.receive(content)
		}
		if err != nil {
			return err
		}
	}
}

// compare takes a sample to the client, and its verdict to the worker.
func (t *task) compare(sample []byte) error {
	verdict, err := workers.Consult(t.ctx, t.environment.adviser, sample)
	if err == nil {
		t.worker.send(verdictFrame, verdict)
	}
	return err
}

func (t *task) begin() error {
	const mostKnown, mostKnownBytes = 64, 64 << 20
	w, err := acquire(t.environment)
	if err != nil {
		return err
	}
	t.worker, t.detach = w, context.AfterFunc(t.ctx, w.kill)
	t.outputStart, t.stopFollowing = w.output.Passed(), w.output.Follow(t.print)
	keys, neededBytes := []string{}, 0
	for _, s := range t.sides {
		keys = append(keys, s.(side).key)
		if w.known[s.(side).key] {
			neededBytes += len(s.(side).pickle)
		}
	}
	tooMany := len(w.known)-len(keys) > mostKnown
	tooLarge := !w.known[t.program.id] && w.knownBytes > mostKnownBytes || w.knownBytes-neededBytes > 4*mostKnownBytes
	forget := tooMany || tooLarge
	if forget {
		w.known, w.knownBytes = map[string]bool{}, 0
	}
	var program *Program
	if !w.known[t.program.id] {
		program = &t.program
	}
	fields := map[string]any{
		"id": t.program.id, "program": program, "sides": keys, "forget": forget, "memory": t.memory, "place": t.place,
		"state": nil, "inspects": !t.environment.trusts, "compares": t.environment.adviser != "",
	}
	if state := t.environment.state; state.key != w.state {
		fields["state"], fields["localState"] = state.everywhere, state.local
		w.state = state.key
	}
	header, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	w.send(taskFrame, header)
	if program != nil {
		w.known[program.id], w.knownBytes = true, w.knownBytes+len(header)
	}
	for _, s := range t.sides {
		if s := s.(side); !w.known[s.key] {
			w.known[s.key], w.knownBytes = true, w.knownBytes+len(s.pickle)
			w.send(valuesFrame, s.pickle)
		}
	}
	return nil
}

func (t *task) death(cause error) error {
	if errors.Is(cause, errDamagedFrame) {
		return cause
	}
	t.worker.stop(exitTime)
	var labels []string
	for _, s := range t.program.Steps {
		labels = append(labels, s.Label)
	}
	how := t.worker.command.ProcessState.String()
	if strings.Contains(how, "killed") {
		how += ", which may mean that memory ran out"
	}
	where := cmp.Or(english.WordSeries(labels, "or"), "reading its input")
	lastWords := t.worker.output.LastWords(t.outputStart)
	return fmt.Errorf("the Python worker died (%s) in %s, on node %s%s", how, where, step.Node(), lastWords)
}

func (t *task) print(line string) {
	call, text := child.SplitCall(line)
	t.meter.Print(step.Line{Text: text, Node: step.Node(), Call: call})
}

// record takes what the task's functions have counted.
func (t *task) record(payload []byte) error {
	var tally struct {
		Counters []struct {
			step.Counter
			Sum int64
		}
		// These are by the label of the call, since a stage may have several.
		Retried, Caught map[string]int64
	}
	if err := json.Unmarshal(payload, &tally); err != nil {
		return fmt.Errorf("reading the counters, which must fit in 64 bits: %w", err)
	}
	for _, counter := range tally.Counters {
		t.meter.AddCounter(counter.Counter, counter.Sum)
	}
	t.warn(kernel.RetriedWarning, tally.Retried)
	t.warn(kernel.CaughtWarning, tally.Caught)
	return nil
}

// recordWork takes what the worker has done since it last told.
func (t *task) recordWork(payload []byte) error {
	var work struct {
		Taken int64
		// Nanoseconds has one for each step.
		Nanoseconds []time.Duration
	}
	err := json.Unmarshal(payload, &work)
	if err != nil || len(work.Nanoseconds) != len(t.program.Steps) {
		return errDamagedFrame
	}
	t.meter.Taken.Add(work.Taken)
	for i, s := range t.program.Steps {
		if s.Part != (step.Part{}) {
			t.meter.AddPartTime(step.PartTime{Part: s.Part, Time: work.Nanoseconds[i]})
		}
	}
	return nil
}

func (t *task) warn(warning string, countsByCall map[string]int64) {
	for call, n := range countsByCall {
		t.meter.Count(strings.ReplaceAll(call, "%", "%%")+": "+warning, n)
	}
}

// Call runs a program in the driver, and returns its Text. batches are of strings or of Values.
// meter takes what it prints.
func Call(
	ctx context.Context, e Environment, p Program, meter *step.Meter, batches ...codec.Batch,
) (text string, _ error) {
	t := task{ctx: ctx, environment: e, program: p, meter: meter, receive: func(payload []byte) error {
		parts, err := Parts(payload)
		text += strings.Join(parts, "")
		return err
	}}
	err := t.run(func(emit step.Emit) (err error) {
		for i := 0; i < len(batches) && err == nil; i++ {
			err = emit(batches[i])
		}
		return err
	}, Framer{})
	return text, err
}
