package expr

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
)

// These are the kernels of lists. Most only choose positions among the elements, so they serve any type of those.

// makeLists puts its arguments end to end, and takes each row's elements from there.
func makeLists(a *table.Arena, args []table.Vector) (table.Vector, error) {
	var all table.Vector
	for _, arg := range args {
		all.Append(arg)
	}
	rows := args[0].Len()
	spans, picks := a.Make[table.Span](rows), a.Make[int32](rows * len(args))[:0]
	for row := range spans {
		spans[row] = table.Span{From: int32(len(picks)), To: int32(len(picks) + len(args))}
		for i := range args {
			picks = append(picks, int32(i*rows+row))
		}
	}
	return table.ListVector(spans, all.Gather(a, picks), nil), nil
}

// rangeLength computes without signs, since the distance between two bigints may not be one.
func rangeLength(args []table.Vector, row int) uint64 {
	start, stop, step := args[0].As[int64]()[row], args[1].As[int64]()[row], args[2].As[int64]()[row]
	switch {
	case step > 0 && start < stop:
		return (uint64(stop-start)-1)/uint64(step) + 1
	case step < 0 && start > stop:
		return (uint64(start-stop)-1)/uint64(-step) + 1
	}
	return 0
}

func rangeBytes(args []table.Vector, row int) int64 {
	const integerBytes = 8
	return integerBytes * int64(min(rangeLength(args, row), maxText))
}

func makeRanges(a *table.Arena, args []table.Vector) (table.Vector, error) {
	starts, steps := args[0].As[int64](), args[2].As[int64]()
	spans, elements, nulls, err := listwise(a, args, func(row int, elements []int64) ([]int64, error) {
		if err := CheckLength(rangeBytes(args, row)); err != nil {
			return nil, err
		}
		for i := range int64(rangeLength(args, row)) {
			elements = append(elements, starts[row]+i*steps[row])
		}
		return elements, nil
	})
	return table.ListVector(spans, table.VectorOf(elements, nil), nulls), err
}

func countElements(a *table.Arena, args []table.Vector) (table.Vector, error) {
	counts := a.Make[int64](args[0].Len())
	for row, span := range args[0].Lists().Spans {
		counts[row] = int64(span.Len())
	}
	return table.VectorOf(counts, args[0].Nulls), nil
}

// positionIn counts from 1. One that is negative may count from the end.
func positionIn(span table.Span, n int64, fromEnd bool) int64 {
	if n < 0 && fromEnd {
		return n + int64(span.Len()) + 1
	}
	return n
}

func elementAt(fromEnd bool) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists, positions := args[0].Lists(), args[1].As[int64]()
		picks := a.Make[int32](len(positions))
		for row, span := range lists.Spans {
			n := positionIn(span, positions[row], fromEnd) // which for NULL is 0
			picks[row] = -1
			if 1 <= n && n <= int64(span.Len()) {
				picks[row] = span.From + int32(n) - 1
			}
		}
		return lists.Elements.TakeOrNull(picks), nil
	}
}

func sliceLists(fromEnd bool) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists, firsts, lasts := args[0].Lists(), args[1].As[int64](), args[2].As[int64]()
		spans, nulls := a.Zeros[table.Span](len(firsts)), anyNull(a, args)
		for row, span := range lists.Spans {
			first := max(positionIn(span, firsts[row], fromEnd), 1)
			last := min(positionIn(span, lasts[row], fromEnd), int64(span.Len()))
			if first <= last && (nulls == nil || !nulls[row]) {
				spans[row] = table.Span{From: span.From + int32(first) - 1, To: span.From + int32(last)}
			}
		}
		return table.ListVector(spans, lists.Elements, nulls), nil
	}
}

func appendSpan(picks []int32, span table.Span) []int32 {
	for position := span.From; position < span.To; position++ {
		picks = append(picks, position)
	}
	return picks
}

// rearranged gives lists of some elements. add appends the positions of one row's.
func rearranged(a *table.Arena, args []table.Vector, elements table.Vector, add func(int, []int32) []int32) (
	table.Vector, error,
) {
	spans, picks, nulls, _ := listwise(a, args, func(row int, picks []int32) ([]int32, error) {
		return add(row, picks), nil
	})
	return table.ListVector(spans, elements.Take(picks), nulls), nil
}

