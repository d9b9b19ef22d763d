package pgwire

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/relational/sql"
)

// A command is a statement about the connection itself, which is no job. It has one of do, shows, fetches and declares.
type command struct {
	tag string
	// rescues says that it may end a transaction that has failed.
	rescues bool
	// do may return another tag.
	do func() (tag string, _ error)
	// shows names a setting, or is "all".
	shows string
	// fetches names a cursor, of which it takes count rows.
	fetches string
	count   int64
	// declares names a cursor for the statement's query, which starts at an offset in the text.
	declares string
	isHeld   bool
	offset   int
}

// words is a parser of commands. As in package sql, accept moves on if it matches.
type words struct {
	rest []sql.Word
	err  error
}

func (w *words) accept(keys ...string) bool {
	hasKey := func(word sql.Word, key string) bool { return word.Key == key }
	if len(w.rest) < len(keys) || !slices.EqualFunc(w.rest[:len(keys)], keys, hasKey) {
		return false
	}
	w.rest = w.rest[len(keys):]
	return true
}

func (w *words) acceptAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return w.accept(key) })
}

// name takes a word, which is in lower case unless it has quotes.
func (w *words) name() string {
	if len(w.rest) == 0 {
		w.fail(errorf(syntaxError, "expected a name, but the text ends"))
		return ""
	}
	word := w.rest[0]
	w.rest = w.rest[1:]
	return cmp.Or(word.Key, word.Text)
}

func (w *words) fail(err error) { w.err = cmp.Or(w.err, err) }

// parseCommand returns nil for a statement that is none.
func (c *connection) parseCommand(piece sql.Piece) (*command, error) {
	w := &words{rest: piece.Words}
	parsed := c.transactionCommand(w)
	if parsed == nil {
		parsed = c.sessionCommand(w)
	}
	if parsed != nil && parsed.declares == "" && len(w.rest) > 0 {
		w.fail(errorf(syntaxError, "expected the end, but found %s", table.Quote(w.rest[0].Text)))
	}
	return parsed, w.err
}

// doing is a command whose tag is always the same.
func doing(tag string, do func() error) *command {
	return &command{tag: tag, do: func() (string, error) { return "", do() }}
}

func (c *connection) transactionCommand(w *words) *command {
	switch {
	case w.accept("begin"), w.accept("start", "transaction"):
		w.acceptAny("work", "transaction")
		setModes := c.modes(w, "", true)
		return doing("BEGIN", func() error {
			c.begin()
			return setModes()
		})
	case w.acceptAny("commit", "end"):
		w.acceptAny("work", "transaction")
		return &command{rescues: true, do: func() (string, error) { return c.finish(true), nil }}
	case w.acceptAny("rollback", "abort"):
		w.acceptAny("work", "transaction")
		if !w.accept("to") {
			return &command{rescues: true, do: func() (string, error) { return c.finish(false), nil }}
		}
		w.accept("savepoint")
		name := w.name()
		return &command{rescues: true, do: func() (string, error) { return "ROLLBACK", c.dropSavepoints(name, true) }}
	case w.accept("savepoint"):
		name := w.name()
		return doing("SAVEPOINT", func() error { return c.addSavepoint(name) })
	case w.accept("release"):
		w.accept("savepoint")
		name := w.name()
		return doing("RELEASE", func() error { return c.dropSavepoints(name, false) })
	case w.accept("set", "transaction"):
		return doing("SET", c.modes(w, "", true))
	case w.accept("set", "session", "characteristics", "as", "transaction"):
		return doing("SET", c.modes(w, "default_", false))
	}
	return nil
}

// modes reads those of a transaction, each of which is a setting.
func (c *connection) modes(w *words, prefix string, isLocal bool) (set func() error) {
	wanted := map[string]string{}
	for more := true; more; {
		switch {
		case w.accept("isolation", "level", "serializable"):
			wanted["transaction_isolation"] = "serializable"
		case w.accept("isolation", "level"):
			wanted["transaction_isolation"] = w.name() + " " + w.name()
		case w.accept("read", "only"):
			wanted["transaction_read_only"] = "on"
		case w.accept("read", "write"):
			wanted["transaction_read_only"] = "off"
		default:
			more = w.acceptAny(",", "not", "deferrable")
		}
	}
	return func() (err error) {
		for name, value := range wanted {
			err = cmp.Or(err, c.set(prefix+name, value, isLocal))
		}
		return err
	}
}

