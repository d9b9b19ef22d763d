package streaming

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// Groups is what rel.Builder.Aggregate returns.
type Groups struct {
	Node          rel.Node
	Keys, Results []*expr.Expr
}

func (g Groups) table() rel.Table {
	return rel.Table{Node: g.Node, Columns: slices.Concat(g.Keys, g.Results)}
}

func groupsOf(t rel.Table, keys int) Groups {
	return Groups{t.Node, t.Columns[:keys:keys], t.Columns[keys:]}
}

func aggregate(b *rel.Builder, n rel.Node, keys []*expr.Expr, calls []rel.Call) (g Groups) {
	g.Node, g.Keys, g.Results = b.Aggregate(n, keys, calls)
	return g
}

// Group is GROUP BY. For followed rows it aggregates those of all batches:
//
//   - A job that appends gives each group once, when its window closes. So one of the keys must be a window's edge.
//   - A job that upserts gives the groups that the batch has changed. Those of a closed window are forgotten.
func Group(b *rel.Builder, n rel.Node, keys []*expr.Expr, calls []rel.Call) (Groups, error) {
	p := Of(b)
	f, err := p.flowOf(n)
	if err != nil || f.isFixed() {
		return aggregate(b, n, keys, calls), err
	}
	if edge := f.spelledEdge(keys); edge != nil {
		g, err := Group(b, n, append(slices.Clip(keys), edge), calls)
		return Groups{g.Node, g.Keys[:min(len(g.Keys), len(keys))], g.Results}, err
	}
	if f.isWholeBy(keys) {
		g := aggregate(b, n, keys, calls)
		return groupsOf(p.seal(g.table(), f.renamed(keys, g.Keys)), len(keys)), nil
	}
	window := slices.IndexFunc(keys, f.isEdge)
	switch {
	case f.kind == updated:
		return Groups{}, refuse(ofUpdates, "an aggregate of groups")
	case rel.IsDependent(n):
		return Groups{}, refuse("an aggregate of followed rows depends on an outer query" + readWhole)
	case window < 0 && !p.Upserts:
		return Groups{}, refuse("later rows would change a group that has been appended; " +
			"group by window_start or window_end of tumble, hop or session, or write with the mode upsert")
	}

	s := summaryOf(b, keys, calls)
	k, err := p.keepKeys(s.describe(), s.of(n), f, keys, !p.Upserts)
	if err != nil {
		return Groups{}, err
	}
	k.add(k.own(), s.compact)
	if !p.Upserts {
		g := s.finish(k.expiring())
		closed := flow{kind: added, inputs: f.inputs}
		for i, key := range keys {
			if f.edgeOf(key) != nil {
				closed.wholeBy = append(closed.wholeBy, g.Keys[i:i+1])
			}
		}
		return groupsOf(p.seal(g.table(), closed), len(keys)), nil
	}
	old := k.stored(k.Segments)
	old.Node = k.matching(old, len(keys))
	g := s.finish(p.Union(k.own(), old))
	return groupsOf(p.seal(g.table(), f.updatedBy(keys, g)), len(keys)), nil
}

// updatedBy returns the flow of some groups of its rows. Both edges of a window tell the same, so they share a bit.
func (f flow) updatedBy(keys []*expr.Expr, g Groups) flow {
	const ofWindow, lastBit origin = ofAggregate << 1, 1 << 63
	groups := flow{kind: updated, inputs: f.inputs, origins: map[expr.ID]origin{}}
	for _, result := range g.Results {
		groups.origins[result.ID] = ofAggregate
	}
	for i, key := range keys {
		bit := cmp.Or(ofWindow<<(i+1), lastBit)
		if f.edgeOf(key) != nil {
			bit = ofWindow
		}
		if !key.IsConstant() {
			groups.origins[g.Keys[i].ID] = bit
			groups.keys = append(groups.keys, groupKey{key.String(), bit})
		}
	}
	return groups
}

// edgeOf returns the edge of a window that a key is, or is the text of. Otherwise it returns nil.
func (f flow) edgeOf(key *expr.Expr) *expr.Expr {
	if key.Op == expr.OpCast && key.Type.Kind == table.Text {
		key = key.Args[0]
	}
	if !f.isEdge(key) {
		return nil
	}
	return key
}

// spelledEdge returns an edge that some keys have only as text. It makes the same groups, and lets them expire.
func (f flow) spelledEdge(keys []*expr.Expr) *expr.Expr {
	position := slices.IndexFunc(keys, func(key *expr.Expr) bool { return f.edgeOf(key) != nil })
	if position < 0 || slices.ContainsFunc(keys, f.isEdge) {
		return nil
	}
	return f.edgeOf(keys[position])
}

func (f flow) isEdge(key *expr.Expr) bool { return key.IsColumn() && f.edges[key.ID].clock != nil }

// keepKeys is keep for rows that start with some keys. If one of those is an edge, a row expires with its window.
func (p *Planner) keepKeys(of string, rows rel.Table, f flow, keys []*expr.Expr, emits bool) (*kept, error) {
	window := slices.IndexFunc(keys, f.isEdge)
	if window < 0 {
		return p.keep(of, nil, emits, rows)
	}
	e := f.edges[keys[window].ID]
	values := append(slices.Clip(rows.Columns), plus(rows.Columns[window], e.beforeEnd))
	rows = p.Compute(rows.Node, values, append(rows.Schema().Names(), " expiry"))
	return p.keep(of+" in "+e.clock.of, e.clock, emits, rows)
}

