package executor_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/engine/platform"
	. "github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/subprocess"
	"github.com/dalang/dalang/platform/local"
)

const vast = subprocess.Name

func withVast(t *testing.T) *Harness { return NewHarness(t, Vast(vast), local.New(), subprocess.New()) }

func TestRevisions(t *testing.T) { RunRevisions(t, withVast(t), vast) }

func dear(d ints) ints { return d.Map(same).Cost(time.Millisecond).Named("dear") }

func TestHintWrongByAThousandTimesIsCorrected(t *testing.T) {
	const n = 50_000
	h := withVast(t)
	all := h.FromSlice(Range(n)).Filter(func(int) bool { return true }).Selectivity(0.001, 0.001, 1)
	Is(t, Explained(t, dear(all.SortBy(same)), "dear").Platform, "local")

	t.Run("on the first splits", func(t *testing.T) {
		Want(t, dear(all.SortBy(same)).Limit(n), Range(n)...)
		h.WantMove(t, "dear", "local", vast, "splits: Filter at revision_test.go", "rows, where 50 were expected")
		Is(t, h.Operator(t, "Filter").RowsHigh, 50)
	})
	t.Run("at an exchange, if the first rows mislead", func(t *testing.T) {
		late := h.FromSlice(Range(n)).Filter(func(x int) bool { return x > n/10 }).Selectivity(0.001, 0.001, 1)
		Want(t, dear(late.SortBy(same)).Limit(n), Range(n)[n/10+1:]...)
		h.WantMove(t, "dear", "local", vast, "after SortBy at", "gives 44,999 rows")
	})
	t.Run("the other way", func(t *testing.T) {
		few := h.FromSlice(Range(n)).Filter(func(x int) bool { return x%1000 == 999 }).Selectivity(1, 1, 1).On("local")
		Is(t, len(Collect(t, dear(few.SortBy(same)).Limit(n))), n/1000)
		h.WantMove(t, "dear", vast, "local")
	})
	t.Run("in the groups of an exchange", func(t *testing.T) {
		groups := h.FromSlice(Range(n)).Distinct().Selectivity(0.001, 0.001, 1)
		WantSet(t, dear(groups.Map(same).Map(same).Repartition(2)).Limit(n), Range(n)...)
		h.WantMove(t, "dear", "local", vast, "splits: Distinct at")
	})
}

func TestALoopThatGrowsOrGoesOnIsPlacedAgain(t *testing.T) {
	h := withVast(t)
	twice := func(d ints) ints { return d.FlatMap(func(x int) []int { return []int{x, x} }).Selectivity(1, 1, 1) }
	Want(t, h.FromSlice([]int{1}).Repeat(18, twice).Count(), 1<<18)
	Is(t, h.Operator(t, "FlatMap").Rows, 1<<19-2)

	config := Vast(vast)
	config[platform.FigureKey(vast, platform.StartMS)] = "300"
	config[platform.FigureKey(vast, platform.HandOverMS)] = "1"
	h = NewHarness(t, config, local.New(), subprocess.New())
	// The sleeps are long, so that a busy machine does not make them a surprise of their own.
	counted := h.FromSlice(Range(2)).RepeatUntil(1, func(d ints) (ints, ints) {
		next := d.Map(func(x int) int { time.Sleep(40 * time.Millisecond); return x + 1 }).Named("slow")
		return next, h.FromSlice([]int{0})
	}, func(turns int, _ []int) bool { return turns == 40 })
	Want(t, counted, 40, 41)
	h.WantMove(t, "slow", "local", vast, "goes on, though")
}

func TestWorkOfAPilotRunIsKept(t *testing.T) {
	h := withVast(t)
	pids := Collect(t, h.FromSlice(Range(20_000)).Map(func(x int) [2]int { return [2]int{Slow(x), os.Getpid()} }))
	here := slices.IndexFunc(pids, func(p [2]int) bool { return p[1] != os.Getpid() })
	Is(t, 0 < here && here < 1000, true)
	Is(t, h.Operator(t, "Map").Rows, 20_000)
}

// The first partitions of an exchange have a quarter of its rows, on which these functions would take seconds.
func TestAPilotRunAfterAnExchangeEndsEarly(t *testing.T) {
	const n = 20_000
	h := withVast(t)
	driver := os.Getpid()
	slowHere := func(x int) [2]int {
		if os.Getpid() != driver {
			return [2]int{x, 0}
		}
		time.Sleep(2 * time.Millisecond)
		return [2]int{x, 1}
	}
	numbers := h.FromSlice(Range(n)).On("local")
	for name, base := range map[string]ints{
		"groups":  numbers.Distinct().On("local"),
		"ordered": numbers.SortBy(same).On("local"),
	} {
		t.Run(name, func(t *testing.T) {
			var got []int
			here := 0
			for _, pair := range Collect(t, base.Map(slowHere).Named("slow")) {
				got, here = append(got, pair[0]), here+pair[1]
			}
			if name == "groups" {
				slices.Sort(got)
			}
			Equal(t, got, Range(n))
			h.WantMove(t, "slow", "local", vast)
			Is(t, here < n/20, true)
		})
	}
}

