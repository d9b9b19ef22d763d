// Dalang runs SQL, runs programs that use the library under a chosen configuration, serves jobs, and checks and
// measures the engines.
package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/worker"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/config"
	"github.com/dalang/dalang/platform/duckdb"
	"github.com/dalang/dalang/platform/flink"
	"github.com/dalang/dalang/platform/local"
	"github.com/dalang/dalang/platform/spark"
)

// version also names the wheel and the archive, whose builds read this line.
const version = "0.1.0"

// A failure is an error of the work, where any other is one of the call.
type failure struct{ error }

// errReported is a failure whose cause has been printed.
var errReported = failure{errors.New("")}

var password = regexp.MustCompile(`(://[^:/@\s]*:).*(@)|((?i)password=)[^&"\s]*`)

func main() {
	worker.Expect(false) // it has no functions of a user's to inspect
	worker.Init()        // on a cluster's nodes, this program serves the tasks of a query
	outliveTheTerminal()
	root, args := rootCommand(), slices.Clone(os.Args[1:])
	for i, arg := range args {
		// A query that starts with a comment is no flag.
		if args[0] == "sql" && strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") {
			args[i] = " " + arg
		}
	}
	root.SetArgs(args)
	err := root.Execute()
	if err == nil {
		return
	}
	if status, ofProgram := errors.AsType[exitStatus](err); ofProgram {
		os.Exit(int(status))
	}
	if outputIsClosed() {
		os.Exit(statusOfBrokenPipe) // its reader, such as head, has all that it wants
	}
	if _, failed := errors.AsType[failure](err); failed {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "dalang:", err)
		}
		os.Exit(1)
	}
	// The message for a wrong call may quote an argument.
	fmt.Fprintln(os.Stderr, "dalang:", password.ReplaceAllString(err.Error(), "$1$3…$2"))
	os.Exit(2)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "dalang", Short: "Run one pipeline on whichever engines suit it", Version: version,
		Long:          "Dalang runs one pipeline on whichever engines suit it. By itself, on a terminal, it is a SQL shell.",
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, c.CommandPath())
	})
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v too
	var c configFlags
	root.PersistentFlags().StringVar(&c.platforms, "platforms", "", "use only the platforms `A,B`")
	root.PersistentFlags().StringArrayVar(&c.files, "config", nil, "read configuration from a properties `FILE`")
	root.PersistentFlags().StringArrayVar(&c.pairs, "set", nil, "set one configuration key, as `KEY=VALUE`")
	root.AddCommand(
		sqlCommand(&c), describeCommand(&c), maintainCommand(&c), positionCommand(&c), submitCommand(&c),
		serveCommand(&c), calibrateCommand(&c), doctorCommand(&c), propertiesCommand(),
	)
	addShell(root, &c)
	return root
}

// configFlags are the flags that every command takes.
type configFlags struct {
	// quiet leaves warnings to the reports of jobs.
	quiet        bool
	platforms    string
	files, pairs []string
}

// values merges the file that the environment names and the flags. Later ones win.
func (c *configFlags) values() (map[string]string, error) {
	var layers []map[string]string
	paths := c.files
	if path := os.Getenv(config.FileVariable); path != "" {
		paths = append([]string{path}, paths...)
	}
	for _, path := range paths {
		layer, err := config.Load(path)
		if err != nil {
			return nil, fmt.Errorf("reading configuration: %w", err)
		}
		layers = append(layers, layer)
	}
	for _, pair := range c.pairs {
		key, value, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		if !found || key == "" {
			return nil, fmt.Errorf("--set takes KEY=VALUE, not %q", pair)
		}
		layers = append(layers, map[string]string{key: value})
	}
	if c.platforms != "" {
		layers = append(layers, map[string]string{platformsKey: c.platforms})
	}
	return config.Merge(layers...).Spelled(), nil
}

const platformsKey = "dalang.platforms"

// embedded names the platforms that need nothing installed.
func embedded(databases []platform.Platform) string {
	names := "local,duckdb"
	for _, db := range databases {
		names += "," + db.Name()
	}
	return names
}

func withEngines(databases []platform.Platform) []platform.Platform {
	return append([]platform.Platform{local.New(), duckdb.New(), spark.New(), flink.New()}, databases...)
}

// session opens every platform that the configuration leaves, and prints its warnings. The flags win over the defaults.
func (c *configFlags) session(
	databases []platform.Platform, options executor.Options, defaults ...map[string]string,
) (*executor.Session, error) {
	values, err := c.values()
	if err != nil {
		return nil, err
	}
	_ = os.Unsetenv(config.FileVariable) // it is among the values, below the flags
	options.Platforms = withEngines(databases)
	options.Config = append(defaults, values)
	s := executor.NewSession(options)
	warnings, err := s.Configured()
	if c.quiet {
		warnings = nil
	}
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	return s, err
}
