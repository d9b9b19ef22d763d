package store_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/system/storage"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
)

func (p place) load(lines dalang.Data[string]) error {
	return lines.Write(p.t.Context(), dalang.TextFile(p.url("out/")), dalang.Append, dalang.Incremental("a"))
}

func (p place) loadNew() error { return p.load(p.ReadText(p.url("in/"))) }

func testNamedJobs(t *testing.T, p place) {
	Must(t, p.write("in/", dalang.Append, "a"))
	Must(t, errors.Join(p.loadNew(), p.loadNew()))
	Must(t, p.write("out/", dalang.Append, "other"))
	p.put("in/0.txt", "b\n")
	var rival error
	overtake := sync.OnceFunc(func() { rival = p.loadNew() })
	err := p.load(p.ReadText(p.url("in/")).Map(func(line string) string { overtake(); return line }))
	Must(t, rival)
	Is(t, errors.Is(err, dalang.ErrFenced), true)
	Must(t, p.loadNew())
	p.want("out/", "a", "other", "b")

	p.put("in/0.txt", "changed\n")
	Is(t, errors.Is(p.loadNew(), format.ErrCannotFollow), true)
	Must(t, p.ResetPosition(t.Context(), dalang.TextFile(p.url("out/")), "a"))
	Equal(t, p.keys("out/"+storage.StateFolder+"/"), nil)
	WantParts(t, p.content("out/_SUCCESS"), `{"dalang":2,`)

	// This is how the first release with named jobs has written it.
	const position = `"{\"version\":1,\"id\":\"A\",\"copy\":\"A\",\"batch\":7,\"time\":\"2026-01-01T00:00:00Z\"}"`
	Must(t, p.write("stored/", dalang.Create, "a"))
	const start = `{"dalang":3,"jobs":{"version":1,"positions":{"a":` + position + `}},`
	p.put("stored/_SUCCESS", strings.Replace(p.content("stored/_SUCCESS"), `{"dalang":2,`, start, 1))
	Must(t, p.write("stored/", dalang.Append, "b"))
	p.want("stored/", "a", "b")
	positions, err := p.Positions(t.Context(), dalang.TextFile(p.url("stored/")))
	Must(t, err)
	Is(t, positions[0].Batch, 7)
}

// From its nth write on, no request of a batch is heeded. To the store that is a job which was killed just then.
func testBatchCutAtEachStep(t *testing.T, direct place) {
	var want []string
	for last, wasCut := int64(1), true; wasCut; last++ {
		want = append(want, fmt.Sprint(last))
		direct.put(fmt.Sprint("in/", last), fmt.Sprintln(last))
		var writes atomic.Int64
		cut, _ := direct.behind(dalang.Config{"dalang.store.attempts": "1", "dalang.store.patience": "1ms"}, func(r *http.Request) teststore.Fault {
			if !slices.Contains([]string{"GET", "HEAD"}, r.Method) && strings.Contains(r.URL.String(), direct.prefix) {
				writes.Add(1)
			}
			if writes.Load() >= last {
				return teststore.Unavailable
			}
			return teststore.Pass
		})
		_ = cut.loadNew()
		wasCut = writes.Load() >= last
		Must(t, direct.loadNew())
		direct.want("out/", want...)
	}
}
