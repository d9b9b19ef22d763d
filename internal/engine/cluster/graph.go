package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/exec/step"
)

// The kinds of node that a bridge knows.
const (
	stageNode    = "stage"    // a fragment, over its splits or the partitions of its inputs
	concatNode   = "concat"   // the partitions of each input in turn
	exchangeNode = "exchange" // a partition for each bucket, with blocks in the order of their sources
	keepNode     = "keep"     // its input, stored
	sideNode     = "side"     // its input, whole, for every task
	queryNode    = "query"    // a Statement, whose inputs are those of its views
)

// A node is blocks in the cluster, or the way to make them. It lives while a
// scope or another node needs it, since a cluster makes lost data anew from its inputs.
type node struct {
	owner      *scheduler
	id         int64
	partitions int
	users      atomic.Int64
	scope      step.Scope // closes with the last user
	fragment   *worker.Fragment
	// copyID is set for what an eager engine has stored, and readers counts the stages that read it.
	copyID  uint64
	readers atomic.Int64

	mu     sync.Mutex
	inputs []*node
	// depth counts the stages in a row that lead here from what is stored.
	depth int
}

// Partitions implements step.Stored.
func (n *node) Partitions() int { return n.partitions }

// CopyID implements worker.Repeated. Most data is read once, so copies start with the second reader.
func (n *node) CopyID() uint64 {
	if n.readers.Add(1) == 1 {
		return 0
	}
	return n.copyID
}

func (n *node) acquire() *node {
	n.users.Add(1)
	return n
}

// free says that no further job will read the node, unless it must make lost data anew.
func (n *node) free() { n.owner.bridge.tell(Message{Kind: "free", Numbers: []int64{n.id}}) }

func (n *node) release() {
	if n.users.Add(-1) == 0 {
		n.owner.nodes.Delete(n.id)
		n.owner.bridge.tell(Message{Kind: "forget", Numbers: []int64{n.id}})
		n.scope.Close()
		n.dropInputs()
	}
}

func (n *node) dropInputs() {
	n.mu.Lock()
	inputs := n.inputs
	n.inputs, n.depth = nil, 0
	n.mu.Unlock()
	for _, input := range inputs {
		input.release()
	}
}

func (s *scheduler) newNode(partitions int) *node {
	n := (&node{owner: s, id: s.lastNode.Add(1), partitions: partitions}).acquire()
	s.nodes.Store(n.id, n)
	return n
}

// define tells the bridge of a node, which takes over the caller's use of its inputs.
func (s *scheduler) define(n *node, kind string, inputs []*node, data ...[]byte) *node {
	m := Message{Kind: kind, Numbers: []int64{n.id, int64(n.partitions)}, Data: data}
	for _, input := range inputs {
		m.Numbers = append(m.Numbers, input.id)
		input.mu.Lock()
		n.depth = max(n.depth, input.depth)
		input.mu.Unlock()
	}
	n.inputs = inputs
	if kind == stageNode {
		n.depth++
	}
	s.bridge.tell(m)
	return n
}

// build returns the node that gives the blocks of st. The caller releases it.
func (s *scheduler) build(st *step.Step) (*node, error) {
	switch {
	case st.Kind == step.Concat && len(st.Inputs) == 1:
		return s.build(tallied(st.Inputs[0], st.Tally))
	case st.Kind == step.Concat:
		var parts []*step.Step
		for _, input := range st.Inputs {
			parts = append(parts, tallied(input, st.Tally))
		}
		inputs, err := s.buildAll(parts)
		if err != nil {
			return nil, err
		}
		return s.define(s.newNode(st.Partitions()), concatNode, inputs), nil
	case st.Kind == step.Held && st.Tally == nil:
		return s.held(st)
	case st.Kind == step.Gather && st.Tally == nil:
		n, err := s.exchange(st.Inputs[0], 1)
		if err == nil {
			n.free()
		}
		return n, err
	case st.Kind == step.Held || st.Kind == step.Gather:
		// Only a worker counts.
		pass := &step.Step{Kind: step.Pipe, Type: st.Type, Meter: st.Meter, Inputs: []*step.Step{st}, Kernel: step.Pass{}}
		return s.stage(pass)
	}
	return s.stage(st)
}

func tallied(st *step.Step, meters []*step.Meter) *step.Step {
	return st.With(func(st *step.Step) { st.Tally = slices.Concat(st.Tally, meters) })
}

