package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Chunk is elements as they will stand in a file.
type Chunk struct {
	Data []byte
	Rows int
	// Folder, if set, is where within a folder of parts they go, such as "year=2026".
	Folder string
	// Group tells apart the chunks of one folder that must not share a file.
	Group string
	// Task and Number give its place in the order, while it is exchanged.
	Task, Number int
}

// chunkBytes is large enough to compress well, and small enough to hold a few per worker.
const chunkBytes = 1 << 20

// EachChunk calls f for the chunks of an input.
func EachChunk(in step.Input, f func(Chunk) error) error {
	return in(func(b codec.Batch) error {
		for _, c := range b.([]Chunk) {
			if err := f(c); err != nil {
				return err
			}
		}
		return nil
	})
}

// A FileFormat splits writing in two, so that workers do the costly half even
// when there is one file. It can be shipped.
type FileFormat interface {
	// Kernel turns elements into chunks. Those of one folder come together.
	step.Kernel
	// Write makes a whole file of chunks.
	Write(w io.Writer, chunks step.Input) error
	// CheckAppend refuses to add to a target whose first file the new elements would not go with.
	CheckAppend(ctx context.Context, target string, old storage.File) error
	// Join writes the elements of two files as one.
	Join(ctx context.Context, w io.Writer, old, added storage.File) error
	// Ending ends the names of a folder's parts.
	Ending() string
}

// A Cutter is a FileFormat that has its input cut anew before it is encoded.
type Cutter interface {
	Cut(b *step.Builder, in step.Arg) *step.Step
}

func cutFor(format FileFormat, b *step.Builder, in step.Arg) *step.Step {
	if cutter, cuts := format.(Cutter); cuts {
		return cutter.Cut(b, in)
	}
	return in.Step
}

// A RowLimiter is a FileFormat whose files hold only so many rows. It sets Chunk.Rows, and a folder gets more parts.
type RowLimiter interface{ MostRows() int }

func mostRowsOf(format FileFormat) int {
	if limiter, limits := format.(RowLimiter); limits {
		return limiter.MostRows()
	}
	return math.MaxInt
}

// encoderOf lets the engine see the kernel of an arrangement, which may take lent batches.
func encoderOf(format FileFormat) step.Kernel {
	if a, isArranged := format.(Arrangement); isArranged {
		return a.Encoder()
	}
	return format
}

// writeFiles is the sink of every file format.
type writeFiles struct {
	kind    string
	url     string
	mode    storage.Mode
	format  FileFormat
	packing Packing
	place   storage.Place // set by Stage
	// tasks counts those that write parts.
	tasks   int
	tempDir string // set by Stage
	// credentials names a file, or is empty.
	credentials string
	// units is set for a Declarer, whose format may change until the sink is lowered.
	units *timeUnits
	// replaced is that of a storage.Target. It stays in the driver.
	replaced func(old, added []string) ([]string, error)
}

// settled returns the sink with the format that it has by now, as it can be shipped.
func (w writeFiles) settled() writeFiles {
	if w.units != nil {
		w.format, w.units = w.units.format, nil
	}
	return w
}

func (w writeFiles) Profile() plan.Profile {
	const workPerRow = 20 * time.Nanosecond
	return plan.Profile{Kind: w.kind, Writes: true, Detail: storage.Redact(w.url), Work: workPerRow, Stored: true}
}

