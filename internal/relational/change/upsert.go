package change

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/columnar"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/relational/rel"
)

// A Key says which rows are the same one.
type Key struct {
	// Columns, if empty, are those of the table's primary key.
	Columns []string
	// LatestBy, if set, has the row with the greatest values in these columns win over others of its key.
	LatestBy []string
	// TakesCopies says that equal rows count as one, as they also do with LatestBy.
	TakesCopies bool
	// StoredCompete says that a row of the table stays if it is later, by LatestBy, than the new one.
	StoredCompete bool
}

// Upsert updates the rows that have the key of a new row, and inserts the other new rows.
func (t *Target) Upsert(rows rel.Table, key Key) (rel.Write, error) {
	keyed, err := t.OneForEachKey(rows, key)
	if err != nil {
		return rel.Write{}, err
	}
	if _, isLog := t.opened.(format.Log); isLog && key.StoredCompete && key.LatestBy != nil {
		return rel.Write{}, errors.New("in a topic the last message of a key wins, so latest_by cannot hold across batches")
	}
	if !key.StoredCompete || t.foundColumns == 0 {
		key.LatestBy = nil
	}
	if key.LatestBy == nil {
		write, err := t.write(keyed.Table, format.Change{Kind: format.Upsert, Key: keyed.key})
		if !errors.Is(err, format.ErrNeedsEdit) {
			return write, err
		}
	}
	stored, err := t.Scan()
	if err != nil {
		return rel.Write{}, err
	}
	merge, err := keyed.Merge(stored)
	if err != nil {
		return rel.Write{}, err
	}
	wins, err := keyed.isAsLate(stored, key.LatestBy)
	if err != nil {
		return rel.Write{}, err
	}
	return t.Merge(merge, []Clause{
		{When: expr.And(merge.IsStored(), wins), Verb: format.Update, Values: keyed.Values},
		{When: expr.Not(merge.IsStored()), Verb: format.Insert, Values: keyed.Values},
	})
}

// Keyed is new rows that differ in their keys.
type Keyed struct {
	rel.Table
	target *Target
	// positions has the one in the table of each column, and key those of the key.
	positions, key []int
}

// OneForEachKey has the job fail at a key that is NULL, or that several rows have of which none wins.
func (t *Target) OneForEachKey(rows rel.Table, key Key) (k Keyed, err error) {
	k = Keyed{Table: rows, target: t}
	k.positions, err = t.find(rows.Schema().Names())
	if err == nil {
		k.key, err = t.findKey(key)
	}
	if err == nil {
		err = k.convertKey()
	}
	if err == nil && key.LatestBy != nil {
		err = k.keepLatest(key.LatestBy)
	}
	if err != nil {
		return k, err
	}
	isForeign := func(c *expr.Expr) bool { return c.Type.Has(func(t table.Type) bool { return t.Foreign != nil }) }
	if (key.TakesCopies || key.LatestBy != nil) && !slices.ContainsFunc(k.Columns, isForeign) {
		k.Table = t.Distinct(k.Table)
	}
	if t.isInPlace() {
		return k, nil
	}

	columns := k.keyColumns()
	var areSet []*expr.Expr
	for _, c := range columns {
		areSet = append(areSet, expr.Not(expr.IsNull(c)))
	}
	k.Node = t.Filter(k.Node, expr.Require(expr.And(areSet...), format.NullKey, columns))

	k.Node = t.requireUnique(k.Node, columns, format.RepeatedKey, columns)
	return k, nil
}

func (t *Target) findKey(key Key) ([]int, error) {
	names, err := t.KeyNames(key)
	if err != nil {
		return nil, err
	}
	return t.find(names)
}

// convertKey gives it the table's types, since '01' and '1' are two texts but one number.
func (k *Keyed) convertKey() error {
	values := slices.Clone(k.Columns)
	for _, position := range k.key {
		given, own := slices.Index(k.positions, position), k.target.Schema()[position]
		if given < 0 {
			return fmt.Errorf("the rows to write lack the column %q of the key", own.Name)
		}
		if values[given].Type.Kind == own.Type.Kind || own.Type.Foreign != nil {
			continue
		}
		converted, err := k.target.converted(values[given], position)
		if err != nil {
			return err
		}
		values[given] = converted
	}
	k.Table = k.target.Compute(k.Node, values, k.Schema().Names())
	return nil
}

