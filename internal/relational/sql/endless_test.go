package sql_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
)

const (
	endlessRecursion = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) "
	trillion         = "generate_series(1, 1000000000000)"
)

func TestASeriesIsMadeOnlyAsFarAsItIsRead(t *testing.T) {
	h := NewHarness(t, dalang.Config{"dalang.memory": "1MiB"})
	for _, query := range []string{
		"SELECT n FROM " + trillion + " n LIMIT 2",
		"SELECT n FROM (VALUES (1000000000000)) t(most), generate_series(1, most) n LIMIT 2",
		endlessRecursion + "SELECT n FROM t LIMIT 2",
	} {
		Want(t, h.SQL(query).As[numbered](), numbered{1}, numbered{2})
	}
}

func TestAnEndlessQueryCanBeCanceled(t *testing.T) {
	for _, query := range []string{endlessRecursion + "SELECT sum(n) FROM t", "SELECT max(n) FROM " + trillion + " n"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := NewHarness(t, nil).SQL(query).Collect(ctx)
		cancel()
		Is(t, errors.Is(err, context.DeadlineExceeded), true)
	}
}

func TestAnEndlessRecursionEndsAtTheLimit(t *testing.T) {
	h := NewHarness(t, dalang.Config{"dalang.recursion-limit": "20"})
	WantError(t, ErrorOf(t, h.SQL(endlessRecursion+"SELECT sum(n) FROM t")), `"t" still gives rows after 20 turns`)
	const upTo20 = "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 20) SELECT sum(n) AS n FROM t"
	Want(t, h.SQL(upTo20).As[numbered](), numbered{210})
}

func TestARecursionRunsInEachTurnOfALoop(t *testing.T) {
	h := NewHarness(t, nil)
	const sumDown = "WITH RECURSIVE t AS (SELECT n FROM given UNION ALL SELECT n - 1 FROM t WHERE n > 1) " +
		"SELECT sum(n) AS n FROM t"
	triangles := h.FromSlice([]numbered{{3}}).Repeat(3, func(d dalang.Data[numbered]) dalang.Data[numbered] {
		return h.SQL(sumDown, d.View("given")).As[numbered]()
	})
	Want(t, triangles, numbered{231})
}
