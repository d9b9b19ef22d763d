package avrorows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/avro"

	"github.com/dalang/dalang/internal/data/table"
)

// In Confluent's wire format, a message is a zero, the ID of its schema in four bytes, and then Avro's encoding.
const headBytes = 5

// IDOf returns that of a message's schema, if it has the wire format.
func IDOf(message []byte) (id int, hasOne bool) {
	if len(message) < headBytes || message[0] != 0 {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(message[1:])), true
}

// An UnknownID is the error of a message whose schema is none of the versions.
type UnknownID int

func (id UnknownID) Error() string {
	return fmt.Sprintf("the registry has no schema of Avro with the ID %d", int(id))
}

var errNoWireFormat = errors.New("the value does not start with a zero and the ID of a schema, " +
	"as Avro with a registry does")

// Messages is how those of a topic are read. It can be shipped.
type Messages struct {
	// Versions has the newest first.
	Versions []Version
	// Known has the columns of earlier batches, which all stay.
	Known table.Schema
}

// A Decoder reads messages of any of the versions, for one goroutine.
type Decoder struct {
	root     *shape
	versions map[int]RowType
}

// NewDecoder parses the schemas.
func (m Messages) NewDecoder() (*Decoder, error) {
	d := &Decoder{versions: map[int]RowType{}, root: &shape{typ: table.Of(table.Struct)}}
	for i, version := range m.Versions {
		rows, err := Parse(version.Schema)
		if err != nil {
			return nil, fmt.Errorf("the ID %d in the registry: %w", version.ID, err)
		}
		d.versions[version.ID] = rows
		if i == 0 {
			d.root = rows.record.shapeOfParts("")
		} else {
			d.root.absorb(rows.record.shapeOfParts(""), false)
		}
	}
	d.root.absorb(shapeOfType("", table.Type{Kind: table.Struct, Fields: m.Known}), true)
	return d, nil
}

// Columns returns those that hold the rows of all the versions.
func (d *Decoder) Columns() table.Schema { return d.root.fullType().Fields }

// Err says why a column cannot be read, or is nil.
func (d *Decoder) Err(column int) error { return d.root.parts[column].err }

// A Fault is what is wrong with the message of some row.
type Fault struct {
	Row int
	Err error
}

// Reading returns a function that gives the columns at some positions, with a row for each message, and the faults in
// their order. A row with a fault is NULL.
func (d *Decoder) Reading(positions []int) func(messages [][]byte) ([]table.Vector, []Fault) {
	r := &reading{Decoder: d, readers: map[int]*versionReader{}}
	for _, position := range positions {
		r.wanted = append(r.wanted, d.root.parts[position])
	}
	return r.read
}

type reading struct {
	*Decoder
	wanted  []*shape
	readers map[int]*versionReader
	// These are of one call. vectors has the rows as they were decoded, and order says which is that of each message.
	vectors []table.Vector
	order   []int32
	decoded int32
	faults  []Fault
}

// A versionReader decodes the fields of one version that are wanted.
type versionReader struct {
	RowType
	positions []int
	structs   reflect.Value
}

// read takes the messages of each version together, and then puts the rows back in order.
func (r *reading) read(messages [][]byte) ([]table.Vector, []Fault) {
	r.vectors, r.faults, r.decoded = make([]table.Vector, len(r.wanted)), nil, 0
	r.order = slices.Repeat([]int32{-1}, len(messages))
	rowsByID := map[int][]int{}
	for row, message := range messages {
		id, hasOne := IDOf(message)
		if hasOne {
			rowsByID[id] = append(rowsByID[id], row)
		} else {
			r.faults = append(r.faults, Fault{row, errNoWireFormat})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(rowsByID)) {
		r.readVersion(id, messages, rowsByID[id])
	}
	isInOrder := r.faults == nil && slices.IsSorted(r.order)
	for i, v := range r.vectors {
		if r.decoded == 0 {
			r.vectors[i] = table.NullVector(r.wanted[i].fullType(), len(messages))
		} else if !isInOrder {
			r.vectors[i] = v.TakeOrNull(r.order)
		}
	}
	slices.SortFunc(r.faults, func(a, b Fault) int { return a.Row - b.Row })
	return r.vectors, r.faults
}

// readVersion adds some rows. If they fail together it halves them, until it has found the bad ones.
func (r *reading) readVersion(id int, messages [][]byte, rows []int) {
	vectors, err := r.decode(id, messages, rows)
	switch {
	case err == nil:
		r.add(vectors, rows)
	case len(rows) == 1:
		r.faults = append(r.faults, Fault{rows[0], err})
	default:
		r.readVersion(id, messages, rows[:len(rows)/2])
		r.readVersion(id, messages, rows[len(rows)/2:])
	}
}

func (r *reading) add(vectors []table.Vector, rows []int) {
	if len(rows) == len(r.order) {
		r.vectors = vectors
	} else {
		for i, v := range vectors {
			r.vectors[i].Append(v)
		}
	}
	for _, row := range rows {
		r.order[row] = r.decoded
		r.decoded++
	}
}

func (r *reading) decode(id int, messages [][]byte, rows []int) ([]table.Vector, error) {
	reader, err := r.readerOf(id, len(rows))
	if err != nil {
		return nil, err
	}
	structs := reader.structs.Slice(0, len(rows))
	for i, row := range rows {
		rest, err := reader.Plain.Decode(messages[row][headBytes:], structs.Index(i).Addr().Interface(), avro.SkipUnknown())
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%d bytes are left over", len(rest))
		}
		if err != nil {
			structs.Slice(0, i+1).Clear()
			return nil, fmt.Errorf("the value is not Avro of its schema, with the ID %d: %w", id, err)
		}
	}
	b, err := reader.Batch(structs, reader.positions)
	if err != nil {
		return nil, err
	}
	return fitColumns(r.wanted, b, reader.Columns.Pick(reader.positions))
}

// readerOf returns one with room for so many rows.
func (r *reading) readerOf(id, rows int) (*versionReader, error) {
	reader := r.readers[id]
	if reader != nil && reader.structs.Len() >= rows {
		return reader, nil
	}
	version, isKnown := r.versions[id]
	if !isKnown {
		return nil, UnknownID(id)
	}
	reader = &versionReader{RowType: version}
	names := version.Columns.Names()
	for _, s := range r.wanted {
		position := s.among(names)
		if position < 0 || slices.Contains(reader.positions, position) {
			continue
		}
		if err := version.Err(position); err != nil {
			return nil, fmt.Errorf("field %q: %w", names[position], err)
		}
		reader.positions = append(reader.positions, position)
	}
	reader.structs = version.NewStructs(reader.positions, rows)
	r.readers[id] = reader
	return reader, nil
}
