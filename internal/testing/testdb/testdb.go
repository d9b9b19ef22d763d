// Package testdb runs database servers on loopback, for tests and benchmarks. make test installs them.
package testdb

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	_ "github.com/go-sql-driver/mysql" // for the Admin of a server
	_ "github.com/jackc/pgx/v5/stdlib" // likewise

	"github.com/dalang/dalang/internal/testing/testserver"
)

// A Server has one database, named test. Its owner is admin, who needs no password.
type Server struct {
	// Admin reaches it without any of dalang's code.
	Admin *sql.DB
	*testserver.Process
	serve *exec.Cmd
}

func prepare(variable string) (*Server, error) {
	p, err := testserver.Prepare(variable)
	return &Server{Process: p}, err
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	c := s.Command(filepath.Join(s.Home, program), args...)
	// Debian's packages are only unpacked.
	libraries, _ := filepath.Glob(s.Home + "/lib/*-linux-gnu")
	if libraries != nil {
		besideUsr, _ := filepath.Glob(filepath.Dir(s.Home) + "/lib/*-linux-gnu")
		c.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(append(libraries, besideUsr...), ":"))
	}
	return c
}

func (s *Server) start(initialize, serve *exec.Cmd, driver, dsn string) (_ *Server, err error) {
	if printed, err := initialize.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", initialize, err, printed)
	}
	s.Admin, err = sql.Open(driver, dsn)
	if err != nil {
		return nil, err
	}
	s.serve = serve
	if err := s.Start(serve, s.Admin.Ping); err != nil {
		return nil, errors.Join(err, s.Admin.Close())
	}
	return s, nil
}

// Restart ends the server without a checkpoint, and starts it on the same data.
func (s *Server) Restart() error {
	s.Kill()
	again := s.Command(s.serve.Path, s.serve.Args[1:]...)
	again.Env = s.serve.Env
	return s.Start(again, s.Admin.Ping)
}

// Stop ends the server, and removes its data.
func (s *Server) Stop() {
	_ = s.Admin.Close()
	s.Process.Stop()
}

// Postgres starts a server that orders text as English does, and tells time as New York does. Any user but admin needs a password.
func Postgres(settings ...string) (*Server, error) {
	s, err := prepare("DALANG_TEST_POSTGRES")
	if err != nil {
		return nil, err
	}
	s.Signal = syscall.SIGQUIT // at which it ends its other processes too
	access := filepath.Join(s.Dir, "access")
	if err := os.WriteFile(access, []byte("host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"), 0o600); err != nil {
		return nil, err
	}
	initialize := s.command("bin/initdb", "--pgdata=data", "--username=admin", "--no-sync", "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
	serve := s.command("bin/postgres", append([]string{"-D", "data", "-p", s.Port, "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--hba_file=" + access, "--timezone=America/New_York"}, settings...)...)
	if err := writeLocales(s.Dir + "/locales"); err != nil {
		return nil, err
	}
	serve.Env = append(serve.Environ(), "LOCPATH="+s.Dir+"/locales")
	s, err = s.start(initialize, serve, "pgx", "postgres://admin@"+s.Address+"/postgres")
	if err != nil {
		return nil, err
	}
	_, err = s.Admin.Exec("CREATE DATABASE test")
	_ = s.Admin.Close()
	if err == nil {
		s.Admin, err = sql.Open("pgx", "postgres://admin@"+s.Address+"/test?timezone=UTC")
	}
	return s, err
}

// MariaDB starts a server that is five hours behind UTC.
func MariaDB() (*Server, error) {
	return startMySQL("DALANG_TEST_MARIADB", func(s *Server, options []string) (initialize, serve *exec.Cmd) {
		options = append(options, "--lc-messages-dir="+s.Home+"/share/mysql", "--character-set-server=utf8mb4")
		initialize = s.command("sbin/mariadbd", append(options, "--bootstrap")...)
		script := "CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n"
		for _, name := range []string{"mysql_system_tables.sql", "mysql_system_tables_data.sql"} {
			text, _ := os.ReadFile(s.Home + "/share/mysql/" + name) // without it the server says what it lacks
			script += string(text)
		}
		initialize.Stdin = strings.NewReader(script)
		return initialize, s.command("sbin/mariadbd", append(options, "--init-file="+s.Dir+"/setup.sql")...)
	})
}

// MySQL starts a server that is five hours behind UTC.
func MySQL() (*Server, error) {
	return startMySQL("DALANG_TEST_MYSQL", func(s *Server, options []string) (initialize, serve *exec.Cmd) {
		return s.command("bin/mysqld", append(options, "--initialize-insecure")...),
			s.command("bin/mysqld", append(options, "--mysqlx=off", "--skip-log-bin", "--init-file="+s.Dir+"/setup.sql")...)
	})
}

func startMySQL(variable string, commands func(s *Server, options []string) (initialize, serve *exec.Cmd)) (*Server, error) {
	s, err := prepare(variable)
	if err != nil {
		return nil, err
	}
	const setup = "CREATE DATABASE test;\nCREATE USER admin@'%';\nGRANT ALL ON *.* TO admin@'%' WITH GRANT OPTION;\n"
	if err := errors.Join(os.Mkdir(s.Dir+"/data", 0o700), os.WriteFile(s.Dir+"/setup.sql", []byte(setup), 0o600)); err != nil {
		return nil, err
	}
	initialize, serve := commands(s, slices.Clip([]string{
		"--no-defaults", "--basedir=" + s.Home, "--datadir=" + s.Dir + "/data", "--tmpdir=" + s.Dir, "--socket=" + s.Dir + "/socket", "--pid-file=" + s.Dir + "/pid",
		"--bind-address=127.0.0.1", "--port=" + s.Port, "--skip-name-resolve", "--default-time-zone=-05:00", "--performance-schema=off",
		"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-use-native-aio=0",
	}))
	return s.start(initialize, serve, "mysql", "admin@tcp("+s.Address+")/test?multiStatements=true&time_zone=%27%2B00%3A00%27")
}
