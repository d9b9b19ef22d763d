package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dalang/dalang/internal/relational/sql"
)

// readText refuses a pipe or a device, since Ctrl-C could not end the wait for one.
func readText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return string(text), err
}

// A part of a script is one dot command, or all the SQL between two.
type part struct {
	text      string
	line      int
	isCommand bool
}

// partsOf takes a line for a command only where a statement could start, and so not within a string or a comment.
func partsOf(script string) (parts []part) {
	script = strings.TrimPrefix(script, "\ufeff")
	number, offset := 1, 0
	firstLine, start := number, offset // of the SQL since the last command
	for line := range strings.Lines(script) {
		if isCommand(line) && sql.ReadDraft(script[start:offset]).IsFinished() {
			parts = append(parts, part{script[start:offset], firstLine, false}, part{line, number, true})
			firstLine, start = number+1, offset+len(line)
		}
		number, offset = number+1, offset+len(line)
	}
	return append(parts, part{script[start:], firstLine, false})
}

// isCommand also takes the words with which people try to leave, or to get help.
func isCommand(line string) bool {
	line = strings.TrimSpace(line)
	bare := strings.ToLower(strings.TrimSuffix(line, ";"))
	return strings.HasPrefix(line, ".") || slices.Contains([]string{"help", "exit", "quit", `\q`}, bare)
}

// IsFinished implements terminal.Language.
func (*shell) IsFinished(text string) bool {
	// Most lines settle it alone, so a long statement is not read anew after each.
	last := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	mayEndInComment := strings.Contains(last, "--") || strings.HasSuffix(last, "*/")
	if last != "" && !strings.HasSuffix(last, ";") && !mayEndInComment && !isCommand(last) {
		return false
	}
	parts := partsOf(text)
	return sql.ReadDraft(parts[len(parts)-1].text).IsFinished()
}

// An action is a statement or a command that has been parsed.
type action struct {
	line int
	run  func(context.Context) error
}

func (s *shell) parse(script string) (actions []action, _ error) {
	for _, p := range partsOf(script) {
		if p.isCommand {
			run, err := s.parseCommand(p.text)
			if err != nil {
				return nil, err
			}
			actions = append(actions, action{p.line, run})
			continue
		}
		// The empty lines make errors count from the start of the script.
		statements, err := sql.Script(strings.Repeat("\n", p.line-1)+p.text, nil, nil)
		if err != nil {
			return nil, err
		}
		for _, statement := range statements {
			run := func(ctx context.Context) error { return s.runStatement(ctx, statement) }
			actions = append(actions, action{statement.Line, run})
		}
	}
	return actions, nil
}

// runScript runs nothing unless all of it parses, and stops at the first failure, as dalang sql does.
func (s *shell) runScript(ctx context.Context, script string) error {
	actions, err := s.parse(script)
	if err != nil {
		return err
	}
	for _, a := range actions {
		err := errCancelled
		if ctx.Err() == nil {
			err = a.run(ctx)
		}
		if err != nil && len(actions) > 1 && !errors.Is(err, errQuit) {
			return fmt.Errorf("%w\n%s", err, sql.Statement{Line: a.line}.Stopped())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
