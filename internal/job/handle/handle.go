// Package handle lets dalang's own packages see what is inside the typed API's Session, Data and Output, which users
// must not. It is for those that build on that API, as stream and jsonplan do.
//
// Each of the three types embeds one of this package's, under an unexported name. They so gain its unexported methods,
// which nobody outside can call or imitate, and by which the functions here reach the contents.
package handle

import (
	"errors"
	"fmt"

	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/plan"
)

// ErrNoSession is the error of an action on a nil or zero Session.
var ErrNoSession = errors.New("dalang: the data does not come from a session made by New")

// A Session is the inside of a dalang.Session.
type Session struct{ session *executor.Session }

// OfSession returns the handle to embed.
func OfSession(s *executor.Session) Session { return Session{s} }

func (s *Session) executor() *executor.Session { return s.session }

// Executor takes a *dalang.Session. It returns nil for one that New has not made.
func Executor[S any, P interface {
	*S
	executor() *executor.Session
}](session P) *executor.Session {
	if session == nil {
		return nil
	}
	return session.executor()
}

// A Node is the inside of a Data or an Output: a node of a session's plan, or the first mistake on the way to it.
type Node struct {
	owner *executor.Session
	node  *plan.Node
	err   error
}

// OfNode returns the handle to embed.
func OfNode(owner *executor.Session, node *plan.Node, err error) Node { return Node{owner, node, err} }

func (n Node) get() Node       { return n }
func (n *Node) set(other Node) { *n = other }

// A Holder is a Data or an Output.
type Holder interface{ get() Node }

// Unwrap returns the node, or the mistake. A zero Data has neither.
func Unwrap(h Holder) (*plan.Node, error) {
	n := h.get()
	return n.node, n.err
}

// Wrap makes a zero Data stand for a node. It belongs to no session, so it can be built on, but not run.
func Wrap(data interface{ set(Node) }, node *plan.Node) { data.set(Node{node: node}) }

// Request returns the job that computes some outputs of a session. It fails with the first mistake among them.
func Request[Output Holder](s *executor.Session, name string, outputs []Output) executor.Request {
	request := executor.Request{Name: name}
	for i, output := range outputs {
		n := output.get()
		switch {
		case n.err != nil:
			request.Err = n.err
			return request
		case n.owner != s:
			request.Err = fmt.Errorf("output %d was not built in this session", i+1)
			return request
		}
		request.Outputs = append(request.Outputs, n.node)
	}
	return request
}