func (w writeFiles) Stage(ctx context.Context, job *step.Job) (plan.Op, step.Delivery, error) {
	store, err := storage.For(w.url, job.Stores.WithCredentials(w.credentials))
	if err != nil {
		return nil, nil, err
	}
	staging, err := store.Stage(ctx, storage.Target{
		URL: w.url, Mode: w.mode, Ending: w.format.Ending(), Replaced: w.replaced, Move: moveOf(AdvanceOf(job)),
		Recheck: func(ctx context.Context, canonical string) error { return w.checkOwnInput(ctx, job, canonical) },
		IsInput: func(canonical string, exists bool) bool { return isOwnInput(job, canonical, exists) },
		Join: func(out io.Writer, old, added storage.File) error {
			return w.settled().format.Join(ctx, out, old, added)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	if w.mode == storage.Append && staging.Existed() {
		if err := w.checkAppend(ctx, store, staging.Canonical()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			staging.Close()
			return nil, nil, err
		}
	}
	return w.staged(job, staging)
}

// checkOwnInput lets a job that replaces some partitions start again.
func (w writeFiles) checkOwnInput(ctx context.Context, job *step.Job, target string) error {
	err := checkOwnInput(ctx, job, target)
	if err != nil && w.mode == storage.Append {
		return fmt.Errorf("%w: %w", ErrConflict, err)
	}
	return err
}

func (w writeFiles) staged(job *step.Job, staging storage.Staging) (plan.Op, step.Delivery, error) {
	w.place, w.tempDir = staging.Place(), job.Stores.TempDir
	d := &fileDelivery{writeFiles: w, Staging: staging, job: job}
	d.dropsRows = w.mode == storage.Overwrite || w.replaced != nil
	w.replaced = nil
	return w, d, nil
}

// WriteParts is what Stage returns for a sink that has its own staging, of parts in a folder.
func WriteParts(
	job *step.Job, folder string, format FileFormat, packing Packing, staging storage.Staging,
) (plan.Op, step.Delivery, error) {
	return writeFiles{kind: "Write", url: folder, format: format, packing: packing}.staged(job, staging)
}

// Lower gives the names of parts if tasks can write them, and otherwise chunks.
func (w writeFiles) Lower(b *step.Builder, args []step.Arg) *step.Step {
	rows := args[0]
	if w.units != nil {
		rows.Step = w.units.settle(b, rows.Step)
		w = w.settled()
	}
	if !storage.IsFolder(w.url) {
		return b.Pipe(cutFor(w.format, b, rows), encoderOf(w.format), codec.Of[Chunk]())
	}
	reachesFolder := b.SharesFiles || storage.IsRemote(w.url)
	chunks, isWhole := w.packing.chunksOf(b, rows, w.format, b.SharesMemory || !reachesFolder)
	if !isWhole || !reachesFolder {
		return chunks
	}
	w.tasks = chunks.Partitions()
	return b.Pipe(chunks, w, codec.Of[string]())
}

// Run writes parts, and emits their names. A partition without elements leaves none.
func (w writeFiles) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	// The input pushes its chunks, but a part must end before one that does not belong in it. So they are pulled.
	var inputErr error
	next, stop := iter.Pull(func(yield func(Chunk) bool) {
		for b := range batchesOf(in[0], &inputErr) {
			for _, c := range b.([]Chunk) {
				wantsMore := yield(c)
				if !wantsMore {
					return
				}
			}
		}
	})
	defer stop()
	c, more := next()
	for inFolder := 0; more; inFolder++ {
		written := part{first: c}
		sink := w
		sink.format = written.counting(w.format)
		name, err := sink.writePart(t, c.Folder, w.partNumber(t, inFolder), func(emit step.Emit) error {
			for belongs := true; belongs; belongs = more && w.packing.takes(written, c, mostRowsOf(w.format)) {
				if err := emit([]Chunk{c}); err != nil {
					return err
				}
				written.bytes += int64(len(c.Data))
				written.rows += int64(c.Rows)
				c, more = next()
			}
			return inputErr
		})
		if err != nil {
			return err
		}
		if err := emit([]string{name}); err != nil {
			return err
		}
		if c.Folder != written.first.Folder {
			inFolder = -1
		}
	}
	return inputErr
}

// partNumber shares out the numbers of five digits among the tasks, so that the names of parts are in the rows' order.
func (w writeFiles) partNumber(t *step.Task, earlier int) int {
	const numbers = 100_000
	switch {
	case w.packing.FileBytes == 0:
		return t.Partition
	case w.packing.IsPartitioned:
		return earlier // a folder has only one task
	}
	share := max(numbers/max(w.tasks, 1), 1)
	return t.Partition*share + min(earlier, share-1)
}

func (w writeFiles) writePart(t *step.Task, folder string, number int, chunks step.Input) (name string, err error) {
	// A part that is closed after a cancel is not synced.
	ctx, abandon := context.WithCancel(t.Context)
	defer abandon()
	part, name, err := w.place.CreatePart(ctx, folder, number)
	if err != nil {
		return "", w.explain(err)
	}
	complete := false
	defer func() {
		if !complete {
			abandon()
			_ = part.Close()
		}
	}()
	if err := w.format.Write(explainingWriter{part, w}, chunks); err != nil {
		return "", err
	}
	complete = true
	return name, w.explain(part.Close())
}

// explain names the output in place of the staged file, which the user never sees.
func (w writeFiles) explain(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("writing %s: %w", storage.Redact(w.url), pathErr.Err)
	}
	return err
}

type explainingWriter struct {
	io.Writer
	sink writeFiles
}

// TempDir tells a format that needs temporary files where they go.
func (w explainingWriter) TempDir() string { return w.sink.tempDir }

func (w explainingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	return n, w.sink.explain(err)
}

type fileDelivery struct {
	writeFiles
	storage.Staging
	job   *step.Job
	parts []string
	// dropsRows says that the commit deletes old ones.
	dropsRows bool
}

func (d *fileDelivery) Target() string { return d.Canonical() }

// Receive takes the names of parts that tasks have written, or else chunks, which it writes itself.
func (d *fileDelivery) Receive(ctx context.Context, p *step.Process, meter *step.Meter, s step.Stream) error {
	d.writeFiles = d.settled()
	if names := codec.Of[string](); storage.IsFolder(d.url) && s.Type != names {
		// The driver's own workers write the parts.
		chunks := step.FeedOf(s, meter)
		if d.packing.FileBytes > 0 && !d.packing.IsPartitioned {
			all := []*step.Step{chunks}
			chunks = &step.Step{Kind: step.Gather, Type: s.Type, Meter: meter, Ordered: s.Ordered, Inputs: all}
		}
		d.tasks = chunks.Partitions()
		s = p.Stream(&step.Step{
			Kind:    step.Pipe,
			Type:    names,
			Meter:   meter,
			Ordered: s.Ordered,
			Inputs:  []*step.Step{chunks},
			Kernel:  d.writeFiles,
		})
	}
	return p.Consume(ctx, meter, p.Gathered(ctx, s), func(t *step.Task, in step.Input) error {
		if s.Type == codec.Of[string]() {
			err := in(func(b codec.Batch) error {
				d.parts = append(d.parts, b.([]string)...)
				return nil
			})
			// A batch without rows only moves its position.
			if err != nil || len(d.parts) > 0 || d.ledger() != nil && d.Existed() && !d.dropsRows {
				return err
			}
			// An empty folder would not say what it holds.
			in = func(step.Emit) error { return nil }
		}
		name, err := d.writePart(t, "", 0, in)
		d.parts = []string{name}
		return err
	})
}

// Precheck implements step.Prechecker.
func (d *fileDelivery) Precheck(ctx context.Context) error {
	if !d.dropsRows {
		return nil
	}
	return d.checkOwnInput(ctx, d.job, d.Canonical())
}

func (d *fileDelivery) Commit(ctx context.Context) error {
	// A disk makes that check itself, under its lock.
	if storage.IsRemote(d.url) {
		if err := d.Precheck(ctx); err != nil {
			return err
		}
	}
	if ledger := d.ledger(); ledger != nil {
		return ledger.commit(ctx, d.Staging, d.parts, AdvanceOf(d.job))
	}
	return d.Staging.Commit(ctx, d.parts)
}

// ledger is nil unless the job is a batch whose target is this folder.
func (d *fileDelivery) ledger() (folder *folderLedger) {
	if batch, isBatch := d.job.Host.(Advancer); isBatch {
		folder, _ = batch.Ledger().(*folderLedger)
	}
	return folder
}
