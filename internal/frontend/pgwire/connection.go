package pgwire

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/step"
)

// A connection is one client. Only its own goroutine uses it, but for interrupt.
type connection struct {
	*Server
	// ctx ends when the client has gone, or the server closes.
	ctx context.Context
	end context.CancelCauseFunc

	socket net.Conn
	in     *pgproto3.Backend
	ahead  *readAhead
	// out has the answers that have not been sent. broken says why none can be any more.
	out    []byte
	broken error

	id             uint32
	secret         []byte
	user, database string

	state
	// initial is what RESET goes back to, and reported what the client has been told.
	initial, reported settings
	// zoneName is that of loadedZone.
	zoneName   string
	loadedZone *table.Zone

	transaction *transaction
	statements  map[string]*statement
	portals     map[string]*portal
	// keptBytes adds up the texts and the values of those two.
	keptBytes int
	// skips says that a step of an extended query has failed, so that all are ignored up to the next Sync.
	skips bool

	// round lasts from a client's first message until it is told that the server is ready. A cancel ends it.
	round    context.Context
	roundMu  sync.Mutex
	endRound context.CancelCauseFunc
}

func (s *Server) serve(socket net.Conn) {
	c := &connection{Server: s, socket: socket, statements: map[string]*statement{}, portals: map[string]*portal{}}
	c.ctx, c.end = context.WithCancelCause(s.closing)
	defer c.end(errLeft)
	defer func() { _ = c.socket.Close() }()
	// A client that reads nothing must not keep the server from closing.
	const lastWords = time.Second
	defer context.AfterFunc(s.closing, func() { time.AfterFunc(lastWords, func() { _ = socket.Close() }) })()

	err := guarded(c.logIn)
	<-s.logins
	if err == nil {
		err = guarded(c.converse)
		c.closePortals(func(*portal) bool { return true })
	}
	s.unregister(c)
	if fatal, isForClient := errors.AsType[*sqlError](err); isForClient {
		c.send(fatal.response("FATAL"))
		_ = c.flush() // it may have gone
	}
}

// guarded keeps a fault in one connection from ending the others.
func guarded(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errorf(internalError, "%v", step.NewPanicError(value))
		}
	}()
	return f()
}

// converse returns when the connection must end.
func (c *connection) converse() error {
	c.in = pgproto3.NewBackend(c.readAhead(), nil)
	c.in.SetMaxBodyLen(c.options.MessageBytes)
	c.ready()
	for c.broken == nil {
		message, err := c.in.Receive()
		if err != nil {
			return c.explainReceive(err)
		}
		if _, isLast := message.(*pgproto3.Terminate); isLast {
			return nil
		}
		c.handle(message)
	}
	return c.broken
}

func (c *connection) explainReceive(err error) error {
	if large, isLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); isLarge {
		size, limit := humanize.IBytes(uint64(large.ActualBodyLen)), humanize.IBytes(uint64(c.options.MessageBytes))
		c.discardInput(large.ActualBodyLen)
		return errorf(limitExceeded, "the message has %s, and the server's --sql-max-message is %s", size, limit)
	}
	return cmp.Or(context.Cause(c.ctx), error(errorf(protocolViolation, "%v", err)))
}

// A readAhead reads the socket in a goroutine of its own. So a client that goes away is noticed while its query runs.
type readAhead struct {
	ctx    context.Context
	chunks chan []byte
	rest   []byte
}

