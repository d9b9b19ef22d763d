package columnar

import (
	"math/bits"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A sieve is a runtime filter: a summary of one key of a join's build side, by which most rows of the probe side that
// will not match can be dropped early. It is put as near to the source as the key's column can be followed, below any
// filters, projections and other joins. There a file's other columns have not been decoded yet.
//
// Integers that lie close together are tested exactly, in a bitmap. Any other keys are tested in a Bloom filter,
// whose bits for one key all lie in one word. It lets about one in a hundred of the others through.
type sieve struct {
	// bounds are those of integers. They may rule out a page, a file or a table's range without its being read.
	bounds table.Bounds
	dense  *denseKeys
	bloom  []uint64
	// few has the keys themselves, if there are only a few.
	few *table.Vector
}

// sieveBytesPerRow is what making one takes.
const sieveBytesPerRow = 16

// newSieve summarizes a column, whose denseKeys may be known.
func newSieve(rows *table.Buffer, column int, dense *denseKeys) *sieve {
	const fewKeys, keysPerWord = 100, 4
	s := &sieve{bounds: rangeOf(rows, column), dense: dense}
	if 0 < rows.Rows && rows.Rows <= fewKeys {
		s.few = new(rows.Slice(nil, 0, rows.Rows).Columns[column].Plain(nil))
	}
	if s.dense == nil {
		s.dense = newDenseKeys(rows, column)
	}
	if s.dense != nil {
		return s
	}
	// Few keys get more than their share of bits, since those are still in the nearest cache.
	const smallWords = 1 << 10
	s.bloom = make([]uint64, 1<<bits.Len(uint(max(rows.Rows/keysPerWord, min(rows.Rows, smallWords)))))
	var a table.Arena
	var hasher rowHasher
	_ = rows.EachSlice(&a, table.MostBatchRows, func(_ int, b *table.Batch) error {
		for _, hash := range hasher.hash(&a, b.Rows, b.Columns[column:column+1]) {
			s.bloom[hash>>32&uint64(len(s.bloom)-1)] |= bloomBits(hash)
		}
		return nil
	})
	return s
}

func bloomBits(hash uint64) uint64 { return 1<<(hash>>26&63) | 1<<(hash>>20&63) | 1<<(hash>>14&63) }

// excludes reports whether no key is within some bounds.
func (s *sieve) excludes(other table.Bounds) bool {
	own := s.bounds
	return own.Known && (own.Least > own.Most || other.Known && (other.Most < own.Least || other.Least > own.Most))
}

// keep returns those of some rows that may match. There is a key for each of them.
func (s *sieve) keep(a *table.Arena, hasher *rowHasher, rows []int32, key table.Vector) []int32 {
	if s.dense != nil {
		return s.dense.keep(a, rows, key.Flat(a).As[int64]())
	}
	kept, n := a.Make[int32](len(rows)), 0
	bloom, mask := s.bloom, uint64(len(s.bloom)-1)
	for i, hash := range hasher.hash(a, len(rows), []table.Vector{key}) {
		wanted := bloomBits(hash)
		kept[n] = rows[i]
		n += int(table.IntOf(bloom[hash>>32&mask]&wanted == wanted))
	}
	return kept[:n]
}

// condition returns what a source can be told of the keys, which have a type and are to equal a column.
func (s *sieve) condition(column *expr.Expr, keyType table.Type) *expr.Expr {
	constants := func(v table.Vector) (list []*expr.Expr) {
		get := table.Getter(v, keyType)
		for row := range v.Len() {
			if !v.IsNull(row) {
				list = append(list, expr.Typed(get(row), keyType))
			}
		}
		return list
	}
	switch {
	case s.excludes(table.Bounds{}):
		return expr.Constant(false)
	case s.few != nil && !keyType.Kind.IsNested():
		if among, err := expr.In(column, constants(*s.few)...); err == nil {
			return among
		}
	case s.bounds.Known:
		ends := constants(table.VectorOf([]int64{s.bounds.Least, s.bounds.Most}, nil))
		return expr.And(expr.Must(expr.Compare(">=", column, ends[0])), expr.Must(expr.Compare("<=", column, ends[1])))
	}
	return expr.True
}

// sieves is the value of a side that has one for each key of a join.
type sieves interface{ sieve(key int) *sieve }

type sieveList []*sieve

func (l sieveList) sieve(key int) *sieve { return l[key] }

// broadcastSieves is for a build side that is too large to be shared itself.
func (h hashJoin) broadcastSieves(b *step.Builder, built *step.Step) *step.Side {
	keys := h.Keys[h.built]
	schema := make(table.Schema, len(keys))
	for i, key := range keys {
		schema[i].Type = key.Type
	}
	return b.Broadcast(b.Pipe(built, Project{Exprs: keys}, schema.BatchType()), sieveBuilder{keys: len(keys)})
}

type sieveBuilder struct{ keys int }

func (s sieveBuilder) Build(t *step.Task, scope *step.Scope, in step.Input) (any, error) {
	w, reserved := newWorkspace(t), t.Budget.Reserve()
	scope.Defer(reserved.Release)
	var keys table.Buffer
	err := w.batches(in, func(b *table.Batch) error {
		keys.Append(w.arena, b.Rows, b.Columns)
		_, err := reserved.Resize(t.Context, keys.Bytes())
		return err
	})
	if err != nil {
		return nil, err
	}
	list := make(sieveList, s.keys)
	var bytes int
	for i := range list {
		list[i] = newSieve(&keys, i, nil)
		bytes += 8 * len(list[i].bloom)
		if list[i].dense != nil {
			bytes += 8 * len(list[i].dense.words)
		}
	}
	_, err = reserved.Resize(t.Context, int64(bytes))
	return list, err
}
