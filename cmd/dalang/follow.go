package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/sql"
)

// namingFlags make the job of dalang sql a named one.
type namingFlags struct {
	incremental, follow string
	isNamed, follows    bool
	batchRows           int64
	every               time.Duration
}

func (f *namingFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.incremental, "incremental", "", "read only what is new since the last run of this `NAME`")
	flags.StringVar(&f.follow, "follow", "", "as --incremental `NAME`, but go on reading what comes, until interrupted")
	flags.Int64Var(&f.batchRows, "batch-rows", 0, "with --follow, bound a batch to about `N` rows (default 2000000)")
	flags.DurationVar(&f.every, "every", 0, "with --follow, start a batch at most once in a `TIME` such as 30s")
	command.MarkFlagsMutuallyExclusive("incremental", "follow")
}

// read goes by which flags were given, since an empty name is a mistake and must not mean all the rows.
func (f *namingFlags) read(command *cobra.Command, hasTarget bool) error {
	f.follows = command.Flags().Changed("follow")
	f.isNamed = f.follows || command.Flags().Changed("incremental")
	switch {
	case f.isNamed && !hasTarget:
		return errors.New("--incremental and --follow need --table or --out, where the job keeps its position")
	case !f.follows && (f.batchRows != 0 || f.every != 0):
		return errors.New("--batch-rows and --every are for --follow")
	}
	return nil
}

func (f namingFlags) apply(options *sql.WriteOptions) {
	if f.isNamed {
		options.Job = new(f.incremental + f.follow)
		options.Naming.Follows, options.Naming.BatchRows, options.Naming.Pace = f.follows, f.batchRows, f.every
	}
}

// A batchLog tells on standard error how a named job is doing.
type batchLog struct {
	namingFlags
	analyzes bool
	// known has the session's own warnings, and told those since toldAt, when the position was last shown.
	known, told []string
	toldAt      time.Time
}

func (l *batchLog) tell(r *report.Report) {
	const pace, remembered = 10 * time.Second, 100
	switch {
	case l.analyzes:
		fmt.Fprint(os.Stderr, r)
		return
	case r.Error != "":
		return // the runner tells whether it tries again
	}
	isDue := !l.follows || time.Since(l.toldAt) >= pace
	if isDue && l.follows {
		l.told, l.toldAt = nil, time.Now()
	}
	for _, warning := range r.Warnings[len(l.known):] {
		if len(l.told) < remembered && !slices.Contains(l.told, warning) {
			fmt.Fprintln(os.Stderr, "warning:", warning)
			l.told = append(l.told, warning)
		}
	}
	switch {
	case isDue && r.Operators == nil:
		fmt.Fprintf(os.Stderr, "%v; nothing was read\n", r.Position)
	case isDue:
		fmt.Fprintln(os.Stderr, r.Position)
	}
}

func tellOutage(failure error, pause time.Duration) {
	message, _, _ := strings.Cut(strings.TrimPrefix(failure.Error(), "dalang: "), "\n")
	fmt.Fprintf(os.Stderr, "warning: trying again in %v: %s\n", pause.Round(time.Millisecond), message)
}
