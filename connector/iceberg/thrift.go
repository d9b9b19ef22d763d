package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// A table that is sent back to a metastore must keep the fields that we do not know, which differ from one version of
// Hive to the next. So Thrift's values are held as they come, by the numbers of their fields, and not in generated
// types.

// A thriftStruct has values that are a bool, an integer of some width, a float64, a string, a thriftStruct or a
// thriftList.
type thriftStruct map[int16]any

// A thriftList is a list, a set, or a map, whose keys and values alternate.
type thriftList struct {
	kind thrift.TType
	// of has the type of the elements, or those of the keys and the values.
	of    []thrift.TType
	items []any
}

func listOf[T any](of thrift.TType, items ...T) thriftList {
	list := thriftList{kind: thrift.LIST, of: []thrift.TType{of}}
	for _, item := range items {
		list.items = append(list.items, item)
	}
	return list
}

func mapOfTexts(entries map[string]string) thriftList {
	list := thriftList{kind: thrift.MAP, of: []thrift.TType{thrift.STRING, thrift.STRING}}
	for key, value := range entries {
		list.items = append(list.items, key, value)
	}
	return list
}

// fieldAs returns the zero value for a field that is missing.
func fieldAs[T any](s thriftStruct, number int16) T {
	value, _ := s[number].(T)
	return value
}

func itemsAs[T any](s thriftStruct, number int16) (items []T) {
	for _, item := range fieldAs[thriftList](s, number).items {
		if typed, fits := item.(T); fits {
			items = append(items, typed)
		}
	}
	return items
}

func (s thriftStruct) texts(number int16) map[string]string {
	entries, items := map[string]string{}, itemsAs[string](s, number)
	for i := 0; i+1 < len(items); i += 2 {
		entries[items[i]] = items[i+1]
	}
	return entries
}

// Write implements thrift.TStruct.
func (s thriftStruct) Write(ctx context.Context, p thrift.TProtocol) error {
	for _, number := range slices.Sorted(maps.Keys(s)) {
		if err := p.WriteFieldBegin(ctx, "", thriftTypeOf(s[number]), number); err != nil {
			return err
		}
		if err := writeThrift(ctx, p, s[number]); err != nil {
			return err
		}
	}
	return p.WriteFieldStop(ctx)
}

// Read implements thrift.TStruct.
func (s thriftStruct) Read(ctx context.Context, p thrift.TProtocol) error {
	return s.read(ctx, p, thrift.DEFAULT_RECURSION_DEPTH)
}

func (s thriftStruct) read(ctx context.Context, p thrift.TProtocol, depth int) error {
	for {
		_, kind, number, err := p.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return err
		}
		s[number], err = readThrift(ctx, p, kind, depth-1)
		if err != nil {
			return err
		}
	}
}

func thriftTypeOf(value any) thrift.TType {
	switch value := value.(type) {
	case bool:
		return thrift.BOOL
	case int8:
		return thrift.BYTE
	case int16:
		return thrift.I16
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case thriftList:
		return value.kind
	}
	return thrift.STRUCT
}

// writeThrift serves the binary protocol, which marks no ends but that of a struct, and writes a set as it does a list.
func writeThrift(ctx context.Context, p thrift.TProtocol, value any) (err error) {
	switch value := value.(type) {
	case bool:
		return p.WriteBool(ctx, value)
	case int8:
		return p.WriteByte(ctx, value)
	case int16:
		return p.WriteI16(ctx, value)
	case int32:
		return p.WriteI32(ctx, value)
	case int64:
		return p.WriteI64(ctx, value)
	case float64:
		return p.WriteDouble(ctx, value)
	case string:
		return p.WriteString(ctx, value)
	case thriftList:
		if value.kind == thrift.MAP {
			err = p.WriteMapBegin(ctx, value.of[0], value.of[1], len(value.items)/2)
		} else {
			err = p.WriteListBegin(ctx, value.of[0], len(value.items))
		}
		for i := 0; i < len(value.items) && err == nil; i++ {
			err = writeThrift(ctx, p, value.items[i])
		}
		return err
	}
	return value.(thriftStruct).Write(ctx, p)
}

func readThrift(ctx context.Context, p thrift.TProtocol, kind thrift.TType, depth int) (any, error) {
	if depth == 0 {
		return nil, errors.New("its answer is nested too deeply")
	}
	switch byte(kind) {
	case thrift.BOOL:
		return p.ReadBool(ctx)
	case thrift.BYTE:
		return p.ReadByte(ctx)
	case thrift.I16:
		return p.ReadI16(ctx)
	case thrift.I32:
		return p.ReadI32(ctx)
	case thrift.I64:
		return p.ReadI64(ctx)
	case thrift.DOUBLE:
		return p.ReadDouble(ctx)
	case thrift.STRING:
		return p.ReadString(ctx)
	case thrift.STRUCT:
		s := thriftStruct{}
		return s, s.read(ctx, p, depth)
	case thrift.LIST, thrift.SET, thrift.MAP:
		return readThriftList(ctx, p, kind, depth)
	}
	return nil, fmt.Errorf("its answer has the unknown type %d", kind)
}

func readThriftList(ctx context.Context, p thrift.TProtocol, kind thrift.TType, depth int) (_ thriftList, err error) {
	list, size := thriftList{kind: kind, of: make([]thrift.TType, 2)}, 0
	if kind == thrift.MAP {
		list.of[0], list.of[1], size, err = p.ReadMapBegin(ctx)
	} else {
		list.of = list.of[:1]
		list.of[0], size, err = p.ReadListBegin(ctx)
	}
	for i := 0; i < size*len(list.of) && err == nil; i++ {
		var item any
		item, err = readThrift(ctx, p, list.of[i%len(list.of)], depth-1)
		list.items = append(list.items, item)
	}
	return list, err
}
