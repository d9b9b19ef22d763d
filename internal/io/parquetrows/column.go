package parquetrows

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"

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
	read    func(rows int) (table.Vector, error)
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
		def, _, err := cursor.peek()
		if err != nil {
			return err
		}
		if def >= 0 {
			return damaged("it has more values than the row group has rows")
		}
	}
	return nil
}

func constantReader(t table.Type, value any) columnReader {
	constant := table.NewDictionary(table.VectorOfValues(t, value))
	return &eagerColumn{read: func(rows int) (table.Vector, error) { return constant.Repeat(rows), nil }}
}

// nestedReader reads a node as a type. cursors has one for each of its leaves.
func nestedReader(n *node, t table.Type, cursors []*cursor) columnReader {
	return &eagerColumn{cursors: cursors, read: func(rows int) (table.Vector, error) {
		v, err := n.readNested(cursors, rows)
		if err != nil || n.reshape != nil {
			return v, err
		}
		return table.Convert(v, n.Type, t, true)
	}}
}

// readNested assembles rows until a leaf has given its share of a batch.
func (n *node) readNested(cursors []*cursor, rows int) (table.Vector, error) {
	v := table.NewVector(n.Type, rows)
	set := table.Setter(&v, n.Type)
	for _, c := range cursors {
		c.takenBytes = 0
	}
	for row := range rows {
		value, err := n.assemble(cursors)
		if err != nil {
			return v, err
		}
		if n.reshape != nil {
			value = n.reshape(value)
		}
		set(row, value)
		for _, c := range cursors {
			if c.takenBytes >= c.batchBytes {
				return v.Slice(0, row+1), nil
			}
		}
	}
	return v, nil
}

// A cursor steps through the entries of one leaf.
type cursor struct {
	chunk      *chunkReader
	leaf       *node
	defs, reps []uint32
	// batchBytes is the leaf's share of a batch, and takenBytes what take has given for this one.
	batchBytes, takenBytes int
	// entry is the next of those that were read, and value the next of their values.
	entry, entries, value int
	get                   func(int) any
	// texts has those values, if they are text or bytes.
	texts []string
}

var (
	errTooFew   = damaged("it has fewer values than the row group has rows")
	errTooLarge = fmt.Errorf("one row's value is larger than %s, which is the limit", humanize.IBytes(largestBytes))
)

// peek gives the levels of the next entry. After the last, both are -1.
func (c *cursor) peek() (def, rep int16, _ error) {
	if c.entry == c.entries {
		entries, err := c.chunk.readEntries(table.MostBatchRows, c.batchBytes)
		if err != nil || len(entries.defs) == 0 {
			return -1, -1, err
		}
		values := entries.values.Plain(nil).Detached() // nested values are not lent
		c.defs, c.reps = entries.defs, entries.reps
		c.entry, c.entries, c.value = 0, len(entries.defs), 0
		c.get = table.Getter(values, c.leaf.Type)
		c.texts, _ = values.Values.(table.Slice[string])
	}
	return int16(c.defs[c.entry]), int16(c.reps[c.entry]), nil
}

func (c *cursor) take() (value any, _ error) {
	// entryBytes is about what a value takes within a list.
	const entryBytes = 16
	def, _, err := c.peek()
	if def < 0 {
		return nil, cmp.Or(err, errTooFew)
	}
	c.entry++
	c.takenBytes += entryBytes
	if def == c.leaf.def {
		if c.texts != nil {
			c.takenBytes += len(c.texts[c.value])
		}
		value = c.get(c.value)
		c.value++
	}
	// A few bytes of a file can say that one list has billions of elements.
	if c.takenBytes > c.batchBytes+largestBytes {
		return nil, errTooLarge
	}
	return value, nil
}
