package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	_ "github.com/dalang/dalang/connector/arrow"
	_ "github.com/dalang/dalang/connector/avro"
	_ "github.com/dalang/dalang/connector/csv"
	_ "github.com/dalang/dalang/connector/delta"
	_ "github.com/dalang/dalang/connector/iceberg"
	_ "github.com/dalang/dalang/connector/json"
	_ "github.com/dalang/dalang/connector/jsonl"
	_ "github.com/dalang/dalang/connector/kafka"
	_ "github.com/dalang/dalang/connector/parquet"
	_ "github.com/dalang/dalang/connector/xlsx"
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/relational/change"
	"github.com/dalang/dalang/internal/relational/sql"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
	_ "github.com/dalang/dalang/store/azure"
	_ "github.com/dalang/dalang/store/gcs"
	_ "github.com/dalang/dalang/store/hdfs"
	_ "github.com/dalang/dalang/store/s3"
	_ "github.com/dalang/dalang/store/web"
)

type sqlFlags struct {
	format, out, table, mode, partitionBy string
	compression, fileSize                 string
	key, latestBy, where                  string
	hasWhere, newColumns                  bool
	explain, analyze, rawFormulas         bool
	options                               optionFlags
	naming                                namingFlags
	picture                               pictureFlag
	databases                             databaseFlags
}

