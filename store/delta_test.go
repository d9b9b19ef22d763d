package store_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/delta"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
)

func (p place) appendToDelta(id int) error {
	row := p.SQL("SELECT $1 AS id, 'a b/%' || $1 % 2 AS k", id)
	return row.Write(p.t.Context(), delta.Table(p.url("t"), delta.PartitionBy("k")), dalang.Append)
}

// The writers all create the table, and make enough commits for a checkpoint.
func testDelta(t *testing.T, p place) {
	const writers, turns = 3, 4
	failures := make([]error, writers*turns)
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for turn := range turns {
				failures[writer*turns+turn] = p.appendToDelta(writer*turns + turn)
			}
		})
	}
	group.Wait()
	Must(t, errors.Join(failures...))
	WantText(t, p.SQL("SELECT count(*), sum(id), max(k) FROM $1", p.url("t")), `{"count":12,"sum":66,"max":"a b/%1"}`)
	WantParts(t, fmt.Sprint(p.keys("t/_delta_log/")), "10.checkpoint.parquet", "11.json _last_checkpoint]")
	WantError(t, p.write("t/plain.txt", dalang.Create, "x"), "is a Delta table")

	_, err := p.Exec(t.Context(), fmt.Sprintf("DELETE FROM '%s' WHERE id > 5", p.url("t/")))
	Must(t, err)
	_, err = p.Maintain(t.Context(), delta.Table(p.url("t")), dalang.Maintenance{})
	Must(t, err)
	WantText(t, p.SQL("SELECT sum(id) FROM $1", p.url("t")), `{"sum":15}`)
	WantText(t, p.SQL("SELECT sum(id) FROM delta($1, version => 11)", p.url("t")), `{"sum":66}`)

	// A follower takes the table as it is, and then each commit.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var failure error
	rows, copied := p.SQL("SELECT id FROM $1", p.url("t")), delta.Table(p.url("copy"))
	Must(t, rows.Write(ctx, copied, dalang.Append, dalang.Incremental("copy")))
	group.Go(func() {
		defer stop()
		failure = rows.Write(ctx, copied, dalang.Append, dalang.Follow("copy"), dalang.Every(20*time.Millisecond))
	})
	for id := range 2 {
		Must(t, p.appendToDelta(100+id))
		for ctx.Err() == nil && len(Collect(t, p.Read[dalang.Record](copied))) < 7+id {
			time.Sleep(20 * time.Millisecond)
		}
	}
	stop()
	group.Wait()
	Must(t, failure)
	WantText(t, p.Read[dalang.Record](copied).Select("sum(id)"), `{"sum":216}`)

	_, err = p.Exec(t.Context(), fmt.Sprintf("DROP TABLE '%s'; DROP TABLE '%s'", p.url("t"), p.url("copy")))
	Must(t, err)
	Equal(t, p.keys(""), nil)
}

func testLostDeltaCommit(t *testing.T, direct place) {
	Must(t, direct.appendToDelta(1))
	isOfCommit := func(r *http.Request) bool { return strings.Contains(r.URL.Path+r.URL.RawQuery, "01.json") }
	isPut := func(r *http.Request) bool { return isConditional(r) || r.URL.Query().Has("ifGenerationMatch") }

	// The commit is found in the log, and so is not made again.
	var lost atomic.Bool
	p, _ := direct.behind(nil, func(r *http.Request) teststore.Fault {
		if r.Method != http.MethodGet && isPut(r) && isOfCommit(r) && !lost.Swap(true) {
			return teststore.Lose
		}
		return teststore.Pass
	})
	Must(t, p.appendToDelta(2))
	Is(t, lost.Load(), true)
	WantText(t, direct.SQL("SELECT sum(id) FROM $1", p.url("t")), `{"sum":3}`)

	// If the store stays silent, the files of the commit must stay.
	lost.Store(false)
	p, _ = direct.behind(dalang.Config{"dalang.store.patience": "50ms"}, func(r *http.Request) teststore.Fault {
		if !strings.Contains(r.URL.Path+r.URL.RawQuery, "02.json") {
			return teststore.Pass
		}
		if r.Method != http.MethodGet && isPut(r) && !lost.Swap(true) {
			return teststore.Lose
		}
		if lost.Load() {
			return teststore.Unavailable
		}
		return teststore.Pass
	})
	WantError(t, p.appendToDelta(4), "it is not known whether version 2 was committed")
	WantText(t, direct.SQL("SELECT sum(id) FROM $1", p.url("t")), `{"sum":7}`)
}
