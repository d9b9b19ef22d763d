package pgwire

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// The limits of a connection that has not given its password.
const loginTime, loginMessageBytes = 10 * time.Second, 4 << 10

// errOnlyCancels ends a connection that was made to cancel the query of another.
var errOnlyCancels = errors.New("it was a request to cancel")

// logIn takes a connection from its first byte up to its first query.
func (c *connection) logIn() error {
	socket := c.socket
	// To close it is the one way to end a read and a handshake alike.
	ctx, cancel := context.WithTimeout(c.ctx, loginTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	startup, err := c.receiveStartup()
	if err != nil {
		return err
	}
	if c.options.NeedsTLS && !c.isEncrypted() {
		return errorf(invalidAuthorization, "this server takes only connections with TLS; connect with sslmode=require")
	}
	c.declineExtensions(startup)
	c.user = startup.Parameters["user"]
	c.database = cmp.Or(startup.Parameters["database"], c.user)
	if err := c.authenticate(); err != nil {
		return err
	}
	if err := c.takeSettings(startup.Parameters); err != nil {
		return err
	}
	c.secret = make([]byte, 4)
	if startup.ProtocolVersion > pgproto3.ProtocolVersion30 {
		c.secret = make([]byte, 32)
	}
	_, _ = rand.Read(c.secret) // which never fails
	if err := c.register(c); err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationOk{})
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret})
	return nil
}

func (c *connection) isEncrypted() bool {
	_, is := c.socket.(*tls.Conn)
	return is
}

// receiveStartup answers the requests for encryption that may come first.
func (c *connection) receiveStartup() (*pgproto3.StartupMessage, error) {
	const mostRequests = 2 // for GSSAPI, and then for TLS
	for range mostRequests + 1 {
		// A new reader drops what has come along with a request, which was not encrypted.
		c.in = pgproto3.NewBackend(c.socket, nil)
		c.in.SetMaxBodyLen(loginMessageBytes)
		message, err := c.in.ReceiveStartupMessage()
		if err != nil {
			return nil, errorf(protocolViolation, "this port speaks PostgreSQL's protocol, version 3: %v", err)
		}
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			return message, nil
		case *pgproto3.CancelRequest:
			c.cancel(message)
			return nil, errOnlyCancels
		}
		_, wantsTLS := message.(*pgproto3.SSLRequest)
		if err := c.encrypt(wantsTLS && c.options.Certificate != nil && !c.isEncrypted()); err != nil {
			return nil, err
		}
	}
	return nil, errorf(protocolViolation, "the client asks for encryption again and again")
}

// encrypt answers a request for that.
func (c *connection) encrypt(agrees bool) error {
	if !agrees {
		c.out = append(c.out, 'N')
		return c.flush()
	}
	c.out = append(c.out, 'S')
	if err := c.flush(); err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{*c.options.Certificate}, NextProtos: []string{"postgresql"}}
	secure := tls.Server(c.socket, config)
	c.socket = secure
	return secure.Handshake()
}

// extensionPrefix starts the parameters that would change the protocol.
const extensionPrefix = "_pq_."

func (c *connection) declineExtensions(startup *pgproto3.StartupMessage) {
	var unknown []string
	for name := range startup.Parameters {
		if strings.HasPrefix(name, extensionPrefix) {
			unknown = append(unknown, name)
			delete(startup.Parameters, name)
		}
	}
	if unknown != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: startup.ProtocolVersion, UnrecognizedOptions: unknown})
	}
}

func (c *connection) authenticate() error {
	const pauseAfterFailure = 200 * time.Millisecond // with mostLogins, it bounds the rate of guesses
	e := exchange{verifier: c.verifier}
	if c.isEncrypted() {
		e.binding = bindingOf(c.options.Certificate)
	}
	offer := &pgproto3.AuthenticationSASL{AuthMechanisms: e.mechanisms()}
	first, err := ask[*pgproto3.SASLInitialResponse](c, offer, pgproto3.AuthTypeSASL)
	if err != nil {
		return err
	}
	challenge, err := e.challenge(first.AuthMechanism, string(first.Data))
	if err != nil {
		return err
	}
	next := &pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}
	last, err := ask[*pgproto3.SASLResponse](c, next, pgproto3.AuthTypeSASLContinue)
	if err != nil {
		return err
	}
	signature, isProven := e.verify(string(last.Data))
	if !isProven {
		c.options.Logger.Warn("SQL client gave a wrong password", "address", c.socket.RemoteAddr(), "user", c.user)
		time.Sleep(pauseAfterFailure)
		return errorf(invalidPassword, "password authentication failed for user %q", c.user)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}

// ask sends a step of the login, and returns the client's answer.
func ask[Answer pgproto3.FrontendMessage](
	c *connection, question pgproto3.BackendMessage, step uint32,
) (Answer, error) {
	var none Answer
	c.send(question)
	if err := cmp.Or(c.flush(), c.in.SetAuthType(step)); err != nil {
		return none, err
	}
	message, err := c.in.Receive()
	if err != nil {
		return none, err
	}
	answer, isAnswer := message.(Answer)
	if !isAnswer {
		return none, errMalformedSCRAM
	}
	return answer, nil
}
