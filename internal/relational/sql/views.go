package sql

import (
	"maps"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/rel"
)

// Views are those that CREATE VIEW has made, by name. Each is its text from that name on, as in "v(a) AS SELECT 1", and
// is bound anew wherever it is used. A Views is never changed.
type Views map[string]string

func (v Views) names() []string { return slices.Sorted(maps.Keys(v)) }

// find returns the name as it was defined, or "".
func (v Views) find(name string) string {
	names := v.names()
	if found := table.Match(name, names); found != nil {
		return names[found[0]]
	}
	return ""
}

func (v Views) without(name string) Views {
	rest := Views{}
	maps.Copy(rest, v)
	delete(rest, v.find(name))
	return rest
}

// InOrderOfUse sorts the names topologically, so that each view comes after those that it reads.
func (v Views) InOrderOfUse() (ordered []string) {
	isSeen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if name == "" || isSeen[name] {
			return
		}
		isSeen[name] = true
		p := newParser(v[name])
		p.view()
		for _, used := range p.tableNames {
			visit(v.find(used))
		}
		ordered = append(ordered, name)
	}
	for _, name := range v.names() {
		visit(name)
	}
	return ordered
}

func (p *parser) view() namedQuery {
	if p.ahead(1).key == "." {
		p.peek().fail("a view belongs to the session and to no database, so its name has no dot")
	}
	view := namedQuery{alias: p.alias()}
	p.expect("as")
	view.query = p.query()
	return view
}

// acceptView takes some words and VIEW. Every view is temporary, so it changes nothing to say that.
func (p *parser) acceptView(before ...string) bool {
	then := func(words ...string) bool { return p.accept(slices.Concat(before, words)...) }
	return then("view") || then("temp", "view") || then("temporary", "view")
}

func (p *parser) viewCreation(replaces bool) parsedStatement {
	first := p.next
	view := p.view()
	for _, t := range p.tokens[first:p.next] {
		if t.kind == parameterToken {
			t.fail("a view outlasts its script, and so cannot use %s", t.text)
		}
	}
	text := view.source[view.offset:p.ahead(-1).end]
	define := func(before Views) (after Views, err error) {
		defer catch(&err)
		if !replaces && before.find(view.name) != "" {
			view.fail("the view %q exists; write CREATE OR REPLACE VIEW", view.name)
		}
		after = before.without(view.name)
		after[view.name] = text
		return after, nil
	}
	bind := func(b *binder) rel.Table { return b.boundView(view) }
	return parsedStatement{Statement: Statement{Kind: Definition, Define: define}, reading: bind}
}

func (p *parser) viewRemoval() parsedStatement {
	ifExists := p.accept("if", "exists")
	name := p.name()
	define := func(before Views) (_ Views, err error) {
		defer catch(&err)
		if !ifExists && before.find(name.text) == "" {
			name.fail("%w", table.NoSuch("view", name.text, before.names()))
		}
		return before.without(name.text), nil
	}
	return parsedStatement{Statement: Statement{Kind: Definition, Define: define}, reading: (*binder).anyRow}
}

// storedView binds one for a place that names it.
func (b *binder) storedView(name, text string, at place) (t rel.Table) {
	if slices.Contains(b.openViews, name) {
		at.fail("the view %q uses itself", name)
	}
	const deepest = 100
	if len(b.openViews) >= deepest {
		at.fail("views are within each other more than %d deep, which is the limit", deepest)
	}
	err := func() (err error) {
		defer catch(&err)
		p := b.parserOf(text)
		view := p.view()
		p.finish()
		t = b.boundView(view)
		return nil
	}()
	if err != nil {
		at.fail("in the view %q: %w", name, err)
	}
	return t
}

// boundView sees the inputs of the call, but no WITH query of the statement that uses it.
func (b *binder) boundView(view namedQuery) rel.Table {
	tables, open, parameters := b.tables, b.openViews, b.parameters
	defer func() { b.tables, b.openViews, b.parameters = tables, open, parameters }()
	b.tables = slices.Clone(tables[:len(b.inputs)])
	b.openViews = append(slices.Clip(open), view.name)
	b.parameters = nil
	return renamed(b.result(view.query), view.alias)
}
