package format

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// Object is a file, a folder or a glob of Go values. docs/files.md gives the layout.
type Object struct {
	Sealed
	URL string
}

const (
	objectMagic   = "DALANGOF"
	objectVersion = 1
	headerBytes   = len(objectMagic) + 4
	trailerBytes  = 4 + 4 + len(objectMagic)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type objectFooter struct {
	Type      string        `json:"type"` // for messages only
	ByteOrder string        `json:"byteOrder"`
	Schema    codec.Schema  `json:"schema"`
	Blocks    []objectBlock `json:"blocks"`
}

type objectBlock struct {
	Bytes    int    `json:"bytes"`
	Rows     int    `json:"rows"`
	Checksum uint32 `json:"crc32c"`

	offset int64
}

func nativeByteOrder() string {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return "little"
	}
	return "big"
}

func (l Object) check(t codec.Type) error {
	if c := compressionOf(l.URL); c != plain {
		return fmt.Errorf("an object file is not compressed, so its name cannot end in %s", c)
	}
	return codec.CheckPortable(t.Reflect())
}

// ReadOp implements Source.
func (l Object) ReadOp(t codec.Type) (plan.Op, error) {
	return readObjects{followedFiles: followedFiles{url: l.URL}, typ: t}, l.check(t)
}

// WriteOp implements Sink.
func (l Object) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	return writeFiles{kind: "WriteObjects", url: l.URL, mode: mode, format: objectFormat{t}}, l.check(t)
}

var errDamagedFooter = errors.New("the object file is truncated or its footer is damaged")

// readBlocks returns where a file's blocks are, if they hold elements of type t.
func readBlocks(ctx context.Context, f storage.File, t codec.Type) (blocks []objectBlock, err error) {
	if f.Pipe {
		return nil, fmt.Errorf("%s is a pipe, and an object file is read from its end", f.URL)
	}
	err = WithFile(ctx, f, func(file storage.Reader) error {
		footer, err := readFooter(file, f.Size)
		if err != nil {
			return err
		}
		if err := footer.Schema.Match(t.Reflect()); err != nil {
			return fmt.Errorf("written as %s: %w", footer.Type, err)
		}
		blocks = footer.Blocks
		return nil
	}, storage.Span{End: int64(headerBytes)}, Tail(f))
	return blocks, err
}

// readFooter checks a file's frame, and gives each block its offset:
//
//	magic, version | blocks | footer, as JSON | the footer's length, its checksum, magic
func readFooter(file io.ReaderAt, size int64) (footer objectFooter, err error) {
	var header [headerBytes]byte
	if _, err := file.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return footer, err
	}
	if string(header[:len(objectMagic)]) != objectMagic {
		return footer, errors.New("not a dalang object file")
	}
	room := size - int64(headerBytes+trailerBytes)
	if room < 0 {
		return footer, errDamagedFooter
	}
	if version := binary.LittleEndian.Uint32(header[len(objectMagic):]); version != objectVersion {
		const message = "the object file has format version %d, and this dalang reads version %d"
		return footer, fmt.Errorf(message, version, objectVersion)
	}
	var trailer [trailerBytes]byte
	if _, err := file.ReadAt(trailer[:], size-int64(trailerBytes)); err != nil {
		return footer, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if string(trailer[8:]) != objectMagic || length > room {
		return footer, errDamagedFooter
	}
	encoded := make([]byte, length)
	footerAt := size - int64(trailerBytes) - length
	if _, err := file.ReadAt(encoded, footerAt); err != nil {
		return footer, err
	}
	if crc32.Checksum(encoded, castagnoli) != binary.LittleEndian.Uint32(trailer[4:]) {
		return footer, errDamagedFooter
	}
	if err := json.Unmarshal(encoded, &footer); err != nil {
		return footer, errDamagedFooter
	}
	if footer.ByteOrder != nativeByteOrder() {
		return footer, fmt.Errorf("the object file was written on a %s-endian machine", footer.ByteOrder)
	}
	offset := int64(headerBytes)
	for i, block := range footer.Blocks {
		if block.Rows <= 0 || block.Bytes < 0 || block.Bytes > MaxRecord+chunkBytes {
			return footer, errDamagedFooter
		}
		footer.Blocks[i].offset = offset
		offset += int64(block.Bytes)
	}
	if offset != footerAt {
		return footer, errDamagedFooter
	}
	return footer, nil
}

func (b objectBlock) load(file io.ReaderAt) ([]byte, error) {
	data := make([]byte, b.Bytes)
	if _, err := file.ReadAt(data, b.offset); err != nil {
		return nil, err
	}
	if crc32.Checksum(data, castagnoli) != b.Checksum {
		return nil, fmt.Errorf("the block at byte %d is damaged: its checksum does not match", b.offset)
	}
	return data, nil
}

type readObjects struct {
	followedFiles
	typ         codec.Type
	files       []storage.File
	blocks      [][]objectBlock // of each file
	rows, bytes int64
}

func (r readObjects) Profile() plan.Profile {
	const workPerRow = 20 * time.Nanosecond
	e := plan.Exactly(float64(r.rows))
	e.RowBytes = float64(r.bytes) / max(float64(r.rows), 1)
	return plan.Profile{
		Kind:       "ReadObjects",
		Detail:     storage.Redact(r.url),
		Rows:       plan.Fixed(e),
		Work:       workPerRow,
		Stored:     true,
		Sampleable: true,
	}
}

func (r readObjects) Bind(ctx context.Context, job *step.Job) (_ plan.Op, err error) {
	r.files, err = ListFiles(r.inBatch(ctx, nil), job.WithCredentials(r.credentials), r.url)
	if err != nil {
		return nil, err
	}
	r.blocks, err = storage.Map(ctx, r.files, func(ctx context.Context, f storage.File) ([]objectBlock, error) {
		return readBlocks(ctx, f, r.typ)
	})
	for _, blocks := range r.blocks {
		for _, block := range blocks {
			r.rows += int64(block.Rows)
			r.bytes += int64(block.Bytes)
		}
	}
	return r, err
}

func (r readObjects) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	var pieces []FilePiece
	size := SplitBytes(b, r.bytes)
	for i, f := range r.files {
		for blocks := r.blocks[i]; len(blocks) > 0; {
			// A store charges for each request, so a piece there has many blocks.
			n, bytes := 1, int64(blocks[0].Bytes)
			for f.Remote() && n < len(blocks) && bytes < size {
				bytes += int64(blocks[n].Bytes)
				n++
			}
			span := storage.Span{Start: blocks[0].offset, End: blocks[0].offset + bytes}
			pieces = append(pieces, FilePiece{f, bytes, objectPiece{r.typ, blocks[:n]}, []storage.Span{span}})
			blocks = blocks[n:]
		}
	}
	return ScanPieces(b, pieces, size)
}

type objectPiece struct {
	typ    codec.Type
	blocks []objectBlock
}

func (p objectPiece) Read(t *step.Task, file storage.Reader, emit step.Emit) error {
	decode := step.Scratch(t, func() codec.BlockReader { return p.typ.NewPortableReader(t.BatchSize) })
	for _, block := range p.blocks {
		data, err := block.load(file)
		if err != nil {
			return err
		}
		if err := decode(codec.Block{Data: data, Rows: block.Rows}, emit); err != nil {
			return err
		}
	}
	return nil
}