func sqlCommand(c *configFlags) *cobra.Command {
	var f sqlFlags
	command := &cobra.Command{
		Use: "sql [flags] [QUERY]", Short: "Run SQL over files, lake tables and databases",
		Long: "Sql runs a query, or statements with semicolons between them, as PostgreSQL means them. " +
			"It uses the local engine, DuckDB and the databases, " +
			"or those that --platforms names.\n" +
			"The query - is read from standard input. Without a query, on a terminal, it starts the shell.",
		Example: `  dalang sql "SELECT city, sum(amount) FROM 'sales/*.parquet' GROUP BY city"` + "\n" +
			`  dalang sql --out clean.parquet "SELECT * FROM csv('orders.csv', date_order => 'dmy')"` + "\n" +
			`  dalang sql --db shop=postgres://ann@db/shop "SELECT * FROM shop.orders JOIN 'vip.csv' USING (customer)"` + "\n" +
			`  dalang sql --db shop=postgres://ann@db/shop --table shop.orders --mode upsert "FROM 'changes.csv'"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return wrongQueryCount(len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) == 1:
				return f.run(command, c, args[0])
			case isInteractive():
				return f.runShell(command, c)
			}
			return wrongQueryCount(0)
		},
	}
	f.databases.addTo(command)
	f.picture.addTo(command)
	f.naming.addTo(command)
	f.options.addTo(command, "write --out with an option of its format, as `NAME=VALUE`, such as sheet=Sales")
	flags := command.Flags()
	flags.StringVar(&f.format, "format", "",
		"`table`, csv, json or jsonl, or with --out parquet, avro, arrow, xlsx or delta "+
			"(default: a table on a terminal, else csv, or by the ending of --out)")
	flags.StringVar(&f.out, "out", "", "write the result to the file at `URL`, or the folder if it ends in /")
	flags.StringVar(&f.table, "table", "",
		"write the result to the table `NAME` of a --db or of an Iceberg catalog, such as shop.totals")
	flags.StringVar(&f.mode, "mode", "",
		"what to do with an output that exists: `overwrite`, append, upsert, replace-partitions, or create to fail "+
			"(default: overwrite for a file, create for a folder or a table)")
	flags.StringVar(&f.key, "key", "", "with --mode upsert, find a row by the `COLUMNS` (default: the primary key)")
	flags.StringVar(&f.latestBy, "latest-by", "", "of rows with one key, take that with the greatest `COLUMNS`")
	flags.StringVar(&f.where, "where", "", "with --mode overwrite, replace only the rows for which `CONDITION` is true")
	flags.BoolVar(&f.newColumns, "new-columns", false, "add the columns that the table lacks, and widen narrow ones")
	flags.StringVar(&f.partitionBy, "partition-by", "",
		"write --out into a key=value folder for each value of the `COLUMNS`, or partition a new Iceberg table by them")
	flags.StringVar(&f.compression, "compression", "", "compress --out with `NAME`, such as zstd")
	flags.StringVar(&f.fileSize, "file-size", "", "make the parts of a folder about `SIZE` (default 128MiB)")
	flags.BoolVar(&f.rawFormulas, "raw-formulas", false,
		"in CSV, put no apostrophe before text that a spreadsheet would run")
	flags.BoolVar(&f.explain, "explain", false, "print the plan, and run nothing")
	flags.BoolVar(&f.analyze, "analyze", false, "also print the plan with its actual rows and times, to standard error")
	command.MarkFlagsMutuallyExclusive("explain", "analyze")
	command.MarkFlagsMutuallyExclusive("table", "out")
	command.MarkFlagsMutuallyExclusive("table", "format")
	return command
}

func wrongQueryCount(given int) error {
	return fmt.Errorf("sql takes one query, in quotes, but was given %d arguments; see dalang sql --help", given)
}

func (f sqlFlags) run(command *cobra.Command, c *configFlags, query string) error {
	databases, err := f.databases.open()
	if err != nil {
		return err
	}
	f.hasWhere = command.Flags().Changed("where") // an empty one is a mistake, and must not mean all the rows
	if err := f.naming.read(command, f.out+f.table != ""); err != nil {
		return err
	}
	// A progress line would be drawn over rows that go to the same terminal.
	progress := term.IsTerminal(int(os.Stderr.Fd())) && (f.out != "" || !term.IsTerminal(int(os.Stdout.Fd())))
	progress = progress && !f.naming.follows
	defaults := map[string]string{platformsKey: embedded(databases), executor.ProgressKey: fmt.Sprint(progress)}
	runner := &scriptRunner{}
	keepLast := func(r *report.Report) { runner.last = r }
	runner.session, err = c.session(databases, executor.Options{OnReport: []func(*report.Report){keepLast}}, defaults)
	if err != nil {
		return err
	}
	defer runner.session.Close()
	if err := f.recognizeTable(command.Context(), runner.session.Stores()); err != nil {
		return failure{err}
	}
	runner.sqlFlags = f
	sink, err := f.sink(databases)
	err = cmp.Or(err, f.picture.check())
	if err != nil {
		return err
	}
	if query == "-" {
		storage.RefuseStdin("the query came from there; give the query as an argument")
		text, err := io.ReadAll(os.Stdin)
		query = string(text)
		if err != nil {
			return failure{err}
		}
	}
	statements, err := sql.Script(query, nil, nil)
	if err != nil {
		return failure{f.picture.writeEnd(nil, query, err)}
	}
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = runner.runAll(ctx, statements, sink)
	err = f.picture.writeEnd(runner.last, query, err)
	if errors.Is(err, fs.ErrExist) && f.mode == "" && storage.IsFolder(f.out) {
		const text = "%s exists; give --mode overwrite to replace all that it holds, or --mode append to add to it"
		err = fmt.Errorf(text, f.out)
	}
	return failureOf(err)
}

// recognizeTable takes the format from the table that --out names, if neither a flag nor an ending gives one.
func (f *sqlFlags) recognizeTable(ctx context.Context, stores storage.Settings) error {
	if f.out == "" {
		return nil
	}
	if f.format == "" {
		options, _ := f.options.texts() // the sink reports a bad one
		metadata, err := format.TargetName(ctx, stores, f.out, options)
		if err != nil {
			return err
		}
		found, _ := storage.FormatOfMetadata(metadata)
		f.format = found.Name
	}
	if m, _ := plugin.Named(plugin.Connector, f.format); m.Folder != nil && m.Folder.IsNamedByPath {
		f.out = strings.TrimSuffix(f.out, "/") + "/" // a table is a folder, so replacing it must be asked for
	}
	return nil
}

func (f sqlFlags) sink(databases []platform.Platform) (plan.Op, error) {
	if f.out == "" && (f.options != nil || f.compression+f.fileSize != "") {
		const text = "--option, --compression and --file-size are for --out; " +
			"give the options of an input in the query, as in csv('a.csv', skip => 1)"
		return nil, errors.New(text)
	}
	if f.table != "" {
		location, err := f.tableLocation(databases)
		if err != nil {
			return nil, err
		}
		return f.writeOp(location, "create") // deleting the rows of a table must be asked for
	}
	if f.out == "" {
		if f.partitionBy != "" {
			return nil, errors.New("--partition-by needs a folder for --out")
		}
		if f.key+f.latestBy != "" || f.hasWhere || f.newColumns {
			return nil, errors.New("--key, --latest-by, --where and --new-columns are for --table or --out")
		}
		if !slices.Contains([]string{"", "table", "csv", "json", "jsonl"}, f.format) {
			return nil, fmt.Errorf("--format is %q, but must be table, csv, json or jsonl, or with --out parquet", f.format)
		}
		return f.printer(f.format), nil
	}
	location, err := f.fileLocation()
	if err != nil {
		return nil, err
	}
	if storage.IsFolder(f.out) {
		return f.writeOp(location, "create") // it may hold far more than the query writes
	}
	return f.writeOp(location, "overwrite")
}

// printer returns one of a style, which by default suits standard output.
func (f sqlFlags) printer(style string) printer {
	if style == "" && term.IsTerminal(int(os.Stdout.Fd())) {
		style = "table"
	}
	return printer{style: cmp.Or(style, "csv"), rawFormulas: f.rawFormulas, out: os.Stdout}
}

func (f sqlFlags) fileLocation() (format.Location, error) {
	connector, err := format.ConnectorFor(f.out)
	if f.format != "" || err != nil && f.partitionBy != "" {
		connector, err = format.ConnectorNamed(cmp.Or(f.format, "parquet"))
	}
	if err != nil || connector.Name == "iceberg" {
		const text = "--out must end in .csv, .tsv, .json, .jsonl, .parquet, .avro, .arrow or .xlsx, " +
			"or have such a --format, or delta; for a table of a --db or a catalog, give --table"
		return nil, errors.New(text)
	}
	options, err := f.options.typed(connector, f.out)
	if err != nil {
		return nil, err
	}
	ofFlags := map[string]string{"partition_by": f.partitionBy, "compression": f.compression, "file_size": f.fileSize}
	for name, value := range ofFlags {
		if value != "" {
			options[name] = value
		}
	}
	if connector.Name == "csv" && f.rawFormulas {
		options["guard_formulas"] = false
	}
	return connector.Locate(f.out, options)
}

func (f sqlFlags) tableLocation(databases []platform.Platform) (format.Location, error) {
	for _, db := range databases {
		if name, within := strings.CutPrefix(f.table, db.Name()+"."); within {
			if f.partitionBy != "" {
				return nil, errors.New("--partition-by writes only files and Iceberg")
			}
			return db.(format.Catalog).Table(name), nil
		}
	}
	if strings.Count(f.table, ".") < 2 {
		const text = "--table is %q, but must be NAME.TABLE of a --db, or CATALOG.NAMESPACE.TABLE of Iceberg"
		return nil, fmt.Errorf(text, f.table)
	}
	iceberg, err := format.ConnectorNamed("iceberg")
	if err != nil {
		return nil, err
	}
	return iceberg.Locate(f.table, map[string]any{"partition_by": f.partitionBy})
}

func (f sqlFlags) writeOp(location format.Location, usualMode string) (plan.Op, error) {
	if f.naming.isNamed {
		usualMode = "append"
	}
	mode, err := change.ModeNamed(cmp.Or(f.mode, usualMode))
	if err != nil {
		return nil, fmt.Errorf("--mode is %q, but must be overwrite, append, create, upsert or replace-partitions", f.mode)
	}
	options := sql.WriteOptions{
		Mode: mode, Key: format.SplitNames(f.key), LatestBy: format.SplitNames(f.latestBy), NewColumns: f.newColumns,
	}
	if f.hasWhere {
		options.Where = &f.where
	}
	f.naming.apply(&options)
	return sql.Write(location, codec.Of[table.Record](), options)
}