// Distinct is SELECT DISTINCT. A followed row is given by the first batch that has it.
func Distinct(b *rel.Builder, t rel.Table) (rel.Table, error) {
	p := Of(b)
	f, err := p.flowOf(t.Node)
	distinct := b.Distinct(t)
	if err != nil || f.kind != added || f.isWholeBy(t.Columns) || rel.IsDependent(t.Node) {
		return distinct, err
	}
	width := len(t.Columns)
	// The state goes by the rows' own names if it can, so that it may gain a column as they do.
	names, of := t.Schema().Names(), "distinct rows"
	if format.CheckNames(t.Schema()) != nil {
		names, of = numbered("key", width), "distinct "+namesIn(t.Columns...)
	}
	fresh := b.Compute(distinct.Node, distinct.Columns, names)
	k, err := p.keepKeys(of, fresh, f, t.Columns, false)
	if err != nil {
		return t, err
	}
	own, old := k.own(), k.stored(k.Segments)
	isSeen := rel.Same(own.Columns[:width], old.Columns[:width])
	own.Node = p.Join(columnar.Anti, own.Node, k.matching(old, width), isSeen...)
	unseen := rel.Keep(own)
	p.shared[unseen] = f.renamed(t.Columns, own.Columns[:width])
	k.add(p.Use(unseen), nil)
	given := p.Use(unseen)
	given = b.Compute(given.Node, given.Columns[:width], t.Schema().Names())
	given.OfStructs = t.OfStructs
	return given, nil
}

// A summary is what the state has of an aggregate's rows: their keys, and then some values. If the calls can be done in
// two phases, those are the partial results of each batch. Otherwise, as for a median, they are the rows' own.
type summary struct {
	*rel.Builder
	keys  []*expr.Expr
	calls []rel.Call
	// partial is set if there are two phases, and used otherwise.
	partial []rel.Call
	used    []*expr.Expr
	merges  bool
}

func summaryOf(b *rel.Builder, keys []*expr.Expr, calls []rel.Call) summary {
	s := summary{Builder: b, keys: keys, calls: calls}
	s.partial, s.merges = rel.PartialCalls(calls)
	if !s.merges {
		var args []*expr.Expr
		for _, c := range calls {
			args = append(args, c.Args...)
		}
		s.used = expr.Columns(args...)
	}
	return s
}

// describe is stored, and must stay the same for the same query.
func (s summary) describe() string {
	var calls []string
	for _, c := range s.calls {
		args := namesIn(c.Args...)
		if c.Distinct {
			args = "distinct " + args
		}
		calls = append(calls, fmt.Sprintf("%s(%s)", c.Function, args))
	}
	return strings.TrimSpace(fmt.Sprintf("%s by (%s)", strings.Join(calls, ", "), namesIn(s.keys...)))
}

// namesIn lists the columns of some expressions. If those compute anything, a checksum of that follows.
func namesIn(exprs ...*expr.Expr) string {
	names := strings.Join(rel.SchemaOf(expr.Columns(exprs...)).Names(), ", ")
	var parts []string
	computes := false
	for _, e := range exprs {
		e.Any(func(part *expr.Expr) bool {
			// Casts come and go as the types of a source widen.
			if part.Op != expr.OpCast && part.Op != expr.OpConvert {
				parts = append(parts, spellingOf(part))
				computes = computes || !part.IsColumn()
			}
			return false
		})
	}
	if !computes {
		return names
	}
	return fmt.Sprintf("%s #%08x", names, crc32.ChecksumIEEE([]byte(strings.Join(parts, "\x00"))))
}

// spellingOf is that of an expression without its operands. A number has one, whatever its type.
func spellingOf(part *expr.Expr) string {
	switch {
	case part.IsColumn():
		return part.Name
	case !part.IsConstant():
		return part.Op
	}
	text := fmt.Sprint(part.Value)
	if number, err := strconv.ParseFloat(text, 64); err == nil && part.Type.Kind.IsNumber() {
		return fmt.Sprint(number)
	}
	return text
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i+1))
	}
	return names
}

// of returns the summary of one batch's rows.
func (s summary) of(n rel.Node) rel.Table {
	g := Groups{n, s.keys, s.used}
	if s.merges {
		g = aggregate(s.Builder, n, s.keys, s.partial)
	}
	names := slices.Concat(numbered("key", len(g.Keys)), numbered("value", len(g.Results)))
	return s.Compute(g.Node, g.table().Columns, names)
}

// compact merges the partial results of each group. Any expiry stays, since it follows from a key.
func (s summary) compact(t rel.Table) rel.Table {
	if !s.merges {
		return t
	}
	keys, values, expiry := s.split(t)
	g := aggregate(s.Builder, t.Node, slices.Concat(keys, expiry), rel.MergingCalls(s.calls, values))
	return rel.Table{Node: g.Node, Columns: slices.Concat(g.Keys[:len(keys)], g.Results, g.Keys[len(keys):])}
}

func (s summary) split(t rel.Table) (keys, values, expiry []*expr.Expr) {
	end := len(s.keys) + len(s.partial) + len(s.used)
	return t.Columns[:len(s.keys)], t.Columns[len(s.keys):end], t.Columns[end:]
}

// finish computes the aggregates from the summaries of all the rows of some groups.
func (s summary) finish(t rel.Table) Groups {
	keys, values, _ := s.split(t)
	if !s.merges {
		return aggregate(s.Builder, t.Node, keys, rel.SubstituteIn(s.calls, rel.Pair(s.used, values)))
	}
	g := aggregate(s.Builder, t.Node, keys, rel.MergingCalls(s.calls, values))
	final := s.Compute(g.Node, rel.FinalValues(s.calls, g.Results), numbered("value", len(s.calls)))
	return Groups{final.Node, g.Keys, final.Columns}
}
