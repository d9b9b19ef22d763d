// Package database is what PostgreSQL, SQLite and MySQL share: each is a source,
// a sink and a platform. A System says how one of them differs.
//
// A job opens its own connections when it first needs them, and closes them when
// it ends, unless it is a batch. All are the driver's, but for those by which a cluster's workers read
// the ranges of a large table (ranges.go).
//
// Start with System, in this file. Then follow what you need:
//
//   - A read: scan.go opens a table, by catalog.go, and fetch.go runs its statement. pool.go has the job's
//     connections, and snapshot.go makes them see the same rows. native.go reads a query as a table.
//   - A query: engine.go is the backend of a SQL stage (package sqlstage), and price.go has its costs.
//   - A write: sink.go plans it, and delivery.go loads the rows once fit.go has checked that the columns keep them.
//     create.go makes a new table. overwrite.go guards one that the job also reads.
//   - A change of single rows: target.go opens the table, alter.go adds columns, and stage.go applies the rows from a
//     temporary table. inside.go runs a whole job in the database.
//   - A named job: ledger.go keeps its position beside a target, and cursor.go follows a source. spares.go keeps
//     connections between its batches.
//   - A new system: url.go, driver.go and rows.go have what its connection can reuse.
package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/engine/sqlgen"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// A System is one kind of database.
type System struct {
	Title   string
	Dialect *sqlgen.Dialect
	// Mark stands on both sides of a name, and is doubled within it.
	Mark string
	// Costs holds what dalang calibrate has given on loopback.
	Costs platform.CostModel

	// Facts is a query for one row of Facts, and Tables one for all the Names.
	Facts, Tables string
	// OwnSchemas lists those of the system itself.
	OwnSchemas []string
	// Definitions is a query for the name of each view or parent table, and a text that names all that it reads.
	// The text is empty if it is hidden from the user.
	Definitions string
	// Describe sets the columns of a table, and what stands against writing it.
	Describe func(ctx context.Context, c Conn, t *Table) error
	// Measure adds what reading takes: the statistics, and the types that only the values or a struct's fields tell.
	Measure func(ctx context.Context, c Conn, t *Table, fields table.Fields) error
	// PrimaryKey returns a query for the names of its columns.
	PrimaryKey func(t *Table) string
	Native     Native
	// Lock returns the statements that keep tables from being replaced, ahead of the connection's snapshot.
	// With Share, the connection has run no query yet. Without, they begin a new transaction.
	Lock func(tables []*Table) []string
	// Impatient has the statements that bound the wait for a lock. A job that holds locks on one connection could
	// otherwise wait for ever on another, behind someone who waits for the first.
	Impatient []string
	// Share, if set, lets other connections have the snapshot of this one.
	Share func(ctx context.Context, c Conn) (Snapshot, error)
	// Replaced, with Share, locks tables, and reports whether any that c has locked was replaced since its snapshot.
	Replaced func(ctx context.Context, c Conn, tables []*Table) (bool, error)
	// Range, with Share, is the condition for a table's pages from one up to another, or with 0 up to its end.
	Range func(alias string, from, to int64) string
	// Steady, with Range, has the statements after which a range gives its rows in the same order each time.
	Steady string
	// Inline returns a SELECT that gives the rows of a batch from parameters.
	Inline func(b *table.Batch, schema table.Schema) string

	// Declare returns the type for a new column.
	Declare func(t table.Type) string
	// LongestName, if set, is the most bytes in a new name.
	LongestName int
	// AddedKey, if set, returns the definition of a hidden key, for a server that wants one in each new table.
	AddedKey func(ctx context.Context, c Conn) (string, error)
	// CheckReferrers, if set, looks for the foreign keys that Describe cannot see. It runs in the writer's transaction,
	// before any row of the table is deleted.
	CheckReferrers func(ctx context.Context, c Conn, t *Table) error
	// HoldOff returns the statements that keep other writers out of a table which is about to be overwritten.
	HoldOff func(t *Table) []string
	// Clear returns the statements that keep other writers out of a table, and delete its rows.
	Clear func(t *Table) []string
	// Reserve, if set, takes the name of a table that the job both reads and writes. It fails rather than wait behind
	// someone who waits for the job's own readers.
	Reserve string
	// FindSequences, if set, adds those of a table that is to be written, where Describe does not.
	FindSequences func(ctx context.Context, c Conn, t *Table) error
	// Advance moves a Sequence past what was written, and never back.
	Advance func(ctx context.Context, c Conn, w Written) error
	// Verify, if set, tests the constraints that wait for the commit.
	Verify string
	// ClaimDraft is set if CREATE TABLE is not part of a transaction. It marks a draft as in use while
	// the connection lasts, and drops those of killed runs.
	ClaimDraft func(context.Context, Conn, *Table)
	Changes    Changes
	Ledgers    Ledgers
	Cursors    Cursors
	// OneFile says that there are no schemas, and that a writer shuts readers out.
	OneFile bool
}

// A Snapshot is one that a connection shares, for as long as that is open. It can be shipped, and holds a password.
type Snapshot interface {
	// Join gives it to a new connection. It reports false if that has reached another server.
	Join(ctx context.Context, c Conn) (joined bool, _ error)
	// Server is the address that the sharing connection has reached. It is not valid unless that is over TCP.
	Server() netip.AddrPort
	// Connect makes another connection like that one, from any process.
	Connect(ctx context.Context) (Conn, error)
}

