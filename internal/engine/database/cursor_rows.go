package database

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
)

// fingerprints takes rows of a cursor's keys. It returns the cursor's values, and a hash of each row's texts, which do
// not change when a column is widened. A last column of integers is added to the hash of the others. So rows that tie
// and have serial keys get consecutive fingerprints, which take next to no room.
func fingerprints(b *table.Batch, columns table.Schema) (values []int64, prints []uint64, _ error) {
	b = b.Plain(nil)
	cursor, err := table.Convert(b.Columns[0], columns[0].Type, columns[0].Type.InMicros(), false)
	if err != nil {
		return nil, nil, err
	}
	hashed := len(columns)
	if columns[hashed-1].Type.Kind == table.Int {
		hashed--
	}
	formats := make([]func([]byte, int) []byte, hashed)
	for i := range formats {
		formats[i] = table.Formatter(b.Columns[i], columns[i].Type)
	}
	prints = make([]uint64, b.Rows)
	hash := fnv.New128a()
	var text, sum []byte
	for row := range prints {
		text = text[:0]
		for i, format := range formats {
			if !b.Columns[i].IsNull(row) {
				text = append(format(text, row), 1)
			}
			text = binary.AppendUvarint(text, uint64(len(text)))
		}
		hash.Reset()
		_, _ = hash.Write(text)
		sum = hash.Sum(sum[:0])
		prints[row] = binary.BigEndian.Uint64(sum) ^ binary.BigEndian.Uint64(sum[8:])
		if last := len(columns) - 1; hashed == last && !b.Columns[last].IsNull(row) {
			prints[row] += uint64(b.Columns[last].As[int64]()[row])
		}
	}
	return cursor.As[int64](), prints, nil
}

// A bag has fingerprints, each as often as there are such rows. A table without a key may have equal ones.
type bag struct {
	sorted  []uint64
	isTaken []bool
}

func bagOf(sorted []uint64) bag { return bag{sorted, make([]bool, len(sorted))} }

// take reports whether one was left.
func (b bag) take(fingerprint uint64) bool {
	first, _ := slices.BinarySearch(b.sorted, fingerprint)
	// Equal ones are taken in order, so the search can tell those that are gone.
	left, end := first, len(b.sorted)
	for left < end {
		middle := (left + end) / 2
		if b.sorted[middle] == fingerprint && b.isTaken[middle] {
			left = middle + 1
		} else {
			end = middle
		}
	}
	if left == len(b.sorted) || b.sorted[left] != fingerprint {
		return false
	}
	b.isTaken[left] = true
	return true
}

// encodePrints compresses the differences between sorted fingerprints.
func encodePrints(sorted []uint64) []byte {
	if len(sorted) == 0 {
		return nil
	}
	var differences []byte
	var last uint64
	for _, fingerprint := range sorted {
		differences, last = binary.AppendUvarint(differences, fingerprint-last), fingerprint
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // which fails only for another level
	_, _ = w.Write(differences)
	_ = w.Close()
	return packed.Bytes()
}

func decodePrints(packed []byte) (sorted []uint64, _ error) {
	if len(packed) == 0 {
		return nil, nil
	}
	differences, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	var last uint64
	for err == nil && len(differences) > 0 {
		difference, length := binary.Uvarint(differences)
		if length <= 0 {
			return nil, errors.New("a number is cut short")
		}
		last += difference
		sorted, differences = append(sorted, last), differences[length:]
	}
	return sorted, err
}

// An extent is the rows of a cursor's news. A batch reads them in a later snapshot than the look that found them.
// That may have further rows in the window, which are left for the next look.
type extent struct {
	cursor
	// All the rows in bulk are news, and no more can appear there. So are those with the listed fingerprints.
	bulk   span
	listed []uint64
	// around has them all.
	around span
}

// of narrows a table to them. Unless some are listed, a condition does that, and the job may run in the database.
func (e *extent) of(rows scan) format.Table {
	t := *rows.table
	rows.table, rows.within = &t, func(alias string) ([]string, error) { return e.within(alias, e.around) }
	if e.around.least != lowest {
		t.Pages, t.Rows = 0, plan.Between(1, max(t.Rows.High, 1), 0.3)
	}
	if e.listed == nil {
		return rows
	}
	// The keys are read as the look has read them, whatever a struct's fields have made of their columns.
	t.Pages, t.Columns = 0, slices.Clone(t.Columns)
	rows.positions = slices.Clone(rows.positions)
	for _, position := range e.keys.positions {
		rows.positions = append(rows.positions, len(t.Columns))
		t.Columns = append(t.Columns, e.keys.table.Columns[position])
	}
	rows.offered = rows.positions
	return sifted{rows, sifter{Keys: e.keys.Schema(), Least: e.bulk.least, Most: e.bulk.most, Listed: e.listed}}
}

// A sifted is a scan whose last columns are a cursor's keys, by which the driver picks the rows of an extent.
type sifted struct {
	scan
	sifter sifter
}

func (s sifted) width() int              { return len(s.positions) - len(s.sifter.Keys) }
func (s sifted) Schema() table.Schema    { return s.scan.Schema()[:s.width()] }
func (s sifted) Bounds() []format.Bounds { return s.scan.Bounds()[:s.width()] }

// Rereadable is false, since the rows of two reads might differ.
func (sifted) Rereadable() bool { return false }

func (s sifted) Narrow(columns []int, condition *expr.Expr) format.Table {
	columns = slices.Clone(columns)
	for position := s.width(); position < len(s.positions); position++ {
		columns = append(columns, position)
	}
	s.scan = s.scan.Narrow(columns, condition).(scan)
	return s
}

func (s sifted) Lower(b *step.Builder, _ []step.Arg) *step.Step {
	withKeys := *b
	withKeys.Type = s.scan.Schema().BatchType()
	return b.Pipe(b.Gather(s.lower(&withKeys, false)), s.sifter, b.Type)
}

// A sifter is the kernel that keeps the rows of an extent, and drops their keys.
type sifter struct {
	Keys        table.Schema
	Least, Most int64
	Listed      []uint64
}

func (s sifter) Run(_ *step.Task, in []step.Input, emit step.Emit) error {
	bulk, listed := span{s.Least, s.Most}, bagOf(s.Listed)
	return in[0](func(batch codec.Batch) error {
		b := batch.(*table.Batch)
		width := len(b.Columns) - len(s.Keys)
		values, prints, err := fingerprints(&table.Batch{Rows: b.Rows, Columns: b.Columns[width:]}, s.Keys)
		var kept []int32
		for row, fingerprint := range prints {
			if bulk.has(values[row]) || listed.take(fingerprint) {
				kept = append(kept, int32(row))
			}
		}
		if kept == nil {
			return err
		}
		return emit((&table.Batch{Rows: b.Rows, Columns: b.Columns[:width]}).Take(kept))
	})
}
