package sql

import (
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/relational/rel"
)

// bindKeys gives a grouping its keys, each once, and returns their positions for each set. It also returns the position
// of each item of the select list that is a constant and a key.
func (s *scope) bindKeys(g *grouping, sel *selection, outputs []output) (sets [][]int, constants map[*term]int) {
	if sel.groupsByAll {
		s.keysOfAll(g, outputs)
		return nil, nil
	}
	positions, constants := map[*term]int{}, map[*term]int{}
	for _, terms := range sel.groups {
		var set []int
		for _, t := range terms {
			if _, isBound := positions[t]; !isBound {
				o := s.keyOutput(t, outputs)
				key := s.bindOutput(o)
				positions[t] = g.addKey(key)
				if key.IsConstant() {
					constants[o.term] = positions[t]
				}
			}
			set = append(set, positions[t])
		}
		slices.Sort(set)
		sets = append(sets, slices.Compact(set))
	}
	return sets, constants
}

// keyOutput returns what a term of GROUP BY stands for. Unlike in ORDER BY, a column of FROM comes before one of the
// select list.
func (s *scope) keyOutput(t *term, outputs []output) output {
	found := refersTo(t, outputs)
	if len(found) > 0 && (t.kind != nameTerm || find(t.place, t.text, s.visible("")) == nil) {
		return outputs[found[0]]
	}
	return output{term: t}
}

func (g *grouping) addKey(key *expr.Expr) (position int) {
	if found := g.keyIndex.Find(key); found != nil {
		return found[0]
	}
	g.keyIndex.Add(key)
	g.keys = append(g.keys, key)
	return len(g.keys) - 1
}

// keysOfAll is for GROUP BY ALL. As in DuckDB, it takes each output that uses a column, and no aggregate or window.
func (s *scope) keysOfAll(g *grouping, outputs []output) {
	for _, o := range outputs {
		search := s.newSearch()
		search.visit(o.term)
		if search.found != nil || search.metWindow {
			continue
		}
		if key := s.bindOutput(o); !key.IsConstant() {
			g.addKey(key)
		}
	}
}

func (s *scope) groupBySets(g *grouping, sets [][]int, constants map[*term]int, calls []rel.Call) []*expr.Expr {
	groups := s.GroupingSets(s.node, g.keys, sets, calls)
	s.node, g.keyColumns, g.lacking = groups.Node, groups.Keys, groups.Lacking
	g.constantKeys = map[*term]*expr.Expr{}
	for t, position := range constants {
		g.constantKeys[t] = groups.Keys[position]
	}
	return groups.Results
}

// lackingKeys binds grouping(a, b), which has a bit for each key, the last one lowest. It is 1 if the row's set lacks it.
func (s *scope) lackingKeys(t *term) *expr.Expr {
	const mostKeys = 31
	g := s.grouping
	if g == nil || len(t.args) == 0 || len(t.args) > mostKeys || t.distinct || t.filter != nil || t.order != nil {
		t.fail("grouping takes from 1 to %d keys of its query's GROUP BY, and stands where an aggregate could", mostKeys)
	}
	bits := expr.Constant(int64(0))
	for i, arg := range t.args {
		found := g.keyIndex.Find(s.bind(arg))
		if found == nil {
			arg.fail("this is not a key of GROUP BY")
		}
		if g.lacking == nil {
			continue
		}
		bit := g.lacking[found[0]]
		if i > 0 {
			doubled := expr.Must(expr.Call("*", bits, expr.Constant(int64(2))))
			bit = expr.Must(expr.Call("+", doubled, bit))
		}
		bits = bit
	}
	return bits
}
