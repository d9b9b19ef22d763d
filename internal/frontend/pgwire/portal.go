package pgwire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	"github.com/dalang/dalang/internal/relational/sql"
)

// A portal is a statement with its values, whose rows a client may take a few at a time. A cursor is one too.
type portal struct {
	*statement
	parameters []*expr.Expr
	// formats is as in a Bind: none for text, one for all the columns, or one for each.
	formats []int16
	bytes   int
	// promised has the columns of its statement when it was bound, if that had been described.
	promised table.Schema

	// isHeld says that it outlasts heldFrom, unless that is rolled back.
	isHeld   bool
	heldFrom *transaction

	// rows is nil until it has started. That of a FETCH is its cursor's, of which it may take left more.
	rows *result
	left int64
	// isDone says that a statement without rows has had its effect.
	isDone bool
}

const allRows = math.MaxInt64

var errClosed = errors.New("its client wanted no more rows")

// withTimeout bounds one step of a round.
func (c *connection) withTimeout() (context.Context, context.CancelFunc) {
	limit := c.timeout()
	cause := errorf(queryCancelled, "canceling statement due to statement timeout, which is %v", limit)
	return context.WithTimeoutCause(c.round, limit, cause)
}

// open starts the job of a portal, unless that has been done.
func (c *connection) open(p *portal) (err error) {
	switch {
	case p.rows != nil:
	case p.command != nil:
		p.rows, err = c.rowsOfCommand(p.command)
		p.left = cmp.Or(p.command.count, allRows)
	case p.kind == sql.Writing:
		err = c.checkWritable()
		if err == nil {
			p.rows, p.left = c.start(c.newTask(p.statement, p.parameters)), allRows
		}
	default:
		p.rows, p.left = c.start(c.newTask(p.statement, p.parameters)), allRows
	}
	return err
}

func (c *connection) rowsOfCommand(command *command) (*result, error) {
	if command.shows != "" {
		return c.shownSettings(command.shows)
	}
	cursor, err := c.portalNamed(command.fetches)
	if err != nil {
		return nil, err
	}
	if cursor.command != nil || cursor.kind != sql.Reading {
		return nil, errorf(noSuchCursor, "%q is not the cursor of a query", command.fetches)
	}
	err = c.open(cursor)
	return cursor.rows, err
}

// describePortal waits for the first rows, since only those settle the types of a file that declares none.
func (c *connection) describePortal(ctx context.Context, p *portal) error {
	if !p.givesRows() {
		c.send(&pgproto3.NoData{})
		return nil
	}
	if err := c.open(p); err != nil {
		return err
	}
	columns, err := p.rows.awaitColumns(ctx)
	if err != nil {
		return err
	}
	// The client goes by this description now. JDBC's driver also keeps it for later uses of the statement.
	p.promised, p.described = nil, columns
	return c.sendColumns(columns, p.formats)
}

func (c *connection) sendColumns(columns table.Schema, formats []int16) error {
	if len(columns) > math.MaxInt16 {
		return errorf(limitExceeded, "the result has %d columns, and the protocol's limit is %d", len(columns), math.MaxInt16)
	}
	if err := checkFormats(formats, len(columns)); err != nil {
		return err
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(cString(column.Name)), Format: formatAt(formats, i), DataTypeOID: pgcatalog.OID(column.Type),
			DataTypeSize: pgcatalog.Size(column.Type), TypeModifier: pgcatalog.Modifier(column.Type),
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
	return nil
}

// runPortal sends up to so many rows, and then says whether there may be more.
func (c *connection) runPortal(ctx context.Context, p *portal, most int64) (err error) {
	var tag string
	switch {
	case p.command == nil && p.kind == "":
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case p.givesRows() || p.command != nil && p.command.fetches != "":
		return c.sendRows(ctx, p, most)
	case p.isDone:
		return errorf(noSuchCursor, "this portal has been run")
	case p.command != nil && p.command.declares != "":
		tag, err = p.command.tag, c.declare(ctx, p)
	case p.command != nil:
		tag, err = p.command.do()
		tag = cmp.Or(tag, p.command.tag)
	case p.kind == sql.Definition:
		tag, err = p.tag, c.define(ctx, p.statement)
	default:
		tag, err = p.tag, c.write(ctx, p)
	}
	p.isDone = true
	if err == nil {
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return err
}

func (c *connection) write(ctx context.Context, p *portal) error {
	if err := c.open(p); err != nil {
		return err
	}
	defer c.sendNotices(p.rows)
	return p.rows.advance(ctx, nil)
}

func (c *connection) sendNotices(r *result) {
	for _, text := range r.notices.take() {
		c.warn(text)
	}
}

func (c *connection) sendRows(ctx context.Context, p *portal, most int64) error {
	if err := c.open(p); err != nil {
		return err
	}
	r := p.rows
	// The job must also stop while this goroutine waits for the client.
	defer context.AfterFunc(ctx, func() { r.stop(context.Cause(ctx)) })()
	flush := func() { _ = c.flush() } // which ends ctx if it fails
	var count int64
	for count < most && p.left > 0 {
		if err := r.advance(ctx, flush); err != nil {
			return err
		}
		if r.hasEnded {
			break
		}
		rows := min(int64(r.current.Rows-r.sent), most-count, p.left)
		if err := c.sendSlice(p, r.current.Slice(r.sent, r.sent+int(rows))); err != nil {
			r.end(err)
			return err
		}
		r.sent, p.left, count = r.sent+int(rows), p.left-rows, count+rows
	}
	c.sendNotices(r)
	if !r.hasEnded && p.left > 0 {
		c.send(&pgproto3.PortalSuspended{})
	} else {
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(p.tagAfter(count))})
	}
	return nil
}

