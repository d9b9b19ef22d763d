package server

import (
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/frontend/jsonplan"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/sql"
)

// A query is the SQL of a job, as its page shows it.
type query struct {
	text string
	// place is set if there is only one text, and no line of a program has made it. It would then tell nothing.
	place string
	// namesJob says that the job's name only repeats the text.
	namesJob bool
}

func queryOf(p *jsonplan.Plan) query {
	hasNone := func(o jsonplan.Operator) bool { return o.SQL == "" }
	operators := slices.DeleteFunc(slices.Clone(p.Operators), hasNone)
	if len(operators) == 1 && strings.HasPrefix(operators[0].At, "operator ") {
		return query{text: operators[0].SQL, place: operators[0].At}
	}
	var texts []string
	for _, o := range operators {
		texts = append(texts, "-- "+o.At+"\n"+o.SQL)
	}
	return query{text: strings.Join(texts, "\n\n")}
}

// setQuery keeps the start of one, without its secrets.
func (j *job) setQuery(q query) {
	const mostBytes = 16 << 10
	q.text = sql.Masked(q.text)
	if len(q.text) > mostBytes {
		q.text = strings.ToValidUTF8(q.text[:mostBytes], "") + "…"
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.query = q
}

// page draws a job in any state, also one that has no plan.
func (j *job) page() string {
	j.mu.Lock()
	r, q := report.Report{}, j.query
	if j.report != nil {
		r = *j.report
	} else if !q.namesJob {
		r.Job = j.status.Name
	}
	r.Error, r.Cancelled, r.Query = j.status.Error, j.status.State == cancelled, q.text
	j.mu.Unlock()
	r.Operators = slices.Clone(r.Operators)
	for i := range r.Operators {
		if r.Operators[i].Line == q.place {
			r.Operators[i].Line = ""
		}
	}
	return r.HTML()
}
