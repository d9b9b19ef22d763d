package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// The names that mean the same in every store.
const (
	SuccessMarker = "_SUCCESS"
	StagingPrefix = ".dalang-staging-"
	Wildcards     = "*?[{"
)

var (
	partPattern = regexp.MustCompile(`^part-(\d{5,})`)
	// Hadoop's writers leave checksum files beside their parts.
	checksumPattern = regexp.MustCompile(`^\.(part-\d{5}.*|_SUCCESS)\.crc$`)
)

// IsPart reports whether a file is named as the parts of a folder are.
func IsPart(name string) bool { return partPattern.MatchString(name) }

// IsOutput reports whether a file's name is one that an earlier output would have.
func IsOutput(name string) bool {
	return name == SuccessMarker || IsPart(name) || checksumPattern.MatchString(name)
}

// isPartition reports whether a folder is named like key=value.
func isPartition(name string) bool { return strings.Index(name, "=") > 0 }

// notDataEndings are those of unfinished copies, of Hadoop's markers for folders, and of checksums.
var notDataEndings = []string{
	"._COPYING_", ".crdownload", ".filepart",
	"_$folder$",
	".crc", ".md5", ".sha1", ".sha256", ".sha512",
}

// hidden reports whether a name in a folder is passed over. A partition's key may start with an underscore, and its
// value may end in anything.
func hidden(name string, isFolder bool) bool {
	switch {
	case strings.HasPrefix(name, "."):
		return true
	case isFolder && isPartition(name):
		return false
	case strings.HasPrefix(name, "_"):
		return true
	}
	return slices.ContainsFunc(notDataEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// Skipped reports whether a path has a hidden name that the pattern does not ask for, by spelling out what hides it.
// The path of a folder ends in a slash.
func Skipped(path, pattern string) bool {
	names := strings.Split(path, "/")
	for i, name := range names {
		spellsOut := func(part string) bool { return hidden(part, false) && doublestar.MatchUnvalidated(part, name) }
		if hidden(name, i < len(names)-1) && !slices.ContainsFunc(strings.Split(pattern, "/"), spellsOut) {
			return true
		}
	}
	return false
}

// An Error is a failure of a store, whatever a file holds. It names the file.
type Error struct{ Err error }

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// NoMatch is the error of a URL that names no file.
type NoMatch string

func (e NoMatch) Error() string { return "no file matches " + string(e) }
func (NoMatch) Unwrap() error   { return fs.ErrNotExist }

// ErrChanged is the cause of an error of Changed.
var ErrChanged = errors.New("changed while the job was reading it")

// Changed is the error of a file that is not as it was listed.
func Changed(url string) error { return &Error{fmt.Errorf("%s %w", url, ErrChanged)} }

// Exists is the error of the mode Create.
func Exists(target string) error {
	return fmt.Errorf("%s: %w; use the mode overwrite or append", target, fs.ErrExist)
}

// WrongKind is the error of a folder where a file is to be written, or the reverse.
func WrongKind(target string, isFolder bool) error {
	if isFolder {
		return fmt.Errorf("%s is a folder; end the URL in / to write parts into it", target)
	}
	return fmt.Errorf("%s is a file, but a URL that ends in / names a folder", target)
}

// NotOutput is the error of a folder to be written that holds something else.
func NotOutput(folder, name string) error {
	const text = "folder %s holds %q, which is not part of an earlier output; move it, or write elsewhere"
	return fmt.Errorf(text, folder, name)
}

// Incomplete is the error of a folder to be written that has parts, but no marker.
func Incomplete(folder string) error {
	const text = "folder %s has no %s file, so it is not an earlier output; remove it, or write elsewhere"
	return fmt.Errorf(text, folder, SuccessMarker)
}
