package sql

import (
	"github.com/dalang/dalang/internal/exec/columnar"
)

func (p *parser) namedWindow() namedWindow {
	name := p.name()
	p.expect("as")
	return namedWindow{name, p.enclosed(p.window)}
}

func (p *parser) over() *window {
	if p.at("(") {
		return p.enclosed(p.window)
	}
	name := p.name()
	return &window{place: name.place, base: name, isReference: true}
}

var frameUnits = []string{"rows", "range", "groups"}

func (p *parser) window() *window {
	w := &window{place: p.peek().place}
	if p.atName() && !p.at("partition") && !p.at(frameUnits...) {
		w.base = p.take()
	}
	if p.accept("partition", "by") {
		w.partition = p.list(p.term)
	}
	if p.accept("order", "by") {
		w.order = p.list(p.ordering)
	}
	if p.at(frameUnits...) {
		w.frame = p.frame()
	}
	return w
}

func (p *parser) frame() *frame {
	unit := p.take()
	f := &frame{place: unit.place, unit: unit.key}
	hasEnd := p.accept("between")
	f.start = p.frameBound()
	if hasEnd {
		p.expect("and")
		f.end = p.frameBound()
	}
	startsAtEnd := f.start == frameBound{side: 1}
	endsAtStart := f.end == frameBound{side: -1}
	if startsAtEnd || endsAtStart || f.start.side > f.end.side {
		f.fail("this frame ends before it starts")
	}
	if p.accept("exclude") {
		f.exclusion = p.exclusion()
	}
	return f
}

func (p *parser) frameBound() (bound frameBound) {
	if p.accept("current", "row") {
		return bound
	}
	if !p.accept("unbounded") {
		bound.offset = p.binary(0)
	}
	switch p.acceptAny("preceding", "following") {
	case "preceding":
		bound.side = -1
	case "following":
		bound.side = 1
	default:
		p.unexpected("PRECEDING or FOLLOWING")
	}
	return bound
}

func (p *parser) exclusion() columnar.Exclusion {
	switch {
	case p.accept("current", "row"):
		return columnar.ExcludeRow
	case p.accept("group"):
		return columnar.ExcludeGroup
	case p.accept("ties"):
		return columnar.ExcludeTies
	case !p.accept("no", "others"):
		p.unexpected("CURRENT ROW, GROUP, TIES or NO OTHERS")
	}
	return columnar.ExcludeNothing
}
