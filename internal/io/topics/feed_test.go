package topics

import (
	"slices"
	"testing"
)

func TestEachPartitionGivesItsShareOfABatch(t *testing.T) {
	for _, c := range []struct {
		waiting, want []int64
		most          int64
	}{
		{most: 0, waiting: []int64{5, 0, 7}, want: []int64{5, 0, 7}},
		{most: 100, waiting: []int64{3000, 0, 1000}, want: []int64{75, 0, 25}},
		{most: 100, waiting: []int64{1e9, 1, 2}, want: []int64{98, 1, 1}},
		{most: 1, waiting: []int64{9, 1, 1}, want: []int64{1, 0, 0}},
	} {
		var ranges []Range
		for _, length := range c.waiting {
			ranges = append(ranges, Range{Start: 10, End: 10 + length})
		}
		var got []int64
		for _, r := range takeShares(ranges, c.most) {
			got = append(got, r.End-r.Start)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d of %v are %v, want %v", c.most, c.waiting, got, c.want)
		}
	}
}
