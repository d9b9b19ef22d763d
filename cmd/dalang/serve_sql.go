package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	"github.com/dalang/dalang/internal/frontend/pgwire"
	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/storage"
)

const passwordVariable = "DALANG_SQL_PASSWORD"

// sqlClientFlags are those of serve for PostgreSQL's protocol.
type sqlClientFlags struct {
	options                            pgwire.Options
	address, passwordFile, messageSize string
	folders                            []string

	listener net.Listener
	server   *pgwire.Server
}

func (f *sqlClientFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.address, "sql-listen", "", "also serve SQL clients, in PostgreSQL's protocol, at `HOST:PORT`")
	flags.StringVar(&f.passwordFile, "sql-password-file", "",
		"take the password in `FILE`, or in "+passwordVariable+", from SQL clients; unlike the token it runs no code")
	flags.StringArrayVar(&f.folders, "sql-folder", nil, "let SQL clients read `DIR`, or NAME=DIR, as a schema")
	flags.BoolVar(&f.options.Unrestricted, "sql-unrestricted", false,
		"let SQL clients read and write all that the server's user can")
	flags.IntVar(&f.options.Connections, "sql-connections", 100, "serve up to `N` SQL clients at once")
	flags.DurationVar(&f.options.Timeout, "sql-timeout", 10*time.Minute, "cancel a client's statement after this `TIME`")
	flags.StringVar(&f.messageSize, "sql-max-message", "1MiB", "refuse a statement or values of more than `SIZE`")
}

// checkGiven refuses flags that would have no effect.
func (f *sqlClientFlags) checkGiven(command *cobra.Command) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if f.address == "" && strings.HasPrefix(flag.Name, "sql-") {
			err = fmt.Errorf("--%s needs --sql-listen HOST:PORT", flag.Name)
		}
	})
	return err
}

// listen does nothing without --sql-listen.
func (f *sqlClientFlags) listen(token string, identity *tls.Certificate) error {
	password, err := readSecret("password", passwordVariable, f.passwordFile)
	if err != nil || f.address == "" {
		return err
	}
	f.options.Passwords = slices.DeleteFunc([]string{token, password}, func(p string) bool { return p == "" })
	if len(f.options.Passwords) == 0 {
		const text = "--sql-listen needs a password; give one with --sql-password-file or %s, or give the server a token"
		return fmt.Errorf(text, passwordVariable)
	}
	if err := f.readLimits(); err != nil {
		return err
	}
	for _, given := range f.folders {
		f.options.Folders = append(f.options.Folders, folderOf(given))
	}
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return fmt.Errorf("--sql-listen: %w", err)
	}
	f.options.Certificate, f.options.NeedsTLS = identity, !address.IP.IsLoopback()
	if f.options.NeedsTLS && identity == nil {
		return fmt.Errorf("other machines could reach %s, so --sql-listen needs --tls-cert and --tls-key", f.address)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return failure{err}
	}
	f.listener = listener
	return nil
}

func (f *sqlClientFlags) readLimits() error {
	size, err := humanize.ParseBytes(f.messageSize)
	if err != nil || size == 0 || size > math.MaxInt32 {
		return fmt.Errorf("--sql-max-message is %q, but must be a size under 2GiB, such as 1MiB", f.messageSize)
	}
	f.options.MessageBytes = int(size)
	if f.options.Connections < 1 || f.options.Timeout <= 0 {
		return errors.New("--sql-connections and --sql-timeout must be more than 0")
	}
	return nil
}

// folderOf takes NAME=DIR, or a folder that goes by its own name. One that exists is itself, as day=3 may be.
func folderOf(given string) pgcatalog.Folder {
	_, err := os.Stat(given)
	if match := namedURL.FindStringSubmatch(given); match != nil && err != nil {
		return pgcatalog.Folder{Name: match[1], URL: match[2]}
	}
	whole := given
	if absolute, err := filepath.Abs(given); err == nil && !storage.IsRemote(given) {
		whole = filepath.ToSlash(absolute)
	}
	return pgcatalog.Folder{Name: strings.Trim(path.Base(whole), "/"), URL: given}
}

func (f *sqlClientFlags) serve(s *executor.Session, jobs *server.Server, options server.Options) (err error) {
	if f.listener == nil {
		return nil
	}
	f.options.Stall, f.options.Logger = options.Stall, options.Logger
	f.server, err = pgwire.Start(f.listener, s, jobs, f.options)
	if err == nil {
		fmt.Fprintf(os.Stderr, "serving SQL clients at postgres://%s\n", f.listener.Addr())
	}
	return err
}

func (f *sqlClientFlags) close() {
	if f.server != nil {
		f.server.Close()
	} else if f.listener != nil {
		_ = f.listener.Close()
	}
}
