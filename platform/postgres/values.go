package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
)

func readInt(value []byte) int64 {
	switch len(value) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(value)))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value)))
	}
	return int64(binary.BigEndian.Uint64(value))
}

// decoder reads the binary form of values. A number may come in any width.
func decoder(v table.Vector, t table.Type, texts *database.Texts) func(row int, value []byte) error {
	switch values := v.Values.(type) {
	case table.Slice[bool]:
		return func(row int, value []byte) error {
			values[row] = value[0] != 0
			return nil
		}
	case table.Slice[float64]:
		return func(row int, value []byte) error {
			values[row] = math.Float64frombits(uint64(readInt(value)))
			if len(value) == 4 {
				values[row] = float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
			}
			return nil
		}
	case table.Slice[table.Wide]:
		return func(row int, value []byte) (err error) {
			values[row], err = readNumeric(value, t)
			return err
		}
	case table.Slice[string]:
		return func(row int, value []byte) error {
			values[row] = texts.Copy(value)
			return nil
		}
	}
	values := v.As[int64]()
	if t.Kind == table.Int {
		return func(row int, value []byte) error {
			values[row] = readInt(value)
			return nil
		}
	}
	const daysTo2000 = 10957
	day := map[bool]int64{true: 1, false: table.MicrosPerDay}[t.Kind == table.Date]
	return func(row int, value []byte) error {
		n := readInt(value)
		// Infinity is the greatest integer, and -infinity the least.
		if table.IsInfinite(n, t.Kind) || n < 0 && table.IsInfinite(n+1, t.Kind) {
			values[row] = n + table.IntOf(n < 0)
			return nil
		}
		if n < (table.FirstDay-daysTo2000)*day || n >= (table.LastDay+1-daysTo2000)*day {
			return errTimeRange
		}
		values[row] = n + daysTo2000*day
		return nil
	}
}

var errTimeRange = errors.New("a value is not in the years 1 to 9999; leave such rows out with a condition")

// readNumeric takes the count of the digits, the weight of the first, the sign,
// the places to show, and digits below 10,000.
func readNumeric(value []byte, t table.Type) (table.Wide, error) {
	const negative, groupDigits, shortGroups = 0x4000, 4, 4
	groups, sign := value[8:], binary.BigEndian.Uint16(value[4:])
	exponent := groupDigits * (int(readInt(value[2:4])) + 1 - len(groups)/2)
	if sign != 0 && sign != negative {
		return table.Wide{}, fmt.Errorf("NaN and infinity do not fit in %v", t)
	}
	if len(groups) <= 2*shortGroups {
		n := int64(0)
		for i := 0; i < len(groups); i += 2 {
			n = n*10_000 + int64(binary.BigEndian.Uint16(groups[i:]))
		}
		if sign == negative {
			n = -n
		}
		if digits, exact, fits := table.WideOf(n).Shift(exponent + t.Scale); exact && fits && digits.Fits(t.Precision) {
			return digits, nil
		}
	}
	var written strings.Builder
	for i := 0; i < len(groups); i += 2 {
		fmt.Fprintf(&written, "%04d", binary.BigEndian.Uint16(groups[i:]))
	}
	text := strings.Repeat("0", max(-exponent, 0)) + written.String() + strings.Repeat("0", max(exponent, 0))
	point := len(text) + min(exponent, 0)
	whole := strings.TrimLeft(text[:point], "0")
	if whole == "" {
		whole = "0"
	}
	if sign == negative {
		whole = "-" + whole
	}
	return database.ParseDecimal(whole+"."+text[point:], t)
}

var lineEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// appendLines writes rows for COPY.
func appendLines(lines []byte, b *table.Batch, schema table.Schema) []byte {
	formats := make([]func([]byte, int) []byte, len(schema))
	for i, c := range schema {
		formats[i] = table.Formatter(b.Columns[i], c.Type)
	}
	for row := range b.Rows {
		for i, format := range formats {
			start, kind := len(lines), schema[i].Type.Kind
			if b.Columns[i].IsNull(row) {
				lines = append(lines, `\N`...)
			} else {
				lines = format(lines, row)
				if (kind == table.Text || kind == table.Bytes || kind == table.JSON) &&
					bytes.ContainsAny(lines[start:], "\\\n\r\t") {
					lines = append(lines[:start], lineEscaper.Replace(string(lines[start:]))...)
				}
			}
			lines = append(lines, '\t')
		}
		lines[len(lines)-1] = '\n'
	}
	return lines
}
