package rel_test

import (
	"fmt"
	"testing"

	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/relational/rel"
)

// joinChain joins tables of 16 columns, each with the one before. Its result has a column of the first and the last.
func joinChain(b *rel.Builder, tables int) rel.Table {
	var names []string
	for i := range 16 {
		names = append(names, fmt.Sprint("c", i))
	}
	first := scan(b, names...)
	tree, last := first.Node, first
	for range tables - 1 {
		next := scan(b, names...)
		filtered := b.Filter(next.Node, is(next.Columns[2], "<", number(5)))
		tree = b.Join(columnar.Inner, tree, filtered, is(last.Columns[1], "=", next.Columns[0]))
		last = next
	}
	return rel.Table{Node: tree, Columns: list(first.Columns[3], last.Columns[3])}
}

func forEachSize(b *testing.B, run func(b *testing.B, tables int)) {
	b.Helper()
	for _, tables := range []int{8, 64} {
		b.Run(fmt.Sprint("tables=", tables), func(b *testing.B) {
			b.ReportAllocs()
			run(b, tables)
		})
	}
}

// An Estimator remembers sizes, so each turn builds its own tree.
func BenchmarkBuildAndEstimate(b *testing.B) {
	forEachSize(b, func(b *testing.B, tables int) {
		for b.Loop() {
			builder := newBuilder()
			builder.Size(joinChain(builder, tables).Node)
		}
	})
}

func BenchmarkPrune(b *testing.B) {
	forEachSize(b, func(b *testing.B, tables int) {
		roots := []rel.Table{joinChain(newBuilder(), tables)}
		for b.Loop() {
			rel.Prune(roots)
		}
	})
}

// The outer column is used below all the joins, so the domain is carried through each.
func BenchmarkDecorrelate(b *testing.B) {
	forEachSize(b, func(b *testing.B, tables int) {
		builder := newBuilder()
		outer, inner := scan(builder, "id"), scan(builder, "owner")
		tree := builder.Filter(inner.Node, is(inner.Columns[0], "=", outer.Columns[0]))
		for range tables - 1 {
			next := scan(builder, "owner")
			tree = builder.Join(columnar.Inner, tree, next.Node, is(inner.Columns[0], "=", next.Columns[0]))
		}
		sub := aggregate(builder, tree, nil, rel.CountRows)
		for b.Loop() {
			builder.Scalars(outer.Node, sub)
		}
	})
}
