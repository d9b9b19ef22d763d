package pgwire

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	. "github.com/dalang/dalang/internal/testing/harness"
)

const vast = "FROM range(1000000000000000)"
const endless = "SELECT count(*) " + vast + " r(n) WHERE n % 7 = 9"

func TestAQueryCanBeStopped(t *testing.T) {
	f := serve(t, setup{})
	stops := map[string]func(client, listedJob){
		"by its client": func(c client, _ listedJob) { Must(t, c.PgConn().CancelRequest(t.Context())) },
		"on the page":   func(_ client, job listedJob) { f.request("POST", "/v1/jobs/"+job.ID+"/cancel") },
		"by leaving":    func(c client, _ listedJob) { Must(t, c.PgConn().Conn().Close()) },
	}
	for how, stop := range stops {
		c := f.connect()
		var asking sync.WaitGroup
		var err error
		asking.Go(func() { _, err = c.ask(endless) })
		job := f.awaitJob("running")
		Is(t, job.Name, endless)
		stop(c, job)
		asking.Wait()
		f.awaitJob("cancelled")
		if how != "by leaving" {
			Is(t, codeIn(err), queryCancelled)
			c.want("1", "SELECT 1")
		}
	}
}

func TestAJobShowsItsPlanButNoSecret(t *testing.T) {
	c := serve(t, setup{}).connect()
	c.want("3", "SELECT count(*)\n  FROM people WHERE full_name <> 'https://ann:hush@host/'")
	job := c.awaitJob("succeeded")
	Is(t, job.Name, "SELECT count(*) FROM people WHERE full_name <> 'https://********@host/'")
	WantParts(t, string(c.request("GET", "/v1/jobs/"+job.ID+"/report?format=text")), "people.csv")
}

func TestStatementsHaveATimeLimit(t *testing.T) {
	c := serve(t, setup{Options: Options{Timeout: 300 * time.Millisecond}}).connect()
	for setting, limit := range map[string]string{"0": "300ms", "'1h'": "300ms", "100": "100ms"} {
		err := c.PgConn().Exec(t.Context(), "SET statement_timeout = "+setting+"; "+endless).Close()
		WantError(t, err, queryCancelled, "timeout, which is "+limit)
	}
}

func TestAClientThatDoesNotReadHoldsItsJobBackUntilThatIsCancelled(t *testing.T) {
	f := serve(t, setup{slots: 1, Options: Options{Stall: time.Second}})
	stalled := f.connect().PgConn().Exec(t.Context(), vast)
	job := f.awaitJob("cancelled")
	if job.Rows == 0 || job.Rows > 10_000_000 {
		t.Errorf("it made %d rows", job.Rows)
	}
	WantError(t, stalled.Close())
	f.connect().want("1", "SELECT 1")
}

func TestSizesHaveLimits(t *testing.T) {
	f := serve(t, setup{Options: Options{Connections: 2, MessageBytes: 64 << 10}})
	c, other := f.connect(), f.connect()
	_, err := f.dial(password, "")
	Is(t, codeIn(err), tooManyConnections)
	long := "SELECT 1 -- " + strings.Repeat("x", 60<<10)
	for i := 0; codeIn(err) != limitExceeded; i++ {
		if i > 100 {
			t.Fatal("statements are kept without end:", err)
		}
		_, err = c.PgConn().Prepare(t.Context(), fmt.Sprint("s", i), long, nil)
	}
	Must(t, c.DeallocateAll(t.Context()))
	c.want("1", long)
	other.wantCode(limitExceeded, long+long, pgx.QueryExecModeSimpleProtocol)
}

func TestViewsCannotNestWithoutEnd(t *testing.T) {
	c := serve(t, setup{}).connect()
	deep := strings.Repeat("(SELECT ", 20) + "(FROM v%d)" + strings.Repeat(strings.Repeat("+1", 400)+")", 20)
	c.do("CREATE VIEW v0 AS SELECT 1")
	for i := range 5 {
		c.do(fmt.Sprintf("CREATE VIEW v%d AS SELECT 1", i+1))
		c.do(fmt.Sprintf("CREATE OR REPLACE VIEW v%d AS SELECT "+deep, i, i+1))
	}
	c.wantCode(limitExceeded, "FROM v0")
}

func TestAHundredClientsAtOnce(t *testing.T) {
	f := serve(t, setup{config: map[string]string{"dalang.memory": "64MiB"}})
	var clients []client
	for range 100 {
		clients = append(clients, f.connect())
	}
	var all sync.WaitGroup
	for i, c := range clients {
		all.Go(func() {
			c.want(fmt.Sprint(i+1), "SELECT count(DISTINCT n % $1) FROM range(5000) r(n), people", i+1)
			c.want("3", "SELECT count(*) FROM information_schema.columns WHERE table_name = 'people'")
		})
	}
	all.Wait()
	used, _ := f.server.session.Memory()
	Is(t, used, 0)
}

func TestASmallBudgetRunsFewQueriesAtOnce(t *testing.T) {
	f := serve(t, setup{config: map[string]string{"dalang.memory": "64MiB"}})
	c := f.connect()
	c.do("BEGIN")
	// Four are parked, and two keep their turns.
	for i := range 6 {
		c.do(fmt.Sprintf("DECLARE c%d CURSOR FOR FROM range(1000000000)", i))
	}
	other := f.connect()
	other.do("SET statement_timeout = 300")
	other.wantCode(queryCancelled, "SELECT 1")
	c.do("CLOSE c0")
	other.do("RESET statement_timeout")
	other.want("1", "SELECT 1")
}