func concatenateLists(a *table.Arena, args []table.Vector) (table.Vector, error) {
	first, second := args[0].Lists().Flatten(a), args[1].Lists().Flatten(a)
	var all table.Vector
	all.Append(first.Elements)
	all.Append(second.Elements)
	bothNull := a.Make[bool](len(first.Spans))
	for row := range bothNull {
		bothNull[row] = args[0].IsNull(row) && args[1].IsNull(row)
	}
	shift := int32(first.Elements.Len())
	return rearranged(a, []table.Vector{table.VectorOf(bothNull, bothNull)}, all, func(row int, picks []int32) []int32 {
		later := table.Span{From: second.Spans[row].From + shift, To: second.Spans[row].To + shift}
		return appendSpan(appendSpan(picks, first.Spans[row]), later)
	})
}

func reverseElements(a *table.Arena, args []table.Vector) (table.Vector, error) {
	lists := args[0].Lists()
	return rearranged(a, args, lists.Elements, func(row int, picks []int32) []int32 {
		picks = appendSpan(picks, lists.Spans[row])
		slices.Reverse(picks[len(picks)-lists.Spans[row].Len():])
		return picks
	})
}

func flattenLists(a *table.Arena, args []table.Vector) (table.Vector, error) {
	outer := args[0].Lists()
	inner := outer.Elements.Lists()
	return rearranged(a, args, inner.Elements, func(row int, picks []int32) []int32 {
		for _, span := range inner.Spans[outer.Spans[row].From:outer.Spans[row].To] {
			picks = appendSpan(picks, span)
		}
		return picks
	})
}

// elementKeys returns a text for each element, by which they compare. NULL has the greatest.
func elementKeys(keys *table.Keys, lists *table.Lists, element table.Type) []string {
	return keys.Of([]table.Vector{table.StandIns(lists.Elements, element)}, lists.Elements.Len())
}

func sortElements(call *Expr) Kernel {
	var buffer table.Keys
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists := args[0].Lists().Flatten(a)
		keys := elementKeys(&buffer, lists, call.Type.Element())
		return rearranged(a, args, lists.Elements, func(row int, picks []int32) []int32 {
			isDescending, nullsFirst := args[1].As[bool]()[row], args[2].As[bool]()[row]
			picks = appendSpan(picks, lists.Spans[row])
			slices.SortStableFunc(picks[len(picks)-lists.Spans[row].Len():], func(i, j int32) int {
				isReversed := isDescending
				if lists.Elements.IsNull(int(i)) || lists.Elements.IsNull(int(j)) {
					isReversed = nullsFirst
				}
				if isReversed {
					i, j = j, i
				}
				return strings.Compare(keys[i], keys[j])
			})
			return picks
		})
	}
}

func distinctElements(call *Expr) Kernel {
	var buffer table.Keys
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists := args[0].Lists().Flatten(a)
		keys := elementKeys(&buffer, lists, call.Type.Element())
		// lastRow has, for each value, one more than the last row that had it.
		lastRow := map[string]int{}
		return rearranged(a, args, lists.Elements, func(row int, picks []int32) []int32 {
			for i := lists.Spans[row].From; i < lists.Spans[row].To; i++ {
				if !lists.Elements.IsNull(int(i)) && lastRow[keys[i]] != row+1 {
					lastRow[keys[i]] = row + 1
					picks = append(picks, i)
				}
			}
			return picks
		})
	}
}

func joinElements(a *table.Arena, args []table.Vector) (table.Vector, error) {
	lists := args[0].Lists()
	texts := lists.Elements.As[string]()
	var parts []string
	return rowwise(a, args, func(row int) (string, error) {
		parts = parts[:0]
		for i := lists.Spans[row].From; i < lists.Spans[row].To; i++ {
			if !lists.Elements.IsNull(int(i)) {
				parts = append(parts, texts[i])
			}
		}
		return strings.Join(parts, textAt(args, 1, row)), nil
	})
}

func joinedElementsSize() sizer {
	separators := sumOverRows(func(args []table.Vector, row int) int64 {
		return int64(args[0].Lists().Spans[row].Len()) * bytesAt(args, 1, row)
	})
	return func(args []table.Vector) int64 { return int64(args[0].Bytes()) + separators(args) }
}

func sumElements(call *Expr) Kernel {
	switch call.Type.Kind {
	case table.Int:
		return foldElements(addInts)
	case table.Float:
		return foldElements(AddFloats)
	}
	return foldElements(addDecimals)
}

func foldElements[T any](add func(a, b T) (T, error)) Kernel {
	return func(a *table.Arena, args []table.Vector) (table.Vector, error) {
		lists := args[0].Lists()
		values := lists.Elements.As[T]()
		return partial(a, args, func(row int) (sum T, hasTerms bool, err error) {
			for i := lists.Spans[row].From; i < lists.Spans[row].To && err == nil; i++ {
				sum, err = add(sum, values[i]) // a NULL is zero
				hasTerms = hasTerms || !lists.Elements.IsNull(int(i))
			}
			return sum, hasTerms, err
		})
	}
}
