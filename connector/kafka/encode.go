package kafka

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/avrorows"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/plan"
)

// A rowSink is the write op of rows, before their columns are known.
type rowSink struct {
	sink sink
	// key has the columns of an upsert's.
	key []string
}

func (s rowSink) Profile() plan.Profile { return s.sink.Profile() }

func (s rowSink) For(schema table.Schema) (_ plan.Op, err error) {
	if s.sink.whole {
		s.sink.encoder, err = newMessageEncoder(schema)
		return s.sink, err
	}
	if s.sink.keyColumn != "" {
		s.key = []string{s.sink.keyColumn}
	}
	encoder := rowEncoder{columns: schema}
	for _, name := range s.key {
		position, err := table.FindField(name, schema.Names())
		if err != nil {
			return nil, fmt.Errorf("key_by: %w", err)
		}
		encoder.key = append(encoder.key, position)
	}
	s.sink.encoder = encoder
	return s.sink, format.CheckNames(schema)
}

// A rowEncoder is the kernel that makes Messages of rows.
type rowEncoder struct {
	columns table.Schema
	key     []int
	// avro is the schema of the values, or zero for JSON.
	avro avrorows.Version
}

func (e rowEncoder) Run(_ *step.Task, in []step.Input, emit step.Emit) error {
	encode := func(b *table.Batch) ([][]byte, error) { return objectsOf(b, e.columns) }
	if e.avro.Schema != "" {
		encoder, err := avrorows.NewEncoder(e.avro, e.columns)
		if err != nil {
			return err
		}
		encode = encoder.Encode
	}
	return in[0](func(batch codec.Batch) error {
		b := batch.(*table.Batch)
		values, err := encode(b)
		if err != nil {
			return err
		}
		keys, err := e.keysOf(b)
		if err != nil {
			return err
		}
		all := make([]Message, b.Rows)
		for row := range all {
			all[row] = Message{Key: keys[row], Value: values[row]}
		}
		return emit(all)
	})
}

// keysOf gives the text of one column, or a JSON object of several.
func (e rowEncoder) keysOf(b *table.Batch) ([][]byte, error) {
	if len(e.key) > 1 {
		return objectsOf(b.Pick(e.key), e.columns.Pick(e.key))
	}
	keys := make([][]byte, b.Rows)
	for _, position := range e.key {
		for row := range keys {
			if !b.Columns[position].IsNull(row) {
				keys[row] = []byte(table.Format(b.Columns[position], e.columns[position].Type, row))
			}
		}
	}
	return keys, nil
}

func objectsOf(b *table.Batch, columns table.Schema) ([][]byte, error) {
	lines, err := textrows.JSONLines{Schema: columns}.Append(nil, b)
	objects := make([][]byte, 0, b.Rows)
	for line := range bytes.Lines(lines) {
		objects = append(objects, slices.Clip(line[:len(line)-1]))
	}
	return objects, err
}
