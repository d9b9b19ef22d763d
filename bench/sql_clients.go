package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

const clientBudgetBytes, clientCount = 512 << 20, 100

// sqlClients asks dalang for a Parquet file, and PostgreSQL for the same rows from its buffers.
func sqlClients(t *table) {
	withPostgres(func() {
		peer := "postgres://admin@" + os.Getenv("BENCH_POSTGRES") + "/test"
		folder := filepath.Join(*dataDir, "served")
		check(os.MkdirAll(folder, 0o777))
		for name, query := range map[string]string{"orders": "FROM pg.orders", "few": "FROM pg.orders LIMIT 1000"} {
			check(exec.Command(*command, "sql", "--db", "pg="+peer, "--out", folder+"/"+name+".parquet", query).Run())
		}
		withSQLServer(folder, func(own string) {
			smallQueries(t, own)
			for format, name := range []string{"text", "binary"} {
				ours, theirs := streamOrders(own, int16(format)), streamOrders(peer, int16(format))
				mustAgree(ours, theirs)
				t.atMost("sql-clients, "+name, ours, "PostgreSQL", theirs, 1)
			}
		})
		var crowd outcome
		crowd.peakBytes = withSQLServer(folder, func(own string) { crowd.Seconds = askAtOnce(own) })
		ratio := float64(crowd.peakBytes) / clientBudgetBytes
		t.add("sql-clients, 100 at once", crowd, "", fmt.Sprintf("%.2f times the budget", ratio), ratio <= 1, "at most 1")
	})
}

// withSQLServer returns the server's peak memory.
func withSQLServer(folder string, use func(url string)) int64 {
	server := exec.Command(*command, "serve", "--platforms", "local", "--set", "dalang.state=off",
		"--set", fmt.Sprint("dalang.memory=", clientBudgetBytes), "--set", "dalang.tmp="+*dataDir,
		"--listen", "127.0.0.1:0", "--sql-listen", "127.0.0.1:0", "--sql-folder", folder)
	server.Env = append(os.Environ(), "DALANG_SQL_PASSWORD=bench")
	log, err := server.StderrPipe()
	check(cmp.Or(err, server.Start()))
	said, err := bufio.NewReader(log).ReadString('\n')
	check(err)
	go func() { _, _ = io.Copy(io.Discard, log) }()
	_, address, _ := strings.Cut(strings.TrimSpace(said), "postgres://")
	use("postgres://bench:bench@" + address + "/dalang")
	check(cmp.Or(server.Process.Signal(syscall.SIGTERM), server.Wait()))
	return peakBytes(server.ProcessState)
}

func medianSeconds(times int, work func()) float64 {
	seconds := make([]float64, times)
	for i := range seconds {
		began := time.Now()
		work()
		seconds[i] = time.Since(began).Seconds()
	}
	slices.Sort(seconds)
	return seconds[times/2]
}

func smallQueries(t *table, url string) {
	const times, mostSeconds = 501, 0.01
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	check(err)
	defer conn.Close(ctx)
	for _, small := range [][2]string{
		{"a constant", "SELECT $1::bigint"}, {"a small file", "SELECT count(DISTINCT item) FROM few WHERE id > $1"},
	} {
		// This mode prepares and describes the statement each time, which is the slowest way to ask.
		ask := func() { check(conn.QueryRow(ctx, small[1], pgx.QueryExecModeDescribeExec, 7).Scan(new(int64))) }
		seconds := medianSeconds(times, ask)
		t.add("sql-clients, "+small[0], "", "", fmt.Sprintf("%.2f ms", seconds*1e3), seconds < mostSeconds, "under 10")
	}
}

// streamOrders reads all the rows, and decodes none.
func streamOrders(url string, format int16) (o outcome) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, url+"?timezone=UTC")
	check(err)
	defer conn.Close(ctx)
	o.Seconds = medianSeconds(*runs, func() {
		rows, bytes := conn.ExecParams(ctx, "SELECT * FROM orders", nil, nil, nil, []int16{format}), 0
		for rows.NextRow() {
			for _, value := range rows.Values() {
				bytes += len(value)
			}
		}
		tag, err := rows.Close()
		check(err)
		o.Answer = fmt.Sprint(tag, " ", bytes)
	})
	return o
}

// askAtOnce has each client group a million rows, and then take a large result, with a pause after its first row.
func askAtOnce(url string) (seconds float64) {
	const grouping = "SELECT count(*) FROM (SELECT customer, sum(amount) FROM orders WHERE id <= 1000000 GROUP BY 1)"
	const pause = 300 * time.Millisecond
	ctx, began := context.Background(), time.Now()
	var clients errgroup.Group
	for range clientCount {
		conn, err := pgconn.Connect(ctx, url)
		check(err)
		clients.Go(func() error {
			defer conn.Close(ctx)
			grouped := conn.Exec(ctx, grouping).Close()
			rows := conn.ExecParams(ctx, "SELECT * FROM orders LIMIT 500000", nil, nil, nil, nil)
			rows.NextRow()
			time.Sleep(pause)
			_, err := rows.Close()
			return cmp.Or(grouped, err)
		})
	}
	check(clients.Wait())
	return time.Since(began).Seconds()
}
