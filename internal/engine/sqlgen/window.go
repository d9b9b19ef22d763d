package sqlgen

import (
	"fmt"
	"math"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
)

// Windows says which window functions an engine computes as the kernels do, and in linear time.
type Windows struct {
	// Groups says that a frame may count groups of peers, and may exclude rows.
	Groups bool
	// RescansExtremes says that it may read the whole frame again for the min or max of each row.
	RescansExtremes bool
}

// longestRescan is the most rows in a frame that an engine may read again for each row.
const longestRescan = 1000

// A window is one that is being written. Its calls go in one SELECT, and what is computed from them in another.
type window struct {
	*Dialect
	in []value
	// partition and order are the two clauses, which may be empty.
	partition, order string
	// calls has the columns of the inner SELECT.
	calls []value
}

// A finisher computes a result from the columns of the inner SELECT.
type finisher func(calls []value) value

func (d *Dialect) window(op columnar.Window, r Relation) Relation {
	if r.Ordered {
		decline("it would not break ties by the order of the rows")
	}
	w := window{Dialect: d, in: r.columns, calls: r.pick(op.Columns).columns}
	w.partition = d.partitionBy(op.Partition, r.columns)
	w.order = d.orderBy(d.sortKeys(op.Order, op.Directions, r.columns))
	var finishers []finisher
	for _, c := range op.Calls {
		finishers = append(finishers, w.call(c))
	}
	r.columns = w.calls
	r = r.nested()
	calls := r.columns
	r.columns = slices.Clone(calls[:len(op.Columns)])
	for _, finish := range finishers {
		r.columns = append(r.columns, finish(calls))
	}
	return r
}

func (d *Dialect) partitionBy(keys []*expr.Expr, columns []value) string {
	var partition []value
	for i, key := range compared(d.renderAll(keys, columns)...) {
		// An engine finds the partitions by sorting.
		if key.typ.Kind == table.Float || d.isTooLongToSort(key) {
			decline("it may not tell the values of %v apart as dalang does", keys[i])
		}
		if !keys[i].IsConstant() {
			partition = append(partition, key)
		}
	}
	if partition == nil {
		return ""
	}
	return "PARTITION BY " + list(partition)
}

// add makes a column of the inner SELECT.
func (w *window) add(v value) finisher {
	position := len(w.calls)
	w.calls = append(w.calls, v)
	return func(calls []value) value { return calls[position] }
}

func (w *window) over(frame string) string { return " OVER (" + w.partition + w.order + frame + ")" }

func (w *window) call(c columnar.WindowCall) finisher {
	isAggregate := slices.Contains([]string{columnar.Count, columnar.Sum, columnar.Min, columnar.Max}, c.Function)
	needsNoOrder := []string{expr.RowNumber, expr.FirstValue, expr.LastValue, expr.NthValue}
	switch {
	case c.Counted != nil:
		decline("it does not skip rows for %s", c.Function)
	case isAggregate:
		return w.add(w.aggregate(c))
	case w.order == "" && !slices.Contains(needsNoOrder, c.Function):
		decline("it does not compute %s without an order", c.Function)
	}
	switch c.Function {
	case expr.RowNumber, expr.Rank, expr.DenseRank:
		return w.add(computed(c.Type, "%s()%s", c.Function, w.over("")))
	case expr.Ntile:
		return w.add(computed(c.Type, "ntile(%d)%s", countOf(c, 0, 1), w.over("")))
	case expr.PercentRank:
		return w.fraction("rank()"+w.over(""), 1)
	case expr.CumeDist:
		return w.fraction("count(*)"+w.over(""), 0)
	case expr.Lag, expr.Lead:
		return w.add(w.shifted(c))
	case expr.FirstValue, expr.LastValue:
		return w.add(w.picked(c, "", w.frame(c.Frame)))
	case expr.NthValue:
		return w.add(w.picked(c, fmt.Sprint(", ", countOf(c, 1, 1)), w.frame(c.Frame)))
	}
	decline("it does not compute %s as dalang does", c.Function)
	return nil
}

// countOf returns an argument that is a constant number of rows. Not every engine takes any other.
func countOf(c columnar.WindowCall, position int, least int64) int64 {
	n, isConstant := c.Args[position].Value.(int64)
	if !isConstant || n < least || n > math.MaxInt32 {
		decline("it does not compute %s with %v", c.Function, c.Args[position])
	}
	return n
}

// picked writes a function that gives the value of another row.
func (w *window) picked(c columnar.WindowCall, rest, frame string) value {
	arg := w.render(c.Args[0], w.in)
	return computed(c.Type, "%s(%v%s)%s", c.Function, arg, rest, w.over(frame)).within(arg.bound)
}

