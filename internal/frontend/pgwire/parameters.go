package pgwire

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
)

// A parameter becomes a constant of the query, and never a part of its text. One in binary is first written as text,
// and then read like the others, by a cast.

// typeMaps has those of pgtype, each of which serves one goroutine at a time.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// decodeParameter takes nil for NULL. Text, and a value without a type, take the type of what they meet.
func decodeParameter(value []byte, oid uint32, format int16, zone *table.Zone) (*expr.Expr, error) {
	t, scalarOID, isTyped := pgcatalog.TypeOf(oid)
	if zone != nil {
		t = t.InZone(zone.Location().String())
	}
	switch {
	case value == nil:
		return nullOf(t), nil
	case !isTyped:
		return constantOf(string(value), table.Of(table.Text))
	case t.Kind == table.List:
		return decodeArray(value, oid, format, zone)
	case format == pgproto3.TextFormat:
		return constantOf(string(value), t)
	}
	text, err := textOfBinary(value, scalarOID, t.Kind)
	if err != nil {
		return nil, errorf(invalidBinary, "this is no %v in binary: %v", t, err)
	}
	return constantOf(text, t)
}

func constantOf(text string, t table.Type) (*expr.Expr, error) {
	switch {
	case !utf8.ValidString(text):
		return nil, errorf(invalidEncoding, "the value is not UTF-8")
	case t.Kind == table.Text:
		return expr.Literal(text), nil
	case t.Kind == table.Numeric:
		d, err := table.ParseDecimal(strings.TrimSpace(text)) // with all its places, which a cast would round
		return expr.Constant(d), err
	}
	cast, err := expr.Cast(expr.Literal(text), t)
	if err != nil {
		return nil, err
	}
	return expr.Evaluate(cast)
}

func textOfBinary(value []byte, oid uint32, kind table.Kind) (string, error) {
	if oid == pgtype.JSONBOID {
		return strings.TrimPrefix(string(value), jsonbVersion), nil
	}
	if kind == table.Text || kind == table.JSON {
		return string(value), nil
	}
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	t, _ := types.TypeForOID(oid)
	decoded, err := t.Codec.DecodeValue(types, oid, pgproto3.BinaryFormat, value)
	if err != nil {
		return "", err
	}
	if infinite, isInfinite := decoded.(pgtype.InfinityModifier); isInfinite {
		return infinite.String(), nil
	}
	text, err := types.Encode(oid, pgproto3.TextFormat, decoded, nil)
	if kind == table.Numeric && string(text) == "0" {
		const placesOffset = 6 // pgtype drops those of a zero
		return strconv.FormatFloat(0, 'f', int(bigEndian.Uint16(value[placesOffset:])), 64), err
	}
	return string(text), err
}

func decodeArray(value []byte, oid uint32, format int16, zone *table.Zone) (*expr.Expr, error) {
	t, elementOID, _ := pgcatalog.TypeOf(oid)
	split := splitBinaryArray
	if format == pgproto3.TextFormat {
		split = splitTextArray
	}
	elements, err := split(value)
	isValue := func(element []byte) bool { return element != nil }
	if err != nil || !slices.ContainsFunc(elements, isValue) {
		return expr.Typed(make([]any, len(elements)), t), err
	}
	constants := make([]*expr.Expr, len(elements))
	for i, element := range elements {
		constants[i] = expr.Constant(nil) // whose type must not narrow that of the others
		if element != nil {
			constants[i], err = decodeParameter(element, elementOID, format, zone)
		}
		if err != nil {
			return nil, err
		}
	}
	list, err := expr.ListOf(constants...)
	if err != nil {
		return nil, err
	}
	return expr.Evaluate(list)
}

var errDimensions = errorf(notSupported, "an array of several dimensions is not supported; send it as JSON")

func splitTextArray(value []byte) (elements [][]byte, _ error) {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	var array pgtype.Array[*string]
	if err := types.Scan(pgtype.TextArrayOID, pgproto3.TextFormat, value, &array); err != nil {
		return nil, errorf(invalidText, "%s is not an array: %v", table.Quote(string(value)), err)
	}
	if len(array.Dims) > 1 {
		return nil, errDimensions
	}
	elements = make([][]byte, len(array.Elements))
	for i, text := range array.Elements {
		if text != nil {
			elements[i] = append([]byte{}, *text...)
		}
	}
	return elements, nil
}

// splitBinaryArray undoes arrayInBinary. It trusts no count, but goes by the bytes that there are.
func splitBinaryArray(value []byte) (elements [][]byte, _ error) {
	const word, emptyHeader, header = 4, 12, 20
	errShort := errorf(invalidBinary, "the array is cut short")
	switch {
	case len(value) >= emptyHeader && binary.BigEndian.Uint32(value) == 0:
		return nil, nil
	case len(value) < header:
		return nil, errShort
	case binary.BigEndian.Uint32(value) != 1:
		return nil, errDimensions
	}
	rest := value[header:]
	for range binary.BigEndian.Uint32(value[emptyHeader:]) {
		if len(rest) < word {
			return nil, errShort
		}
		size := int(int32(binary.BigEndian.Uint32(rest)))
		rest = rest[word:]
		switch {
		case size > len(rest):
			return nil, errShort
		case size < 0:
			elements = append(elements, nil)
		default:
			elements, rest = append(elements, rest[:size]), rest[size:]
		}
	}
	return elements, nil
}