func (p *portal) tagAfter(rows int64) string {
	tag := p.tag
	if p.command != nil {
		tag = p.command.tag
	}
	if tag == "SHOW" || tag == "EXPLAIN" {
		return tag
	}
	return fmt.Sprint(tag, " ", rows)
}

func (c *connection) sendSlice(p *portal, b *table.Batch) error {
	if !p.givesRows() {
		return nil
	}
	columns, err := encoders(b, p.rows.columns, p.promised, p.formats, c.zone())
	if err != nil {
		return err
	}
	for row := range b.Rows {
		c.out = appendRow(c.out, columns, row)
		if len(c.out) < sentBytes {
			continue
		}
		if err := c.flush(); err != nil {
			return err
		}
	}
	return nil
}

// declare makes a cursor of a portal's query, and starts it, so that it shows the tables as they are now.
func (c *connection) declare(ctx context.Context, p *portal) error {
	name := p.command.declares
	if c.transaction == nil && !p.command.isHeld {
		return errNoTransaction
	}
	query := *p.statement
	query.command = nil
	cursor := &portal{statement: &query, parameters: p.parameters, bytes: p.bytes}
	cursor.isHeld, cursor.heldFrom = p.command.isHeld, c.transaction
	if err := c.addPortal(name, cursor); err != nil {
		return err
	}
	err := c.open(cursor)
	if err == nil {
		_, err = cursor.rows.awaitColumns(ctx)
	}
	if err != nil {
		c.closePortal(name)
	}
	return err
}

// keptOverhead counts for each statement, portal and view, beside its text and its values.
const keptOverhead = 1 << 10

func bytesOf(views sql.Views) (bytes int) {
	for _, text := range views {
		bytes += len(text) + keptOverhead
	}
	return bytes
}

// checkRoom bounds all that a connection keeps for its client.
func (c *connection) checkRoom(more int) error {
	const messages, least = 4, 4 << 20
	limit := max(messages*c.options.MessageBytes, least)
	if more <= 0 || c.keptBytes+bytesOf(c.views)+more <= limit {
		return nil
	}
	const text = "the statements, cursors and views of this connection are at the limit of %s; close some"
	return errorf(limitExceeded, text, humanize.IBytes(uint64(limit)))
}

func (c *connection) addPortal(name string, p *portal) error {
	const mostPortals = 32 // each may have a place in the server's queue
	if name == "" {
		c.closePortal(name)
	}
	if c.portals[name] != nil {
		return errorf(duplicateCursor, "there is already a cursor %q", name)
	}
	if len(c.portals) >= mostPortals && name != "" {
		return errorf(limitExceeded, "this connection has %d open cursors, which is the limit", mostPortals)
	}
	p.bytes += len(name) + keptOverhead
	// The one without a name must always fit, or nothing could be closed.
	if err := c.checkRoom(p.bytes); err != nil && name != "" {
		return err
	}
	c.portals[name] = p
	c.keptBytes += p.bytes
	return nil
}

func (c *connection) portalNamed(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, errorf(noSuchCursor, "there is no cursor %q; one lasts only until its transaction ends", name)
}

func (c *connection) closePortal(name string) {
	p := c.portals[name]
	if p == nil {
		return
	}
	if p.rows != nil && p.command == nil {
		p.rows.end(errClosed)
	}
	delete(c.portals, name)
	c.keptBytes -= p.bytes
}

func (c *connection) closePortals(chosen func(*portal) bool) {
	for name, p := range c.portals {
		if chosen(p) {
			c.closePortal(name)
		}
	}
}

func (c *connection) closeCursor(name string) error {
	_, err := c.portalNamed(name)
	c.closePortal(name)
	return err
}

func (c *connection) closeCursors() error {
	c.closePortals(func(*portal) bool { return true })
	return nil
}
