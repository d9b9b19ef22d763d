package rel

import (
	"math"
	"slices"
	"time"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
)

// statistics are what is estimated of a column in the rows of some node. They start as what its source tells, and
// each node on the way up changes them. They are found only when an estimate asks.
//
// There are two counts of values. After a filter on the year of a table of 73,000 days, the key has 365 distinct
// values. But it still has a domain of 73,000, since nothing says which they are. A filter on the key shrinks both.
type statistics struct {
	// Unless isCounted, distinct and domain are only upper bounds, and leastDistinct is a lower one.
	distinct, domain, leastDistinct float64
	isCounted                       bool
	// least and most are its bounds, as numberOf places them.
	least, most float64
	isBounded   bool
	// nulls is the part of the rows that have no value, if knowsNulls.
	nulls      float64
	knowsNulls bool

	// source is nil for a column that is computed.
	source *sourceColumn
	// table is the node that makes the column. It has tableRows, of which rowsLeft have come this far.
	table               Node
	tableRows, rowsLeft float64
}

// A sourceColumn is shared by all the uses of one column of a source.
type sourceColumn struct {
	bounds   format.Bounds
	position int
	kind     table.Kind
	rows     float64
	isRemote bool
	// parent is set for a field of another column.
	parent *sourceColumn
	field  string
	// describe, if set, has yet to give the distribution.
	describe     func(position int) format.Distribution
	distribution format.Distribution
}

// usualGroup is how often the values of a key that nothing is known of are taken to repeat, in a small table.
const usualGroup = 10

func (c *sourceColumn) statistics() statistics {
	if c.describe != nil {
		c.distribution = c.describe(c.position)
		c.describe = nil
	}
	s := unknown(nil, c.rows)
	s.source = c
	var hasLeast, hasMost bool
	s.least, hasLeast = numberOf(c.bounds.Least)
	s.most, hasMost = numberOf(c.bounds.Most)
	s.isBounded = hasLeast && hasMost && s.least <= s.most
	if s.isBounded && s.isDiscrete() {
		s.distinct = min(s.distinct, s.most-s.least+1)
	}
	switch counted := max(c.bounds.Distinct, c.distribution.Distinct); {
	case counted > 0:
		s.distinct, s.isCounted = max(min(counted, s.distinct), 1), true
	case c.isRemote:
		// This makes a join with a database's column seem selective. The optimizer then copies a small other input
		// into the database, rather than fetch the table. If the guess is wrong, that is the cheaper mistake.
		s.leastDistinct = min(math.Sqrt(c.rows*usualGroup), c.rows)
	}
	s.domain = s.distinct
	s.nulls, s.knowsNulls = c.distribution.Nulls, c.distribution != format.Distribution{}
	return s
}

func unknown(maker Node, rows float64) statistics {
	rows = max(rows, 1)
	return statistics{distinct: rows, domain: rows, table: maker, tableRows: rows, rowsLeft: rows}
}

func (s statistics) isDiscrete() bool {
	return s.source != nil && (s.source.kind == table.Int || s.source.kind == table.Date)
}

// numberOf places a value on a line, with dates a day apart.
func numberOf(value any) (float64, bool) {
	switch value := value.(type) {
	case int64:
		return float64(value), true
	case float64:
		return value, !math.IsNaN(value) && !math.IsInf(value, 0)
	case table.Decimal:
		return value.Float64(), true
	case time.Time:
		return float64(value.UnixMicro()) / table.MicrosPerDay, true
	}
	return 0, false
}

// IsIndexed reports whether a column's database has an index on it.
func (e *Estimator) IsIndexed(column *expr.Expr) bool {
	source := e.sources[column.ID]
	return source != nil && source.bounds.Indexed
}

// AreOfOneSource reports whether two columns of leaves read the same column of one source.
func (e *Estimator) AreOfOneSource(a, b *expr.Expr) bool {
	return e.sources[a.ID] != nil && e.sources[a.ID] == e.sources[b.ID]
}

