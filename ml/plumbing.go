package ml

import (
	"context"
	"errors"
	"iter"

	"github.com/dalang/dalang"
)

// required fails the job if a reduction had nothing to reduce.
func required[T any](reduced dalang.Data[T], name string) dalang.Data[T] {
	return reduced.ApplyWith(reduced.Count().TryMap(needRows).Named(name).Broadcast(firstCount), unchanged[T]{})
}

func needRows(count int64) (int64, error) {
	if count == 0 {
		return 0, errors.New("there are no rows")
	}
	return count, nil
}

func first[T any](all []T) T { return all[0] }

type unchanged[T any] struct{}

func (unchanged[T]) Process(_ context.Context, _ int64, in iter.Seq[T], emit func(T)) error {
	for x := range in {
		emit(x)
	}
	return nil
}

func firstCount(all []int64) int64 { return all[0] }

// perRun hints that an operator gives an element for each run of its input, and names it.
func perRun[T any](d dalang.Data[T], kind string, what string) dalang.Data[T] {
	return d.Cardinality(0.5, func(in []int64) int64 { return min(in[0], 16) }).Named(kind + ": " + what)
}
