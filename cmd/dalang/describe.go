package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/frontend/terminal"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/relational/sql"
	"github.com/dalang/dalang/internal/system/storage"
)

type describeFlags struct {
	format  string
	options optionFlags
}

func describeCommand(c *configFlags) *cobra.Command {
	var f describeFlags
	command := &cobra.Command{
		Use: "describe [flags] URL", Short: "Show the columns, the types and the dialect of a file, a folder or a glob",
		Long: "Describe looks at the files as a query would before it reads them.\n" +
			"It ends with the call that pins what it has found, to be used after FROM.",
		Example: "  dalang describe orders.csv\n  dalang describe --option sheet=Sales report.xlsx",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				const text = "describe takes one URL, but was given %d; put a glob in quotes, or see dalang describe --help"
				return fmt.Errorf(text, len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error { return f.run(command.Context(), c, args[0]) },
	}
	command.Flags().StringVar(&f.format, "format", "", "read the files as `NAME`, such as csv (default: by their ending)")
	f.options.addTo(command, "read them with an option of the format, as `NAME=VALUE`")
	return command
}

func (f describeFlags) run(ctx context.Context, c *configFlags, url string) error {
	s, err := c.session(nil, executor.Options{}, map[string]string{platformsKey: "local"})
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	job := step.NewJob(s.Stores())
	defer job.Close()

	connector, err := f.connector(ctx, job, url)
	if err != nil {
		return err
	}
	options, err := f.options.typed(connector, url)
	if err != nil {
		return err
	}
	location, err := connector.Locate(url, options)
	if err != nil {
		return err
	}
	op, err := location.ReadOp(codec.Of[table.Record]())
	if err != nil {
		return err
	}
	source, hasColumns := op.(format.TableSource)
	if !hasColumns {
		return fmt.Errorf("%s has no columns", storage.Redact(url))
	}
	t, err := source.Open(ctx, job, nil)
	if err != nil {
		return failure{err}
	}
	if diagnoser, diagnoses := t.(format.Diagnoser); diagnoses {
		_, warnings := diagnoser.Diagnostics()
		for _, warning := range warnings {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
	}
	_, err = os.Stdout.Write(describe(url, connector, options, t))
	return err
}

func (f describeFlags) connector(ctx context.Context, job *step.Job, url string) (format.Connector, error) {
	if f.format != "" {
		return format.ConnectorNamed(f.format)
	}
	options, err := f.options.texts()
	if err != nil {
		return format.Connector{}, err
	}
	first, err := format.FirstFile(ctx, job, url, options)
	if err != nil {
		return format.Connector{}, failure{err}
	}
	connector, err := format.ConnectorFor(first)
	if err != nil {
		return connector, fmt.Errorf("%s: %w; give --format", storage.Redact(url), err)
	}
	return connector, nil
}

// describe returns the format, the columns, and the call with the options that were given and those that were found.
func describe(url string, connector format.Connector, options map[string]any, t format.Table) []byte {
	columns := t.Schema()
	if rejecter, rejects := t.(format.Rejecter); rejects && rejecter.Rejects() != nil {
		columns = columns[:len(columns)-len(format.RejectColumns)]
	}
	title := terminal.Visible(storage.Redact(url)) + ": " + connector.Name
	if sniffer, sniffs := t.(format.Sniffer); sniffs {
		layout, findings := sniffer.Dialect()
		title = strings.TrimSuffix(title+", "+terminal.Visible(layout), ", ")
		for _, finding := range findings {
			options[finding.Option] = finding.Value
		}
	}
	const typesOption = "types"
	types := typesText(columns)
	delete(options, typesOption)
	arguments := []string{literal(storage.Redact(url))}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		arguments = append(arguments, name+" => "+literal(options[name]))
	}
	call := connector.Name + "(" + strings.Join(arguments, ", ")
	if types != "" && slices.Contains(connector.Options, typesOption) {
		call += ",\n    " + typesOption + " => " + literal(types)
	}

	text := table.Of(table.Text)
	list := alignedTable{schema: table.Schema{{Name: "column", Type: text}, {Name: "type", Type: text}}}
	for i, c := range columns {
		cells := []string{terminal.Visible(c.Name), terminal.Visible(typeOrReason(t, i, c))}
		list.waiting = append(list.waiting, cells)
	}
	return append(list.flush([]byte(title+"\n\n")), "\nFROM "+call+")\n"...)
}

// A partlyReadable is a table that may have columns which no job can read.
type partlyReadable interface{ Unreadable(column int) error }

func typeOrReason(t format.Table, position int, c table.Column) string {
	if partial, knows := t.(partlyReadable); knows {
		if err := partial.Unreadable(position); err != nil {
			return "unreadable: " + err.Error()
		}
	}
	return c.Type.String()
}

// typesText spells the columns whose types can be given. One without any value has none yet.
func typesText(columns table.Schema) string {
	var parts []string
	for _, c := range columns {
		part := sql.FormatColumns(table.Schema{c})
		parsed, err := sql.ParseColumns(part)
		if err == nil && parsed[0].Type.Equal(c.Type) && !c.Type.JSON && !c.Type.Mixed {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}

// literal spells the value of an option in SQL. Characters that would steer the terminal are escaped.
func literal(value any) string {
	text, isText := value.(string)
	if !isText {
		return fmt.Sprint(value)
	}
	text = strings.ReplaceAll(text, "'", "''")
	if terminal.Visible(text) == text {
		return "'" + text + "'"
	}
	return "E'" + escapeControls(text) + "'"
}

func escapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case r == '\\' || r == '\t' || r == '\n' || r == '\r':
			escaped.WriteString(strings.Trim(fmt.Sprintf("%q", r), "'"))
		case terminal.Visible(string(r)) != string(r):
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
