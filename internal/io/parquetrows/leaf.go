package parquetrows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow/float16"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
)

// A leaf is how one stored column becomes values.
type leaf struct {
	typ table.Type
	decoding
	// unusual says that another reader may give other values.
	unusual bool
	// rebased says that it is stored in Spark's old calendar, and ofArrow that its type is one that Parquet lacks.
	rebased, ofArrow bool
	// maybeDictionary says that its writer may have been given an Arrow dictionary array.
	maybeDictionary bool
}

func unusualLeaf(t table.Type, d decoding) leaf { return leaf{typ: t, decoding: d, unusual: true} }

type decoding interface {
	// newReader decodes at most step entries at once.
	newReader(chunk file.ColumnChunkReader, step int) leafReader
	bound(stored []byte) (table.Vector, bool)
	// then returns the decoding that also changes each value, which is an integer.
	then(change func(int64) (int64, error)) decoding
}

// A conversion copies stored values, which are valid only until the next page.
type conversion[T any] func(stored []T) (table.Vector, error)

func (convert conversion[T]) then(change func(int64) (int64, error)) decoding {
	return conversion[T](func(stored []T) (table.Vector, error) {
		v, err := convert(stored)
		if err != nil {
			return v, err
		}
		return checked(change)(v.As[int64]())
	})
}

func each[T, V any](f func(T) V) conversion[T] {
	return func(stored []T) (table.Vector, error) {
		values := make([]V, len(stored))
		for i, value := range stored {
			values[i] = f(value)
		}
		return table.VectorOf(values, nil), nil
	}
}

func checked[T, V any](f func(T) (V, error)) conversion[T] {
	return func(stored []T) (_ table.Vector, err error) {
		values := make([]V, len(stored))
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = f(stored[i])
		}
		return table.VectorOf(values, nil), err
	}
}

func widened[T, V int32 | int64 | float32 | float64](stored []T) (table.Vector, error) {
	values := make([]V, len(stored))
	for i, value := range stored {
		values[i] = V(value)
	}
	return table.VectorOf(values, nil), nil
}

func smallDecimals[T int32 | int64](stored []T) (table.Vector, error) {
	values := make([]table.Wide, len(stored))
	for i, value := range stored {
		values[i] = table.WideOf(int64(value))
	}
	return table.VectorOf(values, nil), nil
}

func texts[T ~[]byte](stored []T) (table.Vector, error) {
	size := 0
	for _, value := range stored {
		size += len(value)
	}
	all, values := make([]byte, 0, size), make([]string, len(stored))
	for i, value := range stored {
		all = append(all, value...)
		values[i] = codec.UnsafeString(all[len(all)-len(value):])
	}
	return table.VectorOf(values, nil), nil
}

// bigEndianDecimal reads two's complement.
func bigEndianDecimal[T ~[]byte](stored T) (w table.Wide, _ error) {
	if len(stored) > 0 {
		w = table.WideOf(int64(int8(stored[0])) >> 8)
	}
	for _, b := range stored {
		if top := w.Hi >> 55; top != 0 && top != -1 {
			return w, fmt.Errorf("the decimal digits %v are more than %d", new(big.Int).SetBytes(stored), table.MaxPrecision)
		}
		w = table.Wide{Hi: w.Hi<<8 | int64(w.Lo>>56), Lo: w.Lo<<8 | uint64(b)}
	}
	return w, nil
}

var nanosPerUnit = map[schema.TimeUnitType]int64{
	schema.TimeUnitMillis: 1e6,
	schema.TimeUnitMicros: 1e3,
	schema.TimeUnitNanos:  1,
}

// spelledType is text for a type that dalang lacks, whose constants may be spelled in several ways.
func spelledType(name string, spelling table.Spelling) table.Type {
	return table.Type{Kind: table.Text, Foreign: &table.Foreign{Name: name, Ordered: true, Spelling: spelling}}
}

func clock[T int32 | int64](unit schema.TimeUnitType) leaf {
	return unusualLeaf(spelledType("time", table.AsFineClock), checked(func(n T) (string, error) {
		// fastparquet stores durations so.
		if n < 0 || int64(n) >= int64(24*time.Hour)/nanosPerUnit[unit] {
			return "", fmt.Errorf("it is stored as a time of day, but %d is not within a day", n)
		}
		return time.Unix(0, int64(n)*nanosPerUnit[unit]).UTC().Format("15:04:05.999999999"), nil
	}))
}

func millisToMicros(millis int64) (int64, error) {
	if millis > math.MaxInt64/1000 || millis < math.MinInt64/1000 {
		return 0, fmt.Errorf("the timestamp of %d milliseconds is out of range", millis)
	}
	return millis * 1000, nil
}

var errNanoseconds = errors.New("a timestamp is finer than the microseconds that dalang holds; " +
	"to drop the rest, use the option TruncateNanoseconds (truncate_nanoseconds => true in SQL)")

func toMicros(nanos int64, truncate bool) (int64, error) {
	if nanos%1e3 != 0 && !truncate {
		return 0, errNanoseconds
	}
	return table.FloorDiv(nanos, 1e3), nil
}

