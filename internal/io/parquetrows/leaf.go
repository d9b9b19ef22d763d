package parquetrows

import (
	"encoding/binary"
	"fmt"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/float16"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/table"
)

// A leaf is how one stored column becomes values.
type leaf struct {
	typ     table.Type
	convert conversion
	// unusual says that another reader may give other values.
	unusual bool
	// inMicros is set for timestamps with nanoseconds. It takes the place of convert if those are to be cut.
	inMicros conversion
	// rebased says that it is stored in Spark's old calendar, and ofPandas that it holds periods.
	rebased, ofPandas bool
	// maybeDictionary says that its writer may have been given an Arrow dictionary array.
	maybeDictionary bool
}

func unusualLeaf(t table.Type, c conversion) leaf { return leaf{typ: t, convert: c, unusual: true} }

// A conversion gives stored values their meaning. It takes them as a valueDecoder gathers them, and does not change
// them. A nil one leaves them as they are.
type conversion func(a *table.Arena, stored table.Vector) (table.Vector, error)

func (convert conversion) apply(a *table.Arena, stored table.Vector) (table.Vector, error) {
	if convert == nil {
		return stored, nil
	}
	return convert(a, stored)
}

// then returns the conversion that also applies another.
func (convert conversion) then(next conversion) conversion {
	return func(a *table.Arena, stored table.Vector) (table.Vector, error) {
		v, err := convert.apply(a, stored)
		if err != nil {
			return v, err
		}
		return next(a, v)
	}
}

func each[T, V any](f func(T) V) conversion {
	return checked(func(stored T) (V, error) { return f(stored), nil })
}

func checked[T, V any](f func(T) (V, error)) conversion {
	return func(a *table.Arena, v table.Vector) (_ table.Vector, err error) {
		stored := v.As[T]()
		values := a.Make[V](len(stored))
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = f(stored[i])
		}
		return table.VectorOf(values, nil), err
	}
}

func smallDecimals(_ *table.Arena, stored table.Vector) (table.Vector, error) {
	return table.ShortVector(stored.As[int64](), nil), nil
}

func bigEndianDecimals(a *table.Arena, stored table.Vector) (table.Vector, error) {
	v, err := checked(bigEndianDecimal)(a, stored)
	return v.Shortened(a), err
}

// bigEndianDecimal reads two's complement.
func bigEndianDecimal(text string) (w table.Wide, _ error) {
	const wideBytes = 16
	stored := []byte(text)
	if len(stored) == wideBytes {
		return table.Wide{Hi: int64(binary.BigEndian.Uint64(stored)), Lo: binary.BigEndian.Uint64(stored[8:])}, nil
	}
	if len(stored) > 0 {
		w = table.WideOf(int64(int8(stored[0])) >> 8)
	}
	for _, b := range stored {
		if top := w.Hi >> 55; top != 0 && top != -1 {
			digits := new(big.Int).SetBytes([]byte(text))
			return w, fmt.Errorf("the decimal digits %v are more than %d", digits, table.MaxPrecision)
		}
		w = table.Wide{Hi: w.Hi<<8 | int64(w.Lo>>56), Lo: w.Lo<<8 | uint64(b)}
	}
	return w, nil
}

// leafOf goes by Parquet's own types.
func leafOf(c *schema.Column) (leaf, error) {
	logical := c.LogicalType()
	if decimal, isDecimal := logical.(schema.DecimalLogicalType); isDecimal {
		if decimal.Precision() > table.MaxPrecision {
			const text = "it is a decimal of %d digits, and the limit is %d"
			return leaf{}, fmt.Errorf(text, decimal.Precision(), table.MaxPrecision)
		}
		t := table.NumericOf(int(decimal.Precision()), int(decimal.Scale()))
		if isByteArray(c) {
			return leaf{typ: t, convert: bigEndianDecimals}, nil
		}
		return leaf{typ: t, convert: smallDecimals}, nil
	}
	switch c.PhysicalType() {
	case pq.Types.Boolean:
		return leaf{typ: table.Of(table.Bool)}, nil
	case pq.Types.Float:
		return leaf{typ: table.Type{Kind: table.Float, Bits: 32}}, nil
	case pq.Types.Double:
		return leaf{typ: table.Of(table.Float)}, nil
	case pq.Types.Int32:
		return int32Leaf(logical), nil
	case pq.Types.Int64:
		return int64Leaf(logical), nil
	case pq.Types.Int96:
		return int96Leaf, nil
	}
	return bytesLeaf(c), nil
}

func int32Leaf(logical schema.LogicalType) leaf {
	l := leaf{typ: table.Type{Kind: table.Int, Bits: 32}}
	switch logical := logical.(type) {
	case schema.DateLogicalType:
		l.typ = table.Of(table.Date)
	case schema.TimeLogicalType:
		return timeLeaf(units[logical.TimeUnit()])
	case schema.NullLogicalType:
		return unusualLeaf(table.Of(table.Null), each(func(int64) bool { return false }))
	case schema.IntLogicalType:
		l.typ.Bits, l.typ.Unsigned = int(logical.BitWidth()), !logical.IsSigned()
		if l.typ.Unsigned {
			l.convert = each(func(n int64) int64 { return int64(uint32(n)) })
		}
	}
	return l
}

func int64Leaf(logical schema.LogicalType) leaf {
	l := leaf{typ: table.Of(table.Int)}
	switch logical := logical.(type) {
	case schema.TimeLogicalType:
		return timeLeaf(units[logical.TimeUnit()])
	case schema.TimestampLogicalType:
		return timestampLeaf(units[logical.TimeUnit()], logical.IsAdjustedToUTC())
	case schema.IntLogicalType:
		if !logical.IsSigned() {
			unsigned := func(n int64) table.Wide { return table.Wide{Lo: uint64(n)} }
			return unusualLeaf(table.NumericOf(20, 0), each(unsigned))
		}
	}
	return l
}

var uuidLeaf = unusualLeaf(table.Of(table.UUID), each(func(b string) string { return table.FormatUUID([]byte(b)) }))

// parsedLeaf reads text as a type that not every text is a value of.
func parsedLeaf(t table.Type) leaf {
	l := unusualLeaf(t, func(_ *table.Arena, texts table.Vector) (table.Vector, error) {
		return table.Convert(texts, table.Of(table.Text), t, true)
	})
	l.maybeDictionary = true
	return l
}

// keepsOrder reports whether the values that are read are in the order of those that are stored.
func (l leaf) keepsOrder() bool {
	kind := l.typ.Kind
	return !l.unusual || kind.IsMoment() || kind == table.Time || kind == table.UUID || l.typ.Enum != nil
}

func bytesLeaf(c *schema.Column) leaf {
	l := leaf{typ: table.Of(table.Bytes), maybeDictionary: true}
	switch c.LogicalType().(type) {
	case schema.NoLogicalType:
	case schema.StringLogicalType:
		l.typ.Kind = table.Text
	case schema.EnumLogicalType:
		l.typ.Kind, l.unusual = table.Text, true // a file does not say in which order its labels are
	case schema.JSONLogicalType:
		return parsedLeaf(table.Of(table.JSON))
	case schema.IntervalLogicalType:
		return intervalLeaf
	case schema.UUIDLogicalType:
		return uuidLeaf
	case schema.Float16LogicalType:
		widen := func(b string) float64 { return float64(float16.FromLEBytes([]byte(b)).Float32()) }
		return unusualLeaf(table.Type{Kind: table.Float, Bits: 32}, each(widen))
	default:
		l.unusual = true
	}
	return l
}
