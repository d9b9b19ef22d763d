package optimizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/config"
)

// An offer is one engine's answer about one operator.
type offer struct {
	notes   []string
	refusal string // empty if the engine takes it
	// declined says that the refusal is worth a note: it is not the user's pin, and could have been otherwise.
	declined bool
}

// gatherOffers asks the engines about each operator that can still move.
func (p *placer) gatherOffers() error {
	p.offers = make([][]offer, len(p.view.Operators()))
	for _, o := range p.view.Operators() {
		if p.Held[o] != nil {
			continue
		}
		offers, err := p.offersFor(o)
		if err != nil {
			return err
		}
		p.offers[o.Index] = offers
	}
	return nil
}

// offersFor fails if no engine takes the operator.
func (p *placer) offersFor(o *plan.Operator) ([]offer, error) {
	offers := make([]offer, len(p.Engines))
	claimant := p.claimantOf(o)
	var failures []string
	taken, lastResort := false, -1
	for i, engine := range p.Engines {
		offers[i].refusal = p.exclusion(o, engine.Name, claimant)
		if offers[i].refusal != "" {
			continue
		}
		if err := p.Unavailable[engine.Name]; err != nil {
			offers[i].refusal = "it did not start"
			failures = append(failures, err.Error())
			continue
		}
		notes, err := engine.Offer(p.view, o)
		if err == nil && p.Checker != nil {
			err = p.Checker.Refusal(o, engine.Name)
		}
		if err == nil {
			offers[i].notes = notes
			taken = true
			continue
		}
		_, never := errors.AsType[platform.NeverTaken](err)
		offers[i] = offer{notes: notes, refusal: err.Error(), declined: !never}
		failures = append(failures, fmt.Sprintf("cannot run on %s: %v", engine.Name, err))
		if _, willing := errors.AsType[platform.LastResort](err); willing {
			lastResort = i
		}
	}
	switch {
	case taken:
		return offers, nil
	case lastResort >= 0:
		offers[lastResort] = offers[lastResort].afterAll()
		return offers, nil
	case len(failures) > 0:
		return nil, fmt.Errorf("%v %s", o, strings.Join(failures, "; and "))
	}
	return nil, p.unknownPin(o)
}

// afterAll turns a refusal into an acceptance, with its reason as a note.
func (o offer) afterAll() offer {
	if o.declined {
		return offer{notes: append(o.notes, o.refusal)}
	}
	return offer{notes: o.notes}
}

// claimantOf names the engine that an operator belongs to, or gives "". A pin wins over any claim.
func (p *placer) claimantOf(o *plan.Operator) string {
	if o.Hints.Platforms != nil {
		return ""
	}
	for _, engine := range p.Engines {
		claimer, mayClaim := engine.Engine.(platform.Claimer)
		if mayClaim && p.Unavailable[engine.Name] == nil && claimer.Claims(p.view, o) {
			return engine.Name
		}
	}
	return ""
}

// exclusion says why an engine is not even asked, or gives "".
func (p *placer) exclusion(o *plan.Operator, engine, claimant string) string {
	pins, bound := o.Hints.Platforms, p.Bound[o]
	switch {
	case claimant != "" && claimant != engine:
		return "it belongs on " + claimant
	case pins != nil && !slices.Contains(pins, engine):
		return "it is pinned to " + strings.Join(pins, " or ")
	case bound != nil && !slices.Contains(bound, engine):
		return "its first splits have been read"
	}
	return ""
}

func (p *placer) unknownPin(o *plan.Operator) error {
	var names []string
	for _, engine := range p.Engines {
		names = append(names, engine.Name)
	}
	pins := o.Hints.Platforms
	known := "it has " + strings.Join(names, ", ")
	if nearest := config.Nearest(pins[0], names); nearest != "" {
		known = fmt.Sprintf("the nearest is %q, of %s", nearest, strings.Join(names, ", "))
	}
	return fmt.Errorf("%v is pinned to %q, which this session does not use; %s", o, strings.Join(pins, ","), known)
}
