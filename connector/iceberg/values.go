package iceberg

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/dalang/dalang/internal/data/table"
)

// Values here are as a Record holds them, unless they are called stored or literals.

func valueOf[T any](stored T, t table.Type) any {
	return table.Getter(table.VectorOf([]T{stored}, nil), t)(0)
}

// decodeBound reads one of a manifest, or gives nil. A column that was widened keeps its old bounds.
// Those of UUIDs are not used, since Java finds them by another order than the format says.
func decodeBound(bound []byte, t table.Type) any {
	switch kind, size := t.Kind, len(bound); {
	case bound == nil:
	case kind == table.Text || kind == table.Bytes:
		return valueOf(string(bound), t)
	case kind == table.Bool && size == 1:
		return bound[0] != 0
	case (kind == table.Int || kind == table.Date) && size == 4:
		return valueOf(int64(int32(binary.LittleEndian.Uint32(bound))), t)
	case (kind == table.Int || kind == table.Timestamp || kind == table.Instant) && size == 8:
		return valueOf(int64(binary.LittleEndian.Uint64(bound)), t)
	case (kind == table.Time || kind.HasNanos()) && size == 8:
		return countedValue(int64(binary.LittleEndian.Uint64(bound)), t.StoredUnit(), t)
	case kind == table.Float && size == 4:
		return notNaN(float64(math.Float32frombits(binary.LittleEndian.Uint32(bound))))
	case kind == table.Float && size == 8:
		return notNaN(math.Float64frombits(binary.LittleEndian.Uint64(bound)))
	case kind == table.Numeric && size > 0:
		digits := new(big.Int).SetBytes(bound)
		if bound[0] >= 0x80 {
			digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
		}
		if wide, fits := table.WideOfBig(digits); fits {
			return valueOf(wide, t)
		}
	}
	return nil
}

// countedValue returns the time or timestamp that is so many of a unit, or nil.
func countedValue(count int64, unit time.Duration, t table.Type) any {
	v, err := table.FromCounts(nil, []int64{count}, unit, t)
	if err != nil {
		return nil
	}
	return table.Getter(v, t)(0)
}

func notNaN(f float64) any {
	if math.IsNaN(f) {
		return nil
	}
	return f
}

// fromStored converts what the library gives for a partition's value or a literal.
func fromStored(stored any, t table.Type) any {
	switch stored := stored.(type) {
	case nil:
		return nil
	case ice.DecimalLiteral:
		return fromStored(ice.Decimal(stored), t)
	case ice.Decimal:
		return valueOf(table.Wide{Lo: stored.Val.LowBits(), Hi: stored.Val.HighBits()}, t)
	case uuid.UUID:
		return stored.String()
	case ice.TimestampNano:
		return countedValue(int64(stored), time.Nanosecond, table.Of(table.NanoInstant))
	}
	switch v := reflect.ValueOf(stored); {
	case v.CanInt() && (t.Kind == table.Int || t.Kind.IsTime()):
		return valueOf(v.Int(), t)
	case v.CanInt() && (t.Kind == table.Time || t.Kind.HasNanos()):
		return cmp.Or[any](countedValue(v.Int(), t.StoredUnit(), t), unreadable{})
	case v.CanFloat() && t.Kind == table.Float:
		return v.Float()
	case v.Kind() == reflect.Bool && t.Kind == table.Bool:
		return v.Bool()
	case v.Kind() == reflect.String && t.Kind == table.Text:
		return v.String()
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && t.Kind == table.Bytes:
		bytes := make([]byte, v.Len())
		reflect.Copy(reflect.ValueOf(bytes), v)
		return bytes
	}
	return unreadable{}
}

// unreadable is a stored value that does not go with its column's type.
type unreadable struct{}

// literalAt returns a row of a vector that is not nested.
func literalAt(v table.Vector, t table.Type, row int) ice.Optional[ice.Literal] {
	if v.IsNull(row) {
		return ice.Optional[ice.Literal]{}
	}
	var l ice.Literal
	switch narrow := t.Bits > 0; t.Kind {
	case table.Bool:
		l = ice.BoolLiteral(v.As[bool]()[row])
	case table.Int:
		l = ice.Int64Literal(v.As[int64]()[row])
		if narrow {
			l = ice.Int32Literal(v.As[int64]()[row])
		}
	case table.Float:
		l = ice.Float64Literal(v.As[float64]()[row])
		if narrow {
			l = ice.Float32Literal(v.As[float64]()[row])
		}
	case table.Numeric:
		wide := v.As[table.Wide]()[row]
		l = ice.DecimalLiteral{Val: decimal128.New(wide.Hi, wide.Lo), Scale: t.Scale}
	case table.Text:
		l = ice.StringLiteral(v.As[string]()[row])
	case table.Bytes:
		l = ice.BinaryLiteral(v.As[string]()[row])
	case table.Date:
		l = ice.DateLiteral(v.As[int64]()[row])
	case table.Time:
		l = ice.TimeLiteral(v.As[int64]()[row] / table.NanosPerMicro)
	case table.UUID:
		bytes, _ := table.BytesOfUUID(v.As[string]()[row])
		l = ice.UUIDLiteral(bytes)
	case table.NanoTimestamp, table.NanoInstant:
		nanos, err := table.ToCounts(nil, v.Slice(row, row+1), t)
		if err != nil {
			return ice.Optional[ice.Literal]{} // no row has such a value, since it cannot be written
		}
		l = ice.TimestampNsLiteral(nanos[0])
	default:
		l = ice.TimestampLiteral(v.As[int64]()[row])
	}
	return ice.Optional[ice.Literal]{Val: l, Valid: true}
}

func literalOf(value any, t table.Type) ice.Optional[ice.Literal] {
	return literalAt(table.VectorOfValues(t, value), t, 0)
}
