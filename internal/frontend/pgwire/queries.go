package pgwire

import (
	"context"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/relational/sql"
)

// prepareAll takes a whole text, so that nothing runs unless all of it parses.
func (c *connection) prepareAll(text string) (statements []*statement, _ error) {
	if !utf8.ValidString(text) {
		return nil, errorf(invalidEncoding, "the statement is not UTF-8")
	}
	pieces, err := sql.Split(text)
	if err != nil {
		return nil, located(err, text, sql.Piece{Text: text}, syntaxError)
	}
	for _, piece := range pieces {
		s, err := c.prepare(text, piece)
		if err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	if statements == nil {
		return []*statement{{}}, nil
	}
	return statements, nil
}

// simpleQuery runs each statement of a text, up to the first that fails.
func (c *connection) simpleQuery(text string) error {
	c.dropStatement("")
	defer c.closePortal("")
	statements, err := c.prepareAll(text)
	for i := 0; i < len(statements) && err == nil; i++ {
		err = c.runWhole(statements[i])
	}
	return err
}

func (c *connection) runWhole(s *statement) error {
	ctx, cancel := c.withTimeout()
	defer cancel()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(s.types) > 0 {
		return errorf(noSuchParameter, "there is no value for $%d", len(s.types))
	}
	if err := c.checkTransaction(s); err != nil {
		return err
	}
	p := &portal{statement: s, bytes: len(s.query.Text)}
	if err := c.addPortal("", p); err != nil {
		return err
	}
	if s.givesRows() {
		if err := c.describePortal(ctx, p); err != nil {
			return err
		}
	}
	return c.runPortal(ctx, p, allRows)
}

func (c *connection) parse(message *pgproto3.Parse) error {
	name := message.Name
	if name == "" {
		c.dropStatement(name)
	}
	if c.statements[name] != nil {
		return errorf(duplicateStatement, "there is already a prepared statement %q", name)
	}
	statements, err := c.prepareAll(message.Query)
	if err != nil {
		return err
	}
	if len(statements) > 1 {
		return errorf(syntaxError, "cannot insert multiple commands into a prepared statement")
	}
	s := statements[0]
	if err := s.declareTypes(message.ParameterOIDs); err != nil {
		return err
	}
	if err := c.checkRoom(s.bytes(name)); err != nil && name != "" {
		return err
	}
	c.statements[name] = s
	c.keptBytes += s.bytes(name)
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (s *statement) bytes(name string) int {
	const oidBytes = 4
	return len(name) + len(s.text) + oidBytes*len(s.types) + keptOverhead
}

func (c *connection) statementNamed(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, errorf(noSuchStatement, "there is no prepared statement %q", name)
}

func (c *connection) dropStatement(name string) {
	if s := c.statements[name]; s != nil {
		c.keptBytes -= s.bytes(name)
		delete(c.statements, name)
	}
}

func (c *connection) dropStatements() error {
	for name := range c.statements {
		c.dropStatement(name)
	}
	return nil
}

func (c *connection) bind(message *pgproto3.Bind) error {
	s, err := c.statementNamed(message.PreparedStatement)
	if err != nil {
		return err
	}
	if err := c.checkTransaction(s); err != nil {
		return err
	}
	if len(message.Parameters) != len(s.types) {
		return errorf(protocolViolation, "%d values were given for %d parameters", len(message.Parameters), len(s.types))
	}
	if err := checkFormats(message.ParameterFormatCodes, len(s.types)); err != nil {
		return err
	}
	p := &portal{statement: s, formats: slices.Clone(message.ResultFormatCodes), promised: s.described, bytes: len(s.text)}
	for i, value := range message.Parameters {
		format := formatAt(message.ParameterFormatCodes, i)
		if s.types[i] == 0 && format == pgproto3.BinaryFormat && value != nil {
			ctx, cancel := c.withTimeout()
			c.inferTypes(ctx, s)
			cancel()
		}
		parameter, err := decodeParameter(value, s.types[i], format, c.zone())
		if err != nil {
			return errorf(classify(err).code, "$%d: %v", i+1, err)
		}
		p.parameters, p.bytes = append(p.parameters, parameter), p.bytes+len(value)
	}
	if err := c.addPortal(message.DestinationPortal, p); err != nil {
		return err
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

// ofStatement says that a Describe or a Close is not of a portal.
const ofStatement = 'S'

func (c *connection) describe(message *pgproto3.Describe) error {
	ctx, cancel := c.withTimeout()
	defer cancel()
	if message.ObjectType == ofStatement {
		return c.describeStatement(ctx, message.Name)
	}
	p, err := c.usablePortal(message.Name)
	if err != nil {
		return err
	}
	return c.describePortal(ctx, p)
}

func (c *connection) describeStatement(ctx context.Context, name string) error {
	s, err := c.statementNamed(name)
	if err != nil {
		return err
	}
	if err := c.checkTransaction(s); err != nil {
		return err
	}
	if s.kind == sql.Writing {
		if err := c.checkWritable(); err != nil {
			return err
		}
	}
	c.inferTypes(ctx, s)
	if !s.givesRows() {
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.types})
		c.send(&pgproto3.NoData{})
		return nil
	}
	s.described, err = c.columnsOf(ctx, s)
	if err != nil {
		return err
	}
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.types})
	return c.sendColumns(s.described, nil)
}

func (c *connection) usablePortal(name string) (*portal, error) {
	p, err := c.portalNamed(name)
	if err != nil {
		return nil, err
	}
	return p, c.checkTransaction(p.statement)
}

func (c *connection) execute(message *pgproto3.Execute) error {
	p, err := c.usablePortal(message.Portal)
	if err != nil {
		return err
	}
	ctx, cancel := c.withTimeout()
	defer cancel()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	most := int64(message.MaxRows)
	if most == 0 || most > math.MaxInt32 {
		most = allRows
	}
	return c.runPortal(ctx, p, most)
}

func (c *connection) closeNamed(message *pgproto3.Close) {
	if message.ObjectType == ofStatement {
		c.dropStatement(message.Name)
	} else {
		c.closePortal(message.Name)
	}
	c.send(&pgproto3.CloseComplete{})
}

// checkFormats takes those of so many values.
func checkFormats(formats []int16, values int) error {
	isUnknown := func(format int16) bool { return format != pgproto3.TextFormat && format != pgproto3.BinaryFormat }
	if slices.ContainsFunc(formats, isUnknown) || len(formats) > 1 && len(formats) != values {
		return errorf(protocolViolation, "the formats %v do not suit %d values", formats, values)
	}
	return nil
}

func formatAt(formats []int16, position int) int16 {
	if len(formats) == 0 {
		return pgproto3.TextFormat
	}
	return formats[min(position, len(formats)-1)]
}
