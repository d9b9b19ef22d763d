package step

import (
	"context"
	"errors"
	"slices"
)

// This file is what a job knows of the things that it has read.

// ErrStaleCache is the cause of a sink's refusal, as it is staged, to replace a source with rows that an earlier job
// has read from it.
var ErrStaleCache = errors.New("read it without the cache, or collect the rows to write them anyway")

// NoteInputs records which version of a source the job reads, for a sink that replaces that source.
// A note is comparable. A cache keeps those of its own sources, and gives them to each job that reads it.
func (j *Job) NoteInputs(notes ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.notes = append(j.notes, notes...)
}

// Notes returns all that were made, in order. The list only grows, so its new end is the notes of what came between
// two calls.
func (j *Job) Notes() []any {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.notes)
}

// Inputs returns the job's notes, each once.
func (j *Job) Inputs() (distinct []any) {
	seen := map[any]bool{}
	for _, note := range j.Notes() {
		if !seen[note] {
			seen[note] = true
			distinct = append(distinct, note)
		}
	}
	return distinct
}

// BeforeUse has rows that were read checked before anything outlasts the job:
// when a cache is filled, and before the commit.
func (j *Job) BeforeUse(check Hook) {
	j.At(BeforeCommit, check)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.checks = append(j.checks, check)
}

// CheckInputs makes those checks for a cache.
func (j *Job) CheckInputs(ctx context.Context) error {
	j.mu.Lock()
	checks := slices.Clone(j.checks)
	j.mu.Unlock()
	for _, check := range checks {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}
