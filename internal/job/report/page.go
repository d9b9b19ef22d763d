package report

import (
	_ "embed"
	"html/template"
	"strings"

	"github.com/dustin/go-humanize"
)

//go:embed page.html
var pageText string

// HTML returns a page that needs no other file and has no script.
func (r Report) HTML() string { return Page([]Report{r}) }

type jobView struct {
	Report
	Headline string
	Drawing  drawing
	Undrawn  error
	Stages   []stageBar
}

// Page is HTML for several jobs.
func Page(reports []Report) string {
	var jobs []jobView
	for _, r := range reports {
		job := jobView{Report: r, Headline: r.headline(), Stages: r.stages()}
		if len(r.Operators) > 0 {
			job.Drawing, job.Undrawn = r.draw()
		}
		jobs = append(jobs, job)
	}
	page := template.Must(template.New("page").Funcs(template.FuncMap{
		"revisions":  Report.revisions,
		"ending":     Report.ending,
		"duration":   Duration,
		"join":       strings.Join,
		"fill":       Report.fill,
		"title":      Operator.title,
		"figures":    Operator.figures,
		"surprising": Operator.surprising,
		"comma":      humanize.Comma,
		"baseline":   func(line int) float64 { return lineHeight * float64(line+1) },
	}).Parse(pageText))
	var out strings.Builder
	if err := page.Execute(&out, jobs); err != nil {
		panic(err) // only a broken template can fail
	}
	return out.String()
}
