package sql

import "slices"

// Each element of GROUP BY stands for some sets of keys, and the clause for each way to take one set of each:
//
//	a                          (a)
//	ROLLUP (a, b)              (a, b), (a), ()
//	CUBE (a, b)                (a, b), (a), (b), ()
//	GROUPING SETS (x, y)       those of x, and those of y
func (p *parser) groupBy(s *selection) {
	// As in PostgreSQL, ALL before a key means nothing.
	if p.accept("all") && !p.atName() && !p.at("(") && p.peek().kind != numberToken {
		s.groupsByAll = true
		return
	}
	s.groups = [][]*term{nil}
	for _, element := range p.list(p.groupElement) {
		s.groups = p.product(s.groups, element)
	}
}

func (p *parser) groupElement() (sets [][]*term) {
	switch {
	case p.accept("(", ")"):
		return [][]*term{nil}
	case p.accept("grouping", "sets"):
		sets = slices.Concat(p.enclosedList(p.groupElement)...)
	case p.at("rollup") && p.ahead(1).key == "(":
		p.take()
		units := p.enclosedList(p.groupKeys)
		p.checkSets(len(units) + 1)
		for kept := len(units); kept >= 0; kept-- {
			sets = append(sets, slices.Concat(units[:kept]...))
		}
	case p.at("cube") && p.ahead(1).key == "(":
		p.take()
		sets = [][]*term{nil}
		for _, unit := range p.enclosedList(p.groupKeys) {
			sets = p.product(sets, [][]*term{unit, nil})
		}
	default:
		return [][]*term{p.groupKeys()}
	}
	p.checkSets(len(sets))
	return sets
}

// groupKeys reads a key, or several in parentheses.
func (p *parser) groupKeys() []*term { return rowFields(p.term()) }

func (p *parser) product(first, second [][]*term) (sets [][]*term) {
	p.checkSets(len(first) * len(second))
	for _, a := range first {
		for _, b := range second {
			sets = append(sets, slices.Concat(a, b))
		}
	}
	return sets
}

func (p *parser) checkSets(count int) {
	if count > maxGroupingSets {
		p.ahead(-1).fail("this makes more than %d grouping sets, which is the limit", maxGroupingSets)
	}
}
