package jsonplan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/plan"
)

// A Builder makes the jobs of one session. It is safe for concurrent use.
type Builder struct {
	session *executor.Session
	caches  caches
}

// NewBuilder returns that of a session.
func NewBuilder(session *executor.Session) *Builder {
	return &Builder{session: session, caches: caches{byName: map[string]*namedCache{}}}
}

// A Client is where a job's results go.
type Client interface {
	// Deliver takes the next bytes, and may keep them.
	Deliver(ctx context.Context, chunk []byte) error
	// AwaitConfirmation waits until the reader says that it has dealt with all so far.
	AwaitConfirmation(ctx context.Context) error
}

// A Comparer is a Client that can repeat calls of its Python functions.
type Comparer interface {
	// Compare returns its verdict on a worker's sample, or nil if it gives none.
	Compare(ctx context.Context, sample []byte) []byte
}

// A building is one plan on its way to a request.
type building struct {
	*Builder
	*Plan
	ctx         context.Context
	environment python.Environment
	client      Client

	flows      []flow
	broadcasts map[int]*plan.Node
	// readers counts, for each operator, those that have yet to read it.
	readers             []int
	openLoops, collects int
	nodes               plan.Builder
	// batch is the number of the last that a named job has run.
	batch *int64
	// closed has the states of the loops that are whole.
	closed map[*plan.Node]bool
}

// A call is the building of one operator.
type call struct {
	*building
	Operator
	// made has the nodes that are built from the start of this call on.
	made *plan.Section
}

// A mistake unwinds the building of an operator.
type mistake struct{ error }

// catch must be deferred directly.
func catch(err *error) {
	switch value := recover().(type) {
	case nil:
	case mistake:
		*err = value.error
	default:
		panic(value)
	}
}

func need(holds bool, format string, args ...any) {
	if !holds {
		panic(mistake{fmt.Errorf(format, args...)})
	}
}

func must[V any](value V, err error) V {
	need(err == nil, "%w", err)
	return value
}

// Build returns the request of a plan that Decode has checked. It may list files.
func (b *Builder) Build(ctx context.Context, p *Plan, client Client) (executor.Request, error) {
	request := executor.Request{Name: p.Name, Preliminary: p.Preliminary, Looks: p.Looks}
	for _, name := range p.Platforms {
		request.Platforms = p.Platforms
		if !slices.Contains(b.session.Platforms(), name) {
			const text = "the plan names the platform %s, but the server has only %s"
			return request, fmt.Errorf(text, table.Quote(name), strings.Join(b.session.Platforms(), ", "))
		}
	}
	environment := python.NewEnvironment(b.session.Python(), p.Python)
	comparer, canCompare := client.(Comparer)
	if b.session.TrustsFunctions() {
		environment = environment.Trusting()
	} else if canCompare && p.Frames && p.Compares {
		environment = environment.Comparing(ctx, func(sample []byte) []byte { return comparer.Compare(ctx, sample) })
	}
	x := &building{
		Builder: b, Plan: p, ctx: ctx, environment: environment, client: client, batch: new(int64),
		broadcasts: map[int]*plan.Node{}, closed: map[*plan.Node]bool{}, readers: make([]int, len(p.Operators)),
	}
	x.followBatches(&request)
	alone := make([]bool, len(p.Operators))
	for i, o := range slices.Backward(p.Operators) {
		for _, input := range o.uses() {
			x.readers[input]++
			alone[input] = alone[input] || o.Op == "hint" && (alone[i] || o.steers())
		}
	}
	for i, o := range p.Operators {
		f, err := (&call{building: x, Operator: o}).build(alone[i] && o.Op != "hint", x.readers[i] > 1)
		if err != nil {
			return request, fmt.Errorf("%s: %w", plan.Label(o.Op, "", o.site()), err)
		}
		x.flows = append(x.flows, f)
		if kinds[o.Op].isOutput {
			request.Outputs = append(request.Outputs, f.node)
		}
	}
	return request, nil
}

// build keeps an operator's steps apart from earlier ones if it is to be alone, and from later ones if it is shared.
func (c *call) build(alone, shared bool) (f flow, err error) {
	defer catch(&err)
	in := make([]flow, len(c.Inputs))
	for i, input := range c.Inputs {
		in[i] = c.flows[input]
		if alone || len(in[i].steps) >= mostSteps {
			in[i] = c.settled(in[i])
		}
	}
	for _, input := range c.uses() {
		c.readers[input]--
	}
	// The section stays open, since steps that wait become nodes during a later call.
	c.made = c.nodes.Begin()
	f = kinds[c.Op].build(c, in)
	if c.Op != "hint" {
		f.made = c.made
	}
	if shared && len(f.steps) > 0 {
		f = c.settled(f)
	}
	return f, nil
}

// node returns a flow of one new node.
func (c *call) node(op plan.Op, output codec.Type, inputs ...*plan.Node) flow {
	return flow{node: c.nodes.NewNode(op, output, c.site(), inputs...)}
}
