package state

import (
	"bufio"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// A Writer is a format.TableSink that makes one segment in the driver. It shows nothing and commits nothing: the
// segment counts only once a position names it.
type Writer struct {
	received
	// Segment has no Rows until the job has computed its outputs.
	Segment Segment
	folder  *Folder
	// expires says that the last column is the time at which a row does.
	expires bool
}

// NewWriter returns one whose rows never expire, or else have the time for that as their last column.
func (f *Folder) NewWriter(detail, file string, expires bool) *Writer {
	w := &Writer{Segment: Segment{File: file, First: Never, Last: Never}, folder: f, expires: expires}
	if expires {
		w.Segment.Last = -Never
	}
	w.received = received{kind: "KeepState", detail: detail, receive: w.write}
	return w
}

func (w *Writer) write(ctx context.Context, p *step.Process, s step.Stream, columns table.Schema) error {
	described, err := EncodeColumns(columns)
	if err != nil {
		return err
	}
	return w.folder.Fill(w.Segment.File, func(file io.Writer) error {
		out := bufio.NewWriter(file)
		start := slices.Concat([]byte(firstLine), endFrame(append(beginFrame(nil), described...)))
		if _, err := out.Write(start); err != nil {
			return err
		}
		w.Segment.Bytes = int64(len(start))
		if err := w.writeBatches(ctx, p, s, out); err != nil {
			return err
		}
		return out.Flush()
	})
}

// writeBatches encodes them on every worker, in no order.
func (w *Writer) writeBatches(ctx context.Context, p *step.Process, s step.Stream, out io.Writer) error {
	var writing sync.Mutex
	return p.Each(ctx, s, func(_ context.Context, _ int, in step.Input) error {
		var frame []byte
		return in(func(each codec.Batch) error {
			batch := each.(*table.Batch)
			if batch.Rows == 0 {
				return nil
			}
			frame = endFrame(appendBatch(beginFrame(frame), batch))
			writing.Lock()
			defer writing.Unlock()
			w.count(batch, len(frame))
			_, err := out.Write(frame)
			return err
		})
	})
}

func (w *Writer) count(batch *table.Batch, bytes int) {
	w.Segment.Rows += int64(batch.Rows)
	w.Segment.Bytes += int64(bytes)
	if w.expires {
		times := batch.Columns[len(batch.Columns)-1].As[int64]()
		w.Segment.First = min(w.Segment.First, slices.Min(times))
		w.Segment.Last = max(w.Segment.Last, slices.Max(times))
	}
}

// Watching returns a sink that shows each batch to a function in the driver, one at a time.
func Watching(kind, detail string, look func(*table.Batch)) format.TableSink {
	receive := func(ctx context.Context, p *step.Process, s step.Stream, _ table.Schema) error {
		return p.Gather(ctx, s, func(batch codec.Batch) error {
			look(batch.(*table.Batch))
			return nil
		})
	}
	return received{kind: kind, detail: detail, receive: receive}
}

// received is a sink whose rows only go to a function in the driver.
type received struct {
	kind, detail string
	columns      table.Schema
	receive      func(context.Context, *step.Process, step.Stream, table.Schema) error
}

func (r received) Profile() plan.Profile {
	return plan.Profile{Kind: r.kind, Detail: r.detail, InDriver: true, Follows: true}
}

func (r received) For(columns table.Schema) (plan.Op, error) {
	r.columns = columns
	return r, nil
}

func (r received) Receive(ctx context.Context, p *step.Process, _ *step.Meter, s step.Stream) error {
	return r.receive(ctx, p, s, r.columns)
}

func (r received) Stage(context.Context, *step.Job) (plan.Op, step.Delivery, error) { return r, r, nil }
func (received) Lower(_ *step.Builder, args []step.Arg) *step.Step                  { return args[0].Step }
func (received) Target() string                                                     { return "" }
func (received) Commit(context.Context) error                                       { return nil }
func (received) Close()                                                             {}
