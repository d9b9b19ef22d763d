package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/step"
)

type conn struct {
	database.Driver
	connector driver.Connector
	// lock names the one that marks this connection, on that server.
	lock, server string
	// abandoned says that the server may still be working on a statement.
	abandoned bool
	// hasFailed says that a statement has, which may have left a setting or a temporary table behind.
	hasFailed bool
}

// The comments are for MySQL alone, which would keep statistics for a day, and for MariaDB, which would join
// without hashing, or size its hash table for the 40 rows that it takes any parameter to have.
const settings = `SET NAMES utf8mb4, time_zone = '+00:00',
	sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO,NO_UNSIGNED_SUBTRACTION',
	autocommit = 0, sql_notes = 1, sql_safe_updates = 0, sql_auto_is_null = 0,
	sql_select_limit = 18446744073709551615, max_sort_length = 4096,
	net_write_timeout = 86400, wait_timeout = 86400, join_buffer_size = 33554432,
	unique_checks = 1, foreign_key_checks = 1, div_precision_increment = 4, group_concat_max_len = 1073741824
	/*!80003 , information_schema_stats_expiry = 0 */
	/*M!100000 , join_cache_level = 8, join_buffer_space_limit = 268435456,
		optimizer_switch = 'optimize_join_buffer_size=off' */`

func dial(ctx context.Context, connector driver.Connector) (database.Driver, error) {
	opened, err := connector.Connect(ctx)
	return database.Driver{Conn: opened, Decode: decoder, Bind: func(p sqlgen.Parameter) driver.Value {
		if p.IsText {
			return p.Value
		}
		return hex.EncodeToString([]byte(p.Value))
	}}, err
}

