package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/testing/testbrowser"
)

// TestPageInABrowser has testdata/inspection.html use the page, and write down what it sees.
func TestPageInABrowser(t *testing.T) {
	h := serve(t, Options{Jobs: 1, Queue: 1})
	ofSQL := func(name, query string) string {
		const plan = `{"name": %q, "operators": [{"op": "sql", "sql": %q}, {"op": "collect", "inputs": [0]}]}`
		return fmt.Sprintf(plan, name, query)
	}
	for _, plan := range []string{
		ofSQL(strings.Repeat("long", 100), "SELECT 1"),
		ofSQL("typo", "SELEC 1"),
		ofSQL("zero", `SELECT 1 / n FROM range(3) r(n) WHERE n::text NOT IN ('O''Brien', 'say "hi"')`),
	} {
		h.ask("GET", h.post(plan)+"/results", "")
	}
	stalled := h.post(h.long("<img src=x>"))
	h.await(stalled, `"waits":true`)
	h.await(stalled+"/report?format=text", "rows")
	h.post(ofSQL("next", "SELECT 2"))

	pages := http.NewServeMux()
	pages.Handle("/", h.Server)
	pages.Handle("/inspection.html", http.FileServer(http.Dir("testdata")))
	web := httptest.NewServer(pages)
	defer web.Close()
	h.want(testbrowser.Found(t, web.URL+"/inspection.html"),
		"states: queued, waits for its reader, failed, failed, succeeded\n",
		"injected: 0\n", "rows are counted: true\n", "tab stops: 3\n",
		"queued: This job waits for its turn, and has no plan yet., no plan\n",
		"typo: text/html, failed, SELEC 1\n",
		`literals: 'O''Brien', 'say "hi"'`, "places: false\n", "failed boxes: 1\n", "legend: true\n",
		"narrow list: true\n", "narrow plan: true\n", "filtered: zero\n",
		"forgotten: The server no longer has this job., no plan\n",
		"dead: The server does not answer., unknown, unknown, no plan\n", "another while dead: no plan\n",
		"refused: unknown\n",
		`asked: Cancel the job "<img src=x>"`, "declined: 0\n", "cancelled: cancelled\n", "kept: true, true, true\n",
		"done\n")
}

func TestRowsAreCountedWhereTheyAreFirstKnown(t *testing.T) {
	const unknown = -1 // within a database's statement
	r := &report.Report{Operators: []report.Operator{
		{Rows: unknown}, {Rows: 20, Inputs: []int{0}}, {Rows: 3}, {Rows: 60, Inputs: []int{1, 2}},
	}}
	if got := rowsRead(r); got != 23 {
		t.Errorf("got %d rows", got)
	}
}
