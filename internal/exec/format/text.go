package format

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// Text is the lines of a file, a folder or a glob.
type Text struct {
	Sealed
	URL string
}

// ReadOp implements Source.
func (l Text) ReadOp(t codec.Type) (plan.Op, error) {
	if t != codec.Of[string]() {
		return nil, fmt.Errorf("a text file holds strings, not %v; read strings and Map them", t.Reflect())
	}
	return readText{followedFiles: followedFiles{url: l.URL}}, nil
}

// WriteOp implements Sink.
func (l Text) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	if t != codec.Of[string]() {
		const advice = "use WriteText, which takes a function to format them"
		return nil, fmt.Errorf("a text file holds strings, not %v; %s", t.Reflect(), advice)
	}
	return writeFiles{kind: "WriteText", url: l.URL, mode: mode, format: textFormat{compressionOf(l.URL)}}, nil
}

type readText struct {
	followedFiles
	files []storage.File
	// starts has those that are known of the files.
	starts   []*textStart
	estimate plan.Estimate
}

func (r readText) Profile() plan.Profile {
	const workPerLine = 40 * time.Nanosecond
	return plan.Profile{
		Kind:       "ReadText",
		Detail:     storage.Redact(r.url),
		Rows:       plan.Fixed(r.estimate),
		Work:       workPerLine,
		Stored:     true,
		Sampleable: true,
	}
}

func (r readText) Bind(ctx context.Context, job *step.Job) (_ plan.Op, err error) {
	r.files, err = ListFiles(r.inBatch(ctx, nil), job.WithCredentials(r.credentials), r.url)
	if err != nil {
		return nil, err
	}
	// Each range of a large file would otherwise ask its store for the first bytes.
	r.starts = make([]*textStart, len(r.files))
	var large []int
	for i, f := range r.files {
		if f.Remote() && f.Size > storage.ReaderBytes && !IsPacked(f) {
			large = append(large, i)
		}
	}
	_, err = storage.Map(ctx, large, func(ctx context.Context, i int) (any, error) {
		return nil, WithFile(ctx, r.files[i], func(file storage.Reader) (err error) {
			r.starts[i], err = readStart(file)
			return err
		}, storage.Span{End: readBufferSize})
	})
	if err != nil {
		return nil, err
	}
	r.estimate, err = estimateLines(ctx, r.files)
	return r, err
}

// estimateLines judges all the files by the start of the largest.
func estimateLines(ctx context.Context, files []storage.File) (plan.Estimate, error) {
	const sampleBytes, usualExpansion = 32 << 10, 4
	var largest storage.File
	var textBytes float64
	spread := 1.5
	for _, f := range files {
		if f.Pipe {
			return plan.Between(0, 1e9, 0.1), nil
		}
		if IsPacked(f) {
			textBytes += float64(f.Size) * usualExpansion
			spread = 4
		} else {
			textBytes += float64(f.Size)
		}
		if f.Size > largest.Size {
			largest = f
		}
	}
	if textBytes == 0 {
		return plan.Exactly(0), nil
	}
	var sample []byte
	err := WithFile(ctx, largest, func(file storage.Reader) error {
		return WithText(largest, file, func(text io.Reader) (err error) {
			sample, err = io.ReadAll(io.LimitReader(text, sampleBytes))
			return err
		})
	})
	lineEnd := []byte("\n")
	unended := bytes.TrimSuffix(sample, lineEnd)
	if !bytes.Contains(unended, lineEnd) {
		lineEnd = []byte("\r")
		unended = bytes.TrimSuffix(unended, lineEnd)
	}
	lines := float64(bytes.Count(unended, lineEnd) + 1)
	lineBytes := float64(len(sample)+1) / lines
	e := plan.Between(textBytes/lineBytes/spread, textBytes/lineBytes*spread, 0.9)
	if len(files) == 1 && len(sample) < sampleBytes {
		e = plan.Exactly(lines)
	}
	e.RowBytes = lineBytes
	return e, err
}

// IsPacked reports whether a file's text is compressed, by its name or by its store, and so is read from its start.
func IsPacked(f storage.File) bool { return f.Gzipped || IsCompressed(f.URL) }

