package main

import (
	"bufio"
	"strings"
	"syscall"
	"testing"

	"github.com/dalang/dalang/internal/testing/harness"
)

func TestSQLReadsOnlyWhatIsNew(t *testing.T) {
	dir := t.TempDir()
	db := []string{"--db", "shop=sqlite:" + dir + "/shop.db", "--table", "shop.events"}
	query := "CREATE VIEW v AS FROM csv('" + dir + "/in/', rejects => '" + dir + "/bad.csv/'); FROM v"
	load := append([]string{"sql", "--incremental", "load", query}, db...)
	position := append([]string{"position"}, db...)
	harness.WriteFile(t, dir+"/in/a.csv", "id,n\n1,1\n2\n")
	check(t, 0, load, "warning: 1 row was rejected", "load is at batch 1, no lag, 1 rejected")
	check(t, 0, load, "at batch 1", "nothing was read", "!warning")
	harness.WriteFile(t, dir+"/in/b.csv", "id,n\n3,1\n")
	check(t, 0, append(load, "--explain"), "at batch 1", "KeepState")
	check(t, 0, load, "at batch 2")
	check(t, 0, []string{"sql", db[0], db[1], "SELECT sum(id) FROM shop.events"}, "sum\n4\n")
	check(t, 0, position, "out: load is at batch 2", `in/: {"files":2`)
	check(t, 0, append(position, "--json"), `{"Job":"load","Batch":2,`)
	check(t, 0, []string{"position", "--out", dir + "/bad.csv/"}, "out: load.")
	check(t, 1, append(position, "--reset", "laod"), "load")
	check(t, 0, append(position, "--reset", "load"))
	check(t, 0, position, "no named job")

	check(t, 2, []string{"sql", "--incremental", "x", "SELECT 1"}, "need --table or --out")
	check(t, 2, append([]string{"sql", "--incremental", "", "SELECT 1"}, db...), "name of the job")
	check(t, 1, append([]string{"sql", "--incremental", "x", "DELETE FROM shop.events; SELECT 1"}, db...), "other writes")
	check(t, 2, append(load, "--every", "1s"), "for --follow")
	check(t, 2, []string{"sql", "--incremental", "x", "--out", dir + "/one.csv", "FROM '" + dir + "/in/'"}, "folder")
}

func TestSQLFollowsUntilItIsStopped(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir+"/in/a.csv", "id\n1\n")
	c := command(t, "sql", "--follow", "live", "--out", dir+"/out.csv/", "FROM '"+dir+"/in/'")
	messages, err := c.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, c.Start())
	line, _ := bufio.NewReader(messages).ReadString('\n')
	if !strings.Contains(line, "live is at batch 1") {
		t.Errorf("it prints %q", line)
	}
	harness.Must(t, c.Process.Signal(syscall.SIGTERM))
	harness.Must(t, c.Wait())
	check(t, 0, []string{"sql", "FROM '" + dir + "/out.csv/'"}, "id\n1\n")
}
