package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/frontend/terminal"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/storage"
)

type maintainFlags struct {
	only                                []string
	keepVersions, keepOrphans, fileSize string
	dryRun, noWriters                   bool
	options                             optionFlags
}

func maintainCommand(c *configFlags) *cobra.Command {
	var f maintainFlags
	command := &cobra.Command{
		Use: "maintain [flags] TABLE", Short: "Compact an Iceberg or Delta table, and remove what it no longer needs",
		Long: "Maintain repairs a table's statistics, compacts its small files, merges its metadata, expires its old\n" +
			"versions and removes its orphans. The rows stay as they are, and other writers may go on.\n" +
			"TABLE is CATALOG.NAMESPACE.TABLE for Iceberg, and the folder for Delta.",
		Example: "  dalang maintain --config lake.properties --dry-run lake.db.events\n" +
			"  dalang maintain --only compact,expire --keep-versions 30d s3://bucket/orders/",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("maintain takes one table, but was given %d; see dalang maintain --help", len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error { return f.run(command.Context(), c, args[0]) },
	}
	flags := command.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "tell what would be done, with each file to be removed, and change nothing")
	flags.StringSliceVar(&f.only, "only", nil, "do only these `CHORES`: repair, compact, metadata, expire or orphans")
	flags.StringVar(&f.keepVersions, "keep-versions", "",
		"keep old versions for a `TIME` such as 30d or 12h (default: as the table says, or 7d)")
	flags.StringVar(&f.keepOrphans, "keep-orphans", "",
		"keep files that no version has for a `TIME` that is longer than any job which writes the table (default 7d)")
	flags.BoolVar(&f.noWriters, "no-writers", false, "no job is writing the table, so --keep-orphans may be under a day")
	flags.StringVar(&f.fileSize, "file-size", "", "make compacted files about `SIZE` (default: as the table says)")
	f.options.addTo(command, "give the table an option of its format, as `NAME=VALUE`, such as credentials=keys.json")
	return command
}

func (f maintainFlags) run(ctx context.Context, c *configFlags, name string) error {
	m, err := f.maintenance()
	if err != nil {
		return err
	}
	location, err := f.locate(name)
	if err != nil {
		return err
	}
	s, err := c.session(nil, executor.Options{}, map[string]string{platformsKey: "local"})
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	done, err := s.Maintain(ctx, location, "compaction", m)
	if err := errors.Join(err, f.print(os.Stdout, done)); err != nil {
		return failure{err}
	}
	return nil
}

func (f maintainFlags) maintenance() (m executor.Maintenance, err error) {
	m.DryRun = f.dryRun
	for _, chore := range f.only {
		m.Only = append(m.Only, format.Chore(strings.TrimSpace(chore)))
	}
	m.KeepVersions, err = parseAge("--keep-versions", f.keepVersions)
	if err != nil {
		return m, err
	}
	m.KeepOrphans, err = parseAge("--keep-orphans", f.keepOrphans)
	if err != nil {
		return m, err
	}
	if 0 < m.KeepOrphans && m.KeepOrphans < 24*time.Hour && !f.noWriters && !f.dryRun {
		const text = "--keep-orphans is under a day, so it could remove the files that a running job is about to commit; " +
			"if no job is writing the table, give --no-writers"
		return m, errors.New(text)
	}
	if f.fileSize != "" {
		size, err := humanize.ParseBytes(f.fileSize)
		m.FileBytes = int64(size)
		if err != nil || m.FileBytes <= 0 {
			return m, fmt.Errorf("--file-size is %q, but must be a size such as 256MB", f.fileSize)
		}
	}
	return m, m.Check()
}

// parseAge returns zero only for no text, since that stands for the default.
func parseAge(flag, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	spelled := text
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 32); err == nil && strings.HasSuffix(text, "d") {
		spelled = fmt.Sprint(days*24, "h")
	}
	age, err := time.ParseDuration(spelled)
	if err != nil || age < 0 {
		return 0, fmt.Errorf("%s is %q, but must be a time such as 30d or 12h", flag, text)
	}
	return max(age, time.Nanosecond), nil
}

// locate takes a name for Iceberg's if it has three parts, and is no folder.
func (f maintainFlags) locate(name string) (format.Location, error) {
	kind := "delta"
	_, notOnDisk := os.Stat(name)
	isOfCatalog := notOnDisk != nil && strings.Count(name, ".") >= 2 && !strings.ContainsAny(name, `/\`)
	if isOfCatalog || strings.HasSuffix(name, ".metadata.json") {
		kind = "iceberg"
	} else if notOnDisk != nil && !storage.IsRemote(name) && !strings.ContainsAny(name, `/\`) {
		return nil, fmt.Errorf("%q is neither CATALOG.NAMESPACE.TABLE of Iceberg nor the folder of a Delta table", name)
	}
	connector, err := format.ConnectorNamed(kind)
	if err != nil {
		return nil, err
	}
	options, err := f.options.typed(connector, name)
	if err != nil {
		return nil, err
	}
	return connector.Locate(name, options)
}

func (f maintainFlags) print(out io.Writer, done []format.Upkeep) error {
	var text strings.Builder
	for _, upkeep := range done {
		fmt.Fprintf(&text, "%-9s %s\n", upkeep.Chore, cmp.Or(terminal.Visible(upkeep.Summary), "nothing to do"))
		if !f.dryRun {
			continue
		}
		for _, file := range upkeep.Removed {
			fmt.Fprintf(&text, "  %s\n", terminal.Visible(storage.Redact(file)))
		}
	}
	if f.dryRun && done != nil {
		text.WriteString("This was a dry run, and nothing has changed.\n")
	}
	_, err := io.WriteString(out, text.String())
	return err
}
