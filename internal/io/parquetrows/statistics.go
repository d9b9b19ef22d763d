package parquetrows

import (
	"bytes"
	"math"
	"slices"
	"strings"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
)

// Statistics let a reader skip row groups, so a false one loses rows. They are taken from the footer's own fields,
// because the library reads a missing bound as empty and a missing count of NULLs as zero.
//
// A column chunk has two pairs of bounds. min_value and max_value are in the order of the column's type, but mean
// something only if the footer names that order. The deprecated min and max were found by signed comparison, which
// is right for signed numbers alone. On top of that, some writers computed them wrongly.

// statistics are those of one column chunk that can be trusted.
type statistics struct {
	expr.Range
	// nulls is -1 if they are not counted.
	nulls int64
	// distinct is 0 if the different values are not counted. Only estimates rely on it.
	distinct int64
	// misleading says that the footer has more, which a less careful reader would believe.
	misleading bool
}

// The first versions that are without some fault.
var (
	// PARQUET-251: the bounds of byte arrays were overwritten before they were stored.
	javaKeepsBinaryBounds = metadata.NewAppVersionExplicit("parquet-mr", 1, 8, 0)
	// PARQUET-1655: decimals in byte arrays were compared wrongly.
	arrowComparesDecimals = metadata.NewAppVersionExplicit("parquet-cpp-arrow", 4, 0, 0)
	// ARROW-12513, GH-15042 and GH-34106: the NULLs and some values of a dictionary array were left out.
	arrowCountsDictionaries = metadata.NewAppVersionExplicit("parquet-cpp-arrow", 12, 0, 0)
)

// statisticsOf returns those of a column that is not nested, in one row group.
func statisticsOf(footer *metadata.FileMetaData, group int, n *node) statistics {
	s := statistics{Range: expr.Range{NoNulls: n.def == 0}, nulls: -1}
	chunk := footer.RowGroups[group].Columns[n.first].MetaData
	stored, column := chunk.Statistics, footer.Schema.Column(n.first)
	if stored == nil {
		return s
	}
	if hasFaultyWriter(footer.WriterVersion(), column, n.leaf.maybeDictionary) {
		s.misleading = true
		return s
	}

	s.distinct = min(stored.GetDistinctCount(), chunk.NumValues)
	claimed := boundPair{stored.MinValue, stored.MaxValue}
	deprecated := boundPair{stored.Min, stored.Max}
	ordered := !claimed.isEmpty() && namesOrder(footer, n.first)
	if claimed.isEmpty() {
		claimed = deprecated
	}
	if ordered || claimed.isOneValue() || claimed.equal(deprecated) && isSignedNumber(column) {
		s.Least, s.Most, s.misleading = decodeBounds(n, column, claimed)
	} else {
		s.misleading = !claimed.isEmpty()
	}

	// Writers differ on whether a field counts as NULL where its struct is.
	if stored.IsSetNullCount() && !n.isField {
		nulls := stored.GetNullCount()
		allNull := nulls == chunk.NumValues
		if nulls > chunk.NumValues || nulls > 0 && n.def == 0 || allNull && claimed.hasValues() {
			return statistics{Range: expr.Range{NoNulls: n.def == 0}, nulls: -1, misleading: true}
		}
		if nulls >= 0 {
			s.nulls, s.NoNulls, s.NoValues = nulls, nulls == 0, allNull
		}
	}
	return s
}

// A boundPair is the least and the most value, as they are stored. Either may be missing, and is then nil.
type boundPair [2][]byte

func (p boundPair) isEmpty() bool    { return p[0] == nil && p[1] == nil }
func (p boundPair) isWhole() bool    { return p[0] != nil && p[1] != nil }
func (p boundPair) hasValues() bool  { return len(p[0]) > 0 || len(p[1]) > 0 }
func (p boundPair) isOneValue() bool { return p.isWhole() && bytes.Equal(p[0], p[1]) }

