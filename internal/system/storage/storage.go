// Package storage resolves URLs to files, reads them, and replaces them all at
// once or not at all. Formats import it; it knows nothing of their contents.
package storage

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

// A File is one input, as it was when it was listed. It can be shipped.
type File struct {
	URL      string
	Size     int64
	Modified time.Time
	// Pipe says that the file can be read only once, from its start, and has no size.
	Pipe bool
	// Version, if set, is the store's name for this content.
	Version string
	// Gzipped says that the store holds the content compressed. Size is then that of the stored bytes, and
	// a Reader gives the content, but only in order.
	Gzipped bool
	Access  Access
	// Copy, if set, names the driver's copy of the content. Nothing can open such a file by its URL, or in another process.
	Copy string
	// Depth counts the folders between the file and the one in which it was searched for.
	Depth int
	// Within, if set, is the folder of a Confinement. The file is opened only if its URL leads in there.
	Within string
}

// Access is what another process needs to reach a store. It may hold secrets, so it never prints.
type Access string

// Format implements fmt.Formatter.
func (Access) Format(fmt.State, rune) {}

// Remote reports whether the file is in a store that every node reaches.
func (f File) Remote() bool { return f.Access != "" }

// A Span is the bytes of a file from Start up to End.
type Span struct{ Start, End int64 }

// A Reader reads one File. Its methods fail if the file is shorter than it was when listed.
type Reader interface {
	io.Reader
	io.ReaderAt
	io.Closer
}

// Expect tells a reader of more spans, as Open does, and that it will not be
// asked again for what lies before an offset.
func Expect(r Reader, from int64, spans []Span) {
	if remote, fetches := r.(interface{ Expect(int64, []Span) }); fetches {
		remote.Expect(from, spans)
	}
}

// Mode says what a write does to a target that exists.
type Mode int

// The modes of a write.
const (
	Create Mode = iota
	Overwrite
	Append
)

func (m Mode) String() string {
	if m < Create || m > Append {
		return fmt.Sprintf("Mode(%d)", int(m))
	}
	return [...]string{"Create", "Overwrite", "Append"}[m]
}

// A Store is one kind of place that holds files.
type Store interface {
	// List returns the files that a file, folder or glob names. Readers of data call Find instead.
	// It is an error wrapping fs.ErrNotExist if nothing matches.
	List(ctx context.Context, url string) (Listing, error)
	// Open gives a reader that fails if the file has changed since it was listed.
	// A remote store starts to fetch the spans, each of which will be read from its start.
	Open(ctx context.Context, f File, expected []Span) (Reader, error)
	// Stage checks that the target may be written, and changes nothing that a reader sees.
	Stage(ctx context.Context, target Target) (Staging, error)

	// The rest is for a table format, which names its files itself, never changes one, and has its own commit.

	// Locate returns the file at a URL, without its size. It does not ask the store.
	Locate(ctx context.Context, url string) (File, error)
	// Create starts a file, which is durable once it is closed. After a cancel, Close abandons it.
	Create(ctx context.Context, f File) (io.WriteCloser, error)
	Remove(ctx context.Context, f File) error
	// Publish makes a file appear whole. Unless it may replace one, at most one of several writers succeeds, and the
	// others get fs.ErrExist. An error whose outcome is Unconfirmed says that it may yet appear.
	Publish(ctx context.Context, f File, data []byte, mayReplace bool) error
	// Entries returns what a located folder holds under names with a prefix, hidden or not, in name order. Each URL
	// starts with the folder's, which ends in a slash. So does that of a folder within, but a deep listing has its files
	// instead, and follows no link to a folder. A folder that is missing has no entries.
	Entries(ctx context.Context, folder File, prefix string, deep bool) ([]File, error)
}

// A Place is where tasks create the parts of an output. That of a folder can be shipped.
type Place interface {
	// CreatePart starts a part of a partition, under a name that no other attempt gets. folder is empty,
	// or like "year=2026". The part is durable once it is closed. After a cancel, Close abandons it.
	CreatePart(ctx context.Context, folder string, partition int) (w io.WriteCloser, name string, err error)
}

// A Target is what a job writes.
type Target struct {
	URL  string
	Mode Mode
	// Ending ends the names of a folder's parts.
	Ending string
	// Join writes the contents of the old file, then those of the added one, as one file.
	Join func(w io.Writer, old, added File) error
	// Replaced, if set, has an Append to a folder drop some of the old parts in the same commit. It chooses them when
	// the new ones are known, and may choose those too. Each is named by its path within the folder.
	Replaced func(old, added []string) (gone []string, _ error)
	// Move, if set, is asked at the commit of a folder for the position that it moves, which may be nil.
	Move func() *Move
	// Recheck, if set, may still refuse a commit that drops rows. A store that locks the target for that calls it then.
	Recheck func(ctx context.Context, canonical string) error
	// IsInput, if set, reports whether the job has read a single file that it overwrites, or would have, had it existed.
	// A store that takes no lock then commits on the condition that the file is as it was staged.
	IsInput func(canonical string, exists bool) bool
}

// MoveNow returns what Move does, or nil.
func (t Target) MoveNow() *Move {
	if t.Move == nil {
		return nil
	}
	return t.Move()
}

// IsFolder reports whether a URL to be written names a folder of parts.
func IsFolder(url string) bool { return strings.HasSuffix(url, "/") }

// Staging is an output that readers cannot see yet. Only the driver uses it.
type Staging interface {
	Place() Place
	// Existed says that something was at the target when it was staged.
	Existed() bool
	// Canonical is equal for two stagings of one target.
	Canonical() string
	// Commit makes these parts, in this order, the target's content, in one
	// step. A single file has exactly one part, and a Move may have none.
	// Other parts are dropped.
	Commit(ctx context.Context, parts []string) error
	// Close removes what is left, whether or not Commit was called.
	Close()
}
