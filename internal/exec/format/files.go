package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// ListFiles returns the files that a file, folder or glob names, in name order.
func ListFiles(ctx context.Context, job *step.Job, url string) ([]storage.File, error) {
	listing, err := findInput(ctx, job, url, func(f storage.File) bool { return f.Pipe })
	return listing.Files, err
}

// ListTable is ListFiles for a format whose files have certain endings. Where a folder has such files, any other
// file may be a copy of one or hold no rows at all, so it is refused. An empty one is a marker, and is left out.
func ListTable(ctx context.Context, job *step.Job, url string, endings []string) ([]storage.File, error) {
	// The copy of standard input outlasts the job, and that of any other pipe does not.
	listing, err := findInput(ctx, job, url, func(f storage.File) bool { return f.Pipe && !f.IsStdin() })
	if err != nil {
		return nil, err
	}
	listing.Files, err = storage.Unpiped(ctx, job.Stores, listing.Files)
	if err != nil {
		return nil, err
	}
	fits := func(f storage.File) bool { return slices.Contains(endings, Ending(f.URL)) }
	all := listing.Files
	if news := newsAt(ctx, url); news != nil && !news.all.AreArchives {
		all = news.all.Files
	}
	usual := slices.IndexFunc(all, fits)
	if listing.Base == "" || listing.Pattern || usual < 0 {
		return listing.Files, nil
	}
	var files []storage.File
	for _, f := range listing.Files {
		if fits(f) {
			files = append(files, f)
		} else if f.Size > 0 {
			ending := Ending(all[usual].URL) + string(compressionOf(all[usual].URL))
			return nil, fmt.Errorf("%s is not named like the %s files in its folder; "+
				"to read only those use the pattern %s**/*%[2]s, or to read all %[3]s**", f.URL, ending, listing.Base)
		}
	}
	return files, nil
}

// A Piece is a part of one file, which a split reads whole. It can be shipped.
type Piece interface {
	Read(t *step.Task, file storage.Reader, emit step.Emit) error
}

// A FilePiece is a piece with its file and its size.
type FilePiece struct {
	File  storage.File
	Bytes int64
	Piece Piece
	// Spans says what it will read, which a remote store fetches ahead.
	Spans []storage.Span
}

// Whole returns a piece that reads all of a file.
func Whole(f storage.File, p Piece) FilePiece {
	return FilePiece{f, f.Size, p, []storage.Span{{End: f.Size}}}
}

// Lines returns a piece that reads the lines that start from one byte up to another.
func Lines(f storage.File, start, end int64, p Piece) FilePiece {
	return FilePiece{f, end - start, p, []storage.Span{{Start: max(start-1, 0), End: end + 2*readBufferSize}}}
}

// Tail is enough of a file's end for most footers.
func Tail(f storage.File) storage.Span {
	return storage.Span{Start: max(f.Size-64<<10, 0), End: f.Size}
}

// A fileSplit is pieces that one task reads in turn.
type fileSplit struct {
	pieces []FilePiece
	// scan is set if the tasks share it. The pieces are then its own, from first on.
	scan  opener
	first int
}

func (s fileSplit) Read(t *step.Task, emit step.Emit) error {
	ctx := t.Context
	if s.scan == nil {
		var stop func()
		ctx, stop = context.WithCancel(ctx)
		defer stop()
		s.scan, s.first = NewReadAhead(s.pieces, t.Process), 0
	}
	for i, p := range s.pieces {
		var downstream error
		err := s.scan.With(ctx, s.first+i, func(file storage.Reader) error {
			return p.Piece.Read(t, file, func(b any) error {
				downstream = emit(b)
				return downstream
			})
		})
		if downstream != nil {
			return downstream
		}
		if err != nil {
			return err
		}
		t.Meter.Read.Add(p.Bytes)
	}
	return nil
}

// WithFile opens a file for use, which is expected to read some spans, and names it in any error.
func WithFile(ctx context.Context, f storage.File, use func(storage.Reader) error, expected ...storage.Span) error {
	file, err := storage.Open(ctx, f, expected)
	if err != nil {
		return err
	}
	return useAndClose(f, file, use)
}

func useAndClose(f storage.File, file storage.Reader, use func(storage.Reader) error) error {
	defer file.Close()
	return InFile(f, use(file))
}

// InFile names a file in an error of reading it, which may be nil.
func InFile(f storage.File, err error) error {
	if failed, ofStore := errors.AsType[*storage.Error](err); ofStore {
		return failed // a decoder would call the file damaged
	}
	if _, named := errors.AsType[*fs.PathError](err); named || err == nil {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is truncated: %w", f.URL, err)
	}
	return fmt.Errorf("%s: %w", f.URL, err)
}

// SplitBytes is how much one task should read of so many bytes in all. A small
// input is still cut for every worker, since its functions may be slow.
func SplitBytes(b *step.Builder, total int64) int64 {
	const splitsPerWorker = 4
	smallest := int64(64 << 10)
	if b.SlowRows {
		smallest = firstPieceBytes
	}
	return min(b.SplitBytes, max(total/int64(splitsPerWorker*b.Workers), smallest))
}

const firstPieceBytes = 256

// Cuts returns where the ranges of a file start, from an offset on. before counts the pieces of the files before it.
func Cuts(b *step.Builder, before int, f storage.File, start, size int64) []int64 {
	starts := []int64{start}
	// A store charges for each request.
	if f.Remote() && size == step.DefaultSplitBytes {
		size = storage.ReaderBytes / 2
	}
	for {
		next := start + size
		if piece := before + len(starts) - 1; piece < b.Sample.Pieces {
			next = start + firstPieceBytes*step.SamplePieceSize(piece)
		}
		if next >= f.Size {
			return starts
		}
		start = next
		starts = append(starts, start)
	}
}

// ScanPieces puts neighbouring small pieces together, so that many small files do not make as many tasks.
func ScanPieces(b *step.Builder, pieces []FilePiece, bytesPerSplit int64) *step.Step {
	const bytesToOpen = 4 << 10
	var total int64
	for _, p := range pieces {
		total += p.Bytes
	}
	sampled := b.SplitSample(len(pieces), func(i int) int64 { return pieces[i].Bytes }, total)
	if !b.Sample.Only {
		pieces = pieces[sampled:]
	} else {
		pieces = pieces[:sampled]
		bytesPerSplit = 1
		if slices.ContainsFunc(pieces, isPipe) {
			pieces = nil // it may be of any size
		}
	}
	var splits []step.Split
	var shared opener
	if b.SharesMemory {
		shared = NewReadAhead(pieces, b.Driver)
	}
	for start, end := 0, 0; start < len(pieces); start = end {
		for bytes := int64(0); end < len(pieces) && bytes < bytesPerSplit; end++ {
			bytes += pieces[end].Bytes + bytesToOpen
		}
		splits = append(splits, fileSplit{pieces[start:end], shared, start})
	}
	once := slices.ContainsFunc(pieces, func(p FilePiece) bool { return p.File.Pipe || p.File.Copy != "" })
	scan := b.Scan(splits)
	switch {
	case b.SharesMemory || b.SharesFiles && !once || !slices.ContainsFunc(pieces, isLocal):
		return scan
	case once:
		return b.Import(b.Driver.Stream(scan))
	default:
		b.Meter.Note("read by the driver, since the nodes do not share its disk")
		return b.Feed(b.Driver.Stream(scan))
	}
}

func isPipe(p FilePiece) bool  { return p.File.Pipe }
func isLocal(p FilePiece) bool { return !p.File.Remote() }

// TotalSize adds up the bytes of files.
func TotalSize(files []storage.File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}
