package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
)

// The positions of the named jobs that write a folder are in its _SUCCESS, which a commit replaces in the step that
// adds the parts. Each commit keeps those of the other jobs.

// StateFolder is within a folder of parts, and has a folder for the state files of each job.
const StateFolder = "_dalang-state"

const jobsVersion = 1

// Jobs is the entry of _SUCCESS for them.
type Jobs struct {
	Version   int               `json:"version"`
	Positions map[string]string `json:"positions"`
}

// A Move is what a commit does to one position.
type Move struct {
	Job string
	// From must be stored, and To takes its place. Nil is no position.
	From, To []byte
	// Kept names the state files that To needs, and Added has the paths of the new ones. Only the disk heeds them,
	// where a commit replaces the whole folder. In a store they are put there beforehand.
	Kept  []string
	Added map[string]string
}

// ErrMoved is the error of a commit whose Move starts from another position than the stored one.
var ErrMoved = errors.New("the job's position is not the one that the batch started from")

// Position returns nil if a job has none. j may be nil.
func (j *Jobs) Position(job string) []byte {
	if j == nil || j.Positions[job] == "" {
		return nil
	}
	return []byte(j.Positions[job])
}

// After returns the entry that a move leaves, which is nil if no job has a position. Either may be nil.
func (j *Jobs) After(m *Move) (*Jobs, error) {
	if m == nil {
		return j, nil
	}
	if !bytes.Equal(j.Position(m.Job), m.From) {
		return nil, ErrMoved
	}
	next := &Jobs{Version: jobsVersion, Positions: map[string]string{}}
	if j != nil {
		maps.Copy(next.Positions, j.Positions)
	}
	next.Positions[m.Job] = string(m.To)
	if m.To == nil {
		delete(next.Positions, m.Job)
	}
	if len(next.Positions) == 0 {
		return nil, nil
	}
	return next, nil
}

// successText is what every store's _SUCCESS may have.
type successText struct {
	Jobs *Jobs `json:"jobs"`
}

// JobsIn returns the entry in the text of a _SUCCESS, or nil. Other programs write anything there.
func JobsIn(text []byte) (*Jobs, error) {
	if !bytes.HasPrefix(text, []byte(`{"dalang"`)) && !bytes.HasPrefix(text, []byte(`{"jobs"`)) {
		return nil, nil
	}
	var found successText
	if err := json.Unmarshal(text, &found); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if found.Jobs != nil && found.Jobs.Version != jobsVersion {
		const message = "its positions have format version %d, and this dalang reads version %d"
		return nil, fmt.Errorf(message, found.Jobs.Version, jobsVersion)
	}
	return found.Jobs, nil
}

// ReadJobs returns those of a located folder, or nil.
func ReadJobs(ctx context.Context, store Store, folder File) (*Jobs, error) {
	const mostLooks = 100
	for looks := 1; ; looks++ {
		entries, err := store.Entries(ctx, folder, SuccessMarker, false)
		if err != nil || len(entries) == 0 || entries[0].URL != folder.URL+SuccessMarker || entries[0].Size == 0 {
			return nil, err
		}
		text, err := readWhole(ctx, store, entries[0])
		isReplaced := errors.Is(err, ErrChanged) || errors.Is(err, fs.ErrNotExist)
		if isReplaced && looks < mostLooks {
			continue
		}
		if err != nil {
			return nil, err
		}
		jobs, err := JobsIn(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entries[0].URL, err)
		}
		return jobs, nil
	}
}

func readWhole(ctx context.Context, store Store, f File) ([]byte, error) {
	r, err := store.Open(ctx, f, []Span{{End: f.Size}})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
