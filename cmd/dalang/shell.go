package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/dalang/dalang/internal/frontend/shell"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/config"
	"github.com/dalang/dalang/internal/system/storage"
)

func isInteractive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// addShell makes the bare command a shell on a terminal. Elsewhere it prints its help.
func addShell(root *cobra.Command, c *configFlags) {
	var f sqlFlags
	f.databases.addTo(root)
	root.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case isInteractive():
			return f.runShell(command, c)
		case f.databases != nil:
			return errors.New("the shell needs a terminal; for a script, use dalang sql - < FILE")
		}
		return command.Help()
	}
}

func (f sqlFlags) checkForShell(command *cobra.Command) (err error) {
	ofShell := []string{"db", "format", "raw-formulas", "config", "set", "platforms"}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(ofShell, flag.Name) {
			err = fmt.Errorf("--%s needs a query; see dalang sql --help", flag.Name)
		}
	})
	if err != nil {
		return err
	}
	_, err = f.sink(nil) // checks --format
	return err
}

func (f sqlFlags) runShell(command *cobra.Command, c *configFlags) error {
	if err := f.checkForShell(command); err != nil {
		return err
	}
	databases, err := f.databases.open()
	if err != nil {
		return err
	}
	values, err := c.values()
	if err != nil {
		return err
	}
	// The shell draws the progress itself, since only it knows when rows are on the screen.
	showsProgress := config.Merge(values).Bool(executor.ProgressKey, true)
	c.pairs = append(c.pairs, executor.ProgressKey+"=false")
	session, err := c.session(databases, executor.Options{}, map[string]string{platformsKey: embedded(databases)})
	if err != nil {
		return err
	}
	defer session.Close()
	storage.RefuseStdin("the shell reads its statements from there")
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM)
	defer stop()

	fmt.Printf("dalang %s. End a statement with a semicolon; .help shows more.\n", version)
	return failureOf(shell.Run(ctx, shell.Options{
		Session: session, Mode: cmp.Or(f.format, "table"), ShowsProgress: showsProgress,
		Printer: func(style string, out io.Writer) plan.Op {
			return printer{style: style, rawFormulas: f.rawFormulas, out: out}
		},
	}))
}