func (p boundPair) equal(other boundPair) bool {
	return p.isWhole() && other.isWhole() && bytes.Equal(p[0], other[0]) && bytes.Equal(p[1], other[1])
}

// namesOrder reports whether the footer says that a column's bounds are in an order that we know.
func namesOrder(footer *metadata.FileMetaData, leaf int) bool {
	if leaf >= len(footer.ColumnOrders) {
		return false
	}
	order := footer.ColumnOrders[leaf]
	return order.IsSetTYPE_ORDER() || order.IsSetIEEE_754_TOTAL_ORDER()
}

func isByteArray(c *schema.Column) bool {
	return c.PhysicalType() == pq.Types.ByteArray || c.PhysicalType() == pq.Types.FixedLenByteArray
}

func isSignedNumber(c *schema.Column) bool {
	return !isByteArray(c) && c.SortOrder() == schema.SortSIGNED
}

// hasFaultyWriter reports whether the program that wrote a column is known to get the statistics of such a one wrong.
func hasFaultyWriter(writer *metadata.AppVersion, c *schema.Column, maybeDictionary bool) bool {
	if !isByteArray(c) {
		return false
	}
	// This was the name of Arrow's writer before version 4.
	earlyArrow := writer.App == "parquet-cpp"
	if _, isDecimal := c.LogicalType().(schema.DecimalLogicalType); isDecimal {
		if earlyArrow || writer.LessThan(arrowComparesDecimals) {
			return true
		}
	}
	// Arrow2, which early Polars used, counted the NULLs of the dictionary rather than those of the column.
	miscounts := earlyArrow || writer.LessThan(arrowCountsDictionaries) || strings.HasPrefix(writer.App, "arrow2")
	// The versions of the Java writer that overwrote bounds did not always sign their files.
	return maybeDictionary && miscounts || writer.App == "" || writer.LessThan(javaKeepsBinaryBounds)
}

// decodeBounds returns a pair as Records hold values. A pair that cannot be true gives none, and is misleading.
func decodeBounds(n *node, c *schema.Column, pair boundPair) (least, most any, misleading bool) {
	if c.SortOrder() == schema.SortUNKNOWN || c.PhysicalType() == pq.Types.Int96 || !n.leaf.keepsOrder() {
		return nil, nil, false
	}
	var values [2]any
	for i, stored := range pair {
		if stored == nil {
			continue
		}
		isFixed := c.PhysicalType() == pq.Types.FixedLenByteArray
		if isFixed && n.Type.Kind != table.Bytes && len(stored) != c.TypeLength() {
			return nil, nil, true
		}
		v, ok := n.leaf.bound(c, stored)
		if !ok || n.Type.Kind == table.Float && slices.ContainsFunc(v.As[float64](), math.IsNaN) {
			return nil, nil, true
		}
		if n.leaf.rebased && !isAfterRebasing(v.As[int64]()[0], n.Type.Kind) {
			return nil, nil, false
		}
		values[i] = table.Getter(v, n.Type)(0)
	}
	if pair.isWhole() {
		both := table.VectorOfValues(n.Type, values[:]...)
		keys := new(table.Keys).Of([]table.Vector{both}, len(pair))
		if keys[0] > keys[1] {
			return nil, nil, true
		}
	}
	return values[0], values[1], false
}

// bound decodes one of the statistics. It is in the plain encoding, but a byte array has no length before it.
func (l leaf) bound(c *schema.Column, stored []byte) (_ table.Vector, ok bool) {
	v := table.VectorOf([]string{string(stored)}, nil)
	if !isByteArray(c) {
		if len(stored) != fixedSize(c) {
			return v, false
		}
		v, _ = decodePlain(nil, c, stored, 1) // it is long enough
	}
	v, err := l.convert.apply(nil, v)
	if err != nil {
		return v, false
	}
	return v.Plain(nil), true
}
