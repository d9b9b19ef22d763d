package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
)

func positionCommand(c *configFlags) *cobra.Command {
	var target sqlFlags
	var reset string
	var asJSON bool
	command := &cobra.Command{
		Use: "position [flags]", Short: "Show or reset how far the named jobs that write a target have come",
		Long: "Position shows what dalang sql --incremental and --follow have stored in a target.\n" +
			"After --reset, that job reads its sources from their start. The rows that it has written stay.",
		Example: "  dalang position --db shop=postgres://ann@db/shop --table shop.events\n" +
			"  dalang position --out events.parquet/ --reset nightly",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			databases, err := target.databases.open()
			if err != nil {
				return err
			}
			s, err := c.session(databases, executor.Options{}, map[string]string{platformsKey: "local"})
			if err != nil {
				return err
			}
			defer s.Close()
			location, err := target.namedTarget(command.Context(), s, databases)
			if err != nil {
				return err
			}
			if command.Flags().Changed("reset") {
				return failureOf(s.ResetPosition(command.Context(), location, reset))
			}
			positions, err := s.Positions(command.Context(), location)
			if err != nil {
				return failureOf(err)
			}
			return failureOf(printPositions(positions, asJSON))
		},
	}
	target.databases.addTo(command)
	target.options.addTo(command, "give --out an option of its format, as `NAME=VALUE`, such as credentials=keys.json")
	flags := command.Flags()
	flags.StringVar(&target.table, "table", "", "the target is the table `NAME`, as for dalang sql")
	flags.StringVar(&target.out, "out", "", "the target is the folder, the Delta table or the topic at `URL`")
	flags.StringVar(&target.format, "format", "", "the `FORMAT` of --out, if its name does not show that")
	flags.StringVar(&reset, "reset", "", "remove the position and the state of the job `NAME`")
	flags.BoolVar(&asJSON, "json", false, "print a JSON object for each job")
	command.MarkFlagsOneRequired("table", "out")
	command.MarkFlagsMutuallyExclusive("table", "out")
	return command
}

func (f *sqlFlags) namedTarget(
	ctx context.Context, s *executor.Session, databases []platform.Platform,
) (format.Location, error) {
	if f.table != "" {
		return f.tableLocation(databases)
	}
	if err := f.recognizeTable(ctx, s.Stores()); err != nil {
		return nil, failure{err}
	}
	if format.NeedsFormat(f.out) && f.format == "" {
		f.format = "parquet" // a folder keeps positions in one way, whatever its files are
	}
	return f.fileLocation()
}

// failureOf marks an error that is no mistake of usage, unless it is nil.
func failureOf(err error) error {
	if err == nil {
		return nil
	}
	return failure{errors.New(strings.TrimPrefix(err.Error(), "dalang: "))}
}

func printPositions(positions []report.Position, asJSON bool) error {
	if len(positions) == 0 {
		fmt.Fprintln(os.Stderr, "no named job has a position in this target")
	}
	for _, p := range positions {
		if asJSON {
			if err := json.NewEncoder(os.Stdout).Encode(p); err != nil {
				return err
			}
			continue
		}
		fmt.Printf("%v; committed at %s\n", p, p.Time.Format(time.RFC3339))
		for _, source := range p.Sources {
			fmt.Println(" ", source)
		}
	}
	return nil
}
