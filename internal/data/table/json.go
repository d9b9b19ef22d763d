package table

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// AppendJSON writes a value as a Record holds it. The zero Type stands for any.
func AppendJSON(buf []byte, value any, t Type) []byte { return JSONWriter{}.Append(buf, value, t) }

// A JSONWriter is AppendJSON with a choice of white space.
type JSONWriter struct {
	// TabAfter, if set, picks the texts that a tab is to follow.
	TabAfter func(text string) bool
}

// Append writes a value.
func (w JSONWriter) Append(buf []byte, value any, t Type) []byte {
	switch value := value.(type) {
	case bool:
		return strconv.AppendBool(buf, value)
	case int64:
		return strconv.AppendInt(buf, value, 10)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return append(appendFloat(append(buf, '"'), value, 0), '"')
		}
		return AppendPointedFloat(buf, value, t.Bits)
	case Decimal:
		return AppendPointedDecimal(buf, value, t)
	case string:
		return w.appendText(buf, value, t)
	case []byte:
		return AppendJSONText(buf, string(appendBytes(nil, value)))
	case Period:
		return AppendJSONText(buf, value.String())
	case time.Time:
		if word := infiniteWord(value); word != "" {
			return AppendJSONText(buf, word)
		}
		layout := time.RFC3339Nano
		switch t.Kind {
		case Date:
			layout = time.DateOnly
		case Timestamp, NanoTimestamp:
			layout = "2006-01-02T15:04:05.999999999"
		}
		return append(value.AppendFormat(append(buf, '"'), layout), '"')
	case []any:
		buf = append(buf, '[')
		for i, element := range value {
			buf = w.Append(appendComma(buf, i), element, t.FieldType(""))
		}
		return append(buf, ']')
	case map[string]any:
		keys := t.Fields.Names()
		if t.Kind != Struct {
			keys = slices.Sorted(maps.Keys(value))
		}
		buf = append(buf, '{')
		for i, key := range keys {
			buf = w.Append(append(AppendJSONText(appendComma(buf, i), key), ':'), value[key], t.FieldType(key))
		}
		return append(buf, '}')
	}
	return append(buf, "null"...)
}

func (w JSONWriter) appendText(buf []byte, text string, t Type) []byte {
	if t.JSON || t.Kind == JSON {
		value := jsontext.Value(text)
		if (t.Kind == JSON || value.IsValid()) && value.Compact() == nil {
			return append(buf, value...)
		}
	}
	buf = AppendJSONText(buf, text)
	if w.TabAfter != nil && w.TabAfter(text) {
		buf = append(buf, '\t')
	}
	return buf
}

func appendComma(buf []byte, i int) []byte {
	if i > 0 {
		return append(buf, ',')
	}
	return buf
}

// AppendJSONText writes a JSON string. Bytes that are not UTF-8 stay as they are, so that none is lost. The result is
// then no JSON, which whoever hands it out as that must check.
func AppendJSONText(buf []byte, text string) []byte {
	buf = append(buf, '"')
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r > '~' }) {
		return append(append(buf, text...), '"')
	}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
			buf = append(buf, '\\', `"\bfnrt`[i])
		} else if r < ' ' || r == '\u2028' || r == '\u2029' { // some readers end a line at those two
			buf = fmt.Appendf(buf, `\u%04x`, r)
		} else {
			buf = append(buf, text[:size]...)
		}
		text = text[size:]
	}
	return append(buf, '"')
}

// CheckJSON refuses what was written as JSON for a column, its name included, unless it is UTF-8.
func CheckJSON(column string, written []byte) error {
	if utf8.Valid(written) {
		return nil
	}
	return fmt.Errorf("column %q has text that is not UTF-8, which JSON cannot hold; cast it to bytea", column)
}
