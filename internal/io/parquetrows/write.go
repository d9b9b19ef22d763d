package parquetrows

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

const (
	// A row group ends at the first of these, or when the memory budget does.
	groupRows, groupBytes = 128 << 10, 64 << 20
	mostFolders           = 10_000
)

// A writer is the format.FileFormat. Each chunk is a whole file of one row group, and a part is made by joining them.
type writer struct {
	inFolder bool
	// The columns are those that files hold and those that name folders, at these positions of the input.
	stored, folders                  table.Schema
	storedPositions, folderPositions []int
	// fields, if set, has the IDs of the stored columns.
	fields []Field
	codec  compress.Compression
	// into is where the rows at hand go.
	into folder
}

// Format returns that of writing some columns.
func (l Files) Format(columns table.Schema) (format.FileFormat, error) {
	compression, err := codecOf(l.Compression)
	if err != nil {
		return nil, err
	}
	w := writer{inFolder: storage.IsFolder(l.URL), codec: compression}
	for _, name := range l.PartitionBy {
		position, err := table.FindField(name, columns.Names())
		if err != nil {
			return nil, fmt.Errorf("PartitionBy: %w", err)
		}
		if c := columns[position]; c.Type.Kind.IsNested() || c.Type.Kind == table.JSON || c.Name == "" {
			return nil, fmt.Errorf("PartitionBy: column %q, a %v, cannot name a folder", name, c.Type)
		}
		if slices.Contains(w.folderPositions, position) {
			return nil, fmt.Errorf("PartitionBy names column %q twice", name)
		}
		w.folders, w.folderPositions = append(w.folders, columns[position]), append(w.folderPositions, position)
	}
	for position, c := range columns {
		if !slices.Contains(w.folderPositions, position) {
			w.stored, w.storedPositions = append(w.stored, c), append(w.storedPositions, position)
		}
	}
	if w.stored == nil {
		return nil, errors.New("PartitionBy names every column, but a file must hold at least one")
	}
	return w, format.CheckNames(columns)
}

func (writer) Ending() string { return ".parquet" }

// Borrows implements step.Borrower.
func (writer) Borrows() {}

// Arrange makes fewer and larger tasks, since each ends a row group, and in a folder a file.
func (w writer) Arrange(b *step.Builder, in step.Arg) *step.Step {
	const smallBytes, partBytes = 8 << 20, 1 << 30
	bytes, perTask := in.Estimate.Bytes(), float64(groupBytes)
	if in.Estimate.High*in.Estimate.RowBytes < smallBytes {
		return b.Gather(in.Step)
	}
	if w.inFolder {
		perTask = partBytes
	}
	waves := math.Ceil(min(bytes/perTask/float64(b.Workers), math.MaxInt32))
	return step.Bundle(in.Step, max(int(waves), 1)*b.Workers)
}

func (w writer) Run(t *step.Task, in []step.Input, emit step.Emit) error {
	// A row group is copied once more when it ends, and a store's index takes some.
	encoders, bytes := t.Budget.Reserve(), t.Budget.Share()
	if w.folders != nil {
		bytes += 2 * bytes / 3
	}
	defer encoders.Release()
	if _, err := encoders.Resize(t.Context, min(bytes, 2*groupBytes)); err != nil {
		return err
	}
	state := step.Scratch(t, func() *writing { return new(writing) })
	if w.folders == nil {
		return w.writeGroups(t, state, in[0], emit)
	}
	// Rows wait in a store, in order, so that each folder gets whole row groups however many there are.
	const buckets = 512
	numbered := append(slices.Clone(w.stored), table.Column{Type: table.Of(table.Int)})
	waiting := t.NewStore(numbered.BatchType(), buckets, t.Meter)
	defer waiting.Close()
	var names []folder
	var keys table.Keys
	numbers := map[string]int64{}
	err := waiting.Fill(t.Context, func(park step.Emit) error {
		return state.eachPiece(t, in[0], func(b *table.Batch) error {
			b = b.Plain(&state.arena)
			folders, values, routes := b.Pick(w.folderPositions), make([]int64, b.Rows), make([]int32, b.Rows)
			for row, key := range keys.Of(folders.Columns, b.Rows) {
				number, known := numbers[key]
				if !known {
					number, names = int64(len(names)), append(names, w.folderOf(folders, row, len(names)))
					if len(names) > mostFolders {
						const text = "the rows fall into more than %d folders or partitions, which is the limit; " +
							"use a coarser column"
						return fmt.Errorf(text, mostFolders)
					}
					numbers[strings.Clone(key)] = number
				}
				values[row], routes[row] = number, int32(number%buckets)
			}
			b = b.Pick(w.storedPositions)
			b.Columns = append(b.Columns, table.VectorOf(values, nil))
			return park(codec.Routed{Rows: b, Buckets: routes})
		})
	})
	waiting.Seal()
	for number := 0; number < len(names) && err == nil; number++ {
		bucket := waiting.Input(t.Context, number%buckets, number+buckets >= len(names))
		w.into = names[number]
		err = w.writeGroups(t, state, func(emit step.Emit) error {
			return bucket(func(b codec.Batch) error { return emit(rowsOfFolder(b.(*table.Batch), int64(number))) })
		}, emit)
	}
	return err
}

func rowsOfFolder(b *table.Batch, number int64) *table.Batch {
	var rows []int32
	for row, n := range b.Columns[len(b.Columns)-1].As[int64]() {
		if n == number {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == b.Rows {
		return b
	}
	return b.Take(rows)
}

// writing is what a worker keeps from task to task.
type writing struct {
	arena table.Arena
	group *groupWriter
}

// eachPiece calls f with loaded batches of an input, which are lent.
func (s *writing) eachPiece(t *step.Task, in step.Input, f func(*table.Batch) error) error {
	return in(func(b codec.Batch) error {
		s.arena.Reset()
		err := b.(*table.Batch).EachPiece(&s.arena, t.LentBatchSize(), f)
		// The source has counted the time of decoding.
		t.Meter.Nanos.Add(-int64(s.arena.Loading))
		s.arena.Loading = 0
		return err
	})
}

func (w writer) writeGroups(t *step.Task, state *writing, in step.Input, emit step.Emit) (err error) {
	// It is put back only if it has no rows left.
	g := state.group
	state.group = nil
	if g == nil {
		g, err = w.newGroupWriter()
	}
	if err != nil {
		return err
	}
	reserved := t.Budget.Reserve()
	defer reserved.Release()
	bytes := 0
	flush := func() error {
		data, err := w.finishFile(g)
		bytes = 0
		if err != nil {
			return err
		}
		return emit([]format.Chunk{{Data: data, Folder: w.into.path, Group: w.into.number}})
	}
	err = state.eachPiece(t, in, func(b *table.Batch) error {
		g.add(b)
		bytes += b.Bytes()
		fits, err := reserved.Resize(t.Context, int64(bytes))
		if err != nil || fits && g.rows < groupRows && bytes < groupBytes {
			return err
		}
		return flush()
	})
	if err == nil && g.rows > 0 {
		err = flush()
	}
	if err == nil {
		state.group = g
	}
	return err
}
