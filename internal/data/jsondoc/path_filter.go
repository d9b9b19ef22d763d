package jsondoc

import (
	"slices"
	"strings"
)

// A truth is what the condition of a filter gives. In this order, AND is the least of two and OR the greatest.
type truth int

const (
	no truth = iota
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

type condition func(current, root string) truth

func (p *pathParser) filter() step {
	test := p.enclosed()
	return func(value, root string) []string {
		if test(value, root) == yes {
			return []string{value}
		}
		return nil
	}
}

func (p *pathParser) enclosed() condition {
	p.expect("(")
	test := p.disjunction()
	p.expect(")")
	return test
}

func (p *pathParser) disjunction() condition {
	first := p.conjunction()
	if !p.accept("||") {
		return first
	}
	rest := p.disjunction()
	return func(current, root string) truth { return max(first(current, root), rest(current, root)) }
}

func (p *pathParser) conjunction() condition {
	first := p.predicate()
	if !p.accept("&&") {
		return first
	}
	rest := p.conjunction()
	return func(current, root string) truth { return min(first(current, root), rest(current, root)) }
}

func (p *pathParser) predicate() condition {
	switch {
	case p.accept("!"):
		test := p.predicate()
		return func(current, root string) truth { return yes - test(current, root) }
	case p.peek() == "(":
		return p.enclosed()
	case p.accept("exists"):
		p.expect("(")
		values := p.operand()
		p.expect(")")
		return func(current, root string) truth { return truthOf(len(values(current, root)) > 0) }
	}
	left := p.operand()
	compare := p.comparison()
	right := p.operand()
	// A comparison holds if it does for any pair of values.
	return func(current, root string) (best truth) {
		for _, a := range unwrapAll(left(current, root)) {
			for _, b := range unwrapAll(right(current, root)) {
				best = max(best, compare(a, b))
			}
		}
		return best
	}
}

func unwrapAll(values []string) (all []Value) {
	for _, value := range values {
		all = append(all, Parse(value).asElements()...)
	}
	return all
}

// operand reads a path or a constant.
func (p *pathParser) operand() step {
	if p.peek() == "$" || p.peek() == "@" {
		return p.path().from
	}
	sign := ""
	if p.accept("-") {
		sign = "-"
	}
	constant := sign + p.peek()
	if !new(Checker).IsValid(constant) {
		p.fail()
	}
	p.take()
	return func(_, _ string) []string { return []string{constant} }
}

// orders has the results of strings.Compare that each operator allows.
var orders = map[string][]int{"==": {0}, "!=": {-1, 1}, "<>": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

// comparison is unknown for values of different kinds, but null is just unequal to any other.
func (p *pathParser) comparison() func(a, b Value) truth {
	if p.accept("starts") {
		p.expect("with")
		return func(a, b Value) truth {
			if a.Kind != String || b.Kind != String {
				return unknown
			}
			return truthOf(strings.HasPrefix(a.Text, b.Text))
		}
	}
	allowed := orders[p.peek()]
	if allowed == nil {
		p.fail()
	}
	p.take()
	return func(a, b Value) truth {
		switch {
		case a.Kind != b.Kind && min(a.Kind, b.Kind) == Null:
			return truthOf(slices.Equal(allowed, orders["!="]))
		case a.Kind != b.Kind || a.Kind >= Array:
			return unknown
		}
		return truthOf(slices.Contains(allowed, strings.Compare(a.SortKey(), b.SortKey())))
	}
}
