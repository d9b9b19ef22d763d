package calibrate

import (
	"math"
	"os"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/postgres"
	"github.com/dalang/dalang/platform/spark"
)

func TestMain(m *testing.M) {
	dalang.Init()
	os.Exit(m.Run())
}

// If the probes take just what some figures predict, those figures must come back. No engine starts.
func TestFitFindsTheFiguresBehindTheTimes(t *testing.T) {
	c := &Calibrator{
		config: dalang.Config{"wayang.spark.stretch": "7", "wayang.flink.init.ms": "9"}, files: files{t.TempDir()},
		local: Figures{
			platform.Speed: 2, platform.RowFactor: 2, platform.ColumnFactor: 0.5,
			platform.StorageMSPerMB: 1, platform.ExchangeMSPerMB: 3,
		},
	}
	s := dalang.New()
	defer s.Close()
	if err := c.files.write(t.Context(), s); err != nil {
		t.Fatal(err)
	}
	for _, p := range []dalang.Platform{local.New(), spark.New(), flink.New(), postgres.New("shop", "postgres://127.0.0.1:1/none")} {
		unknowns, truth := c.method(p)
		_, found := c.method(p)
		truth[platform.Speed], found[platform.Speed] = 3, 3
		for i, u := range unknowns {
			for name, unit := range u.units {
				truth[name] = unit * float64(2+i*i)
			}
		}
		times, err := c.costs(t.Context(), p, unknowns, truth)
		if err == nil {
			err = c.fit(t.Context(), p, unknowns, times, found)
		}
		for name, want := range truth {
			if err != nil || math.Abs(found[name]/want-1) > 0.01 {
				t.Errorf("%s of %s is %v, want %v; %v", name, p.Name(), found[name], want, err)
			}
		}
	}
}

func TestNoFigureIsNegative(t *testing.T) {
	// The first alone explains more than the second's time.
	if got := solve([]float64{4, 1}, []float64{0, 0}, [][]float64{{2, 1}, {0, 1}}); got[0] != 2 || got[1] != 0 {
		t.Error(got)
	}
}
