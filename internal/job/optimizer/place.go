package optimizer

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/plan"
)

// MaxEngines is the most platforms in a session: sets of them are 16 bits wide.
const MaxEngines = 16

type engineSet uint16

func (s engineSet) has(engine int) bool { return s>>engine&1 == 1 }

// A placer makes one placement of a graph. It knows an engine by its position in Engines.
type placer struct {
	Options
	// view is what the engines are shown.
	view  *plan.View
	costs []platform.CostModel
	// planners has nil for an engine that is none.
	planners []platform.Planner
	offers   [][]offer // by operator, then engine
	// were has the engine that each operator had, or -1. For a held one, it is the engine that hands it over.
	were []int
	// order is that in which the search places the operators.
	order []visit
}

func newPlacer(v *plan.View, options Options) *placer {
	p := &placer{Options: options, view: v, order: searchOrder(v.Operators(), options.Progress)}
	for _, engine := range p.Engines {
		planner, _ := engine.Engine.(platform.Planner)
		p.costs = append(p.costs, engine.Costs())
		p.planners = append(p.planners, planner)
	}
	for _, o := range v.Operators() {
		was := v.Platform(o)
		if holders := p.Held[o]; holders != nil {
			was = holders[0]
		}
		p.were = append(p.were, p.number(was))
	}
	return p
}

func (p *placer) number(name string) int {
	return slices.IndexFunc(p.Engines, func(engine platform.Named) bool { return engine.Name == name })
}

// place returns the cheapest placement of each operator. One that is held keeps its own.
func (p *placer) place(ctx context.Context) ([]plan.Placement, Choice, error) {
	if err := p.gatherOffers(); err != nil {
		return nil, Choice{}, err
	}
	var tried trellis
	anywhere := func(*plan.Operator, int) bool { return true }
	best, stuck := p.search(anywhere, &tried)
	if best == nil {
		const text = "%v must run where %v does, and no platform takes both"
		return nil, Choice{}, fmt.Errorf(text, stuck, stuck.Inputs[0])
	}
	var surveying time.Duration
	if promising := p.worthSurveying(best.cost); promising != nil {
		surveying = p.survey(ctx, promising, best.cost)
		tried = nil
		best, _ = p.search(anywhere, &tried)
	}
	staying := p.staying()
	if best.cost > worthMoving*staying.total() {
		best = staying
	}
	choice := Choice{Cost: best.cost, Staying: staying.total(), Clusters: p.clusters(), Surveying: surveying}
	return p.placements(best, tried), choice, nil
}

// placements follows the decisions of a search back from the last.
func (p *placer) placements(best *partial, tried trellis) []plan.Placement {
	placements := p.view.Placements()
	forced := tried.forcedCosts(len(p.Engines))
	chosen := best.chosen
	for position, v := range slices.Backward(p.order) {
		if p.Held[v.Operator] == nil {
			placements[v.Index] = p.explain(p.offers[v.Index], chosen.engine, forced[position])
		}
		chosen = chosen.previous
	}
	return placements
}

// explain says why an operator is on one engine. forced has the cost of the job if it were on each.
func (p *placer) explain(offers []offer, chosen int, forced []float64) plan.Placement {
	placement := plan.Placement{Platform: p.Engines[chosen].Name, Reasons: offers[chosen].notes}
	for engine, offer := range offers {
		name := p.Engines[engine].Name
		if offer.declined {
			placement.Reasons = append(placement.Reasons, fmt.Sprintf("cannot run on %s: %s", name, offer.refusal))
		}
		if engine == chosen {
			continue
		}
		other := plan.Alternative{Platform: name, Refusal: offer.refusal}
		if !math.IsInf(forced[engine], 1) {
			other.Cost = p.Spent + forced[engine]
		} else if other.Refusal == "" {
			other.Refusal = "it stays with an operator that does not run there"
		}
		placement.Elsewhere = append(placement.Elsewhere, other)
	}
	return placement
}

// alternatives prices the job on each single engine, if there is a choice.
func (p *placer) alternatives() (all []plan.Alternative) {
	if len(p.Engines) < 2 {
		return nil
	}
	for engine := range p.Engines {
		all = append(all, p.alone(engine))
	}
	return all
}

// alone prices the job with all that can still move on one engine.
func (p *placer) alone(only int) plan.Alternative {
	cannotMove := func(o *plan.Operator) bool {
		for o.Profile.Follows && p.Held[o] == nil {
			o = o.Inputs[0]
		}
		return p.Held[o] != nil
	}
	allowed := func(o *plan.Operator, engine int) bool { return engine == only || cannotMove(o) }
	alternative := plan.Alternative{Platform: p.Engines[only].Name}
	best, stuck := p.search(allowed, new(trellis))
	if best == nil {
		alternative.Refusal = fmt.Sprintf("%v cannot run there", stuck)
	} else {
		alternative.Cost = p.Spent + best.cost
	}
	return alternative
}

// takes is true of any engine until the offers are gathered.
func (p *placer) takes(o *plan.Operator, engine int) bool {
	if p.Held[o] != nil {
		return engine == p.were[o.Index]
	}
	return p.offers == nil || p.offers[o.Index][engine].refusal == ""
}

// ownCost prices all the runs of an operator, with what it moves to or from the driver.
func (p *placer) ownCost(o *plan.Operator, engine int) float64 {
	model := p.costs[engine]
	if was := p.were[o.Index]; o == p.State && engine != was {
		return p.costs[was].Move(p.view, o) + model.Move(p.view, o)
	}
	if p.Held[o] != nil {
		return 0
	}
	cost := model.Operator(p.view, o)
	switch op := o.Op.(type) {
	case plan.Loop:
		turn := model.PerStage.Seconds()
		if op.HasProbe() {
			turn += model.Move(p.view, o.Inputs[plan.LoopProbeInput])
		}
		cost += p.view.Turns(o) * turn
	case plan.LoopState, plan.Cache, plan.Cached:
	default:
		if o.Profile.InDriver {
			cost += p.receive(o, engine, engine)
		}
		if planner := p.planners[engine]; planner != nil {
			cost = planner.Price(p.view, o, cost)
		}
	}
	return cost * p.view.Runs(o)
}