// WithText gives use the text of a whole file, decompressed and without its byte order mark.
func WithText(f storage.File, file io.Reader, use func(io.Reader) error) error {
	return WithDecompressed(f.URL, file, func(r io.Reader) error {
		return use(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	})
}

// WithDecompressed gives use the bytes of a file, decompressed if its name or its first bytes say so.
func WithDecompressed(url string, file io.Reader, use func(io.Reader) error) error {
	c := compressionOf(url)
	buffered := bufio.NewReaderSize(file, 16<<10)
	_, err := buffered.Peek(1)
	isEmpty := errors.Is(err, io.EOF)
	if isEmpty && c != plain {
		return io.ErrUnexpectedEOF // even empty text has a header
	}
	if err != nil && !isEmpty {
		return err
	}
	if c == plain {
		c, err = detectCompression(buffered)
		if err != nil {
			return err
		}
	}
	r, err := c.newReader(buffered)
	if err != nil {
		return err
	}
	defer r.Close()
	if c == plain {
		return use(r)
	}
	text, err := checkDecompressed(r)
	if err != nil {
		return err
	}
	return use(text)
}

func (r readText) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	pieces, size := r.pieces(b)
	return ScanPieces(b, pieces, size)
}

// pieces also returns the size of a split.
func (r readText) pieces(b *step.Builder) (pieces []FilePiece, size int64) {
	size = SplitBytes(b, TotalSize(r.files))
	for n, f := range r.files {
		starts := Cuts(b, len(pieces), f, 0, size)
		if f.Pipe || len(starts) == 1 || IsPacked(f) {
			pieces = append(pieces, Whole(f, textRange{file: f, end: toTheEnd}))
			continue
		}
		for i, end := range append(starts[1:], f.Size) {
			piece := Lines(f, starts[i], end, textRange{f, starts[i], end, r.starts[n]})
			if r.starts[n] == nil {
				piece.Spans = append(piece.Spans, storage.Span{End: readBufferSize})
			}
			pieces = append(pieces, piece)
		}
	}
	return pieces, size
}

// A textRange is the lines of a file that start from byte start up to end.
type textRange struct {
	file       storage.File
	start, end int64
	// ofFile is nil until it is known.
	ofFile *textStart
}

// A textStart is what the first bytes of a file say of the rest.
type textStart struct {
	// isUnmarked says that they are neither a byte order mark nor a signature, and inCR that lines end in CR alone.
	isUnmarked, inCR bool
}

func readStart(file storage.Reader) (*textStart, error) {
	var head [HeadBytes]byte
	if _, err := file.ReadAt(head[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head[:])
	if !bytes.Equal(text, head[:]) || StartsCompressed(head[:]) {
		return &textStart{}, nil
	}
	s := lineSplitter{bufferSize: readBufferSize, probeBytes: lineEndProbe}
	err := s.probe(file)
	return &textStart{isUnmarked: true, inCR: s.inCR}, err
}

func (r textRange) Read(t *step.Task, file storage.Reader, emit step.Emit) (err error) {
	s := step.Scratch(t, func() *lineSplitter {
		return &lineSplitter{batchSize: t.BatchSize, maxLine: MaxRecord, probeBytes: lineEndProbe}
	})
	s.bufferSize = readBufferSize
	if r.file.Size < readBufferSize && !r.file.Pipe && !IsPacked(r.file) {
		s.bufferSize = int(r.file.Size) + 1
	}
	if r.end != toTheEnd {
		if r.ofFile == nil {
			r.ofFile, err = readStart(file)
			if err != nil {
				return err
			}
		}
		// A file with a byte order mark or a signature goes through a decoder, so its first range reads it all.
		if r.ofFile.isUnmarked {
			s.inCR = r.ofFile.inCR
			return s.splitRange(file, r.file.Size, r.start, r.end, emit)
		}
		if r.start > 0 {
			return nil
		}
	}
	return WithText(r.file, file, func(text io.Reader) error { return s.split(text, 0, toTheEnd, emit) })
}
