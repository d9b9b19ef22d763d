package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/engine/platform"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/system/config"
	"github.com/dalang/dalang/internal/system/storage"
)

const tokenVariable = "DALANG_TOKEN"

type serveFlags struct {
	server.Options
	address, tokenFile, certificate, key, requestSize string
	grace                                             time.Duration
	private                                           bool
	databases                                         databaseFlags
	clients                                           sqlClientFlags
	// identity is the certificate with its key, or nil.
	identity *tls.Certificate
}

func serveCommand(c *configFlags) *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use: "serve", Short: "Run the jobs of Python programs, SQL clients and Wayang's clients", Args: cobra.NoArgs,
		Long: "Serve runs plans on the local engine, DuckDB, the databases, and Spark and Flink if they are ready.\n" +
			"A plan is code: whoever may submit one can do all that the server's user can. By default only that\n" +
			"user may. Others need a token, from --token-file or the variable " + tokenVariable + ".",
		RunE: func(command *cobra.Command, _ []string) error {
			if f.private {
				return servePrivately(c)
			}
			if err := f.clients.checkGiven(command); err != nil {
				return err
			}
			return f.run(command.Context(), c)
		},
	}
	f.databases.addTo(command)
	f.clients.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.address, "listen", "",
		"listen at `HOST:PORT` (default 127.0.0.1, and dalang.api.python.port or 8080)")
	flags.StringVar(&f.tokenFile, "token-file", "", "want the token in `FILE` with each request")
	flags.BoolVar(&f.AnyUser, "any-user", false, "without a token, let every user of this machine run code as you")
	flags.StringVar(&f.certificate, "tls-cert", "", "serve HTTPS and SQL clients with the certificate in `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the `FILE` of the certificate's key")
	flags.IntVar(&f.Jobs, "jobs", 8, "run up to `N` jobs at once")
	flags.IntVar(&f.Queue, "queue", 100, "let up to `N` more jobs wait")
	flags.StringVar(&f.requestSize, "max-request", "64MiB", "refuse a request of more than `SIZE`")
	flags.DurationVar(&f.Stall, "stall", server.DefaultStall, "cancel a job whose client takes nothing for this `TIME`")
	flags.DurationVar(&f.grace, "grace", 30*time.Second, "on a signal to stop, give jobs this `TIME` to end")
	flags.BoolVar(&f.private, "private", false, "serve only the parent process")
	_ = flags.MarkHidden("private") // it exists
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return command
}

func (f *serveFlags) check() error {
	size, err := humanize.ParseBytes(f.requestSize)
	f.RequestBytes = int64(size)
	if err != nil || f.RequestBytes <= 0 {
		return fmt.Errorf("--max-request is %q, but must be a size such as 64MiB", f.requestSize)
	}
	if f.Jobs < 1 || f.Queue < 0 {
		return errors.New("--jobs must be at least 1, and --queue at least 0")
	}
	if f.Stall <= 0 {
		return errors.New("--stall must be more than 0")
	}
	f.Token, err = readSecret("token", tokenVariable, f.tokenFile)
	if err != nil || f.certificate == "" {
		return err
	}
	certificate, err := tls.LoadX509KeyPair(f.certificate, f.key)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	f.identity = &certificate
	return nil
}

// readSecret takes that of a file, if one is given, or else that of a variable.
func readSecret(what, variable, file string) (string, error) {
	secret := strings.TrimSpace(os.Getenv(variable))
	_ = os.Unsetenv(variable) // no worker needs it
	if file == "" {
		return secret, nil
	}
	text, err := os.ReadFile(file)
	secret = strings.TrimSpace(string(text))
	if secret == "" {
		return "", cmp.Or(err, fmt.Errorf("%s holds no %s", file, what))
	}
	return secret, nil
}

