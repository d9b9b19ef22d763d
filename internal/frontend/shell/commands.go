package shell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/terminal"
)

const (
	tableMode = "table"
	lineMode  = "line"
)

// A command is a line that starts with a dot. All that follows its name is its one argument.
type command struct {
	name, help string
	// argument names what it takes, in brackets if that may be left out. choices, if set, has all that it may be.
	argument string
	choices  []string
	run      func(s *shell, ctx context.Context, argument string) error
}

func commands() []command {
	return []command{
		{name: ".help", help: "show this", run: (*shell).help},
		{name: ".tables", help: "list the views and the tables", run: (*shell).listTables},
		{name: ".schema", argument: "[TABLE]", help: "show the columns of one, or of all", run: (*shell).showSchemas},
		{
			name: ".mode", choices: []string{tableMode, lineMode, "csv", "json", "jsonl"},
			help: "set the form of results", run: (*shell).setMode,
		},
		{name: ".maxrows", argument: "N|all|auto", help: "set how many rows are shown", run: (*shell).setMostRows},
		{name: ".timer", choices: []string{"on", "off"}, help: "show how long statements take", run: (*shell).setTimer},
		{name: ".read", argument: "FILE", help: "run a script", run: (*shell).readScript},
		{name: ".save", argument: "FILE", help: "write the views as a script", run: (*shell).saveViews},
		{name: ".quit", help: "leave", run: func(*shell, context.Context, string) error { return errQuit }},
	}
}

func (c command) usage() string {
	return strings.TrimSpace(c.name + " " + c.argument + strings.Join(c.choices, "|"))
}

func (c command) takes(argument string) bool {
	switch {
	case c.choices != nil:
		return slices.Contains(c.choices, argument)
	case argument == "":
		return c.argument == "" || c.argument[0] == '['
	}
	return c.argument != ""
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

func commandNamed(name string) (command, error) {
	name = "." + strings.ToLower(strings.TrimPrefix(name, "."))
	if name == ".exit" || name == ".q" || name == `.\q` {
		name = ".quit"
	}
	position := slices.Index(commandNames(), name)
	if position < 0 {
		return command{}, fmt.Errorf("there is no command %s; .help lists them", table.Quote(name))
	}
	return commands()[position], nil
}

func (s *shell) parseCommand(line string) (run func(context.Context) error, _ error) {
	line = strings.TrimSuffix(strings.TrimSpace(line), ";")
	name := strings.Fields(line)[0]
	argument := strings.TrimSpace(line[len(name):])
	c, err := commandNamed(name)
	if err != nil {
		return nil, err
	}
	if !c.takes(argument) {
		return nil, errors.New("write " + c.usage())
	}
	return func(ctx context.Context) error { return c.run(s, ctx, argument) }, nil
}

func (s *shell) help(context.Context, string) error {
	for _, c := range commands() {
		s.say(fmt.Sprintf("%-33s%s", c.usage(), c.help))
	}
	s.say("", "A statement ends with a semicolon. Try SUMMARIZE 'file.csv'; or FROM 'file.csv';",
		"Tab completes, Ctrl-R searches the history, Ctrl-C cancels and Ctrl-D leaves.")
	return nil
}

func (s *shell) setMode(_ context.Context, mode string) error {
	s.Mode = mode
	return nil
}

func (s *shell) setTimer(_ context.Context, setting string) error {
	s.showsTimes = setting == "on"
	return nil
}

func (s *shell) setMostRows(_ context.Context, most string) error {
	n, err := strconv.Atoi(most)
	switch {
	case most == "auto":
		s.mostRows = 0
	case most == "all" || n == -1: // as in DuckDB
		s.mostRows = allRows
	case err == nil && n > 0:
		s.mostRows = n
	default:
		return errors.New(".maxrows takes a number from 1 on, all, or auto to fit the window")
	}
	return nil
}

func (s *shell) listTables(ctx context.Context, _ string) error {
	names, err := s.tableNames(ctx)
	if err != nil {
		return err
	}
	if names == nil {
		s.say("There are none. A file needs no table, as in FROM 'orders.csv';")
	}
	width, _ := terminal.Size(s.out)
	s.say(terminal.Columns(names, width)...)
	return nil
}

func (s *shell) showSchemas(ctx context.Context, name string) error {
	if name != "" {
		return s.showSchema(ctx, name)
	}
	names, err := s.tableNames(ctx)
	for _, name := range names {
		failure := s.showSchema(ctx, s.spelled(name))
		if ctx.Err() != nil {
			return errCancelled
		}
		err = errors.Join(err, failure)
	}
	return err
}

// showSchema takes a table as FROM names it.
func (s *shell) showSchema(ctx context.Context, name string) error {
	columns, err := s.columnsOf(ctx, "FROM "+name)
	if err != nil {
		return err
	}
	s.say(name)
	width := widest(columns.Names())
	for _, c := range columns {
		s.say(terminal.Visible("  " + c.Name + terminal.Padding(c.Name, width) + "  " + c.Type.String()))
	}
	views := slices.Sorted(maps.Keys(s.views))
	for _, position := range table.Match(strings.Trim(name, `"`), views) {
		s.say("  " + creation(s.views[views[position]]))
	}
	return nil
}

// unquoted takes a path with or without quotes.
func unquoted(path string) string {
	for _, quote := range []string{"'", `"`} {
		if len(path) > 1 && strings.HasPrefix(path, quote) && strings.HasSuffix(path, quote) {
			return path[1 : len(path)-1]
		}
	}
	return path
}

func (s *shell) readScript(ctx context.Context, path string) error {
	const deepest = 10
	if s.openScripts == deepest {
		return fmt.Errorf("scripts read each other more than %d deep, which is the limit", deepest)
	}
	s.openScripts++
	defer func() { s.openScripts-- }()
	script, err := readText(unquoted(path))
	if err != nil {
		return err
	}
	if err := s.runScript(ctx, script); err != nil {
		return fmt.Errorf("%s: %w", unquoted(path), err)
	}
	return nil
}
