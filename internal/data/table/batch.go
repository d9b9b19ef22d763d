package table

import (
	"errors"
	"slices"
)

// A Batch is rows as columns.
//
// Who may keep one is the rule of ownership. A batch that is not Lent is its receiver's, and has plain vectors. A lent
// one is valid only until the call that receives it returns, since the sender then writes over its memory. It may have
// picked vectors and Shorts, and up to MostBatchRows. Only a step.Borrower is given one; any other receiver gets
// a copy. A borrower that needs rows for longer adds them to a Buffer. CheckLoans enforces this.
type Batch struct {
	Rows    int
	Columns []Vector
	Lent    bool
	// TextLasts says that the bytes of a lent batch's texts are never written over, so that a copy can share them.
	TextLasts bool
	// isDetached says that its texts are copies that keep no larger buffer alive.
	isDetached bool
}

// NewBatch returns so many rows of zero values.
func NewBatch(schema Schema, rows int) *Batch {
	b := &Batch{Rows: rows, Columns: make([]Vector, len(schema))}
	for i, c := range schema {
		b.Columns[i] = NewVector(c.Type, rows)
	}
	return b
}

// Lend returns a lent batch.
func Lend(rows int, columns []Vector) *Batch { return &Batch{Rows: rows, Columns: columns, Lent: true} }

// like returns a batch on the same terms, whose vectors are still to be set.
func (b *Batch) like(rows, columns int) *Batch {
	return &Batch{Rows: rows, Columns: make([]Vector, columns), Lent: b.Lent, TextLasts: b.TextLasts}
}

func (b *Batch) each(rows int, change func(Vector) Vector) *Batch {
	changed := b.like(rows, len(b.Columns))
	for i, v := range b.Columns {
		changed.Columns[i] = change(v)
	}
	return changed
}

// Borrow returns the same rows as a batch that the caller may Load into.
func (b *Batch) Borrow() *Batch {
	return &Batch{Rows: b.Rows, Columns: slices.Clone(b.Columns), Lent: true, TextLasts: b.TextLasts || !b.Lent}
}

// Load returns one column flat or coded, and leaves it so in the batch, which is the caller's own.
func (b *Batch) Load(a *Arena, column int) Vector {
	b.Columns[column] = b.Columns[column].Load(a)
	return b.Columns[column]
}

// Loaded returns the batch with every vector flat or coded.
func (b *Batch) Loaded(a *Arena) *Batch {
	return b.each(b.Rows, func(v Vector) Vector { return v.Load(a) })
}

// Plain returns the batch with every vector plain. It is still lent.
func (b *Batch) Plain(a *Arena) *Batch {
	return b.each(b.Rows, func(v Vector) Vector { return v.Plain(a) })
}

// Select returns the given rows as a lent batch, and copies no value.
func (b *Batch) Select(a *Arena, rows []int32) *Batch {
	selection := Select(a, rows)
	selected := b.each(len(rows), selection.Of)
	selected.Lent, selected.TextLasts = true, b.TextLasts || !b.Lent
	return selected
}

// Take returns the given rows of flat vectors.
func (b *Batch) Take(rows []int32) *Batch {
	return b.each(len(rows), func(v Vector) Vector { return v.Take(rows) })
}

// Slice returns a run of rows.
func (b *Batch) Slice(from, to int) *Batch {
	return b.each(to-from, func(v Vector) Vector { return v.Slice(from, to) })
}

// Detached returns a batch of flat vectors with each detached.
func (b *Batch) Detached() *Batch {
	if b.isDetached {
		return b
	}
	detached := b.each(b.Rows, Vector.Detached)
	detached.isDetached = true
	return detached
}

// Pick returns the columns at the given positions.
func (b *Batch) Pick(positions []int) *Batch {
	picked := b.like(b.Rows, len(positions))
	for i, position := range positions {
		picked.Columns[i] = b.Columns[position]
	}
	return picked
}

// Append adds flat rows to a batch that nothing else has seen, or to the zero Batch.
func (b *Batch) Append(more *Batch) {
	if b.Columns == nil {
		b.Columns = make([]Vector, len(more.Columns))
	}
	for i, v := range more.Columns {
		b.Columns[i].Append(v)
	}
	b.Rows += more.Rows
	b.isDetached = false
}

// Bytes is about the memory that a copy of a loaded batch would take.
func (b *Batch) Bytes() (bytes int) {
	for _, v := range b.Columns {
		bytes += v.Bytes()
	}
	return bytes
}

// A batch of several rows is cut if it holds more than MaxBatchBytes, counting a value each time that a row has it.
// A single row is refused past MaxRowBytes.
const MaxBatchBytes, MaxRowBytes = 16 << 20, 1 << 30

// ErrRowTooLarge is the error of such a row.
var ErrRowTooLarge = errors.New("the values of one row would take more than the limit of 1 GiB")

// Emit sends the rows of a loaded batch on, in batches of at most size rows and MaxBatchBytes.
func (b *Batch) Emit(size int, emit func(any) error) error {
	if b.Rows == 0 {
		return nil
	}
	if b.Rows <= size {
		switch bytes := b.Bytes(); {
		case b.Rows == 1 && bytes > MaxRowBytes:
			return ErrRowTooLarge
		case b.Rows == 1 || bytes <= MaxBatchBytes:
			return emit(b)
		}
		size = (b.Rows + 1) / 2
	}
	for from := 0; from < b.Rows; from += size {
		if err := b.Slice(from, min(from+size, b.Rows)).Emit(size, emit); err != nil {
			return err
		}
	}
	return nil
}

// EachPiece loads a batch, and calls f with pieces of it that are not too large to copy.
func (b *Batch) EachPiece(a *Arena, size int, f func(piece *Batch) error) error {
	return b.Loaded(a).Emit(size, func(piece any) error { return f(piece.(*Batch)) })
}

// Own sends a batch on as its receiver's own, in batches of at most size rows.
func (b *Batch) Own(a *Arena, size int, emit func(any) error) error {
	if !b.Lent {
		return emit(b)
	}
	return b.EachPiece(a, size, func(piece *Batch) error {
		owned := piece.each(piece.Rows, func(v Vector) Vector { return v.owned(a, piece.TextLasts) })
		owned.Lent, owned.TextLasts, owned.isDetached = false, false, !piece.TextLasts
		return emit(owned)
	})
}

func (v Vector) owned(a *Arena, textLasts bool) Vector {
	v = v.Plain(a)
	if texts, isText := v.Values.(Slice[string]); isText && textLasts {
		return VectorOf(slices.Clone(texts), slices.Clone(v.Nulls))
	}
	return v.copied()
}
