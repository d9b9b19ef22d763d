// Package shell is the SQL shell of the command.
//
//	shell.go     the loop, and Ctrl-C
//	script.go    a text as statements and dot commands
//	run.go       a statement as a job
//	commands.go  the dot commands, of which .save is in views.go
//	rows.go      the rows that are kept of a result, which table.go fits to the window
//	complete.go  what Tab offers
//	history.go   what was typed in earlier runs
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/terminal"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/sql"
)

// Options are what the command gives a shell.
type Options struct {
	Session *executor.Session
	// Mode is the first, as .mode names it.
	Mode          string
	ShowsProgress bool
	// Printer returns the sink that writes rows as csv, json or jsonl.
	Printer func(style string, out io.Writer) plan.Op
}

type shell struct {
	Options
	// life ends with the shell, while Ctrl-C ends only the context of what was last entered.
	life  context.Context
	out   *os.File
	views sql.Views
	// definitions has the text of every view that there has been, for .save to know what it may replace.
	definitions map[string]bool

	showsTimes bool
	// mostRows is 0 for as many as the window has room for.
	mostRows int
	// openScripts counts the files that .read is within.
	openScripts int

	// lastRead is the last query that has worked.
	lastRead string
	// tables and columns remember what Tab has found since the last statement.
	tables  []string
	columns map[string]table.Schema
}

var (
	errQuit      = errors.New("the shell was left")
	errCancelled = errors.New("cancelled")
)

// Run serves the terminal of standard input and output, until its user leaves or the context ends.
func Run(ctx context.Context, options Options) error {
	s := &shell{Options: options, life: ctx, out: os.Stdout, showsTimes: true, columns: map[string]table.Schema{}}
	s.definitions = map[string]bool{}
	// Between statements too, SIGINT must not end the process.
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, os.Interrupt)
	defer signal.Stop(ignored)

	past := openHistory(s.Session.StateFolder())
	editor := terminal.NewEditor(ctx, os.Stdin, s.out, terminal.Prompts{First: "dalang> ", Next: "   ...> "}, s)
	for ctx.Err() == nil {
		text, err := editor.Read(past.entries)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		wasInterrupted, err := s.enter(text, past)
		if wasInterrupted {
			editor.Discard()
		}
		if errors.Is(err, errQuit) {
			return nil
		}
		if err != nil {
			s.complain(err)
		}
	}
	return nil
}

func (s *shell) enter(text string, past *history) (wasInterrupted bool, _ error) {
	ctx, stop := signal.NotifyContext(s.life, os.Interrupt)
	defer stop()
	// Writing the history takes time, during which Ctrl-C must count.
	if err := past.add(text); err != nil {
		s.say("warning: the history is not kept: " + err.Error())
	}
	err := s.runScript(ctx, text)
	if ctx.Err() != nil {
		s.say("") // ends the line in which the terminal has shown ^C
	}
	return ctx.Err() != nil, err
}

// say writes lines, any part of which may come from data.
func (s *shell) say(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(s.out, terminal.VisibleLines(line))
	}
}

func (s *shell) complain(err error) {
	if errors.Is(err, errCancelled) {
		s.say(err.Error())
	} else {
		s.say("error: " + err.Error())
	}
}

// plainly leaves out of a job's error that it comes from dalang and from SQL, as all do here.
func plainly(err error) error {
	return errors.New(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "dalang: "), "SQL: "))
}