func (k Keyed) keyColumns() (columns []*expr.Expr) {
	for _, position := range k.key {
		columns = append(columns, k.Columns[slices.Index(k.positions, position)])
	}
	return columns
}

// keepLatest keeps those of each key that rank first. NULL is the earliest.
func (k *Keyed) keepLatest(names []string) error {
	over := rel.Over{Partition: k.keyColumns()}
	for _, name := range names {
		position, err := table.FindField(name, k.Schema().Names())
		if err != nil {
			return fmt.Errorf("among the rows to write, %w", err)
		}
		over.Order = append(over.Order, k.Columns[position])
		over.Directions = append(over.Directions, table.Direction{Descending: true})
	}
	ranked, rank := k.target.Window(k.Node, over, columnar.WindowCall{Function: expr.Rank, Type: table.Of(table.Int)})
	k.Node = k.target.Filter(ranked, isOne(rank))
	return nil
}

// isAsLate is true unless the stored row has the greater value, in the first of some columns in which the two differ.
func (k Keyed) isAsLate(stored Stored, names []string) (*expr.Expr, error) {
	wins := expr.True
	for _, name := range slices.Backward(names) {
		given, _ := table.FindField(name, k.Schema().Names()) // keepLatest has found it
		old := stored.Columns[k.positions[given]]
		value, err := k.target.converted(k.Columns[given], k.positions[given])
		if err != nil {
			return nil, err
		}
		isGreater, err := expr.Compare(">", value, old)
		if err != nil {
			return nil, fmt.Errorf("the column %q cannot say which row is later: %w", name, err)
		}
		ties := expr.Must(expr.Compare(expr.OpSame, value, old))
		isLater := expr.Must(expr.Coalesce(isGreater, expr.IsNull(old)))
		wins = expr.Must(expr.Case([]*expr.Expr{ties}, []*expr.Expr{wins, isLater}))
	}
	return wins, nil
}

// Values is that of a Clause which sets each column to what the rows have.
func (k Keyed) Values(row Row) (rel.Node, Assignments) {
	return row.Node, Assignments{k.positions, row.Renamed.ApplyAll(k.Columns)}
}

// Merge pairs each of the rows with the stored ones of its key. Those keys also narrow the scan.
func (k Keyed) Merge(stored Stored) (Merge, error) {
	var conditions []*expr.Expr
	for i, given := range k.keyColumns() {
		own := stored.Columns[k.key[i]]
		value, err := k.target.converted(given, k.key[i])
		if err != nil {
			return Merge{}, err
		}
		equal, err := expr.Compare("=", value, own)
		if err != nil {
			return Merge{}, fmt.Errorf("the column %q cannot be part of a key: %w", own.Name, err)
		}
		conditions = append(conditions, equal)
	}
	joined := k.target.Join(columnar.Left, k.Node, stored.Node, conditions...)
	m := Merge{Joined: joined, Stored: stored, Where: expr.True, On: expr.And(conditions...), key: k.key}
	m.MayRepeat = k.target.isInPlace() // for which nothing has checked the keys yet
	return m, nil
}

// requireUnique has the job fail if two rows agree in some columns.
func (t *Target) requireUnique(n rel.Node, columns []*expr.Expr, complaint string, shown []*expr.Expr) rel.Node {
	all := columnar.Frame{Start: columnar.FrameBound{Unbounded: true}, End: columnar.FrameBound{Unbounded: true}}
	countRows := columnar.WindowCall{Function: columnar.Count, Frame: all, Type: table.Of(table.Int)}
	counted, count := t.Window(n, rel.Over{Partition: columns}, countRows)
	return t.Filter(counted, expr.Require(isOne(count), complaint, shown))
}

func isOne(number *expr.Expr) *expr.Expr { return equals(number, 1) }

func equals(number *expr.Expr, value int) *expr.Expr {
	return expr.Must(expr.Compare("=", number, expr.Constant(int64(value))))
}