// leafOf gives times of day and UUIDs as text, which has no type for them.
func leafOf(c *schema.Column, truncate bool) (leaf, error) {
	logical := c.LogicalType()
	if decimal, isDecimal := logical.(schema.DecimalLogicalType); isDecimal {
		if decimal.Precision() > table.MaxPrecision {
			const text = "it is a decimal of %d digits, and the limit is %d"
			return leaf{}, fmt.Errorf(text, decimal.Precision(), table.MaxPrecision)
		}
		t := table.NumericOf(int(decimal.Precision()), int(decimal.Scale()))
		return leaf{typ: t, decoding: map[pq.Type]decoding{
			pq.Types.Int32:             conversion[int32](smallDecimals[int32]),
			pq.Types.Int64:             conversion[int64](smallDecimals[int64]),
			pq.Types.ByteArray:         checked(bigEndianDecimal[pq.ByteArray]),
			pq.Types.FixedLenByteArray: checked(bigEndianDecimal[pq.FixedLenByteArray]),
		}[c.PhysicalType()]}, nil
	}
	switch c.PhysicalType() {
	case pq.Types.Boolean:
		return leaf{typ: table.Of(table.Bool), decoding: each(func(b bool) bool { return b })}, nil
	case pq.Types.Float:
		single := table.Type{Kind: table.Float, Bits: 32}
		return leaf{typ: single, decoding: conversion[float32](widened[float32, float64])}, nil
	case pq.Types.Double:
		return leaf{typ: table.Of(table.Float), decoding: conversion[float64](widened[float64, float64])}, nil
	case pq.Types.Int32:
		return int32Leaf(logical), nil
	case pq.Types.Int64:
		return int64Leaf(logical, truncate), nil
	case pq.Types.Int96:
		// Days and nanoseconds are taken apart, since together they do not fit in 64 bits.
		return unusualLeaf(table.Of(table.Timestamp), checked(func(stored pq.Int96) (int64, error) {
			const julianDayOf1970 = 2440588
			micros, err := toMicros(int64(binary.LittleEndian.Uint64(stored[:])), truncate)
			return (int64(int32(binary.LittleEndian.Uint32(stored[8:])))-julianDayOf1970)*table.MicrosPerDay + micros, err
		})), nil
	}
	return bytesLeaf(c), nil
}

func int32Leaf(logical schema.LogicalType) leaf {
	l := leaf{typ: table.Type{Kind: table.Int, Bits: 32}, decoding: conversion[int32](widened[int32, int64])}
	switch logical := logical.(type) {
	case schema.DateLogicalType:
		l.typ = table.Of(table.Date)
	case schema.TimeLogicalType:
		return clock[int32](logical.TimeUnit())
	case schema.NullLogicalType:
		return unusualLeaf(table.Of(table.Null), each(func(int32) bool { return false }))
	case schema.IntLogicalType:
		l.typ.Bits, l.typ.Unsigned = int(logical.BitWidth()), !logical.IsSigned()
		if l.typ.Unsigned {
			l.decoding = each(func(n int32) int64 { return int64(uint32(n)) })
		}
	}
	return l
}

func int64Leaf(logical schema.LogicalType, truncate bool) leaf {
	l := leaf{typ: table.Of(table.Int), decoding: conversion[int64](widened[int64, int64])}
	switch logical := logical.(type) {
	case schema.TimeLogicalType:
		return clock[int64](logical.TimeUnit())
	case schema.TimestampLogicalType:
		l.typ.Kind = table.Timestamp
		if logical.IsAdjustedToUTC() {
			l.typ.Kind = table.Instant
		}
		switch logical.TimeUnit() {
		case schema.TimeUnitMillis:
			l.decoding = checked(millisToMicros)
		case schema.TimeUnitNanos:
			l.decoding, l.unusual = checked(func(nanos int64) (int64, error) { return toMicros(nanos, truncate) }), true
		}
	case schema.IntLogicalType:
		if !logical.IsSigned() {
			unsigned := func(n int64) table.Wide { return table.Wide{Lo: uint64(n)} }
			return unusualLeaf(table.NumericOf(20, 0), each(unsigned))
		}
	}
	return l
}

var uuidLeaf = unusualLeaf(spelledType("uuid", table.AsUUID), each(func(b pq.FixedLenByteArray) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", []byte(b[:4]), []byte(b[4:6]), []byte(b[6:8]), []byte(b[8:10]), []byte(b[10:]))
}))

func bytesLeaf(c *schema.Column) leaf {
	l := leaf{typ: table.Of(table.Bytes), decoding: conversion[pq.ByteArray](texts[pq.ByteArray])}
	l.maybeDictionary = true
	if c.PhysicalType() == pq.Types.FixedLenByteArray {
		l.decoding = conversion[pq.FixedLenByteArray](texts[pq.FixedLenByteArray])
	}
	switch c.LogicalType().(type) {
	case schema.NoLogicalType:
	case schema.StringLogicalType:
		l.typ.Kind = table.Text
	case schema.EnumLogicalType, schema.JSONLogicalType:
		l.typ.Kind, l.unusual = table.Text, true
	case schema.UUIDLogicalType:
		return uuidLeaf
	case schema.Float16LogicalType:
		widen := func(b pq.FixedLenByteArray) float64 { return float64(float16.FromLEBytes(b).Float32()) }
		return unusualLeaf(table.Type{Kind: table.Float, Bits: 32}, each(widen))
	default:
		l.unusual = true
	}
	return l
}
