package columnar

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A range join has inequalities between its sides, such as "at BETWEEN start AND stop". Testing them on all the pairs
// of a key, or of the whole inputs, is quadratic. So where keys have many rows, those are sorted by the build side's
// operand of one inequality. A binary search then finds the run of rows for which it holds, and for which any other
// inequality on the same operand does. For a second operand there is a segment tree over the sorted rows, in which each
// node has the greatest value below it. That leads from one row that passes to the next, and over all between.
//
// So each row of the probe side costs a logarithm, and one more for each of its matches. The residual is still tested.

// An inequality says that an operand of the build side is above or below one of the probe side.
// Each has the positions of its own input.
type inequality struct {
	built, probed     *expr.Expr
	isAbove, isStrict bool
}

// inequalities lists those of the residual whose operands do not fail for ordinary values. They will meet rows that an
// earlier term was to keep from them. So where one overflows, the index is not used, and the residual alone decides.
func (h hashJoin) inequalities() (found []inequality) {
	for _, term := range expr.Conjuncts(h.Residual) {
		isOrder := slices.Contains([]string{"<", "<=", ">", ">="}, term.Op)
		if !isOrder || term.CanFail() || term.IsVolatile() {
			continue
		}
		for first := range 2 {
			built, isBuilt := h.ofSide(term.Args[first], h.built)
			probed, isProbed := h.ofSide(term.Args[1-first], h.probed())
			if isBuilt && isProbed {
				isAbove := (term.Op[0] == '>') == (first == 0)
				found = append(found, inequality{built, probed, isAbove, len(term.Op) == 1})
			}
		}
	}
	return found
}

// ofSide returns a part of the residual with the positions of one input, if it uses that input alone.
func (j Join) ofSide(e *expr.Expr, side int) (_ *expr.Expr, isOfSide bool) {
	offset := side * len(j.Inputs[leftSide])
	moved := map[expr.ID]*expr.Expr{}
	for _, column := range expr.Columns(e) {
		position := int(column.ID) - offset
		if position < 0 || position >= len(j.Inputs[side]) {
			return nil, false
		}
		moved[column.ID] = expr.Column(expr.ID(position), column.Name, column.Type)
	}
	return e.Substitute(moved), len(moved) > 0
}

// A rangeIndex belongs to a joinTable, whose order it has sorted within each key.
type rangeIndex struct {
	// sorted are the inequalities on the operand by which the rows are sorted, and other is on another, if there is one.
	sorted []inequality
	other  *inequality
	// rankers has one for each of the two operands, and ranks has the first's for each place of the order.
	rankers [2]ranker
	ranks   []int64
	// tree has the root at 1, and the places of the order in its second half. If the other operand must be below,
	// it has the complements of the ranks, so that greater is always better.
	tree []int64
}

// A ranker turns the values of an operand into integers in the same order. Those that are no words get twice their
// position among the build side's, and one more if they are among them.
type ranker struct{ sortedKeys []string }

func (r ranker) ranksOf(a *table.Arena, v table.Vector, encoder *table.Keys) []int64 {
	if ranksByWords(v) {
		words, _, _ := keyWords(a, v)
		return words
	}
	ranks := a.Make[int64](v.Len())
	for i, key := range encoder.Of([]table.Vector{v.Plain(a)}, v.Len()) {
		position, isAmong := slices.BinarySearch(r.sortedKeys, key)
		ranks[i] = 2*int64(position) + table.IntOf(isAmong)
	}
	return ranks
}

func ranksByWords(v table.Vector) bool {
	switch v.Values.(type) {
	case table.Slice[int64], table.Slice[float64]:
		return true
	}
	return false
}

// newRangeIndex chooses the operands. It sorts by one that is bounded on both sides, if there is such a one.
func newRangeIndex(all []inequality) *rangeIndex {
	first := all[0].built
	for _, one := range all {
		isOpposite := func(other inequality) bool { return other.built.Equal(one.built) && other.isAbove != one.isAbove }
		if slices.ContainsFunc(all, isOpposite) {
			first = one.built
		}
	}
	x := new(rangeIndex)
	for _, one := range all {
		if one.built.Equal(first) {
			x.sorted = append(x.sorted, one)
		} else if x.other == nil {
			x.other = &one
		}
	}
	return x
}

// indexRanges gives the table a rangeIndex.
func (f *tableFiller) indexRanges() {
	t, x := &f.table, newRangeIndex(f.ranged)
	ranks, err := f.rankRows(x.sorted[0].built, &x.rankers[0])
	var otherRanks []int64
	if err == nil && x.other != nil {
		otherRanks, err = f.rankRows(x.other.built, &x.rankers[1])
	}
	if err != nil {
		return
	}
	count := len(t.starts) - 1
	t.starts = table.SortByNumber(nil, f.ids, count, t.order)
	t.order = t.order[:t.starts[count]]
	for id := range count {
		ofKey := t.order[t.starts[id]:t.starts[id+1]]
		slices.SortFunc(ofKey, func(a, b int32) int { return cmp.Compare(ranks[a], ranks[b]) })
	}
	x.ranks = table.Gather(nil, ranks, t.order)
	if x.other != nil {
		x.plantTree(table.Gather(nil, otherRanks, t.order))
	}
	t.ranges = x
}