func (f *serveFlags) listen() (_ net.Listener, url string, _ error) {
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return nil, "", fmt.Errorf("--listen: %w", err)
	}
	if !address.IP.IsLoopback() && f.Token == "" {
		const text = "other machines could reach %s, and a plan is code; give a token with --token-file or %s"
		return nil, "", fmt.Errorf(text, f.address, tokenVariable)
	}
	if !address.IP.IsLoopback() && f.certificate == "" {
		fmt.Fprintln(os.Stderr, "warning: without --tls-cert, the token crosses the network as plain text")
	}
	if f.Token == "" && !f.AnyUser {
		if err := server.CanTellUsers(); err != nil {
			const text = "every user of this machine could run code as you, since %w; " +
				"give a token with --token-file or %s, or if you trust them all, --any-user"
			return nil, "", fmt.Errorf(text, err, tokenVariable)
		}
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", failure{err}
	}
	if f.certificate == "" {
		return listener, "http://" + listener.Addr().String(), nil
	}
	secure := tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*f.identity}})
	return secure, "https://" + listener.Addr().String(), nil
}

func (f *serveFlags) run(ctx context.Context, c *configFlags) error {
	storage.RefuseStdin("that of a server is not its clients'")
	databases, err := f.databases.open()
	err = cmp.Or(err, f.check())
	if err != nil {
		return err
	}
	values, err := c.values()
	settings := config.Merge(values)
	f.address = cmp.Or(f.address, fmt.Sprint("127.0.0.1:", executor.ServerPort(settings)))
	err = cmp.Or(err, settings.Err())
	if err != nil {
		return err
	}
	listener, url, err := f.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	f.clients.options.Secrets = append([]string{f.tokenFile, f.key, os.Getenv(config.FileVariable)}, c.files...)
	if err := f.clients.listen(f.Token, f.identity); err != nil {
		return err
	}
	defer f.clients.close()
	s, err := c.readySession(ctx, databases, nil)
	if err != nil {
		return err
	}
	f.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	begin := func(jobs *server.Server) error {
		if err := f.clients.serve(s, jobs, f.Options); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "serving %s at %s\n", strings.Join(s.Platforms(), ", "), url)
		return nil
	}
	return serve(s, f.Options, listener, f.grace, begin)
}

// readySession leaves out a cluster that is not here, unless the configuration names it.
func (c *configFlags) readySession(
	ctx context.Context, databases []platform.Platform, defaults map[string]string,
) (*executor.Session, error) {
	values, err := c.values()
	if err != nil {
		return nil, err
	}
	names := embedded(databases)
	if values[platformsKey] == "" {
		values[platformsKey] = "spark,flink"
		clusters := executor.NewSession(executor.Options{Platforms: withEngines(nil), Config: []map[string]string{values}})
		for _, found := range clusters.Check(ctx) {
			if found.Err == nil && (found.Platform == "spark" || found.Platform == "flink") {
				names += "," + found.Platform
			}
		}
		_ = clusters.Close() // none has started
	}
	return c.session(databases, executor.Options{}, map[string]string{platformsKey: names}, defaults)
}

// serve closes the session once a signal has come or the listener has ended. It calls begin when all is ready.
func serve(
	s *executor.Session, options server.Options, listener net.Listener, grace time.Duration,
	begin func(*server.Server) error,
) error {
	const headerTime, idleTime, lastRepliesTime = 10 * time.Second, 2 * time.Minute, 2 * time.Second
	defer python.EndWorkers()
	defer s.Close()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	jobs := server.New(s, options)
	web := &http.Server{Handler: jobs, ReadHeaderTimeout: headerTime, IdleTimeout: idleTime}
	web.ConnState = server.LimitUnsent
	ended := make(chan error, 1)
	if err := begin(jobs); err != nil {
		return err
	}
	go func() { ended <- web.Serve(listener) }()
	var err error
	select {
	case <-signals:
	case err = <-ended:
	}
	// A second signal ends the wait.
	patience, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	patience, cancel := context.WithTimeout(patience, grace)
	defer cancel()
	jobs.Drain(patience)
	last, cancel := context.WithTimeout(context.Background(), lastRepliesTime)
	defer cancel()
	if web.Shutdown(last) != nil {
		_ = web.Close()
	}
	if err != nil {
		return failure{err}
	}
	return nil
}