// fraction divides a number of rows by that of the partition, each less some. MariaDB's own would round it.
func (w *window) fraction(rows string, less int) finisher {
	integer, float := table.Of(table.Int), table.Of(table.Float)
	part := w.add(computed(integer, "%s", rows))
	whole := w.add(computed(integer, "count(*) OVER (%s)", w.partition))
	return func(calls []value) value {
		const quotient = "CAST(%[1]v - %[3]d AS %[4]s) / CASE WHEN %[2]v > %[3]d THEN %[2]v - %[3]d ELSE 1 END"
		return computed(float, "("+quotient+")", part(calls), whole(calls), less, w.WideType(float)).within(1)
	}
}

// shifted is lag or lead.
func (w *window) shifted(c columnar.WindowCall) value {
	offset := int64(1)
	if len(c.Args) > 1 {
		offset = countOf(c, 1, 0)
	}
	return w.picked(c, fmt.Sprint(", ", offset), "")
}

// aggregate declines those for which an engine would take quadratic time, or would subtract floats that leave a frame.
func (w *window) aggregate(c columnar.WindowCall) value {
	f := c.Frame
	isExtreme := c.Function == columnar.Min || c.Function == columnar.Max
	isShort := !f.ByGroups && !f.Start.Unbounded && !f.End.Unbounded && f.End.Offset-f.Start.Offset < longestRescan
	onlyGrows := f.Start.Unbounded && f.Exclusion == columnar.ExcludeNothing
	isWhole := onlyGrows && (f.End.Unbounded || f.ByGroups && w.order == "")
	rescans := f.Exclusion != columnar.ExcludeNothing || isExtreme && (!onlyGrows || w.Windows.RescansExtremes)
	switch {
	case c.Type.Kind == table.Float && !isExtreme && !onlyGrows:
		decline("it does not sum floats in a moving frame as dalang does")
	case rescans && isWhole:
		return w.extremeOfPartition(c)
	case rescans && !isShort:
		decline("it would read the frame of %s again for each row", c.Function)
	}
	call := columnar.Call{Function: c.Function, Args: c.Args, Type: c.Type}
	return w.aggregateCall(call, w.in, w.over(w.frame(f)))
}

// extremeOfPartition takes the first value in the order of the values.
func (w *window) extremeOfPartition(c columnar.WindowCall) value {
	byValue := *w
	direction := table.Direction{Descending: c.Function == columnar.Max}
	byValue.order = w.orderBy(w.sortKeys(c.Args, []table.Direction{direction}, w.in))
	c.Function = expr.FirstValue
	return byValue.picked(c, "", "")
}

var exclusions = map[columnar.Exclusion]string{
	columnar.ExcludeRow: " EXCLUDE CURRENT ROW", columnar.ExcludeGroup: " EXCLUDE GROUP",
	columnar.ExcludeTies: " EXCLUDE TIES",
}

func (w *window) frame(f columnar.Frame) string {
	if f.Start.Value != nil || f.End.Value != nil {
		decline("it does not fail as dalang does where a RANGE overflows")
	}
	hasOffset := func(b columnar.FrameBound) bool { return !b.Unbounded && b.Offset != 0 }
	unit := "ROWS"
	if f.ByGroups {
		unit = "RANGE"
	}
	if f.ByGroups && (hasOffset(f.Start) || hasOffset(f.End)) {
		unit = "GROUPS"
	}
	isBackward := !f.Start.Unbounded && !f.End.Unbounded && f.Start.Offset > f.End.Offset
	needsGroups := unit == "GROUPS" || f.Exclusion != columnar.ExcludeNothing
	if isBackward || needsGroups && (!w.Windows.Groups || w.order == "") {
		decline("it has no such frame")
	}
	start, end := frameBound(f.Start, "PRECEDING"), frameBound(f.End, "FOLLOWING")
	return fmt.Sprintf(" %s BETWEEN %s AND %s%s", unit, start, end, exclusions[f.Exclusion])
}

func frameBound(b columnar.FrameBound, outward string) string {
	switch {
	case b.Unbounded:
		return "UNBOUNDED " + outward
	case max(b.Offset, -b.Offset) > math.MaxInt32:
		decline("the frame is too large")
	case b.Offset < 0:
		return fmt.Sprint(-b.Offset, " PRECEDING")
	case b.Offset > 0:
		return fmt.Sprint(b.Offset, " FOLLOWING")
	}
	return "CURRENT ROW"
}
