package postgres

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
)

type conn struct {
	pg     *pgconn.PgConn
	config *pgconn.Config
	// abandoned says that the server may still be working on a statement.
	abandoned bool
}

// settings pins all that shapes a value, the meaning of a statement or the names in the catalog, whatever the server,
// the database or the user has set. Each lasts for the transaction alone, so that a pooler's other clients see none.
const settings = `SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'postgres';
	SET LOCAL extra_float_digits = 3; SET LOCAL lc_monetary = 'C'; SET LOCAL bytea_output = 'hex';
	SET LOCAL xmlbinary = 'base64'; SET LOCAL xmloption = 'content'; SET LOCAL array_nulls = on;
	SET LOCAL standard_conforming_strings = on; SET LOCAL transform_null_equals = off;
	SET LOCAL quote_all_identifiers = off; SET LOCAL gin_fuzzy_search_limit = 0;
	SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL join_collapse_limit = 16`

// watchClient has the server stop a statement when this process is killed, rather than when it has a row to send.
const watchClient = "; SET LOCAL client_connection_check_interval = '1s'"

const undefinedObject, invalidParameter = "42704", "22023"

const bufferBytes = 256 << 10

func connect(ctx context.Context, config *pgconn.Config, writes bool) (database.Conn, error) {
	config = config.Copy()
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, bufferBytes), w)
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), explainConnecting(err))
	}
	c := &conn{pg: pg, config: config}
	if err := c.Resume(ctx, writes); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func explainConnecting(err error) error {
	// It tries with and without TLS, and would give the reason twice.
	lines := strings.Split(err.Error(), "\n\t")
	last := errors.New(lines[len(lines)-1])
	_, hasNoAddress := errors.AsType[*net.DNSError](err)
	if hasNoAddress || errors.Is(err, context.DeadlineExceeded) || errors.Is(explain(err), format.ErrUnavailable) {
		return database.Unavailable(last)
	}
	return last
}

// Resume implements database.Reusable.
func (c *conn) Resume(ctx context.Context, writes bool) error {
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ; " + settings
	if writes {
		begin = "BEGIN ISOLATION LEVEL READ COMMITTED; " + settings
	}
	err := c.Exec(ctx, begin+watchClient)
	if hasCode(err, undefinedObject) || hasCode(err, invalidParameter) {
		// It is older than version 14, or its system cannot watch a socket.
		err = c.Exec(ctx, "ROLLBACK; "+begin)
	}
	return err
}

// Rest implements database.Reusable.
func (c *conn) Rest(ctx context.Context) bool {
	const idle = 'I'
	if c.abandoned || c.pg.IsClosed() || c.pg.IsBusy() {
		return false
	}
	return c.pg.TxStatus() == idle || c.Exec(ctx, "ROLLBACK") == nil
}

func (c *conn) Close() {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if c.abandoned && !c.pg.IsClosed() {
		_ = c.pg.CancelRequest(ctx) // closing stops it too, once it has a row to send
	}
	_ = c.pg.Close(ctx)
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
	}
}

// explain words the server's errors as the kernels word theirs.
func explain(err error) error {
	refusal, isServers := errors.AsType[*pgconn.PgError](err)
	if !isServers && errors.Is(err, pgconn.ErrConnClosed) {
		return database.Unavailable(errors.New("the connection to PostgreSQL was lost"))
	}
	if !isServers {
		return database.NoticeLoss("PostgreSQL", err)
	}
	if _, own, found := strings.Cut(refusal.Message, `"`+failurePrefix); found {
		return errors.New(strings.TrimSuffix(own, `"`))
	}
	const outOfRange, lockTimeout, duplicate = "22003", "55P03", "23505"
	const duplicateTable, duplicateColumn = "42P07", "42701"
	message := refusal.Message
	isTaken := refusal.Code == duplicateTable || refusal.Code == duplicateColumn
	if refusal.Code == outOfRange && !strings.Contains(message, "flow") {
		message = "overflow: " + message
	} else if refusal.Code == lockTimeout {
		message = "another session is changing a table that this job uses; run it again afterwards"
	} else if refusal.Code == duplicate && refusal.SchemaName == "pg_catalog" {
		message, isTaken = "another session has just created the table", true
	}
	for _, more := range []string{refusal.Detail, refusal.Where} {
		if more != "" {
			message += " (" + strings.TrimSuffix(more, ".") + ")"
		}
	}
	undone := refusal.SeverityUnlocalized == "ERROR"
	return &database.Refusal{
		Message: "PostgreSQL: " + message, Code: refusal.Code, Undone: undone, IsTaken: isTaken,
		IsPassing: slices.Contains(passingCodes, refusal.Code),
	}
}

// passingCodes are those of a shutdown, a crash, a start, an idle session that was ended, too many connections, and
// a pooler that has lost its server.
var passingCodes = []string{"57P01", "57P02", "57P03", "57P05", "53300", "08000", "08003", "08006"}

func (c *conn) Exec(ctx context.Context, text string) error {
	return explain(c.pg.Exec(ctx, text).Close())
}

func (c *conn) Query(ctx context.Context, text string, schema table.Schema, batchSize int, emit step.Emit) error {
	text, parameters := sqlgen.Numbered(text)
	values, binary := make([][]byte, len(parameters)), []int16{1}
	for i, p := range parameters {
		values[i] = append([]byte{}, p.Value...)
	}
	c.abandoned = true
	result := c.pg.ExecParams(ctx, text, values, nil, binary, binary)
	isNull := func(value []byte) bool { return value == nil }
	return database.ReadRows(schema, batchSize, decoder, isNull, func() ([][]byte, error) {
		if result.NextRow() {
			return result.Values(), nil
		}
		_, err := result.Close()
		c.abandoned = false
		return nil, explain(err)
	}, emit)
}

// Load uses the text form of COPY, which serves every type.
func (c *conn) Load(ctx context.Context, into *database.Table, columns table.Schema, in step.Input) error {
	body, out := io.Pipe()
	answer := make(chan error, 1)
	go func() {
		_, err := c.pg.CopyFrom(ctx, body, fmt.Sprintf("COPY %s (%s) FROM STDIN", into.Quoted, system.List(columns)))
		_ = body.Close()
		answer <- explain(err)
	}()
	var lines []byte
	err := errors.New("the rows ended early") // stands if they panic
	defer func() { _ = out.CloseWithError(err) }()
	err = in(func(b codec.Batch) error {
		lines = appendLines(lines, b.(*table.Batch), columns)
		if len(lines) < bufferBytes {
			return nil
		}
		_, err := out.Write(lines)
		lines = lines[:0]
		return err
	})
	if err == nil && len(lines) > 0 {
		_, err = out.Write(lines)
	}
	_ = out.CloseWithError(err)
	if refusal := <-answer; err == nil || errors.Is(err, io.ErrClosedPipe) {
		return cmp.Or(refusal, err)
	}
	return err
}
