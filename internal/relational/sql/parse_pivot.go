package sql

import (
	"slices"
)

// PIVOT and UNPIVOT each have two spellings, which are DuckDB's:
//
//	FROM t PIVOT (sum(x) FOR k IN (1, 2) GROUP BY g)      PIVOT t ON k IN (1, 2) USING sum(x) GROUP BY g
//	FROM t UNPIVOT (x FOR k IN (a, b))                    UNPIVOT t ON a, b INTO NAME k VALUE x

// reshapings reads any of the first sort that follow a source.
func (p *parser) reshapings(s *source) *source {
	for depth := 0; p.at("pivot", "unpivot"); depth++ {
		word := p.take()
		if depth == maxNesting {
			word.fail("this is nested more than %d deep, which is the limit", maxNesting)
		}
		s = &source{place: word.place, left: s}
		if word.key == "pivot" {
			s.pivot = p.enclosed(p.pivot)
		} else {
			s.unpivot = p.unpivot()
		}
		p.sourceAlias(s)
	}
	return s
}

func (p *parser) pivot() *pivot {
	v := &pivot{aggregates: p.list(p.item)}
	p.expect("for")
	for v.axes == nil || p.atName() {
		v.axes = append(v.axes, p.pivotAxis())
	}
	p.pivotKeys(v)
	return v
}

func (p *parser) pivotAxis() pivotAxis {
	axis := pivotAxis{term: p.binary(0)}
	if !p.accept("in") || p.atEnclosedQuery() {
		axis.fail("PIVOT needs a list of the values, as in year IN (2025, 2026), since those make its columns")
	}
	axis.values = p.enclosedList(p.item)
	return axis
}

func (p *parser) pivotKeys(v *pivot) {
	if p.accept("group", "by") {
		v.keys = p.list(p.columnName)
	}
}

func (p *parser) unpivot() *unpivot {
	u := &unpivot{keepsNulls: p.accept("include", "nulls")}
	if !u.keepsNulls {
		p.accept("exclude", "nulls")
	}
	return p.enclosed(func() *unpivot {
		u.values = p.oneOrEnclosed(p.name)
		p.expect("for")
		u.label = p.name().text
		p.expect("in")
		u.entries = p.enclosedList(p.unpivotEntry)
		return u
	})
}

func (p *parser) unpivotEntry() unpivotEntry {
	entry := unpivotEntry{columns: p.oneOrEnclosed(p.columnName)}
	hasAs := p.accept("as")
	if p.peek().kind == stringToken || p.atName() {
		entry.label = p.take().text
	} else if hasAs {
		entry.label = p.label().text
	}
	return entry
}

// isReshapingStatement tells "(PIVOT t ON" from a column or a table that is called pivot.
func (p *parser) isReshapingStatement(ahead int) bool {
	next := p.ahead(ahead + 1)
	isName := next.kind == quotedToken || next.kind == wordToken && !slices.Contains(reserved, next.key)
	return isName || isURL(next) || next.key == "("
}

// reshapingStatement reads one of the second sort.
func (p *parser) reshapingStatement() *source {
	word := p.take()
	s := &source{place: word.place, left: p.joins(new(int))}
	p.expect("on")
	if word.key == "unpivot" {
		s.unpivot = p.unpivotStatement(word.place)
		return s
	}
	countRows := item{term: newTerm(word.place, callTerm, "count")}
	s.pivot = &pivot{axes: p.list(p.pivotAxis), aggregates: []item{countRows}}
	if p.accept("using") {
		s.pivot.aggregates = p.list(p.item)
	}
	p.pivotKeys(s.pivot)
	return s
}

func (p *parser) unpivotStatement(at place) *unpivot {
	u := &unpivot{label: "name", values: []token{{place: at, text: "value"}}, entries: p.list(p.unpivotEntry)}
	if p.accept("into", "name") {
		u.label = p.name().text
		if p.acceptAny("value", "values") == "" {
			p.unexpected("VALUE")
		}
		u.values = p.list(p.name)
	}
	return u
}
