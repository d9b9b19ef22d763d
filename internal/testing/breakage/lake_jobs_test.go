package breakage_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/system/storage"
	"github.com/dalang/dalang/internal/testing/conformance"
	. "github.com/dalang/dalang/internal/testing/harness"
)

// A relay is a named job from the table in to the table out. Its rows are the numbers from 0.
type relay struct {
	*Harness
	t    *testing.T
	dir  string
	at   func(string) dalang.Location
	mode dalang.Mode
	// fed counts the rows of its source.
	fed int
}

func eachRelay(t *testing.T, test func(*testing.T, func(dir string) *relay)) {
	for _, c := range []target{
		{name: "iceberg", at: inIceberg, mode: dalang.Append}, {name: "iceberg-upsert", at: inIceberg, mode: dalang.Upsert},
		{name: "delta", at: inDelta, mode: dalang.Append}, {name: "delta-upsert", at: inDelta, mode: dalang.Upsert},
	} {
		t.Run(c.name, func(t *testing.T) {
			test(t, func(dir string) *relay { return &relay{NewHarness(t, nil), t, dir, c.at, c.mode, 0} })
		})
	}
}

func (r *relay) in() dalang.Location  { return r.at(r.dir + "/in") }
func (r *relay) out() dalang.Location { return r.at(r.dir + "/out") }

// feed commits two files of five rows each.
func (r *relay) feed() {
	const query = "SELECT n, n %% 2 AS part FROM generate_series(%d, %d) s(n)"
	Must(r.t, r.SQL(fmt.Sprintf(query, r.fed, r.fed+9)).Write(r.t.Context(), r.in(), dalang.Append))
	r.fed += 10
}

// run counts the rows by their last digit if it upserts, which takes state.
func (r *relay) run(ctx context.Context, options ...dalang.WriteOption) error {
	rows := r.Read[dalang.Record](r.in())
	if r.mode == dalang.Upsert {
		const counts = "SELECT n % 10 AS digit, part, count(*) AS total, sum(n) AS sum FROM t GROUP BY 1, 2"
		rows, options = r.SQL(counts, rows.View("t")), append(options, dalang.Key("digit", "part"))
	}
	return rows.Write(ctx, r.out(), r.mode, options...)
}

func (r *relay) once() error { return r.run(r.t.Context(), dalang.Incremental("relay")) }

// totals returns the count and the sum of the numbers that have arrived.
func (r *relay) totals() string {
	query := "SELECT count(*), sum(n) FROM t"
	if r.mode == dalang.Upsert {
		query = "SELECT sum(total), sum(sum) FROM t"
	}
	return conformance.Listing(r.t, r.SQL(query, r.Read[dalang.Record](r.out()).View("t")))
}

func (r *relay) wantAll() {
	r.t.Helper()
	Is(r.t, r.totals(), fmt.Sprint(r.fed, r.fed*(r.fed-1)/2))
}

// Each child ends one step later in its batch than the one before. The first creates the table.
func TestAKillAtEachStepOfALakesBatch(t *testing.T) {
	eachRelay(t, func(t *testing.T, open func(string) *relay) {
		if dir := os.Getenv(childVariable); dir != "" {
			last, _ := strconv.ParseInt(flag.Arg(0), 10, 64)
			var calls atomic.Int64
			Must(t, storage.WithFaults(dir, func(op, _ string) error {
				if (op == "sync" || op == "rename") && calls.Add(1) == last {
					self, _ := os.FindProcess(os.Getpid())
					return self.Kill()
				}
				return nil
			}, open(dir).once))
			return
		}
		for last, killed := 1, true; killed; last++ {
			r := open(t.TempDir())
			killed = false
			for range 2 {
				r.feed()
				child := again(t, r.dir)
				child.Args = append(child.Args, strconv.Itoa(last))
				err := child.Run()
				if child.ProcessState.ExitCode() >= 0 {
					Must(t, err)
				}
				killed = killed || err != nil
				Must(t, r.once())
				r.wantAll()
			}
			Is(t, killed || last > 5, true)
		}
	})
}

func TestAFailureOfEachCallOfALakesBatch(t *testing.T) {
	eachRelay(t, func(t *testing.T, open func(string) *relay) {
		for n, struck := int64(1), true; struck; n++ {
			r := open(t.TempDir())
			r.feed()
			Must(t, r.once())
			r.feed()
			var calls atomic.Int64
			err := storage.WithFaults(r.dir, func(op, _ string) error {
				if op != "read" && op != "write" && calls.Add(1) == n {
					return syscall.EIO
				}
				return nil
			}, r.once)
			struck = calls.Load() >= n
			if err != nil {
				WantError(t, err, syscall.EIO.Error())
				Must(t, r.once())
			}
			r.wantAll()
		}
	})
}

// The rival commits while the first copy writes its rows, or its commit. Either may be creating the table.
func TestASecondCopyIsFencedInALake(t *testing.T) {
	eachRelay(t, func(t *testing.T, open func(string) *relay) {
		for _, step := range []string{".parquet", "/_dalang/"} {
			r := open(t.TempDir())
			for range 2 {
				r.feed()
				var hasStruck atomic.Bool
				err := storage.WithFaults(r.dir, func(op, path string) error {
					isStep := strings.Contains(path, step) || strings.Contains(path, "/snap-")
					if op == "create" && isStep && !hasStruck.Swap(true) {
						Must(t, open(r.dir).once())
					}
					return nil
				}, r.once)
				if !errors.Is(err, dalang.ErrFenced) {
					t.Errorf("at %s the first copy gave %v", step, err)
				}
				r.wantAll()
			}
		}
	})
}

// Followers are stopped at any batch, also within a commit of the source. Maintenance runs on both tables meanwhile.
func TestFollowingALakeInSmallBatches(t *testing.T) {
	eachRelay(t, func(t *testing.T, open func(string) *relay) {
		r := open(t.TempDir())
		for range 3 {
			r.feed()
		}
		// follow returns the lag after each of some batches.
		follow := func(batches int) (lags []int64) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			follower := *r
			follower.Harness = new(Harness)
			follower.Session = dalang.New(dalang.WithConfig(dalang.Config{"dalang.state": "off"}), dalang.OnReport(func(report *dalang.Report) {
				if p := report.Position; p != nil && len(p.Sources) > 0 && len(lags) < batches {
					lags = append(lags, p.Sources[0].Lag)
				}
				if len(lags) == batches {
					stop()
				}
			}))
			defer follower.Close()
			Must(t, follower.run(ctx, dalang.Follow("relay"), dalang.BatchRows(7), dalang.Every(time.Millisecond)))
			return lags
		}
		maintain := func(table dalang.Location) {
			_, err := r.Maintain(t.Context(), table, dalang.Maintenance{})
			Must(t, err)
		}
		Equal(t, follow(3), []int64{25, 20, 15})
		r.feed()
		maintain(r.in())
		Equal(t, follow(4), []int64{20, 15, 10, 5})
		Equal(t, follow(1), []int64{0})
		r.wantAll()

		ctx, stop := context.WithCancel(t.Context())
		var following sync.WaitGroup
		following.Go(func() { Must(t, open(r.dir).run(ctx, dalang.Follow("relay"), dalang.Every(time.Millisecond))) })
		for range rounds(4) {
			r.feed()
			r.feed()
			maintain(r.in())
			maintain(r.out())
		}
		stop()
		following.Wait()
		Must(t, r.once())
		r.wantAll()
	})
}
