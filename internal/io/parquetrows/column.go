package parquetrows

import (
	"github.com/dalang/dalang/internal/data/table"
)

// A columnReader gives one column of a row group, a batch at a time.
type columnReader interface {
	// ready returns how many of some rows can be taken, which is at least one. It ends the loan of those before.
	ready(rows int) (int, error)
	// take returns some of those rows as a lent vector.
	take(rows int) table.Vector
	skip(rows int64) error
	// checkEnd is called after the last row.
	checkEnd() error
}

// An eagerColumn is a columnReader that makes its vectors whether or not they are used. A column of long values may
// give fewer rows than it is asked for. What the columns before it have read beyond that then waits for the next batch.
type eagerColumn struct {
	// read gives at least one row, and at most so many.
	read func(rows int) (table.Vector, error)
	// cursors are those of a nested column.
	cursors []*cursor

	waiting     table.Vector
	waitingRows int
}

func (c *eagerColumn) ready(rows int) (int, error) {
	if c.waitingRows == 0 {
		v, err := c.read(rows)
		if err != nil {
			return 0, err
		}
		c.waiting, c.waitingRows = v, v.Len()
	}
	return min(rows, c.waitingRows), nil
}

func (c *eagerColumn) take(rows int) table.Vector {
	all, had := c.waiting, c.waitingRows
	c.waitingRows -= rows
	if rows == had {
		c.waiting = table.Vector{}
		return all
	}
	c.waiting = all.Slice(rows, had)
	return all.Slice(0, rows)
}

func (c *eagerColumn) skip(rows int64) error {
	for rows > 0 {
		some, err := c.ready(int(min(rows, table.MostBatchRows)))
		if err != nil {
			return err
		}
		c.take(some)
		rows -= int64(some)
	}
	return nil
}

func (c *eagerColumn) checkEnd() error {
	for _, cursor := range c.cursors {
		if !cursor.isDone() {
			return damaged("it has more values than the row group has rows")
		}
	}
	return nil
}

func constantReader(t table.Type, value any) columnReader {
	constant := table.NewDictionary(table.VectorOfValues(t, value))
	return &eagerColumn{read: func(rows int) (table.Vector, error) { return constant.Repeat(rows), nil }}
}
