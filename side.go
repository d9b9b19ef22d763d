package dalang

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/dalang/dalang/internal/exec/kernel"
)

// A Side is a value that a function gets beside each element, in whichever
// process it runs. Workers share it, so the function must not change it.
type Side[V any] struct {
	side   kernel.Side[V]
	inputs []ref
}

// Const is a side input that holds v. It lets a named function take a
// value that a closure would capture.
func Const[V any](v V) Side[V] { return Side[V]{side: kernel.Const[V]{Value: v}} }

// Both is a side input that holds the values of two others.
func Both[A, B any](a Side[A], b Side[B]) Side[Pair[A, B]] {
	if a.side == nil || b.side == nil {
		return Side[Pair[A, B]]{}
	}
	return Side[Pair[A, B]]{kernel.Both[A, B, Pair[A, B]]{Left: a.side, Right: b.side}, slices.Concat(a.inputs, b.inputs)}
}

var lastBroadcast atomic.Uint64

// Broadcast is a side input that build makes from all of d, which must fit in
// the memory of each process. build may keep or change its argument. It runs
// once per process and job, and again when d changes in a loop.
func (d Data[T]) Broadcast[V any](build func([]T) V) Side[V] {
	input := called("Broadcast").functions(build != nil).after(d.session, d.ref)
	input = input.at(d.node())
	return Side[V]{kernel.Built[T, V]{ID: lastBroadcast.Add(1), F: build}, []ref{input}}
}

func (c call) with[U, V any](main ref, side Side[V], f kernel.SideFunc[V]) Data[U] {
	c = c.need(side.side != nil, "it was given a zero Side")
	return c.makes[U](kernel.With[V]{Side: side.side, Func: f}, append([]ref{main}, side.inputs...)...)
}

// MapWith is Map with a side input.
func (d Data[T]) MapWith[V, U any](side Side[V], f func(V, T) U) Data[U] {
	return called("MapWith").functions(f != nil).with[U](d.ref, side, kernel.MapFunc[V, T, U](f))
}

// FilterWith is Filter with a side input.
func (d Data[T]) FilterWith[V any](side Side[V], keep func(V, T) bool) Data[T] {
	return called("FilterWith").functions(keep != nil).with[T](d.ref, side, kernel.FilterFunc[V, T](keep))
}

// FlatMapWith is FlatMap with a side input.
func (d Data[T]) FlatMapWith[V, U any](side Side[V], f func(V, T) []U) Data[U] {
	return called("FlatMapWith").functions(f != nil).with[U](d.ref, side, kernel.FlatMapFunc[V, T, U](f))
}

// A SideProcessor is a Processor that takes a side input.
type SideProcessor[V, T, U any] interface {
	Process(ctx context.Context, side V, in iter.Seq[T], emit func(U)) error
}

// ApplyWith is Apply with a side input.
func (d Data[T]) ApplyWith[V, U any](side Side[V], p SideProcessor[V, T, U]) Data[U] {
	return called("ApplyWith").need(p != nil, "the processor is nil").with[U](d.ref, side, kernel.ApplyFunc[V, T, U]{P: p})
}
