package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/kernel"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/sql"
)

// A scriptRunner runs the statements of dalang sql, each as one job.
type scriptRunner struct {
	sqlFlags
	session *executor.Session
	views   sql.Views
	// last is the report of the latest job.
	last *report.Report
}

// runAll gives the rows of the last statement to a sink, and prints those of the others.
func (r *scriptRunner) runAll(ctx context.Context, statements []sql.Statement, sink plan.Op) error {
	if len(statements) == 0 {
		return errors.New("the text has no statement")
	}
	last := statements[len(statements)-1]
	if r.out+r.table != "" && (last.Kind != sql.Reading || last.Explains) {
		return errors.New("--out and --table take the rows of the last statement, which must be a query")
	}
	writes := func(s sql.Statement) bool { return s.Kind == sql.Writing }
	if r.naming.isNamed && slices.ContainsFunc(statements, writes) {
		return errors.New("only the last query is incremental, so each run would repeat the script's other writes")
	}
	for i, s := range statements {
		into := sink
		if i < len(statements)-1 && r.out+r.table != "" {
			into = r.printer("")
		}
		err := r.runOne(ctx, s, into, i == len(statements)-1)
		if err != nil && len(statements) > 1 {
			return fmt.Errorf("%w\n%s", err, s.Stopped())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *scriptRunner) runOne(ctx context.Context, s sql.Statement, sink plan.Op, isLast bool) (err error) {
	if s.Kind == sql.Definition {
		r.views, err = s.Define(r.views)
	}
	if err != nil {
		return err
	}
	if s.Kind == sql.Definition || s.Explains {
		sink = kernel.ForEach[table.Record]{F: func(table.Record) error { return nil }}
	}
	records := codec.Of[table.Record]()
	output := plan.NewNode(sql.Seeing(r.views, s.Op), records, plan.NoSite)
	if s.Kind != sql.Writing {
		output = plan.NewNode(sink, records, plan.NoSite, output)
	}
	request := executor.Request{Outputs: []*plan.Node{output}}
	switch {
	case s.Kind == sql.Definition:
		_, err = r.session.Explain(ctx, request)
	case s.Explains || r.explain:
		r.last, err = r.session.ExplainOrAnalyze(ctx, request, s.Analyzes && !r.explain)
		if err == nil {
			fmt.Print(r.last)
		}
	case r.naming.isNamed && isLast:
		log := batchLog{namingFlags: r.naming, analyzes: r.analyze}
		log.known, _ = r.session.Configured()
		request.OnBatch, request.OnOutage = log.tell, tellOutage
		err = r.session.Run(ctx, request)
	default:
		err = r.session.Run(ctx, request)
		r.tellOutcome(err)
	}
	return err
}

func (r *scriptRunner) tellOutcome(failure error) {
	if r.analyze {
		fmt.Fprint(os.Stderr, r.last)
	} else if known, _ := r.session.Configured(); failure == nil {
		for _, warning := range r.last.Warnings[len(known):] {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
	}
}
