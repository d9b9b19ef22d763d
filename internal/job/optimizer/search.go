package optimizer

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/plan"
)

// The search is dynamic programming over the operators, one at a time. The cost of what is still to be placed depends
// only on which engines have started, and on the boundary: the placed operators that have a neighbour still to come.
// So of the partial placements that agree in those, only the cheapest is kept.
//
// In a chain the boundary is one operator, and this is the Viterbi algorithm: the work grows with the operators times
// the square of the engines. Each result that waits for a later reader multiplies the states. Past a limit only the
// cheapest are kept, which makes it a beam search.

// A visit is an operator at its turn in the search.
type visit struct {
	*plan.Operator
	// last is the position of the last visit that it is a neighbour of, or its own.
	last int
	// earlyConsumers are those that are placed before it.
	earlyConsumers []*plan.Operator
}

// manyInputs is more than any operator has, other than a union.
const manyInputs = 5

// searchOrder is the graph's, but for an operator with many inputs, which goes before them. Otherwise all of those
// would be on the boundary at once, and each combination of their engines would be a state of its own.
func searchOrder(operators []*plan.Operator, progress Progress) []visit {
	order, ranks := make([]visit, len(operators)), make([]int, len(operators))
	for i, o := range operators {
		order[i] = visit{Operator: o}
		ranks[i] = i
		if len(o.Inputs) < manyInputs || o.Profile.Follows || progress.Held[o] != nil {
			continue
		}
		for _, input := range o.Inputs {
			ranks[i] = min(ranks[i], ranks[input.Index])
		}
	}
	slices.SortFunc(order, func(a, b visit) int { return cmp.Or(ranks[a.Index]-ranks[b.Index], b.Index-a.Index) })
	positions := make([]int, len(order))
	for position, v := range order {
		positions[v.Index] = position
		order[position].last = position
	}
	for position, v := range order {
		for _, input := range v.Inputs {
			at := positions[input.Index]
			earlier := &order[min(at, position)]
			earlier.last = max(earlier.last, at, position)
			if at > position {
				order[at].earlyConsumers = append(order[at].earlyConsumers, v.Operator)
			}
		}
	}
	return order
}

// A partial places the operators up to some point.
type partial struct {
	cost     float64
	started  engineSet
	boundary []liveResult // in the order in which they were visited
	chosen   *decision
	// state numbers the different futures after one operator.
	state int32
}

// A decision is the engine of one operator, with those of the operators before it.
type decision struct {
	engine   int
	previous *decision
}

// A liveResult is the output of an operator on the boundary.
type liveResult struct {
	producer uint8
	copies   engineSet // the engines that have it, the producer included
}

// total is infinite for no placement.
func (p *partial) total() float64 {
	if p == nil {
		return math.Inf(1)
	}
	return p.cost
}

func (p *partial) appendKey(key []byte) []byte {
	key = binary.LittleEndian.AppendUint16(key, uint16(p.started))
	for _, result := range p.boundary {
		key = binary.LittleEndian.AppendUint16(append(key, result.producer), uint16(result.copies))
	}
	return key
}

// beamWidth is how many partials are kept. It is reached only where many results are on the boundary at once, and only
// then can the cheapest placement be missed. It narrows as the job grows, so that the whole search takes bounded work.
func beamWidth(operators, boundary int) int {
	const narrowest, widest, work, workPerPartial = 16, 2048, 20_000_000, 32
	return min(max(work/operators/(boundary+workPerPartial), narrowest), widest)
}

