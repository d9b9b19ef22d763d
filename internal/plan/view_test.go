package plan

import "testing"

func TestADerivedViewLeavesTheEarlierOne(t *testing.T) {
	o := new(Operator)
	first := NewView(&Graph{Operators: []*Operator{o}}).
		WithForecasts([]Forecast{{Estimate: Exactly(1)}}).
		WithPlacements([]Placement{{Platform: "here"}})
	platformIn := func(v *View) string { return Derive(v, o, t, func() string { return v.Platform(o) }) }
	platformIn(first)

	moved := first.Placements()
	moved[0].Platform = "there"
	second := first.WithForecast(o, Forecast{Estimate: Exactly(2)}).WithPlacements(moved)
	if first.Estimate(o) != Exactly(1) || first.Platform(o) != "here" || platformIn(first) != "here" {
		t.Errorf("the first view has %v on %s", first.Estimate(o), first.Platform(o))
	}
	if second.Estimate(o) != Exactly(2) || platformIn(second) != "there" {
		t.Errorf("the second view has %v on %s", second.Estimate(o), platformIn(second))
	}
	if madeUp := new(Operator); second.Platform(madeUp) != "" || second.Forecast(madeUp) != (Forecast{}) {
		t.Error("an operator that is not in the graph is taken for the first that is")
	}
}