func (c *connection) readAhead() *readAhead {
	const chunkBytes, chunksAhead = 16 << 10, 4
	c.ahead = &readAhead{ctx: c.ctx, chunks: make(chan []byte, chunksAhead)}
	c.serving.Go(func() {
		defer c.end(errLeft)
		buffer := make([]byte, chunkBytes)
		for {
			n, err := c.socket.Read(buffer)
			select {
			case c.ahead.chunks <- append([]byte(nil), buffer[:n]...):
			case <-c.ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	})
	return c.ahead
}

func (r *readAhead) Read(into []byte) (int, error) {
	for len(r.rest) == 0 {
		select {
		case r.rest = <-r.chunks:
		case <-r.ctx.Done():
			return 0, context.Cause(r.ctx)
		}
	}
	n := copy(into, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// discardInput lets a client finish a message that is refused, since it reads the reason only then.
func (c *connection) discardInput(bytes int) {
	const quiet = 200 * time.Millisecond
	for bytes > 0 {
		select {
		case chunk := <-c.ahead.chunks:
			bytes -= len(chunk)
		case <-time.After(quiet):
			return
		}
	}
}

func (c *connection) handle(message pgproto3.FrontendMessage) {
	if _, isSync := message.(*pgproto3.Sync); isSync {
		c.skips = false
		c.ready()
		return
	}
	if c.skips {
		return
	}
	c.startRound()
	var err error
	switch message := message.(type) {
	case *pgproto3.Query:
		c.tell(c.simpleQuery(message.String))
		c.ready()
	case *pgproto3.Parse:
		err = c.parse(message)
	case *pgproto3.Bind:
		err = c.bind(message)
	case *pgproto3.Describe:
		err = c.describe(message)
	case *pgproto3.Execute:
		err = c.execute(message)
	case *pgproto3.Close:
		c.closeNamed(message)
	case *pgproto3.Flush:
		_ = c.flush() // c.broken has it
	case *pgproto3.FunctionCall:
		c.tell(errorf(notSupported, "a function is called only within a query"))
		c.ready()
	default:
		c.broken = errorf(protocolViolation, "the message %T is not expected here", message)
	}
	c.tell(err)
	c.skips = err != nil
	if c.skips || len(c.out) >= sentBytes {
		_ = c.flush() // likewise
	}
}

// tell sends an error, which may be nil. That fails a transaction.
func (c *connection) tell(err error) {
	if err == nil {
		return
	}
	c.send(classify(err).response("ERROR"))
	if c.transaction != nil {
		c.transaction.hasFailed = true
	}
}

func (c *connection) warn(text string) {
	c.send((*pgproto3.NoticeResponse)(errorf(warning, "%s", text).response("WARNING")))
}

func (c *connection) startRound() {
	if c.round != nil {
		return
	}
	c.roundMu.Lock()
	defer c.roundMu.Unlock()
	c.round, c.endRound = context.WithCancelCause(c.ctx)
}

// interrupt stops what the connection does, if that is anything. Any goroutine may call it.
func (c *connection) interrupt(cause error) {
	c.roundMu.Lock()
	defer c.roundMu.Unlock()
	if c.endRound != nil {
		c.endRound(cause)
	}
}

// ready ends a round.
func (c *connection) ready() {
	c.interrupt(nil)
	c.round = nil
	status := byte('T')
	if c.transaction == nil {
		status = 'I'
		c.endImplicitTransaction()
	} else if c.transaction.hasFailed {
		status = 'E'
	}
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	_ = c.flush() // c.broken has it
}

// sentBytes is how much is gathered for one write.
const sentBytes = 128 << 10

func (c *connection) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.out)
	if err != nil {
		c.broken = errorf(limitExceeded, "%v", err)
		return
	}
	c.out = out
}

// flush waits for the client, which is what holds a job back. Each step must be taken in time.
func (c *connection) flush() (err error) {
	const stepBytes = 2 * sentBytes
	for rest := c.out; len(rest) > 0 && err == nil; rest = rest[min(len(rest), stepBytes):] {
		if c.options.Stall > 0 {
			_ = c.socket.SetWriteDeadline(time.Now().Add(c.options.Stall))
		}
		_, err = c.socket.Write(rest[:min(len(rest), stepBytes)])
	}
	c.out = c.out[:0]
	if cap(c.out) > 2*stepBytes {
		c.out = nil
	}
	if err != nil {
		c.broken = err
		c.end(errLeft)
		_ = c.socket.Close() // since a message may have been cut
	}
	return err
}
