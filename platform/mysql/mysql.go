// Package mysql is a database in MySQL 8 or MariaDB 10.6, or later, as a source,
// a sink and a platform. It runs the relational operators above its tables where
// that is cheapest and gives the same rows, whatever their collations.
package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/platform"
)

func init() {
	open := func(name, url string) platform.Database { return New(name, url) }
	database.Register("mysql", open, "mysql://", "mariadb://")
}

// New returns a database under a name of your choice. It connects when a job needs it.
//
// dsn is mysql://user:password@host:port/database, or jdbc:mysql://host/database, or
// user:password@tcp(host)/database. Without a password in it, MYSQL_PWD gives one.
func New(name, dsn string, options ...Option) platform.Database {
	config, err := parse(dsn, database.LoginOf(options))
	address := database.Address{Connect: func(ctx context.Context, writes bool) (database.Conn, error) {
		return connect(ctx, config, writes)
	}}
	if err == nil {
		address.Place, address.Password = config.Addr+"/"+config.DBName, config.Passwd
	}
	return database.New(name, system, address, err)
}

// An Option changes how the database is reached.
type Option func(*database.Login)

// Login gives the user and the password apart from the URL, as JDBC's properties do.
func Login(user, password string) Option {
	return func(l *database.Login) { l.User, l.Password = user, password }
}

var jdbcProperties = map[string]string{
	"usessl=false": "tls=false", "usessl=true": "tls=skip-verify", "connecttimeout": "timeout=%sms",
	"sslmode=disabled": "tls=false", "sslmode=disable": "tls=false",
	"sslmode=preferred": "tls=preferred", "sslmode=required": "tls=skip-verify",
	"sslmode=trust": "tls=skip-verify", "sslmode=verify_identity": "tls=true", "sslmode=verify-full": "tls=true",
}

func parse(dsn string, login database.Login) (*mysql.Config, error) {
	name := ""
	if strings.Contains(dsn, "://") {
		u, isJDBC, err := database.ParseURL(dsn, login)
		if err == nil && u.Scheme != "mysql" && u.Scheme != "mariadb" {
			err = errors.New("its URL must start with mysql:// or jdbc:mysql://")
		} else if err == nil && isJDBC {
			err = database.TranslateJDBC(u, jdbcProperties)
		}
		if err != nil {
			return nil, err
		}
		login.User = u.User.Username()
		login.Password, _ = u.User.Password()
		name, dsn = strings.TrimPrefix(u.Path, "/"), "tcp("+u.Host+")/?"+u.RawQuery
	}
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		const text = "its address is not valid; it should be like mysql://user:password@host:3306/database?tls=true"
		return nil, errors.New(text)
	}
	config.User = cmp.Or(login.User, config.User)
	config.Passwd = cmp.Or(login.Password, config.Passwd, os.Getenv("MYSQL_PWD"))
	config.DBName = cmp.Or(name, config.DBName)
	config.Timeout = cmp.Or(config.Timeout, database.ConnectTimeout)
	config.TLSConfig = cmp.Or(config.TLSConfig, "preferred")
	config.ParseTime, config.Logger, config.MaxAllowedPacket = false, &mysql.NopLogger{}, 0
	return config, nil
}

var system = &database.System{
	Title: "MySQL", Dialect: dialect, Mark: mark,
	Costs: platform.CostModel{Startup: 6 * time.Millisecond, RowFactor: 6, TransferPerMB: 5100 * time.Microsecond},
	// A temporary table cannot be read twice by one statement, so rows always go in as a parameter.
	Facts: "SELECT version(), false, @@max_allowed_packet, true",
	Tables: "SELECT table_schema, table_name, " +
		"coalesce(CONVERT(table_schema USING binary) = CONVERT(database() USING binary), false) " +
		"FROM information_schema.tables ORDER BY 3 DESC, 1, 2",
	OwnSchemas: []string{"information_schema", "mysql", "performance_schema", "sys"},
	Describe:   describe, Measure: measure, Inline: inline, Declare: declare, ClaimDraft: claimDraft,
	Definitions: `SELECT table_name, coalesce(view_definition, '') FROM information_schema.views
		WHERE table_schema NOT IN ('sys', 'mysql', 'information_schema')`,
	Lock: lock, CheckReferrers: checkReferrers, HoldOff: deleteAll, Clear: deleteAll,
	Changes: changes, Ledgers: ledgers, Cursors: cursors, AddedKey: addedKey, Advance: advance,
	Native: database.Native{Describe: describeQuery}, PrimaryKey: primaryKey,
	Impatient: []string{"SET lock_wait_timeout = 30"},
}

// lock opens the tables and reads nothing. The snapshot is taken by the first statement that reads a row.
func lock(tables []*database.Table) []string {
	selects := []string{"SELECT 1 FROM DUAL WHERE false"}
	begin := "START TRANSACTION"
	for _, t := range tables {
		selects = append(selects, "SELECT 1 FROM "+t.Quoted+" AS t WHERE false")
		if t.IsQuery {
			begin = beginReadOnly
		}
	}
	return []string{begin, strings.Join(selects, " UNION ALL ")}
}

// deleteAll also locks every row, and the gaps between them, against other writers. Readers still see the old rows.
func deleteAll(t *database.Table) []string {
	return []string{
		takeTurn(t),
		// Should a foreign key have escaped checkReferrers, its table must not lose rows.
		"SET foreign_key_checks = 0", "DELETE FROM " + t.Quoted, "SET foreign_key_checks = 1",
	}
}

// takeTurn waits for the other jobs that overwrite a table.
func takeTurn(t *database.Table) string { return turnOf(t.Quoted) }

func turnOf(name string) string {
	return fmt.Sprintf("DO get_lock('%x', 86400)", sha256.Sum224([]byte(name)))
}

const mark = "`"
