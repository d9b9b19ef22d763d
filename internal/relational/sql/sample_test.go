package sql_test

import (
	"slices"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

type numbered struct{ N int64 }

func sampleOf(t *testing.T, config dalang.Config, clause string) []numbered {
	query := "SELECT n FROM generate_series(1, 40000) n TABLESAMPLE " + clause
	rows, err := NewHarness(t, config).SQL(query).As[numbered]().Collect(t.Context())
	Must(t, err)
	return rows
}

func TestASampleHasItsShareOfEachPart(t *testing.T) {
	cut := dalang.Config{"dalang.testing.split-bytes": "8000"}
	for _, clause := range []string{"BERNOULLI (10)", "SYSTEM (10) REPEATABLE (7)"} {
		var quarters [4]int
		residues := map[int64]bool{}
		for _, row := range sampleOf(t, cut, clause) {
			quarters[(row.N-1)/10000]++
			residues[row.N%1000] = true
		}
		// The count of a quarter has the mean 1000 and the deviation 30.
		Is(t, slices.Min(quarters[:]) > 800 && slices.Max(quarters[:]) < 1200, true)
		// Splits that all drew the same positions would leave only a hundred.
		Is(t, len(residues) > 900, true)
	}
}

func TestARepeatableSampleDependsOnItsSeedAlone(t *testing.T) {
	cut := dalang.Config{"dalang.testing.split-bytes": "8000", "dalang.parallelism": "3"}
	drawn := sampleOf(t, nil, "BERNOULLI (1) REPEATABLE (7)")
	Equal(t, sampleOf(t, cut, "BERNOULLI (1) REPEATABLE (7)"), drawn)
	Is(t, slices.Equal(sampleOf(t, nil, "BERNOULLI (1) REPEATABLE (8)"), drawn), false)
	Is(t, slices.Equal(sampleOf(t, nil, "BERNOULLI (1)"), sampleOf(t, nil, "BERNOULLI (1)")), false)
}
