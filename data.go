package dalang

import (
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/job/handle"
	"github.com/dalang/dalang/internal/plan"
)

// Data is a planned collection of elements of type T. It is immutable, so it
// may be used in any number of plans, from any goroutine.
//
// Some methods have a result parameter R. It is always inferred: callers never write it.
type Data[T any] struct{ ref }

// Pair is two values.
type Pair[L, R any] struct {
	Left  L
	Right R
}

// Group is a key with its elements.
type Group[K comparable, T any] struct {
	Key    K
	Values []T
}

// CoGrouped is a key with its elements from two inputs.
type CoGrouped[K comparable, T, U any] struct {
	Key   K
	Left  []T
	Right []U
}

// A ref is a node of a session's plan, or the first mistake on the way to it.
type ref struct {
	// Programs cannot compare what holds one, so it may gain any field.
	_       [0]func()
	session *Session
	nodeHandle
}

// nodeHandle gives the embedded field a name that is not exported.
type nodeHandle = handle.Node

func newRef(session *Session, node *plan.Node, err error) ref {
	return ref{session: session, nodeHandle: handle.OfNode(handle.Executor(session), node, err)}
}

func (r ref) node() *plan.Node {
	node, _ := handle.Unwrap(r.nodeHandle)
	return node
}

func (r ref) err() error {
	_, err := handle.Unwrap(r.nodeHandle)
	return err
}

// at returns r with another node.
func (r ref) at(node *plan.Node) ref { return newRef(r.session, node, r.err()) }

// A call is a use of the API, with what is wrong with its arguments.
type call struct {
	name string
	site plan.Site
	err  error
}

// called must be called directly by the exported function.
func called(name string) call { return call{name: name, site: plan.Caller(2)} }

// need records a mistake unless ok.
func (c call) need(ok bool, format string, args ...any) call {
	if !ok && c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return c
}

func (c call) functions(given bool) call { return c.need(given, "it was given a nil function") }

// keyed checks the functions and the key type of an operator that compares keys.
func (c call) keyed[K any](given bool) call {
	return c.functions(given).plain[K]()
}

// plain refuses a type that cannot be stored.
func (c call) plain[V any]() call {
	if c.err == nil {
		c.err = codec.Check(codec.Of[V]().Reflect())
	}
	return c
}

var (
	errZeroData     = errors.New("it was given a zero Data")
	errOtherSession = errors.New("its inputs belong to different sessions")
)

// after returns the first mistake in the inputs or the call, or else a ref without a node.
func (c call) after(session *Session, inputs ...ref) ref {
	for _, input := range inputs {
		switch {
		case input.err() != nil:
			return newRef(session, nil, input.err())
		case input.node() == nil:
			c.err = errZeroData
		case input.session != session:
			c.err = errOtherSession
		}
	}
	if c.err != nil {
		return newRef(session, nil, fmt.Errorf("%s: %w", plan.Label(c.name, "", c.site), c.err))
	}
	return newRef(session, nil, nil)
}

func (c call) node(session *Session, op plan.Op, output codec.Type, inputs ...ref) ref {
	r := c.after(session, inputs...)
	if r.err() != nil {
		return r
	}
	if len(inputs) == 0 && session.usable() {
		return r.at(session.builder.NewNode(op, output, c.site))
	}
	nodes := make([]*plan.Node, len(inputs))
	for i, input := range inputs {
		nodes[i] = input.node()
	}
	return r.at(plan.NewNode(op, output, c.site, nodes...))
}

// makes returns the result of op on the inputs.
func (c call) makes[U any](op plan.Op, inputs ...ref) Data[U] {
	return Data[U]{c.node(inputs[0].session, op, codec.Of[U](), inputs...)}
}
