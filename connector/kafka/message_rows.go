package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// SQL and Python have no Message, so there whole messages are rows of these columns.
var messageColumns = table.Schema{
	{Name: "key", Type: table.Of(table.Bytes)},
	{Name: "value", Type: table.Of(table.Bytes)},
	{Name: "headers", Type: table.ListOf(table.Type{Kind: table.Struct, Fields: table.Schema{
		{Name: "key", Type: table.Of(table.Text)},
		{Name: "value", Type: table.Of(table.Bytes)},
	}})},
	{Name: "time", Type: table.Of(table.Instant)},
	{Name: "partition", Type: table.Of(table.Int)},
	{Name: "offset", Type: table.Of(table.Int)},
}

// messageRows is the rowFormat of those columns.
type messageRows struct{}

func (messageRows) isRow(*kgo.Record) bool { return true }

func orNull(data []byte) any {
	if data == nil {
		return nil
	}
	return data
}

func cell(r *kgo.Record, position int) any {
	if messageColumns[position].Name != "headers" {
		return [...]any{orNull(r.Key), orNull(r.Value), nil, r.Timestamp, int64(r.Partition), r.Offset}[position]
	}
	headers := []any{}
	for _, h := range r.Headers {
		headers = append(headers, map[string]any{"key": h.Key, "value": orNull(h.Value)})
	}
	return headers
}

func (messageRows) newReader(positions []int) (rowReader, error) {
	return func(records []*kgo.Record) ([]table.Vector, []fault) {
		b := table.NewBatch(messageColumns.Pick(positions), len(records))
		for i, position := range positions {
			set := table.Setter(&b.Columns[i], messageColumns[position].Type)
			for row, r := range records {
				set(row, cell(r, position))
			}
		}
		return b.Columns, nil
	}, nil
}

// A messageEncoder is the kernel that makes Messages of such rows. It takes text for bytes, and a map for headers.
type messageEncoder struct {
	given table.Schema
	names []string
}

func newMessageEncoder(given table.Schema) (e messageEncoder, _ error) {
	e.given = given
	for _, c := range given {
		position, err := table.FindField(c.Name, messageColumns.Names())
		if err != nil {
			return e, fmt.Errorf("in a message, %w", err)
		}
		want, kind := messageColumns[position], c.Type.Kind
		to := want.Type.Kind
		isSpelled := kind == table.Text || kind == table.JSON || kind == table.UUID || kind == table.Time
		alike := isSpelled && to == table.Bytes || kind.IsMoment() && to.IsMoment() || kind.IsNested() && to.IsNested()
		if kind != to && kind != table.Null && !alike {
			return e, fmt.Errorf("column %q is %v, but must be %v", c.Name, c.Type, want.Type)
		}
		e.names = append(e.names, want.Name)
	}
	return e, nil
}

func bytesOf(value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(value), nil
	case []byte:
		return append([]byte{}, value...), nil
	}
	return nil, fmt.Errorf("a header's value is %v, but must be text or bytes", reflect.TypeOf(value))
}

func headersOf(value any) (headers []Header, err error) {
	list, _ := value.([]any)
	byKey, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		list = append(list, map[string]any{"key": key, "value": byKey[key]})
	}
	for _, element := range list {
		fields, _ := element.(map[string]any)
		key, named := fields["key"].(string)
		h := Header{Key: strings.Clone(key)}
		h.Value, err = bytesOf(fields["value"])
		if err != nil || !named {
			return nil, cmp.Or(err, errors.New("headers must be a map, or a list of structs with a key and a value"))
		}
		headers = append(headers, h)
	}
	return headers, nil
}

func (e messageEncoder) Run(_ *step.Task, in []step.Input, emit step.Emit) error {
	return in[0](func(batch codec.Batch) (err error) {
		b := batch.(*table.Batch)
		all := make([]Message, b.Rows)
		for i, name := range e.names {
			get := table.Getter(b.Columns[i], e.given[i].Type)
			for row := range all {
				switch m := &all[row]; name {
				case "key":
					m.Key, err = bytesOf(get(row))
				case "value":
					m.Value, err = bytesOf(get(row))
				case "headers":
					m.Headers, err = headersOf(get(row))
				case "time":
					m.Time, _ = get(row).(time.Time)
				}
				if err != nil {
					return err
				}
			}
		}
		return emit(all)
	})
}