// thinned is s after rows have been dropped without regard to the column. A value is lost if all its rows are.
func (s statistics) thinned(before, after float64) statistics {
	if after >= before {
		return s
	}
	left := func(values float64) float64 {
		values = min(values, before)
		return max(values*(1-math.Pow(1-after/before, before/values)), 1)
	}
	s.distinct, s.rowsLeft = left(s.distinct), left(s.rowsLeft)
	return s
}

func isCast(e *expr.Expr) bool { return e.Op == expr.OpCast || e.Op == expr.OpConvert }

// statisticsOf estimates a value that is computed from the columns of some inputs.
func (e *Estimator) statisticsOf(value *expr.Expr, inputs ...Node) statistics {
	const anyNumber = math.MaxInt64
	switch {
	case isCast(value):
		return e.statisticsOf(value.Args[0], inputs...)
	case value.IsConstant():
		s := unknown(nil, 1)
		s.isCounted = true
		return s
	case value.IsColumn():
		for _, input := range inputs {
			if s := e.trace(input, value.ID); s != nil {
				return *s
			}
		}
		return unknown(nil, anyNumber)
	}
	// A function has no more values than its arguments. A shift has just as many.
	columns := e.statisticsOfAll(expr.Columns(value), inputs...)
	s := unknown(nil, combinations(columns))
	if len(columns) == 1 {
		in := columns[0]
		s.domain, s.table, s.tableRows, s.rowsLeft = in.domain, in.table, in.tableRows, in.rowsLeft
		s.isCounted = in.isCounted && (value.Op == "+" || value.Op == "-") && value.Depth() == 1
	}
	return s
}

func (e *Estimator) statisticsOfAll(values []*expr.Expr, inputs ...Node) []statistics {
	all := make([]statistics, len(values))
	for i, value := range values {
		all[i] = e.statisticsOf(value, inputs...)
	}
	return all
}

// combinations bounds the different values that some columns have together.
func combinations(columns []statistics) float64 {
	return product(columns, func(s statistics) (float64, float64) { return s.distinct, s.rowsLeft })
}

// product multiplies a count of each column, but those of one table make no more than a count of its rows.
func product(columns []statistics, counts func(statistics) (values, rows float64)) float64 {
	all := 1.0
	ofTables := map[Node]float64{}
	for _, s := range columns {
		values, rows := counts(s)
		if s.table == nil {
			all *= values
			continue
		}
		before := max(ofTables[s.table], 1)
		ofTables[s.table] = max(min(before*values, rows), before)
		all *= ofTables[s.table] / before
	}
	return min(all, math.MaxInt64)
}

type nodeColumn struct {
	node   Node
	column expr.ID
}

// trace follows a column down from a node. It returns nil if the node does not have it.
func (e *Estimator) trace(n Node, id expr.ID) *statistics {
	s, isCached := e.traced[nodeColumn{n, id}]
	if isCached {
		return s
	}
	position := slices.IndexFunc(n.Defined(), func(c *expr.Expr) bool { return c.ID == id })
	if position >= 0 {
		s = new(e.ofDefined(n, position))
	} else {
		s = e.ofPassed(n, id)
	}
	if s != nil {
		rows := max(e.Size(n).Rows, 1)
		s.distinct, s.rowsLeft = min(s.distinct, rows), min(s.rowsLeft, rows)
	}
	e.traced[nodeColumn{n, id}] = s
	return s
}

// ofDefined estimates the column at a position among those that a node defines.
func (e *Estimator) ofDefined(n Node, position int) statistics {
	rows := e.Size(n).Rows
	switch n := n.(type) {
	case *Scan, *Elements, *Values:
		s := e.sources[n.Defined()[position].ID].statistics()
		s.table = n
		if rows > s.tableRows { // by a hint
			s.tableRows, s.rowsLeft = rows, rows
		}
		return s
	case *Ref:
		return e.statisticsOf(n.Shared.Table.Columns[n.Positions[position]], n.Shared.Table.Node)
	case *Compute:
		return e.statisticsOf(n.Definitions[position].Value, n.Input)
	case *Aggregate:
		if position < len(n.Keys) {
			return e.statisticsOf(n.Keys[position].Value, n.Input)
		}
	case *Union:
		return e.ofUnion(n, position)
	case *Join, *Filter, *Sort, *Limit, *Replicate, *Window, *Unnest, *Sample, *Recursion, *State:
	}
	return unknown(n, rows)
}