// search returns the cheapest placement on the allowed engines, or the operator that none could take.
func (p *placer) search(allowed func(o *plan.Operator, engine int) bool, tried *trellis) (*partial, *plan.Operator) {
	partials := []*partial{{}}
	var live []*visit // the operators on the boundary
	var key []byte
	for position := range p.order {
		v := &p.order[position]
		inputs, consumers := positionsIn(live, v.Inputs), positionsIn(live, v.earlyConsumers)
		live = append(live, v)
		done := func(i int) bool { return live[i].last <= position }
		var next []*partial
		var moves []move
		states := map[string]int{}
		for engine := range p.costs {
			if !allowed(v.Operator, engine) || !p.takes(v.Operator, engine) {
				continue
			}
			own := p.ownCost(v.Operator, engine)
			for _, before := range partials {
				after := p.extend(before, v.Operator, engine, own, inputs, consumers)
				if after == nil {
					continue
				}
				after.boundary = dropIndexes(after.boundary, done)
				key = after.appendKey(key[:0])
				state, seen := states[string(key)]
				if !seen {
					state = len(next)
					states[string(key)] = state
					next = append(next, after)
				} else if after.cost < next[state].cost {
					next[state] = after
				}
				after.state = int32(state)
				moves = append(moves, move{
					from: before.state, to: after.state, engine: int32(engine),
					before: before.cost, own: after.cost - before.cost,
				})
			}
		}
		if len(next) == 0 {
			return nil, v.Operator
		}
		*tried = append(*tried, layer{moves, len(next)})
		// A stable sort gives ties to the engine that was registered first.
		slices.SortStableFunc(next, func(a, b *partial) int { return cmp.Compare(a.cost, b.cost) })
		live = dropIndexes(slices.Clone(live), done)
		partials = next[:min(len(next), beamWidth(len(p.order), len(live)))]
	}
	return partials[0], nil
}

// positionsIn says where on the boundary some operators are, with -1 for one that has not been visited.
func positionsIn(live []*visit, operators []*plan.Operator) []int {
	positions := make([]int, len(operators))
	for i, o := range operators {
		positions[i] = slices.IndexFunc(live, func(v *visit) bool { return v.Operator == o })
	}
	return positions
}

func dropIndexes[T any](items []T, drop func(i int) bool) []T {
	kept := items[:0]
	for i, item := range items {
		if !drop(i) {
			kept = append(kept, item)
		}
	}
	return kept
}

// extend places o on an engine, and pays for the hand-overs between it and its neighbours on the boundary.
// inputs and consumers are the positions of those there. It returns nil if o must follow an input that is elsewhere.
func (p *placer) extend(before *partial, o *plan.Operator, engine int, own float64, inputs, consumers []int) *partial {
	held := p.Held[o]
	if o.Profile.Follows && held == nil && int(before.boundary[inputs[0]].producer) != engine {
		return nil
	}
	after := &partial{
		cost:    before.cost + own,
		started: before.started | 1<<engine,
		chosen:  &decision{engine, before.chosen},
	}
	after.boundary = append(slices.Clip(before.boundary), liveResult{uint8(engine), 1 << engine})
	output := &after.boundary[len(after.boundary)-1]
	for _, name := range held {
		output.copies |= 1 << p.number(name)
	}
	if held == nil && !before.started.has(engine) {
		after.cost += p.costs[engine].Startup.Seconds()
	}
	for _, position := range consumers {
		after.cost += p.handOver(o, output, int(after.boundary[position].producer))
	}
	if held != nil || o == p.State {
		return after // its inputs have been read
	}
	for i, position := range inputs {
		if position >= 0 {
			after.cost += p.handOver(o.Inputs[i], &after.boundary[position], engine)
		}
	}
	return after
}

// handOver gives an engine a copy of a result, and returns what that costs: nothing if it has one.
func (p *placer) handOver(o *plan.Operator, result *liveResult, engine int) float64 {
	if result.copies.has(engine) {
		return 0
	}
	result.copies |= 1 << engine
	producer := int(result.producer)
	return p.view.Runs(o) * (p.costs[producer].Move(p.view, o) + p.receive(o, producer, engine))
}

// receive prices bringing a result from the driver to an engine, unless that can fetch it from its source for less.
func (p *placer) receive(o *plan.Operator, producer, engine int) float64 {
	model := p.costs[engine]
	lender, lends := p.Engines[producer].Engine.(platform.Lender)
	if !lends {
		lender, lends = o.Op.(platform.Lender)
	}
	if !lends || model.Slots == 0 {
		return model.Move(p.view, o)
	}
	_, fetching := model.Fetch(lender.Lend(p.view, o))
	return min(fetching, model.Move(p.view, o))
}
