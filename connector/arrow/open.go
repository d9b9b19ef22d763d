package arrow

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/arrowrows"
	"github.com/dalang/dalang/internal/io/filerows"
	"github.com/dalang/dalang/internal/system/storage"
)

func (l location) open(ctx context.Context, job *step.Job, _ table.Fields) (format.Table, error) {
	listed, err := format.ListTable(ctx, job, l.url, endings)
	if err != nil {
		return nil, err
	}
	files, err := storage.Map(ctx, listed, func(ctx context.Context, f storage.File) (*filerows.File, error) {
		return inspect(ctx, f, job.Stores.TempDir)
	})
	if err != nil {
		return nil, err
	}
	t, err := l.Unite(ctx, job, l.url, files)
	t.WorkPerValue = 4 * time.Nanosecond
	return t, err
}

// A layout is where the messages of one file are.
type layout struct {
	columns table.Schema
	// inOrder says that one task reads the file as a stream, without knowing its messages beforehand.
	inOrder  bool
	messages []message
	// footer is set for the file format.
	footer  storage.Span
	tempDir string
}

func inspect(ctx context.Context, f storage.File, tempDir string) (*filerows.File, error) {
	found := &filerows.File{File: f}
	if f.Size == 0 {
		return found, nil
	}
	l := layout{tempDir: tempDir}
	err := format.WithFile(ctx, f, func(file storage.Reader) error {
		if err := l.findMessages(f, file, found); err != nil {
			return err
		}
		const keptBytes = 1 << 20 // many files are inspected at once
		pages := newPager(ctx, f, tempDir, keptBytes)
		defer pages.close()
		return l.wholePiece(f).withReader(file, pages, nil, func(r batchReader) error { return readColumns(r, found) })
	})
	l.columns = found.Columns
	if l.inOrder {
		found.Rows = float64(f.Size) / found.Columns.RowBytes()
	}
	found.Layout = l
	return found, err
}

// findMessages also guesses the rows, unless the file is read in order.
func (l *layout) findMessages(f storage.File, file storage.Reader, found *filerows.File) (err error) {
	l.inOrder = format.IsPacked(f)
	if l.inOrder {
		return nil
	}
	head, err := readAt(file, 0, min(f.Size, int64(len(fileMagic))))
	if err != nil {
		return err
	}
	if err := checkHead(head); err != nil {
		return err
	}
	if string(head) != fileMagic {
		// Each step through a remote stream would be a request.
		l.inOrder = f.Remote()
		if !l.inOrder {
			l.messages, err = streamMessages(file, f.Size)
		}
		for _, m := range l.messages {
			found.Rows += float64(m.rows)
		}
		return err
	}
	l.messages, l.footer, err = footerMessages(file, f.Size)
	first := slices.IndexFunc(l.messages, func(m message) bool { return m.isBatch })
	if err != nil || first < 0 {
		return err
	}
	m, err := messageAt(file, f.Size, l.messages[first].Start)
	batchBytes := l.messages[len(l.messages)-1].End - m.Start
	found.Rows = float64(m.rows) * max(float64(batchBytes)/float64(max(m.End-m.Start, 1)), 1)
	return err
}

func checkHead(head []byte) error {
	if len(head) >= lengthBytes && string(head[:lengthBytes]) == "FEA1" {
		return errors.New("this is version 1 of Feather, which is not Arrow's format; write it again with version=2")
	}
	return nil
}

// skipMagic makes a stream of the content of a file, in either format.
func skipMagic(content io.Reader) (stream *bufio.Reader, isFile bool, _ error) {
	stream = bufio.NewReader(content)
	head, err := stream.Peek(len(fileMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	if string(head) != fileMagic {
		return stream, false, checkHead(head)
	}
	// The magic is padded with zeros to the writer's alignment. No message starts with eight of those.
	const mostAlignment = 64
	head, err = stream.Peek(mostAlignment)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, true, err
	}
	padded := len(head) - len(bytes.TrimLeft(head[len(fileMagic):], "\x00"))
	_, err = stream.Discard(padded - padded%len(fileMagic))
	return stream, true, err
}

// readColumns makes an enum of each ordered dictionary of text, whose labels only the first batch shows.
func readColumns(r batchReader, found *filerows.File) error {
	found.Unreadable = map[int]error{}
	var ordered []int
	for i, field := range r.Schema().Fields() {
		c, err := arrowrows.ColumnOf(field)
		if err != nil {
			c.Type, found.Unreadable[i] = table.Of(table.Null), err
		}
		coded, isCoded := field.Type.(*arrow.DictionaryType)
		if isCoded && coded.Ordered && c.Type.Equal(table.Of(table.Text)) {
			ordered = append(ordered, i)
		}
		found.Columns = append(found.Columns, c)
	}
	if ordered == nil {
		return nil
	}
	batch, err := r.Read()
	if err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
		return nil
	}
	if err != nil {
		return err
	}
	for _, i := range ordered {
		entries := batch.Column(i).(*array.Dictionary).Dictionary()
		labels, err := new(arrowrows.Decoder).Batch(found.Columns[i:i+1], []arrow.Array{entries}, 0, int64(entries.Len()))
		if err != nil {
			return err
		}
		found.Columns[i].Type.Enum = &table.Enum{Labels: labels.Columns[0].As[string]()}
	}
	return nil
}
