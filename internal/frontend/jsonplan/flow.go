package jsonplan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/dalang/dalang/graph"
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/ml"
)

// A flow is an operator's result: a node, and the Python steps after it that
// are not a node yet. They wait so that later ones can run in the same process.
type flow struct {
	node   *plan.Node
	intake python.Intake
	steps  []waiting
	// made has the nodes that its operator made, and no earlier ones.
	made *plan.Section
}

type waiting struct {
	python.Step
	of   Operator
	name string
}

// mostSteps keeps a stage within Python's limit of recursion.
const mostSteps = 100

// The three forms that Python can read.
var lines, rows, values = codec.Of[string](), codec.Of[table.Record](), codec.Of[python.Value]()

type pair[L, R any] struct {
	Left  L
	Right R
}

type (
	matched    = pair[python.Value, python.Value]
	perhaps    = pair[python.Value, *python.Value]
	numbered   = pair[int64, python.Value]
	conversion struct {
		op plan.Op
		to codec.Type
	}
)

func toPython[T any](f func(T) python.Value) conversion {
	return conversion{kernel.Map[T, python.Value]{Kind: "ToPython", F: f}, values}
}

// conversions has the other types that an operator may give.
var conversions = map[codec.Type]conversion{
	codec.Of[int64]():   toPython(python.Int),
	codec.Of[float64](): toPython(python.Float),
	codec.Of[matched](): toPython(func(p matched) python.Value { return python.Pair(p.Left, p.Right) }),
	codec.Of[perhaps](): toPython(func(p perhaps) python.Value {
		return python.Pair(p.Left, *cmp.Or(p.Right, &python.None))
	}),
	codec.Of[numbered](): toPython(func(p numbered) python.Value { return python.Pair(python.Int(p.Left), p.Right) }),
	codec.Of[graph.Rank](): toPython(func(r graph.Rank) python.Value {
		return python.Pair(python.Int(r.Vertex), python.Float(r.Score))
	}),
	codec.Of[graph.Member](): toPython(func(m graph.Member) python.Value {
		return python.Pair(python.Int(m.Vertex), python.Int(m.Component))
	}),
	codec.Of[pickled](): {kernel.TryMap[pickled, python.Value]{F: func(p pickled) (python.Value, error) {
		return python.ValueOf(p.Pickle)
	}}, values},
	codec.Of[ml.Model](): {kernel.TryMap[ml.Model, string]{F: func(m ml.Model) (string, error) {
		text, err := json.Marshal(m)
		return string(text), err
	}}, lines},
}

// readable returns the node in one of the three forms.
func readable(node *plan.Node) *plan.Node {
	if c, needed := conversions[node.Type]; needed {
		return plan.NewNode(c.op, c.to, node.Site, node)
	}
	return node
}

// then adds a step of this call's.
func (c *call) then(f flow, kind string, tag int, functions ...string) flow {
	added := python.Step{Kind: kind, Tag: tag, Functions: functions, Seeds: c.Seeds, Call: c.Call}
	f.steps = append(slices.Clip(f.steps), waiting{Step: added, of: c.Operator})
	return f
}

// isTable reports whether the elements are still the rows of a table.
func (f flow) isTable() bool {
	return f.node.Type == rows && !slices.ContainsFunc(f.steps, func(s waiting) bool { return s.Kind != "filter" })
}

// stage makes a node of the waiting steps. columns is for an output of rows; nil means the input's.
func (x *building) stage(f flow, output python.Output, columns table.Schema) *plan.Node {
	inputs := []*plan.Node{readable(f.node)}
	var steps, sides []python.Step
	var calls, signatures []string
	name, place := "", f.node.Site.String()
	fusesCalls := len(f.steps) > 1
	for i, s := range f.steps {
		if i == 0 {
			place = s.of.At
		}
		s.Label, name = plan.Label(s.of.Op, s.name, s.of.site()), cmp.Or(s.name, name)
		if fusesCalls {
			s.Part = step.Part{Kind: cmp.Or(s.of.Method, s.of.Op), Name: s.name, Line: s.of.At}
		}
		steps, calls, signatures = append(steps, s.Step), append(calls, s.of.Op), append(signatures, s.Kind+s.of.Signature)
		for _, b := range s.of.Broadcasts {
			if !slices.ContainsFunc(sides, func(side python.Step) bool { return side.Name == b.Name }) {
				label := plan.Label("broadcast", "", plan.SiteAt(b.At, ""))
				sides = append(sides, python.Step{Kind: "broadcast", Name: b.Name, Label: label, Functions: []string{b.Function}})
				inputs = append(inputs, x.broadcast(b))
			}
		}
	}
	op := python.Stage{
		Environment: x.environment,
		Program:     python.NewProgram(steps, sides, output),
		Intake:      f.intake,
		Detail:      strings.Join(calls, ", "),
		Columns:     columns,
	}
	node := plan.NewNode(op, output.Type(), plan.SiteAt(place, strings.Join(signatures, " ")), inputs...)
	node.Hints.Name = name
	return node
}

// broadcast gives every reader the same node, so that each process builds the value once.
func (x *building) broadcast(b Broadcast) *plan.Node {
	if x.broadcasts[b.Input] == nil {
		x.broadcasts[b.Input] = x.values(x.flows[b.Input])
	}
	return x.broadcasts[b.Input]
}

// settled returns the flow with no waiting steps.
func (x *building) settled(f flow) flow {
	if len(f.steps) == 0 {
		return f
	}
	if f.isTable() {
		return flow{node: x.stage(f, python.Rows, nil), made: f.made}
	}
	return flow{node: x.stage(f, python.Values, nil), made: f.made}
}

// whole returns a node of the elements, in whichever of the three forms is nearest.
func (x *building) whole(f flow) *plan.Node { return readable(x.settled(f).node) }

// as returns a node of the elements in the given form.
func (x *building) as(f flow, output python.Output) *plan.Node {
	if len(f.steps) == 0 {
		f.node = readable(f.node)
		if f.node.Type == output.Type() && output != python.JSON {
			return f.node
		}
	}
	return x.stage(f, output, nil)
}

func (x *building) values(f flow) *plan.Node { return x.as(f, python.Values) }

func (x *building) keyed(f flow) *plan.Node { return x.stage(f, python.Keyed, nil) }

func (x *building) table(f flow) *plan.Node {
	need(f.isTable(), "its input has no columns; use to_table first")
	return x.settled(f).node
}