// Facts describe the server, as one user sees it.
type Facts struct {
	Version string
	// Temporary says that the user may create temporary tables. Without that, parameters may have so many bytes.
	Temporary  bool
	Parameters int64
	// Unicode says that text is held as UTF-8.
	Unicode bool
}

// A Conn is one connection, within a transaction. After any error it is only closed.
// Statements have the parameters of sqlgen.
type Conn interface {
	// Query gives columns of the schema's types. It ignores any further ones.
	Query(ctx context.Context, text string, schema table.Schema, batchSize int, emit step.Emit) error
	Exec(ctx context.Context, text string) error
	// Load adds batches to some columns of a table, which is temporary if it has no Name.
	Load(ctx context.Context, into *Table, columns table.Schema, in step.Input) error
	// Close rolls back, and stops what is running.
	Close()
}

// A Refusal is an error that the database has answered with.
type Refusal struct {
	Message string
	// Code is its SQLSTATE, where that is known.
	Code string
	// Undone says that the statement certainly had no effect. A server that hangs up cannot promise that.
	Undone bool
	// IsMisfit says that a value does not fit the type that was guessed for its column.
	IsMisfit bool
	// IsTaken says that a table or a column that was to be made exists.
	IsTaken bool
	// IsPassing says that the server is going down or coming up, or has no room for now.
	IsPassing bool
}

// Is lets a follower wait.
func (r *Refusal) Is(other error) bool { return r.IsPassing && other == format.ErrUnavailable }

// Unavailable returns an error of the same text that is also format.ErrUnavailable.
func Unavailable(err error) error { return outage{err} }

type outage struct{ error }

func (o outage) Unwrap() []error { return []error{o.error, format.ErrUnavailable} }

func (r *Refusal) Error() string { return r.Message }

// NoticeLoss says so if an error is that of a broken connection, and marks that of a server which is away.
func NoticeLoss(title string, err error) error {
	failed, ofNetwork := errors.AsType[*net.OpError](err)
	switch {
	case ofNetwork && failed.Op == "dial":
		return Unavailable(err)
	case ofNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return Unavailable(fmt.Errorf("the connection to %s was lost: %w", title, err))
	}
	return err
}

// An Address says how to reach one database.
type Address struct {
	// Connect begins a transaction, which sees one snapshot unless it writes.
	Connect func(ctx context.Context, writes bool) (Conn, error)
	// Place is the same for all addresses of one database, and has no secret.
	Place string
	// Password is taken out of every error.
	Password string
}

// A Login replaces the user and the password of a URL, where they are set.
type Login struct{ User, Password string }

// LoginOf applies options.
func LoginOf[O ~func(*Login)](options []O) Login { return format.Apply(Login{}, options) }

// ConnectTimeout bounds the wait for a server, unless its URL says otherwise.
const ConnectTimeout = 15 * time.Second

type database struct {
	platform.Sealed
	*System
	name, place string
	// Functions hide the password from anything that prints the value.
	connect func(ctx context.Context, writes bool) (Conn, error)
	scrub   func(error) error
	// invalid is a mistake in the name or the address.
	invalid error
	spares  spares
}

// New returns a database. An invalid address is the error of each job that uses it.
func New(name string, system *System, address Address, invalid error) platform.Database {
	if name == "" || strings.ContainsAny(name, "., \t") {
		invalid = errors.New("its name must not be empty, or have a dot, a comma or a space")
	}
	return &database{
		System:  system,
		name:    name,
		place:   address.Place,
		connect: address.Connect,
		scrub:   func(err error) error { return withoutPassword(err, address.Password) },
		invalid: invalid,
	}
}

func withoutPassword(err error, password string) error {
	// A short password would be found in any text, and the gaps would give it away.
	const shortest = 4
	if err == nil || len(password) < shortest || !strings.Contains(err.Error(), password) {
		return err
	}
	scrubbed := errors.New(strings.ReplaceAll(err.Error(), password, "…"))
	if errors.Is(err, format.ErrUnavailable) {
		return Unavailable(scrubbed)
	}
	return scrubbed
}

func (db *database) Name() string   { return db.name }
func (db *database) String() string { return fmt.Sprintf("%s %q", db.Title, db.name) }

// RunsOnlySQL implements platform.OnlySQL.
func (*database) RunsOnlySQL() {}

func (db *database) Table(name string, columns ...string) format.Location {
	return location{db: db, name: name, columns: columns}
}

// Quote writes a name between marks.
func Quote(name, mark string) string { return mark + strings.ReplaceAll(name, mark, mark+mark) + mark }

func (s *System) quote(name string) string { return Quote(name, s.Mark) }

// List quotes the names of columns.
func (s *System) List(columns table.Schema) string {
	names := columns.Names()
	for i, name := range names {
		names[i] = s.quote(name)
	}
	return strings.Join(names, ", ")
}

type location struct {
	format.Sealed
	db      *database
	name    string
	columns []string
}

func (l location) String() string { return l.db.name + "." + l.name }

func (l location) ReadOp(t codec.Type) (plan.Op, error) { return source{l}, format.CheckRows(t) }

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	return sink{location: l, mode: mode}, format.CheckRows(t)
}
