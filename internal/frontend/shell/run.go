package shell

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/terminal"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/sql"
)

// request gives the rows of a statement to a sink, unless it writes.
func request(statement sql.Statement, views sql.Views, sink plan.Op) executor.Request {
	records := codec.Of[table.Record]()
	output := plan.NewNode(sql.Seeing(views, statement.Op), records, plan.NoSite)
	if statement.Kind != sql.Writing {
		output = plan.NewNode(sink, records, plan.NoSite, output)
	}
	return executor.Request{Outputs: []*plan.Node{output}}
}

func (s *shell) runStatement(ctx context.Context, statement sql.Statement) error {
	s.tables = nil
	clear(s.columns)
	started := time.Now()
	var footer []string
	var err error
	switch {
	case statement.Kind == sql.Definition:
		err = s.define(ctx, statement)
	case statement.Explains:
		err = s.explain(ctx, statement)
	case statement.Kind == sql.Reading:
		footer, err = s.read(ctx, statement)
	default:
		_, err = s.runJob(ctx, statement, s.newDisplay(), nil)
	}
	switch {
	case err != nil && ctx.Err() != nil && statement.Kind != sql.Writing:
		return errCancelled // but the error of a write may say what has become of its target
	case err != nil:
		return plainly(err)
	case s.showsTimes:
		footer = append(footer, fmt.Sprintf("%.3f s", time.Since(started).Seconds()))
	}
	if footer != nil {
		s.say("(" + strings.Join(footer, ", ") + ")")
	}
	return nil
}

// define changes the views only if the new one can be planned.
func (s *shell) define(ctx context.Context, statement sql.Statement) error {
	views, err := statement.Define(s.views)
	if err != nil {
		return err
	}
	if _, err := s.Session.Explain(ctx, request(statement, views, &keptRows{})); err != nil {
		return err
	}
	s.views = views
	for _, text := range views {
		s.definitions[text] = true
	}
	return nil
}

func (s *shell) explain(ctx context.Context, statement sql.Statement) (err error) {
	var last *report.Report
	if statement.Analyzes {
		last, err = s.runJob(ctx, statement, s.newDisplay(), &keptRows{})
	} else {
		last, err = s.Session.Explain(ctx, request(statement, s.views, &keptRows{}))
	}
	if err == nil {
		s.say(strings.TrimSuffix(last.String(), "\n"))
	}
	return err
}

// read shows the rows of a query, and returns what there is to say below them.
func (s *shell) read(ctx context.Context, statement sql.Statement) (footer []string, _ error) {
	display, verb := s.newDisplay(), sql.ReadDraft(statement.Text).Verb()
	rows := &keptRows{most: s.rowsToShow(verb), keepsWholeValues: s.Mode == lineMode}
	var sink plan.Op = rows
	if s.Mode != tableMode && s.Mode != lineMode {
		sink = s.Printer(s.Mode, display)
	}
	if _, err := s.runJob(ctx, statement, display, sink); err != nil {
		return nil, err
	}
	s.lastRead = statement.Text

	var lines []string
	width, _ := terminal.Size(s.out)
	switch {
	case s.Mode == tableMode && verb == "summarize":
		lines, footer = rows.asPanels(width), rows.counts(len(rows.schema))
	case s.Mode == tableMode:
		var shownColumns int
		lines, shownColumns = rows.asTable(width)
		footer = rows.counts(shownColumns)
	case s.Mode == lineMode:
		lines, footer = rows.asLines(), rows.counts(len(rows.schema))
	}
	for _, line := range lines {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.say(line)
	}
	return footer, nil
}

// rowsToShow leaves none out of a list of tables or of columns.
func (s *shell) rowsToShow(verb string) int {
	// Around the rows stand the statement, the header, the gap, the footer and the next prompt.
	const otherLines, fewest = 7, 4
	if slices.Contains([]string{"show", "describe", "summarize"}, verb) {
		return allRows
	}
	if s.mostRows > 0 {
		return s.mostRows
	}
	_, height := terminal.Size(s.out)
	return max(height-otherLines, fewest)
}

// runJob shows the progress and the warnings of a job, and returns its last report.
func (s *shell) runJob(ctx context.Context, statement sql.Statement, d *display, sink plan.Op) (*report.Report, error) {
	job := request(statement, s.views, sink)
	job.Watch = d.watch
	err := s.Session.Run(ctx, job)
	d.finish()
	if err != nil {
		return nil, err
	}
	known, _ := s.Session.Configured()
	for _, warning := range d.last.Warnings[len(known):] {
		s.say("warning: " + warning)
	}
	return d.last, nil
}

// A display is the terminal while a job runs. It shows the progress until the first rows are written.
type display struct {
	mu            sync.Mutex
	out           io.Writer
	progress      report.ProgressLine
	showsProgress bool
	isWithinLine  bool
	last          *report.Report
}

func (s *shell) newDisplay() *display {
	return &display{out: s.out, progress: report.ProgressLine{Terminal: s.out}, showsProgress: s.ShowsProgress}
}

func (d *display) watch(r *report.Report) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = r
	if d.showsProgress {
		d.progress.Update(r)
	}
}

func (d *display) endProgress() {
	if d.showsProgress {
		d.progress.Clear()
	}
	d.showsProgress = false
}

// Write takes whole rows, so no character is split between two calls.
func (d *display) Write(rows []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(rows) == 0 {
		return 0, nil
	}
	d.endProgress()
	d.isWithinLine = rows[len(rows)-1] != '\n'
	_, err := io.WriteString(d.out, terminal.VisibleLines(string(rows)))
	return len(rows), err
}

func (d *display) finish() {
	d.endProgress()
	if d.isWithinLine {
		fmt.Fprintln(d.out)
	}
}
