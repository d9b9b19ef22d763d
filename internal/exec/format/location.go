// Package format defines what every source and sink offers, and has what those of files share. It also reads and writes
// the root package's own formats: text files and object files.
//
// Start with Location, in this file. Then follow what you need:
//
//   - A connector: connector.go registers one, options.go gives its options their names, and table.go says what its
//     source of columns must do.
//   - Reading files: files.go lists them, cuts them into pieces and groups those into splits. ahead.go prefetches
//     remote pieces. text.go is a small reader to begin with.
//   - Writing files: write.go is the sink of every format. Workers encode chunks, and the store commits the parts.
//     arrangement.go sorts rows into key=value folders, and packing.go makes files of the wanted size.
//     file_options.go has the options that all formats share.
//     own_input.go guards a job that overwrites what it reads.
//   - Named jobs: feed.go and ledger.go say what they ask of a source and of a target. new_files.go and
//     folder_ledger.go are those of a folder.
package format

import (
	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// MaxRecord is the longest line or element, in bytes. Past it, input is more
// likely to be the wrong kind of file than one record.
const MaxRecord = 256 << 20

// A Source is something that a job can read.
type Source interface {
	// ReadOp returns the op that reads elements of type t. It does no I/O.
	ReadOp(t codec.Type) (plan.Op, error)
	sealed()
}

// A Sink is something that a job can write.
type Sink interface {
	// WriteOp returns the op that writes elements of type t. It does no I/O.
	WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error)
	sealed()
}

// A Location is both a Source and a Sink.
type Location interface {
	Source
	Sink
}

// Invalid is a location that cannot be used.
type Invalid struct {
	Sealed
	Err error
}

// ReadOp implements Source.
func (l Invalid) ReadOp(codec.Type) (plan.Op, error) { return nil, l.Err }

// WriteOp implements Sink.
func (l Invalid) WriteOp(codec.Type, storage.Mode) (plan.Op, error) { return nil, l.Err }

// Sealed is embedded by this module's locations. No other can implement the interfaces.
type Sealed struct{}

func (Sealed) sealed() {}
