package sqlstage

import (
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Relation is a query that has not run. It is the channel of an operator that is SQL.
type Relation struct {
	Query
	// Origin is the call that made it, or nil if it only reads a Keeper's table. The inputs of that call are its
	// lineage. With a Keeper they are all Relations.
	Origin *platform.Call
	// Meter is that of its last operator.
	Meter *step.Meter

	// tally lists the meters that are to have its rows counted.
	tally []*step.Meter
	// isShared says that many statements may read it, or one statement twice.
	isShared bool
	// name is set if they read it as a table, or as a subquery among its Needs.
	name string
	// rows counts those of a table that was stored.
	rows int64
}

// Last returns the operator that the query ends in. The relation has an Origin.
func (r Relation) Last() *plan.Operator { return r.Origin.Operator }

// Estimate returns that of the Last operator.
func (r Relation) Estimate() plan.Estimate { return r.Origin.View.Estimate(r.Last()) }

// Parts returns the relation of each operator in the statement, once each and inputs first.
func (r Relation) Parts() []Relation {
	var parts []Relation
	seen := map[*platform.Call]bool{}
	var visit func(part Relation)
	visit = func(part Relation) {
		if part.Origin == nil || seen[part.Origin] {
			return
		}
		seen[part.Origin] = true
		for _, in := range part.Origin.Inputs {
			if input, isRelation := in.Channel.(Relation); isRelation {
				visit(input)
			}
		}
		parts = append(parts, part)
	}
	visit(r)
	return parts
}

// use returns the query for one reader. A shared one gets a new alias, since a statement may read it twice.
// A shared scan is written anew, so that its indexes still serve.
func (e *Engine) use(r Relation) Query {
	q := r.Query
	if !r.isShared {
		return q
	}
	if r.name != "" {
		q.Relation = q.StoredIn(r.name)
		return q
	}
	var inputs []Query
	for _, op := range r.Ops {
		q, _ = e.translate(op, inputs) // it has been translated before
		inputs = []Query{q}
	}
	return q
}

// shareTime divides the time of a statement among its operators. It is measured as a whole, on the last one's meter,
// since no system tells it by dalang's operators. Each gets the part that it has of the estimated work.
func shareTime(r Relation) {
	const leastSeconds = 1e-9 // so that a statement on no rows has shares too
	model := platform.CostModel{Speed: 1, RowFactor: 1}
	work := map[*step.Meter]float64{}
	for _, part := range r.Parts() {
		work[part.Meter] = max(model.Operator(part.Origin.View, part.Last()), leastSeconds)
	}
	r.Meter.ShareTime(work)
}