// rankRows returns the rank of an operand in each row. One in which it is NULL can match nothing, and loses its id.
func (f *tableFiller) rankRows(operand *expr.Expr, r *ranker) (ranks []int64, _ error) {
	w := f.indexing
	evaluate := w.compileForCopying([]*expr.Expr{operand})
	var values table.Buffer
	everyRow := func(emit step.Emit) error {
		return f.table.rows.EachSlice(new(table.Arena), table.MostBatchRows, func(_ int, b *table.Batch) error {
			return emit(b)
		})
	}
	err := w.batches(everyRow, func(b *table.Batch) error {
		vectors, err := evaluate(b)
		if err == nil {
			values.Append(w.arena, b.Rows, vectors)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all := values.Slice(nil, 0, values.Rows).Columns[0].Flat(nil)
	for row, null := range all.Nulls {
		if null {
			f.ids[row] = -1
		}
	}
	if !ranksByWords(all) {
		r.sortedKeys = new(table.Keys).Of([]table.Vector{all}, values.Rows)
		slices.Sort(r.sortedKeys)
	}
	return r.ranksOf(nil, all, new(table.Keys)), nil
}

func (x *rangeIndex) plantTree(ranks []int64) {
	leaves := 1 << bits.Len(uint(len(ranks)))
	x.tree = slices.Repeat([]int64{math.MinInt64}, 2*leaves)
	for place, rank := range ranks {
		x.tree[leaves+place] = x.other.facing(rank)
	}
	for node := leaves - 1; node > 0; node-- {
		x.tree[node] = max(x.tree[2*node], x.tree[2*node+1])
	}
}

// facing returns a rank so that the inequality asks for a greater one.
func (q inequality) facing(rank int64) int64 {
	if q.isAbove {
		return rank
	}
	return ^rank
}

// next returns the first place from one on that has at least a bound in the tree, or else the end. It goes right and
// up until a subtree has such a place, and then down to the first of them.
func (x *rangeIndex) next(from, end int32, bound int64) int32 {
	leaves := len(x.tree) / 2
	node := leaves + int(from)
	for x.tree[node] < bound {
		node++
		if node&(node-1) == 0 {
			return end
		}
		node >>= bits.TrailingZeros(uint(node))
	}
	for node < leaves {
		node *= 2
		if x.tree[node] < bound {
			node++
		}
	}
	return min(int32(node-leaves), end)
}

// A rangeSearcher is one prober's means of using a rangeIndex.
type rangeSearcher struct {
	workspace
	// evaluate gives the probe side's operand of each sorted inequality, and then of the other.
	evaluate evaluator
	encoder  table.Keys
}

func newRangeSearcher(w workspace, x *rangeIndex) *rangeSearcher {
	var operands []*expr.Expr
	for _, q := range x.sorted {
		operands = append(operands, q.probed)
	}
	if x.other != nil {
		operands = append(operands, x.other.probed)
	}
	return &rangeSearcher{workspace: w, evaluate: w.compileForCopying(operands)}
}

// narrow shortens the runs of some rows of a batch, and sets their bounds.
func (s *rangeSearcher) narrow(x *rangeIndex, b *table.Batch, r *runs) {
	a := s.arena
	operands, err := s.evaluate(b.Select(a, r.rows))
	if err != nil {
		return
	}
	for i, v := range operands {
		operands[i] = v.Flat(a)
		for row, null := range operands[i].Nulls {
			if null {
				r.to[row] = r.from[row]
			}
		}
	}
	for i, q := range x.sorted {
		// The cut is before the rows that equal the operand, or after them.
		isAfterEqual := q.isAbove == q.isStrict
		for row, rank := range x.rankers[0].ranksOf(a, operands[i], &s.encoder) {
			run := x.ranks[r.from[row]:r.to[row]]
			cut := r.from[row] + int32(sort.Search(len(run), func(at int) bool {
				return run[at] > rank || run[at] == rank && !isAfterEqual
			}))
			if q.isAbove {
				r.from[row] = cut
			} else {
				r.to[row] = cut
			}
		}
	}
	if x.other == nil {
		return
	}
	r.bounds = a.Make[int64](len(r.rows))
	for row, rank := range x.rankers[1].ranksOf(a, operands[len(x.sorted)], &s.encoder) {
		r.bounds[row] = x.other.facing(rank)
		if x.other.isStrict && r.bounds[row] < math.MaxInt64 {
			r.bounds[row]++
		}
	}
}