func TestOneSlowCallAmongTheFirstMovesNothing(t *testing.T) {
	config := Vast(vast)
	config[platform.FigureKey(vast, platform.StartMS)] = "20000"
	h := NewHarness(t, config, local.New(), subprocess.New())
	rare := h.FromSlice(Range(100_000)).Filter(func(x int) bool { return x%5000 == 0 })
	Want(t, rare.Map(func(x int) int { time.Sleep(6 * time.Millisecond); return x }).Count(), 20)
	Equal(t, h.Report().Platforms, []string{"local"})
}

func TestPilotRunsLeaveWhatNeedNotRun(t *testing.T) {
	h := withVast(t)
	endless := h.FromSlice(Range(1000)).FlatMapSeq(func(int) iter.Seq[int] {
		return func(yield func(int) bool) {
			for yield(1) {
			}
		}
	})
	Want(t, endless.Limit(2), 1, 1)
	firstOfEach := func(_ context.Context, in iter.Seq[int], emit func(int)) error {
		for x := range in {
			emit(x)
			break
		}
		return nil
	}
	Want(t, endless.Union(h.FromSlice([]int{1})).MapPartitions(firstOfEach).Distinct(), 1)
	enough := errors.New("enough")
	Is(t, errors.Is(endless.ForEach(t.Context(), func(int) error { return enough }), enough), true)
	failing := h.FromSlice(Range(1000)).Map(func(int) int { panic("never needed") })
	Want(t, h.FromSlice([]int{1}).Repeat(0, func(d ints) ints { return d.Union(failing) }), 1)
	WantError(t, ErrorOf(t, failing.Cost(time.Hour)), "on local", "never needed")
}

func TestSettingUpIsNotTimeForEachElement(t *testing.T) {
	h := withVast(t)
	numbers := h.FromSlice(Range(10_000))
	Collect(t, numbers.MapPartitions(func(_ context.Context, in iter.Seq[int], emit func(int)) error {
		time.Sleep(50 * time.Millisecond)
		for x := range in {
			emit(x)
		}
		return nil
	}))
	Equal(t, h.Report().Platforms, []string{"local"})
}

func TestKnownFunctionIsNotTriedAgain(t *testing.T) {
	config := Vast(vast)
	config["dalang.state"] = t.TempDir()
	h := NewHarness(t, config, local.New(), subprocess.New())
	for run := range 2 {
		Want(t, h.FromSlice(Range(400)).Map(func(x int) int { return Slow(0) + x }), Range(400)...)
		Is(t, h.Operator(t, "Map").Platform, vast)
		Is(t, strings.Contains(h.Report().String(), "first split"), run == 0)
	}
}

func TestFunctionThatHasBecomeDearIsFound(t *testing.T) {
	config := Vast(vast)
	config["dalang.state"] = t.TempDir()
	h := NewHarness(t, config, local.New(), subprocess.New())
	slow := func(numbers []int) ints { return h.FromSlice(numbers).Map(Slow).Named("slow") }
	Collect(t, slow(Range(20_100)[100:]))
	Collect(t, slow(make([]int, 400)))
	h.WantMove(t, "slow", "local", vast)
	Is(t, Explained(t, slow(make([]int, 400)), "slow").Platform, vast)
}

// A fickle platform changes its prices whenever it is asked, so that every surprise moves the job.
type fickle struct {
	platform.Platform
	name   string
	random *rand.Rand
}

type fickleEngine struct {
	platform.Engine
	random *rand.Rand
}

func (f fickle) Name() string { return f.name }

func (f fickle) Open(env platform.Env) platform.Engine {
	return fickleEngine{f.Platform.Open(env), f.random}
}

func (e fickleEngine) Costs() platform.CostModel {
	factor := math.Pow10(4 + e.random.IntN(7))
	perStage := time.Duration(factor * 1000 * e.random.Float64())
	return platform.CostModel{Speed: 100, RowFactor: factor, PerStage: perStage}
}

func TestRandomPlansThatKeepMoving(t *testing.T) {
	revisions := 0
	check := func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "prices"), 0))
		platforms := []dalang.Platform{
			local.New(), fickle{local.New(), "twin", random}, fickle{local.New(), "triplet", random},
		}
		if rapid.IntRange(0, 5).Draw(t, "processes") == 0 {
			platforms[2] = fickle{subprocess.New(), "triplet", random}
		}
		s := dalang.New(DrawConfig(t), dalang.WithPlatforms(platforms...),
			dalang.OnReport(func(r *dalang.Report) { revisions += len(r.Revisions) }),
			dalang.OnProgress(func(*dalang.Report) {}),
			dalang.WithConfig(dalang.Config{"dalang.state": "off", "dalang.local.costs.row-factor": strconv.Itoa(1e6)}))
		defer s.Close()
		RandomPlan(t, s, 10, "local", "twin")
	}
	// The few plans of a short run may all happen to stay.
	for round := 0; round < 10 && revisions == 0; round++ {
		rapid.Check(t, check)
	}
	t.Log(revisions, "revisions")
	Is(t, revisions > 0, true)
}