func connect(parent context.Context, config *mysql.Config, writes bool) (_ database.Conn, err error) {
	// The driver's own timeout ends with the dial, and a server of another kind would never greet it.
	ctx, cancel := context.WithTimeout(parent, config.Timeout)
	defer cancel()
	c := new(conn)
	c.connector, err = mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	c.Driver, err = dial(ctx, c.connector)
	if errors.Is(err, context.DeadlineExceeded) && parent.Err() == nil {
		err = fmt.Errorf("no MySQL server answered at %s within %v", config.Addr, config.Timeout)
		return nil, database.Unavailable(err)
	}
	if err != nil {
		return nil, explain(err)
	}
	err = c.Exec(ctx, settings)
	if err == nil {
		err = c.Resume(ctx, writes)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Resume implements database.Reusable.
func (c *conn) Resume(ctx context.Context, writes bool) error {
	err := c.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	if err == nil && !writes {
		err = c.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT")
	}
	if err != nil {
		return err
	}
	return c.tag(ctx)
}

// Rest implements database.Reusable.
func (c *conn) Rest(ctx context.Context) bool {
	const reset = "SET lock_wait_timeout = DEFAULT, @dalang_locks = release_all_locks()"
	for _, statement := range []string{"ROLLBACK", reset} {
		if c.hasFailed || c.Exec(ctx, statement) != nil {
			return false
		}
	}
	return true
}

func (c *conn) Close() {
	_ = c.Conn.Close()
	if c.abandoned && c.lock != "" {
		c.abandoned = false
		c.kill()
	}
}

var unsignedRead = regexp.MustCompile("^\\(?cast\\([^()]*`([^`]+)` as decimal\\(20,0\\)\\) DIV 1\\)?'")

// raised finds the text of the dialect's Raise, which may be cut short.
var raised = regexp.MustCompile(`^exp\(.*?'` + failurePrefix + `',\w*'([^']*)`)

// passingErrors are those of too many connections, a node that is not ready, a shutdown, and a connection or
// a statement that the server has ended.
var passingErrors = []uint16{1040, 1047, 1053, 1152, 1158, 1159, 1160, 1161, 1184, 1317, 1927, 4031}

func explain(err error) error {
	const outOfRange = 1690
	switch refusal, isServers := errors.AsType[*mysql.MySQLError](err); {
	case isServers && refusal.Number == outOfRange:
		what, where, _ := strings.Cut(refusal.Message, " in '")
		if own := raised.FindStringSubmatch(where); own != nil {
			return errors.New(own[1])
		}
		if read := unsignedRead.FindStringSubmatch(where); read != nil {
			what = fmt.Sprintf("column %q has a value that does not fit in a bigint", read[1])
		}
		return fmt.Errorf("MySQL: overflow: %s", what)
	case isServers:
		// The classes 08 and 70 are those of a connection that ends, and HY is any other, such as a failed commit.
		state := string(refusal.SQLState[:])
		undone := !slices.Contains([]string{"08", "70", "HY"}, state[:2])
		isTaken := state == "42S01" || state == "42S21"
		return &database.Refusal{
			Message: "MySQL: " + refusal.Message, Code: state, Undone: undone, IsTaken: isTaken,
			IsPassing: slices.Contains(passingErrors, refusal.Number),
		}
	case errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn):
		return database.Unavailable(errors.New("the connection to MySQL was lost"))
	}
	return database.NoticeLoss("MySQL", err)
}

func (c *conn) run(statement func() error) error {
	c.abandoned = true
	err := statement()
	_, refused := errors.AsType[*mysql.MySQLError](err)
	c.abandoned, c.hasFailed = err != nil && !refused, c.hasFailed || err != nil
	return explain(err)
}

func (c *conn) Exec(ctx context.Context, text string) error {
	return c.run(func() error { return c.Driver.Exec(ctx, text) })
}

func (c *conn) Query(ctx context.Context, text string, schema table.Schema, batchSize int, emit step.Emit) error {
	return c.run(func() error { return c.Driver.Query(ctx, text, schema, batchSize, emit) })
}

// Load inserts thousands of rows with each statement. LOAD DATA LOCAL is off in
// most servers, and turns errors into warnings.
func (c *conn) Load(ctx context.Context, into *database.Table, columns table.Schema, in step.Input) error {
	const mostValues = 30_000
	head := fmt.Sprintf("INSERT INTO %s (%s)", into.Quoted, system.List(columns))
	return c.run(func() error {
		return c.Insert(ctx, head, mostValues, columns, encode, in, func() error { return c.refuseWarning(ctx) })
	})
}

// refuseWarning asks for the count first, since a server with max_error_count = 0 lists none.
func (c *conn) refuseWarning(ctx context.Context) error {
	count, err := c.diagnose(ctx, "SHOW COUNT(*) WARNINGS")
	if err != nil || count == "0" {
		return err
	}
	warning, err := c.diagnose(ctx, "SHOW WARNINGS LIMIT 1")
	if err != nil {
		return err
	}
	return fmt.Errorf("MySQL warned: %s", cmp.Or(warning, "its max_error_count hides of what"))
}

// diagnose returns the last value of a statement's first row. Preparing the statement would clear the warnings.
func (c *conn) diagnose(ctx context.Context, statement string) (string, error) {
	rows, err := c.Conn.(driver.QueryerContext).QueryContext(ctx, statement, nil)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	err = rows.Next(row)
	if errors.Is(err, io.EOF) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if text, isText := row[len(row)-1].([]byte); isText {
		return string(text), nil
	}
	return fmt.Sprint(row[len(row)-1]), nil
}

func encode(v table.Vector, t table.Type) func(row int) driver.Value {
	switch t.Kind {
	case table.Bool:
		return func(row int) driver.Value { return table.IntOf(v.As[bool]()[row]) }
	case table.Instant:
		t.Kind = table.Timestamp
	}
	return database.Plain(v, t)
}

// decoder takes a number in any form, since the type that MySQL gives an expression is its own choice.
func decoder(v table.Vector, t table.Type, texts *database.Texts) func(row int, value driver.Value) error {
	set := table.Setter(&v, t)
	return func(row int, value driver.Value) (err error) {
		raw, isRaw := value.([]byte)
		switch n, isInt := value.(int64); {
		case isInt && t.Kind == table.Int:
			v.As[int64]()[row] = n
			return nil
		case isRaw && (t.Kind == table.Text || t.Kind == table.Bytes):
			v.As[string]()[row] = texts.Copy(raw)
			return nil
		}
		text := string(raw)
		if f, isFloat := value.(float64); isFloat && t.Kind == table.Float {
			v.As[float64]()[row] = f
			return nil
		}
		if !isRaw {
			text = fmt.Sprint(value)
		}
		valid := true
		switch t.Kind {
		case table.Numeric:
			v.As[table.Wide]()[row], err = database.ParseDecimal(text, t)
		case table.Bool:
			valid = text == "0" || text == "1"
			set(row, text == "1")
		case table.Int:
			v.As[int64]()[row], valid = table.ParseInt(text)
		case table.Float:
			v.As[float64]()[row], err = strconv.ParseFloat(text, 64)
		case table.Date, table.Timestamp, table.Instant:
			var m table.Moment
			m, valid = table.ParseMoment(text)
			v.As[int64]()[row], _ = m.In(t.Kind)
		default:
			set(row, text)
		}
		if !valid {
			return fmt.Errorf("%s is not a valid %v", table.Quote(text), t)
		}
		return err
	}
}
