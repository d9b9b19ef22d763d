// Package postgres is a PostgreSQL database, of version 12 or later, as a source,
// a sink and a platform. It runs the relational operators above its tables where
// that is cheapest and gives the same rows. A job sees one snapshot of it.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dalang/dalang/internal/engine/database"
	"github.com/dalang/dalang/internal/engine/platform"
)

func init() {
	open := func(name, url string) platform.Database { return New(name, url) }
	database.Register("postgres", open, "postgres://", "postgresql://")
}

// New returns a database under a name of your choice. It connects when a job needs it.
//
// dsn is postgres://user:password@host:port/database, or jdbc:postgresql://host/database,
// or keywords such as "host=h dbname=d". PGPASSWORD, ~/.pgpass and the like fill in what it lacks.
func New(name, dsn string, options ...Option) platform.Database {
	config, err := parse(dsn, database.LoginOf(options))
	address := database.Address{Connect: func(ctx context.Context, writes bool) (database.Conn, error) {
		return connect(ctx, config, writes)
	}}
	if err == nil {
		address.Place, address.Password = fmt.Sprintf("%s:%d/%s", config.Host, config.Port, config.Database), config.Password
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
	"ssl=true": "sslmode=verify-full", "ssl=": "sslmode=verify-full", "ssl=false": "", "sslmode": "sslmode=%s",
	"sslcert": "sslcert=%s", "sslkey": "sslkey=%s", "sslrootcert": "sslrootcert=%s", "sslpassword": "sslpassword=%s",
	"currentschema": "search_path=%s", "applicationname": "application_name=%s",
	"connecttimeout": "connect_timeout=%s", "options": "options=%s",
}

func parse(dsn string, login database.Login) (*pgconn.Config, error) {
	if strings.Contains(dsn, "://") || strings.HasPrefix(dsn, "jdbc:") {
		u, isJDBC, err := database.ParseURL(dsn, login)
		if err == nil && u.Scheme != "postgres" && u.Scheme != "postgresql" {
			err = errors.New("its URL must start with postgres:// or jdbc:postgresql://")
		} else if err == nil && isJDBC {
			err = database.TranslateJDBC(u, jdbcProperties)
		}
		if err != nil {
			return nil, err
		}
		dsn = fmt.Sprint("postgres://", strings.TrimPrefix(strings.TrimPrefix(u.String(), u.Scheme+":"), "//"))
		if u.Opaque != "" {
			dsn = strings.Replace(dsn, "://", ":///", 1) // jdbc:postgresql:name
		}
	}
	config, err := pgconn.ParseConfig(dsn)
	if err != nil {
		// The message quotes the whole text, and only guesses where a password is. Its cause names the setting.
		cause := errors.Unwrap(err)
		_, ofFile := errors.AsType[*fs.PathError](err)
		mayHoldPassword := strings.Contains(dsn, "password") || strings.Contains(dsn, "@")
		if ofFile || cause != nil && !mayHoldPassword {
			return nil, fmt.Errorf("its address is not valid: %w", cause)
		}
		return nil, errors.New("its address is not valid; check the port, sslmode and the paths of certificates")
	}
	config.User, config.Password = cmp.Or(login.User, config.User), cmp.Or(login.Password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, database.ConnectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "dalang")
	return config, nil
}

var system = &database.System{
	Title: "PostgreSQL", Dialect: dialect, Mark: mark,
	Costs: platform.CostModel{
		Startup:        21 * time.Millisecond,
		RowFactor:      2.5,
		TransferPerRow: 66 * time.Nanosecond,
		TransferPerMB:  2400 * time.Microsecond,
	},
	Facts: `SELECT current_setting('server_version'),
		has_database_privilege(current_database(), 'TEMP') AND NOT current_setting('transaction_read_only')::bool,
		512 << 20, current_setting('server_encoding') = 'UTF8'`,
	Tables: `SELECT nspname::text, relname::text, pg_table_is_visible(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
		ORDER BY nspname IN ('pg_catalog', 'information_schema'), 1, 2`,
	OwnSchemas: []string{"pg_catalog", "information_schema"},
	Describe:   describe, Measure: measure, Inline: inline, Declare: declare, LongestName: 63,
	Lock: lock, Share: share, Replaced: replaced, FindSequences: findSequences, Advance: advance,
	Changes: changes, Ledgers: ledgers, Cursors: cursors, Native: native, PrimaryKey: primaryKey,
	Impatient: []string{"SET LOCAL lock_timeout = '2s'"},
	Range: func(alias string, from, to int64) string {
		if to == 0 {
			return fmt.Sprintf("%s.ctid >= '(%d,0)'", alias, from)
		}
		return fmt.Sprintf("%[1]s.ctid >= '(%[2]d,0)' AND %[1]s.ctid < '(%[3]d,0)'", alias, from, to)
	},
	// Only a plain scan of the pages, by one process and from the first, has a fixed order.
	Steady: `SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL synchronize_seqscans = off;
		SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off; SET LOCAL enable_bitmapscan = off`,
	Definitions: `SELECT reader.relname::text, source.relname::text
		FROM (SELECT ev_class, refobjid FROM pg_rewrite r
				JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
			UNION SELECT inhparent, inhrelid FROM pg_inherits) edge (reader, source)
		JOIN pg_class reader ON reader.oid = edge.reader JOIN pg_class source ON source.oid = edge.source`,
	HoldOff: holdOff,
	Clear:   func(t *database.Table) []string { return append(holdOff(t), "DELETE FROM "+t.Quoted) },
	Reserve: "SET LOCAL lock_timeout = '2s'; LOCK TABLE %s IN ACCESS SHARE MODE; SET LOCAL lock_timeout = DEFAULT",
	Verify:  "SET CONSTRAINTS ALL IMMEDIATE",
}

func holdOff(t *database.Table) []string {
	return []string{"LOCK TABLE " + t.Quoted + " IN SHARE ROW EXCLUSIVE MODE"}
}

const mark = `"`
