package pgwire

import (
	"slices"

	"github.com/dalang/dalang/internal/relational/sql"
)

// Drivers put every query in a transaction. One here can change no table. It bounds the life of cursors, and a
// rollback undoes what has been done to the state of the connection.

// A state is all that a rollback restores. Its maps are never changed.
type state struct {
	// lasting is without the effects of SET LOCAL.
	settings, lasting settings
	views             sql.Views
}

type transaction struct {
	// savepoints starts with one that has no name, for the transaction itself.
	savepoints []savepoint
	hasFailed  bool
}

type savepoint struct {
	name  string
	state state
}

func (c *connection) begin() {
	if c.transaction != nil {
		c.warn("there is already a transaction in progress")
		return
	}
	c.transaction = &transaction{savepoints: []savepoint{{state: c.state}}}
}

// finish returns the tag of what it has done, since a transaction that has failed cannot be committed.
func (c *connection) finish(commits bool) string {
	t := c.transaction
	if t == nil {
		c.warn("there is no transaction in progress")
	} else if t.hasFailed || !commits {
		c.state, commits = t.savepoints[0].state, false
		c.closePortals(func(p *portal) bool { return p.heldFrom == t })
	}
	c.transaction = nil
	c.endImplicitTransaction()
	if commits {
		return "COMMIT"
	}
	return "ROLLBACK"
}

// endImplicitTransaction also ends the one that PostgreSQL has around a round outside any other.
func (c *connection) endImplicitTransaction() {
	c.settings = c.lasting
	c.closePortals(func(p *portal) bool { return !p.isHeld })
}

var errNoTransaction = errorf(noTransaction, "this can only be done in a transaction")

func (c *connection) addSavepoint(name string) error {
	const most = 1000
	switch t := c.transaction; {
	case t == nil:
		return errNoTransaction
	case len(t.savepoints) > most:
		return errorf(limitExceeded, "the transaction has %d savepoints, which is the limit", most)
	default:
		t.savepoints = append(t.savepoints, savepoint{name, c.state})
		return nil
	}
}

// dropSavepoints forgets those after the latest of a name. It then goes back to that one, or else forgets it too.
func (c *connection) dropSavepoints(name string, goesBack bool) error {
	t := c.transaction
	if t == nil {
		return errNoTransaction
	}
	for i, s := range slices.Backward(t.savepoints) {
		if s.name != name || i == 0 {
			continue
		}
		t.savepoints = t.savepoints[:i]
		if goesBack {
			t.savepoints, t.hasFailed, c.state = append(t.savepoints, s), false, s.state
		}
		return nil
	}
	return errorf(noSuchSavepoint, "there is no savepoint %q", name)
}

// checkTransaction refuses all but the end of one that has failed.
func (c *connection) checkTransaction(s *statement) error {
	if c.transaction == nil || !c.transaction.hasFailed || s.command != nil && s.command.rescues {
		return nil
	}
	return errorf(failedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
}

func (c *connection) checkWritable() error {
	switch {
	case !c.options.Unrestricted:
		return errorf(readOnly, "this server only reads for SQL clients, since it was started without --sql-unrestricted")
	case c.settings["transaction_read_only"] == "on" || c.settings["default_transaction_read_only"] == "on":
		return errorf(readOnly, "this session is set to be read-only")
	case c.transaction != nil:
		return errorf(activeTransaction, "a change cannot be rolled back, so none is made in a transaction; use autocommit")
	}
	return nil
}
