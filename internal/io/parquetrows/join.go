package parquetrows

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A file is the magic, the row groups, the footer, the footer's length and the magic again.
const magic, lengthBytes = "PAR1", 4

// A joiner makes one file of several with the same columns, without decoding their pages.
type joiner struct {
	out     io.Writer
	written int64
	footer  *metadata.FileMetaData
}

func (j *joiner) add(contents io.ReaderAt, size int64) error {
	footer, err := readFooter(storage.File{Size: size}, contents)
	if err != nil {
		return err
	}
	start := min(j.written, int64(len(magic)))
	for _, group := range footer.RowGroups {
		group.Ordinal = nil
		offsets := []*int64{group.FileOffset}
		for _, chunk := range group.Columns {
			offsets = append(offsets, &chunk.FileOffset, &chunk.MetaData.DataPageOffset, chunk.MetaData.DictionaryPageOffset)
		}
		// Two of these may be one variable.
		moved := map[*int64]bool{nil: true}
		for _, offset := range offsets {
			if !moved[offset] && *offset != 0 {
				*offset, moved[offset] = *offset+j.written-start, true
			}
		}
	}
	n, err := io.Copy(j.out, io.NewSectionReader(contents, start, size-start-int64(footer.Size()+lengthBytes+len(magic))))
	j.written += n
	if err != nil {
		return err
	}
	if j.footer == nil {
		j.footer = footer
		return nil
	}
	return j.footer.AppendRowGroups(footer)
}

func (j *joiner) finish() error {
	footer, err := j.footer.Serialize(context.Background())
	if err == nil {
		_, err = j.out.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	}
	return err
}

func (w writer) Write(out io.Writer, chunks step.Input) error {
	j := joiner{out: out}
	add := func(c format.Chunk) error { return j.add(bytes.NewReader(c.Data), int64(len(c.Data))) }
	if err := format.EachChunk(chunks, add); err != nil {
		return err
	}
	if j.footer == nil {
		empty, err := w.encode(nil)
		if err != nil {
			return err
		}
		if err := add(format.Chunk{Data: empty}); err != nil {
			return err
		}
	}
	return j.finish()
}

func (w writer) Join(ctx context.Context, out io.Writer, old, added storage.File) error {
	j := joiner{out: out}
	for _, f := range []storage.File{old, added} {
		add := func(contents storage.Reader) error { return j.add(contents, f.Size) }
		if err := format.WithFile(ctx, f, add); err != nil {
			return err
		}
	}
	return j.finish()
}

// CheckAppend lets a folder gain or lose columns, since its files are matched by name.
func (w writer) CheckAppend(ctx context.Context, folder string, old storage.File) error {
	m, err := Files{}.inspect(ctx, old)
	if err != nil {
		return err
	}
	if m.annotated && !w.inFolder {
		return errors.New("its footer gives the values a meaning that new rows would not have, " +
			"such as Spark's old calendar or an index of pandas; append to a folder instead")
	}
	empty, err := w.encode(nil)
	if err != nil {
		return err
	}
	if !w.inFolder {
		j := joiner{out: io.Discard}
		return format.WithFile(ctx, old, func(contents storage.Reader) error {
			footer, err := readFooter(old, contents)
			if err != nil {
				return err
			}
			j.footer = footer
			if err := j.add(bytes.NewReader(empty), int64(len(empty))); err != nil {
				const text = "its columns (%v) are not stored as these (%v) would be, so rows cannot be added; " +
					"append to a folder instead"
				return fmt.Errorf(text, m.schema, w.stored)
			}
			return nil
		})
	}
	var keys []string
	for _, f := range format.PartitionsOf(storage.File{URL: strings.TrimPrefix(old.URL, folder+"/")}) {
		keys = append(keys, f.Key)
	}
	if len(m.groups) > 0 && !slices.Equal(keys, w.folders.Names()) {
		const text = "the folder is partitioned by %q, so rows partitioned by %q cannot be added"
		return fmt.Errorf(text, keys, w.folders.Names())
	}
	both := scan{members: []*member{m, {File: storage.File{URL: "the new rows"}, schema: w.stored}}}
	return both.unite()
}
