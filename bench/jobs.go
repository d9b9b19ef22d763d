package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"strings"

	"github.com/dalang/dalang"
)

var jobs = map[string]jobFunc{
	"wordcount": wordCount, "reduce": reduce, "sort": sortRows, "join": join, "kmeans": kmeans, "kmeans-by-hand": kmeansByHand,
	"prose": countProse, "spill-sort": spillSort, "spill-reduce": spillReduce, "spill-join": spillJoin, "tiny": tiny,
	"kmeans-cached": kmeansCached, "join-cached": joinCached, "shuffle": shuffle, "start": start, "flink-jobs": flinkJobs, "pagerank": pageRank,
	"load-new-files": loadNewFiles, "list-files": listFiles,
}

func collect[T any](d dalang.Data[T]) []T {
	all, err := d.Collect(context.Background())
	check(err)
	return all
}

// A digest sums up a result without regard to order.
type digest struct{ rows, sum int64 }

func digestOf(key, value int64) digest { return digest{1, key % 1009 * value} }

func (d digest) plus(other digest) digest { return digest{d.rows + other.rows, d.sum + other.sum} }
func (d digest) String() string           { return fmt.Sprint(d.rows, d.sum) }

func total(d dalang.Data[digest]) func() func() string {
	return func() func() string { return collect(d.Reduce(digest.plus))[0].String }
}

// Count is a word and how often it occurs.
type Count struct {
	Word string
	N    int
}

func countWords(lines dalang.Data[string]) dalang.Data[Count] {
	return lines.FlatMap(strings.Fields).
		Map(func(w string) Count { return Count{strings.ToLower(w), 1} }).
		ReduceByKey(
			func(c Count) string { return c.Word },
			func(a, b Count) Count { return Count{a.Word, a.N + b.N} })
}

func digestWords(counts []Count) string {
	var d digest
	for _, c := range counts {
		d = d.plus(digestOf(int64(len(c.Word))*int64(c.Word[0]), int64(c.N)))
	}
	return d.String()
}

func wordCount(s *dalang.Session, tenths int) func() func() string {
	return countWordsOf(s, textFile(s, tenths))
}

func countProse(s *dalang.Session, _ int) func() func() string { return countWordsOf(s, proseFile()) }

func countWordsOf(s *dalang.Session, path string) func() func() string {
	return func() func() string {
		counts := collect(countWords(s.ReadText(path)))
		return func() string { return digestWords(counts) }
	}
}

func tiny(s *dalang.Session, _ int) func() func() string {
	lines := strings.Fields("one two three four five one two three one two")
	return func() func() string {
		var counts []Count
		for range tinyJobRepeat {
			counts = collect(countWords(s.FromSlice(lines)))
		}
		return func() string { return digestWords(counts) }
	}
}

func reduce(s *dalang.Session, tenths int) func() func() string {
	n := fullRows / 10 * tenths
	return total(s.FromSlice(randomRows(n, int64(n/4))).
		ReduceByKey(rowKey, func(a, b Row) Row { return Row{a.Key, a.Value + b.Value} }).
		Map(func(r Row) digest { return digestOf(r.Key, r.Value) }))
}

func sortRows(s *dalang.Session, tenths int) func() func() string {
	rows := s.FromSlice(randomRows(fullRows/10*tenths, math.MaxInt64))
	return func() func() string {
		sorted := collect(rows.SortBy(rowKey))
		return func() string {
			var d digest
			for i, r := range sorted {
				d = d.plus(digestOf(r.Key, int64(i%1000)))
			}
			return d.String()
		}
	}
}

func join(s *dalang.Session, tenths int) func() func() string {
	n := fullRows / 10 * tenths
	return joined(s.FromSlice(randomRows(n, int64(n/10))), s.FromSlice(uniqueRows(n/10)))
}

func joined(left, right dalang.Data[Row]) func() func() string {
	return total(left.Join(right, rowKey, rowKey).
		Map(func(p dalang.Pair[Row, Row]) digest { return digestOf(p.Left.Value, p.Right.Value) }))
}

const wideRows = 10 * budgetBytes / wideBytes

// wideInput is ten times the budget, with keys below half the number of its rows.
func wideInput(s *dalang.Session) dalang.Data[Wide] {
	return wideFile(s, "random", wideRows, func(i int) int64 { return scatter(i) % (wideRows / 2) })
}

func spillSort(s *dalang.Session, _ int) func() func() string {
	rows := wideInput(s)
	return func() func() string {
		var d digest
		var previous int64
		check(rows.SortBy(wideKey).ForEach(context.Background(), func(w Wide) error {
			if w.Key < previous {
				log.Fatal("the rows are out of order")
			}
			d, previous = d.plus(digestOf(w.Key, w.Value)), w.Key
			return nil
		}))
		return d.String
	}
}

func spillReduce(s *dalang.Session, _ int) func() func() string {
	return total(wideInput(s).
		ReduceByKey(wideKey, func(a, b Wide) Wide { return Wide{a.Key, a.Value + b.Value, max(a.Text, b.Text)} }).
		Map(func(w Wide) digest { return digestOf(w.Key, w.Value+int64(w.Text[len(w.Text)-1])) }))
}

func spillJoin(s *dalang.Session, _ int) func() func() string {
	right := wideFile(s, "unique", wideRows/2, func(i int) int64 { return int64(i) * 7919 % (wideRows / 2) })
	return total(wideInput(s).Join(right, wideKey, wideKey).
		Map(func(p dalang.Pair[Wide, Wide]) digest { return digestOf(p.Left.Value, p.Right.Value) }))
}
