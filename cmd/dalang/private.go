package main

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"

	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/storage"
)

// servePrivately is the engine of one Python session. Standard input is a socket, over
// which the settings come, and a line goes back that says what is wrong with them, if anything.
func servePrivately(c *configFlags) error {
	const jobs, requestBytes = 256, 4 << 30
	connection, err := net.FileConn(os.Stdin)
	control, isSocket := connection.(*net.UnixConn)
	if err != nil || !isSocket {
		return errors.New("--private is for the Python package, which passes a socket as standard input")
	}
	s, err := c.privateSession(control)
	if err != nil {
		return json.NewEncoder(control).Encode(err.Error())
	}
	// Only the parent can connect, so there is no user to check.
	options := server.Options{Jobs: jobs, Queue: jobs, RequestBytes: requestBytes, AnyUser: true}
	// The script takes this status to mean that its plan is printed, and ends with SystemExit.
	options.OnlyExplained = func() {
		_ = s.Close()
		os.Exit(0)
	}
	announce := func(*server.Server) error { return json.NewEncoder(control).Encode("") }
	_ = serve(s, options, server.Private(control), 0, announce) // it ends when the parent does
	return nil
}

func (c *configFlags) privateSession(control io.Reader) (*executor.Session, error) {
	var settings struct {
		Config    map[string]string
		Databases databaseFlags
		// Stdin is the descriptor of the parent's standard input, or 0 if it has none.
		Stdin uintptr
	}
	if err := json.NewDecoder(control).Decode(&settings); err != nil {
		return nil, err
	}
	storage.RefuseStdin("the Python program has none")
	if settings.Stdin > 0 {
		storage.UseStdin(os.NewFile(settings.Stdin, "standard input"))
	}
	databases, err := settings.Databases.open()
	if err != nil {
		return nil, err
	}
	c.quiet = true
	return c.session(databases, executor.Options{}, map[string]string{platformsKey: embedded(databases)}, settings.Config)
}