func (s *scheduler) held(st *step.Step) (*node, error) {
	n := st.Data.(*node)
	if n.owner != s {
		return nil, s.lostError()
	}
	if st.Drain && s.Lazy {
		n.free() // so the job that makes and reads it need not store it as well
	}
	return n.acquire(), nil
}

func (s *scheduler) buildAll(steps []*step.Step) (nodes []*node, err error) {
	for _, st := range steps {
		n, err := s.build(st)
		if err != nil {
			for _, built := range nodes {
				built.release()
			}
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (s *scheduler) exchange(router *step.Step, buckets int) (*node, error) {
	routed, err := s.build(router)
	if err != nil {
		return nil, err
	}
	return s.define(s.newNode(buckets), exchangeNode, []*node{routed}), nil
}

// stage makes the longest chain that ends in st one fragment.
func (s *scheduler) stage(st *step.Step) (_ *node, err error) {
	n := s.newNode(st.Partitions())
	readings, removeReadings := s.hub.add(n.recorder())
	n.scope.Defer(removeReadings)
	lines, removeLines := s.hub.add(n.printLines)
	n.scope.Defer(removeLines)
	checks, removeChecks := s.hub.add(n.check)
	n.scope.Defer(removeChecks)
	questions, removeQuestions := s.hub.add(answerQuestion)
	n.scope.Defer(removeQuestions)
	reporter := worker.Handlers{Readings: readings, Lines: lines, Checks: checks, Questions: questions}
	post := func(content []byte) []byte {
		ticket, remove := s.hub.offer(content)
		n.scope.Defer(remove)
		return ticket
	}
	var inputs []*node
	n.fragment, err = s.cutter.Cut(s.fuse(n, st), reporter, post)
	if err == nil {
		inputs, err = s.buildAll(n.fragment.Inlets)
	}
	if err != nil {
		n.release()
		return nil, err
	}
	for _, side := range n.fragment.Sides {
		inputs = append(inputs, side.Blocks.(*node).acquire())
	}
	// The program and the splits may hold secrets, so the engine gets only tickets for them.
	program := post(n.fragment.Program)
	splits, removeSplits := s.hub.offer(n.fragment.Splits...)
	n.scope.Defer(removeSplits)
	data := [][]byte{[]byte(st.Meter.Label()), program}
	for range n.fragment.Splits {
		data = append(data, splits)
	}
	// The steps would keep every earlier turn of a loop alive.
	n.fragment.Inlets, n.fragment.Sides = nil, nil
	return s.define(n, stageNode, inputs, data...), nil
}

// fuse lets a chain that starts with a Feed read that itself.
func (s *scheduler) fuse(n *node, st *step.Step) *step.Step {
	switch {
	case st.Kind == step.Feed:
		return s.serveFeed(n, st)
	case st.Kind == step.Concat && len(st.Inputs) == 1:
		return s.fuse(n, tallied(st.Inputs[0], st.Tally))
	case st.Kind == step.Pipe && len(st.Inputs) == 1:
		return st.With(func(st *step.Step) { st.Inputs = []*step.Step{s.fuse(n, st.Inputs[0])} })
	}
	return st
}

// recorder takes the figures of the first attempt at each partition to finish.
func (n *node) recorder() handler {
	done := make([]atomic.Bool, n.partitions)
	return func(_ context.Context, partition int, in io.Reader, _ io.Writer) error {
		payload, err := io.ReadAll(in)
		err = cmp.Or(err, n.fragment.Objection())
		if err != nil || done[partition].Swap(true) {
			return err
		}
		return n.fragment.Record(payload)
	}
}

// printLines takes what any attempt at a task has printed.
func (n *node) printLines(_ context.Context, _ int, in io.Reader, out io.Writer) error {
	payload, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	more, err := n.fragment.Print(payload)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(more)
}

// check takes what a worker has found out about a function.
func (n *node) check(_ context.Context, _ int, in io.Reader, _ io.Writer) error {
	payload, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	return n.fragment.Check(payload)
}

// answerQuestion takes what a task asks of a worker.Adviser.
func answerQuestion(_ context.Context, _ int, in io.Reader, out io.Writer) error {
	payload, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	answer, err := worker.Answer(payload)
	if err != nil {
		return err
	}
	_, err = out.Write(answer)
	return err
}
