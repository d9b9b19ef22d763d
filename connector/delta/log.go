package delta

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/jsondoc"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/lake"
	"github.com/dalang/dalang/internal/system/storage"
)

// The log has a file for each commit, which is named after its version. A checkpoint holds the outcome of all commits
// up to its version, so a reader starts from the latest. _last_checkpoint names a recent one, to spare listing all.

const (
	versionDigits = 20
	hintName      = "_last_checkpoint"
	// noVersion is that of a table without a commit.
	noVersion = -1
)

func versionName(version int64) string { return fmt.Sprintf("%0*d", versionDigits, version) }

func (f folder) commitFile(version int64) storage.File {
	return f.child(logFolder + versionName(version) + ".json")
}

// versionOf splits the name of a file in the log.
func versionOf(f storage.File) (version int64, ending string, isVersioned bool) {
	name := path.Base(f.URL)
	if len(name) <= versionDigits {
		return 0, "", false
	}
	number, err := strconv.ParseUint(name[:versionDigits], 10, 63)
	return int64(number), name[versionDigits:], err == nil
}

// A listing is the log from some version on.
type listing struct {
	entries []storage.File
	commits map[int64]storage.File
	// checkpoints has those that are complete, in order.
	checkpoints []checkpoint
	latest      int64
}

// A checkpoint is one file, or all the parts of one.
type checkpoint struct {
	version int64
	files   []storage.File
}

// checkpointPattern matches the ending of a classic checkpoint, of one part of so many, and of one named by a UUID.
var checkpointPattern = regexp.MustCompile(
	`^\.checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[[:xdigit:]-]{36}\.(?:json|parquet))$`)

func newListing(entries []storage.File) listing {
	l := listing{entries: entries, commits: map[int64]storage.File{}, latest: noVersion}
	type partsKey struct {
		version int64
		count   int
	}
	parts := map[partsKey][]storage.File{}
	for _, f := range entries {
		version, ending, isVersioned := versionOf(f)
		if isVersioned && ending == ".json" {
			l.commits[version], l.latest = f, max(l.latest, version)
			continue
		}
		match := checkpointPattern.FindStringSubmatch(ending)
		if !isVersioned || match == nil || f.Size == 0 {
			continue
		}
		files := []storage.File{f}
		if count, err := strconv.Atoi(match[1]); err == nil {
			key := partsKey{version, count}
			parts[key] = append(parts[key], f)
			files = parts[key]
			if len(files) != count {
				continue
			}
		}
		l.checkpoints, l.latest = append(l.checkpoints, checkpoint{version, files}), max(l.latest, version)
	}
	slices.SortStableFunc(l.checkpoints, func(a, b checkpoint) int { return cmp.Compare(a.version, b.version) })
	return l
}

// checkpointUpTo returns the latest that is not after a version, or one of noVersion.
func (l listing) checkpointUpTo(version int64) checkpoint {
	for _, c := range slices.Backward(l.checkpoints) {
		if c.version <= version {
			return c
		}
	}
	return checkpoint{version: noVersion}
}

// commitsBetween returns the files of those after one version and up to another. missing is the first that is not
// listed, or noVersion.
func (l listing) commitsBetween(after, last int64) (files []storage.File, missing int64) {
	for version := after + 1; version <= last; version++ {
		f, isListed := l.commits[version]
		if !isListed {
			return nil, version
		}
		files = append(files, f)
	}
	return files, noVersion
}

// canMake reports whether it has all that a version is replayed from.
func (l listing) canMake(version int64) bool {
	_, missing := l.commitsBetween(l.checkpointUpTo(version).version, version)
	return missing == noVersion
}

func (f folder) listAll(ctx context.Context) (listing, error) {
	entries, err := f.store.Entries(ctx, f.child(logFolder), "", false)
	return newListing(entries), err
}

// listFrom lists a thousand versions at a time, by the digits that their names share, until there are no more.
// That works in every store, while only some can start a listing after a name.
func (f folder) listFrom(ctx context.Context, version int64) (listing, error) {
	const blockDigits, blockVersions = 3, 1000
	if version == noVersion {
		return f.listAll(ctx)
	}
	var entries []storage.File
	for ; ; version += blockVersions {
		prefix := versionName(version)[:versionDigits-blockDigits]
		block, err := f.store.Entries(ctx, f.child(logFolder), prefix, false)
		if len(block) == 0 || err != nil {
			return newListing(entries), err
		}
		entries = append(entries, block...)
	}
}

// listRecent returns a listing from which the latest version can be made.
func (f folder) listRecent(ctx context.Context) (listing, error) {
	hinted := f.readHint(ctx)
	l, err := f.listFrom(ctx, hinted)
	if err == nil && hinted != noVersion && l.checkpointUpTo(l.latest).version < hinted {
		return f.listAll(ctx)
	}
	return l, err
}

// A hint is what _last_checkpoint holds.
type hint struct {
	Version int64 `json:"version"`
	Actions int64 `json:"size"`
}

// readHint returns noVersion if there is none that can be read. A fault of the store shows again in the listing.
func (f folder) readHint(ctx context.Context) int64 {
	file, err := lake.Stat(ctx, f.settings, f.child(logFolder+hintName))
	if err != nil {
		return noVersion
	}
	h := hint{Version: noVersion}
	data, err := lake.ReadFile(ctx, file)
	if err == nil {
		err = json.Unmarshal(data, &h, lenient)
	}
	if err != nil {
		return noVersion
	}
	return max(h.Version, noVersion)
}

// A commit is the actions that made a version.
type commit struct {
	version int64
	file    storage.File
	actions []action
}

// readCommit also reads a checkpoint that is JSON.
func readCommit(ctx context.Context, f storage.File) (commit, error) {
	c := commit{file: f}
	c.version, _, _ = versionOf(f)
	data, err := lake.ReadFile(ctx, f)
	if err != nil {
		return c, err
	}
	c.actions, err = decodeActions(data)
	if err == nil && c.actions == nil {
		err = errors.New("it is empty, so the changes of that version are lost")
	}
	return c, format.InFile(f, err)
}

// commitAt reads one without a listing. The error for one that is missing wraps fs.ErrNotExist.
func (f folder) commitAt(ctx context.Context, version int64) (commit, error) {
	file, err := lake.Stat(ctx, f.settings, f.commitFile(version))
	if err != nil {
		return commit{}, err
	}
	return readCommit(ctx, file)
}

// operation is what its writer has called it, or empty.
func (c commit) operation() string { return strings.Trim(jsondoc.Member(c.info(), "operation"), `"`) }

func (c commit) isRestore() bool { return c.operation() == "RESTORE" }

// info returns the JSON of its commitInfo, or an empty object.
func (c commit) info() string {
	for _, a := range c.actions {
		if a.CommitInfo != nil {
			return string(a.CommitInfo)
		}
	}
	return "{}"
}