// ofUnion takes the branches to have the same values, unless each has a constant.
func (e *Estimator) ofUnion(u *Union, position int) statistics {
	all := statistics{isCounted: true, isBounded: true, least: math.Inf(1), most: math.Inf(-1), table: u}
	var constants, sum float64
	for i, branch := range u.Branches {
		s := e.statisticsOf(branch.Columns[position], branch.Node)
		if s.table == nil && s.domain == 1 {
			constants++
		}
		if i == 0 {
			all.source = s.source
		} else if s.source != all.source {
			all.source = nil
		}
		sum += s.distinct
		all.domain = max(all.domain, s.domain, constants)
		all.leastDistinct = max(all.leastDistinct, s.leastDistinct)
		all.least, all.most = min(all.least, s.least), max(all.most, s.most)
		all.isCounted = all.isCounted && s.isCounted
		all.isBounded = all.isBounded && s.isBounded
		all.tableRows += s.tableRows
		all.rowsLeft += s.rowsLeft
	}
	if !all.isCounted && !all.isBounded {
		all.domain = max(all.domain, sum)
	}
	all.distinct = min(sum, all.domain)
	return all
}

// ofPassed estimates a column that a node may pass on from an input.
func (e *Estimator) ofPassed(n Node, id expr.ID) *statistics {
	switch n := n.(type) {
	case *Filter:
		if s := e.trace(n.Input, id); s != nil {
			return new(e.filtered(*s, n, id))
		}
	case *Join:
		return e.joined(n, id)
	case *Compute, *Sort, *Limit, *Replicate, *Window, *Unnest, *Sample:
		if s := e.trace(n.Inputs()[0], id); s != nil {
			return new(*s)
		}
	case *Scan, *Elements, *Values, *Ref, *Aggregate, *Union, *Recursion, *State:
	}
	return nil
}

// filtered applies first the conditions on the column itself, which drop whole values, and then the others.
func (e *Estimator) filtered(s statistics, f *Filter, id expr.ID) statistics {
	isOther := func(part *expr.Expr) bool { return part.IsColumn() && part.ID != id }
	own := slices.DeleteFunc(f.Exprs(), func(c *expr.Expr) bool { return c.IsConstant() || c.Any(isOther) })
	part := e.Selectivity(expr.And(own...), f.Input)
	if len(own) > 0 {
		ofValues := min(part/max(1-s.nulls, part, 1e-9), 1)
		s.distinct, s.domain = max(s.distinct*ofValues, 1), max(s.domain*ofValues, 1)
		s.rowsLeft = max(s.rowsLeft*part, 1)
		s.nulls = 0
	}
	for _, c := range own {
		s = s.narrowed(c)
	}
	return s.thinned(e.Size(f.Input).Rows*part, e.Size(f).Rows)
}

// joined takes a join to drop rows of an input only as far as it gives fewer.
func (e *Estimator) joined(j *Join, id expr.ID) *statistics {
	input, other := j.Left, j.Right
	found := e.trace(input, id)
	if found == nil && j.Kind.Pairs() {
		input, other = other, input
		found = e.trace(input, id)
	}
	if found == nil {
		return nil
	}
	s := found.thinned(e.Size(input).Rows, e.Size(j).Rows)
	if j.Kind == columnar.Full || j.Kind == columnar.Left && input == j.Right {
		s.nulls = max(s.nulls, 1-e.matchedPart(j, j.Keys()))
		s.knowsNulls = true
	}
	if j.Kind != columnar.Inner && j.Kind != columnar.Semi {
		return &s
	}
	// A key keeps only the values that the other side has.
	for _, c := range j.Conditions {
		side := slices.IndexFunc(c.Args, func(arg *expr.Expr) bool { return arg.IsColumn() && arg.ID == id })
		if IsEquality(c.Expr) && side >= 0 {
			match := e.statisticsOf(c.Args[1-side], other)
			s.distinct, s.domain = min(s.distinct, match.distinct), min(s.domain, match.domain)
			s.nulls = 0
		}
	}
	return &s
}