func (c *connection) sessionCommand(w *words) *command {
	switch {
	case w.accept("set"):
		return c.assignment(w)
	case w.accept("reset", "all"):
		return doing("RESET", c.resetSettings)
	case w.accept("reset"):
		name := settingName(w)
		return doing("RESET", func() error { return c.set(name, c.initial[name], false) })
	case w.accept("show", "tables"):
		return nil
	case w.accept("show"):
		return &command{tag: "SHOW", shows: settingName(w)}
	case w.accept("discard", "all"):
		return doing("DISCARD ALL", c.discardAll)
	case w.accept("deallocate"):
		return c.deallocation(w)
	case w.accept("unlisten"):
		w.name()
		return doing("UNLISTEN", func() error { return nil }) // nothing is listened to
	case w.accept("declare"):
		return declaration(w)
	case w.accept("fetch"):
		return fetching(w, "FETCH")
	case w.accept("move"):
		return fetching(w, "MOVE")
	case w.accept("close", "all"):
		return doing("CLOSE CURSOR ALL", c.closeCursors)
	case w.accept("close"):
		name := w.name()
		return doing("CLOSE CURSOR", func() error { return c.closeCursor(name) })
	case w.accept("copy"):
		refuseCopyWithClient(w)
	case w.acceptAny("prepare", "execute", "listen", "notify", "lock", "vacuum", "analyze", "do"):
		w.fail(errorf(notSupported, "this statement of PostgreSQL's is not supported"))
	}
	return nil
}

func refuseCopyWithClient(w *words) {
	for ; len(w.rest) > 0; w.rest = w.rest[1:] {
		if w.accept("to", "stdout") || w.accept("from", "stdin") {
			w.fail(errorf(notSupported, "COPY to or from the client is not supported; psql --csv writes a query as CSV"))
			return
		}
	}
}

func settingName(w *words) string {
	switch {
	case w.accept("time", "zone"):
		return "timezone"
	case w.accept("transaction", "isolation", "level"):
		return "transaction_isolation"
	case w.accept("names"):
		return "client_encoding"
	case w.accept("schema"):
		return "search_path"
	}
	name := w.name()
	for w.accept(".") {
		name += "." + w.name()
	}
	return strings.ToLower(name)
}

// assignment reads what follows SET.
func (c *connection) assignment(w *words) *command {
	w.accept("session")
	isLocal := w.accept("local")
	name := settingName(w)
	w.acceptAny("=", "to")
	if w.acceptAny("default", "local") {
		return doing("SET", func() error { return c.set(name, c.initial[name], isLocal) })
	}
	value := w.name()
	for len(w.rest) > 0 {
		if w.accept(",") {
			value += ", "
		}
		value += w.name()
	}
	return doing("SET", func() error { return c.set(name, value, isLocal) })
}

func (c *connection) set(name, value string, isLocal bool) error {
	shown, err := c.accepted(name, value)
	if err != nil {
		return err
	}
	c.settings = c.settings.with(name, shown)
	if !isLocal {
		c.lasting = c.lasting.with(name, shown)
	}
	return nil
}

func (c *connection) resetSettings() error {
	c.settings, c.lasting = c.initial, c.initial
	return nil
}

// shownSettings returns the rows of SHOW.
func (c *connection) shownSettings(name string) (*result, error) {
	value, exists := c.settings[name]
	if exists {
		return resultOfTexts([]string{name}, []string{value}), nil
	}
	names := slices.Sorted(maps.Keys(c.settings))
	if name != "all" {
		return nil, errorf(noSuchObject, "%v", table.NoSuch("setting", name, names))
	}
	var values []string
	for _, name := range names {
		values = append(values, c.settings[name])
	}
	return resultOfTexts([]string{"name", "setting"}, names, values), nil
}

func (c *connection) discardAll() error {
	c.views = sql.Views{}
	return cmp.Or(c.resetSettings(), c.closeCursors(), c.dropStatements())
}

func (c *connection) deallocation(w *words) *command {
	w.accept("prepare")
	if w.accept("all") {
		return doing("DEALLOCATE ALL", c.dropStatements)
	}
	name := w.name()
	return doing("DEALLOCATE", func() error {
		_, err := c.statementNamed(name)
		if err == nil {
			c.dropStatement(name)
		}
		return err
	})
}

var errOnlyForward = errorf(notSupported, "a cursor only goes forward, and has the format that each FETCH asks for")

// declaration reads DECLARE up to its query.
func declaration(w *words) *command {
	parsed := &command{tag: "DECLARE CURSOR", declares: w.name()}
	if w.acceptAny("binary", "scroll") {
		w.fail(errOnlyForward)
	}
	w.acceptAny("insensitive", "asensitive")
	w.accept("no", "scroll")
	isCursor := w.accept("cursor")
	parsed.isHeld = w.accept("with", "hold")
	w.accept("without", "hold")
	if !isCursor || !w.accept("for") || len(w.rest) == 0 || parsed.declares == "" {
		w.fail(errorf(syntaxError, "this is written as DECLARE name CURSOR [WITH HOLD] FOR query"))
		return parsed
	}
	parsed.offset = w.rest[0].Offset
	return parsed
}

// fetching reads what follows FETCH or MOVE.
func fetching(w *words, tag string) *command {
	parsed := &command{tag: tag, count: 1}
	w.acceptAny("forward", "next")
	if w.accept("all") {
		parsed.count = allRows
	} else if len(w.rest) > 1 && w.rest[0].Key != "from" && w.rest[0].Key != "in" {
		count, err := strconv.ParseInt(w.name(), 10, 64)
		if err != nil || count <= 0 {
			w.fail(errOnlyForward)
		}
		parsed.count = count
	}
	w.acceptAny("from", "in")
	parsed.fetches = w.name()
	return parsed
}
