package main

import (
	"math"
	"strings"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/testing/oracle"
)

// differ is oracle.Differ with one allowance. DuckDB divides decimals as doubles, so round(23 * 1.00 / 40, 2) is 0.57
// there, and 0.58 in dalang. In results of the same order, a double may be off by one in a decimal's last place.
func differ(got, want [][]any) error {
	if oracle.Differ(got, want, false) == nil {
		return nil
	}
	for i := range min(len(got), len(want)) {
		for j, value := range got[i] {
			decimal, isDecimal := value.(dalang.Decimal)
			double, isDouble := want[i][j].(float64)
			_, places, _ := strings.Cut(decimal.String(), ".")
			if isDecimal && isDouble && math.Abs(decimal.Float64()-double) < 1.5*math.Pow10(-len(places)) {
				want[i][j] = decimal
			}
		}
	}
	return oracle.Differ(got, want, true)
}
