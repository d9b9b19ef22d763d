package conformance

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/csv"
	. "github.com/dalang/dalang/internal/testing/harness"
)

type numbered struct {
	N    int
	Text string
}

func slowLine(line string) int {
	n, _ := strconv.Atoi(line)
	return Slow(n)
}

// RunRevisions has jobs move, while they run, from the local engine to a Vast one.
func RunRevisions(t *testing.T, h *Harness, vast string) {
	const n = 20_000
	var lines, rows strings.Builder
	rows.WriteString("n,text\n")
	for i := range n {
		fmt.Fprintln(&lines, i)
		fmt.Fprintf(&rows, "%d,\"two\nlines\"\n", i)
	}
	for name, numbers := range map[string]dalang.Data[int]{
		"a slice": h.FromSlice(Range(n)).Map(Slow),
		"text":    h.ReadText(TempFile(t, "numbers.txt", lines.String())).Map(slowLine),
		"CSV":     h.Read[numbered](csv.File(TempFile(t, "numbers.csv", rows.String()))).Map(func(r numbered) int { return Slow(r.N) }),
	} {
		t.Run("a slow function on "+name, func(t *testing.T) {
			Want(t, numbers.Named("slow").ZipWithID().Map(func(p dalang.Pair[int64, int]) int { return 2*int(p.Left) - p.Right }), Range(n)...)
			h.WantMove(t, "slow", "local", vast, "for each element, where 50ns was expected", "first split")
			Is(t, h.Operator(t, "slow").Rows, n)
			Is(t, h.Report().Operators[0].Rows, n)
		})
	}
	t.Run("counters of the sample and the rest", func(t *testing.T) {
		Want(t, h.FromSlice(Range(n)).MapContext(CountSeen).Map(Slow).Named("slow").Count(), n)
		h.WantMove(t, "slow", "local", vast, "first split")
		Is(t, h.Report().Counters["seen"], n)
	})
	t.Run("a function after a join with rows that are still coming", func(t *testing.T) {
		same := func(x int) int { return x }
		coming := h.FromSlice(Range(n)).Repartition(16).On(vast).Map(Slow).On(vast)
		joined := coming.LeftJoin(h.FromSlice([]int{1}), same, same).On("local")
		Want(t, joined.Map(func(p dalang.Pair[int, *int]) int { return p.Left }).Distinct().Count(), n)
	})
	t.Run("between turns", func(t *testing.T) {
		Want(t, h.FromSlice(Range(100)).Repeat(8, func(d dalang.Data[int]) dalang.Data[int] {
			return d.Map(func(x int) int { Slow(x / 2); return x + 100 }).Named("slow")
		}).Map(func(x int) int { return x - 800 }), Range(100)...)
		h.WantMove(t, "slow", "local", vast, "after turn 1")
	})
}
