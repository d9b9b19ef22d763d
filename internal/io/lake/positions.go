package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// JobsFolder is within a table's own, and has a folder for the state of each named job that writes the table.
// The clean-up of other programs passes over a name that starts with an underscore.
const JobsFolder = "_dalang/jobs/"

// LedgerOf returns the one that a batch's target has opened. It is zero for a job that has no name.
func LedgerOf[L format.Ledger](job *step.Job) (own L) {
	if batch, isBatch := job.Host.(format.Advancer); isBatch {
		own, _ = batch.Ledger().(L)
	}
	return own
}

// CheckFence takes what looking up a job's position has given, and fails unless an advance may be committed on that.
// A position that is lost can only be removed.
func CheckFence(advance *format.Advance, stored []byte, failure error) error {
	switch {
	case errors.Is(failure, format.ErrPositionLost) && advance.To == nil:
		return nil
	case failure != nil:
		return failure
	case !bytes.Equal(stored, advance.From):
		const text = "%w: the position of job %s is no longer the one that this batch started from; nothing was written"
		return fmt.Errorf(text, format.ErrFenced, advance.Job)
	}
	return nil
}

// PositionLost returns the error of a table that cannot tell where a job is. The text says why.
func PositionLost(job, text string, args ...any) error {
	const whole = "%w: %s; to load the table anew, empty it and reset job %s"
	return fmt.Errorf(whole, format.ErrPositionLost, fmt.Sprintf(text, args...), job)
}

// CopyState is format.CopyStateFile without a listing, which S3 Tables does not allow.
func CopyState(ctx context.Context, settings storage.Settings, folder storage.File, name string, to io.Writer) error {
	f, err := Stat(ctx, settings, storage.File{URL: folder.URL + name, Access: folder.Access})
	if errors.Is(err, fs.ErrNotExist) {
		const text = "%w; if the table was rolled back to a position whose state is gone, empty it and reset the job"
		return fmt.Errorf(text, err)
	}
	if err != nil {
		return err
	}
	return format.CopyFile(ctx, f, to)
}

// RecordVersion is that of the JSON in which a table keeps a position.
const RecordVersion = 1

// DecodeRecord reads such JSON, whose member "version" is a number.
func DecodeRecord(job string, text []byte, record any) error {
	var versioned struct{ Version int }
	err := json.Unmarshal(text, &versioned)
	if err == nil && versioned.Version != RecordVersion {
		const message = "its record of job %s has format version %d, and this dalang reads version %d"
		return fmt.Errorf(message, job, versioned.Version, RecordVersion)
	}
	if err := json.Unmarshal(text, record); err != nil {
		return PositionLost(job, "its record is damaged (%v)", err)
	}
	return nil
}
