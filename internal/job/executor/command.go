package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/system/config"
)

// The keys by which the dalang command steers a program.
const (
	// ProgressKey shows a line for each long job on standard error.
	ProgressKey = "dalang.progress"
	// ExplainKey has the first job print its plan, and every job fail with ErrOnlyExplained.
	ExplainKey = "dalang.submit.explain"
	// ReportsKey names a folder that gets each job's report, as a file of JSON. Their names are in order of time.
	ReportsKey = "dalang.submit.reports"
	// PythonKey names the interpreter that runs Python functions.
	PythonKey = "dalang.python"
)

func (s *Session) readCommandKeys(settings *config.Settings) {
	s.showsProgress = settings.Bool(ProgressKey, false)
	s.explainsOnly = settings.Bool(ExplainKey, false)
	s.reportsTo = settings.String(ReportsKey, "", "a folder")
	s.python = settings.String(PythonKey, "", "a Python interpreter")
	ServerPort(settings) // one file may configure both the server and programs
}

// ServerPort is where the server listens unless it is given an address.
func ServerPort(settings *config.Settings) int {
	const usualPort, lastPort = 8080, 65535
	return settings.Int("dalang.api.python.port", usualPort, lastPort)
}

// Python is the value of PythonKey, or empty.
func (s *Session) Python() string { return s.python }

// Platforms names those that jobs may use.
func (s *Session) Platforms() (names []string) {
	for _, engine := range s.optimizer.Engines {
		names = append(names, engine.Name)
	}
	return names
}

// Catalogs returns the databases.
func (s *Session) Catalogs() []format.Catalog { return s.optimizer.Catalogs }

// Memory returns how much of the budget is in use, and all of it, in bytes.
func (s *Session) Memory() (used, limit int64) {
	return s.driver.Budget.Used(), s.driver.Budget.Limit()
}

func (s *Session) tellCommand(describe func() *report.Report) {
	if s.reportsTo == "" {
		return
	}
	file, err := os.CreateTemp(s.reportsTo, fmt.Sprintf("%020d-", time.Now().UnixNano()))
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(describe()), file.Close())
	}
	if err != nil {
		s.logger.Warn("the job's report was not saved", "error", err)
	}
}

// ErrOnlyExplained is the error of a job under ExplainKey, whose plan has been printed. The program cannot go on
// without the job's result, so it ends as after any failure, with its deferred calls.
var ErrOnlyExplained = errors.New("dalang: the job was not run, since submit --explain asks only for its plan")

// ExplainInstead is what Run does under ExplainKey. It prints the plan of the first job, and always returns an error.
func (s *Session) ExplainInstead(ctx context.Context, request Request) error {
	if s.explained.Load() {
		return ErrOnlyExplained
	}
	plan, err := s.Explain(ctx, request)
	if err != nil {
		return err
	}
	wasFirst := s.explained.CompareAndSwap(false, true)
	if wasFirst {
		fmt.Print(plan)
		s.tellCommand(func() *report.Report { return plan })
	}
	return ErrOnlyExplained
}

// ExplainsOnly reports whether ExplainKey is set. What prepares a job must then change nothing either.
func (s *Session) ExplainsOnly() bool { return s.explainsOnly }

// A Finding is the result of checking one engine.
type Finding struct {
	Platform, Found string
	Err             error
	// Setup is what its calibration is stored under.
	Setup      string
	Calibrated bool
}

// StateFolder is empty if dalang.state is off.
func (s *Session) StateFolder() string { return s.stateFolder }

// Configured returns what is doubtful in the configuration, and what is wrong with it.
func (s *Session) Configured() (warnings []string, err error) { return s.warnings, s.err }

// Check checks each engine.
func (s *Session) Check(ctx context.Context) (findings []Finding) {
	for _, engine := range s.optimizer.Engines {
		found, err := engine.Check(ctx)
		findings = append(findings, Finding{engine.Name, found, err, engine.Costs().Setup, engine.Costs().Calibrated})
	}
	return findings
}
