package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/relational/sql"
)

// pictureFlag is the path that --report gives, if any.
type pictureFlag string

func (p *pictureFlag) addTo(command *cobra.Command) {
	const usage = "draw the plan in `FILE`, which ends in .html, or .mmd for Mermaid, or .dot"
	command.Flags().StringVar((*string)(p), "report", "", usage)
}

// A page holds many jobs, and the other forms only the last.
var drawings = map[string]func([]report.Report) string{
	".html": report.Page,
	".mmd":  func(all []report.Report) string { return all[len(all)-1].Mermaid() },
	".dot":  func(all []report.Report) string { return all[len(all)-1].DOT() },
}

func (p pictureFlag) drawing() func([]report.Report) string {
	return drawings[strings.ToLower(filepath.Ext(string(p)))]
}

// check finds a mistake before a long job has run.
func (p pictureFlag) check() error {
	if p == "" {
		return nil
	}
	if p.drawing() == nil {
		return errors.New("--report must end in .html, .mmd or .dot")
	}
	return os.MkdirAll(filepath.Dir(string(p)), 0o777)
}

func (p pictureFlag) write(reports ...report.Report) error {
	if p == "" {
		return nil
	}
	if len(reports) == 0 {
		none := fmt.Errorf("the program ran no job, so %s has no plan", p)
		return errors.Join(none, p.write(report.Report{Error: none.Error()})) // or an earlier job's picture would stay
	}
	return os.WriteFile(string(p), []byte(p.drawing()(reports)), 0o666)
}

// writeEnd draws a job that has ended. Without a report it draws the error, so that no earlier job's picture stays.
func (p pictureFlag) writeEnd(last *report.Report, query string, failure error) error {
	if last == nil && failure == nil {
		return nil
	}
	// A report without the failure is that of an earlier statement.
	if failure != nil && (last == nil || last.Error == "") {
		last = &report.Report{Error: failure.Error()}
	}
	last.Query = sql.Masked(query)
	return errors.Join(failure, p.write(*last))
}

// writeFrom draws the latest of the reports that a program has left in a folder.
func (p pictureFlag) writeFrom(folder string) error {
	const mostJobs = 50
	files, _ := os.ReadDir(folder) // there is none without the flag
	var reports []report.Report
	for _, file := range files[max(len(files)-mostJobs, 0):] {
		var r report.Report
		// A program that was killed may have left half of one.
		if text, err := os.ReadFile(filepath.Join(folder, file.Name())); err == nil && json.Unmarshal(text, &r) == nil {
			reports = append(reports, r)
		}
	}
	return p.write(reports...)
}
