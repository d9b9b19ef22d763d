package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/system/storage"
)

// A target is a topic as a table that changes. A message stands for the row of its key until the next one of that
// key, so an upsert is an append whose messages have keys. The earlier rows are never read, and need no columns.
type target struct {
	location
	schema table.Schema
}

var errOnlyAdded = errors.New("a topic's messages cannot be changed or removed; use the mode append or upsert")

// OpenTarget implements format.Changeable.
func (l location) OpenTarget(context.Context, *step.Job) (format.Target, error) {
	return target{location: l}, l.check()
}

func (t target) Schema() table.Schema      { return t.schema }
func (target) Rows() (format.Table, error) { return nil, errOnlyAdded }

// HidesRows implements format.Log.
func (target) HidesRows() {}

func (t target) Evolved(given table.Schema) (format.Target, error) {
	t.schema = given
	return t, nil
}

// PrimaryKey implements format.Keyed.
func (t target) PrimaryKey(context.Context, *step.Job) ([]int, error) {
	name := t.keyColumn
	if t.whole {
		name = "key"
	}
	if name == "" {
		return nil, nil
	}
	position, err := table.FindField(name, t.schema.Names())
	return []int{position}, err
}

func (t target) Writer(change format.Change) (format.TableSink, error) {
	s := sink{location: t.location, mode: storage.Append}
	if change.Kind == format.Add {
		return rowSink{sink: s}, nil
	}
	if change.Kind != format.Upsert {
		return nil, errOnlyAdded
	}
	own, err := t.PrimaryKey(context.Background(), nil)
	if err != nil {
		return nil, err
	}
	if own != nil && !slices.Equal(own, change.Key) {
		return nil, fmt.Errorf("the messages have the key %q, so that must be the upsert's too", t.schema[own[0]].Name)
	}
	s.upserts = true
	return rowSink{sink: s, key: t.schema.Pick(change.Key).Names()}, nil
}
