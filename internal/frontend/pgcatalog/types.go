package pgcatalog

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dalang/dalang/internal/data/table"
)

// A scalarType is one of PostgreSQL's, with that of its arrays.
type scalarType struct {
	oid, arrayOID uint32
	// name is that of pg_type, and spelling that of SQL.
	name, spelling, category string
	// size is -1 if it varies.
	size int16
	own  table.Type
}

// scalarTypes has those that a parameter may have. Results have only those that OID gives.
var scalarTypes = []scalarType{
	{pgtype.BoolOID, pgtype.BoolArrayOID, "bool", "boolean", "B", 1, table.Of(table.Bool)},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, "int2", "smallint", "N", 2, table.Type{Kind: table.Int, Bits: 16}},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, "int4", "integer", "N", 4, table.Type{Kind: table.Int, Bits: 32}},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, "int8", "bigint", "N", 8, table.Of(table.Int)},
	{pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", "N", 4, table.Of(table.Int)},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, "float4", "real", "N", 4, table.Type{Kind: table.Float, Bits: 32}},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, "float8", "double precision", "N", 8, table.Of(table.Float)},
	{pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", "N", -1, table.AnyNumeric},
	{pgtype.TextOID, pgtype.TextArrayOID, "text", "text", "S", -1, table.Of(table.Text)},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", "character varying", "S", -1, table.Of(table.Text)},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, "bpchar", "character", "S", -1, table.Of(table.Text)},
	{pgtype.NameOID, pgtype.NameArrayOID, "name", "name", "S", 64, table.Of(table.Text)},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", "U", -1, table.Of(table.Bytes)},
	{pgtype.DateOID, pgtype.DateArrayOID, "date", "date", "D", 4, table.Of(table.Date)},
	{pgtype.TimeOID, pgtype.TimeArrayOID, "time", "time without time zone", "D", 8, table.Of(table.Time)},
	{
		pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", "timestamp without time zone", "D", 8,
		table.Of(table.Timestamp),
	},
	{
		pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", "timestamp with time zone", "D", 8,
		table.Of(table.Instant),
	},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", "T", 16, table.Of(table.Interval)},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", "U", 16, table.Of(table.UUID)},
	{pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", "U", -1, table.Of(table.JSON)},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", "U", -1, table.JSONB},
}

// scalarOf returns the type of a value or of an array's elements, or nil.
func scalarOf(oid uint32) *scalarType {
	for i := range scalarTypes {
		if t := &scalarTypes[i]; t.oid == oid || t.arrayOID == oid {
			return t
		}
	}
	return nil
}

// IsArray reports whether a client sees a type as an array. Any other nested type is JSON to it, since an array of
// arrays would have to be a rectangle, and few clients can read a record.
func IsArray(t table.Type) bool { return t.Kind == table.List && !t.Element().Kind.IsNested() }

// OID returns that of the type which a client sees.
func OID(t table.Type) uint32 {
	switch t.Kind {
	case table.Bool:
		return pgtype.BoolOID
	case table.Int:
		return integerOID(t)
	case table.Float:
		if t.Bits > 0 {
			return pgtype.Float4OID
		}
		return pgtype.Float8OID
	case table.Numeric:
		return pgtype.NumericOID
	case table.Bytes:
		return pgtype.ByteaOID
	case table.Date:
		return pgtype.DateOID
	case table.Timestamp, table.NanoTimestamp:
		return pgtype.TimestampOID
	case table.Instant, table.NanoInstant:
		return pgtype.TimestamptzOID
	case table.Time:
		return pgtype.TimeOID
	case table.Interval:
		return pgtype.IntervalOID
	case table.UUID:
		return pgtype.UUIDOID
	case table.JSON, table.List, table.Map, table.Struct:
		if IsArray(t) {
			return scalarOf(OID(t.Element())).arrayOID
		}
		if t.Canonical {
			return pgtype.JSONBOID
		}
		return pgtype.JSONOID
	case table.Null, table.Text:
	}
	return pgtype.TextOID
}

func integerOID(t table.Type) uint32 {
	switch _, most := t.IntRange(); {
	case most < 1<<15:
		return pgtype.Int2OID
	case most < 1<<31:
		return pgtype.Int4OID
	}
	return pgtype.Int8OID
}

// Size returns the bytes of each value of a type, or -1.
func Size(t table.Type) int16 {
	if IsArray(t) {
		return -1
	}
	return scalarOf(OID(t)).size
}

// Modifier returns PostgreSQL's packing of a decimal's digits, or -1.
func Modifier(t table.Type) int32 {
	const header = 4
	switch {
	case IsArray(t):
		return Modifier(t.Element())
	case t.Kind != table.Numeric || t.Trimmed:
		return -1
	}
	return int32(t.Precision<<16|t.Scale) + header
}

// TypeOf returns the type of a parameter, and the OID of its value or of its elements.
func TypeOf(oid uint32) (_ table.Type, scalar uint32, isKnown bool) {
	switch t := scalarOf(oid); {
	case t == nil:
		return table.Type{}, 0, false
	case t.arrayOID == oid:
		return table.ListOf(t.own), t.oid, true
	default:
		return t.own, t.oid, true
	}
}
