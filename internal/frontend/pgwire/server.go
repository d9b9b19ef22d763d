// Package pgwire serves SQL clients, in PostgreSQL's protocol. cmd/dalang imports it.
//
// Each connection has a goroutine, which takes its messages in order:
//
//	login.go       TLS, the password (scram.go), and requests to cancel
//	connection.go  the loop over the messages, and the buffer of the answers
//	queries.go     a simple query, and the steps of an extended one: Parse, Bind, Describe and Execute
//	statement.go   what is prepared: a command that the connection does itself (commands.go), or SQL of dalang's
//	result.go      the job of a statement, which runs a batch ahead of its reader
//	encode.go      values as text or in binary; parameters.go reads those of the client
//
// Package pgcatalog has the names that a client's queries may use, and storage.Confinement what they may reach.
package pgwire

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/storage"
)

// Options make a Server.
type Options struct {
	// Passwords has one or more, of which any opens a connection for any user.
	Passwords []string
	// Certificate, if set, lets clients use TLS. NeedsTLS refuses those that do not.
	Certificate *tls.Certificate
	NeedsTLS    bool
	Folders     []pgcatalog.Folder
	// Secrets has local files, such as that of the server's token, which must not be in the Folders.
	Secrets []string
	// Unrestricted lets statements write, and reach all that the process can.
	Unrestricted bool

	Connections, MessageBytes int
	// Timeout bounds a statement, and Stall the wait for a client that reads nothing.
	Timeout, Stall time.Duration
	Logger         *slog.Logger
}

// A Server serves one listener.
type Server struct {
	options  Options
	listener net.Listener
	session  *executor.Session
	jobs     *server.Server
	catalog  *pgcatalog.Catalog
	verifier *verifier
	// confinement and platforms are nil if it is unrestricted.
	confinement *storage.Confinement
	platforms   []string

	closing context.Context
	close   context.CancelCauseFunc
	serving sync.WaitGroup
	// logins has a place for each connection that has not given its password yet.
	logins chan struct{}

	mu          sync.Mutex
	connections map[uint32]*connection
	lastID      uint32
}

// mostLogins is apart from the limit on connections, so that a full server still hears a request to cancel.
const mostLogins = 256

// Start serves until Close. Each query is a job of jobs, whose session the caller closes.
func Start(listener net.Listener, session *executor.Session, jobs *server.Server, options Options) (*Server, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		options: options, listener: listener, session: session, jobs: jobs,
		logins: make(chan struct{}, mostLogins), connections: map[uint32]*connection{},
	}
	var err error
	s.verifier, err = newVerifier(options.Passwords)
	if err != nil {
		return nil, err
	}
	s.catalog, err = pgcatalog.New(session.Catalogs(), options.Folders)
	if err != nil {
		return nil, err
	}
	if err := s.confine(); err != nil {
		return nil, err
	}
	s.closing, s.close = context.WithCancelCause(context.Background())
	s.serving.Go(s.accept)
	return s, nil
}

// confine leaves out the engines that open files by themselves, such as DuckDB. A database gets only SQL of dalang's.
func (s *Server) confine() error {
	var folders []string
	for _, f := range s.options.Folders {
		folders = append(folders, f.URL)
	}
	confinement, err := storage.Confine(folders...)
	if err != nil {
		return fmt.Errorf("a folder for SQL clients: %w", err)
	}
	if s.options.Unrestricted {
		return nil
	}
	for _, secret := range s.options.Secrets {
		if secret != "" && confinement.Has(secret) {
			const text = "SQL clients could read %s, since it is in one of their folders; keep it elsewhere"
			return fmt.Errorf(text, secret)
		}
	}
	const local = "local"
	if !slices.Contains(s.session.Platforms(), local) {
		return errors.New("the queries of SQL clients need the platform local")
	}
	s.confinement, s.platforms = confinement, []string{local}
	for _, catalog := range s.session.Catalogs() {
		s.platforms = append(s.platforms, catalog.Name())
	}
	return nil
}

// Close ends every connection, and waits for that.
func (s *Server) Close() {
	s.close(errShutdown)
	_ = s.listener.Close()
	s.serving.Wait()
}

func (s *Server) accept() {
	const pause = 100 * time.Millisecond
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.options.Logger.Error("SQL client not accepted", "error", err)
			time.Sleep(pause) // as for a lack of file descriptors
			continue
		}
		select {
		case s.logins <- struct{}{}:
			server.LimitUnsent(socket, http.StateNew)
			s.serving.Go(func() { s.serve(socket) })
		default:
			_ = socket.Close()
		}
	}
}

func (s *Server) register(c *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.connections) >= s.options.Connections {
		return errorf(tooManyConnections, "the server has %d connections, which is its limit", len(s.connections))
	}
	for c.id == 0 || s.connections[c.id] != nil {
		s.lastID++
		c.id = s.lastID
	}
	s.connections[c.id] = c
	return nil
}

func (s *Server) unregister(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c.id)
}

// cancel has no answer, so that it tells nothing of a wrong key.
func (s *Server) cancel(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	c := s.connections[request.ProcessID]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.secret, request.SecretKey) == 1 {
		c.interrupt(errCancelled)
	}
}
