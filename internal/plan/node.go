package plan

import (
	"time"

	"github.com/dalang/dalang/internal/data/codec"
)

// A Node is one operator as the user built it. It never changes.
type Node struct {
	Identity *Identity
	Op       Op
	Type     codec.Type // of its output
	Inputs   []*Node
	Site     Site
	Hints    Hints
	// Overwrites says that it is a sink which replaces its target.
	Overwrites bool

	builder *Builder
}

// An Identity is shared by a node and its hinted copies. Compare identities by their addresses.
type Identity struct {
	// sections are those that were open when the node was built.
	sections []*Section
}

// NewNode returns a node with a new identity. It belongs to the Builder of its first input, or else to a new one.
func NewNode(op Op, output codec.Type, site Site, inputs ...*Node) *Node {
	if len(inputs) == 0 {
		return new(Builder).NewNode(op, output, site)
	}
	return inputs[0].builder.NewNode(op, output, site, inputs...)
}

// Hints are the user's word on an operator. They never change a result.
type Hints struct {
	Name string
	// Rows replaces the op's own estimate.
	Rows      func(inputs []Estimate) Estimate
	Cost      time.Duration
	Platforms []string
}
